#include "ops/map/launch_cache.hpp"

#include <utility>

#include "core/key.hpp"
#include "core/thread_cache.hpp"
#include "gridstride/settings.hpp"

namespace gridstride {
namespace {

struct EarlierCall {
  std::vector<int> input_positions;
  Shape shape;
  DType dtype;
  Device device;
  MapRelaunch relaunch;
};

/// Shared, because a caller's allocator may itself call `map`, and so empty the table under an entry in use.
using Table = ThreadCache<std::shared_ptr<const EarlierCall>>;

Table& table() {
  thread_local Table known;
  return known;
}

/// Writes all that planning looks at. Each part of any length starts with that length.
class KeyWriter {
 public:
  explicit KeyWriter(std::string& key) : key_(key) {}

  template <class... Plain>
  void values(const Plain&... plain) {
    append_bytes(key_, plain...);
  }

  void text(std::string_view text) {
    values(text.size());
    key_.append(text);
  }

  void extents(const Shape& extents) {
    text({reinterpret_cast<const char*>(extents.data()), extents.size() * sizeof(std::int64_t)});
  }

  void device(Device device) { values(reinterpret_cast<std::uintptr_t>(&device.runtime())); }

  void form(const Array& array) {
    values(array.dtype(), array.is_conjugated(), static_cast<char>(start_address(array) % max_map_pack_bytes));
    device(array.device());
    extents(array.shape());
    extents(array.strides());
  }

 private:
  std::string& key_;
};

}  // namespace

LaunchCache::LaunchCache(std::string_view expression, const std::vector<NamedArray>& inputs, const MapOptions& options)
    : inputs_(inputs), options_(options) {
  if (inputs.empty() || options.block || !inputs.front().array.device().runtime().capabilities().relaunches_map) return;
  key_.reserve(256);
  KeyWriter write(key_);
  write.text(expression);
  write.text(setting("map_path"));
  write.text(setting("map_index_bits"));
  write.values(inputs.size(), options.numbers.size(), options.dtype.has_value(), options.dtype.value_or(DType{}),
               options.shape.has_value(), options.device.has_value(), options.out.has_value());
  if (options.shape) write.extents(*options.shape);
  if (options.device) write.device(*options.device);
  if (options.out) write.form(*options.out);
  for (const auto& [name, array] : inputs) {
    write.text(name);
    write.form(array);
    if (options.out) write.values(array.overlaps(*options.out), start_address(array) == start_address(*options.out));
  }
  for (const auto& [name, value, dtype, imaginary] : options.numbers) {
    write.text(name);
    std::visit([&, kind = value.index()](auto number) { write.values(kind, number); }, value);
    write.values(dtype.has_value(), dtype.value_or(DType{}), imaginary.has_value(), imaginary.value_or(0));
  }
}

std::optional<Array> LaunchCache::relaunch() const {
  if (!applies()) return std::nullopt;
  const auto* const found = table().find(key_);
  if (found == nullptr) return std::nullopt;
  const std::shared_ptr<const EarlierCall> earlier = *found;
  const Queue queue{earlier->device, options_.stream};
  // New memory is always aligned, and overlaps nothing.
  Array out = options_.out ? *options_.out : queue.empty(earlier->shape, earlier->dtype);
  Arguments arrays;
  arrays.reserve(earlier->input_positions.size() + 3);
  for (const int position : earlier->input_positions) arrays.add(inputs_[position].array);
  arrays.add(out);
  earlier->relaunch(arrays, queue);
  return out;
}

void LaunchCache::insert(const expr::Expression& expression, const Array& out, MapRelaunch relaunch) {
  EarlierCall call{expression.input_positions, out.shape(), out.dtype(), out.device(), std::move(relaunch)};
  table().keep(std::exchange(key_, {}), std::make_shared<const EarlierCall>(std::move(call)));
}

}  // namespace gridstride
