#include "workbench/execute/staging.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridstride::workbench {
namespace {

// Wide enough for a row or a few blocks too many, and a multiple of every device's alignment.
constexpr std::int64_t zone_bytes = 256 * kib;

// As floats these are tiny, so that adding to one changes it, as it would not a NaN or a huge number. They differ
// from word to word and from array to array, so that copying one stray element onto another shows too.
Array zone_pattern(std::size_t array) {
  const Array zone = Array::empty({zone_bytes}, DType::u8);
  const auto bytes = zone.values<std::uint8_t>();
  for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = at % 4 == 0 ? at / 4 + array + 1 : 0x91 + array % 32;
  return zone;
}

bool is_usable_in_place(const Array& array, Device device) {
  return array.device() == device && array.is_contiguous() &&
         (device.backend() != Backend::opencl || array.byte_offset() == 0);
}

bool is_same_view(const Array& a, const Array& b) {
  return a.device() == b.device() && a.native() == b.native() && a.byte_offset() == b.byte_offset() &&
         a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides();
}

}  // namespace

Array duplicate(const Array& array, Device device, const Stream& stream) {
  Array twin = Array::empty(array.shape(), array.dtype(), device, stream);
  copy(array, twin, stream);
  return twin;
}

bool shares_copy(const BoundArray& earlier, const BoundArray& given) {
  if (given.parameter.kind == Parameter::Kind::variable || !earlier.array.overlaps(given.array)) return false;
  if (is_same_view(earlier.array, given.array)) return true;
  if (earlier.parameter.read_only && given.parameter.read_only) return false;
  fail(ErrorKind::argument,
       "{} and {} overlap, so the kernel cannot run on copies of them; pass contiguous arrays on its device, "
       "with `guard`, `time` and `isolated` off",
       earlier.parameter.name, given.parameter.name);
}

DistinctArrays::DistinctArrays(const Signature& signature, const std::vector<KernelArgument>& arguments)
    : indices(arguments.size(), -1) {
  const std::vector<const Parameter*> parameters = parameters_for(signature, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Array* array = std::get_if<Array>(&arguments[i].value);
    if (array == nullptr) continue;
    BoundArray given{*parameters[i], *array};
    given.parameter.read_only |=
        given.parameter.kind == Parameter::Kind::value || given.parameter.kind == Parameter::Kind::local;
    const auto same = std::ranges::find_if(arrays, [&](const BoundArray& earlier) {
      return given.parameter.kind == Parameter::Kind::array && earlier.parameter.kind == Parameter::Kind::array &&
             shares_copy(earlier, given);
    });
    indices[i] = static_cast<int>(same - arrays.begin());
    if (same == arrays.end()) {
      arrays.push_back(std::move(given));
    } else {
      same->parameter.read_only &= given.parameter.read_only;
    }
  }
}

std::vector<KernelArgument> with_own_arrays(const Signature& signature, std::vector<KernelArgument> arguments,
                                            const Stream& stream) {
  DistinctArrays distinct(signature, arguments);
  for (BoundArray& given : distinct.arrays) {
    if (!given.parameter.read_only) given.array = duplicate(given.array, Device::cpu(), stream);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (distinct.indices[i] >= 0) arguments[i].value = distinct.arrays[distinct.indices[i]].array;
  }
  return arguments;
}

Staging::Staging(Binding given, Device device, const Stream& stream, bool guards, bool keeps_originals)
    : staged_(std::move(given)), stream_(stream) {
  for (BoundArray& bound : staged_.arrays) {
    if (guards || keeps_originals || !is_usable_in_place(bound.array, device))
      bound.array = stage(bound, device, guards);
  }
  for (BoundArray& bound : staged_.variables) bound.array = stage(bound, Device::cpu(), false);
}

Array Staging::stage(const BoundArray& given, Device device, bool guards) {
  const Array& original = given.array;
  for (Copy& earlier : copies_) {
    if (!shares_copy({earlier.parameter, earlier.original}, given)) continue;
    earlier.parameter.read_only = earlier.parameter.read_only && given.parameter.read_only;
    return earlier.working;
  }

  Copy next{.parameter = given.parameter, .original = original};
  if (guards) {
    const std::int64_t end = zone_bytes + original.bytes();
    const Array pattern = zone_pattern(copies_.size());
    next.guarded = Array::empty({end + zone_bytes}, DType::u8, device, stream_);
    copy(pattern, next.guarded.slice(0, 0, zone_bytes), stream_);
    copy(pattern, next.guarded.slice(0, end, end + zone_bytes), stream_);
    next.working = next.guarded.slice(0, zone_bytes, end + zone_bytes)
                       .view(original.dtype())
                       .as_strided(original.shape(), contiguous_strides(original.shape()));
    copy(original, next.working, stream_);
  } else {
    next.working = duplicate(original, device, stream_);
  }
  next.result = next.working;
  return copies_.emplace_back(std::move(next)).working;
}

void Staging::check_guards(const KernelLaunch& launch) const {
  for (const Copy& staged : copies_) {
    if (staged.guarded.size() == 0) continue;
    const Array pattern = zone_pattern(&staged - copies_.data());
    const auto wanted = pattern.values<std::uint8_t>();
    const std::int64_t bytes = staged.original.bytes();
    for (const std::int64_t start : {zone_bytes + bytes, std::int64_t{0}}) {
      const Array zone = staged.guarded.slice(0, start, start + zone_bytes).to(Device::cpu(), stream_);
      const auto found = zone.values<std::uint8_t>();
      const std::int64_t first = std::ranges::mismatch(found, wanted).in1 - found.begin();
      if (first == zone_bytes) continue;
      const std::int64_t last = found.rend() - std::mismatch(found.rbegin(), found.rend(), wanted.rbegin()).first - 1;

      const std::string& name = staged.parameter.name;
      const std::int64_t each =
          staged.parameter.element_bytes > 0 ? staged.parameter.element_bytes : size_of(staged.original.dtype());
      const auto element = [&](std::int64_t at) {
        const std::int64_t offset = start + at - zone_bytes;
        return fmt::format("{}[{}]", name, offset < 0 ? -ceil_div(-offset, each) : offset / each);
      };
      std::string message =
          fmt::format("the kernel wrote {} of {} ({} elements): {}", start > 0 ? "past the end" : "before the start",
                      name, bytes / each, element(first));
      if (element(last) != element(first))
        message += fmt::format(" to {}{}", element(last), last + 1 == zone_bytes && start > 0 ? " or beyond" : "");
      if (const std::int64_t threads = launch.grid.count() * launch.block.count();
          start > 0 && threads > bytes / each) {
        message += fmt::format("\n  the launch has {} threads for {} elements: guard the access with an index check",
                               threads, bytes / each);
      }
      throw KernelFault("out-of-bounds", message);
    }
  }
}

void Staging::hold_results() {
  for (Copy& staged : copies_) {
    if (staged.parameter.read_only) continue;
    staged.result = duplicate(staged.working, Device::cpu(), stream_);
    staged.pristine = staged.original.to(staged.working.device(), stream_);
  }
}

void Staging::restore() const {
  for (const Copy& staged : copies_) {
    if (!staged.parameter.read_only) copy(staged.pristine, staged.working, stream_);
  }
}

void Staging::deliver() const {
  for (const Copy& staged : copies_) {
    if (staged.parameter.read_only) continue;
    copy(staged.result, staged.original, stream_);
    if (!staged.original.device().is_cpu()) staged.original.device().synchronize(stream_);
  }
}

}  // namespace gridstride::workbench
