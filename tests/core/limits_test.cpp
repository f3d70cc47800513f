// Little memory, few threads, interrupts and programs that never end.

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <set>
#include <thread>

#include "core/interrupt.hpp"
#include "core/memory_limit.hpp"
#include "core/parallel.hpp"
#include "core/process.hpp"
#include "gridstride/error.hpp"
#include "gridstride/histogram.hpp"
#include "gridstride/interrupt.hpp"
#include "gridstride/matmul.hpp"
#include "gridstride/settings.hpp"
#include "support/checks.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

class UnderAMemoryLimit : public ::testing::Test {
 protected:
  void SetUp() override {
    if (folder.shell("grep -q __asan_init $(command -v gridstride)").status == 0) {
      GTEST_SKIP() << "AddressSanitizer reserves terabytes of address space";
    }
  }

  Folder folder;
};

TEST_F(UnderAMemoryLimit, ManyThreadsLeaveRoomForTheWork) {
  const Outcome outcome = folder.shell(
      "ulimit -v 500000; GRIDSTRIDE_THREADS=64 timeout 100 gridstride histogram ones:f32:5e7 --bins 1 --range 0 2");
  EXPECT_EQ(outcome.out, "0\t50000000\n") << outcome.err;
}

TEST_F(UnderAMemoryLimit, JsonTakesNoMoreThanTheArray) {
  // As a tree, these values would take 320 MB.
  const Outcome outcome = folder.shell("ulimit -v 250000; gridstride map x x=ones:u8:2e7 --json | tail -c 7");
  EXPECT_EQ(outcome.out, ",1,1]}\n") << outcome.err;
}

TEST_F(UnderAMemoryLimit, ARefusalNamesIt) {
  for (const auto& [script, limit] :
       {std::pair{"ulimit -v 512000; gridstride show zeros:u8:6e8", "500 MiB of memory by ulimit -v"},
        {"ulimit -d 102400; gridstride show zeros:u8:6e8", "100 MiB of memory by ulimit -d"},
        {"ulimit -d 102400; gridstride show raw:u8:- < <(cat /dev/zero)", "100 MiB of memory by ulimit -d"}}) {
    const Outcome outcome = folder.shell(script);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(contains(outcome.err, fmt::format("this process is limited to {}", limit)));
  }
}

TEST(ControlGroups, LimitByTheLeastOfAnyAncestor) {
  const Folder folder;
  folder.write("job/step/memory.max", "max\n");
  folder.write("job/memory.max", "5000\n");
  folder.write("memory.max", "9000\n");
  folder.write("memory/old/memory.limit_in_bytes", "700\n");
  EXPECT_EQ(control_group_limit(folder.write("own", "0::/job/step\n"), folder.path()), 5000);
  EXPECT_EQ(control_group_limit(folder.write("own", "0::/\n"), folder.path()), 9000);
  EXPECT_EQ(control_group_limit(folder.write("own", "5:cpu:/job\n4:memory:/old\n"), folder.path()), 700);
  EXPECT_EQ(control_group_limit(folder.path("absent"), folder.path()), std::nullopt);
}

TEST(ThePoolDeathTest, WorksWhenTheSystemGivesItNoThread) {
  const auto count_with_no_threads = [] {
    alarm(100);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    const ScopedSetting threads("threads", "8");
    std::atomic<int> runs = 0;
    parallel_for(40, [&](std::int64_t, int worker) { runs += worker == 0 ? 1 : 0; });
    _exit(runs);
  };
  EXPECT_EXIT(count_with_no_threads(), ::testing::ExitedWithCode(40), "");
}

TEST(ThePool, GivesEachThreadOfALoopItsOwnNumber) {
  std::atomic<int> overlaps = 0;
  std::atomic<int> runs = 0;
  const auto loop = [&] {
    const ScopedSetting threads("threads", "4");
    for (int round = 0; round < 300; ++round) {
      std::vector<std::atomic<int>> inside(3);
      parallel_for(3, [&](std::int64_t, int worker) {
        overlaps += inside.at(worker)++;
        ++runs;
        --inside[worker];
      });
    }
  };
  std::thread other(loop);
  loop();
  other.join();
  EXPECT_EQ(overlaps, 0);
  EXPECT_EQ(runs, 1800);
}

void give_up() { throw Error(ErrorKind::argument, "interrupted"); }

TEST(AnInterrupt, IsAskedForOnTheCallersThreadAndEndsEveryTask) {
  const ScopedSetting threads("threads", "3");
  std::set<std::thread::id> askers;
  const ScopedInterruptCheck check([&] {
    askers.insert(std::this_thread::get_id());
    give_up();
  });
  std::atomic<int> started = 0;
  // The caller's own task ends, so it has to ask while it waits for the others.
  const auto endless = [&](std::int64_t, int worker) {
    for (++started; worker != 0 || started < 2; std::this_thread::yield()) check_interrupt();
  };
  EXPECT_TRUE(refuses([&] { parallel_for(3, endless); }, "interrupted"));
  EXPECT_EQ(askers, std::set{std::this_thread::get_id()});
}

TEST(AnInterrupt, EndsOperationsThatWouldTakeHours) {
  const ScopedInterruptCheck check(give_up);
  const Array samples = Array::zeros({}, DType::f32).broadcast_to({std::int64_t{1} << 44});
  const Array wide = Array::zeros({}, DType::f32).broadcast_to({8000, 8000});
  for (const char* count : {"1", "2"}) {
    const ScopedSetting threads("threads", count);
    for (const char* path : {"private", "direct"}) {
      const ScopedSetting forced("histogram_path", path);
      EXPECT_TRUE(refuses([&] { histogram(samples, {.range = Range{0, 1}}); }, "interrupted")) << path;
    }
    EXPECT_TRUE(refuses([&] { histogram(samples); }, "interrupted"));
    EXPECT_TRUE(refuses([&] { matmul(wide, wide); }, "interrupted"));
  }
}

TEST(AProgram, GetsItsInputAndGivesItsOutputs) {
  const ProgramResult result = run_program({"sh", "-c", "cat; echo oops >&2; exit 3"}, "text", 100);
  EXPECT_EQ(result.output + result.errors, "textoops\n");
  EXPECT_EQ(WEXITSTATUS(result.status), 3);
  EXPECT_EQ(run_program({"no-such-program"}, "", 100).start_error, ENOENT);
}

TEST(AProgram, IsStoppedAtItsLimitOrByAnInterrupt) {
  EXPECT_TRUE(run_program({"sleep", "1000"}, "", 0.05).timed_out);
  const ScopedInterruptCheck check(give_up);
  EXPECT_TRUE(refuses([] { run_program({"sleep", "1000"}, "", 1000); }, "interrupted"));
}

}  // namespace
}  // namespace gridstride::testing
