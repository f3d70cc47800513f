// The simulated device, without the libraries that lead programs to it. test_programs.py tries those.

#include "sim/device/device.hpp"

#include <gtest/gtest.h>

#include <set>

#include "sim/device/fat_binary.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using sim::Address;
using Kind = sim::Allocation::Kind;

constexpr const char* increment_ptx = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .entry increment(.param .u64 pointer) {
  .reg .b32 %r<3>;
  .reg .b64 %rd<3>;
  .loc 1 7 0
  griddepcontrol.wait;
  ld.param.u64 %rd0, [pointer];
  mov.u32 %r0, %tid.x;
  mad.wide.u32 %rd1, %r0, 4, %rd0;
  ld.global.u32 %r1, [%rd1];
  add.u32 %r2, %r1, 1;
  st.global.u32 [%rd1], %r2;
  ret;
}
.file 1 "<b>.cu"
)";

sim::Fill zeros(Address address, std::int64_t bytes) { return {{address}, {bytes}, {std::byte{}}}; }

TEST(ByteSet, AgreesWithASetOfEachByte) {
  for_all(200, [](Draw& draw) {
    constexpr std::int64_t size = 10000;
    sim::ByteSet set;
    std::vector<bool> plain(size);
    const auto any_run = [&] {
      const std::int64_t begin = draw.integer(0, size - 1);
      return sim::Run{begin, std::min(size, begin + draw.integer(1, draw.one_of({4, 100, 6000})))};
    };
    for (int step = 0; step < 12; ++step) {
      const sim::Run run = any_run();
      const bool inserts = draw.integer(0, 2) > 0;
      inserts ? set.insert(run) : set.erase(run);
      std::fill(plain.begin() + run.begin, plain.begin() + run.end, inserts);
      const sim::Run asked = any_run();
      sim::Runs expected;
      for (std::int64_t byte = asked.begin; byte < asked.end; ++byte) {
        if (plain[byte]) expected.push_back({byte, byte + 1});
      }
      if (set.runs(asked) != sim::normalised(expected) || set.has_any(asked) == expected.empty())
        return ::testing::AssertionFailure() << "at step " << step;
    }
    return ::testing::AssertionSuccess();
  });
}

/// Streams fill one word and wait for each other at random. A race is two fills with no path between them.
TEST(SimulatedDevice, FindsARaceExactlyWhenNothingOrdersTheWork) {
  for_all(200, [](Draw& draw) {
    sim::Device device({});
    const Address word = device.allocate(Kind::device, 4);
    const std::array streams{&device.default_stream, &device.create_stream(true), &device.create_stream(true),
                             &device.create_stream(false)};
    std::array<std::set<int>, 4> seen;
    std::set<int> host;
    const auto catch_up = [&](std::int64_t stream) {
      seen[stream].insert(host.begin(), host.end());
      for (int other = 0; other < 3 && stream < 3; ++other) {
        if (other != stream && (other == 0 || stream == 0)) seen[stream].insert(seen[other].begin(), seen[other].end());
      }
    };
    bool races = false;
    for (int step = 0, fills = 0; step < 8; ++step) {
      const std::int64_t stream = draw.integer(0, 3);
      const std::int64_t action = draw.integer(0, 2);
      catch_up(stream);
      if (action == 0) {
        device.enqueue(*streams[stream], {zeros(word, 4)});
        races |= std::ssize(seen[stream]) != fills;
        seen[stream].insert(fills++);
        continue;
      }
      sim::Event event;
      device.record(event, *streams[stream]);
      const std::int64_t waiter = draw.integer(0, 3);
      action == 1 ? device.synchronise(event) : device.wait(*streams[waiter], event);
      (action == 1 ? host : seen[waiter]).insert(seen[stream].begin(), seen[stream].end());
    }
    return ::testing::AssertionResult(races != device.report.findings.empty())
           << "a race was " << (races ? "missed" : "invented");
  });
}

TEST(SimulatedDevice, KeepsMemoryBetweenLaunchesAndReportsInEveryForm) {
  sim::Device device({});
  device.caller = sim::site_at("host.cpp", 20);
  sim::Entry& entry = *device.load({increment_ptx}).entry("increment");
  Address values = device.allocate(Kind::device, 16);
  device.fill(device.default_stream, zeros(values, 16), false);
  void* const argument = &values;
  for (const int threads : {4, 5, 5})
    device.enqueue(device.default_stream, {sim::Device::call_of(entry, {1}, {threads}, 0, &argument)});
  std::array<int, 4> host{};
  device.copy(device.default_stream, {{reinterpret_cast<Address>(host.data())}, {values}, {16}}, false);
  EXPECT_EQ(host, (std::array{3, 3, 3, 3}));

  device.report_leaks();
  const ProgramReport& report = device.report;
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_EQ(std::tuple(report.findings[0].kind, report.findings[0].line, report.findings[0].times),
            std::tuple(FindingKind::out_of_bounds, 7, 2));
  EXPECT_EQ(report.findings[1].kind, FindingKind::leak);
  EXPECT_EQ(ProgramReport::from_json(report.json()).json(), report.json());
  EXPECT_NE(report.text().find("host.cpp:20: kernel increment was launched here"), std::string::npos);
  EXPECT_NE(report.sarif().find("%3Cb%3E.cu"), std::string::npos);
  EXPECT_EQ(report.html().find("<b>.cu"), std::string::npos);
  EXPECT_THROW(ProgramReport::from_json("{}"), Error);
}

TEST(SimulatedDevice, UsesAddressesAgainOnlyWhenTheyRunOut) {
  sim::Device device({});
  const Address kept = device.allocate(Kind::device, 4);
  std::set<Address> given;
  for (int round = 0; round < 1000; ++round) {
    const Address address = device.allocate(Kind::device, 16 * gib);
    EXPECT_TRUE(given.insert(address).second || round > 100);
    device.free(address, false);
  }
  ASSERT_NE(device.holder_of(kept), nullptr);
  EXPECT_EQ(device.holder_of(kept)->bytes, 4);
  EXPECT_THROW(device.allocate(Kind::device, 81 * gib), sim::CallFailed);
}

TEST(SimulatedDevice, NamesMemoryAfterTheLineThatAllocatesIt) {
  constexpr std::pair<const char*, const char*> lines[] = {
      {"  CHECK(cudaMalloc((void**)&d_x, n * sizeof(float)));", "d_x"},
      {"err = cudaMallocManaged(&plan->data, bytes);", "plan->data"},
      {"cl_mem in = clCreateBuffer(context, flags, bytes, &host[0], &status);", "in"},
      {"    self.out = cuda.device_array(n, dtype=float)", "self.out"},
      {"a, b = to_device(x), to_device(y)", "buffer"},
      {"cudaMalloc(&a, n); cudaMalloc(&b, n);", "buffer"},
      {"err = cudaMalloc(pointer, bytes);", "buffer"},
      {"thrust::device_vector<int> v(100);", "v"},
      {"s = stream(); m = managed_array(9)", "buffer"},
      {"=", "buffer"},
      {"", "buffer"}};
  for (const auto& [line, name] : lines) EXPECT_EQ(sim::variable_on(line), name) << line;
}

TEST(SimulatedDevice, RefusesADamagedFatBinary) {
  std::array<std::uint64_t, 12> image{0x00100001ba55ed50, 80, 0x0000004001010001, 1000};
  EXPECT_THROW(sim::ptx_in_image(image.data(), 90), sim::CallFailed);
  EXPECT_TRUE(sim::ptx_in_image("\177ELF", 90).empty());
}

}  // namespace
}  // namespace gridstride::testing
