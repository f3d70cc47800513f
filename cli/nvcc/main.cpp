// gridstride-nvcc: nvcc, for programs that run on the simulator.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "gridstride/simulate.hpp"

int main(int count, char** given) try {
  const std::vector<std::string> arguments(given + 1, given + count);
  gridstride::NvccCommand command = gridstride::nvcc_for_simulator(arguments);
  // CMake looks for CUDA's libraries in the first such folder that it sees.
  if (std::ranges::count(arguments, "-v") > 0) std::fprintf(stderr, "#$ TOP=%s\n", command.toolkit.c_str());
  std::vector<char*> words(command.words.size() + 1);
  std::ranges::transform(command.words, words.begin(), [](std::string& word) { return word.data(); });
  execv(words[0], words.data());
  std::perror(words[0]);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gridstride-nvcc: error: %s\n", error.what());
  return 2;
}
