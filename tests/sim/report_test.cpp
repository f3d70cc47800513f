#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "compilers.hpp"
#include "gridstride/generate.hpp"
#include "support/checks.hpp"
#include "support/shell.hpp"

// What explain says about its findings, and about what it did not check.
namespace gridstride::testing {
namespace {

class Report : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_COMPILER("k.cu"); }

  Outcome explain(const std::string& source, const std::string& words) const {
    folder.write("k.cu", source);
    return folder.shell("gridstride explain k.cu " + words);
  }

  Folder folder;
};

TEST_F(Report, StrictFailsOnAnyWarningButThoseAboutSpeed) {
  const std::string source = "__global__ void k(int* x, int d) { x[threadIdx.x * 32] = 7 / d; }";
  const std::string launch = "--grid 1 --block 32 x=zeros:i32:1024 ";
  EXPECT_EQ(explain(source, launch + "d=0").status, 0);
  EXPECT_EQ(explain(source, launch + "d=0 --strict").status, 1);
  EXPECT_EQ(explain(source, launch + "d=0 --strict --ignore division-by-zero").status, 0);
  const Outcome only_slow = explain(source, launch + "d=1 --strict");
  EXPECT_EQ(only_slow.status, 0);
  EXPECT_TRUE(contains(only_slow.out, "0 errors and 1 warning"));
}

TEST_F(Report, FoldsRacesAndStillNamesEveryLine) {
  std::string source = "__global__ void k(int* x) {\n";
  for (int line = 2; line <= 31; ++line) source += fmt::format("  x[0] += threadIdx.x + {};\n", line);
  source += "}";
  const std::string launch = "--grid 2 --block 64 x=zeros:i32:1 ";
  const auto findings = nlohmann::json::parse(explain(source, launch + "--json").out)["findings"];
  ASSERT_EQ(findings.size(), 3U) << findings;
  EXPECT_EQ(findings[2]["line"], 4);
  EXPECT_EQ(findings[2]["more_lines"].size(), 27U);
  EXPECT_TRUE(contains(explain(source, launch + "--ignore race:6").out, "26 more lines race on x: 5, 7, 8,"));
}

TEST_F(Report, SaysWhenHostCodeWasLeftOut) {
  const std::string kernel = "__device__ int one() { return 1; }\n__global__ void k() { one(); }\n";
  EXPECT_EQ(explain(kernel, "--size 1").out.find("host code"), std::string::npos);
  const std::string program = kernel + "int main() { k<<<0, 1>>>(); }";
  EXPECT_TRUE(contains(explain(program, "--size 1").out, "note: the file's host code was not checked"));
  EXPECT_EQ(nlohmann::json::parse(explain(program, "--size 1 --json").out)["notes"].size(), 1U);
}

TEST_F(Report, NamesARowOnlyIfTheWholeArrayHolds) {
  const std::string source = "__global__ void k(int r, int c) { __shared__ int tile[4][4]; tile[r][c] = 1; }";
  EXPECT_TRUE(
      contains(explain(source, "--grid 1 --block 1 r=0 c=5").out, "index past the end of tile[r] (4 elements)"));
  const Outcome outside = explain(source, "--grid 1 --block 1 r=3 c=5");
  EXPECT_TRUE(contains(outside.out, "write past the end of tile (16 ints)"));
  EXPECT_TRUE(contains(outside.out, "1 error and"));
}

TEST_F(Report, SaysWhenRowsCouldNotBeChecked) {
  const Outcome outcome = explain("#define VECTOR(T) T\n__global__ void k() { VECTOR(int) rows[2][2]; }", "--size 1");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "note: indices were held to whole arrays only"));
}

TEST_F(Report, NamesTheReadAndTheUseOfAnUnsetValue) {
  const Outcome outcome = explain("__global__ void k(int* x) {\n__shared__ int s[4];\nint v = s[2];\n*x = v + 1;\n}",
                                  "--grid 1 --block 1 x=zeros:i32:1");
  EXPECT_TRUE(contains(outcome.out, "k.cu:3: error: read of s before anything was written there"));
  EXPECT_TRUE(contains(outcome.out, "read s[2]; the result is stored in global memory on line 4"));
}

