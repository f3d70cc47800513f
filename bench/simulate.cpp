// Whole programs on the simulator: the wait for a first result, and what a call costs beyond its kernel's work.

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "bench.hpp"
#include "core/trace.hpp"

namespace gridstride::bench {
namespace {

std::string built(const char* program) {
  return std::filesystem::canonical("/proc/self/exe").replace_filename(program);
}

/// Returns the seconds that it took. Its output is left in a scratch file.
double run_command(const std::string& command) {
  const Stopwatch clock;
  if (std::system(fmt::format("{} >'{}' 2>/dev/null", command, scratch_path("printed")).c_str()) != 0)
    throw std::runtime_error(command + " failed");
  return clock.seconds();
}

Contender whole(std::string name, const std::string& command) {
  return {std::move(name), [command] { return run_command(command); }};
}

/// By the program's own clock.
Contender calls(std::string name, const char* work, int count, const char* settings = "") {
  return {std::move(name), [=] {
            run_command(fmt::format("{} '{}' simulate bench/simulate_work.cu -- {} {}", settings, built("gridstride"),
                                    work, count));
            double seconds = 0;
            std::ifstream(scratch_path("printed")) >> seconds;
            return seconds;
          }};
}

Contender limit(std::string name, double seconds) {
  return {std::move(name), [seconds] { return seconds; }};
}

void run() {
  if (std::system(fmt::format("'{}' --version >/dev/null 2>&1", built("gridstride-nvcc")).c_str()) != 0)
    return skip("simulate", "there is no nvcc 13");
  const std::string small = fmt::format("'{}' simulate examples/squares.cu -DFIXED", built("gridstride"));
  run_command(small);
  compare({.work = "a small program, first run",
           .bar = 1,
           .ours = whole("gridstride", "GRIDSTRIDE_CACHE_DIR=off " + small),
           .rivals = {limit("5 s", 5),
                      whole("nvcc alone", fmt::format("'{}' examples/squares.cu -o '{}'", built("gridstride-nvcc"),
                                                      scratch_path("squares")))}});
  compare({.work = "a small program, once built",
           .bar = 1,
           .ours = whole("gridstride", small),
           .rivals = {limit("0.5 s", 0.5)}});
  compare({.work = "10,000 empty launches",
           .bar = 1,
           .ours = calls("gridstride", "launch", 10000),
           .rivals = {limit("50 us each", 0.5)}});
  compare({.work = "a million allocations, then freed",
           .ours = calls("gridstride", "allocate", 1000000),
           .rivals = {limit("10 us each", 10)}});
  compare(
      {.work = "64 GiB allocated and zeroed", .ours = calls("gridstride", "clear", 64), .rivals = {limit("1 s", 1)}});
  compare({.work = "one launch 300 times",
           .ours = calls("gridstride", "repeat", 300),
           .rivals = {calls("running each", "repeat", 300, "GRIDSTRIDE_REPLAY=0")}});
}

const Suite suite("simulate", {}, run);

}  // namespace
}  // namespace gridstride::bench
