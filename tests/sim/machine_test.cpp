#include <fmt/core.h>

#include <algorithm>
#include <cfenv>
#include <numeric>
#include <set>

#include "gridstride/error.hpp"
#include "ptx_launch.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

// The machine and its checks, against plain models, on PTX that the tests write.
namespace gridstride::testing {
namespace {

using Words = std::vector<std::uint32_t>;

/// A kernel `k` of one array. `body` finds it in `base`, the thread in `t`, and the thread of the grid in `g`.
std::string kernel(const std::string& body) {
  return R"(.entry k(.param .u64 data) {
    .reg .b32 t, g, b, n, v, w, x;  .reg .b64 base, at;  .reg .pred p, q;  .shared .align 16 .b8 s[16384];
    ld.param.u64 base, [data];  mov.u32 t, %tid.x;  mov.u32 b, %ctaid.x;  mov.u32 n, %ntid.x;  mad.lo.u32 g, b, n, t;
    )" + body +
         "\n}";
}

sim::Code decoded(const std::string& body) { return sim::decode(kernel(body), "k", sim::LineNumbers::of_ptx); }

sim::Launch launch_of(Words& data, int blocks, int threads) {
  sim::Launch launch{.grid = {blocks}, .block = {threads}, .timeout_seconds = 60};
  pass(launch, "data", data);
  return launch;
}

Explanation explained(const std::string& body, int blocks, int threads, std::size_t words = 8192) {
  Words data(words);
  const sim::Code code = decoded(body);
  return sim::explain(code, code, launch_of(data, blocks, threads));
}

bool finds(const Explanation& explanation, FindingKind kind) {
  return std::any_of(explanation.findings.begin(), explanation.findings.end(),
                     [&](const Finding& f) { return f.kind == kind; });
}

/// Thread `i`, if `i % every == 0`, touches element `(scale * i + shift) % size`.
struct Pattern {
  std::int64_t scale, shift, size, every;

  bool includes(std::int64_t i) const { return i % every == 0; }
  std::int64_t element(std::int64_t i) const { return (scale * i + shift) % size; }

