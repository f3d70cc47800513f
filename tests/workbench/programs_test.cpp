// Whole programs, as people write and paste them, and the course's commands. CUDA runs on the simulator where there
// is no GPU.

#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "gridstride/kernel.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"
#include "workbench/parse/text.hpp"

namespace gridstride::testing {
namespace {

/// What follows `prefix` on each line that has it, with the lines that a backslash joins.
std::vector<std::string> commands_in(const std::string& path, const std::string& prefix) {
  std::vector<std::string> commands;
  std::istringstream text(workbench::read_source_file(path));
  for (std::string line; std::getline(text, line);) {
    if (!commands.empty() && commands.back().ends_with('\\')) {
      commands.back() += "\n" + line;
    } else if (line.starts_with(prefix)) {
      commands.push_back(line.substr(prefix.size()));
    }
  }
  return commands;
}

/// Each program starts with lines of `// run: ARGUMENTS`.
void run_programs(bool of_cuda) {
  const std::string programs = source_path("tests/workbench/programs");
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(programs)) {
    if (!entry.is_regular_file() || (entry.path().extension() == ".cu") != of_cuda) continue;
    for (const std::string& arguments : commands_in(entry.path(), "// run: ")) {
      const std::string command = "gridstride run " + entry.path().filename().string() + " " + arguments;
      const Outcome outcome = Folder().shell(fmt::format("cd '{}' && {}", programs, command));
      EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
      EXPECT_TRUE(contains(outcome.err, "as expected")) << command;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

/// The course shows each command for CUDA, and says that those for a kernel also work with .cl in place of .cu.
void run_course(bool in_cuda) {
  const Folder folder;
  std::filesystem::copy(source_path("examples"), folder.path());
  const auto commands = commands_in(source_path("docs/course.md"), "$ ");
  EXPECT_GT(commands.size(), 8);
  for (std::string command : commands) {
    if (!command.starts_with("gridstride")) continue;
    const std::size_t suffix = command.find(".cu");
    if (command.find("host_") != std::string::npos || command.starts_with("gridstride simulate")) {
      if ((suffix != std::string::npos) != in_cuda) continue;
    } else if (!in_cuda && suffix != std::string::npos) {
      if (command.find("tensor.cu") != std::string::npos) continue;  // OpenCL has no tensor cores.
      command.replace(suffix, 3, ".cl");
    }
    // A race need not strike: a CPU, or the simulator, may run the threads one after another.
    const Outcome outcome = folder.shell(command);
    if (outcome.err.find("apt install clang-19") != std::string::npos) {
      [&] { GTEST_SKIP() << command << "\n" << outcome.err; }();
    } else if (command.find("run histogram") != std::string::npos && command.find("racy") != std::string::npos) {
      EXPECT_LE(outcome.status, 1) << command << "\n" << outcome.err;
    } else {
      EXPECT_EQ(outcome.status, command.ends_with("# fails") ? 1 : 0) << command << "\n" << outcome.err;
    }
  }
}

using CudaPrograms = WithNvrtc;
TEST_F(CudaPrograms, Run) { run_programs(true); }
TEST_F(CudaPrograms, OfTheCourseRun) { run_course(true); }

using OpenclPrograms = OnEachDevice;
GRIDSTRIDE_ON_DEVICES(OpenclPrograms, "opencl");
TEST_P(OpenclPrograms, Run) { run_programs(false); }
TEST_P(OpenclPrograms, OfTheCourseRun) { run_course(false); }

TEST_P(OpenclPrograms, IncludeAHostProgramThatWorksByItself) {
  const Outcome outcome = Folder().shell("cc '" + source_path("examples/host_opencl.c") + "' -lOpenCL -o add && ./add");
  EXPECT_EQ(outcome.out, "0 of 1000 elements are wrong\n") << outcome.err;
}

}  // namespace
}  // namespace gridstride::testing
