#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sim/code.hpp"

namespace gridstride::sim {

/// What a launch can reach beyond its own arguments, when it is part of a program: see device/.
class Context {
 public:
  /// The addresses that lead to one allocation, or near it.
  struct Window {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    Region region;
  };

  /// Called once for each allocation that the launch touches, which then becomes region number `index`.
  virtual std::optional<Window> window_at(std::uint64_t address, int index) = 0;

  /// Whether an address that leads to no allocation is memory of the host's.
  virtual bool is_host_memory(std::uint64_t address) const = 0;

  /// Throws, at an instruction that cannot be simulated.
  virtual void refuse(int line, const std::string& what) = 0;

 protected:
  ~Context() = default;
};

}  // namespace gridstride::sim
