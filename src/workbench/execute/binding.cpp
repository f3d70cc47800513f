#include "workbench/execute/binding.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/fail.hpp"
#include "core/visit.hpp"
#include "workbench/execute/texture_arguments.hpp"
#include "workbench/parse/scope.hpp"

namespace gridstride::workbench {
namespace {

using Kind = Parameter::Kind;
using Numbers = std::vector<long double>;

[[noreturn]] void refuse(const Signature& signature, const std::string& why, ErrorKind kind = ErrorKind::argument) {
  fail(kind, "{}\n  {}", why, signature.text);
}

/// Stores `number` as `dtype`, unless that would change it by more than rounding.
bool store(long double number, DType dtype, std::byte* into) {
  return visit(dtype, [&]<class T>() {
    T value{};
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (number != std::trunc(number) || number < Limits::lowest() || number > Limits::max()) return false;
      value = static_cast<T>(number);
    } else {
      value = static_cast<T>(static_cast<double>(number));
      if (std::isinf(widen(value)) && !std::isinf(number)) return false;
    }
    std::memcpy(into, &value, sizeof value);
    return true;
  });
}

class Binder {
 public:
  explicit Binder(const Source& source) : source_(source) {
    for (const std::int64_t bytes : source.parameter_bytes) binding_.packed.push_back({std::vector<std::byte>(bytes)});
  }

  Binding take() { return std::move(binding_); }

  void add(const Parameter& parameter, const Placement& place, const KernelArgument& argument) {
    if (parameter.kind == Kind::variable) return add_variable(parameter, argument);
    PackedArgument& packed = binding_.packed[place.position];
    const Array* array = std::get_if<Array>(&argument.value);
    if (parameter.kind == Kind::local) {
      packed.local_bytes = local_bytes(parameter, argument);
    } else if (parameter.kind == Kind::value) {
      store_numbers(parameter, argument, &packed.bytes[place.offset]);
    } else if (array != nullptr) {
      check_elements(parameter, *array);
      packed.addresses.push_back({place.offset, binding_.arrays.size()});
      binding_.arrays.push_back({parameter, *array, argument.unwritten});
    } else if (source_.language == Language::ptx && !parameter.dtype) {
      store_numbers({.name = parameter.name, .type = parameter.type, .dtype = DType::i64}, argument,
                    packed.bytes.data());
    } else if (const auto* text = std::get_if<std::string>(&argument.value); text == nullptr || *text != "null") {
      refuse(source_.signature,
             fmt::format("{0} is {1}, so it takes an array, such as {0}=zeros:{2}:1024 or {0}=FILE.npy", parameter.name,
                         parameter.type, to_string(parameter.dtype.value_or(DType::u8))));
    }
  }

  /// `mode` is the argument that holds a texture's words, and a sampler's is `given`. Either may be null.
  void add_handle(const Parameter& parameter, const Placement& place, const KernelArgument* given,
                  const KernelArgument* mode) {
    PackedArgument& packed = binding_.packed[place.position];
    const KernelArgument* const words = place.handle == Handle::sampler ? given : mode;
    const std::string* const text = words != nullptr ? std::get_if<std::string>(&words->value) : nullptr;
    // What is not text is refused as an unknown word.
    const std::string how = text != nullptr ? *text : words != nullptr ? "a number or an array" : "";
    if (place.handle == Handle::sampler) {
      packed.sampler = sampler_from(parameter.name, how);
      return;
    }
    const Array* const array = std::get_if<Array>(&given->value);
    if (array == nullptr) {
      refuse(source_.signature,
             fmt::format("{0} is {1}, so it takes an array, such as {0}=random:f32:64x64 or {0}=FILE.npy",
                         parameter.name, parameter.type));
    }
    packed.addresses.push_back(
        {place.offset, binding_.arrays.size(), texture_from(source_, parameter.name, place.handle, *array, how)});
    binding_.arrays.push_back({parameter, *array, given->unwritten});
  }

