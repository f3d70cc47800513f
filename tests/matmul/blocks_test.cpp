#include "ops/matmul/blocks.hpp"

#include "support/property.hpp"

namespace gridstride::testing {
namespace {

TEST(MatmulBlocks, ShareElementsExactlyWhenBothTheirRangesMeet) {
  constexpr std::int64_t order = 9;
  const Array matrix = Array::zeros({order, order}, DType::f32);
  for_all(500, [&](Draw& draw) {
    const auto range = [&] {
      const std::int64_t start = draw.integer(0, order - 2);
      return std::pair(start, draw.integer(start + 2, order));
    };
    const auto block = [&](const auto& rows, const auto& columns) {
      const Array view = matrix.slice(0, rows.first, rows.second).slice(1, columns.first, columns.second);
      return draw.flag() ? view.transpose() : view;
    };
    const auto meet = [](const auto& one, const auto& other) {
      return one.first < other.second && other.first < one.second;
    };
    const std::array rows{range(), range()};
    const std::array columns{range(), range()};
    return ::testing::AssertionResult(may_share_elements(block(rows[0], columns[0]), block(rows[1], columns[1])) ==
                                      (meet(rows[0], rows[1]) && meet(columns[0], columns[1])));
  });
}

}  // namespace
}  // namespace gridstride::testing
