#include "sim/machine/library.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "sim/heap.hpp"
#include "sim/machine/access.hpp"
#include "sim/machine/machine.hpp"
#include "sim/machine/printf.hpp"

namespace gridstride::sim {
namespace {

const Call& call_of(const Warp& warp, const Instruction& instruction) {
  return warp.machine.code.functions[warp.path().top.function].calls[instruction.mode];
}

std::uint64_t argument(Warp& warp, const Instruction& instruction, std::size_t index, int lane) {
  const std::vector<ByteRange>& ranges = call_of(warp, instruction).arguments;
  std::uint64_t value = 0;
  if (index < ranges.size()) std::memcpy(&value, warp.local(warp.local_base() + ranges[index].offset, lane), 8);
  return value;
}

void print(Warp& warp, const Instruction& instruction) {
  std::string& printed = warp.machine.printed;
  for (const int lane : Lanes{warp.active}) {
    if (std::ssize(printed) >= most_printed) return;
    const auto byte_at = [&](std::uint64_t address) { return peek(warp, lane, address, warp.line(instruction)); };
    const Printed result =
        format_printf(byte_at, argument(warp, instruction, 0, lane), argument(warp, instruction, 1, lane));
    printed += result.text;
    if (std::ssize(printed) >= most_printed) printed += "\n(the rest is cut off)\n";
    const std::int32_t returned = warp.machine.launch.is_opencl ? 0 : result.arguments;
    for (const ByteRange& range : call_of(warp, instruction).results) {
      std::memcpy(warp.local(warp.local_base() + range.offset, lane), &returned, sizeof returned);
    }
  }
}

void allocate(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active}) {
    const std::uint64_t address = allocate_on_heap(warp, argument(warp, instruction, 0, lane), warp.line(instruction));
    for (const ByteRange& range : call_of(warp, instruction).results)
      std::memcpy(warp.local(warp.local_base() + range.offset, lane), &address, sizeof address);
  }
}

void release(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active})
    free_on_heap(warp, lane, argument(warp, instruction, 0, lane), warp.line(instruction));
}

void fail_assertion(Warp& warp, const Instruction& instruction) {
  const int lane = first_lane(warp.active);
  const std::string condition =
      read_string([&](std::uint64_t address) { return peek(warp, lane, address, warp.line(instruction)); },
                  argument(warp, instruction, 0, lane));
  warp.machine.halt(warp, {.kind = FindingKind::assertion,
                           .line = warp.line(instruction),
                           .message = fmt::format("assertion failed: {}", condition)});
}

template <std::uint64_t (*value)(const Warp&, int lane, int axis)>
void special(Warp& warp, const Instruction& instruction) {
  Row values;
  for (int lane = 0; lane < warp_size; ++lane) values[lane] = value(warp, lane, instruction.mode);
  warp.write(instruction.operands[0], values);
}

/// One that is the same for all lanes.
template <std::uint64_t (*value)(const Warp&, int lane, int axis)>
void uniform(Warp& warp, const Instruction& instruction) {
  broadcast(warp, instruction.operands[0], value(warp, 0, instruction.mode));
}

std::uint64_t extent(const Dim3& size, int axis) { return std::array{size.x, size.y, size.z}[axis]; }

void thread_index(Warp& warp, const Instruction& instruction) {
  warp.write(instruction.operands[0], warp.thread_index[instruction.mode]);
}

std::uint64_t block_index(const Warp& warp, int, int axis) { return warp.block.index[axis]; }
std::uint64_t block_size(const Warp& warp, int, int axis) { return extent(warp.machine.launch.block, axis); }
std::uint64_t grid_size(const Warp& warp, int, int axis) { return extent(warp.machine.launch.grid, axis); }
std::uint64_t global_offset(const Warp& warp, int, int axis) { return warp.machine.launch.global_offset[axis]; }
std::uint64_t lane_number(const Warp&, int lane, int) { return lane; }
std::uint64_t warp_number(const Warp& warp, int, int) { return warp.number; }
std::uint64_t active_mask(const Warp& warp, int, int) { return warp.active; }
std::uint64_t constant(const Warp&, int, int value) { return value; }
std::uint64_t dynamic_shared(const Warp& warp, int, int) { return warp.machine.launch.shared_bytes; }
/// It only promises to rise. It does so quickly, since programs spin on it for millions of ticks.
std::uint64_t clock(const Warp& warp, int, int) {
  warp.machine.require_order();
  return 64 * warp.machine.thread_instructions;
}