 private:
  Numbers numbers_of(const Parameter& parameter, const KernelArgument& argument) const {
    if (const auto* number = std::get_if<std::int64_t>(&argument.value)) return {static_cast<long double>(*number)};
    if (const auto* number = std::get_if<std::uint64_t>(&argument.value)) return {static_cast<long double>(*number)};
    if (const auto* number = std::get_if<double>(&argument.value)) return {*number};
    if (const auto* array = std::get_if<Array>(&argument.value)) {
      if (array->size() != parameter.count) {
        refuse(source_.signature, fmt::format("{} is {}, so it takes a number, not an array of {}", parameter.name,
                                              parameter.type, describe(*array)));
      }
      const auto values = array->to_vector<double>();
      return {values.begin(), values.end()};
    }
    Numbers numbers;
    const Tokens tokens = tokenize(std::get<std::string>(argument.value));
    try {
      for (const TokenSpan part : split(tokens, ",")) {
        // Whoever writes 1/3 for a float means a third.
        const bool wants_fraction = parameter.dtype && is_float(*parameter.dtype) && peek(part, 1) == "/";
        numbers.push_back(source_.scope->evaluate((wants_fraction ? "1.0*" : "") + spell(part)).value);
      }
    } catch (const Error& error) {
      refuse(source_.signature,
             fmt::format("{} is {}, so it takes a number: {}", parameter.name, parameter.type, error.what()));
    }
    return numbers;
  }

  void store_numbers(const Parameter& parameter, const KernelArgument& argument, std::byte* into) const {
    const Numbers numbers = numbers_of(parameter, argument);
    if (std::ssize(numbers) != parameter.count) {
      refuse(source_.signature,
             fmt::format("{} is {}, so it takes {} {}, not {}", parameter.name, parameter.type, parameter.count,
                         parameter.count == 1 ? "number" : "numbers with commas between", numbers.size()));
    }
    for (const long double number : numbers) {
      if (!store(number, *parameter.dtype, into)) {
        refuse(source_.signature,
               fmt::format("{} is {} ({}), which cannot hold {:.15g}", parameter.name, parameter.type,
                           to_string(*parameter.dtype), static_cast<double>(number)));
      }
      into += size_of(*parameter.dtype);
    }
  }

  std::int64_t local_bytes(const Parameter& parameter, const KernelArgument& argument) const {
    if (const Array* like = std::get_if<Array>(&argument.value); like != nullptr && like->size() > 0)
      return like->bytes();
    const Numbers count = numbers_of({.name = parameter.name, .type = parameter.type}, argument);
    if (count.size() != 1 || count[0] < 1 || count[0] > 0x1p31 || count[0] != std::trunc(count[0])) {
      refuse(source_.signature, fmt::format("{0} is {1}, so it takes a count of elements, such as {0}=256",
                                            parameter.name, parameter.type));
    }
    return static_cast<std::int64_t>(count[0]) * std::max<std::int64_t>(parameter.element_bytes, 1);
  }

  void check_elements(const Parameter& parameter, const Array& array) const {
    // Plain `char` is C's word for a byte, whatever its sign.
    const bool is_bytes = parameter.dtype == DType::i8 && array.dtype() == DType::u8 &&
                          holds(tokenize(parameter.type), "char") && !holds(tokenize(parameter.type), "signed");
    if (parameter.dtype && parameter.dtype != array.dtype() && !is_bytes) {
      refuse(source_.signature,
             fmt::format("{} is {}, so it takes an array of {}, not of {}", parameter.name, parameter.type,
                         to_string(*parameter.dtype), to_string(array.dtype())),
             ErrorKind::type);
    }
    if (parameter.kind == Kind::array && parameter.element_bytes > 0 && array.bytes() % parameter.element_bytes != 0) {
      refuse(source_.signature, fmt::format("{} is {}, with elements of {} bytes, but {} is {} bytes", parameter.name,
                                            parameter.type, parameter.element_bytes, describe(array), array.bytes()));
    }
  }

  void add_variable(const Parameter& parameter, const KernelArgument& argument) {
    if (const Array* array = std::get_if<Array>(&argument.value)) {
      check_elements(parameter, *array);
      if (parameter.element_bytes > 0 && array->bytes() > parameter.element_bytes) {
        refuse(source_.signature,
               fmt::format("{} is {}, {} bytes in all, but {} is {} bytes", parameter.name, parameter.type,
                           parameter.element_bytes, describe(*array), array->bytes()));
      }
      binding_.variables.push_back({parameter, *array});
      return;
    }
    if (!parameter.dtype)
      refuse(source_.signature, fmt::format("{} is {}, so it takes an array", parameter.name, parameter.type));
    Parameter filled = parameter;
    filled.count = std::ssize(numbers_of(parameter, argument));
    if (parameter.count > 0) filled.count = std::min(filled.count, parameter.count);
    const Array values = Array::empty({filled.count}, *parameter.dtype);
    store_numbers(filled, argument, static_cast<std::byte*>(values.data()));
    binding_.variables.push_back({parameter, values});
  }

