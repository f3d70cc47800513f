#include <algorithm>
#include <cstring>

#include "sim/device/device.hpp"
#include "sim/wording.hpp"

// Copies, fills and library routines.
namespace gridstride::sim {
namespace {

using Direction = Copy::Direction;

constexpr std::int64_t widest_padding = 15;
constexpr std::int64_t largest_structure = 256;
constexpr std::int64_t largest_lone_structure = 48;  // a larger copy with one gap is taken for an array

/// From the first byte to the last. It saturates, so that a size which was negative is merely too large.
std::int64_t span_of(const Pitched& rows, const Extent& extent) {
  const auto wide = [](std::int64_t value) { return static_cast<double>(static_cast<std::uint64_t>(value)); };
  const double span =
      wide(extent.depth - 1) * wide(rows.layer_pitch) + wide(extent.height - 1) * wide(rows.pitch) + wide(extent.width);
  return span < 0x1p52 ? static_cast<std::int64_t>(span) : INT64_MAX / 2;
}

/// Calls `visit(to, from)` with the offset of each row on the two sides.
template <class Visit>
void for_rows(const Extent& extent, const Pitched& to, const Pitched& from, Visit visit) {
  for (std::int64_t z = 0; z < extent.depth; ++z) {
    for (std::int64_t y = 0; y < extent.height; ++y)
      visit(z * to.layer_pitch + y * to.pitch, z * from.layer_pitch + y * from.pitch);
  }
}

CallFailed failure_about(const Allocation* allocation, FindingKind kind, const std::string& why, std::string advice) {
  CallFailed failure(Status::invalid_value, why, kind);
  failure.advice = std::move(advice);
  if (allocation != nullptr) {
    failure.array = allocation->name();
    failure.notes = allocation->history();
  }
  return failure;
}

bool is_device_only(const Allocation* allocation) { return allocation != nullptr && !allocation->is_on_host(); }

std::string name_of(const Allocation* allocation) { return allocation != nullptr ? allocation->name() : "the host"; }

/// Padding is short, follows a member, ends at a multiple of more than its length, and recurs with each structure.
bool is_padding(const Runs& gaps, Run whole) {
  const auto could_be = [&](Run gap) {
    return gap.size() <= widest_padding && gap.begin > whole.begin &&
           gap.end % std::bit_ceil(static_cast<std::uint64_t>(gap.size() + 1)) == 0;
  };
  return std::ranges::all_of(gaps, could_be) &&
         whole.size() <= (gaps.size() == 1 ? largest_lone_structure : largest_structure * std::ssize(gaps));
}

void repeat_pattern(std::byte* data, std::int64_t bytes, const std::vector<std::byte>& pattern, bool owns_pages) {
  // Whole pages of zeros are given back instead, and cost nothing until they are used.
  if (owns_pages && bytes >= 16 * mib && std::ranges::count(pattern, std::byte{}) == std::ssize(pattern)) {
    const auto head = static_cast<std::int64_t>(-reinterpret_cast<Address>(data) % page_bytes());
    const std::int64_t whole = (bytes - head) / page_bytes() * page_bytes();
    std::memset(data, 0, head);
    std::memset(data + head + whole, 0, bytes - head - whole);
    if (madvise(data + head, whole, MADV_DONTNEED) == 0) return;
  }
  const std::int64_t first = std::min(std::ssize(pattern), bytes);
  std::copy_n(pattern.begin(), first, data);
  for (std::int64_t done = first; done < bytes; done *= 2) std::memcpy(data + done, data, std::min(done, bytes - done));
}

}  // namespace

Allocation* Device::check_range(const Pitched& rows, const Extent& extent, const char* role, bool must_be_known) const {
  const std::int64_t span = span_of(rows, extent);
  Allocation* allocation = allocator.near(rows.address);
  // The host's own memory goes on past the part that is registered.
  if (allocation != nullptr && allocation->kind == Allocation::Kind::registered && !must_be_known &&
      rows.address + span > allocation->address + allocation->bytes) {
    allocation = nullptr;
  }
  if (allocation == nullptr) {
    if (rows.address == 0) reject(Status::invalid_value, "the {} is a null pointer", role);
    if (allocator.is_reserved(rows.address) || !is_mapped(rows.address, 1))
      throw failure_about(nullptr, FindingKind::out_of_bounds,
                          fmt::format("the {}, {:#x}, leads to no memory", role, rows.address),
                          "check that the pointer was set");
    if (must_be_known)
      throw failure_about(nullptr, FindingKind::wrong_memory, fmt::format("the {} is the host's memory", role),
                          "pass a pointer to device memory");
    if (!is_mapped(rows.address, span))
      throw failure_about(nullptr, FindingKind::out_of_bounds,
                          fmt::format("the host has fewer than {} at the {}", format_bytes(span), role),
                          "check the size");
    return nullptr;
  }
  const std::string& name = allocation->name();
  if (allocation->is_freed) {
    throw failure_about(allocation, FindingKind::use_after_free, fmt::format("the {}, {}, has been freed", role, name),
                        "free the memory after its last use");
  }
  if (allocation->is_on_heap) {
    throw failure_about(allocation, FindingKind::wrong_memory,
                        fmt::format("the {}, {}, came from a kernel's malloc or new", role, name),
                        "only kernels can reach such memory: let one copy it to memory that the host allocated");
  }
  const auto offset = static_cast<std::int64_t>(rows.address - allocation->address);
  if (offset < 0) {
    throw failure_about(allocation, FindingKind::out_of_bounds,
                        fmt::format("the {} starts {} before {}", role, count_of(-offset, "byte"), name),
                        "check the offset that is added to the pointer");
  }
  if (offset + span > allocation->bytes) {
    throw failure_about(allocation, FindingKind::out_of_bounds,
                        fmt::format("it reaches byte {} of the {}, {}, which has {}", offset + span - 1, role, name,
                                    count_of(allocation->bytes, "byte")),
                        "sizes are in bytes: check this one, and the allocation's");
  }
  return allocation;
}

Device::Reached Device::reach(const Pitched& rows, const Extent& extent, const char* role, bool must_be_known) {
  Allocation* const allocation = check_range(rows, extent, role, must_be_known);
  if (allocation == nullptr) return {nullptr, reinterpret_cast<std::byte*>(rows.address), {}};
  hazards_.unguard(*allocation);
  const auto first = static_cast<std::int64_t>(rows.address - allocation->address);
  Runs runs;
  for_rows(extent, rows, rows,
           [&](std::int64_t row, std::int64_t) { runs.push_back({first + row, first + row + extent.width}); });
  return {allocation, allocation->data + first, normalised(std::move(runs))};
}

void Device::validate(const Copy& copy) {
  if (copy.extent.is_empty()) return;
  for (const Pitched& rows : {copy.to, copy.from}) {
    if (copy.extent.height > 1 && rows.pitch < copy.extent.width)
      reject(Status::invalid_pitch, "a pitch of {} is less than the width of {}; both are in bytes", rows.pitch,
             copy.extent.width);
  }
  if (copy.direction == Direction::any) return;
  const bool to_device = copy.direction == Direction::to_device || copy.direction == Direction::on_device;
  const bool from_device = copy.direction == Direction::to_host || copy.direction == Direction::on_device;
  const Allocation* const to = allocator.near(copy.to.address);
  const Allocation* const from = allocator.near(copy.from.address);
  // A GPU fails the copy if a side that should be the device's is pageable. It lets the opposite mistake pass.
  const bool fails = (to_device && to == nullptr && is_mapped(copy.to.address, 1)) ||
                     (from_device && from == nullptr && is_mapped(copy.from.address, 1));
  if (!fails && (to_device || !is_device_only(to)) && (from_device || !is_device_only(from))) return;
  const auto side = [](bool is_device) { return is_device ? "device" : "host"; };
  const bool is_reversed = is_device_only(to) == from_device && is_device_only(from) == to_device;
  const CallFailed failure = failure_about(
      is_device_only(from) ? from : to, FindingKind::wrong_memory,
      fmt::format("its direction is from the {} to the {}, but its pointers are from the {} to the {}",
                  side(from_device), side(to_device), side(is_device_only(from)), side(is_device_only(to))),
      is_reversed ? "the destination comes first: swap the pointers, or the direction"
                  : "check both pointers, and the direction");
  if (fails) throw CallFailed(failure);
  note(failure, "the copy is undefined");
}

void Device::copy(Stream& stream, const Copy& copy, bool is_async) {
  if (copy.extent.is_empty()) return;
  enqueue(stream, {copy});
  const Allocation* const to = allocator.near(copy.to.address);
  const bool stays_on_device = is_device_only(to) && is_device_only(allocator.near(copy.from.address));
  // Even an asynchronous copy into pageable memory returns only when it is done.
  if (!stream.capture && (is_async ? to == nullptr : !stays_on_device)) synchronise(stream);
}

void Device::fill(Stream& stream, const Fill& fill, bool is_async) {
  if (fill.extent.is_empty()) return;
  enqueue(stream, {fill});
  if (!is_async && !is_device_only(allocator.near(fill.to.address))) synchronise(stream);
}

void Device::check_written(const Reached& source, const Task& task, bool is_error) {
  if (source.allocation == nullptr || options.checks == Checks::none) return;
  const Allocation& allocation = *source.allocation;
  std::int64_t unwritten = 0;
  std::int64_t all = 0;
  Run first;
  for (const Run run : source.bytes) {
    all += run.size();
    Runs gaps = gaps_in(allocation.written.runs(run), run);
    std::erase_if(gaps, [&](Run gap) {
      const std::int64_t column = allocation.pitch > 0 ? gap.begin % allocation.pitch : -1;
      return column >= allocation.row_bytes && column + gap.size() <= allocation.pitch;
    });
    if (gaps.empty() || (!is_error && is_padding(gaps, run))) continue;
    if (unwritten == 0) first = gaps[0];
    for (const Run gap : gaps) unwritten += gap.size();
  }
  if (unwritten == 0) return;
  ProgramFinding finding{{.kind = FindingKind::uninitialized, .line = task.site->line, .array = allocation.name()},
                         is_error,
                         task.site->file};
  finding.message = unwritten == all
                        ? fmt::format("{} reads {}, where nothing was ever written", task.name, finding.array)
                        : fmt::format("{} of the {} bytes that {} reads from {} were never written", unwritten, all,
                                      task.name, finding.array);
  finding.detail = fmt::format("the first of them are bytes {} to {}", first.begin, first.end - 1);
  finding.advice = "check that the launch has a thread for every element, and that it ran";
  if (is_error) finding.advice = "fill the memory, or copy to it, before this call";
  finding.notes = allocation.history();
  note(std::move(finding));
}

std::vector<Footprint> Device::perform(const Copy& copy, Task& task) {
  if (copy.extent.is_empty()) return {};
  task.name = "the copy";
  const Reached from = reach(copy.from, copy.extent, "source", false);
  const Reached to = reach(copy.to, copy.extent, "destination", false);
  if (!is_device_only(to.allocation)) check_written(from, task, false);
  for_rows(copy.extent, copy.to, copy.from, [&](std::int64_t to_row, std::int64_t from_row) {
    std::memmove(to.data + to_row, from.data + from_row, copy.extent.width);
    if (!is_device_only(to.allocation)) return;
    // Bytes that were never written stay so in their new place.
    const std::int64_t into = to.data + to_row - to.allocation->data;
    const std::int64_t source = from.allocation != nullptr ? from.data + from_row - from.allocation->data : 0;
    const Run row{source, source + copy.extent.width};
    const Runs gaps = from.allocation != nullptr ? gaps_in(from.allocation->written.runs(row), row) : Runs{};
    to.allocation->written.insert({into, into + copy.extent.width});
    for (const Run gap : gaps) to.allocation->written.erase({gap.begin - source + into, gap.end - source + into});
    // A launch that was sound may now read unwritten bytes.
    if (!gaps.empty()) replays_.clear();
  });
  report.add(ProgramStep{.kind = ProgramStep::Kind::copy,
                         .name = name_of(from.allocation) + " to " + name_of(to.allocation),
                         .place = *task.site,
                         .stream = task.stream,
                         .bytes = copy.extent.width * copy.extent.height * copy.extent.depth});
  std::vector<Footprint> footprints;
  if (from.allocation != nullptr)
    footprints.push_back({.allocation = from.allocation, .reads = true, .bytes = std::make_shared<Runs>(from.bytes)});
  if (to.allocation != nullptr)
    footprints.push_back({.allocation = to.allocation, .writes = true, .bytes = std::make_shared<Runs>(to.bytes)});
  return footprints;
}

std::vector<Footprint> Device::perform(const Fill& fill, Task& task) {
  if (fill.extent.is_empty()) return {};
  task.name = "the fill";
  const Reached to = reach(fill.to, fill.extent, "destination", true);
  for (const Run run : to.bytes) {
    repeat_pattern(to.allocation->data + run.begin, run.size(), fill.pattern, !to.allocation->is_on_host());
    to.allocation->written.insert(run);
  }
  report.add(ProgramStep{.kind = ProgramStep::Kind::fill,
                         .name = to.allocation->name(),
                         .place = *task.site,
                         .stream = task.stream,
                         .bytes = fill.extent.width * fill.extent.height * fill.extent.depth});
  return {{.allocation = to.allocation, .writes = true, .bytes = std::make_shared<Runs>(to.bytes)}};
}

std::vector<Footprint> Device::perform(const Routine& routine, Task& task) {
  task.name = routine.name;
  std::vector<Footprint> footprints;
  std::vector<std::byte*> data;
  for (const Routine::Operand& operand : routine.operands) {
    const Reached reached = operand.extent.is_empty()
                                ? Reached{}
                                : reach(operand.rows, operand.extent, operand.writes ? "result" : "input", true);
    data.push_back(reached.data);
    if (reached.allocation == nullptr) continue;
    if (operand.reads) check_written(reached, task, true);
    footprints.push_back({.allocation = reached.allocation,
                          .reads = operand.reads,
                          .writes = operand.writes,
                          .bytes = std::make_shared<Runs>(reached.bytes)});
  }
  routine.run(data);
  for (const Footprint& footprint : footprints) {
    for (const Run run : footprint.writes ? *footprint.bytes : Runs{}) footprint.allocation->written.insert(run);
  }
  report.add(ProgramStep{
      .kind = ProgramStep::Kind::library, .name = routine.name, .place = *task.site, .stream = task.stream});
  return footprints;
}

}  // namespace gridstride::sim
