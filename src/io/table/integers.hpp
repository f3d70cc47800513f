#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "io/formats.hpp"
#include "io/table/records.hpp"

namespace gridstride::io {

/// A table's values are gathered as f64. This keeps the digits that f64 drops, and settles the table's type.
class IntegerKeeper {
 public:
  explicit IntegerKeeper(const TableOptions& options);

  /// Whether `holds` must see each value.
  bool checks_values() const { return checks_values_; }

  /// Takes note of a cell of 2^53 or more, before `holds` sees its value.
  void note_long(std::string_view cell, char decimal, double value, std::int64_t position, std::int64_t line);

  /// Whether the type asked for holds the value at this position.
  bool holds(double value, std::int64_t position);

  /// Sets the table's `dtype` and `long_integers`, and returns the integers that stay rounded.
  Tally finish(Table& table);

 private:
  const TableOptions& options_;
  DType wanted_;
  bool checks_values_;
  bool holds_all_ = true;
  std::vector<Table::LongInteger> kept_;
  Tally rounded_;
  Tally lost_;  ///< the rounded ones that the type asked for cannot hold either
};

}  // namespace gridstride::io
