#include "gridstride/index.hpp"

#include <algorithm>

#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

using Index = OnEachDevice;

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_P(Index, NumbersThreadsWithXFastest) {
  const IndexTable table = index({3, 2, 2}, {5, 7, 3}, {.device = device()});
  ASSERT_EQ(table.threads.size(), 1260);
  EXPECT_EQ(table.threads[1000],
            (ThreadIndex{1000, {0, 1, 1}, {0, 4, 1}, {0, 11, 4}, 55 / table.warp_size, 55 % table.warp_size}));
  EXPECT_TRUE(verified(verify_index(table)));
}

TEST_P(Index, AnyLaunchAgreesWithTheReference) {
  for_all(device().is_cpu() ? 50 : 4, [&](Draw& draw) {
    const Dim3 grid{draw.integer(1, 9), draw.integer(1, 3), draw.integer(1, 3)};
    const Dim3 block{draw.integer(1, 40), draw.integer(1, 3), draw.integer(1, 2)};
    return verified(verify_index(index(grid, block, {.device = device()})));
  });
}

TEST_P(Index, RefusesALaunchOverALimit) {
  EXPECT_TRUE(refuses([&] { index({1}, {100'000}, {.device = device()}); }, "try .grid"));
  EXPECT_TRUE(refuses([&] { index({100'000}, {64}, {.device = device()}); }, "6400000 rows"));
}

GRIDSTRIDE_ON_EACH_DEVICE(Index);

TEST(IndexTable, EachElementHasExactlyOneThread) {
  const Dim3 size{10, 7, 3};
  const IndexTable table = index(grid_covering(size, {4, 4, 2}), {4, 4, 2}, {.size = size});
  std::vector<int> visits(size.count());
  for (const ThreadIndex& thread : table.threads) {
    if (const auto element = table.element(thread)) ++visits.at(*element);
  }
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), size.count());
}

TEST(IndexTable, VerifyNamesTheFirstWrongRow) {
  IndexTable table = index({2}, {40});
  table.threads[45].lane = 13;
  EXPECT_TRUE(contains(verify_index(table).first, "row 45: "));
}

TEST(IndexPicture, NumbersThreadsAtWorkAndGreysTheRest) {
  const std::string svg = index_svg(index({2}, {64}, {.size = Dim3{100}}));
  EXPECT_EQ(occurrences(svg, "<title>global "), 128);
  EXPECT_EQ(occurrences(svg, "#dadada"), 28);
  EXPECT_EQ(occurrences(svg, ">99</text>"), 1);
  EXPECT_EQ(occurrences(svg, ">100</text>"), 0);
}

TEST(IndexPicture, LargeLaunchesAreDrawnByWarps) {
  EXPECT_LT(occurrences(index_svg(index({64}, {256})), "<rect"), 64 * 8 + 5);
  EXPECT_TRUE(refuses([] { index_svg(index({1025}, {256})); }, "this launch has 262400"));
}

TEST(IndexCommand, PrintsTheTableAndOneThreadsFormulas) {
  const Outcome outcome = Folder().gridstride({"index", "--size", "3", "--block", "2", "--device", "cpu"});
  EXPECT_EQ(outcome.out, R"(global | block | thread | warp | lane
     0 |     0 |      0 |    0 |    0
     1 |     0 |      1 |    0 |    1
     2 |     1 |      0 |    0 |    0

The launch is --grid 2 --block 2. Thread 0 of block 1:
  global = blockIdx.x*blockDim.x + threadIdx.x = 1*2 + 0 = 2
  warp   = threadIdx.x / warpSize              = 0 / 32  = 0
  lane   = threadIdx.x % warpSize              = 0 % 32  = 0
Past the size, and not listed: 1 of the 4 threads. A kernel needs `if (global < 3)`.
)");
}

TEST(IndexCommand, ShowsRowsAndColumnsForATwoDimensionalSize) {
  const Folder folder;
  const std::string text = folder.gridstride({"index", "--size", "100x50", "--thread", "2100"}).out;
  EXPECT_TRUE(contains(text, "--grid 7x4 --block 16x16. Thread (4,3) of block (1,1)"));
  EXPECT_TRUE(contains(text, "= 19*100 + 20 = 1920"));
  EXPECT_EQ(occurrences(text, "\n"), 1 + 5000 + 11);
  EXPECT_TRUE(contains(folder.gridstride({"index", "--size", "3x2", "--json"}).out, R"("row":1,"col":2,"index":5})"));
}

TEST(IndexCommand, WritesFilesAndWarnsOfElementsLeftOut) {
  const Folder folder;
  const Outcome outcome =
      folder.gridstride({"index", "--grid", "1", "--block", "2", "--size", "5", "-o", "t.csv", "--plot", "t.svg"});
  EXPECT_TRUE(contains(outcome.err, "reaches 2 of the 5 elements"));
  EXPECT_EQ(folder.read("t.csv"), "0,0,0,0,0,0,0,0,0,0\n1,0,0,0,1,0,0,0,1,1\n");
  EXPECT_TRUE(contains(folder.read("t.svg"), "<svg"));
  EXPECT_TRUE(contains(folder.gridstride({"index", "--size", "5", "--thread", "256"}).err, "0 to 255"));
  EXPECT_EQ(folder.gridstride({"index"}).status, 2);
}

}  // namespace
}  // namespace gridstride::testing
