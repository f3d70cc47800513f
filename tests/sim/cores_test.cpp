#include <fmt/core.h>

#include <array>
#include <numeric>

#include "gridstride/settings.hpp"
#include "ptx_launch.hpp"
#include "support/property.hpp"

// Running on several cores, and rewriting unoptimised code, must change no result and no finding.
namespace gridstride::testing {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr int blocks = 32;
constexpr int threads = 64;

std::string kernel(const std::string& body) {
  return R"(.entry k(.param .u64 first, .param .u64 second) {
    .reg .b32 t, g, b, v, w, x;  .reg .b64 one, two, at;  .reg .pred p;  .shared .align 4 .b8 s[256];
    ld.param.u64 one, [first];  ld.param.u64 two, [second];
    mov.u32 t, %tid.x;  mov.u32 b, %ctaid.x;  mad.lo.u32 g, b, 64, t;  mad.lo.u32 v, g, 4099, 0x3f800000;
    )" + body +
         "\n}";
}

sim::Code decoded(const std::string& body) { return sim::decode(kernel(body), "k", sim::LineNumbers::of_ptx); }

struct Arrays {
  Arrays() {
    std::iota(first.begin(), first.end(), 0x3f000000);
    pass(launch, "first", first);
    pass(launch, "second", second);
  }
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;

  Words first = Words(std::size_t{blocks} * threads);
  Words second = first;
  sim::Launch launch{.grid = {blocks}, .block = {threads}, .timeout_seconds = 60};
};

/// Most threads keep to their own element, or their block's, so that many kernels are independent.
std::string random_step(Draw& draw) {
  const char* const index = draw.one_of({"mov.u32 x, g", "mov.u32 x, g", "mov.u32 x, g", "xor.b32 x, g, 33",
                                         "mov.u32 x, t", "and.b32 x, g, 0xfc0", "add.u32 x, g, 1"});
  const char* const access = draw.one_of({
      "ld.global.u32 w, [at]; add.u32 v, v, w",
      "ld.global.u8 w, [at+1]; add.u32 v, v, w",
      "st.global.u32 [at], v",
      "st.global.u8 [at+2], v",
      "red.global.add.u32 [at], v",
      "red.global.add.f32 [at], v",
      "atom.global.max.u32 w, [at], v",
      "atom.global.add.u32 w, [at], 3; add.u32 v, v, w",
      "and.b32 x, x, 63; mad.lo.u32 x, x, 4, s; st.shared.u32 [x], v",
      "and.b32 x, x, 63; mad.lo.u32 x, x, 4, s; ld.shared.u32 v, [x]",
      "bar.sync 0",
  });
  return fmt::format("{}; mad.wide.u32 at, x, 4, {}; {};\n", index, draw.one_of({"one", "two"}), access);
}

TEST(Cores, GiveTheResultsAndFindingsOfRunningInOrder) {
  int side_by_side = 0;
  int with_errors = 0;
  for_all(100, [&](Draw& draw) {
    std::string body;
    for (std::int64_t steps = draw.integer(1, 5); steps > 0; --steps) body += random_step(draw);
    const sim::Code code = decoded(body);
    sim::Code in_order = decoded(body);
    in_order.blocks_communicate = true;
    const bool starts_unset = draw.flag();
    const ScopedSetting cores("threads", draw.one_of({"1", "2", "5"}));

    Arrays wanted;
    Arrays got;
    wanted.launch.buffers[1].unset = got.launch.buffers[1].unset = starts_unset;
    const Explanation right = sim::explain(in_order, in_order, wanted.launch);
    const Explanation found = sim::explain(code, code, got.launch);
    with_errors += right.has_errors() ? 1 : 0;
    if (found.json() != right.json())
      return ::testing::AssertionFailure() << body << found.text() << "and not\n" << right.text();

    const sim::Outcome first = sim::run(in_order, wanted.launch);
    const sim::Outcome second = sim::run(code, got.launch);
    side_by_side += second.ran_in_order ? 0 : 1;
    return ::testing::AssertionResult(got.first == wanted.first && got.second == wanted.second &&
                                      first.faults.size() == second.faults.size())
           << body;
  });
  EXPECT_GT(side_by_side, 10);
  EXPECT_GT(with_errors, 10);
}

TEST(Cores, ShareAHistogramsAtomics) {
  const ScopedSetting cores("threads", "4");
  Arrays arrays;
  const sim::Outcome outcome =
      sim::run(decoded("mad.wide.u32 at, t, 4, two; atom.global.add.u32 w, [at], b;"), arrays.launch);
  EXPECT_FALSE(outcome.ran_in_order);
  EXPECT_EQ(Words(arrays.second.begin(), arrays.second.begin() + threads), Words(threads, blocks * (blocks - 1) / 2));
}

/// Straight code, guards, branches and short loops over a few registers and local variables.
std::string random_arithmetic(Draw& draw, int number) {
  const auto value = [&] { return draw.one_of({"v", "w", "x", "t", "3"}); };
  const char* const into = draw.one_of({"v", "w", "x"});
  const std::int64_t slot = 4 * draw.integer(0, 2);
  const std::string operation =
      fmt::format("{} {}, {}, {}", draw.one_of({"add.u32", "xor.b32", "mul.lo.u32"}), into, value(), value());
  const std::string step = draw.one_of({
      operation,
      fmt::format("mov.u32 {}, {}", into, value()),
      fmt::format("st.local.u32 [own+{}], {}", slot, value()),
      fmt::format("ld.local.{} {}, [own+{}]", draw.one_of({"u32", "u32", "s8"}), into, slot),
  });
  const std::string test = fmt::format("and.b32 g, {}, 1; setp.eq.u32 p, g, 0", value());
  return draw.one_of({
      step + ";\n",
      step + ";\n",
      fmt::format("{}; @p {};\n", test, step),
      fmt::format("{0}; @p bra L{2}; {1}; L{2}: {3};\n", test, step, number, operation),
      fmt::format("and.b32 b, t, 3; L{1}: {0}; {2}; sub.s32 b, b, 1; setp.gt.s32 p, b, 0; @p bra L{1};\n", step, number,
                  operation),
  });
}

TEST(Rewriting, KeepsTheResults) {
  int shortened = 0;
  for_all(150, [&](Draw& draw) {
    std::string body = ".local .align 4 .b8 own[12]; mov.u32 w, 5; mov.u32 x, t; st.local.u32 [own], t;\n";
    for (int steps = static_cast<int>(draw.integer(3, 14)); steps > 0; --steps) body += random_arithmetic(draw, steps);
    body += "mad.wide.u32 at, t, 16, one; st.global.u32 [at], v; st.global.u32 [at+4], w; st.global.u32 [at+8], x;";
    const sim::Code plain = decoded(body);
    // Only an unoptimised build is rewritten, and this section marks one.
    const sim::Code rewritten = sim::decode(kernel(body) + "\n.section .debug_info {} .section .debug_abbrev {}", "k",
                                            sim::LineNumbers::of_ptx);
    Arrays wanted;
    Arrays got;
    wanted.launch.grid = got.launch.grid = {1};
    shortened += rewritten.functions[0].instructions.size() < plain.functions[0].instructions.size() ? 1 : 0;
    sim::run(plain, wanted.launch);
    sim::run(rewritten, got.launch);
    return ::testing::AssertionResult(got.first == wanted.first) << body;
  });
  EXPECT_GT(shortened, 100);
}

}  // namespace
}  // namespace gridstride::testing