/// Bit 0 of `sides` selects the lanes below, bit 1 the lane itself, and bit 2 those above.
std::uint64_t lane_mask(const Warp&, int lane, int sides) {
  const Mask below = bit(lane) - 1;
  return (has(sides, 0) ? below : 0) | (has(sides, 1) ? bit(lane) : 0) | (has(sides, 2) ? ~(below | bit(lane)) : 0);
}

std::uint64_t dimensions(const Warp& warp, int, int) {
  const Launch& launch = warp.machine.launch;
  if (launch.dimensions != 0) return launch.dimensions;
  if (launch.grid.z > 1 || launch.block.z > 1) return 3;
  return launch.grid.y > 1 || launch.block.y > 1 ? 2 : 1;
}

struct SpecialRegister {
  std::string_view name;
  Handler handler;
  int mode = 0;
};

constexpr SpecialRegister special_registers[] = {
    {"%tid.x", thread_index, 0},
    {"%tid.y", thread_index, 1},
    {"%tid.z", thread_index, 2},
    {"%ctaid.x", uniform<block_index>, 0},
    {"%ctaid.y", uniform<block_index>, 1},
    {"%ctaid.z", uniform<block_index>, 2},
    {"%ntid.x", uniform<block_size>, 0},
    {"%ntid.y", uniform<block_size>, 1},
    {"%ntid.z", uniform<block_size>, 2},
    {"%nctaid.x", uniform<grid_size>, 0},
    {"%nctaid.y", uniform<grid_size>, 1},
    {"%nctaid.z", uniform<grid_size>, 2},
    {"%laneid", special<lane_number>},
    {"%warpid", uniform<warp_number>},
    {"%nwarpid", uniform<constant>, 64},
    {"WARP_SZ", uniform<constant>, warp_size},
    {"%smid", uniform<constant>, 0},
    {"%nsmid", uniform<constant>, 1},
    {"%gridid", uniform<constant>, 1},
    {"%lanemask_lt", special<lane_mask>, 1},
    {"%lanemask_eq", special<lane_mask>, 2},
    {"%lanemask_le", special<lane_mask>, 3},
    {"%lanemask_gt", special<lane_mask>, 4},
    {"%lanemask_ge", special<lane_mask>, 6},
    {"%clock", uniform<clock>},
    {"%clock64", uniform<clock>},
    {"%globaltimer", uniform<clock>},
    {"%dynamic_smem_size", uniform<dynamic_shared>},
    {"%activemask", uniform<active_mask>},
    {"%work_dim", uniform<dimensions>},
    {"%global_offset.x", uniform<global_offset>, 0},
    {"%global_offset.y", uniform<global_offset>, 1},
    {"%global_offset.z", uniform<global_offset>, 2},
};

}  // namespace

Handler library_function(std::string_view name) {
  if (name == "vprintf" || name == "printf") return print;
  if (name == "malloc" || name == "free") return name == "free" ? release : allocate;
  return name == "__assertfail" ? fail_assertion : nullptr;
}

bool read_special_register(std::string_view name, Instruction& instruction) {
  for (const SpecialRegister& known : special_registers) {
    if (known.name != name) continue;
    instruction.run = known.handler;
    instruction.mode = known.mode;
    return true;
  }
  return false;
}

void trap(Warp& warp, const Instruction& instruction) {
  warp.machine.halt(warp,
                    {.kind = FindingKind::assertion, .line = warp.line(instruction), .message = "the kernel trapped"});
}

void refuse(Warp& warp, const Instruction& instruction) {
  warp.machine.require_order();
  const Code& code = warp.machine.code;
  if (Context* context = warp.machine.launch.context)
    context->refuse(warp.line(instruction), code.refusals[instruction.mode]);
  fail(ErrorKind::compile, fmt::format("{}:{}: the simulator cannot run {}; a real device can: run the kernel with ",
                                       code.file, warp.line(instruction), code.refusals[instruction.mode]) +
                               Advice{Option::device});
}

}  // namespace gridstride::sim
