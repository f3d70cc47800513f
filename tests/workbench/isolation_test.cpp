// Checks, isolated runs and sweeps, through the library.

#include "gridstride/generate.hpp"
#include "gridstride/settings.hpp"
#include "gridstride/sweep.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

// All launches here have one block of 8, so that a CPU's driver compiles each kernel once.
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
KERNEL void twice(GLOBAL float* a, GLOBAL float* b) { a[ID] += 1; b[ID] *= 2; }
KERNEL void spin(GLOBAL volatile float* x, int forever) { while (forever && x[0] >= 0) x[ID + 1] = 1; }
KERNEL void greet(void) { if (ID == 0) printf("hello\n"); }
)";

constexpr KernelLaunch eight{{1}, {8}};
constexpr std::int64_t far_away = std::int64_t{1} << 44;

class Isolation : public OnEachDevice {
 protected:
  static Kernel kernel(const std::string& name) {
    return Kernel::from_source(kernels, GetParam() == "cuda" ? "k.cu" : "k.cl", {name});
  }
  static RunOptions isolated() { return {.device = GetParam(), .isolated = true}; }
  static std::string cause_of(const std::function<void()>& run) {
    try {
      run();
    } catch (const KernelFault& fault) {
      return fault.cause();
    }
    return "none";
  }
};
GRIDSTRIDE_ON_DEVICES(Isolation, "opencl", "cuda");

TEST_P(Isolation, SurvivesAWildWriteAfterTheDriverHasStarted) {
  const Array x = iota({8}, DType::f32).to(device());
  const Kernel add = kernel("add");
  add.run(eight, {x, 0, 1}, {.device = GetParam()});
  EXPECT_NE(cause_of([&] { add.run(eight, {x, far_away, 1}, isolated()); }), "none");
  add.run(eight, {x, 0, 1}, {.isolated = true});
  add.run(eight, {x, 0, 1}, {.device = GetParam()});
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{3, 4, 5, 6, 7, 8, 9, 10}));
}

TEST_P(Isolation, GivesWhatARunInPlaceGivesForAnyView) {
  const Kernel twice = kernel("twice");
  for_all(4, [&](Draw& draw) {
    const std::int64_t step = draw.integer(1, 3);
    const bool is_one_array = draw.flag();
    const Device home = draw.flag() ? device() : Device::cpu();
    const auto result = [&](const RunOptions& options) {
      const Array whole = iota({2, 8 * step}, DType::f32).to(home);
      const Array rows = whole.slice(1, 0, 8 * step, step);
      twice.run(eight, {rows.select(0, 0), rows.select(0, is_one_array ? 0 : 1)}, options);
      return whole;
    };
    return same_bits(result(isolated()), result({.device = GetParam()}));
  });
  const Array x = iota({9}, DType::f32);
  EXPECT_TRUE(refuses([&] { twice.run(eight, {x.slice(0, 0, 8), x.slice(0, 1, 9)}, isolated()); }, "a and b overlap"));
}

TEST_P(Isolation, StopsAnEndlessLoop) {
  const std::vector<KernelArgument> arguments{Array::zeros({9}, DType::f32), 1};
  RunOptions options = isolated();
  options.timeout_seconds = 0.1;
  EXPECT_EQ(cause_of([&] { kernel("spin").run(eight, arguments, options); }), "timeout");

  const std::stop_source source;
  options = isolated();
  options.stop = source.get_token();
  options.watch = [&](bool) { source.request_stop(); };
  EXPECT_TRUE(refuses([&] { kernel("spin").run(eight, arguments, options); }, "stopped on request"));
}

TEST_P(Isolation, HandsOverWhatTheKernelPrintsOnce) {
  std::string printed;
  RunOptions options = isolated();
  options.time = true;
  options.print = [&](std::string_view text) { printed += text; };
  EXPECT_TRUE(kernel("greet").run(eight, {}, options).timing);
  EXPECT_EQ(printed, "hello\n");
}

