#include "sim/machine/memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "sim/address.hpp"

namespace gridstride::sim {

Memory::Memory(const Code& code, const Launch& launch)
    : regions(code.regions), launch_(launch), windows_(code.windows) {
  for (Region& region : regions) {
    if (region.sized_at_launch) region.bytes = launch.shared_bytes;
    if (region.space == Space::global || region.space == Space::constant) {
      region.initial.resize(region.bytes);
      region.data = region.initial.data();
    }
  }
  for (const Launch::Buffer& buffer : launch.buffers) buffer_regions.push_back(add_buffer(buffer));
  pass_arguments(code);
  if (std::ssize(regions) > address::most_regions || std::ssize(windows_) > address::most_windows) {
    fail(ErrorKind::argument, "the kernel has {} arrays, {} of them shared; the simulator takes {} and {}",
         regions.size(), windows_.size(), address::most_regions, address::most_windows);
  }
  lay_out_shared();
  own_regions = static_cast<int>(regions.size());
}

Memory::Memory(const Memory& original, std::function<void(std::uint64_t)> discover)
    : own_regions(original.own_regions),
      buffer_regions(original.buffer_regions),
      shared_bytes(original.shared_bytes),
      launch_(original.launch_),
      windows_(original.windows_),
      discover_(std::move(discover)) {
  catch_up(original);
}

void Memory::catch_up(const Memory& original) {
  regions.insert(regions.end(), original.regions.begin() + std::ssize(regions), original.regions.end());
  for (std::size_t index = bounds_.size(); index < original.bounds_.size(); ++index)
    allocations_[bounds_.emplace_back(original.bounds_[index]).second] = own_regions + static_cast<int>(index);
}

int Memory::add_buffer(const Launch::Buffer& buffer) {
  const std::int64_t bytes = std::ssize(buffer.bytes);
  // One array given for two parameters is one region, so that accesses through both can race.
  const auto found = std::find_if(regions.begin(), regions.end(), [&](const Region& region) {
    return buffer.symbol.empty() ? bytes > 0 && region.data == buffer.bytes.data() && region.bytes == bytes
                                 : region.symbol == buffer.symbol && region.data != nullptr;
  });
  if (found != regions.end()) {
    if (!buffer.symbol.empty()) std::copy_n(buffer.bytes.begin(), std::min(bytes, found->bytes), found->data);
    if (found->layout.element_bytes == 0) found->layout = buffer.layout;
    return static_cast<int>(found - regions.begin());
  }
  if (!buffer.symbol.empty()) return address::null_region;
  regions.push_back({.layout = buffer.layout,
                     .space = Space::global,
                     .bytes = bytes,
                     .data = buffer.bytes.data(),
                     .starts_unset = buffer.unset});
  return static_cast<int>(regions.size()) - 1;
}

void Memory::pass_arguments(const Code& code) {
  if (launch_.arguments.size() != code.parameters.size()) {
    fail(ErrorKind::argument, "the compiled kernel takes {} arguments, not {}", code.parameters.size(),
         launch_.arguments.size());
  }
  for (std::size_t index = 0; index < code.parameters.size(); ++index) {
    const Launch::Argument& argument = launch_.arguments[index];
    std::vector<std::byte> bytes = argument.bytes;
    const auto put_address = [&](std::size_t offset, std::uint64_t address) {
      bytes.resize(std::max(bytes.size(), offset + sizeof address));
      std::memcpy(bytes.data() + offset, &address, sizeof address);
    };
    for (const auto& pointer : argument.pointers) {
      put_address(pointer.offset, address::of_global(buffer_regions.at(pointer.buffer)));
    }
    if (argument.shared_bytes > 0) {
      put_address(0, address::of_shared(windows_.size()));
      windows_.push_back(static_cast<int>(regions.size()));
      regions.push_back(
          {.layout = argument.shared, .space = Space::shared, .bytes = argument.shared_bytes, .starts_unset = true});
    }
    const ByteRange range = code.parameters[index];
    if (std::ssize(bytes) > range.bytes) {
      fail(ErrorKind::argument, "argument {} has {} bytes, but the compiled kernel takes {}", index + 1, bytes.size(),
           range.bytes);
    }
    std::copy(bytes.begin(), bytes.end(), regions[code.parameter_region].data + range.offset);
  }
}

void Memory::lay_out_shared() {
  constexpr std::int64_t most_static_bytes = 48 * kib;
  std::int64_t asked = launch_.shared_bytes;
  for (Region& region : regions) {
    if (region.space != Space::shared) continue;
    region.place = shared_bytes;
    shared_bytes = round_up(shared_bytes + region.bytes, 16);
    if (!region.is_internal && !region.sized_at_launch) asked += region.bytes;
  }
  if (const std::int64_t fixed = asked - launch_.shared_bytes; fixed > most_static_bytes && !launch_.is_opencl) {
    fail(ErrorKind::argument,
         "the kernel's __shared__ arrays take {} bytes, and CUDA allows {}; more must be `extern __shared__`", fixed,
         most_static_bytes);
  }
  if (asked > limits.shared_bytes) {
    fail(ErrorKind::argument, "a block needs {} bytes of shared memory, which is over the simulator's limit of {}",
         asked, limits.shared_bytes);
  }
}

void Memory::return_variables() const {
  for (std::size_t index = 0; index < launch_.buffers.size(); ++index) {
    const Launch::Buffer& buffer = launch_.buffers[index];
    const Region& region = regions[buffer_regions[index]];
    if (buffer.symbol.empty() || buffer.read_only) continue;
    std::copy_n(region.data, std::min(region.bytes, std::ssize(buffer.bytes)), buffer.bytes.begin());
  }
}

int Memory::region_at(std::uint64_t address) const {
  const int tag = address::region(address);
  if (tag == address::shared_tag) {
    const std::size_t window = address::window(address);
    return window < windows_.size() ? windows_[window] : address::null_region;
  }
  if (tag == address::null_region && launch_.context != nullptr) return allocation_at(address);
  return tag < own_regions && regions[tag].space != Space::shared ? tag : address::null_region;
}

int Memory::known_allocation_at(std::uint64_t address) const {
  const auto known = allocations_.upper_bound(address);
  return known != allocations_.end() && bounds_of(known->second).first <= address ? known->second
                                                                                  : address::null_region;
}

int Memory::allocation_at(std::uint64_t address) const {
  if (const int known = known_allocation_at(address); known != address::null_region) return known;
  if (discover_) {
    discover_(address);
    return known_allocation_at(address);
  }
  const int index = static_cast<int>(regions.size());
  std::optional<Context::Window> window = launch_.context->window_at(address, index);
  if (!window) return address::null_region;
  regions.push_back(std::move(window->region));
  bounds_.emplace_back(window->begin, window->end);
  return allocations_[window->end] = index;
}

}  // namespace gridstride::sim
