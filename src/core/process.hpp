#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gridstride {

/// The setting "compile_timeout": how many seconds one compilation of a user's code may take.
double compile_time_limit();

/// Throws ErrorKind::compile, and names the setting.
[[noreturn]] void fail_compile_time_limit(std::string_view file);

struct ProgramResult {
  int start_error = 0;  ///< the errno, if it could not be started
  bool timed_out = false;
  int status = 0;  ///< as `waitpid` gives it
  std::string output;
  std::string errors;
};

/// Runs a program from the PATH, with `input` as its standard input. It is killed after `seconds`, when
/// `check_interrupt` throws, or when this process ends, however that happens.
ProgramResult run_program(std::vector<std::string> words, std::string_view input, double seconds);

/// For the handler of a signal that ends this process. The system would kill only the programs themselves, and a
/// compiler driver leaves its work to programs of its own.
void kill_running_programs() noexcept;

}  // namespace gridstride