  const Source& source_;
  Binding binding_;
};

}  // namespace

std::vector<const Parameter*> parameters_for(const Signature& signature, const std::vector<KernelArgument>& arguments) {
  std::vector<std::string> names;
  names.reserve(arguments.size());
  for (const KernelArgument& argument : arguments) names.push_back(argument.name);
  std::vector<const Parameter*> parameters;
  for (const std::size_t index : signature.match(names)) parameters.push_back(&signature.parameters[index]);
  return parameters;
}

std::vector<BoundArray> given_arrays(const Signature& signature, const std::vector<KernelArgument>& arguments) {
  const std::vector<const Parameter*> parameters = parameters_for(signature, arguments);
  std::vector<BoundArray> arrays;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Array* array = std::get_if<Array>(&arguments[i].value);
    if (array != nullptr && parameters[i]->kind != Kind::local) arrays.push_back({*parameters[i], *array});
  }
  return arrays;
}

Binding bind(const Source& source, const std::vector<KernelArgument>& arguments) {
  const std::vector<const Parameter*> parameters = parameters_for(source.signature, arguments);

  const auto argument_for = [&](const std::string& name) {
    const auto given = std::ranges::find(parameters, name, &Parameter::name);
    return given == parameters.end() ? nullptr : &arguments[given - parameters.begin()];
  };
  Binder binder(source);
  for (std::size_t index = 0; index < source.placements.size(); ++index) {
    const Parameter& parameter = source.signature.parameters[index];
    const Placement& place = source.placements[index];
    const auto found = std::ranges::find(parameters, &parameter);
    const KernelArgument* const given = found == parameters.end() ? nullptr : &arguments[found - parameters.begin()];
    if (place.handle != Handle::none) {
      binder.add_handle(parameter, place, given, argument_for(parameter.name + ".mode"));
    } else if (given != nullptr && (place.position >= 0 || parameter.kind == Kind::variable)) {
      binder.add(parameter, place, *given);
    }
  }
  return binder.take();
}

Backend backend_for(Language language) { return language == Language::opencl ? Backend::opencl : Backend::cuda; }

std::string wanted_device(const Source& source, const Binding& binding, const std::string& asked) {
  for (const BoundArray& given : binding.arrays) {
    const Device device = given.array.device();
    if (asked == "auto" && device.backend() == backend_for(source.language)) return device.id();
  }
  return asked;
}

void check_required_block(const Dim3& required, const KernelLaunch& launch) {
  if (required == launch.block) return;
  fail(ErrorKind::argument, "the kernel's reqd_work_group_size asks for " + Advice{Option::block, required} + ", not " +
                                to_string(launch.block));
}

}  // namespace gridstride::workbench

namespace gridstride {

std::vector<std::size_t> Signature::match(const std::vector<std::string>& names) const {
  using workbench::refuse;
  std::string all;
  for (const Parameter& parameter : parameters) all += (all.empty() ? "" : ", ") + parameter.name;

  std::vector<std::size_t> indices(names.size());
  std::vector<bool> taken(parameters.size());
  for (const bool by_name : {true, false}) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty() == by_name) continue;
      indices[i] = by_name ? std::ranges::find(parameters, names[i], &Parameter::name) - parameters.begin()
                           : std::find(taken.begin(), taken.end(), false) - taken.begin();
      if (indices[i] == parameters.size()) {
        refuse(*this,
               by_name ? fmt::format("the kernel has no parameter {}; it has {}", names[i], all.empty() ? "none" : all)
                       : fmt::format("the kernel takes {} arguments, not {}", parameters.size(), names.size()));
      }
      if (taken[indices[i]]) refuse(*this, fmt::format("{} is given twice", names[i]));
      taken[indices[i]] = true;
    }
  }

  std::string missing;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (taken[i] || !parameters[i].required) continue;
    missing += fmt::format("{}{} ({})", missing.empty() ? "" : ", ", parameters[i].name, parameters[i].type);
  }
  if (!missing.empty()) refuse(*this, "no value is given for " + missing);
  return indices;
}

}  // namespace gridstride
