#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "gridstride/error.hpp"

namespace gridstride::python {

namespace nb = nanobind;

/// A device that the caller named, and that is not there.
class AbsentDevice : public Error {
 public:
  using Error::Error;
};

template <class Search>
auto naming_absent_devices(const Search& search) {
  try {
    return search();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device) throw AbsentDevice(ErrorKind::device, error.message());
    throw;
  }
}

/// Text that may quote a user's file, which need not be UTF-8.
nb::str decoded(std::string_view text);

/// The same for a person to read: with no control characters but line ends and tabs.
nb::str shown(std::string_view text);

/// With its advice as Python's arguments.
nb::str text_of(const Message& message);

/// Raises each of the library's errors as its class in `gridstride._errors`, or as the built-in one.
void translate_errors();

/// The Python exception that stands for `error`.
nb::object exception_for(const Error& error);

}  // namespace gridstride::python
