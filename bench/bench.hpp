#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gridstride/device.hpp"
#include "gridstride/verdict.hpp"

namespace gridstride::bench {

/// One side of a comparison. `round` does the work a few times and returns the median seconds.
struct Contender {
  std::string name;
  std::function<double()> round;
};

/// Work that `call` queues on the device's default stream, timed by the device's clock.
/// Inputs far larger than the cache need no `cold_cache`.
Contender on_device(std::string name, Device device, std::function<void()> call, bool cold_cache = true);

/// A rival in Python: bench/rivals/SCRIPT, run with these words, prints its median seconds.
Contender in_python(std::string name, const std::string& script, const std::vector<std::string>& words);

struct Row {
  std::string work;
  double bytes = 0;       ///< gives GB/s
  double operations = 0;  ///< gives TFLOP/s instead
  double bar = 0;         ///< the ratio to the first rival that the row should reach; 0 for none
  Contender ours;
  std::vector<Contender> rivals;
  std::function<Verdict()> check;  ///< of the timed result
};

/// Whether the command line asks for this row, so that a suite can skip preparing it.
bool wanted(const std::string& work);

/// Times the contenders in turn, in several rounds, checks the result, and prints the row. Gives the ratio to the
/// first rival, or 0 if that did not run.
double compare(const Row& row);

/// Reports a row or a rival that cannot run here.
void skip(const std::string& what, const std::string& why);

/// A file name in a folder that is removed at exit, for passing inputs to a rival.
std::string scratch_path(const std::string& name);

/// A global Suite registers itself. It runs if all the `devices` that it names are present.
struct Suite {
  Suite(const char* name, std::vector<std::string> devices, void (*run)()) noexcept;
};

}  // namespace gridstride::bench
