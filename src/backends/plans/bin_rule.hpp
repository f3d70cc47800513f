#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "gridstride/array.hpp"

namespace gridstride {

/// A number of any 4- or 8-byte type, as a kernel's argument holds it.
class Number {
 public:
  Number() = default;
  template <class T>
  explicit Number(T value) {
    std::memcpy(&bits_, &value, sizeof value);
  }
  /// `type` is f64, or else f32 or f16, which are both held as f32.
  static Number real(double value, DType type) {
    return type == DType::f64 ? Number(value) : Number(static_cast<float>(value));
  }

  template <class T>
  T as() const {
    T value;
    std::memcpy(&value, &bits_, sizeof value);
    return value;
  }

 private:
  std::uint64_t bits_ = 0;
};

/// How values of one type find their bin along one dimension. All three kinds are exact, and differ only in cost.
struct BinRule {
  enum class Kind : std::uint8_t {
    shift,   ///< integers, in bins whose width is a power of two
    even,    ///< scaling names the nearest edge, which is then computed as NumPy does and compared with
    search,  ///< a guide narrows the edges down to those in the value's cell, of which there is seldom one
  };

  /// The part that is a kernel's argument: `Rule` in kernels/rules.h.
  struct Constants {
    Number low, high;      ///< the least and greatest key that has a bin
    Number origin, scale;  ///< `(key - origin) * scale` counts bins if even, and spans 0 to 1 for a search
    Number start, step;    ///< edge k is `k * step + start`
    std::uint32_t bins = 0;
    std::uint32_t shift = 0;
    std::int64_t cells = 0;
    std::int64_t thresholds_at = 0;  ///< byte offsets in a kernel's tables
    std::int64_t guide_at = 0;
  };

  /// For a search among this many bins, the CPU compares with every threshold, and needs no guide.
  static constexpr std::uint32_t few_bins = 24;

  Kind kind = Kind::search;
  DType key = DType::f64;         ///< values are converted to this type, then compared
  DType worked_in = DType::f64;   ///< the type of `start` and `step`
  DType rounded_to = DType::f64;  ///< the type of a computed edge
  bool covers_type = false;       ///< no value can be outside or on the last edge
  bool logarithmic = false;       ///< cells divide the bits of the value as f32, and not the value
  Constants constants;

  /// For a search, as bytes on the CPU. First the thresholds: the least key of each bin after the first. Then the
  /// guide, a u32 for each cell and one more: four times the thresholds in earlier cells, plus those in it, up to two.
  Array table;

  template <class Key>
  const Key* thresholds() const {
    return static_cast<const Key*>(table.data());
  }
  const std::uint32_t* guide() const {
    return reinterpret_cast<const std::uint32_t*>(static_cast<const std::byte*>(table.data()) + constants.guide_at);
  }
};

/// Whether an f32 holds every value of `type` exactly.
constexpr bool fits_f32(DType type) { return type == DType::f32 || size_of(type) <= 2; }

/// The type in which a key is scaled.
template <class Key>
using RealFor = std::conditional_t<std::is_same_v<Key, float>, float, double>;

template <class Key>
RealFor<Key> guide_position(Key key, bool logarithmic) {
  if (!logarithmic) return static_cast<RealFor<Key>>(key);
  return static_cast<RealFor<Key>>(std::bit_cast<std::int32_t>(static_cast<float>(key)));
}

/// Gives a key's cell in the guide. That never falls as the key rises, and the kernels round just as this does.
template <class Key>
class GuideCells {
 public:
  explicit GuideCells(const BinRule& rule)
      : logarithmic_(rule.logarithmic),
        origin_(rule.constants.origin.as<RealFor<Key>>()),
        scale_(rule.constants.scale.as<RealFor<Key>>()),
        last_(static_cast<double>(rule.constants.cells - 1)) {}

  std::int64_t operator()(Key key) const {
    const auto share = static_cast<float>((guide_position(key, logarithmic_) - origin_) * scale_);
    return std::lrint(std::min(std::max(0.0F, share), 1.0F) * last_);
  }

 private:
  bool logarithmic_;
  RealFor<Key> origin_;
  RealFor<Key> scale_;
  double last_;
};

}  // namespace gridstride
