#include "sim/decode/combine.hpp"
#include "sim/decode/steps.hpp"
#include "sim/textures/unit.hpp"

// The instructions for textures and surfaces. For OpenCL's sake a sampler may be the bits of a sampler_t, and a
// formatted store may say the type of its values.
namespace gridstride::sim {
namespace {

using Kind = ptx::Operand::Kind;
using Four = std::array<Operand, 4>;

/// A vector's parts, or a scalar alone.
std::span<const ptx::Operand> parts_of(const ptx::Operand& operand) {
  return operand.kind == Kind::list ? std::span(operand.items) : std::span(&operand, 1);
}

Four sources_of(Decoder& d, std::span<const ptx::Operand> parts, std::size_t count, Type type) {
  if (parts.size() < count) throw Unsupported{};
  Four values{};
  for (std::size_t part = 0; part < count; ++part) values[part] = d.source(parts[part], type);
  return values;
}

TextureMode take_geometry(Opcode& opcode) {
  const int geometry = opcode.choose({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  TextureMode mode;
  mode.dimensions = std::array{1, 2, 3, 1, 2, 2, 2}[geometry];
  mode.is_layered = geometry == 3 || geometry == 4 || geometry == 6;
  mode.is_cube = geometry >= 5;
  return mode;
}

unsigned kind_of(Type type) {
  using enum TexelFormat::Kind;
  return static_cast<unsigned>(type.is_real() ? real : type.is_signed() ? signed_integer : unsigned_integer);
}

Operand stage(Decoder& d, int first_row, const Four& values, Operand earlier = {}) {
  return d.compute(stage_inputs, {values[0], values[1], values[2], values[3], earlier}, first_row);
}

/// Stages `[object, sampler, {layer, x, y, z}]`, in which the sampler and the layer are optional.
Operand stage_place(Decoder& d, const ptx::Operand& place, TextureMode& mode, Type type, Operand level = {}) {
  if (place.kind != Kind::list || place.items.size() < 2) throw Unsupported{};
  mode.has_sampler = place.items.size() > 2;
  const auto parts = parts_of(place.items.back());
  const Operand layer = sources_of(d, parts, mode.is_layered, b32)[0];
  const Four point = sources_of(d, parts.subspan(mode.is_layered), mode.dimensions + mode.is_cube, type);
  const Four object{d.source(place.items[0]), mode.has_sampler != 0 ? d.source(place.items[1]) : Operand{}, layer,
                    level};
  return stage(d, staged_point, point, stage(d, staged_handle, object));
}

Instruction& emit_request(Decoder& d, Handler handler, TextureMode mode, const MemoryForm& form, const Four& values,
                          Operand staged) {
  Instruction& instruction = d.emit(handler, {values[0], values[1], values[2], values[3], staged});
  instruction.mode = std::bit_cast<int>(mode);
  instruction.memory = form;
  return instruction;
}

Four temporaries(Decoder& d) { return {d.temporary(), d.temporary(), d.temporary(), d.temporary()}; }

void give_results(Decoder& d, const ptx::Operand& results, const Four& values, std::size_t count) {
  const auto parts = parts_of(results);
  if (parts.size() != count) throw Unsupported{};
  for (std::size_t part = 0; part < count; ++part) d.emit(steps::copy, {d.target(parts[part]), values[part]});
}

/// A depth to compare with may follow the offsets. It does nothing, since no texture of CUDA's compares.
void decode_fetch(Decoder& d) {
  using Detail = FetchForm::Detail;
  TextureMode mode = take_geometry(d.opcode);
  const Type result = d.opcode.type(0);
  const Type coordinate = d.opcode.type(1);
  const auto detail = static_cast<Detail>(std::max(d.opcode.take_one({"base", "level", "grad"}), 0));
  mode.detail = static_cast<unsigned>(detail);
  mode.is_whole = !coordinate.is_real();
  mode.kind = kind_of(result);
  if (d.opcode.name() == "tld4") mode.gathered = 1 + d.opcode.choose({"r", "g", "b", "a"});
  d.opcode.choose({result.parts == 2 ? "v2" : "v4"});

  std::size_t next = 2;
  const Operand level = detail == Detail::level ? d.source(next++, coordinate) : Operand{};
  Operand staged = stage_place(d, d.operand(1), mode, coordinate, level);
  for (int which = 0; which < 2 && detail == Detail::gradient; ++which) {
    const Four gradient = sources_of(d, parts_of(d.operand(next++)), mode.dimensions + mode.is_cube, f32);
    staged = stage(d, staged_gradients + 4 * which, gradient, staged);
  }
  if (next < d.operand_count() && d.operand(next).kind == Kind::list) {
    mode.has_shift = 1;
    staged = stage(d, staged_shift, sources_of(d, parts_of(d.operand(next)), mode.dimensions, b32), staged);
  }
  Four values = temporaries(d);
  emit_request(d, fetch_texture, mode, {.element_bytes = 4, .elements = 4}, values, staged);

  if (result.is_half()) {
    for (Operand& value : values) value = steps::narrow(d, steps::widen(d, value, f32), {Type::Kind::real, 16});
  }
  if (result.parts == 2) values = {steps::pack(d, values[0], values[1], 16), steps::pack(d, values[2], values[3], 16)};
  const ptx::Operand& targets = d.operand(0);
  give_results(d, targets.kind == Kind::pair ? targets.items[0] : targets, values, 4 / result.parts);
  // Every texel is resident.
  if (targets.kind == Kind::pair) d.emit(steps::copy, {d.target(targets.items[1]), d.constant(1)});
}

void decode_surface(Decoder& d) {
  const std::string_view name = d.opcode.name();
  const Type type = d.opcode.type();
  TextureMode mode = take_geometry(d.opcode);
  mode.is_formatted = d.opcode.choose({"b", "p"});
  mode.boundary = d.opcode.choose({"trap", "clamp", "zero"});
  mode.kind = kind_of(type);
  d.opcode.take_one({"ca", "cg", "cs", "cv", "wb", "wt"});
  MemoryForm form{.element_bytes = static_cast<std::uint8_t>(type.bits / 8),
                  .elements = static_cast<std::uint8_t>(1 << (d.opcode.take_one({"v2", "v4"}) + 1))};
  // The type of a formatted reduction is the surface's, which no step here knows.
  if (form.bytes() == 0 || form.bytes() > 16 || (mode.is_formatted != 0 && name != "sust")) throw Unsupported{};

  const Four values = temporaries(d);
  const Operand staged = stage_place(d, d.operand(name == "suld" ? 1 : 0), mode, b32);
  if (name == "suld") {
    emit_request(d, access_surface, mode, form, values, staged);
    return give_results(d, d.operand(0), values, form.elements);
  }
  const Four given = sources_of(d, parts_of(d.operand(1)), form.elements, type);
  if (name == "sured") {
    form.kind = AccessKind::atomic;
    form.order = Order::relaxed;
    form.is_reduction = d.linker.code.blocks_communicate = true;
    emit_request(d, access_surface, mode, form, {values[0], given[0]}, staged).combine = take_combiner(d.opcode);
    return;
  }
  form.kind = AccessKind::write;
  for (std::size_t part = 0; part < values.size(); ++part) d.emit(steps::copy, {values[part], given[part]});
  emit_request(d, access_surface, mode, form, values, staged);
}

void decode_query(Decoder& d) {
  TextureMode mode;
  mode.query = d.opcode.choose(
      {"width", "height", "depth", "array_size", "num_mipmap_levels", "channel_data_type", "channel_order"});
  if (d.operand(1).kind != Kind::address) throw Unsupported{};
  const Operand handle = d.source({.kind = Kind::name, .name = d.operand(1).name});
  d.finish(d.compute(query_texture, {handle}, std::bit_cast<int>(mode)));
}

}  // namespace

bool decode_texture(Decoder& decoder) {
  constexpr DecodeRule rules[] = {
      {"tex", decode_fetch},     {"tld4", decode_fetch}, {"suld", decode_surface}, {"sust", decode_surface},
      {"sured", decode_surface}, {"txq", decode_query},  {"suq", decode_query},
  };
  return decode_by_name(decoder, rules);
}

}  // namespace gridstride::sim