  /// Leaves the guard in p, and the address in `at`.
  std::string address(bool shared, std::int64_t bytes) const {
    return fmt::format(
        "rem.u32 x, {0}, {1}; setp.eq.u32 p, x, 0; mad.lo.u32 x, {0}, {2}, {3}; rem.u32 x, x, {4};"
        "mov.u64 at, {5}; mad.wide.u32 at, x, {6}, at;\n",
        shared ? "t" : "g", every, scale, shift, size, shared ? "s" : "base", bytes);
  }
};

struct Step {
  enum Kind : std::uint8_t { read, write, barrier, warp_barrier } kind;
  Pattern pattern;
};

/// Compares every pair of accesses.
bool has_race(const std::vector<Step>& steps, bool shared, int blocks, int threads) {
  const auto races = [&](std::size_t a, std::size_t b, int i, int j) {
    const auto between = [&](Step::Kind kind) {
      return std::any_of(steps.begin() + a, steps.begin() + b, [&](const Step& step) { return step.kind == kind; });
    };
    if (i == j || !steps[a].pattern.includes(i) || !steps[b].pattern.includes(j)) return false;
    if (steps[a].pattern.element(i) != steps[b].pattern.element(j)) return false;
    if (i / threads != j / threads) return true;
    const bool same_warp = i % threads / 32 == j % threads / 32;
    return !between(Step::barrier) && (!same_warp || !between(Step::warp_barrier));
  };
  const int count = shared ? threads : blocks * threads;
  for (std::size_t a = 0; a < steps.size(); ++a) {
    for (std::size_t b = a; b < steps.size(); ++b) {
      if (std::max(steps[a].kind, steps[b].kind) != Step::write) continue;
      for (int pair = 0; pair < count * count; ++pair) {
        if (races(a, b, pair / count, pair % count)) return true;
      }
    }
  }
  return false;
}

TEST(Races, AreFoundExactlyWhenSomePairOfAccessesIsUnordered) {
  int racy = 0;
  for_all(300, [&](Draw& draw) {
    const bool shared = draw.flag();
    const int blocks = draw.one_of({1, 1, 2});
    const int threads = draw.one_of({8, 32, 40, 64});
    std::vector<Step> steps(draw.integer(2, 6));
    std::string body;
    for (Step& step : steps) {
      step = {static_cast<Step::Kind>(draw.integer(0, 3)),
              {draw.one_of({1, 1, 1, 0, 2}), draw.one_of({0, 0, 1, 32, 128}), 512, draw.one_of({1, 1, 2, 128})}};
      const char* space = shared ? "shared" : "global";
      // No two writes carry the same value, which would make their race a mere warning.
      const std::array texts{
          fmt::format("@p ld.{}.u32 v, [at];", space),
          fmt::format("mad.lo.u32 v, g, 8, {}; @p st.{}.u32 [at], v;", &step - steps.data() + 1, space),
          std::string("bar.sync 0;"), std::string("bar.warp.sync -1;")};
      body += step.pattern.address(shared, 4) + texts[step.kind] + "\n";
    }
    const bool wanted = has_race(steps, shared, blocks, threads);
    racy += wanted ? 1 : 0;
    if (finds(explained(body, blocks, threads, 512), FindingKind::race) == wanted) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << (wanted ? "missed" : "invented") << " a race in\n" << body;
  });
  EXPECT_GT(racy, 30);
}

TEST(Races, AreFoundExactlyWhenBlocksHoldDifferentLocks) {
  int racy = 0;
  for_all(100, [&](Draw& draw) {
    const int blocks = static_cast<int>(draw.integer(2, 6));
    const bool acquires = draw.flag();
    std::string body = "mov.u32 x, 0; mov.u32 w, 0;";
    std::set<std::int64_t> locks;
    int writers = 0;
    for (int block = 0; block < blocks; ++block) {
      const std::int64_t lock = draw.integer(1, 3);
      const bool writes = draw.flag();
      if (writes) locks.insert(lock);
      writers += writes ? 1 : 0;
      body += fmt::format("setp.eq.u32 p, b, {}; @p mov.u32 x, {}; @p mov.u32 w, {:d};", block, lock, writes);
    }
    body += fmt::format(R"(mad.wide.u32 at, x, 4, base;  setp.eq.u32 q, w, 1;  add.u32 g, g, 1;
      take: atom.{}.gpu.cas.b32 v, [at], 0, 1;  setp.ne.u32 p, v, 0;  @p bra take;
      @q st.global.u32 [base], g;  st.release.gpu.u32 [at], 0;)",
                        acquires ? "acquire" : "relaxed");
    const Explanation found = explained(body, blocks, 1, 4);
    racy += locks.size() > 1 ? 1 : 0;
    const bool warns_rightly =
        locks.size() > 1 || finds(found, FindingKind::missing_fence) == (writers > 1 && !acquires);
    return ::testing::AssertionResult(finds(found, FindingKind::race) == (locks.size() > 1) && warns_rightly) << body;
  });
  EXPECT_GT(racy, 10);
}

TEST(Counters, MatchCountingByHand) {
  for_all(200, [](Draw& draw) {
    const Pattern pattern{draw.integer(0, 70), draw.integer(0, 40), draw.one_of({7, 64, 1000}), draw.one_of({1, 1, 3})};
    const auto [bytes, type] = draw.one_of<std::pair<int, const char*>>(
        {{1, "u8 v"}, {4, "u32 v"}, {8, "v2.u32 {v, w}"}, {16, "v4.u32 {v, w, x, n}"}});
    std::set<std::int64_t> sectors;
    std::array<std::array<std::set<std::int64_t>, 32>, 4> words;  // by the part of the warp, and by bank
    for (int lane = 0; lane < 32; lane += static_cast<int>(pattern.every)) {
      for (std::int64_t byte = pattern.element(lane) * bytes, end = byte + bytes; byte < end; ++byte) {
        sectors.insert(byte / 32);
        words[lane * bytes / 128][byte / 4 % 32].insert(byte / 4);
      }
    }
    std::int64_t conflicts = 0;
    for (const auto& banks : words) {
      std::int64_t deepest = 1;
      for (const auto& bank : banks) deepest = std::max(deepest, std::ssize(bank));
      conflicts += deepest - 1;
    }
    const std::string body = fmt::format("{0} @p ld.global.{2}, [at]; {1} @p ld.shared.{2}, [at];",
                                         pattern.address(false, bytes), pattern.address(true, bytes), type);
    const Counters got = explained(body, 1, 32).counters;
    if (got.global_load_requests == 1 && got.global_load_sectors == std::ssize(sectors) &&
        got.shared_load_conflicts == conflicts) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << got.global_load_sectors << " sectors, " << got.shared_load_conflicts
                                         << " conflicts in\n"
                                         << body;
  });
}

