#include "core/device_choice.hpp"

#include <gtest/gtest.h>

#include "core/architectures.hpp"
#include "gridstride/gridstride.hpp"

namespace gridstride::testing {
namespace {

/// A GPU that only describes itself.
class DescribedGpu final : public Runtime {
 public:
  DescribedGpu(const Architecture& architecture, int units, Capabilities known = {}, bool has_compiler = true)
      : Runtime({.is_gpu = true, .memory_bytes = std::int64_t{16} << 30}, architecture.rated(known, units)),
        has_compiler_(has_compiler) {}

  bool can_compile() const override { return has_compiler_; }
  std::shared_ptr<Buffer> allocate(std::int64_t /*bytes*/, const Stream& /*stream*/) override { return nullptr; }
  void release_memory() override {}
  void upload(const void* /*host*/, const Array& /*into*/, const Stream& /*stream*/) override {}
  void download(const Array& /*from*/, void* /*host*/, const Stream& /*stream*/) override {}
  void copy(const Array& /*from*/, const Array& /*into*/, const Stream& /*stream*/) override {}
  void zero(const Array& /*array*/, const Stream& /*stream*/) override {}
  Stream create_stream() override { return {}; }
  void synchronize(const Stream& /*stream*/) override {}
  double time(const std::function<void()>& /*work*/, const Stream& /*stream*/) override { return 0; }

 private:
  bool has_compiler_;
};

class DeviceChoice : public ::testing::Test {
 protected:
  static Work product(std::int64_t side, DType dtype) {
    const Array matrix = Array::zeros({}, dtype).broadcast_to({side, side});
    return matmul_work(matrix, matrix);
  }
  static Runtime* soonest(const Work& work, const std::vector<Runtime*>& gpus) { return soonest_gpu(work, gpus); }

 private:
  const ScopedSetting threads_{"threads", "16"};
};

TEST_F(DeviceChoice, LeavesSmallWorkOnTheCpu) {
  EXPECT_FALSE(may_gain_from_gpu(product(1000, DType::f32)));
  EXPECT_TRUE(may_gain_from_gpu(product(16'000, DType::f32)));
}

TEST_F(DeviceChoice, TakesF64OnlyWhereItIsFast) {
  DescribedGpu rtx_3060(nvidia_architecture(86), 28);
  DescribedGpu a100(nvidia_architecture(80), 108);
  DescribedGpu arc(other_architecture("Intel(R) Arc(TM) A770 Graphics"), 512, {.f64 = Capabilities::F64::none});
  DescribedGpu mi250(other_architecture("gfx90a:sramecc+:xnack-"), 104);
  EXPECT_EQ(soonest(product(16'000, DType::f32), {&rtx_3060}), &rtx_3060);
  EXPECT_EQ(soonest(product(16'000, DType::f32), {&arc}), &arc);
  for (const DType dtype : {DType::f64, DType::i32}) {
    EXPECT_EQ(soonest(product(16'000, dtype), {&rtx_3060, &arc}), nullptr);
    EXPECT_EQ(soonest(product(16'000, dtype), {&rtx_3060, &a100}), &a100);
    EXPECT_EQ(soonest(product(16'000, dtype), {&arc, &mi250}), &mi250);
  }
  EXPECT_TRUE(summarize_map("sin(f64(x))", {{"x", Array::zeros({4}, DType::f32)}}).work.needs_f64);
  EXPECT_FALSE(summarize_map("sin(x)", {{"x", Array::zeros({4}, DType::f32)}}).work.needs_f64);
}

TEST_F(DeviceChoice, PassesOverAGpuThatCannotDoTheWork) {
  const Architecture& ada = nvidia_architecture(89);
  DescribedGpu small_arrays(ada, 128, {.largest_allocation = 1'000'000'000});
  DescribedGpu no_compiler(ada, 128, {}, false);
  DescribedGpu slower(ada, 24);
  EXPECT_EQ(soonest(product(15'000, DType::f32), {&slower, &small_arrays}), &small_arrays);
  EXPECT_EQ(soonest(product(16'000, DType::f32), {&small_arrays, &no_compiler, &slower}), &slower);
  EXPECT_EQ(soonest(product(40'000, DType::f32), {&slower}), nullptr);
}

TEST(Architectures, TruncateMoreBeforeHopper) {
  for (const int arch : {80, 86, 89}) EXPECT_FLOAT_EQ(nvidia_architecture(arch).truncation_bias, 1.68e-7F);
  for (const int arch : {90, 100, 120}) EXPECT_FLOAT_EQ(nvidia_architecture(arch).truncation_bias, 0.83e-7F);
}

}  // namespace
}  // namespace gridstride::testing
