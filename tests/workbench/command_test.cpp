// `gridstride run`, from outside.

#include <nlohmann/json.hpp>

#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

// One text for both languages. All launches here have one block of 8, so that a CPU's driver compiles each kernel once.
constexpr const char* kernels = R"(
#ifdef __CUDACC__
#define KERNEL __global__
#define GLOBAL
#define ID threadIdx.x
#else
#define KERNEL kernel
#define GLOBAL global
#define ID get_local_id(0)
#endif
#define STEP 1
KERNEL void add(GLOBAL float* x, long at, float by) { x[at + ID] += by * STEP; }
KERNEL void pass(GLOBAL const long* from, GLOBAL long* to) { to[ID] = from[ID]; }
KERNEL void spin(GLOBAL volatile float* x, int forever) { while (forever && x[0] >= 0) x[ID + 1] = 1; }
KERNEL void greet(void) { if (ID == 0) printf("hello\n"); }
)";

class Command : public OnEachDevice {
 protected:
  Command() { folder.write(file(), kernels); }

  static std::string file() { return GetParam() == "cuda" ? "k.cu" : "k.cl"; }
  Outcome run(const std::string& words) const {
    return folder.shell("gridstride run " + file() + " --grid 1 --block 8 --device " + GetParam() + " --kernel " +
                        words);
  }
  ::testing::AssertionResult ends(int status, const std::string& words, const std::string& message) const {
    const Outcome outcome = run(words);
    if (outcome.status == status) return contains(outcome.err, message);
    return ::testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
  }

  /// OpenCL on a GPU says only that the kernel failed.
  std::string wild_write() const {
    return GetParam() == "opencl" && device().info().is_gpu ? "crash" : "out-of-bounds";
  }

  Folder folder;
};
GRIDSTRIDE_ON_DEVICES(Command, "opencl", "cuda");

TEST_P(Command, PrintsAndSaves) {
  EXPECT_EQ(run("add iota:f32:2x4 0 0.5 --print x").out, "0.5\t1.5\t2.5\t3.5\n4.5\t5.5\t6.5\t7.5\n");
  EXPECT_TRUE(run("pass iota:i64:8 zeros:i64:8").out.starts_with("to: i64 8\n"));
  folder.write("in.csv", "1,2,3,4,5,6,7,8\n");
  EXPECT_TRUE(ends(0, "add x=in.csv at=0 by=1 -o once.npy", ""));
  EXPECT_TRUE(ends(0, "add x=once.npy at=0 by=1 --save x=once.npy", ""));
  EXPECT_EQ(run("add once.npy 0 0 --print x").out, "3\t4\t5\t6\t7\t8\t9\t10\n");
}

TEST_P(Command, NamesTheFirstAndTheWorstWrongElement) {
  EXPECT_TRUE(ends(1, "add iota:f32:2x4 0 1 --expect 'x=where(x<5,x+by*STEP,-x)'",
                   "3 of the 8 elements of x are wrong\n  first: x[1, 1] is 6, not -5\n  worst: x[1, 3] is 8, not -7"));
}

TEST_P(Command, AllowsRoundingAndNoMore) {
  EXPECT_TRUE(ends(0, "add ones:f32:8 0 2e-7 --expect x=x", "all 8 elements of x are as expected"));
  EXPECT_TRUE(ends(1, "add ones:f32:8 0 1e-4 --expect x=x", "--rtol"));
  EXPECT_TRUE(ends(0, "add ones:f32:8 0 1e-4 --expect x=x --rtol 1e-3", ""));
  EXPECT_TRUE(ends(1, "add ones:f32:8 0 nan --expect x=x --atol 1e30", "is nan, not 1"));
  EXPECT_TRUE(ends(0, "add ones:f32:8 0 nan --expect x=x+by", ""));
  EXPECT_TRUE(ends(1, "add iota:f32:2e6 0 1 --expect x=iota:f32:2e6", "8 of the 2000000"));
  EXPECT_TRUE(ends(1, "pass random:i64:8 zeros:i64:8 --expect to=from+1", "8 of the 8"));
}

