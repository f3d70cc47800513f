#include "sim/machine/access.hpp"

#include <cstring>

#include "sim/address.hpp"
#include "sim/machine/faults.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {
namespace {

/// Signed types extend their sign.
template <class T>
std::uint64_t load_value(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

template <class T>
void store_value(std::byte* into, std::uint64_t value) {
  const auto narrow = static_cast<T>(value);
  std::memcpy(into, &narrow, sizeof narrow);
}

template <class Visitor>
auto visit_element(const MemoryForm& form, Visitor visitor) {
  switch (form.element_bytes) {
    case 1: return form.is_signed ? visitor(std::int8_t{}) : visitor(std::uint8_t{});
    case 2: return form.is_signed ? visitor(std::int16_t{}) : visitor(std::uint16_t{});
    case 4: return form.is_signed ? visitor(std::int32_t{}) : visitor(std::uint32_t{});
    default: return visitor(std::uint64_t{});
  }
}

/// The window that an address lies in.
struct Window {
  int region = address::null_region;
  std::uint64_t begin = 0;
  std::uint64_t size = 0;
  std::uint64_t origin = 0;   // the address of the region's first byte
  std::byte* data = nullptr;  // of all but local memory
  std::int64_t first_local = 0;
};

Window window_at(Warp& warp, std::uint64_t address) {
  const Memory& memory = warp.machine.memory;
  Window window{.region = memory.region_at(address)};
  const Region& region = memory.regions[window.region];
  window.data = region.data;
  if (address::region(address) == address::null_region && warp.machine.launch.context != nullptr) {
    // A stray address shares its window with no other, since the next may lead to an allocation.
    const auto [begin, end] = region.address != 0 ? memory.bounds_of(window.region) : std::pair(address, address + 1);
    return {window.region, begin, end - begin, region.address, region.data};
  }
  int bits = address::region_shift;
  if (address::region(address) == address::shared_tag) {
    bits = address::window_shift;
    window.data = warp.block.shared.data() + region.place;
  } else if (region.space == Space::local) {
    bits = address::depth_shift;
    const Path& path = warp.path();
    const std::size_t depth = address::depth(address);
    const Frame& frame = depth < path.callers.size() ? path.callers[depth] : path.top;
    if (depth > path.callers.size() || frame.function != region.function) window.region = address::null_region;
    window.first_local = std::int64_t{8} * frame.first_local + region.place;
  }
  window.begin = address >> bits << bits;
  window.size = std::uint64_t{1} << bits;
  window.origin = window.begin + address::middle(bits) + region.shift;
  return window;
}

/// The rows never overlap, and saying so lets the loop be vectorised.
void find_offsets(const std::uint64_t* __restrict bases, std::uint64_t displacement, std::uint64_t kept_bits,
                  std::uint64_t shift, std::int64_t* __restrict offsets) {
#pragma GCC unroll 16
  for (int lane = 0; lane < warp_size; ++lane)
    offsets[lane] = static_cast<std::int64_t>(((bases[lane] + displacement) & kept_bits) + shift);
}

/// `locate(lane, offset)` gives the host's address.
template <class T, class Locate>
void transfer(Access& access, Locate locate) {
  Warp& warp = access.warp;
  const Instruction& instruction = access.instruction;
  const auto& offsets = access.offsets;
  if (access.form.kind == AccessKind::atomic) {
    for (const int lane : Lanes{access.lanes}) {
      std::byte* place = locate(lane, offsets[lane]);
      const std::uint64_t old = load_value<T>(place);
      store_value<T>(place, instruction.combine(old, warp.read(instruction.operands[1])[lane],
                                                warp.read(instruction.operands[2])[lane]));
      if (access.form.compares && static_cast<T>(old) != static_cast<T>(warp.read(instruction.operands[1])[lane]))
        access.failed |= bit(lane);
      if (load_value<T>(place) != old) access.changed |= bit(lane);
      warp.target(instruction.operands[0])[lane] = old;
    }
    return;
  }
  for (int element = 0; element < access.form.elements; ++element) {
    const std::int64_t step = element * std::int64_t{sizeof(T)};
    if (access.form.kind == AccessKind::read) {
      Row& values = warp.target(instruction.operands[element]);
      if (access.lanes == all_lanes) {
#pragma GCC unroll 8
        for (int lane = 0; lane < warp_size; ++lane) values[lane] = load_value<T>(locate(lane, offsets[lane] + step));
      } else {
        for (const int lane : Lanes{access.lanes}) values[lane] = load_value<T>(locate(lane, offsets[lane] + step));
      }
      continue;
    }
    const Row& values = warp.read(instruction.operands[element]);
    Mask changed = 0;
    for (const int lane : Lanes{access.lanes}) {
      std::byte* place = locate(lane, offsets[lane] + step);
      changed |= static_cast<T>(load_value<T>(place)) != static_cast<T>(values[lane]) ? bit(lane) : 0;
      store_value<T>(place, values[lane]);
    }
    access.changed |= changed;
  }
}

/// A value that is not aligned may span two rows of local memory, so its bytes are gathered and then put back.
template <class T>
void transfer_local(Access& access, std::int64_t first) {
  std::array<std::array<std::byte, 4 * sizeof(T)>, warp_size> gathered;
  const auto each_byte = [&](auto move) {
    for (const int lane : Lanes{access.lanes}) {
      for (int byte = 0; byte < access.form.bytes(); ++byte)
        move(gathered[lane][byte], *access.warp.local(first + access.offsets[lane] + byte, lane));
    }
  };
  bool aligned = true;
  for (const int lane : Lanes{access.lanes}) aligned &= (first + access.offsets[lane]) % sizeof(T) == 0;
  if (aligned)
    return transfer<T>(access, [&](int lane, std::int64_t offset) { return access.warp.local(first + offset, lane); });
  each_byte([](std::byte& copy, std::byte original) { copy = original; });
  transfer<T>(access, [&](int lane, std::int64_t offset) { return &gathered[lane][offset - access.offsets[lane]]; });
  each_byte([](std::byte copy, std::byte& original) { original = copy; });
}

/// Whether 32 offsets all lie from 0 to `last`, and are aligned. GCC vectorises this only with a single accumulator.
[[gnu::noinline]] bool all_fit(const std::int64_t* offsets, std::uint64_t last, std::uint64_t misalignment) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  std::uint64_t faults = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    const std::uint64_t offset = offsets[lane];
    faults |= (offset & (misalignment | sign)) | ((last - offset) & sign);
  }
  return faults == 0;
}

