// Files as people write them: headers, conditions, structures and newer languages.

#include <fmt/core.h>

#include "../sim/compilers.hpp"
#include "backends/cuda/runtime/compiler.hpp"
#include "gridstride/kernel.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"
#include "support/shell.hpp"
#include "workbench/compile/cuda.hpp"

namespace gridstride::testing {
namespace {

using Files = WithNvrtc;

TEST_F(Files, MayIncludeAHeaderWithNoGuardTwice) {
  const Folder folder;
  folder.write("types.h", "typedef unsigned word;\nstruct Pair { word a, b; };\nconst word factor = 2;\n");
  folder.write("ops.cuh", "#include \"types.h\"\n__device__ word twice(Pair p) { return factor * p.a; }\n");
  folder.write("k.cu", "#include \"ops.cuh\"\n#include \"types.h\"\n__global__ void k(word* v) { *v = twice({*v}); }");
  const Outcome outcome = folder.shell("gridstride run k.cu --device sim --grid 1 --block 1 v=3,4 --expect v=6,4");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(HiddenKernels, AreNamedWithTheirConditions) {
  const std::string text = R"(#if VARIANT == 2
kernel void second() {}
#endif
#ifndef PLAIN
kernel void first() {}
#else
#ifdef INNER
kernel void third() {}
#endif
#endif)";
  const auto choosing = [&](const char* name) { return [&, name] { Kernel::from_source(text, "k.cl", {name}); }; };
  EXPECT_TRUE(
      refuses(choosing("second"), "second (k.cl:2) is hidden because `#if VARIANT == 2` is false; set VARIANT"));
  EXPECT_TRUE(refuses(choosing("third"), "third (k.cl:8) is hidden because `#ifndef PLAIN` is true; set PLAIN"));
  EXPECT_TRUE(refuses([] { Kernel::from_source("#ifdef GPU\n__global__ void k() {}\n#endif", "k.cu"); }, "set GPU"));
  EXPECT_EQ(Kernel::from_source(text, "k.cl", {"second", {{"VARIANT", "2"}}}).signature().name, "second");
}

/// Writes a random structure's members, and lists the paths of its numbers.
std::string members(Draw& draw, const std::string& path, int depth, int& names, std::vector<std::string>& numbers) {
  std::string text;
  for (std::int64_t left = draw.integer(1, 3); left > 0; --left) {
    const std::string name = fmt::format("m{}", names++);
    const char* packed = draw.one_of({"", "", " __attribute__((packed))"});
    const std::int64_t form = depth == 2 ? 0 : draw.integer(0, 5);
    if (form <= 2) {
      text += fmt::format("{} {}{}; ", draw.one_of({"char", "short", "int", "double"}), name,
                          draw.one_of({"", "", "", packed, " __attribute__((aligned(8)))"}));
      numbers.push_back(path + name);
    } else if (form == 3) {
      text += fmt::format("struct {{ {}}}{}; ", members(draw, path, depth + 1, names, numbers), packed);
    } else {
      const std::string inner = members(draw, path + name + ".", depth + 1, names, numbers);
      text += form == 4 ? fmt::format("struct {{ {}}}{} {}; ", inner, packed, name)
                        : fmt::format("struct{0} T{1} {{ {2}}} {1}; ", packed, name, inner);
    }
  }
  return text;
}

class Structures : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(In, Structures, ::testing::Values("cu", "cl"), [](const auto& test) { return test.param; });

TEST_P(Structures, AreLaidOutAsTheCompilerDoes) {
  const std::string file = "k." + GetParam();
  SKIP_WITHOUT_COMPILER(file);
  for_all(12, [&](Draw& draw) {
    int names = 0;
    std::vector<std::string> numbers;
    const std::string body = members(draw, "s.", 0, names, numbers);
    std::string text =
        fmt::format("#pragma pack(push{})\ntypedef struct{} {{ {}}} S;\n#pragma pack(pop)\n{} {{\n",
                    draw.one_of({"", "", ", 1", ", 2"}), draw.one_of({"", " __attribute__((packed))"}), body,
                    file == "k.cu" ? "__global__ void k(int* out, S s)" : "kernel void k(global int* out, S s)");
    const Array out = Array::zeros({std::ssize(numbers)}, DType::i32);
    std::vector<KernelArgument> arguments{out};
    std::vector<int> wanted;
    for (const std::string& number : numbers) {
      text += fmt::format("out[{}] = {};\n", wanted.size(), number);
      arguments.emplace_back(number, wanted.emplace_back(wanted.size() + 1));
    }
    try {
      Kernel::from_source(text + "}", file).run({}, arguments, {.device = "sim"});
    } catch (const Error& error) {
      return ::testing::AssertionFailure() << error.what() << "\n" << text;
    }
    return ::testing::AssertionResult(out.to_vector<int>() == wanted) << text;
  });
}

TEST_F(Files, GetNvccsLayoutForAnAttributeAfterTheBraces) {
  const Kernel kernel = Kernel::from_source(R"(#define PACKED __attribute__((packed))
struct A { char c; int i; } __attribute__((packed));
typedef struct { char c; short s; } PACKED __attribute__((aligned(2))) B;
template <class T> __device__ T same(T t) { return t; }
__attribute__((noinline)) __device__ int sizes() { return same(10 * sizeof(A) + alignof(B)); }
__global__ void k(int* x) { *x = sizes(); })",
                                            "k.cu");
  const Array x = Array::zeros({1}, DType::i32);
  kernel.run({}, {x}, {.device = "sim"});
  EXPECT_EQ(x.to_vector<int>()[0], 52);
}

TEST_F(Files, MayNestTypesInAStructure) {
  const Kernel kernel = Kernel::from_source(R"(template <class T> struct Args {
  using Index = short;
  enum Mode : char { add, set } mode;
  struct View { T* p; Index n; };
  View in, out;
};
struct Outer { static constexpr int n = 2; struct Inner { char v[n]; }; };
__global__ void k(Args<float> a, Outer::Inner b) { a.out.p[a.out.n] = a.in.p[a.in.n] + a.mode + b.v[1]; })",
                                            "k.cu");
  const Array x = Array::zeros({4}, DType::f32);
  kernel.run({}, {{"a.mode", 1}, {"a.in.p", x}, {"a.in.n", 0}, {"a.out.p", x}, {"a.out.n", 3}, {"b.v", "5,6"}},
             {.device = "sim"});
  EXPECT_EQ(x.to_vector<int>(), (std::vector{0, 0, 0, 7}));
}

