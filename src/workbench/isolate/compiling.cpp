#include "workbench/isolate/compiling.hpp"

#include <csignal>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/process.hpp"
#include "core/trace.hpp"
#include "gridstride/memory.hpp"
#include "workbench/isolate/process.hpp"

namespace gridstride::workbench {
namespace {

/// Set only in a worker.
std::function<void(bool)> report_to_caller;

}  // namespace

void report_compiling_to(std::function<void(bool)> report) { report_to_caller = std::move(report); }

CompilingScope::CompilingScope() {
  if (report_to_caller) report_to_caller(true);
}

CompilingScope::~CompilingScope() {
  try {
    if (report_to_caller) report_to_caller(false);
  } catch (const Channel::Closed&) {  // NOLINT(bugprone-empty-catch): the next message finds that out again.
  }
}

cuda::Compiled compile_within_limit(const cuda::CompileRequest& request) {
  if (report_to_caller || !has_worker_program()) return cuda::compile(request);
  const double limit = compile_time_limit();
  WorkerProcess worker(nullptr);
  try {
    worker.channel().send(CompileJob{request, cuda::compiler().library});
    for (const Stopwatch clock; !worker.has_news();) {
      if (clock.seconds() > limit) fail_compile_time_limit(request.file_name);
      check_interrupt();
    }
    Reply reply = worker.channel().receive_reply();
    if (const auto* failure = std::get_if<Failure>(&reply)) fail(failure->kind, failure->joined());
    return std::get<cuda::Compiled>(std::move(reply));
  } catch (const Channel::Closed&) {
    const int signal = worker.end(true);
    if (signal == SIGKILL) {
      fail(ErrorKind::memory, "NVRTC was killed while it compiled {}, most likely for lack of memory: {}",
           request.file_name, to_string(memory_limit()));
    }
    fail(ErrorKind::compile, "NVRTC ended while it compiled {} ({})", request.file_name,
         signal == 0 ? "it gave no result" : strsignal(signal));
  }
}

}  // namespace gridstride::workbench
