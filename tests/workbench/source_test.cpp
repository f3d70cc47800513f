// Reading a user's file. Only the last few tests need a compiler, and none needs a device.

#include <fmt/core.h>

#include "gridstride/kernel.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"
#include "support/shell.hpp"
#include "workbench/compile/cuda.hpp"
#include "workbench/parse/text.hpp"

namespace gridstride::testing {
namespace {

using Extents = std::vector<std::int64_t>;

Kernel cuda(const std::string& text, const KernelOptions& options = {}) {
  return Kernel::from_source(text, "k.cu", options);
}

/// Each parameter as "name:type", with `*` for an array, `[N]` for several numbers and `!` for read-only memory.
std::string outline(const Kernel& kernel) {
  std::string text;
  for (const Parameter& p : kernel.signature().parameters) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ", p.name, p.dtype ? to_string(*p.dtype) : "any");
    if (p.dtype && p.count != 1) text += fmt::format("[{}]", p.count);
    if (p.kind == Parameter::Kind::array) text += p.read_only ? "*!" : "*";
    if (p.kind == Parameter::Kind::local) text += "@local";
    if (p.kind == Parameter::Kind::variable) text += p.required ? "@needed" : "@optional";
  }
  return text;
}

struct Case {
  const char* source;
  const char* outline;
};

const std::vector<Case> cuda_signatures{
    {"__global__ void k(void) {}", ""},
    {"void __global__ k(float const *a, float *const b, unsigned n) {}", "a:f32*! b:f32* n:u32"},
    {"__global__ void k(long long unsigned a, short int b, signed char c, long d, bool e) {}",
     "a:u64 b:i16 c:i8 d:i64 e:bool"},
    {"__global__ void k(float*, const size_t, int n = 4) {}", "arg0:f32* arg1:u64 n:i32"},
    {"__global__ void k(float a[], const int b[4][4], double (*c)[3], void* d) {}", "a:f32* b:i32*! c:f64* d:any*"},
    {"__global__ void k(uchar4* p, float3 v, dim3 d, half2* h, std::int16_t s) {}",
     "p:u8[4]* v:f32[3] d:u32[3] h:f16[2]* s:i16"},
    {"typedef float *P, F; using G = const F; __global__ void k(P p, G* g, const P q) {}", "p:f32* g:f32*! q:f32*"},
    {"enum Mode { a, b }; enum class Small : char { c }; __global__ void k(Mode m, Small s) {}", "m:i32 s:i8"},
    {"struct P { float x, y, z; }; struct M { int a; float b; }; __global__ void k(P* p, M* m) {}", "p:f32[3]* m:any*"},
    {"struct I { char c; double d; }; struct O { short s; I in; int v[2], *p; }; __global__ void k(O o) {}",
     "o.s:i16 o.in.c:i8 o.in.d:f64 o.v:i32[2] o.p:i32*"},
    {"template <class T, int N = 2> struct V { T v[N]; }; __global__ void k(V<short> a, V<float, 3>* b) {}",
     "a.v:i16[2] b:f32[3]*"},
    {"struct Node { Node* next; int v; }; struct Op {}; __global__ void k(Node* n, Op op) {}", "n:any*"},
    {"#define ARRAY(t, n) t* __restrict__ n##_in\n#define KERNEL(n, ...) __global__ void n(__VA_ARGS__)\nKERNEL(k, "
     "ARRAY(int, x), int n) {}",
     "x_in:i32* n:i32"},
    {"__constant__ float m[3][3], unused[2]; __device__ int c; __constant__ int t[] = {1};\n"
     "__global__ void k() { c = m[0][0] + t[0] + unused[0]; }",
     "m:f32[9]@needed unused:f32[2]@needed c:i32@optional t:i32[0]@optional"},
    {"__constant__ float a[2], b[2];\n__global__ void k(float* x) { *x = b[0]; }",
     "x:f32* a:f32[2]@optional b:f32[2]@needed"},
    {"__managed__ int m[2];\n__global__ void k() { m[0] = 1; }", "m:i32[2]@optional"},
    {"__constant__ float s;\n__global__ void k(float* x) { float s = 2; *x = s; }", "x:f32* s:f32@optional"},
};

TEST(Signature, ReadsCuda) {
  for (const auto& [source, wanted] : cuda_signatures) EXPECT_EQ(outline(cuda(source)), wanted) << source;
}

TEST(Signature, ReadsOpenclWithNoPlatform) {
  const Kernel kernel = Kernel::from_source(
      "void kernel k(__global const uchar16* a, constant float* b, local int* c, float3 v, ulong n) { "
      "get_global_id(1); }",
      "k.cl");
  EXPECT_EQ(outline(kernel), "a:u8[16]*! b:f32*! c:i32@local v:f32[3] n:u64");
  EXPECT_EQ(kernel.source().parameter_bytes, (Extents{8, 8, 8, 16, 8}));
  EXPECT_EQ(kernel.signature().dimensions, 2);
}

TEST(Signature, RefusesWhatCannotBePassed) {
  EXPECT_TRUE(refuses([] { cuda("__global__ void k(float** rows) {}"); }, "one flat array"));
  EXPECT_TRUE(refuses([] { cuda("__global__ void k(cudaArray_t t) {}"); }, "t as cudaArray_t"));
  EXPECT_TRUE(refuses([] { cuda("__global__ void k(int& n) {}"); }, "n as int&"));
  EXPECT_TRUE(refuses([] { cuda("#include \"types.h\"\n__global__ void k(real x) {}"); }, "\"types.h\""));
}

TEST(Choosing, ListsTheKernels) {
  const std::string text =
      "namespace a { __global__ void f(int) {} }\n__global__ void g(int) {}\n__global__ void g(float) {}\n"
      "template <class T, int N> __global__ void t(T* x) {}\nint main() { t<double, 8><<<1, 1>>>(0); }";
  for (const char* choice : {".name = \"a::f\"", ".name = \"g:2\"", ".name = \"g:3\"", ".name = \"t<double, 8>\""}) {
    EXPECT_TRUE(refuses([&] { cuda(text); }, choice));
  }
  EXPECT_EQ(cuda(text, {"f"}).signature().name, "a::f");
  EXPECT_EQ(outline(cuda(text, {"g:3"})), "arg0:f32");
  EXPECT_EQ(cuda(text, {"t<short,N>", {{"N", "2"}}}).signature().text, "t<short,2>(short* x)");
  EXPECT_TRUE(refuses([&] { cuda(text, {"t"}); }, "give its arguments"));
  EXPECT_TRUE(refuses([&] { cuda(text, {"t<int>"}); }, "does not fit"));
  EXPECT_TRUE(refuses([&] { cuda(text, {"h"}); }, "has no kernel h"));
  EXPECT_TRUE(refuses([] { cuda("#include \"k.cuh\"\nint main() {}"); }, "\"k.cuh\" was not found"));
}

TEST(Constants, AreWorkedOut) {
  const Kernel kernel = cuda(
      "#define TILE 16\n#define SQUARE(a) ((a) * (a))\n#define FLAGS (6 ^ 3)\nconst int nx = 1 << 4, ny = nx / 3;\n"
      "constexpr float half_of_it{TILE / 32.0f};\nenum { A = 3, B };\n__global__ void k() {}");
  EXPECT_EQ(kernel.evaluate("SQUARE(TILE) * sizeof(float2)"), 2048);
  EXPECT_EQ(kernel.evaluate("2^10 + FLAGS + half_of_it + (int)1.9 + B"), 1034.5);
  EXPECT_EQ(kernel.evaluate("n > 2 ? n * 2 : 0", {{"n", "1+2"}}), 6);
  EXPECT_EQ(kernel.evaluate_extents("TILExTILE"), (Extents{16, 16}));
  EXPECT_EQ(kernel.evaluate_extents("2*nxxnyx1e3", {{"n", "1"}}), (Extents{32, 5, 1000}));
  EXPECT_EQ(kernel.evaluate_extents("min(nx,4),0x3"), (Extents{4, 0, 3}));
  EXPECT_TRUE(refuses([&] { kernel.evaluate_extents("16xWIDE"); }, "WIDE is neither"));
  EXPECT_TRUE(refuses([&] { kernel.evaluate_extents("1.5"); }, "not a size"));
  EXPECT_TRUE(refuses([&] { kernel.evaluate("1 / (TILE - 16)"); }, "divides by zero"));
  EXPECT_TRUE(refuses([&] { kernel.evaluate("2^70"); }, "64 bits"));
}

TEST(Constants, AreThoseOfTheChosenKernel) {
  const std::string text =
      "#define A 1\nconst int b = 10;\ntypedef int T;\n__global__ void first(T* x) { *x = A + b; }\n"
      "#define A 2\nconst int b = 20;\ntypedef float T;\n__global__ void second(T* x) { *x = A + b; }";
  EXPECT_EQ(cuda(text, {"first"}).evaluate("A + b"), 11);
  EXPECT_EQ(cuda(text, {"second"}).evaluate("A + b"), 22);
  EXPECT_EQ(outline(cuda(text, {"first"})), "x:i32*");
  EXPECT_EQ(outline(cuda(text, {"second"})), "x:f32*");
}

TEST(Defines, OverrideMacrosAndConstants) {
  const std::string text =
      "#define A 1\n#undef A\n#define A 2\nconst float b = 1, c = 2;\n#ifdef WIDE\n#define T double\n#else\n#define T "
      "float\n#endif\n"
      "__global__ void k(T* x) { *x = A + b + c; }";
  const Kernel kernel = cuda(text, {.defines = {{"A", "7"}, {"c", "3"}, {"WIDE", "1"}}});
  EXPECT_EQ(kernel.evaluate("A + b + c"), 11);
  EXPECT_EQ(outline(kernel), "x:f64*");
  EXPECT_TRUE(contains(kernel.source().text, "const float b = 1, c = 3;"));
  EXPECT_TRUE(refuses([&] { cuda(text, {.defines = {{"a", "1"}}}); },
                      "never uses a, so setting it would change nothing; it defines A, T"));
  EXPECT_TRUE(refuses([&] { cuda(text, {.defines = {{"A", "1\n#error"}}}); }, "one line"));
  EXPECT_TRUE(refuses([&] { cuda(text, {.defines = {{"A B", "1"}}}); }, "a name is"));
}

/// The user's part of what a compiler gets, with no spaces.
std::string kept_code(const std::string& text) {
  std::string code = cuda(text).source().text;
  std::erase(code, ' ');
  return code.substr(code.find("#line1\"k.cu\""));
}

TEST(Text, GivesTheSameCodeHoweverItWasSaved) {
  const std::string clean =
      kept_code("#define A \\\n 1\n__global__ void k(int* x) {\n  if (x[0] < A - 1) printf(\"a\");\n}\n");
  for (const char* saved : {
           "\ufeff#define A \\\r\n 1\r\n__global__ void k(int* x) {\r\n  if (x[0] < A - 1) printf(\"a\");\r\n}",
           "#define A \\ \r 1\r__global__ void k(int* x) { // caf\xe9 \x95\x5c\r  if (x[0] < A - 1) printf(\"a\");\r}",
           "#define\u00a0A \\\n 1\n__global__\u3000void k(int* x)\u200b {\n\xa0 if (x[0] < A \u2013 1) "
           "printf(\u201ca\u201d)\uff1b\n}\n",
           "#define A \\\n 1\n__global__ void k(int* x) {\n  if (x[0] &lt; A - 1) printf(&quot;a&quot;);\n}\n",
           " 8  #define A \\\n 9   1\n10  __global__ void k(int* x) {\n11    if (x[0] < A - 1) printf(\"a\");\n12  }\n",
           "#define A /* one\n */ 1\n__global__ void k(int* x) { /* } */\n  if (x[0] < A - 1) printf(\"a\"); // it's "
           "{\n}```\n",
       }) {
    EXPECT_EQ(kept_code(saved), clean) << saved;
  }
  EXPECT_TRUE(
      contains(cuda("__global__ void k() { printf(\"\u201c//\u201d\"); }").source().text, "\"\u201c//\u201d\""));
}

TEST(Text, RefusesWhatIsNotSource) {
  const Folder folder;
  EXPECT_TRUE(refuses([&] { Kernel(folder.write("wide.cu", std::string("\xff\xfe_\0_\0g\0", 8))); }, "UTF-8"));
  EXPECT_TRUE(refuses([&] { Kernel(folder.path()); }, "Is a directory"));
  EXPECT_TRUE(refuses([&] { Kernel(folder.path("absent.cu")); }, "No such file"));
  EXPECT_TRUE(refuses([&] { Kernel(folder.write("self.cu", "#include \"self.cu\"\n")); }, "include itself"));
  EXPECT_TRUE(
      refuses([] { cuda("\n__global__ void k() {\n  if (1) {\n}\nint main() {}"); }, "k.cu:2: error: the braces"));
  std::string doubling = "#define M0 x\n";
  for (int i = 1; i < 40; ++i) doubling += fmt::format("#define M{0} M{1} M{1}\n", i, i - 1);
  EXPECT_TRUE(refuses([&] { cuda(doubling + "M39"); }, "expands to over"));
}

TEST(Damage, ToHostCodeNeverReachesTheKernel) {
  const std::string host =
      "void host(std::vector<float>& v) {\n  for (int i = 0; i < v.size(); ++i) {\n    if (v[i] > 1) { puts(\"big\"); "
      "}\n"
      "    k<<<1, 2>>>(&v[i]);\n  }\n}\n";
  const std::string device =
      "__device__ float twice(float x) { return 2 * x; }\n__global__ void k(float* x) { *x = twice(*x); }\n";
  const auto without_breaks = [](std::string code) { return std::erase(code, '\n'), code; };
  const std::string clean = without_breaks(kept_code(device));
  for_all(200, [&](Draw& draw) {
    std::string text;
    for (const bool is_after : {false, true}) {
      std::string damaged = host;
      for (int cuts = 0; cuts < 2; ++cuts) damaged.erase(draw.integer(0, std::ssize(damaged) - 1), draw.integer(1, 25));
      text += damaged + "\n" + (is_after ? "" : device);
    }
    return ::testing::AssertionResult(without_breaks(kept_code(text)) == clean) << text;
  });
}

TEST(Damage, MayLeaveADeclarationWithNoName) {
  EXPECT_EQ(cuda("using namespace = a;\n__global__ void operator+(int) {}\n__global__ void k() {}").signature().name,
            "k");
}

TEST(Damage, AnywhereGivesAKernelOrAnError) {
  std::vector<std::string> programs;
  for (const char* name : {"classes.cu", "templates.cu", "old_toolkit.cu", "vectors.cu", "local_memory.cl"}) {
    programs.push_back(workbench::read_source_file(source_path("tests/workbench/programs/") + name));
  }
  for_all(200, [&](Draw& draw) {
    std::string text = draw.one_of(programs);
    for (int edits = 0; edits < 4; ++edits) {
      const std::string piece = text.substr(draw.integer(0, std::ssize(text) - 1), draw.integer(0, 12));
      text.replace(draw.integer(0, std::ssize(text) - 1), draw.integer(0, 12), piece);
    }
    try {
      const Kernel kernel = Kernel::from_source(text, "k.txt", {draw.one_of({"", "move", "reduce<int,1>", "step"})});
      return ::testing::AssertionResult(kernel.source().placements.size() == kernel.signature().parameters.size());
    } catch (const Error& error) {
      return ::testing::AssertionResult(error.kind() != ErrorKind::memory) << text;
    }
  });
}

using Compiling = WithNvrtc;

// `compile_cuda` holds each parameter's size against the compiler's.
TEST_F(Compiling, AgreesWithEachSignature) {
  for (const auto& [source, wanted] : cuda_signatures) {
    EXPECT_FALSE(workbench::compile_cuda(cuda(source).source(), "compute_75").entry.empty()) << source;
  }
}

TEST_F(Compiling, PointsAtTheUsersLine) {
  const Folder folder;
  folder.write("my header.h", "\n__device__ int f() { return absent; }\n");
  const auto compiles = [&](const std::string& text) {
    return [&, text] { workbench::compile_cuda(Kernel(folder.write("k.cu", text)).source(), "compute_80"); };
  };
  EXPECT_TRUE(refuses(compiles("#include \"my header.h\"\n__global__ void k() { f(); }"), "my header.h:2: error"));
  EXPECT_TRUE(refuses(compiles("#include \"my header.h\"\n/*\n*/\n__global__ void k() {\n  1 +;\n}"), "k.cu:5: error"));
  EXPECT_TRUE(refuses(compiles("int one() { return 1; }\n__global__ void k() { one(); }"), "k.cu:1) is host code"));
  EXPECT_TRUE(refuses(compiles("int n = 1;\n__global__ void k(int* x) { *x = n; }"), "k.cu:1) is host code"));
  EXPECT_TRUE(
      refuses(compiles("#include \"sizes.h\"\n__global__ void k(int* x) { *x = N; }"), "\"sizes.h\" was not found"));
}

TEST(BuildLogs, GetTheUsersLineFromADriverThatIgnoresLineMarks) {
  workbench::Source source = cuda("__global__ void k() {}").source();
  source.text = "#line 1 \"k.cl\"\none\n#line 7 \"sizes.h\"\nseven\neight\n#line 3 \"k.cl\"\nthree\n";
  const auto fails = [&] { workbench::fail_to_compile(source, "<kernel>:5:2: error: a\n<kernel>:7:1: error: b\n"); };
  EXPECT_TRUE(refuses(fails, "\nsizes.h:8:2: error: a\nk.cl:3:1: error: b"));
}

TEST_F(Compiling, GivesPtxWhoseSignatureCanBeRead) {
  const auto as_ptx = [](const std::string& text) {
    return Kernel::from_source(workbench::compile_cuda(cuda(text).source(), "compute_80").ptx, "k.ptx");
  };
  EXPECT_EQ(outline(as_ptx("__global__ void k(const float* a, unsigned char* b, long n) {}")),
            "arg0:f32*! arg1:u8* arg2:i64");
  EXPECT_EQ(outline(as_ptx("extern \"C\" __global__ void k(float* a, float b, int n) {}")),
            "arg0:any* arg1:f32 arg2:i32");
}

}  // namespace
}  // namespace gridstride::testing
