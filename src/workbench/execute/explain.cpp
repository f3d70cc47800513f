#include <charconv>

#include "core/fail.hpp"
#include "gridstride/plot.hpp"
#include "sim/wording.hpp"
#include "workbench/compile/sim.hpp"

namespace gridstride {
namespace {

using workbench::Optimised;
using workbench::SimProgram;

/// NVRTC makes up a value for a variable that is unset on every path, even when it does not
/// optimise. Its warning, `FILE(LINE): warning #549-D: variable "NAME" is used...`, is then the only trace of the
/// fault.
std::vector<Finding> unset_variables(const SimProgram& program) {
  constexpr std::string_view ending = "\" is used before its value is set";
  const std::string_view log = program.warnings;
  std::vector<Finding> findings;
  for (std::size_t end = 0; (end = log.find(ending, end)) != std::string_view::npos; end += ending.size()) {
    const std::size_t start = log.rfind('\n', end) + 1;
    const std::string_view text = log.substr(start, end - start);
    const std::string file = printable(program.code.file);
    Finding finding{.kind = FindingKind::uninitialized, .array = std::string(text.substr(text.rfind('"') + 1))};
    if (!text.starts_with(file) || text.size() == file.size()) continue;
    std::from_chars(text.data() + file.size() + 1, text.data() + text.size(), finding.line);
    finding.message = fmt::format("read of {} before anything was written there", finding.array);
    finding.detail = "the compiler found no assignment to it before this line";
    finding.advice = sim::unset_variable_advice;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

Explanation Kernel::explain(const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                            const ExplainOptions& options) const {
  workbench::Binding binding = workbench::bind(*source_, arguments);
  for (workbench::BoundArray& given : binding.arrays) given.array = given.array.to(Device::cpu()).contiguous();
  workbench::check_sim_launch(signature(), launch);

  // The compiler's messages come from this build, which sees the user's own text.
  const SimProgram counted = workbench::compile_for_sim(*source_, Optimised::yes);
  const SimProgram checked = workbench::compile_for_sim(*source_, Optimised::no);
  Explanation explanation =
      sim::explain(checked.code, counted.code,
                   workbench::sim_launch(*source_, checked, launch, binding, options.timeout_seconds, options.stop),
                   options, unset_variables(counted));
  explanation.file = checked.code.file;
  explanation.source = workbench::text_of(*source_, checked);
  explanation.kernel = signature().name;
  explanation.warnings = counted.warnings;
  if (source_->has_host_code) {
    explanation.notes.emplace_back(
        "the file's host code was not checked: its own allocations, copies and launch sizes may still be wrong");
  }
  if (checked.lacks_subscript_checks) {
    explanation.notes.emplace_back(
        "indices were held to whole arrays only: the checks of rows and members did not compile with this code");
  }
  return explanation;
}

}  // namespace gridstride
