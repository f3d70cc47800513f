#include "workbench/execute/texture_arguments.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "workbench/check/words.hpp"
#include "workbench/parse/tokens.hpp"

namespace gridstride::workbench {
namespace {

using Words = std::set<std::string>;
using Address = sim::Sampler::Address;

constexpr std::string_view sampling = "point linear clamp wrap mirror border normalized_coords";

Words words_of(const std::string& name, const std::string& mode, const std::string& known) {
  Words words;
  for (const std::string& word : mode.empty() ? std::vector<std::string>() : split_list(mode)) {
    if (!among(word, known))
      fail(ErrorKind::argument, "{} takes some of these words, with commas between, not '{}': {}", name, word, known);
    words.insert(word);
  }
  return words;
}

/// The place among `choices` of the one that is given, or -1.
int one_of(const std::string& name, const Words& words, std::initializer_list<const char*> choices) {
  const auto is_given = [&](const char* choice) { return words.contains(choice); };
  const auto* const first = std::ranges::find_if(choices, is_given);
  if (first == choices.end()) return -1;
  if (const auto* const second = std::find_if(first + 1, choices.end(), is_given); second != choices.end())
    fail(ErrorKind::argument, "{} cannot be both {} and {}", name, *first, *second);
  return static_cast<int>(first - choices.begin());
}

sim::Sampler sampler_of(const std::string& name, const Words& words) {
  const int chosen = one_of(name, words, {"wrap", "clamp", "mirror", "border"});
  const Address mode = chosen < 0 ? Address::clamp : static_cast<Address>(chosen);
  const sim::Sampler sampler{.address = {mode, mode, mode},
                             .is_linear = one_of(name, words, {"point", "linear"}) == 1,
                             .is_normalized = words.contains("normalized_coords")};
  if ((mode == Address::wrap || mode == Address::mirror) && !sampler.is_normalized)
    fail(ErrorKind::argument, "{} can wrap or mirror only with normalized_coords", name);
  return sampler;
}

sim::TexelFormat format_of(const std::string& name, DType dtype, bool is_normalized) {
  using enum sim::TexelFormat::Kind;
  const auto bytes = static_cast<int>(size_of(dtype));
  if (dtype != DType::f16 && dtype != DType::f32 && (!is_integer(dtype) || bytes > 4))
    fail(ErrorKind::type, "the texels of {} are f16, f32 or integers of up to 32 bits, not {}", name, to_string(dtype));
  if (is_normalized && (is_float(dtype) || bytes > 2))
    fail(ErrorKind::type, "normalized_float reads integers of 8 or 16 bits, and {} is {}", name, to_string(dtype));
  const bool has_sign = dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32;
  return {is_float(dtype) ? real : has_sign ? signed_integer : unsigned_integer, bytes, 1, is_normalized};
}

bool is_channel_count(std::int64_t extent) { return extent == 1 || extent == 2 || extent == 4; }

/// The axes are the slices, rows and columns, and then perhaps the channels.
void take_shape(const std::string& name, const Shape& shape, sim::Image& image) {
  const auto axes = static_cast<int>(shape.size());
  if (axes == image.dimensions + 1 && is_channel_count(shape.back())) {
    image.format.channels = static_cast<int>(shape.back());
  } else if (axes != image.dimensions) {
    fail(ErrorKind::argument,
         "{} is {}-dimensional, with perhaps a last axis of 1, 2 or 4 channels, so it cannot be {}", name,
         image.dimensions, axes == 0 ? "a scalar" : to_string(shape));
  }
  if (element_count(shape) == 0) fail(ErrorKind::argument, "{} needs at least one texel", name);
  for (int axis = 0; axis < image.dimensions; ++axis) image.size[axis] = shape[image.dimensions - 1 - axis];
}

}  // namespace

sim::Sampler sampler_from(const std::string& name, const std::string& mode) {
  return sampler_of(name, words_of(name, mode, std::string(sampling)));
}

sim::Texture texture_from(const Source& source, const std::string& name, Handle handle, const Array& texels,
                          const std::string& mode) {
  using Use = sim::Texture::Use;
  const Use use = handle == Handle::texture ? Use::texture : handle == Handle::surface ? Use::surface : Use::image;
  const Words words = words_of(name + ".mode", mode,
                               use == Use::texture   ? fmt::format("{} normalized_float 1d 2d 3d", sampling)
                               : use == Use::surface ? "1d 2d 3d"
                                                     : "normalized_float");
  sim::Texture texture{.use = use,
                       .image = {.format = format_of(name, texels.dtype(), words.contains("normalized_float"))},
                       .sampler = sampler_of(name, words)};
  sim::Image& image = texture.image;
  const auto axes = static_cast<int>(texels.shape().size());
  image.dimensions = use == Use::image ? static_cast<int>(handle) - static_cast<int>(Handle::image_1d) + 1
                                       : one_of(name, words, {"1d", "2d", "3d"}) + 1;
  if (image.dimensions == 0)
    image.dimensions = axes == 3 && is_channel_count(texels.shape().back()) ? 2 : std::clamp(axes, 1, 3);
  take_shape(name, texels.shape(), image);
  // tex1Dfetch reads linear memory, and tex1D a CUDA array.
  image.is_buffer = use == Use::texture && image.dimensions == 1 && source.text.find("tex1Dfetch") != std::string::npos;
  if (use == Use::image) image.format = image.format.for_opencl();
  if (texture.sampler.is_linear && !image.format.gives_floats())
    fail(ErrorKind::argument, "only floats can be filtered, so {}.mode needs normalized_float beside linear", name);
  return texture;
}

}  // namespace gridstride::workbench