TEST_P(Command, ChecksAlongAnAxis) {
  // The kernel copies, so each list is what NumPy gives for the expression.
  const std::string from = "pass from=[[3,1,4,1],[5,9,2,6]] to=zeros:i64:2x4 --expect ";
  for (const char* check :
       {"sum(to, axis=1)=9,22", "sum(to,0) == 8,10,6,7", "min(to, axis=-1)=1,2", "max(to)=9",
        "mean(to, axis=1)=2.25,5.5", "cumsum(to, axis=0)=3,1,4,1,8,10,6,7", "cumsum(to)=3,4,8,9,14,23,25,31",
        "sort(to)=1,1,2,3,4,5,6,9", "flip(to, axis=1)=1,4,1,3,6,2,9,5", "abs(to.T)=3,5,1,9,4,2,1,6",
        "transpose(to)=from.T", "abs(to - max(to, axis=1, keepdims=True))=1,3,0,3,4,0,7,3", "sum(to)=sum(from)",
        "dot(to, to.T)=27,38,38,146"}) {
    EXPECT_TRUE(ends(0, from + "'" + check + "'", "as expected")) << check;
  }
  EXPECT_TRUE(ends(1, from + "'sum(to)=30'", "sum(to) is 31, not 30"));
  EXPECT_TRUE(ends(1, from + "'to=sum(from)'", "as in 'sum(to)=...'"));
}

TEST_P(Command, AllowsASumTheRoundingOfItsTerms) {
  EXPECT_TRUE(ends(0, "add random:f32:8 0 0.1 --expect 'sum(x)=sum(x)+0.8'", "as expected"));
  EXPECT_TRUE(ends(1, "add random:f32:8 0 0.1 --expect 'sum(x)=sum(x)+0.801'", "allowed"));
}

TEST_P(Command, SurvivesFaults) {
  EXPECT_TRUE(ends(1, "add zeros:f32:8 1 1 --save x=x.npy", "past the end of x (8 elements): x[8]\n"));
  EXPECT_NE(folder.shell("test -e x.npy").status, 0);
  EXPECT_TRUE(ends(1, "add zeros:f32:8 -3 1", "before the start of x (8 elements): x[-3] to x[-1]"));
  EXPECT_TRUE(ends(1, "pass zeros:i64:4 zeros:i64:4", "past the end of to"));
  EXPECT_TRUE(ends(1, "add zeros:f32:8 2^44 1", "outside its arrays"));
  EXPECT_EQ(nlohmann::json::parse(run("add zeros:f32:8 2^44 1 --json").out)["fault"]["kind"], wild_write());
}

TEST_P(Command, StopsAnEndlessLoop) { EXPECT_TRUE(ends(1, "spin zeros:f32:9 1 --timeout 0.2", "stopped after 0.2 s")); }

TEST_P(Command, ShowsWhatAKernelPrintsOnce) {
  EXPECT_EQ(run("greet --time").out, "hello\n");
  const Outcome outcome = run("greet --time --json");
  const auto report = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(outcome.err, "hello\n");
  EXPECT_GT(report["seconds"]["kernel"], 0);
  EXPECT_LT(report["seconds"]["kernel"], report["seconds"]["total"]);
}

TEST_P(Command, SweepsPastEachKindOfFailure) {
  const Outcome outcome = run("add x=zeros:f32:8 by=1 --expect x=1 --sweep at=2^44,0.5,0 --sweep STEP=2,1 --json");
  EXPECT_EQ(outcome.status, 1);
  const auto report = nlohmann::json::parse(outcome.out);
  const auto& rows = report["sweep"];
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows[1]["fault"]["kind"], wild_write());
  EXPECT_TRUE(contains(rows[2]["error"], "cannot hold 0.5"));
  EXPECT_EQ(rows[4]["verified"], false);
  EXPECT_EQ(rows[5]["setting"]["STEP"], "1");
  EXPECT_EQ(report["best"], 5);

  const Outcome table = run("add zeros:f32:8 0 1 --expect x=1 --sweep block=8,100000");
  EXPECT_EQ(table.status, 0);
  EXPECT_TRUE(contains(table.out, "correct  <- best\n100000"));
  EXPECT_TRUE(contains(table.out, "cannot launch: a block of 100000 threads"));
}