TEST_F(Report, TellsAStrayPointerFromANullOne) {
  const std::string source = "__global__ void k(long long at) { *(float*)at = 1; }";
  EXPECT_TRUE(contains(explain(source, "--size 1 at=0x70001230").out, "through a stray pointer"));
  EXPECT_TRUE(contains(explain(source, "--size 1 at=4000").out, "through a null pointer"));
}

TEST_F(Report, RunNamesTheLineOfAReadThatWasHoisted) {
  folder.write("k.cu", R"(__global__ void k(const float* v, float* out, int j, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) {
    s += v[i] * v[j];
  }
  *out = s;
})");
  const Outcome outcome =
      folder.shell("gridstride run k.cu --device sim --size 1 v=ones:f32:8 out=zeros:f32:1 j=8 n=8");
  EXPECT_TRUE(contains(outcome.err, "k.cu:4: "));
}

TEST(OpenclTwo, ComputesItsFunctionsOnTheSimulator) {
  SKIP_WITHOUT_COMPILER("k.cl");
  const Kernel kernel = Kernel::from_source(R"(global int base = 100;
void put(int* place, int value) { *place = value; }
kernel void k(global int* out, global atomic_long* wide, global const float* in) {
  local atomic_int count;
  const int t = get_local_linear_id();
  if (t == 0) atomic_init(&count, base);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  atomic_fetch_sub(&count, 1), atomic_fetch_min(wide, -t), atomic_fetch_or_explicit(wide + 1, t, memory_order_relaxed);
  work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_device);
  int wrong = 7;
  const int results[] = {get_global_linear_id(), atomic_load(&count), work_group_reduce_add(t),
      work_group_scan_exclusive_add(t), work_group_scan_inclusive_max(-t), work_group_broadcast(t, 3, 1),
      work_group_all(t), work_group_any(t), sub_group_reduce_min(t), sub_group_scan_inclusive_add(1.f), ctz(t + 1),
      atomic_compare_exchange_strong(&count, &wrong, 0) ? -1 : wrong, vload4(0, in).w};
  for (int k = 0; k < 13 && t == 39; ++k) put(out + k, results[k]);
})",
                                            "k.cl");
  const Array out = Array::zeros({13}, DType::i32);
  const Array wide = Array::zeros({2}, DType::i64);
  const std::vector<KernelArgument> arguments{out, wide, iota({4}, DType::f32)};
  EXPECT_FALSE(kernel.explain({{1}, {8, 5}}, arguments).has_faults());
  kernel.run({{1}, {8, 5}}, arguments, {.device = "sim"});
  EXPECT_EQ(out.to_vector<int>(), (std::vector{39, 60, 780, 741, 0, 11, 0, 1, 32, 8, 3, 60, 3}));
  EXPECT_EQ(wide.to_vector<int>(), (std::vector{-39, 63}));
}

TEST(OpenclTwo, GoesOnToThreeAndReportsTheClosestFailure) {
  SKIP_WITHOUT_COMPILER("k.cl");
  const std::string source = R"(#if __OPENCL_C_VERSION__ >= 300
int three() { return 3; }
#endif
kernel void k(global atomic_int* x) { atomic_fetch_add(x, work_group_reduce_add(three())); })";
  const Array x = Array::zeros({1}, DType::i32);
  Kernel::from_source(source, "k.cl").run({{1}, {2}}, {x}, {.device = "sim"});
  EXPECT_EQ(x.to_vector<int>()[0], 12);

  const Folder folder;
  folder.write("k.cl", "kernel void k(global int* x) { x[get_global_linear_id()] = typo; }");
  const std::string said = folder.shell("gridstride explain k.cl --size 1 null").err;
  EXPECT_TRUE(contains(said, "'typo'"));
  EXPECT_EQ(said.find("'get_global_linear_id'"), std::string::npos) << said;
}

}  // namespace
}  // namespace gridstride::testing
