#include "core/arguments.hpp"

namespace gridstride {

void Arguments::add_bytes(const void* value, std::int64_t bytes) {
  constexpr std::size_t usual_bytes = 512;
  values_.reserve(usual_bytes);
  entries_.push_back({Entry::Kind::value, nullptr, std::ssize(values_), bytes});
  const auto* first = static_cast<const std::byte*>(value);
  values_.insert(values_.end(), first, first + bytes);
}

}  // namespace gridstride