TEST_P(Command, PointsAtTheLineThatDoesNotCompile) {
  folder.write(file(), std::string(kernels) + "KERNEL void broken(void) { absent; }");
  EXPECT_TRUE(ends(2, "broken", "\n" + file() + ":16:"));
}

TEST_P(Command, SuggestsACommandThatWorks) {
  const std::string add = source_path(GetParam() == "cuda" ? "examples/add.cu" : "examples/add.cl");
  const Outcome outcome = folder.shell("eval $(gridstride run '" + add + "' | tail -n 1) --expect x=x+1");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(CommandLine, SaysHowToSeeAVariable) {
  const Folder folder;
  folder.write("k.cu", "__device__ int counts[3];\n__global__ void k() { ++counts[0]; }");
  EXPECT_TRUE(contains(folder.shell("gridstride run k.cu --size 1 --print counts").err, "counts=zeros:i32:3"));
}

TEST(CommandLine, RefusesMistakesBeforeAnyDeviceStarts) {
  const Folder folder;
  folder.write("k.cl", kernels);
  folder.write("halves.csv", "0.5\n");
  folder.shell("gridstride convert zeros:f64:8 wide.npy");
  const std::string add = "--kernel add --size 8 zeros:f32:8 0 1 ";
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--size 8", "--kernel greet"},
      {"--kernel add zeros:f32:8 0 1", "--grid and --block, or with --size"},
      {add + "--grid 1", "not both"},
      {add + "--block 0", "--block 0: "},
      {add + "--block WIDE", "WIDE is neither"},
      {add + "--print y", "the arrays are x"},
      {add + "--save x", "NAME=FILE"},
      {add + "--save x=absent/x.npy", "absent"},
      {add + "--expect x=absent.npy", "No such file"},
      {add + "--expect x=zeros:f32:9", "that is f32 9, but the array is f32 8"},
      {add + "--expect x=x+speed", "speed"},
      {add + "--expect x=x --rtol -1", "0 or more"},
      {add + "--expect x=x+bye", "did you mean 'by'?"},
      {add + "--expect 'x=sum(x, axis=1)'", "f32 8 has no axis 1"},
      {add + "--expect 'x=max(x, 0)'", "maximum(a, b)"},
      {add + "--expect 'x=x@x'", "matmul(a,b)"},
      {add + "--expect 'sum(x)'", "NAME=EXPRESSION"},
      {add + "--blocks 2", "run has no option --blocks; did you mean --grid?"},
      {add + "--devcie=sim", "did you mean --device?"},
      {add + "--who x[0]", "it is an option of explain"},
      {"--kernel add --size 8 wide.npy 0 1", "gridstride convert wide.npy x_f32.npy --dtype f32"},
      {"--kernel pass --size 8 1,2.5 zeros:i64:8", "holds numbers that from"},
      {"--kernel add --grid 'ceil(9/8.0)' --block 'floor(0.5)' zeros:f32:8 0 1", "--block floor(0.5): '0' is not"},
      {add + "--timeout 0", "above 0"},
      {add + "-D STPE=2", "never uses STPE"},
      {add + "--sweep STPE=1,2", "never uses STPE"},
      {add + "--sweep STEP=1,,2", "NAME=A,B"},
      {add + "--sweep STEP=1,2 --print x", "no --print"},
      {add + "--device cuda", "opencl and sim, not on cuda"},
      {"--kernel pass --size 8 halves.csv zeros:i64:8", "holds numbers that from"},
  };
  for (const auto& [words, cause] : mistakes) {
    const Outcome outcome = folder.shell("gridstride run k.cl " + words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_TRUE(contains(outcome.err, cause)) << words;
  }
}

}  // namespace
}  // namespace gridstride::testing
