#include "workbench/compile/sim.hpp"
#include "workbench/execute/executor.hpp"
#include "workbench/report/text.hpp"

namespace gridstride::workbench {
namespace {

class SimExecutor final : public Executor {
 public:
  explicit SimExecutor(const Source& source) : source_(source), program_(compile_for_sim(source, Optimised::yes)) {}

  std::optional<Device> device() const override { return std::nullopt; }
  std::string warnings() const override { return program_.warnings; }

  void check(const KernelLaunch& launch, const Binding& /*binding*/) const override {
    check_sim_launch(source_.signature, launch);
  }

  void run(const KernelLaunch& launch, const Binding& binding, const RunOptions& options) override {
    const sim::Outcome outcome =
        sim::run(program_.code, sim_launch(source_, program_, launch, binding, options.timeout_seconds, options.stop));
    if (options.print && !outcome.printed.empty()) options.print(outcome.printed);
    if (outcome.faults.empty()) return;
    const Finding& fault = outcome.faults.front();
    throw KernelFault(std::string(to_string(fault.kind)),
                      describe(fault, program_.code.file, text_of(source_, program_)));
  }

 private:
  const Source& source_;
  SimProgram program_;
};

}  // namespace

std::unique_ptr<Executor> sim_executor(const Source& source) { return std::make_unique<SimExecutor>(source); }

}  // namespace gridstride::workbench
