#include "gridstride/interop.hpp"

#include "gridstride/error.hpp"
#include "gridstride/generate.hpp"
#include "gridstride/map.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"

namespace gridstride::testing {
namespace {

class Interop : public OnEachDevice {};
GRIDSTRIDE_ON_EACH_DEVICE(Interop);

TEST_P(Interop, AnEventOrdersOneStreamAfterAnother) {
  const Stream first = device().create_stream();
  const Stream second = device().create_stream();
  const Array x = Array::zeros({1 << 20}, DType::i32, device(), first);
  // The library orders its own arrays between streams, but not memory that is only wrapped.
  const Array wrapped = Array::wrap(x.native(), x.shape(), x.dtype(), device());
  for (int round = 0; round < 50; ++round) map("x + 1", {{"x", x}}, {.out = x, .stream = first});

  const Event added(device(), first);
  added.precede(second);
  EXPECT_EQ(wrapped.to_vector<std::int32_t>(second), std::vector<std::int32_t>(x.size(), 50));
  EXPECT_TRUE(added.has_happened());

  map("x + 1", {{"x", x}}, {.out = x, .stream = first});
  const Event last(device(), first);
  last.wait();
  EXPECT_TRUE(last.has_happened());
}

TEST_P(Interop, AnAllocatorServesItsDeviceWhileItLives) {
  const Array x = iota({4}, DType::f32).to(device());
  Array arena = Array::zeros({4}, DType::f32, device());
  {
    const ScopedAllocator scope(device(), [&](const Shape&, DType) { return arena; });
    EXPECT_EQ(map("x * 2", {{"x", x}}).buffer(), arena.buffer());
    EXPECT_TRUE(refuses([&] { Array::empty({5}, DType::f32, device()); }, "was asked for a contiguous f32 5"));
  }
  EXPECT_EQ(arena.to_vector<float>(), (std::vector<float>{0, 2, 4, 6}));
  EXPECT_NE(map("x * 2", {{"x", x}}).buffer(), arena.buffer());
}

}  // namespace
}  // namespace gridstride::testing
