#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>

#include "backends/cuda/runtime/compiler.hpp"
#include "backends/opencl/runtime/launch.hpp"
#include "core/disk_cache.hpp"
#include "core/parallel.hpp"
#include "gridstride/gridstride.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

class Devices : public OnEachDevice {};
GRIDSTRIDE_ON_EACH_DEVICE(Devices);

TEST_P(Devices, ServeSeveralThreadsEachOnItsOwnStream) {
  const Array x = iota({100'000}, DType::i32).to(device());
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      const Stream stream = device().create_stream();
      Array sum = x;
      for (int round = 0; round < 20; ++round) sum = map("a + b", {{"a", sum}, {"b", x}}, {.stream = stream});
      right += sum.to_vector<int>(stream).back() == 21 * 99'999 ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(right, 4);
}

TEST_P(Devices, TimeEachRunAfterItsPreparation) {
  int runs = 0;
  int preparations = 0;
  const Timing timing = measure(device(), [&] { Array::zeros({1 << 20}, DType::u8, device()), ++runs; },
                                {.min_runs = 5, .max_runs = 5, .before = [&] { ++preparations; }});
  EXPECT_EQ(timing.runs, 5);
  EXPECT_EQ(runs, 6);
  EXPECT_EQ(preparations, 6);
  EXPECT_GT(timing.least, 0);
  EXPECT_LE(timing.least, timing.median);
}

TEST(FindingDevices, NeverSwapsOneForAnother) {
  EXPECT_TRUE(refuses([] { Device::find("cpu:1"); }, "the last one is cpu"));
  EXPECT_TRUE(refuses([] { Device::find("cuda:99"); }, "cuda:99 is absent"));
  for (const char* bad : {"gpu", "cuda:", "cuda:-1", ""})
    EXPECT_TRUE(refuses([&] { Device::find(bad); }, "is not a device"));
}

TEST(TheCommand, StartsWithNoDriverAndSaysWhy) {
  const Folder folder;
  const std::string bare = "export OCL_ICD_VENDORS=$PWD CUDA_VISIBLE_DEVICES=; unset OCL_ICD_FILENAMES; ";
  const Outcome listed = folder.shell(bare + "gridstride devices");
  EXPECT_EQ(listed.status, 0);
  EXPECT_TRUE(contains(listed.out, "cuda      absent: "));
  EXPECT_TRUE(contains(listed.out, "opencl    absent: no OpenCL platform"));
  const Outcome refused = folder.shell(bare + "gridstride matmul ones:f32:2 ones:f32:2 --device opencl");
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(contains(refused.err, "pocl-opencl-icd"));
}

TEST(TheCommand, LoadsNoDriverForASmallJob) {
  const Outcome done =
      Folder().shell("LD_DEBUG=libs gridstride matmul ones:f32:100x100 ones:f32:100x100 --json -o c.npy");
  EXPECT_TRUE(contains(done.out, "\"device\":\"cpu\""));
  EXPECT_TRUE(contains(done.err, "libgridstride"));
  for (const char* driver : {"libcuda", "libpocl", "libnvidia"})
    EXPECT_EQ(done.err.find(driver), std::string::npos) << driver;
}

TEST(TheCommand, EndsEachMistakeWithStatusTwoAndTheCause) {
  for (const auto& [script, cause] : std::vector<std::pair<std::string, std::string>>{
           {"gridstride multiply", "'multiply' is not a command"},
           {"gridstride devices --fast", "--fast"},
           {"gridstride matmul ones:f32:2", "B is required"},
           {"gridstride matmul ones:f32:2 ones:f32:2 --seed many", "--seed takes a whole number"},
           {"gridstride matmul ones:f32:1e7x1 ones:f32:1x1e7 --device cpu", "too little memory"},
           {"gridstride matmul ones:f32:2 ones:f32:2 >/dev/full", "No space left"},
           {"GRIDSTRIDE_THREADS=0 gridstride devices", "GRIDSTRIDE_THREADS"}}) {
    const Outcome done = Folder().shell(script);
    EXPECT_EQ(done.status, 2) << script;
    EXPECT_TRUE(contains(done.err, cause));
  }
}

TEST(ThePool, RunsEachTaskOnceAndPassesOnAFailure) {
  const ScopedSetting threads("threads", "3");
  std::vector<std::atomic<int>> runs(1000);
  parallel_for(100, [&](std::int64_t outer, int) {
    parallel_for(10, [&](std::int64_t inner, int) { ++runs[outer * 10 + inner]; });
  });
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), 1000);
  const auto fail_once = [](std::int64_t task, int) {
    if (task == 50) throw Error(ErrorKind::argument, "task 50");
  };
  EXPECT_TRUE(refuses([&] { parallel_for(100, fail_once); }, "task 50"));
}

