#include <nlohmann/json.hpp>

#include "compilers.hpp"
#include "gridstride/generate.hpp"
#include "gridstride/settings.hpp"
#include "support/checks.hpp"
#include "support/shell.hpp"

// The command and the C++ call, as a user meets them.
namespace gridstride::testing {
namespace {

constexpr const char* no_guard = R"(__global__ void add(float* x, float amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += amount;
}
)";

constexpr const char* transpose = R"(__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[32][32];  // </script><img src=x onerror="document.title='ran'"> <!-- "the report"
  tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
)";

class Explain : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_COMPILER("k.cu"); }

  Outcome explain(const std::string& source, const std::string& words) const {
    folder.write("k.cu", source);
    return folder.shell("gridstride explain k.cu " + words);
  }
  Outcome explain_transpose(const std::string& words) const {
    return explain(transpose, "--grid 1 --block 32x32 in=iota:f32:1024 out=empty:f32:1024 " + words);
  }

  Folder folder;
};

TEST_F(Explain, SaysWhatWentWrongWhereAndWhatToDo) {
  const Outcome outcome = explain(no_guard, "--grid 1 --block 128 x=iota:f32:100 amount=100");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.out, R"(k.cu:3: error: read past the end of x (100 floats)
    3 |   x[i] += amount;
  thread (100,0,0) of block (0,0,0) read x[100], and 27 more threads went past the end
  the launch has 128 threads for 100 elements: guard the access with an index check
)"));
  EXPECT_TRUE(contains(outcome.out, "add: 1 error and 0 warnings in 1 block of 128 threads\n"));
}

TEST_F(Explain, TellsAFaultyCheckFromAMissingOne) {
  const std::string source = "__global__ void k(float* x, int n) { if (threadIdx.x <= n) x[threadIdx.x] = 1; }";
  EXPECT_TRUE(contains(explain(source, "--size 100 x=zeros:f32:100 n=100").out, "x[99], so write < and not <="));
  EXPECT_TRUE(contains(explain(source, "--size 100 x=zeros:f32:100 n=200").out, "guard the access"));
}

TEST_F(Explain, HoldsTheBlockToItsLaunchBounds) {
  const std::string source = R"(template <int Rows> __global__ void __launch_bounds__(Rows * 16, 2) k(int* x) {
  x[blockIdx.x * blockDim.x + threadIdx.x] = 1;
})";
  const std::string words = "--kernel 'k<2+2>' x=zeros:i32:256 --size 256 ";
  EXPECT_TRUE(contains(explain(source, words + "--block 128").err, "limit of 64, set by its __launch_bounds__"));
  EXPECT_TRUE(contains(explain(source, words).out, "in 4 blocks of 64 threads"));
  EXPECT_TRUE(contains(explain(source, words + "--block 'Rows*8'").out, "in 8 blocks of 32 threads"));
}

TEST_F(Explain, SaysWhatAnUnknownNameMayBe) {
  for (const auto& [name, advice] : {std::pair{"threadidx.x", "did you mean threadIdx?"},
                                     {"get_global_id(0)", "is OpenCL, and this file is read as CUDA"},
                                     {"WIDTH", "-D NAME=VALUE"}}) {
    const Outcome outcome = explain(std::string("__global__ void k(int* x) { *x = ") + name + "; }", "--size 1 null");
    EXPECT_TRUE(contains(outcome.err, advice));
  }
}

TEST_F(Explain, AnotherThreadCanStopTheSimulator) {
  const Kernel spin = Kernel::from_source("__global__ void k(volatile int* x) { while (blockIdx.x > *x) {} }", "k.cu");
  const Array x = Array::zeros({1}, DType::i32);
  const std::stop_source source;
  source.request_stop();
  EXPECT_TRUE(refuses([&] { spin.run({{2}, {1}}, {x}, {.device = "sim", .stop = source.get_token()}); }, "stopped"));
  EXPECT_TRUE(refuses([&] { spin.explain({{2}, {1}}, {x}, {.stop = source.get_token()}); }, "stopped"));
}

TEST_F(Explain, NamesBothLinesAndBothThreadsOfARace) {
  const Outcome outcome = explain(R"(__global__ void reverse(int* x) {
  __shared__ int copy[2][64];
  copy[1][threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = copy[1][63 - threadIdx.x];
})",
                                  "--grid 1 --block 64 x=iota:i32:64 --json");
  const auto findings = nlohmann::json::parse(outcome.out)["findings"];
  ASSERT_EQ(findings.size(), 1U) << findings;
  EXPECT_EQ(findings[0]["line"], 4);
  EXPECT_EQ(findings[0]["other_line"], 3);
  EXPECT_TRUE(contains(
      findings[0]["detail"],
      "thread (31,0,0) of block (0,0,0) read copy[1][32], which thread (32,0,0) of block (0,0,0) wrote on line 3"));
  EXPECT_TRUE(contains(findings[0]["advice"], "__syncthreads()"));
}

