#include <algorithm>
#include "sim/device/device.hpp"
#include "sim/wording.hpp"

// The device's CUDA arrays, and its texture and surface objects.
namespace gridstride::sim {
namespace {

using Kind = Allocation::Kind;

constexpr std::int64_t base_alignment = 512;
constexpr std::int64_t pitch_alignment = 32;
constexpr std::int64_t most_layers = 2048;

std::string extents_of(const TexelIndex& size) { return to_string(Dim3{size[0], size[1], size[2]}); }

[[noreturn]] void reject_copy(const std::string& why) {
  CallFailed failure(Status::invalid_value, why, FindingKind::out_of_bounds);
  failure.advice = "an array's x and width count texels in cudaMemcpy3D, and bytes in every other copy";
  throw failure;
}

void check_size(const Image& image) {
  const bool is_flat = image.is_layered || image.is_cube;
  const TexelIndex most = image.is_buffer         ? TexelIndex{1 << 28, 1, 1}
                          : is_flat               ? TexelIndex{32768, 32768, most_layers}
                          : image.dimensions == 3 ? TexelIndex{16384, 16384, 16384}
                                                  : TexelIndex{131072, 65536, 1};
  for (int axis = 0; axis < 3; ++axis) {
    if (image.size[axis] < 1 || image.size[axis] > most[axis])
      reject(Status::invalid_value, "{} texels are outside the limits, which are 1 to {}", extents_of(image.size),
             extents_of(most));
  }
}

Image image_of(const TexelFormat& format, const TexelIndex& extent, unsigned flags) {
  const auto [width, height, depth] = extent;
  Image image{.format = format,
              .size = {width, height != 0 ? height : 1, depth != 0 ? depth : 1},
              .is_layered = (flags & TexelArray::layered) != 0,
              .is_cube = (flags & TexelArray::cubemap) != 0};
  image.dimensions = height == 0 ? 1 : depth == 0 || image.is_layered || image.is_cube ? 2 : 3;
  if (flags >= 2 * TexelArray::for_gathers) reject(Status::invalid_value, "{:#x} are not flags of an array", flags);
  if (image.is_layered ? depth == 0 : height == 0 && depth != 0)
    reject(Status::invalid_value, "a layered array needs a depth, and any other with a depth needs a height");
  if (image.is_cube && (width != height || depth % 6 != 0 || (depth != 6 && !image.is_layered)))
    reject(Status::invalid_value, "a cubemap is square and has a depth of 6 for each layer, not {}",
           extents_of(extent));
  if ((flags & TexelArray::for_gathers) != 0 && (height == 0 || depth != 0))
    reject(Status::invalid_value, "an array for gathers has two dimensions, and no layers");
  check_size(image);
  return image;
}

void check_memory(const Texture& texture) {
  const Image& image = texture.image;
  if (texture.address % base_alignment != 0)
    reject(Status::invalid_value, "a texture's memory must start at a multiple of {} bytes", base_alignment);
  if (image.is_buffer) return;
  if (image.row_pitch % pitch_alignment != 0 || image.row_pitch < image.size[0] * image.format.bytes()) {
    reject(Status::invalid_value, "a pitch of {} must be a multiple of {} bytes that holds a row of {}",
           image.row_pitch, pitch_alignment, image.size[0] * image.format.bytes());
  }
}

}  // namespace

TexelIndex TexelArray::extent() const {
  const bool has_depth = image.dimensions == 3 || image.is_layered || image.is_cube;
  return {image.size[0], image.dimensions > 1 ? image.size[1] : 0, has_depth ? image.size[2] : 0};
}

Pitched TexelArray::rows(const TexelIndex& corner, const Extent& copied) const {
  const Level level = image.level(0);
  const TexelIndex room{level.pitch[1], level.size[1], level.size[2]};
  const TexelIndex count{copied.width, copied.height, copied.depth};
  for (int axis = 0; axis < 3 && !copied.is_empty(); ++axis) {
    if (corner[axis] >= 0 && count[axis] >= 0 && count[axis] <= room[axis] - corner[axis]) continue;
    const char* const unit = std::array{"byte", "row", "slice"}[axis];
    reject_copy(fmt::format("{} from {} {} leave an array that is {} {}", count_of(count[axis], unit), unit,
                            corner[axis], count_of(room[axis], unit), std::array{"wide", "high", "deep"}[axis]));
  }
  return {address + corner[0] + level.offset_of({0, corner[1], corner[2]}), level.pitch[1], level.pitch[2]};
}

Address TexelArray::run(std::int64_t x, std::int64_t y, std::int64_t bytes) const {
  const Address first = rows({x, y, 0}, {bytes != 0 ? 1 : 0}).address;
  if (const auto room = static_cast<std::int64_t>(address + image.bytes() - first); bytes < 0 || bytes > room)
    reject_copy(fmt::format("{} bytes leave an array that has {} from there on", bytes, room));
  return first;
}

Allocation& Device::allocate_image(const Image& image) {
  check_size(image);
  Allocation& allocation = allocator.allocate(Kind::device, image.bytes(), caller);
  allocation.layout = std::make_unique<Layout>(image.layout(allocation.name()));
  return allocation;
}

TexelArray& Device::allocate_array(const TexelFormat& format, const TexelIndex& extent, unsigned flags, int levels) {
  Image image = image_of(format, extent, flags);
  const std::int64_t longest = *std::max_element(image.size.begin(), image.size.begin() + image.dimensions);
  image.levels = std::min(levels, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(longest))));
  TexelArray& array =
      *arrays.add(std::make_shared<TexelArray>(TexelArray{image, flags, allocate_image(image).address}));
  for (int number = 0; number < image.levels; ++number) {
    const Level level = image.level(number);
    TexelArray& part = *arrays.add(std::make_shared<TexelArray>(
        TexelArray{.image = image, .flags = flags, .address = array.address + level.offset, .is_level = true}));
    part.image.size = level.size;
    part.image.levels = 0;
    array.levels.push_back(&part);
  }
  return array;
}

