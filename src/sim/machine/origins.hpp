#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sim/code.hpp"

namespace gridstride::sim {

/// Where an unset value came from. All zeros stands for a value that is set.
struct Origin {
  std::uint64_t site : 16 = 0;  ///< a place in Origins' table
  std::uint64_t thread : 10 = 0;
  /// It is part of a structure or vector that is otherwise set, and has only been copied so far.
  std::uint64_t may_be_padding : 1 = 0;
  std::uint64_t offset : 37 = 0;  ///< in the region; or the register, or the lane that a shuffle read

  explicit operator bool() const { return site != 0; }
};

/// What makes an unset value a fault.
enum class Use : std::uint8_t { condition, address, stored, atomic, printed };

/// The lines at which a launch has come upon unset values. A finding names that line, and the line of the use.
class Origins {
 public:
  /// A variable in a register has no read of its own, so it gets a line from `placed` when it is first worked on.
  static Origin of_variable(int thread, std::uint32_t row);
  Origin placed(Origin origin, int line);
  Origin of_read(int line, int region, int bytes, int thread, std::int64_t offset);
  Origin of_shuffle(int line, int thread, int source_lane);

  /// Whether both stem from one thread's reads of one variable or element.
  bool are_alike(Origin a, Origin b) const;

  void report(Warp& warp, int lane, Origin origin, int line, Use use);

 private:
  enum class Kind : std::uint8_t { variable, read, shuffle };

  struct Site {
    Kind kind = Kind::variable;
    int line = 0;
    int region = 0;
    int bytes = 0;

    auto operator<=>(const Site&) const = default;
  };

  Origin at(const Site& site, int thread, std::int64_t offset);

  std::vector<Site> sites_{Site{}, Site{}};  ///< the first is none, and the second a variable with no line yet
  std::map<Site, std::size_t> numbers_;
};

}  // namespace gridstride::sim
