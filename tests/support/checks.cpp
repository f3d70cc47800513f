#include "support/checks.hpp"

#include <cstring>

#include "core/layout.hpp"
#include "core/visit.hpp"
#include "gridstride/error.hpp"

namespace gridstride::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return AssertionSuccess();
  return AssertionFailure() << "'" << part << "' is not in:\n" << text;
}

AssertionResult refuses(const std::function<void()>& call, const std::string& cause) {
  try {
    call();
  } catch (const Error& error) {
    return contains(error.what(), cause);
  }
  return AssertionFailure() << "nothing was thrown";
}

AssertionResult same_bits(const Array& got, const Array& wanted) {
  if (describe(got) != describe(wanted)) return AssertionFailure() << describe(got) << ", not " << describe(wanted);
  // Strides are followed here, so that this check does not lean on the copy that it may be checking.
  const Array a = got.to(Device::cpu());
  const Array b = wanted.to(Device::cpu());
  if (a.size() == 0 || (a.is_contiguous() && b.is_contiguous() && std::memcmp(a.data(), b.data(), a.bytes()) == 0)) {
    return AssertionSuccess();
  }
  if (is_complex(a.dtype())) {
    const auto parts = [](const Array& z) { return (z.is_conjugated() ? z.contiguous() : z).view_as_real(); };
    return same_bits(parts(a), parts(b));
  }
  return visit(a.dtype(), [&]<class T>() {
    for (std::int64_t i = 0; i < a.size(); ++i) {
      const T* x = a.data<T>() + offset_of(i, a.shape(), a.strides());
      const T* y = b.data<T>() + offset_of(i, b.shape(), b.strides());
      if (std::memcmp(static_cast<const void*>(x), static_cast<const void*>(y), sizeof(T)) != 0) {
        return AssertionFailure() << format_index(i, a.shape()) << " is " << +widen(*x) << ", not " << +widen(*y);
      }
    }
    return AssertionSuccess();
  });
}

AssertionResult verified(const Verdict& verdict) {
  if (verdict.ok()) return AssertionSuccess();
  return AssertionFailure() << verdict.wrong << " elements are wrong; the first is " << verdict.first;
}

}  // namespace gridstride::testing