void Device::free_array(const TexelArray& array) {
  if (array.is_level) reject(Status::invalid_value, "the array is a level of a mipmapped one, and is freed with that");
  free(array.address, false);
}

Allocation& Device::create_texture(const Texture& texture) {
  const Image& image = texture.image;
  check_size(image);
  check_range({texture.address}, {1}, "texture's memory", true);
  if (texture.use != Texture::Use::image && (image.is_buffer || image.row_pitch != 0)) check_memory(texture);
  if (texture.sampler.is_linear && !image.format.gives_floats()) {
    CallFailed failure(Status::invalid_filter, "a linear filter needs floats, and this texture gives integers");
    failure.advice = "filter by points, or read 8- and 16-bit texels as normalized floats";
    throw failure;
  }
  Allocation& object = allocator.allocate(Kind::device, 1, caller);
  object.texture = std::make_unique<Texture>(texture);
  return object;
}

Allocation& Device::texture_object(Address handle, Texture::Use use) const {
  Allocation* const object = allocator.near(handle);
  const char* const noun = use == Texture::Use::surface ? "surface" : "texture";
  if (object == nullptr || object->address != handle || !object->texture || object->texture->use != use)
    reject(Status::invalid_value, "{:#x} is no {} object", handle, noun);
  if (!object->is_freed) return *object;
  CallFailed failure(Status::invalid_value, fmt::format("the {} object {} has been destroyed", noun, object->name()),
                     FindingKind::use_after_free);
  failure.notes = object->history();
  throw failure;
}

void Device::destroy_texture(Address handle, Texture::Use use) {
  if (handle == 0) return;
  discard(texture_object(handle, use));
  // A launch that was sound may now use what is gone.
  replays_.clear();
}

}  // namespace gridstride::sim
