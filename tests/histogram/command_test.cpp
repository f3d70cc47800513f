#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "gridstride/generate.hpp"
#include "gridstride/histogram.hpp"
#include "gridstride/io.hpp"
#include "support/checks.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

class HistogramCommand : public ::testing::Test {
 protected:
  Outcome run(const std::string& words) const { return folder.shell("gridstride histogram " + words); }

  ::testing::AssertionResult refused(const std::string& script, const std::string& cause) const {
    const Outcome outcome = folder.shell(script);
    if (outcome.status != 2) return ::testing::AssertionFailure() << "exit " << outcome.status << ": " << outcome.err;
    return contains(outcome.err, cause);
  }

  /// Whether the command, in batches of 1000 bytes, writes these counts and its own check agrees.
  ::testing::AssertionResult streams(const std::string& script, const Array& counts) const {
    const Outcome outcome =
        folder.shell("export GRIDSTRIDE_HISTOGRAM_BATCH_BYTES=1000; " + script + " --verify -o out.npy");
    if (outcome.status != 0) return ::testing::AssertionFailure() << script << ": " << outcome.err;
    return same_bits(load(folder.path("out.npy")), counts) << " from " << script;
  }

  Array saved(const std::string& name, const Array& array) const {
    save(folder.path(name), array);
    return array;
  }

  Folder folder;
};

TEST_F(HistogramCommand, PrintsEachBinAndWhatFellInNone) {
  folder.write("x.txt", "-1\n0\n0.5\n1\n7\nnan\n");
  const Outcome outcome = run("x.txt --bins 2 --range 0 1");
  EXPECT_EQ(outcome.out, "0\t1\n0.5\t2\n");
  EXPECT_EQ(outcome.err, "values in no bin: 1 below the range, 1 above the range, 1 NaN\n");

  const auto json = nlohmann::json::parse(run("x.txt --edges=-inf,0,inf --json").out);
  EXPECT_EQ(json["counts"].dump() + json["edges"].dump(), R"([1,4]["-inf",0.0,"inf"])");
  EXPECT_EQ(json["nan"], 1);
}

TEST_F(HistogramCommand, GivesSmallIntegersABinForEachValue) {
  saved("x.npy", Array::of<std::int8_t>({-128, 2, 2, 3}));
  EXPECT_TRUE(run("x.npy").out.starts_with("-128\t1\n-127\t0\n"));
  EXPECT_EQ(run("x.npy --range 1 4").out, "1\t0\n2\t2\n3\t1\n");
  EXPECT_EQ(run("iota:i32:3 --bincount --bins 4").out, "0\t1\n1\t1\n2\t1\n3\t0\n");
}

TEST_F(HistogramCommand, TakesValuesWeightsAndDimensionsFromATablesColumns) {
  folder.write("t.csv", "town,age,people,=height\nA,0,10,1\nB,1,20,2\nC,2,5,2\n");
  EXPECT_EQ(run("t.csv --column age --weights people --bins 2").out, "0\t10\n1\t25\n");
  EXPECT_EQ(run("t.csv --column age --column 4 --joint --bins 2 --bins 1").out, "0\t1\t1\n1\t1\t2\n");
  EXPECT_TRUE(contains(run("t.csv --column age --column 4").err, "2 columns together"));
  EXPECT_EQ(run("t.csv --column age --column 4 --axis 0 --bins 2 -o - --format csv").out,
            "left,right,\"age\",\"'=height\"\n0,1,1,0\n1,2,2,3\n");
}

TEST_F(HistogramCommand, AddsToWhatItSavedInEachFormat) {
  const std::string count = "iota:f32:2x5 --axis 1 --bins 3 --range 0.1 7 ";
  for (const std::string name : {"h.json", "h.csv", "h.npy"}) {
    ASSERT_EQ(run(fmt::format("{}-o {}", count, name)).status, 0);
    EXPECT_EQ(run(fmt::format("{}--add-to {}", count, name)).out, "0.1\t4\t0\n2.4\t4\t0\n4.7\t0\t6\n") << name;
  }
  EXPECT_TRUE(refused("gridstride histogram iota:f32:2x5 --axis 1 --bins 3 --add-to h.npy", "holds no edges"));
  EXPECT_TRUE(contains(run(count + "--add-to h.json").err, "2 below the range, 4 above"));
  for (const std::string name : {"h.json", "h.csv"}) {
    const std::string before = folder.read(name);
    EXPECT_TRUE(refused(fmt::format("gridstride histogram iota:f32:2x5 --axis 1 --bins 3 --add-to {0} -o {0}", name),
                        "other edges"));
    EXPECT_EQ(folder.read(name), before);
  }
}