TEST(Machine, ReconvergesWhateverOrderTheBlocksAreWrittenIn) {
  // The odd lanes' side lies after the exit, and they go round the loop by a branch of their own.
  const std::string body = R"(
    mov.u32 v, 0;  and.b32 x, t, 1;  setp.eq.u32 p, x, 1;  mad.wide.u32 at, t, 4, base;
    top:  ld.global.u32 w, [at];  add.u32 v, v, 1;  setp.lt.u32 q, v, 5;  @p bra odd;  @q bra top;
    join: st.global.u32 [at], v;  ret;
    odd:  @q bra top;  bra join;)";
  const Counters counters = explained(body, 1, 32).counters;
  EXPECT_EQ(counters.global_load_requests, 5);
  EXPECT_EQ(counters.global_store_requests, 1);
}

TEST(Machine, GivesTheResultOfRunningBlocksInOrderEvenWithARace) {
  Words data(1);
  const sim::Code code = decoded("ld.global.u32 v, [base]; mad.lo.u32 v, v, 31, b; st.global.u32 [base], v;");
  EXPECT_TRUE(sim::run(code, launch_of(data, 20000, 1)).faults.empty());
  std::uint32_t wanted = 0;
  for (std::uint32_t block = 0; block < 20000; ++block) wanted = wanted * 31 + block;
  EXPECT_EQ(data[0], wanted);
}

TEST(Machine, ReportsTheFaultOfTheEarliestBlock) {
  Words data(5000);
  const sim::Outcome outcome =
      sim::run(decoded("mad.wide.u32 at, g, 4, base; st.global.u32 [at], g;"), launch_of(data, 400, 32));
  ASSERT_EQ(outcome.faults.size(), 1U);
  EXPECT_EQ(outcome.faults[0].element, 5000);
  EXPECT_EQ(outcome.faults[0].thread, (ThreadId{{156, 0, 0}, {8, 0, 0}}));
}

TEST(Machine, LetsNoAddressReachTheProcess) {
  for_all(300, [](Draw& draw) {
    Words data(96, 7);
    sim::Launch launch = launch_of(data, 1, 32);
    launch.buffers[0].bytes = launch.buffers[0].bytes.subspan(128, 128);
    const std::string body =
        fmt::format(".local .align 8 .b8 own[16]; mov.u64 at, {}; add.u64 at, at, {}; mad.wide.s32 at, t, {}, at; {};",
                    draw.one_of({"base", "s", "own", "data", "0"}),
                    draw.bits() >> draw.integer(0, 63) << draw.integer(0, 50), draw.integer(-9, 9),
                    draw.one_of({"st.u8 [at], t", "st.v4.u32 [at], {t, t, t, t}", "st.shared.u64 [at], at",
                                 "atom.add.u32 v, [at], 1", "st.local.u32 [at-4], t"}));
    sim::run(decoded(body), launch);
    const bool intact =
        std::count(data.begin(), data.begin() + 32, 7) + std::count(data.begin() + 64, data.end(), 7) == 64;
    return intact ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << body;
  });
}

