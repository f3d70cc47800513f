#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "common/command.hpp"
#include "common/interrupts.hpp"
#include "common/messages.hpp"
#include "common/spelling.hpp"
#include "gridstride/kernel.hpp"
#include "gridstride/memory.hpp"

namespace gridstride::cli {
namespace {

std::vector<Listing> commands() {
  return {
      {"devices", "List the devices, and say why any back end is absent", define_devices},
      {"index", "Show which block, warp and element each thread of a launch gets", define_index},
      {"map", "Compute an expression for each element of some arrays", define_map},
      {"run", "Launch, check and time your own CUDA or OpenCL kernel, with no host code", define_run},
      {"explain", "Find a kernel's faults and slow spots, line by line, with no GPU", define_explain},
      {"simulate", "Run a whole CUDA, OpenCL or Python program with no GPU, and find its faults", define_simulate},
      {"matmul", "Multiply matrices", define_matmul},
      {"accelerate", "Run any program with its cuBLAS products sent to gridstride", define_accelerate},
      {"histogram", "Count values in bins: by channel, weighted, jointly, or of an expression", define_histogram},
      {"convert", "Write an array in another file format", define_convert},
      {"show", "Describe an array, and preview it in the terminal", define_show},
      {"precompile", "Compile matmul's CUDA kernels ahead of time, so that no first call waits", define_precompile},
  };
}

Status run(int count, char** words) {
  try {
    const Status status = parse_and_run(commands(), count, words);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    tell("error: cannot write to standard output: {}\n", std::strerror(errno));
  } catch (const std::bad_alloc&) {
    tell("error: too little memory: {}\n", to_string(memory_limit()));
  } catch (const Error& error) {
    tell("error: {}\n", error.message().text(flag_spelling()));
  } catch (const std::exception& error) {
    tell("error: {}\n", error.what());
  }
  return Status::could_not_run;
}

}  // namespace
}  // namespace gridstride::cli

int main(int count, char** words) {
  gridstride::cli::reserve_standard_streams();
  // A closed pipe ends the program quietly, even under a parent that ignores the signal.
  std::signal(SIGPIPE, SIG_DFL);
  // A file size limit then fails the write, with a message, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  if (count == 2 && std::strcmp(words[1], "--worker") == 0) gridstride::serve_isolated_runs();
  gridstride::cli::clean_up_on_interrupt();
  return static_cast<int>(gridstride::cli::run(count, words));
}
