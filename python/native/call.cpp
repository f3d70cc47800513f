#include "call.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "errors.hpp"

namespace gridstride::python {
namespace {

View view_of(nb::handle lent) { return nb::isinstance<View>(lent) ? nb::cast<View>(lent) : import_exchanged(lent); }

}  // namespace

Call::Call(nb::object library, const std::optional<std::string>& device)
    : library_(std::move(library)), is_automatic_(device == "auto") {
  if (device && !is_automatic_) asked_ = find_device(*device);
}

View Call::borrow(const char* name, nb::object lent) {
  View view = view_of(lent);
  if (!view.array.device().is_cpu()) {
    if (!first_on_gpu_) first_on_gpu_ = view.array;
    on_gpu_.append(std::move(lent));
    settle(name, view.array.device());
  }
  return view;
}

void Call::settle(const char* name, Device device) {
  if (home_ == device) return;
  if (home_) {
    throw Error(ErrorKind::argument, fmt::format("{} is on {} and {} is on {}; move them to one device", home_name_,
                                                 home_->id(), name, device.id()));
  }
  home_ = device;
  home_name_ = name;
  if (device.is_cpu()) return;
  if (asked_ && asked_ != device) {
    throw Error(ErrorKind::argument,
                fmt::format("{} is on {}, so the work cannot go to {}; device= sends only host arrays", name,
                            device.id(), asked_->id()));
  }
  const nb::object first = on_gpu_[0];
  stream_ = nb::isinstance<View>(first)
                ? reinterpret_cast<void*>(nb::cast<std::uintptr_t>(library_.attr("stream")(device.info().index)))
                : exchanged_stream(first, device);
  allocates_ = library_.attr("allocates").is(Py_True);
  shares_stream_ = library_.attr("shares_stream").is(Py_True);
}

Array Call::take_anywhere(const char* name, nb::handle value, bool writes) {
  View view = borrow(name, writes ? library_.attr("lend_output")(name, value) : library_.attr("lend")(name, value));
  if (writes && !view.writable) throw Error(ErrorKind::argument, fmt::format("{} is read-only", name));
  return std::move(view.array);
}

Array Call::take(const char* name, nb::handle value) {
  Array array = take_anywhere(name, value, false);
  if (array.ndim() > 0) settle(name, array.device());
  return array;
}

Array Call::take_output(const char* name, nb::handle value) {
  Array array = take_anywhere(name, value, true);
  settle(name, array.device());
  return array;
}

Array Call::allocate(const Shape& shape, DType dtype) {
  const nb::gil_scoped_acquire acquired;
  // Scratch that the operation has let go of can serve its next step.
  if (shares_stream_)
    std::erase_if(allocations_, [](const Allocation& old) { return old.array.buffer().use_count() == 1; });
  try {
    const nb::object first = on_gpu_[0];
    const bool is_lent_as_view = nb::isinstance<View>(first);
    const bool is_alike = !is_lent_as_view && first_on_gpu_->shape() == shape && first_on_gpu_->dtype() == dtype &&
                          first_on_gpu_->is_contiguous();
    const nb::object made =
        is_alike ? library_.attr("empty_like")(first) : library_.attr("empty")(first, tuple_of(shape), name_of(dtype));
    const nb::object lent = is_lent_as_view ? library_.attr("lend")("a result", made) : made;
    if (!shares_stream_) on_gpu_.append(lent);
    Array array = view_of(lent).array;
    // A library that lacks the type gives bytes.
    if (array.dtype() != dtype) array = array.view(dtype).reshape(shape);
    return allocations_.emplace_back(Allocation{made, std::move(array)}).array;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refusal_ = std::current_exception();
    throw Error(ErrorKind::memory, "the array library gave no memory");
  }
}

void Call::finish() {
  if (home().is_cpu()) return;
  library_.attr("hold")(on_gpu_, home().info().index, reinterpret_cast<std::uintptr_t>(stream_.native()));
}

nb::object Call::give(const Array& result) {
  for (const auto& [object, whole] : allocations_) {
    if (!shares_stream_ || whole.buffer() != result.buffer() || whole.dtype() != result.dtype()) continue;
    if (whole.shape() == result.shape()) return object;
    const std::int64_t first = (result.byte_offset() - whole.byte_offset()) / size_of(whole.dtype());
    return library_.attr("part")(object, first, tuple_of(result.shape()), tuple_of(result.strides()));
  }
  if (result.size() == 0 && allocates_)
    return library_.attr("empty")(on_gpu_[0], tuple_of(result.shape()), name_of(result.dtype()));
  return library_.attr("adopt")(View{result, true, stream_});
}

Device find_device(std::string_view id) {
  return naming_absent_devices([&] {
    const nb::gil_scoped_release released;
    return Device::find(id);
  });
}

nb::handle name_of(DType type) {
  static const auto names = [] {
    std::array<nb::handle, all_dtypes.size()> all;
    for (const DType each : all_dtypes) {
      const char* family = each == DType::bf16       ? "bfloat"
                           : is_float(each)          ? "float"
                           : is_signed_integer(each) ? "int"
                                                     : "uint";
      const std::string name = each == DType::boolean ? "bool" : fmt::format("{}{}", family, 8 * size_of(each));
      all[static_cast<std::size_t>(each)] = PyUnicode_InternFromString(name.c_str());
    }
    return all;
  }();
  return names[static_cast<std::size_t>(type)];
}

nb::tuple tuple_of(const Shape& shape) {
  auto extents = nb::steal<nb::tuple>(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t axis = 0; axis < std::ssize(shape); ++axis) {
    PyTuple_SetItem(extents.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  }
  return extents;
}

}  // namespace gridstride::python
