#pragma once

#include <string>

#include "sim/device/sites.hpp"

namespace gridstride::shims {

/// The innermost line of the user's on this thread's stack. It works in a signal handler too.
sim::Site calling_line();

/// Whether the lines come from an interpreter, whose memory is its own to free.
bool is_interpreted();

/// The program or library that holds an address.
std::string binary_at(const void* address);

}  // namespace gridstride::shims

/// An interpreter's hook, which answers by calling `answer`. Null takes it away.
extern "C" void gridstride_set_line_finder(void (*find)(void (*answer)(const char* file, int line)));
