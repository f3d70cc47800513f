#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "backends/plans/matmul.hpp"
#include "gridstride/gridstride.hpp"
#include "support/property.hpp"

namespace gridstride::testing {

/// The ways in which a matrix can lie in memory.
enum class Storage { rows, columns, unaligned_rows, gaps, reversed };

inline constexpr std::array all_storages{Storage::rows, Storage::columns, Storage::unaligned_rows, Storage::gaps,
                                         Storage::reversed};

/// A matrix, or a stack of them, with the values of `host`. The memory around its elements holds NaN.
Array stored_as(const Array& host, Storage storage, Device device);

/// Multiplies on the inputs' device into a guarded output, and holds the result to the promised bound.
::testing::AssertionResult multiplies(const Array& a, const Array& b, MatmulOptions options = {});

/// Holds 2 a @ b - 3 addend to its exact value, for whole numbers in arrays of these shapes.
::testing::AssertionResult adds(const Shape& a, const Shape& b, const Shape& addend, Device device,
                                DType dtype = DType::f32);

/// Writes a product of whole numbers, perhaps with a bias, into a window of a larger array, at a drawn offset and
/// pitch.
::testing::AssertionResult fills_only_its_window(Draw& draw, std::int64_t m, std::int64_t n, std::int64_t k,
                                                 Device device, DType dtype = DType::f32);

/// Normal values, times powers of two that differ by row, by column and by element; perhaps with zeros,
/// infinities and NaNs.
Array wild_matrix(Draw& draw, std::int64_t rows, std::int64_t columns, DType dtype = DType::f32);

/// A dense product, for tests of the choice of kernel. Its arrays hold nothing.
MatmulPlan plan_for(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype = DType::f32);

/// The path that the product takes.
std::string path_of(const Array& a, const Array& b, const MatmulOptions& options = {});

}  // namespace gridstride::testing
