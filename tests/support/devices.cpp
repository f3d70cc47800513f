#include "support/devices.hpp"

#include <algorithm>

#include "backends/cuda/runtime/compiler.hpp"
#include "gridstride/error.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::testing {
namespace {

constexpr std::int64_t guard_bytes = 1024;
constexpr std::uint8_t guard_mark = 0xa5;

}  // namespace

void OnEachDevice::use(const std::string& backend) {
  const std::string required = setting("test_devices");
  if (!required.empty() && required.find(backend) == std::string::npos) {
    GTEST_SKIP() << "GRIDSTRIDE_TEST_DEVICES leaves out " << backend;
  }
  try {
    device_ = Device::find(backend);
  } catch (const Error& absent) {
    if (!required.empty()) FAIL() << absent.what();
    GTEST_SKIP() << absent.what();
  }
}

void WithNvrtc::SetUp() {
  if (setting("test_devices") == "cpu") GTEST_SKIP() << "GRIDSTRIDE_TEST_DEVICES leaves out cuda";
  try {
    cuda::compiler();
  } catch (const Error& absent) {
    GTEST_SKIP() << absent.what();
  }
}

::testing::AssertionResult compiles(const Program& program, int arch) {
  try {
    return ::testing::AssertionResult(!cuda::build(program, arch).empty());
  } catch (const Error& error) {
    return ::testing::AssertionFailure() << error.what();
  }
}

Guarded::Guarded(const Shape& shape, DType dtype, Device device) {
  const std::int64_t bytes = element_count(shape) * size_of(dtype);
  const Array marked = Array::empty({bytes + 2 * guard_bytes}, DType::u8);
  std::ranges::fill(marked.values<std::uint8_t>(), guard_mark);
  std::ranges::fill(marked.values<std::uint8_t>().subspan(guard_bytes, bytes), 0xff);
  whole_ = marked.to(device);
  array_ = whole_.slice(0, guard_bytes, guard_bytes + bytes).view(dtype).reshape(shape);
}

::testing::AssertionResult Guarded::guards_intact() const {
  for (const std::int64_t start : {std::int64_t{0}, whole_.size() - guard_bytes}) {
    const auto guard = whole_.slice(0, start, start + guard_bytes).to_vector<std::uint8_t>();
    if (std::ranges::count(guard, guard_mark) != guard_bytes) {
      return ::testing::AssertionFailure() << "something wrote " << (start == 0 ? "before" : "after") << " the output";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace gridstride::testing