TEST_F(Explain, AWarningLeavesTheStatusZeroAndCanBeIgnored) {
  const Outcome outcome = explain_transpose("--ignore bank-conflict:3");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.out, "pad each row, as tile[32][33]"));
  EXPECT_TRUE(contains(explain_transpose("--ignore bank-conflict:5").out, "0 warnings"));
  EXPECT_EQ(explain(no_guard, "--grid 1 --block 128 x=iota:f32:100 amount=1 --ignore out-of-bounds").status, 0);
}

TEST_F(Explain, TracesAThreadAndAnElement) {
  const Outcome outcome = explain_transpose("--trace 0,2x1 --who 'tile[1][2]'");
  EXPECT_TRUE(contains(outcome.out, R"(the accesses of thread (2,1,0) of block (0,0,0):
  line 3: read in[34] = 34
  line 3: wrote tile[1][2] = 34
  line 5: read tile[2][1] = 65
  line 5: wrote out[34] = 65
)"));
  EXPECT_TRUE(contains(outcome.out,
                       "  line 3: thread (2,1,0) of block (0,0,0) wrote tile[1][2] = 34\n"
                       "  line 5: thread (1,2,0) of block (0,0,0) read tile[1][2] = 34\n"));
}

TEST_F(Explain, RefusesBadOptionsByName) {
  for (const auto& [words, cause] : {std::pair{"--ignore races", "the kinds are out-of-bounds"},
                                     {"--ignore race:x", "line number"},
                                     {"--trace 17", "BLOCK,THREAD"},
                                     {"--trace 0,40x1", "there are 32x32"},
                                     {"--who 'tiles[0]'", "it has tile, in, out"},
                                     {"--who 'out[1'", "not an element"},
                                     {"--who 'out[1][2]'", "out[0]"},
                                     {"--shared 300000", "232448"},
                                     {"--html missing/page.html", "missing"}}) {
    const Outcome outcome = explain_transpose(words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_TRUE(contains(outcome.err, cause));
  }
}

TEST_F(Explain, RefusesAFeatureByNameAndLine) {
  const Outcome outcome =
      explain("__global__ void k(float* x) {\n  asm volatile(\"pmevent 1;\");\n}", "--grid 1 --block 1 x=zeros:f32:1");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.err, "k.cu:2: the simulator cannot run pmevent"));
}

TEST_F(Explain, RefusesMoreStaticSharedMemoryThanCudaAllows) {
  const Outcome outcome =
      explain("__global__ void k(int i) { __shared__ volatile int s[12289]; s[i] = 1; }", "--grid 1 --block 1 i=0");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(contains(outcome.err, "take 49156 bytes, and CUDA allows 49152"));
}

TEST_F(Explain, ThePageKeepsSourceAsText) {
  ASSERT_EQ(explain_transpose("--html page.html").status, 0);
  const std::string page = folder.read("page.html");
  EXPECT_EQ(page.find("<img"), std::string::npos);
  EXPECT_EQ(page.find("<!--"), std::string::npos);
  EXPECT_TRUE(contains(page, "\\u003c/script>\\u003cimg"));
}

TEST_F(Explain, ThePageDrawsItselfInABrowser) {
  if (folder.shell("command -v chromium").status != 0) GTEST_SKIP() << "Chromium is not installed";
  ASSERT_EQ(explain_transpose("--html page.html").status, 0);
  const std::string page = folder
                               .shell(
                                   "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
                                   "--user-data-dir=profile --dump-dom \"file://$PWD/page.html\"")
                               .out;
  EXPECT_TRUE(contains(page, "<title>transpose in k.cu</title>"));
  EXPECT_TRUE(contains(page, "&lt;/script&gt;&lt;img src=x"));
  EXPECT_TRUE(contains(page, "read of tile: 32 passes, where 1 would do"));
  EXPECT_TRUE(contains(page, "<title>lane 31: tile[31][0]</title>"));
}

TEST_F(Explain, TheCallLeavesTheArraysAloneAndSeesTwoNamesForOne) {
  const Kernel shift = Kernel::from_source(
      "__global__ void k(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x ^ 1]; }", "k.cu");
  const Array x = iota({32}, DType::i32);
  const Array y = Array::zeros({40}, DType::i32);
  const Explanation apart = shift.explain({{1}, {32}}, {x, y});
  EXPECT_TRUE(apart.findings.empty());
  EXPECT_EQ(apart.counters.global_store_sectors, 4);
  ASSERT_EQ(apart.outputs.size(), 1U);
  EXPECT_EQ(apart.outputs[0].gaps, (std::vector<std::array<std::int64_t, 2>>{{32, 39}}));
  EXPECT_TRUE(same_bits(y, Array::zeros({40}, DType::i32)));
  EXPECT_TRUE(shift.explain({{1}, {32}}, {x, x}).has_errors());
}