TEST_P(Isolation, KeepsTheAdviceInAnError) {
  try {
    kernel("greet").run({{1}, {100'000}}, {}, isolated());
    FAIL() << "not refused";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::argument);
    EXPECT_EQ(error.message().advice().at(0).option, Advice::Option::grid);
  }
}

TEST_P(Isolation, ChecksNameTheFirstAndTheWorstElement) {
  const Array x = iota({2, 4}, DType::f32).to(device());
  RunOptions options{.device = GetParam(), .find_changes = true};
  options.checks = {{"x", "where(x < 5, x + by, -x)"}, {"sum(x)", "sum(x) + 8"}, {"x", x, {.absolute = 1}}, {"x", x}};
  const RunReport report = kernel("add").run(eight, {x, 0, 1}, options);
  EXPECT_FALSE(report.ok());
  const CheckResult& check = report.checks.at(0);
  EXPECT_EQ(check.wrong, 3);
  EXPECT_EQ(check.first.value_or(WrongElement()).index, (Shape{1, 1}));
  EXPECT_EQ(check.worst.value_or(WrongElement()).got, 8);
  EXPECT_EQ(check.worst.value_or(WrongElement()).expected, -7);
  EXPECT_TRUE(report.checks.at(1).ok());
  EXPECT_TRUE(report.checks.at(2).ok());
  EXPECT_EQ(report.checks.at(3).wrong, 8) << "an expected array is read before the launch changes it";
  EXPECT_EQ(report.changed, std::vector<std::string>{"x"});
  EXPECT_EQ(report.bytes_moved, 64);

  options.checks = {{"y", "1"}};
  EXPECT_TRUE(refuses([&] { kernel("add").run(eight, {x, 0, 1}, options); }, "the check of y: no array of that name"));
}

TEST_P(Isolation, ASweepGoesOnPastEachKindOfFailure) {
  const Array x = Array::zeros({8}, DType::f32);
  const SweepResult result =
      sweep(kernel("add"), {.size = "8"}, {{"x", x}, {"by", 1.0}},
            {{"at", {"2^44", "0.5", "0"}}, {"STEP", {"2", "1"}}, {"block", {"8"}}}, {.checks = {{"x", "1"}}});
  ASSERT_EQ(result.rows.size(), 6);
  EXPECT_TRUE(result.rows[1].fault);
  EXPECT_TRUE(result.rows[2].error);
  EXPECT_EQ(result.rows[4].report.checks.at(0).wrong, 8);
  EXPECT_EQ(result.rows[5].setting, (std::vector<std::string>{"0", "1", "8"}));
  EXPECT_EQ(result.best, 5);
  EXPECT_TRUE(contains(result.table(), "correct  <- best"));
  EXPECT_TRUE(same_bits(x, Array::zeros({8}, DType::f32)));
}

TEST(Sweeps, RefuseMistakesThatEverySettingShares) {
  const Kernel add = Kernel::from_source(kernels, "k.cl", {"add"});
  const auto refuses_sweep = [&](const std::vector<SweepAxis>& axes, const std::string& cause) {
    return refuses([&] { sweep(add, {.size = "8"}, {Array::zeros({8}, DType::f32), 0, 1}, axes); }, cause);
  };
  EXPECT_TRUE(refuses_sweep({{"STPE", {"1", "2"}}}, "never uses STPE"));
  EXPECT_TRUE(refuses_sweep({{"STEP", {}}}, "no values"));
  EXPECT_TRUE(refuses_sweep({{"STEP", {"1"}}, {"STEP", {"2"}}}, "swept twice"));
  EXPECT_TRUE(refuses_sweep({{"STEP", std::vector<std::string>(1001, "1")}}, "limited to 1000"));
}

TEST(Workers, NameWhatKeepsThemFromRunning) {
  const Folder folder;
  folder.write("size.h", "#define SIZE 1\n");
  folder.write("k.cl", "#include \"size.h\"\nkernel void k(global int* x) { *x = SIZE; }");
  const Kernel kernel(folder.path("k.cl"));
  const auto run = [&] { kernel.run({}, {Array::zeros({1}, DType::i32)}, {.isolated = true}); };
  folder.write("size.h", "#define SIZE 2\n");
  EXPECT_TRUE(refuses(run, "has changed since the kernel was read"));
  const ScopedSetting absent("worker", folder.path("absent"));
  EXPECT_TRUE(refuses(run, "absent to run the kernel: No such file"));
  const ScopedSetting mute("worker", "/bin/true");
  EXPECT_TRUE(refuses(run, "ended before the launch"));
}

}  // namespace
}  // namespace gridstride::testing
