#pragma once

#include "sim/async/cluster.hpp"
#include "sim/tensor/arithmetic.hpp"

namespace gridstride::sim {

/// How a matrix is spread over a warp's registers. Lane 4g + t holds parts of the rows g, g + 8 and so on.
struct Fragment {
  enum class Role : std::uint8_t { a, b, sums };

  Fragment(const Product& product, Role which, Format of) : role(which), format(of) {
    rows = role == Role::b ? product.n() : product.m;
    columns = role == Role::sums ? product.n() : product.k;
    // The GPU computes wmma's widest shape as the transpose of its tallest.
    is_swapped = product.is_wmma && product.n() == 32;
    distinct = rows * columns / warp_size / per_register();
    registers = product.is_wmma && format == Format::f16 && role != Role::sums ? 8 : distinct;
  }

  int per_register() const { return std::max(32 / bits_of(format), 1); }

  /// The row and column of lane 0's `index`th element, and how far one step of g and of t moves each.
  struct Place {
    int row, column;
    int rows_per_g, columns_per_g;
    int rows_per_t, columns_per_t;
  };

  Place place(int index) const {
    const bool transposes = is_swapped && role == Role::sums;
    const int height = transposes ? columns : rows;
    const int run = role == Role::sums ? 2 : per_register();
    const int across = (transposes ? rows : columns) / (4 * run);
    const int halves = height >= 16 && (role == Role::sums || (role == Role::a) != is_swapped) ? 2 : 1;
    const int tile = index / run;
    const int row = 8 * (tile % halves + tile / halves / across * halves);
    const int column = tile / halves % across * 4 * run + index % run;
    return transposes ? Place{column, row, 0, 1, run, 0} : Place{row, column, 1, 0, 0, run};
  }

  /// Returns the slot after its last.
  int read(const std::vector<Staged>& slots, int first, Matrix& matrix) const {
    matrix.reshape(rows, columns);
    visit(distinct, [&](int slot, int shift, int lane, int row, int column) {
      const Staged& from = slots[first + slot];
      matrix.set(row, column, from.values[lane] >> shift & mask(), from.origin_at(lane));
    });
    return first + registers;
  }

  /// Into the first slots. A register is unset only if all its elements are.
  void write(const Matrix& matrix, std::vector<Staged>& slots) const {
    visit(registers, [&](int slot, int shift, int lane, int row, int column) {
      Staged& into = slots[slot];
      into.values[lane] = (shift == 0 ? 0 : into.values[lane]) | (matrix.at(row, column) & mask()) << shift;
      if (const Origin from = matrix.origin(row, column); !from) {
        into.unset &= ~bit(lane);
      } else if (shift == 0) {
        into.mark(lane, from);
      }
    });
  }

  u64 mask() const { return UINT64_MAX >> (64 - bits_of(format)); }

  Role role;
  Format format;
  int rows;
  int columns;
  bool is_swapped;
  int distinct;
  int registers;  ///< wmma's fragments of f16 always have eight, and so repeat themselves

 private:
  template <class Visitor>
  void visit(int count, Visitor visitor) const {
    const int packed = per_register();
    for (int index = 0; index < count * packed; ++index) {
      const Place at = place(index % (distinct * packed));
      const int slot = index / packed;
      const int shift = index % packed * bits_of(format);
      for (int lane = 0; lane < warp_size; ++lane) {
        visitor(slot, shift, lane, at.row + lane / 4 * at.rows_per_g + lane % 4 * at.rows_per_t,
                at.column + lane / 4 * at.columns_per_g + lane % 4 * at.columns_per_t);
      }
    }
  }
};

/// The types that an opcode names, in order, and its shape. Takes both.
std::vector<Format> take_shape(Decoder& decoder, Product& product);

/// Throws Unsupported unless the tensor cores have this combination of types, and a fragment can hold this K.
void check_formats(const Product& product);

/// A `.sync` instruction orders the accesses of its warp's lanes.
inline void synchronise_lanes(const Warp& warp) {
  for (Observer* observer : warp.machine.observers) observer->synchronised(warp, warp.active);
}

}  // namespace gridstride::sim
