#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "gridstride/launch.hpp"

// A message that recommends an option carries the option and its value as data, because each front end has its own
// way to write them: `--skip-lines 3`, `skip_lines=3`, `.skip_lines = 3`.
namespace gridstride {

/// An option that a message recommends or refers to.
struct Advice {
  enum class Option : std::uint8_t {
    absolute_tolerance,
    block,
    column,
    column_number,  ///< a table's column, counted from 0
    decimal,
    define,
    delimiter,
    device,
    format,
    grid,
    header,
    help,  ///< the reference for the operation that the value names
    include_dir,
    kernel,
    normalize,
    raw,  ///< with a type's name
    relative_tolerance,
    shared_bytes,
    size,
    skip_lines,
    timeout,
    dtype,    ///< with a type's name
    palette,  ///< with "colors" or "indices"
  };
  /// std::monostate stands for the option alone.
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Dim3>;

  Option option = Option::help;
  Value value{};

  bool operator==(const Advice&) const = default;
};

/// How a front end writes options.
struct Spelling {
  std::function<std::string(const Advice&)> spell;
  std::string separator = ", ";  ///< between two options in a row
};

/// As fields of the options structures: `.skip_lines = 3`.
const Spelling& cpp_spelling();

/// Text with advice in it. Join the parts with +.
class Message {
 public:
  using Part = std::variant<std::string, Advice>;

  Message() = default;
  // NOLINTBEGIN(google-explicit-constructor): so that "say " + Advice{...} is a Message.
  Message(std::string text);
  Message(Advice advice);
  // NOLINTEND(google-explicit-constructor)

  const std::vector<Part>& parts() const { return parts_; }
  bool empty() const { return parts_.empty(); }

  /// The options that it names, in order.
  std::vector<Advice> advice() const;

  std::string text(const Spelling& spelling = cpp_spelling()) const;

  Message& operator+=(const Message& more);
  bool operator==(const Message&) const = default;

 private:
  std::vector<Part> parts_;
};

Message operator+(Message first, const Message& second);
Message operator+(Message first, const char* second);
Message operator+(const char* first, const Message& second);

}  // namespace gridstride