TEST_F(Files, AreCompiledForTheArchitectureChosen) {
  const std::string text = R"(#if __CUDA_ARCH__ >= 900
__global__ void k(int* x) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  *x = __CUDA_ARCH__ + 1;
#else
  *x = __CUDA_ARCH__;
#endif
}
#endif)";
  const Folder folder;
  folder.write("k.cu", text);
  const auto run = [&](const std::string& words) {
    return folder.shell("gridstride run k.cu --device sim --grid 1 --block 1 x=zeros:i32:1 --print x " + words);
  };
  EXPECT_TRUE(contains(run("").err, "name an architecture that has it"));
  EXPECT_EQ(run("--arch sm_90").out, "900\n");
  EXPECT_EQ(run("--arch sm_90a").out, "901\n");
  EXPECT_TRUE(contains(run("--arch 'sm_90 -G'").err, "is not an architecture"));
  EXPECT_TRUE(
      refuses([] { Kernel::from_source("kernel void k() {}", "k.cl", {.architecture = "sm_90"}); }, "only CUDA"));
}

TEST_F(Files, MayUseBlackwellsOwnInstructions) {
  if (std::pair(cuda::compiler().major, cuda::compiler().minor) < std::pair(12, 8))
    GTEST_SKIP() << "NVRTC is older than sm_100";
  const Kernel kernel =
      Kernel::from_source("__global__ void k() { asm(\"tcgen05.fence::before_thread_sync;\"); }", "k.cu");
  EXPECT_FALSE(workbench::compile_cuda(kernel.source(), "sm_100a").cubin.empty());
  EXPECT_TRUE(refuses([&] { workbench::compile_cuda(kernel.source(), "sm_100"); }, "as in sm_100a"));
}

TEST(SuggestedCommands, Run) {
  SKIP_WITHOUT_COMPILER("k.cu");
  SKIP_WITHOUT_COMPILER("k.cl");
  for (const std::string source : {
           "__global__ void k(const float* a, float* c, int n) { int i = threadIdx.x; c[i] = a[i * n + n - 1]; }",
           "__global__ void k(int* x) { __shared__ int s[64]; s[threadIdx.x] = 1; x[threadIdx.x] = s[threadIdx.x]; }",
           "__global__ void k(float* x) { __shared__ float t[8][8]; *x = t[threadIdx.y][threadIdx.x] = 0; }",
           "__global__ void k(double4* x) { extern __shared__ double4 s[]; s[threadIdx.x] = x[threadIdx.x]; "
           "__syncthreads(); x[threadIdx.x] = s[0]; }",
           "__global__ void k(const int* bin, int* x) { __shared__ int s[4]; *x = atomicAdd(s + bin[threadIdx.x], 1); "
           "}",
           "struct P { char a; double b; };\n__constant__ P table[2];\n"
           "__global__ void k(const bool* a, const char* b, const P* c, void* d, bool e, char3 f) { *(int*)d = "
           "table[1].a; }",
           "kernel void k(global short* x, local int* s) { x[get_global_id(0)] = s[2 * get_local_id(0)] = 1; }",
       }) {
    const Folder folder;
    const std::string file = source.starts_with("kernel") ? "my k.cl" : "my k.cu";
    folder.write(file, source);
    const std::string usage = folder.gridstride({"run", file}).out;
    EXPECT_TRUE(contains(usage, "sizes are guesses"));
    const Outcome outcome = folder.shell(
        usage.substr(usage.find("gridstride run"), usage.rfind('\n') - usage.find("gridstride run")) + " --device sim");
    EXPECT_EQ(outcome.status, 0) << usage << outcome.err;
  }
}

TEST_F(Files, SayWhenNoSuggestedSizeWillDo) {
  const Folder folder;
  folder.write("k.cu", "__global__ void k(int* x) { x[-1] = 0; }");
  EXPECT_TRUE(contains(folder.shell("gridstride explain k.cu").out, "faulted on the simulator with these sizes"));
}

class NewerOpencl : public OnEachDevice {};
GRIDSTRIDE_ON_DEVICES(NewerOpencl, "opencl");

TEST_P(NewerOpencl, IsCompiledAsTheStandardThatItNeeds) {
  const Array x = Array::zeros({1}, DType::i32);
  Kernel::from_source(
      "kernel void k(global atomic_int* x) {\n"
      "  atomic_fetch_add_explicit(x, 1, memory_order_relaxed, memory_scope_work_group);\n}",
      "k.cl")
      .run({{1}, {8}}, {x}, {.device = device().id()});
  EXPECT_EQ(x.to_vector<int>()[0], 8);
}

}  // namespace
}  // namespace gridstride::testing