TEST(ThePool, WorksInAForkedChild) {
  const ScopedSetting threads("threads", "2");
  std::atomic<int> runs = 0;
  parallel_for(8, [&](std::int64_t, int) { ++runs; });
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    parallel_for(8, [&](std::int64_t, int) { ++runs; });
    _exit(runs);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 16);
}

TEST(Settings, MayEndInAnyOrder) {
  std::list<ScopedSetting> settings;
  settings.emplace_back("colour", "red");
  settings.emplace_back("colour", "green");
  settings.pop_front();
  EXPECT_EQ(setting("colour"), "green");
  settings.clear();
  EXPECT_EQ(setting("colour"), "");
}

TEST(TheDiskCache, BuildsOnceAndRebuildsWhatIsDamaged) {
  const Folder folder;
  const ScopedSetting place("cache_dir", folder.path("cache"));
  int builds = 0;
  const auto build = [&] { return "code " + std::to_string(++builds); };
  EXPECT_EQ(CacheEntry({"ab", "c"}).read_or_build(build), "code 1");
  EXPECT_EQ(CacheEntry({"ab", "c"}).read_or_build(build), "code 1");
  EXPECT_EQ(CacheEntry({"a", "bc"}).read_or_build(build), "code 2");
  folder.shell("truncate --size -1 cache/*");
  EXPECT_EQ(CacheEntry({"ab", "c"}).read_or_build(build), "code 3");
  EXPECT_EQ(CacheEntry({"ab", "c"}).read_or_build(build), "code 3");

  const ScopedSetting unwritable("cache_dir", folder.write("file", "") + "/below");
  EXPECT_EQ(CacheEntry({"ab", "c"}).read_or_build(build), "code 4");
}

TEST(TheDiskCache, TakesNoEntryForAnother) {
  const Folder folder;
  const ScopedSetting place("cache_dir", folder.path("cache"));
  CacheEntry({"add"}).write("adds");
  folder.shell("mv cache/* add");
  CacheEntry({"scale"}).write("scales");
  ASSERT_EQ(folder.shell("cp add cache/*").status, 0);
  EXPECT_EQ(CacheEntry({"scale"}).read(), std::nullopt);
}

using CudaBuilds = WithNvrtc;

TEST_F(CudaBuilds, FailWithTheLog) {
  const Program broken{"backends/cuda/matmul/kernels/plain.cu", {{"REAL", "no_such_type"}}};
  EXPECT_TRUE(
      refuses([&] { cuda::build(broken, 80); }, "nvrtcCompileProgram failed on backends/cuda/matmul/kernels/plain.cu"));
  EXPECT_TRUE(refuses([&] { cuda::build(broken, 80); }, "no_such_type"));
}

class OpenclBuilds : public OnEachDevice {};
GRIDSTRIDE_ON_DEVICES(OpenclBuilds, "opencl");

TEST_P(OpenclBuilds, FailWithTheLog) {
  EXPECT_TRUE(refuses(
      [&] {
        opencl::function(device(), {"backends/opencl/matmul/kernels/plain.cl", {{"REAL", "no_such_type"}}},
                         "matmul_dot");
      },
      "no_such_type"));
}

}  // namespace
}  // namespace gridstride::testing