TEST(Machine, RunsOrRefusesDamagedPtx) {
  const std::string sound = R"(.global .u64 table[2] = {twice, 0};
    .func (.param .b32 out) twice(.param .b32 in) { .reg .b32 %r<3>; ld.param.b32 %r1, [in]; shl.b32 %r2, %r1, 1; st.param.b32 [out], %r2; ret; }
    )" + kernel(R"(.local .align 8 .b8 own[16]; st.local.v2.u32 [own+8], {t, g}; mov.u32 v, 0;
    again: { .param .b32 a; .param .b32 r; st.param.b32 [a], t; call.uni (r), twice, (a); ld.param.b32 w, [r]; }
    shfl.sync.bfly.b32 x|q, w, 1, 31, -1; bar.red.popc.u32 x, 0, !q; cvt.rzi.s32.f32 x, x; mov.b64 at, {x, w};
    add.u32 v, v, 1; setp.lt.u32 p, v, 3; @p bra again; atom.global.cas.b32 x, [base+4], v, w;)");
  int ran = 0;
  for_all(1500, [&](Draw& draw) {
    std::string text = sound;
    const std::string piece = sound.substr(draw.integer(0, std::ssize(sound) - 1), draw.integer(0, 6));
    text.replace(draw.integer(0, std::ssize(sound) - 1), draw.integer(0, 4), piece);
    Words data(8);
    sim::Launch launch = launch_of(data, 1, 40);
    launch.timeout_seconds = 0.01;
    try {
      const sim::Code code = sim::decode(text, "k");
      sim::explain(code, code, launch);
      ++ran;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::compile && error.kind() != ErrorKind::argument)
        return ::testing::AssertionFailure() << error.what();
    }
    return ::testing::AssertionSuccess();
  });
  EXPECT_GT(ran, 20);
}

TEST(Machine, RefusesWhatItCannotRunOnlyIfAThreadGetsThere) {
  const std::string body = "setp.gt.u32 p, t, 40;\n@p tcgen05.fence::before_thread_sync;";
  EXPECT_FALSE(explained(body, 1, 32).has_errors());
  EXPECT_TRUE(refuses([&] { explained(body, 1, 64); }, ":5: the simulator cannot run tcgen05.fence"));
  EXPECT_TRUE(refuses([&] { explained("add.unheard_of.u32 v, t, t;", 1, 1); }, "add.unheard_of.u32"));
}

TEST(Machine, FindsAProductsSumsUsedBeforeTheirWait) {
  const auto with = [](const char* wait) {
    return explained(fmt::format("mov.u32 x, s; bfe.u32 x, x, 4, 14; cvt.u64.u32 at, x; wgmma.fence.sync.aligned;"
                                 "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{v, w}}, at, at, 0, 1, 1, 0, 0;"
                                 "wgmma.commit_group.sync.aligned; mov.b32 n, v; {} add.u32 x, n, 1;",
                                 wait),
                     1, 128);
  };
  EXPECT_TRUE(finds(with("wgmma.wait_group.sync.aligned 1;"), FindingKind::race));
  EXPECT_FALSE(with("wgmma.wait_group.sync.aligned 0;").has_errors());
}

TEST(Machine, EndsAnEndlessLoopWithItsLine) {
  Words data(1);
  sim::Launch launch = launch_of(data, 4, 64);
  launch.timeout_seconds = 0.05;
  const sim::Outcome outcome =
      sim::run(decoded("\ntop: ld.volatile.u32 v, [base]; setp.eq.u32 p, v, 0; @p bra top;"), launch);
  ASSERT_EQ(outcome.faults.size(), 1U);
  EXPECT_EQ(outcome.faults[0].kind, FindingKind::timeout);
  EXPECT_EQ(outcome.faults[0].line, 5);
}

TEST(Machine, NeitherSeesNorChangesTheCallersRounding) {
  Words data(1);
  std::fesetround(FE_UPWARD);
  sim::run(decoded("add.rm.f32 w, 0f3F800000, 0f00000001; add.f32 v, w, 0f00000001; st.u32 [base], v;"),
           launch_of(data, 1, 1));
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(data[0], 0x3F800000U);
}

}  // namespace
}  // namespace gridstride::testing