/// Takes out of `access.lanes` those in another window, and moves those that are at fault to `refused`.
void screen(Access& access, const Window& window, const Region& region) {
  const std::int64_t last = region.bytes - access.form.bytes();
  // Kernels cast a small local array to float4 with no care for alignment, since it will end up in registers.
  const std::uint64_t misalignment = region.space == Space::local ? 0 : access.form.bytes() - 1;
  const bool forbidden = region.space == Space::constant && access.form.kind != AccessKind::read;

  // Idle lanes may hold anything, so only a full warp can be cleared at once.
  if (access.lanes == all_lanes && !forbidden && all_fit(access.offsets.data(), last, misalignment)) return;

  for (const int lane : Lanes{access.lanes}) {
    const std::int64_t offset = access.offsets[lane];
    const bool inside = offset >= 0 && offset <= last && !forbidden;
    if (inside && (offset & misalignment) == 0) continue;
    access.lanes &= ~bit(lane);
    if (window.origin + offset - window.begin >= window.size) continue;
    access.refused |= bit(lane);
    if (offset >= 0 && offset < region.bytes && !forbidden && (offset & misalignment) != 0) {
      report_misaligned(access, lane);
    } else {
      report_out_of_bounds(access, lane, window.origin + offset);
    }
  }
}

/// A refused read gives zeros, so that the search for further faults can go on.
void clear_refused(const Access& access) {
  for (int element = 0; element < access.form.elements; ++element) {
    Row& values = access.warp.target(access.instruction.operands[element]);
    for (const int lane : Lanes{access.refused}) values[lane] = 0;
  }
}

void note_polling(const Access& access, const Region& region) {
  Warp& warp = access.warp;
  if (access.changed != 0) warp.block.futile_waits = 0;
  if (access.form.kind == AccessKind::write || region.space == Space::local) return;
  const Row& seen = warp.read(access.instruction.operands[0]);
  std::uint64_t signature = access.region;
  for (const int lane : Lanes{access.lanes}) signature = (signature * 31 + access.offsets[lane]) * 31 + seen[lane];
  warp.polled(signature * 2, region.space == Space::global, access.changed != 0);
}

template <class T>
void load_frame(Warp& warp, const Instruction& instruction) {
  const std::int64_t byte = warp.local_base() + instruction.offset;
  const std::byte* from = warp.local(byte, 0);
  Row values;
  for (int lane = 0; lane < warp_size; ++lane) values[lane] = load_value<T>(from + 8 * lane);
  warp.write(instruction.operands[0], values);

  const Mask unset = warp.active & ~*warp.written_locals(byte);
  if (unset == 0 || warp.machine.mode != Machine::Mode::check) return;
  warp.unset.loaded_from_frame(instruction, unset);
}

