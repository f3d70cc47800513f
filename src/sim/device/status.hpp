#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "gridstride/simulate.hpp"

namespace gridstride::sim {

/// cudaError_t. The driver's CUresult has the same numbers, but lacks those from 9 to 98.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_pitch = 12,
  invalid_symbol = 13,
  invalid_channels = 20,
  invalid_direction = 21,
  invalid_filter = 26,
  invalid_normalization = 27,
  missing_configuration = 52,
  invalid_function = 98,
  invalid_device = 101,
  invalid_context = 201,
  peer_access_unsupported = 217,
  invalid_ptx = 218,
  file_not_found = 301,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  illegal_address = 700,
  launch_timeout = 702,
  assertion = 710,
  already_registered = 712,
  not_registered = 713,
  illegal_instruction = 715,
  misaligned_address = 716,
  launch_failed = 719,
  cooperative_too_large = 720,
  not_supported = 801,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unjoined = 904,
  capture_implicit = 906,
  graph_update_failed = 910,
  invalid_cluster_size = 912,
};

/// A call that a GPU's runtime would fail. It is a finding too, whether or not the program looks at the status.
struct CallFailed : std::runtime_error {
  CallFailed(Status code, const std::string& message, FindingKind why = FindingKind::api_error)
      : std::runtime_error(message), status(code), kind(why) {}

  Status status;
  FindingKind kind;
  std::string advice;
  std::string array;
  std::vector<Note> notes;
};

template <class... Values>
[[noreturn]] void reject(Status status, fmt::format_string<Values...> format, Values&&... values) {
  throw CallFailed(status, fmt::format(format, std::forward<Values>(values)...));
}

/// The program needs something that is not simulated, and cannot go on.
struct NotSimulated : std::runtime_error {
  explicit NotSimulated(const std::string& message, SourceLine where = {})
      : std::runtime_error(message), place(std::move(where)) {}

  SourceLine place;  ///< in a kernel; otherwise the host's line stands in
};

/// Someone asked the device to stop, and the launch that was running has been wound up.
struct Interrupted {};

}  // namespace gridstride::sim