TEST_F(HistogramCommand, StreamsFilesAsIfTheyWereInMemory) {
  const Array x = saved("x.npy", normal({5, 7, 101}, DType::f32));
  const Array dark = saved("dark.npy", random({7, 101}, DType::f32));
  const Array gain = saved("gain.npy", iota({5, 1, 1}, DType::u8));
  const Array table = saved("table.npy", random({900, 2}, DType::f64));
  const std::string start = "gridstride histogram ";

  EXPECT_TRUE(streams(start + "x.npy", histogram(x).counts));
  EXPECT_TRUE(streams(start + "x.npy x.npy", map("2 * n", {{"n", histogram(x).counts}})));
  EXPECT_TRUE(streams(start + "x.npy --axis 0", histogram(x, {.axes = {{0}}}).counts));
  EXPECT_TRUE(streams(start + "x.npy --axis 1,2 --density", histogram(x, {.axes = {{1, 2}}, .density = true}).counts));
  EXPECT_TRUE(streams(start + "x.npy --weights gain.npy", histogram(x, {.weights = gain}).counts));
  EXPECT_TRUE(streams(start + "table.npy --joint", histogramdd({table.select(1, 0), table.select(1, 1)}).counts));
  EXPECT_TRUE(
      streams(start + "--of 'x - dark' x=x.npy dark=dark.npy", histogram("x - d", {{"x", x}, {"d", dark}}).counts));
  EXPECT_TRUE(streams(start + "--of 'x + row' x=x.npy", histogram("x + row", {{"x", x}}).counts));
}

TEST_F(HistogramCommand, StreamsPipesAndAsksForARangeUnlessTheyHoldSmallIntegers) {
  const Array floats = saved("f.raw", random({3000}, DType::f32));
  const Array bytes = saved("b.raw", normal({3000}, DType::u8));
  EXPECT_TRUE(streams("cat f.raw | gridstride histogram raw:f32:- --range 0 1",
                      histogram(floats, {.range = Range{0, 1}}).counts));
  EXPECT_TRUE(streams("cat b.raw | gridstride histogram raw:u8:- --bins 7", histogram(bytes, {.bins = 7}).counts));
  EXPECT_TRUE(streams("cat b.raw | gridstride histogram raw:u8:- --bincount", bincount(bytes)));
  EXPECT_TRUE(streams(": | gridstride histogram raw:f32:- --range 0 1", Array::zeros({10}, DType::i64)));
  EXPECT_TRUE(refused("cat f.raw | gridstride histogram raw:f32:-", "--range"));
  EXPECT_TRUE(
      refused("head -c 99 b.raw | gridstride histogram raw:u8:- --weights raw:f32:f.raw", "ends after 99 values"));
  EXPECT_TRUE(refused("head -c 4001 f.raw | gridstride histogram raw:f32:- --range 0 1", "4001"));
}

TEST_F(HistogramCommand, TakesAnExpressionsShapeFromTheArraysThatMatter) {
  EXPECT_EQ(run("--of row x=zeros:f32:2x3 --bincount --verify").out, "0\t3\n1\t3\n");
  EXPECT_EQ(run("--of col --weights iota:f32:2x2 --bincount --verify").out, "0\t2\n1\t4\n");
  const Outcome unused = run("--of x x=iota:f32:4 y=iota:f32:3 --bins 1");
  EXPECT_EQ(unused.out + unused.err, "0\t4\nwarning: the expression does not use y\n");
}

TEST_F(HistogramCommand, DrawsChannelsAndHeatMaps) {
  ASSERT_EQ(run("random:u8:8x8x3 --axis 0,1 --plot rgb.svg -o counts.npy").status, 0);
  EXPECT_TRUE(contains(folder.read("rgb.svg"), ">green<"));
  ASSERT_EQ(run("--of 'x < 0' --of x x=normal:f32:100 --joint --plot map.svg --log").status, 0);
  EXPECT_TRUE(contains(folder.read("map.svg"), "x &lt; 0"));
}

