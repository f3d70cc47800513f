#pragma once

#include <cstdint>
#include <string>

namespace gridstride {

/// A bound on the host memory that this process can use.
struct MemoryLimit {
  enum class Source : std::uint8_t {
    machine,
    control_group,  ///< as containers and batch systems set
    address_space,  ///< `ulimit -v`
    data_size,      ///< `ulimit -d`
  };

  std::int64_t bytes = 0;
  Source source = Source::machine;
};

/// The tightest bound now.
MemoryLimit memory_limit();

/// "this machine has 16 GiB of memory", or "this process is limited to 1 GiB of memory by ulimit -v".
std::string to_string(const MemoryLimit& limit);

}  // namespace gridstride
