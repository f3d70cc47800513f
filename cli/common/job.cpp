#include "common/job.hpp"

#include <fmt/core.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "common/messages.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

const auto program_start = std::chrono::steady_clock::now();

Device choose_device(const std::string& name, const Work& work) {
  if (name == "sim") {
    throw Error(ErrorKind::argument, "the sim device runs your own kernels, with `run`; use cpu, cuda or opencl here");
  }
  return name == "auto" ? Device::best_for(work) : Device::find(name);
}

}  // namespace

double seconds_since_start() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - program_start).count();
}

void JobOptions::add_to(Command& command) {
  command.option("--device", device, "auto (the default: whichever finishes first), cpu, cuda[:N] or opencl[:N]")
      .shown_as("DEVICE");
  command.flag("--verify", verify, "Compare with the reference, and name the first wrong element");
  command.flag("--time", time, "Report the time of start-up, compiling, copies and the kernel");
  command.flag("--json", json, "Print one JSON object");
}

Job::Job(JobOptions options, const Work& work, bool counts_operations)
    : options_(std::move(options)), work_(work), counts_operations_(counts_operations) {
  const double start = seconds_since_start();
  device_ = choose_device(options_.device, work);
  startup_seconds_ = seconds_since_start() - start;
}

Array Job::upload(const Array& array) {
  const double start = seconds_since_start();
  Array moved = array.to(device_);
  if (!device_.is_cpu()) transfer_seconds_ += seconds_since_start() - start;
  return moved;
}

Array Job::download(const Array& array) {
  const double start = seconds_since_start();
  Array moved = array.to(Device::cpu());
  if (!device_.is_cpu()) transfer_seconds_ += seconds_since_start() - start;
  return moved;
}

void Job::run_once(const std::function<void()>& work, const Work& done_by_then) {
  const Trace trace;
  const double start = seconds_since_start();
  work();
  device_.synchronize();
  const double seconds = seconds_since_start() - start - trace.compile_seconds();
  kernel_ = {.median = seconds, .least = seconds, .runs = 1};
  compile_seconds_ += trace.compile_seconds();
  path_ = trace.path();
  if (done_by_then.bytes > 0) work_ = done_by_then;
}

void Job::run(const std::function<void()>& work) {
  run_once(work);
  if (options_.time) kernel_ = measure(device_, work);
}

void Job::verify(const std::function<Verdict()>& compare) {
  if (options_.verify) verdict_ = compare();
}

Status Job::finish() const { return finish(Json::object()); }

Status Job::finish(const Json& own, std::string_view more) const {
  const double total = seconds_since_start();
  const double rate =
      kernel_.median > 0 ? (counts_operations_ ? work_.operations / 1e12 : work_.bytes / 1e9) / kernel_.median : 0;
  if (options_.json) {
    Json report{{"device", device_.id()},
                {"path", path_},
                {"verified", verdict_ ? Json(verdict_->ok()) : Json()},
                {"seconds",
                 {{"startup", startup_seconds_},
                  {"compile", compile_seconds_},
                  {"transfer", transfer_seconds_},
                  {"kernel", kernel_.median},
                  {"total", total}}},
                {counts_operations_ ? "tflops" : "gigabytes_per_second", rate}};
    if (own.is_object()) report.update(own);
    print_json(report, more);
  }
  // The result comes first, also when both streams go to one place.
  std::fflush(stdout);
  if (options_.time && !options_.json) {
    tell("device    {}, {}\npath      {}\n", device_.id(), device_.info().name, path_);
    tell("start-up  {}\ncompile   {}\ncopies    {}\n", format_seconds(startup_seconds_),
         format_seconds(compile_seconds_), format_seconds(transfer_seconds_));
    tell("kernel    {}, {:.4g} {} ({})\ntotal     {}\n", format_seconds(kernel_.median), rate,
         counts_operations_ ? "TFLOP/s" : "GB/s",
         kernel_.runs == 1 ? "one run" : fmt::format("median of {} runs", kernel_.runs), format_seconds(total));
  }
  if (verdict_ && !verdict_->ok()) {
    tell("error: {} of the elements differ from the reference; the first is {}\n", verdict_->wrong, verdict_->first);
    return Status::found_fault;
  }
  if (verdict_ && !options_.json) tell("verified  the result agrees with the reference\n");
  return Status::done;
}

}  // namespace gridstride::cli