TEST_F(HistogramCommand, NamesWhatIsWrongWithItsWords) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "name an array"},
      {"iota:f32:9 --bins 2.5", "whole number, not '2.5'"},
      {"iota:f32:9 --range 0 x", "two numbers, not 'x'"},
      {"iota:f32:9 --range 1 -1", "reversed"},
      {"iota:f32:9 --bins 2 --bins 3", "given 2 times"},
      {"iota:f32:9 --edges 0,1 --bins 3", "leave out --bins"},
      {"iota:f32:9 --axis first", "axis numbers"},
      {"iota:f32:9 --joint", "one list"},
      {"iota:f32:9 iota:f32:8 --joint", "one shape"},
      {"iota:f32:9 iota:f32:9 --weights ones:f32:9", "each of the 2 arrays"},
      {"--of 'x + 1' iota:f32:9", "x=iota:f32:9"},
      {"--of 'x + y' x=iota:f32:9", "'y'"},
      {"iota:f32:9x3 --joint --plot p.svg", "--plot draws"},
      {"iota:f32:9 --plot p.png", ".svg"},
      {"iota:f32:9 --add-to none.npy", "no such file"}};
  for (const auto& [words, cause] : faults) EXPECT_TRUE(refused("gridstride histogram " + words, cause)) << words;
}

TEST_F(HistogramCommand, CountsATablesWholeNumbersByValue) {
  folder.write("n.csv", "njet,w\n0,0.5\n2,1\n2,1\n1,3\n");
  EXPECT_EQ(run("n.csv --column njet --bincount").out, "0\t1\n1\t1\n2\t2\n");
  EXPECT_EQ(run("n.csv --column njet --weights w --bincount").out, "0\t0.5\n1\t3\n2\t2\n");
  EXPECT_EQ(run("0,2,2,1 --bincount").out, "0\t1\n1\t1\n2\t2\n");
  EXPECT_TRUE(refused("gridstride histogram n.csv --column w --bincount", "line 2, column 2 'w'"));
}

TEST_F(HistogramCommand, TakesPowersAndLongIntegersForItsBins) {
  EXPECT_EQ(run("iota:f32:9 --bins 2^10 --range -2^4 2^16").out, run("iota:f32:9 --bins 1024 --range -16 65536").out);
  EXPECT_EQ(run("iota:f32:9 --bins 2^10 | wc -l").out, "1024\n");
  EXPECT_TRUE(refused("gridstride histogram iota:f32:9 --bins 2^-1", "a whole number"));
  saved("t.npy", Array::of<std::int64_t>({1766739600000000001, 1766739600000000003}));
  EXPECT_EQ(run("t.npy --edges 1766739600000000001,1766739600000000002,1766739600000000003").out,
            "1766739600000000001\t1\n1766739600000000002\t1\n");
}

TEST_F(HistogramCommand, AddsNothingToADensity) {
  // The density is 1 in each bin, so it holds no fractions. The counts integrate to 1 as well.
  const std::string count = "gridstride histogram 0.25,0.75 --bins 2 --range 0 1 ";
  for (const std::string name : {"h.json", "h.csv", "h.npy"}) {
    ASSERT_EQ(folder.shell(fmt::format("{}--density -o {}", count, name)).status, 0);
    EXPECT_TRUE(refused(fmt::format("{}--add-to {}", count, name), "holds a density")) << name;
    EXPECT_TRUE(refused(fmt::format("{}--weights 0.5,3 --add-to {}", count, name), "holds a density")) << name;
    EXPECT_EQ(folder.shell(fmt::format("{0}-o {1}; {0}--add-to {1} 2>&1", count, name)).out, "0\t2\n0.5\t2\n") << name;
  }
  for (const std::string name : {"h.json", "h.csv"}) {
    EXPECT_EQ(folder.shell(fmt::format("{0}--weights 0.5,1.5 -o {1}; {0}--weights 1,1 --add-to {1}", count, name)).out,
              "0\t1.5\n0.5\t2.5\n");
  }
  folder.write("older.json", R"({"counts":[1.0,1.0],"edges":[0.0,0.5,1.0],"below":0,"above":0,"nan":0})");
  EXPECT_TRUE(refused(count + "--add-to older.json", "its integral is 1"));
}

}  // namespace
}  // namespace gridstride::testing
