#include "dlpack.hpp"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <array>
#include <optional>
#include <ranges>

#include "gridstride/error.hpp"

namespace gridstride::python {
namespace {

using Tensor = nb::dlpack::dltensor;
using Code = nb::dlpack::dtype_code;

// DLPack 1.3's structures, as far as nanobind does not declare them.

struct Version {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
};

struct Unversioned {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  Tensor tensor;
  void* context = nullptr;
  void (*release)(Unversioned*) = nullptr;
};

struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t copied = 2;

  Version version;
  void* context = nullptr;
  void (*release)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  Tensor tensor;
};

nb::dlpack::dtype encode(DType type) {
  constexpr std::array by_kind{Code::Bool, Code::Int, Code::UInt, Code::Float, Code::Complex};
  const Code code = type == DType::bf16 ? Code::Bfloat : by_kind[static_cast<std::size_t>(dtype_info(type).kind)];
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

DType decode(nb::dlpack::dtype given) {
  // The floats are near the end of the list, and the commonest.
  for (const DType type : all_dtypes | std::views::reverse) {
    if (encode(type) == given) return type;
  }
  throw Error(ErrorKind::type,
              fmt::format("an array holds a {}-bit type; the types are bool, integers, floats of 16 to 64 "
                          "bits, complex64 and complex128",
                          given.bits));
}

Device decode(nb::dlpack::device given) {
  switch (given.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return Device::cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return cuda_device(given.device_id);
    default:
      throw Error(ErrorKind::type,
                  fmt::format("an array is on a device of DLPack type {}, neither the CPU nor CUDA; move it to the CPU",
                              given.device_type));
  }
}

template <class Managed>
std::shared_ptr<Managed> own(Managed* managed) {
  return {managed, [](Managed* held) {
            if (held->release != nullptr) held->release(held);
          }};
}

Array wrap(const Tensor& tensor, std::shared_ptr<void> owner) {
  Strides strides = tensor.strides == nullptr ? Strides() : Strides(tensor.strides, tensor.strides + tensor.ndim);
  return Array::wrap(tensor.data == nullptr ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset,
                     Shape(tensor.shape, tensor.shape + tensor.ndim), decode(tensor.dtype), decode(tensor.device),
                     std::move(strides), std::move(owner));
}

View view_of(const std::shared_ptr<Versioned>& managed) {
  if (managed->version.major != Version().major) {
    throw Error(ErrorKind::type, fmt::format("an array came by DLPack {}, not 1", managed->version.major));
  }
  return {wrap(managed->tensor, managed), (managed->flags & (Versioned::read_only | Versioned::copied)) == 0};
}

/// Null if the capsule holds something else.
template <class Managed>
std::shared_ptr<Managed> consume(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::name) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  return own(managed);
}

/// Consumers refuse a null pointer even where there are no elements.
void* address_of(const Array& array) {
  alignas(64) static std::array<char, 8> nothing{};
  return array.size() == 0 && array.device().is_cpu() ? nothing.data() : array.data();
}

template <class Managed>
nb::object export_as(const Array& array) {
  struct Export {
    Array array;
    Managed managed;
  };
  auto exported = std::make_unique<Export>(Export{array, {}});
  const auto [device_type, index] = dlpack_device(array.device());
  Managed& managed = exported->managed;
  managed.tensor = {.data = address_of(array),
                    .device = {device_type, index},
                    .ndim = array.ndim(),
                    .dtype = encode(array.dtype()),
                    .shape = const_cast<std::int64_t*>(exported->array.shape().data()),
                    .strides = const_cast<std::int64_t*>(exported->array.strides().data())};
  managed.release = [](Managed* self) { delete static_cast<Export*>(self->context); };
  PyObject* const capsule = PyCapsule_New(&managed, Managed::name, [](PyObject* unused) { consume<Managed>(unused); });
  if (capsule == nullptr) throw nb::python_error();
  managed.context = exported.release();
  return nb::steal(capsule);
}

}  // namespace

View import_capsule(nb::handle capsule) {
  if (const auto managed = consume<Versioned>(capsule)) return view_of(managed);
  if (const auto managed = consume<Unversioned>(capsule)) return {wrap(managed->tensor, managed)};
  throw Error(ErrorKind::type, "__dlpack__ did not give a fresh DLPack capsule");
}

std::optional<View> import_plain_numpy(nb::handle value) {
  static const nb::handle array_class = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  static const nb::handle version = nb::make_tuple(Version().major, Version().minor).release();
  if (!value.type().is(array_class)) return std::nullopt;
  try {
    return import_capsule(value.attr("__dlpack__")(nb::arg("max_version") = version));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError)) throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the adapter mends it, or says what is wrong.
  }
  return std::nullopt;
}

struct ExchangeTable {
  Version version;
  const ExchangeTable* older;
  int (*allocate)(Tensor* prototype, void* versioned_out, void* context,
                  void (*report)(void*, const char*, const char*));
  int (*tensor_of)(void* object, void* versioned_out);
  void* object_of;
  void* borrow;
  int (*current_stream)(std::int32_t device_type, std::int32_t index, void** stream);
};

Exchange::Exchange(nb::handle array_class) {
  const nb::object capsule = array_class.attr("__dlpack_c_exchange_api__");
  table_ = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (table_ == nullptr) throw nb::python_error();
  while (table_ != nullptr && table_->version.major != Version().major) table_ = table_->older;
  if (table_ == nullptr) throw Error(ErrorKind::type, "an array's library no longer offers DLPack 1");
}

View Exchange::view(nb::handle array) const {
  Versioned* managed = nullptr;
  if (table_->tensor_of(array.ptr(), static_cast<void*>(&managed)) != 0) {
    nb::python_error cause;
    nb::raise_from(cause, PyExc_TypeError, "this %s has no plain memory to read", nb::inst_name(array).c_str());
  }
  return view_of(own(managed));
}

std::optional<Array> Exchange::allocate(Shape shape, DType dtype, Device device) const {
  const auto [device_type, index] = dlpack_device(device);
  Tensor prototype{.device = {device_type, index},
                   .ndim = static_cast<std::int32_t>(shape.size()),
                   .dtype = encode(dtype),
                   .shape = shape.data()};
  Versioned* managed = nullptr;
  if (table_->allocate(&prototype, static_cast<void*>(&managed), nullptr, [](void*, const char*, const char*) {}) != 0)
    return std::nullopt;
  return view_of(own(managed)).array;
}

Stream Exchange::current_stream(Device device) const {
  void* stream = nullptr;
  if (table_->current_stream(nb::device::cuda::value, device.info().index, &stream) != 0) throw nb::python_error();
  return stream;
}

nb::object export_capsule(const Array& array, bool versioned) {
  if (array.is_conjugated()) throw nb::buffer_error("DLPack cannot describe a conjugated view");
  return versioned ? export_as<Versioned>(array) : export_as<Unversioned>(array);
}

std::pair<int, int> dlpack_device(Device device) {
  if (device.is_cpu()) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, device.info().index};
}

Device cuda_device(int index) {
  thread_local std::optional<Device> last;
  if (!last || last->info().index != index) last = Device::find(fmt::format("cuda:{}", index));
  return *last;
}

}  // namespace gridstride::python
