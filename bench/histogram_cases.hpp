#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "bench.hpp"
#include "gridstride/histogram.hpp"

// The histograms that every device's rows are made from.
namespace gridstride::bench {

enum class Spread : std::uint8_t { uniform, normal, constant };
inline constexpr std::array spreads{Spread::uniform, Spread::normal, Spread::constant};

struct HistogramCase {
  enum class Kind : std::uint8_t { even, tails, edges, log_edges, weights, joint, channels, rows, columns, expression };

  std::string name;
  DType type = DType::f32;
  std::int64_t bins = 256;  ///< of each dimension
  Kind kind = Kind::even;
  double bar = 0;           ///< as a share of a read-only pass on the GPU
  std::int64_t extent = 1;  ///< of the last axis, for channels, rows and columns
};

const std::vector<HistogramCase>& histogram_cases();

/// A case's data on a device. Floats lie in [0, 1], and integers span their type.
class HistogramWork {
 public:
  /// `bytes` is the size of all the inputs together, rounded down to whole rows.
  HistogramWork(const HistogramCase& which, Spread spread, std::int64_t bytes, Device device);

  const HistogramCase& which() const { return which_; }
  const std::string& name() const { return name_; }

  /// One input, or two end to end.
  const Array& memory() const { return memory_; }
  Array input(int index) const { return memory_.select(0, index); }
  Range range() const;
  Array edges() const { return *bins_.edges; }

  /// A row that times the public call and checks its result. The work must outlive it.
  Row row(std::vector<Contender> rivals, double bar = 0);
  Contender contender(const std::string& name);

 private:
  Histogram count(const Array& memory) const;
  Verdict check() const;

  HistogramCase which_;
  std::string name_;
  Bins bins_;
  Array pattern_;  ///< on the CPU; each input repeats its part of this
  Array memory_;
  Histogram result_;
};

/// Inputs far larger than the cache need no flush. Instead each timed call is queued behind another, as in a loop, so
/// that the device does not sit idle while the host plans it.
Contender timed(std::string name, const Array& input, std::function<void()> call);

std::string name_of(const HistogramCase& which, Spread spread);

/// A rival from bench/rivals/histogram.py. Loading a GPU framework takes seconds, so one process times every case
/// that is asked of it, when the first is wanted.
Contender python_histogram(const std::string& library, const HistogramCase& which,
                           const std::vector<HistogramCase>& all, std::int64_t bytes);

}  // namespace gridstride::bench