TEST_F(Explain, RunPrintsInOrderAndStopsAtAFault) {
  folder.write("k.cu", R"(__global__ void k(int* x) {
  printf("%u|%-4s|%+.2f|%lld|%#x|%c|%3d%%|%n\n", blockIdx.x, "ab", 1.5f, -(1LL << 40), 255, 'z', x[blockIdx.x]);
})");
  const Outcome fine = folder.shell("gridstride run k.cu --device sim --grid 2 --block 1 x=iota:i32:2");
  EXPECT_TRUE(
      contains(fine.out, "0|ab  |+1.50|-1099511627776|0xff|z|  0%|%n\n1|ab  |+1.50|-1099511627776|0xff|z|  1%|%n\n"));
  const Outcome faulty = folder.shell("gridstride run k.cu --device sim --grid 3 --block 1 x=iota:i32:2");
  EXPECT_EQ(faulty.status, 1);
  EXPECT_TRUE(contains(faulty.err, "k.cu:2: "));
  EXPECT_TRUE(contains(faulty.err, "read past the end of x (2 ints)"));
}

TEST_F(Explain, SynchronisesAWholeGridOfCooperativeGroups) {
  const Outcome outcome = explain(R"(#include <cooperative_groups.h>
__global__ void k(int* x) {
  auto grid = cooperative_groups::this_grid();
  int other = x[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  x[grid.thread_rank()] = other;
})",
                                  "--grid 3 --block 64 x=iota:i32:192 --who 'x[191]'");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "wrote x[191] = 0"));
}

TEST(ExplainOpencl, PrintsVectors) {
  SKIP_WITHOUT_COMPILER("k.cl");
  const Kernel kernel =
      Kernel::from_source(R"(kernel void k() { printf("%d %.1v4hlf %s\n", 7, (float4)(1, 2, 3, 4), "end"); })", "k.cl");
  EXPECT_EQ(kernel.explain({}, {}).printed, "7 1.0,2.0,3.0,4.0 end\n");
}

TEST(ExplainOpencl, WarnsOfAReturnAheadOfABarrier) {
  SKIP_WITHOUT_COMPILER("k.cl");
  const Kernel kernel = Kernel::from_source(R"(kernel void k(int n) {
  if (get_global_id(0) >= n) return;
  barrier(CLK_LOCAL_MEM_FENCE);
})",
                                            "k.cl");
  EXPECT_TRUE(kernel.explain({{3}, {64}}, {128}).findings.empty());
  const Explanation found = kernel.explain({{2}, {64}}, {100});
  ASSERT_EQ(found.findings.size(), 1U);
  EXPECT_EQ(found.findings[0].kind, FindingKind::skipped_barrier);
  EXPECT_EQ(found.findings[0].line, 3);
  EXPECT_EQ(found.findings[0].detail, "36 of 64 threads wait here, while thread (36,0,0) of block (1,0,0) has exited");
}

TEST(ExplainOpencl, HasTheAtomicsOfTheExtensions) {
  SKIP_WITHOUT_COMPILER("k.cl");
  constexpr const char* source = R"(#ifdef cl_khr_local_int32_extended_atomics
#pragma OPENCL EXTENSION cl_khr_local_int32_extended_atomics : enable
#endif
kernel void k(global T* x) {
  local T count;
  const T i = get_local_id(0);
  if (i == 0) count = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atom_inc(&count), atom_add(x, i), atom_sub(x + 1, i), atom_dec(x + 2), atom_min(x + 3, i - 2);
  atom_max(x + 4, i), atom_and(x + 5, ~i), atom_or(x + 6, i), atom_xor(x + 7, i + 1), atom_cmpxchg(x + 8, 100, 5);
  barrier(CLK_LOCAL_MEM_FENCE);
  atom_xchg(x + 9, mad_hi(i, i, count));
})";
  for (const auto& [type, dtype] :
       {std::pair{"int", DType::i32}, {"uint", DType::u32}, {"long", DType::i64}, {"ulong", DType::u64}}) {
    const Kernel kernel = Kernel::from_source(source, "k.cl", {.defines = {{"T", type}}});
    const Array x = full({10}, dtype, 100);
    EXPECT_FALSE(kernel.explain({{1}, {8}}, {x}).has_errors()) << type;
    kernel.run({{1}, {8}}, {x}, {.device = "sim"});
    EXPECT_EQ(x.to_vector<int>(), (std::vector{128, 72, 92, type[0] == 'u' ? 0 : -2, 100, 96, 103, 108, 5, 8})) << type;
  }
}

TEST(ExplainOpencl, TakesTheBlockThatTheKernelRequires) {
  SKIP_WITHOUT_COMPILER("k.cl");
  const Folder folder;
  folder.write("k.cl", "#define SIDE 4\nkernel __attribute__((reqd_work_group_size(2 * SIDE, SIDE, 1))) void k() {}");
  EXPECT_TRUE(contains(folder.shell("gridstride explain k.cl --size 8x8").out, "in 2 blocks of 32 threads"));
  EXPECT_TRUE(contains(folder.shell("gridstride explain k.cl --size 8x8 --block 32").err, "--block 8x4, not 32"));
}

TEST(ExplainOpencl, SaysHowToInstallAMissingCompiler) {
  const ScopedSetting nowhere("clang", "/nonexistent/clang");
  EXPECT_TRUE(refuses([] { Kernel::from_source("kernel void k() {}", "k.cl").explain({}, {}); },
                      "apt install clang-19 libclc-19"));
}

}  // namespace
}  // namespace gridstride::testing
