#pragma once

#include <string>

#include "run/launch_options.hpp"

namespace gridstride::cli {

/// The signature, and a `gridstride COMMAND` line to start from. Its sizes are guesses: the first of a few with which
/// the kernel runs on the simulator, where that can be tried.
std::string usage(const LaunchOptions& given, const Kernel& kernel, const std::string& command);

}  // namespace gridstride::cli