template <class T>
void store_frame(Warp& warp, const Instruction& instruction) {
  const std::int64_t byte = warp.local_base() + instruction.offset;
  std::byte* into = warp.local(byte, 0);
  const Row& values = warp.read(instruction.operands[0]);
  for_lanes(warp.active, [&](int lane) { store_value<T>(into + 8 * lane, values[lane]); });
  Mask* written = warp.written_locals(byte);
  for (std::size_t index = 0; index < sizeof(T); ++index) written[index] |= warp.active;
  if (warp.unset.any()) warp.unset.stored_in_frame(instruction);
}

void broadcast(Warp& warp, Operand target, std::uint64_t value) {
  Row& row = warp.target(target);
  for_lanes(warp.active, [&](int lane) { row[lane] = value; });
}

template <class T>
void load_parameter(Warp& warp, const Instruction& instruction) {
  const Region& parameters = warp.machine.memory.regions[warp.machine.code.parameter_region];
  broadcast(warp, instruction.operands[0], load_value<T>(parameters.data + instruction.offset));
}

}  // namespace

void access_memory(Warp& warp, const Instruction& instruction) {
  const MemoryForm& form = instruction.memory;
  const Row& bases = warp.read(instruction.operands[address_operand]);
  const std::uint64_t kept_bits = form.shared_address ? UINT32_MAX : UINT64_MAX;
  const std::uint64_t tag = form.shared_address ? address::tag(address::shared_tag) : 0;
  const std::uint64_t displacement = instruction.offset;

  // Nearly always one pass: a second is for lanes whose pointers lead to another array.
  Access access(warp, instruction);
  for (Mask left = warp.active; left != 0; left &= ~(access.lanes | access.refused), access.continues = true) {
    const Window window = window_at(warp, ((bases[first_lane(left)] + displacement) & kept_bits) + tag);
    const Region& region = warp.machine.memory.regions[window.region];
    find_offsets(bases.data(), displacement, kept_bits, tag - window.origin, access.offsets.data());
    access.region = window.region;
    access.lanes = left;
    access.refused = access.changed = access.failed = 0;
    screen(access, window, region);

    visit_element(form, [&]<class T>(T) {
      if (region.space == Space::local) {
        transfer_local<T>(access, window.first_local);
      } else {
        transfer<T>(access, [data = window.data](int, std::int64_t offset) { return data + offset; });
      }
    });
    if (access.refused != 0 && form.kind != AccessKind::write) clear_refused(access);
    if (warp.machine.mode == Machine::Mode::check) warp.unset.accessed(access, region, window.first_local);
    if (form.order != Order::plain) note_polling(access, region);
    for (Observer* observer : warp.machine.observers) observer->accessed(access);
  }
}

Handler frame_loader(const MemoryForm& form) {
  return visit_element(form, []<class T>(T) -> Handler { return load_frame<T>; });
}

Handler frame_storer(const MemoryForm& form) {
  return visit_element(form, []<class T>(T) -> Handler { return store_frame<std::make_unsigned_t<T>>; });
}

Handler parameter_loader(const MemoryForm& form) {
  return visit_element(form, []<class T>(T) -> Handler { return load_parameter<T>; });
}

void local_address(Warp& warp, const Instruction& instruction) {
  broadcast(warp, instruction.operands[0], address::of_local(instruction.mode, warp.path().callers.size()));
}

void test_space(Warp& warp, const Instruction& instruction) {
  const Memory& memory = warp.machine.memory;
  for (const int lane : Lanes{warp.active}) {
    const int region = memory.region_at(warp.read(instruction.operands[1])[lane]);
    const Space space = memory.regions[region].space;
    warp.target(instruction.operands[0])[lane] = space == static_cast<Space>(instruction.mode) ? 1 : 0;
  }
}

void fence(Warp& warp, const Instruction& instruction) {
  for (Observer* observer : warp.machine.observers) observer->fenced(warp, instruction.mode);
}

std::optional<std::uint8_t> peek(Warp& warp, int lane, std::uint64_t address, int line) {
  const Window window = window_at(warp, address);
  const Region& region = warp.machine.memory.regions[window.region];
  const auto offset = static_cast<std::int64_t>(address - window.origin);
  if (offset < 0 || offset >= region.bytes) return std::nullopt;
  if (region.space == Space::local) warp.unset.printed(window.first_local + offset, lane, line);
  return static_cast<std::uint8_t>(region.space == Space::local ? *warp.local(window.first_local + offset, lane)
                                                                : window.data[offset]);
}

}  // namespace gridstride::sim
