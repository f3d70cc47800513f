#include <algorithm>
#include "core/fail.hpp"
#include "sim/decode/decoder.hpp"
#include "sim/machine/machine.hpp"

// Which GPUs have which instructions. ptxas would refuse the others, but the simulator takes PTX that it has not seen.
namespace gridstride::sim {
namespace {

/// CUDA 13 compiles for nothing older, and OpenCL's PTX names an old target whatever it holds.
constexpr int oldest_checked = 75;

struct Rule {
  std::string_view start;
  std::string_view part;
  int capability;
};

// The first that matches holds.
constexpr Rule rules[] = {
    {"wgmma", "", 90},
    {"setmaxnreg", "", 90},
    {"stmatrix", "", 90},
    {"mapa", "", 90},
    {"getctarank", "", 90},
    {"elect", "", 90},
    {"griddepcontrol", "", 90},
    {"", "cluster", 90},
    {"", "tensormap", 90},
    {"cp", ".bulk", 90},
    {"st.async", "", 90},
    {"red.async", "", 90},
    {"fence.proxy.async", "", 90},
    {"mbarrier", "_tx", 90},
    {"mbarrier.try_wait", "", 90},
    {"mma.sync.aligned.m16", ".f64", 90},
    {"cvt.rn.", "tf32", 90},
    {"cvt.rz.", "tf32", 90},
    {"cp.async", "", 80},
    {"mbarrier", "", 80},
    {"redux", "", 80},
    {"createpolicy", "", 80},
    {"mma", ".f64", 80},
    {"wmma", ".f64", 80},
    {"mma", ".m16n8k16", 80},
    {"mma", ".m16n8k32", 80},
    {"cvt", ".f16x2", 80},
    {"", ".tf32", 80},
    {"", ".bf16", 80},
    {"", ".NaN", 80},
};

/// `mode` is the place of the opcode in Code::refusals, and the inputs are the capability needed and the target's.
void illegal_instruction(Warp& warp, const Instruction& instruction) {
  const std::uint64_t needed = warp.read(instruction.operands[1])[0];
  const std::uint64_t target = warp.read(instruction.operands[2])[0];
  warp.machine.halt(
      warp, {.kind = FindingKind::illegal_instruction,
             .line = warp.line(instruction),
             .message = fmt::format("{} needs compute capability {}.{}, and the kernel was compiled for {}.{}",
                                    warp.machine.code.refusals[instruction.mode], needed / 10, needed % 10, target / 10,
                                    target % 10),
             .advice = fmt::format("choose a newer GPU, or keep it under #if __CUDA_ARCH__ >= {}0", needed)});
}

}  // namespace

bool decode_illegal(Decoder& d) {
  const int target = d.target_capability();
  if (target < oldest_checked || target >= 90) return false;
  const std::string_view opcode = d.statement().opcode;
  const auto* const rule = std::ranges::find_if(rules, [&](const Rule& each) {
    return opcode.starts_with(each.start) && opcode.find(each.part) != std::string_view::npos;
  });
  if (rule == std::end(rules) || rule->capability <= target) return false;
  std::vector<std::string>& names = d.linker.code.refusals;
  d.emit(illegal_instruction, {Operand{}, d.constant(rule->capability), d.constant(target)}).mode =
      static_cast<int>(names.size());
  names.emplace_back(opcode);
  d.opcode.drop_prefixed("");
  return true;
}

}  // namespace gridstride::sim
