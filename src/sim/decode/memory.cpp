#include "sim/address.hpp"
#include "sim/decode/combine.hpp"
#include "sim/decode/steps.hpp"
#include "sim/machine/access.hpp"

// Loads, stores, atomics, fences and the conversion of addresses.
namespace gridstride::sim {
namespace {

using Kind = ptx::Operand::Kind;

u64 to_generic(u64 shared) { return address::shared_to_generic(shared); }
u64 to_shared(u32 generic) { return generic; }

/// Returns Space::none for a generic address. Parameters count as local memory.
Space take_space(Opcode& opcode) {
  if (opcode.take("global")) return Space::global;
  if (opcode.take("const")) return Space::constant;
  if (opcode.take_one({"shared", "shared::cta", "shared::cluster"}) >= 0) return Space::shared;
  return opcode.take_one({"local", "param", "param::entry", "param::func"}) >= 0 ? Space::local : Space::none;
}

/// True unless the scope is the block.
bool take_scope(Opcode& opcode) { return opcode.take_one({"cta", "cluster", "gpu", "gl", "sys"}) != 0; }

void emit_fence(Decoder& d, int mode, bool beyond_block) {
  d.emit(fence).mode = mode | (beyond_block ? fence_leaves_block : 0);
}

bool acquires(const Opcode& opcode) { return opcode.has_any({"acquire", "acq_rel"}); }

/// Takes the modifiers that all accesses share. An access that releases is a fence and then the access, and its
/// decoder puts another fence after one that acquires.
MemoryForm take_form(Decoder& d, AccessKind kind) {
  Opcode& opcode = d.opcode;
  const Type type = opcode.type();
  const Space space = take_space(opcode);
  MemoryForm form{.kind = kind,
                  .element_bytes = static_cast<std::uint8_t>(type.bits * type.parts / 8),
                  .elements = static_cast<std::uint8_t>(1 << (opcode.take_one({"v2", "v4"}) + 1)),
                  .is_signed = type.is_signed(),
                  .is_real = type.is_real(),
                  .shared_address = space == Space::shared,
                  .is_constant = space == Space::constant};
  if (form.element_bytes == 0) throw Unsupported{};

  form.system_scope = opcode.has_any({"sys"});
  form.block_scope = !take_scope(opcode);
  const int semantics = opcode.take_one({"relaxed", "acquire", "release", "acq_rel"});
  if (semantics >= 2) emit_fence(d, fence_releases, !form.block_scope);
  // PTX defines volatile as relaxed. NVIDIA's libraries rely on that, while users mostly hope that it orders a warp.
  if (opcode.take("volatile")) form.order = d.in_library() ? Order::relaxed : Order::is_volatile;
  if (semantics >= 0 || kind == AccessKind::atomic) form.order = Order::relaxed;
  // Hints for the caches change no result.
  for (const char* hint : {"weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"}) opcode.take(hint);
  opcode.drop_prefixed("L1::");
  opcode.drop_prefixed("L2::");
  return form;
}

Instruction& emit_access(Decoder& d, const MemoryForm& form, const ptx::Operand& address,
                         std::array<Operand, 4> values) {
  if (address.kind != Kind::address) throw Unsupported{};
  const Operand base = address.name.empty() ? d.constant(0) : d.source({.kind = Kind::name, .name = address.name});
  Instruction& instruction = d.emit(access_memory, {values[0], values[1], values[2], values[3], base});
  instruction.memory = form;
  instruction.offset = static_cast<s64>(address.value);
  if (d.linker.has_mapa) reach_across_cluster(instruction);
  return instruction;
}

/// An access at a fixed place among the parameters or local variables is checked here, once. False if it is not one.
bool emit_fixed_access(Decoder& d, MemoryForm form, const ptx::Operand& address, std::array<Operand, 4> values) {
  const std::optional<Place> place = d.place_of(address.name);
  if (!place || address.value > INT32_MAX || static_cast<s64>(address.value) + form.bytes() > place->range.bytes)
    return false;
  const s64 offset = place->range.offset + static_cast<s64>(address.value);
  const bool reads = form.kind == AccessKind::read;
  const bool in_frame = place->kind == Place::Kind::frame;
  if (in_frame ? offset % form.element_bytes != 0 : !reads) return false;

  const Handler handler = !in_frame ? parameter_loader(form) : reads ? frame_loader(form) : frame_storer(form);
  for (int element = 0; element < form.elements; ++element) {
    Instruction& instruction = d.emit(handler, {values[element]});
    instruction.memory = form;
    instruction.offset = offset + element * form.element_bytes;
    if (in_frame) instruction.mode = d.local_variable(offset, false);
  }
  return true;
}

void decode_transfer(Decoder& d) {
  const bool reads = d.opcode.name() != "st";
  const bool then_acquires = acquires(d.opcode);
  const MemoryForm form = take_form(d, reads ? AccessKind::read : AccessKind::write);
  const ptx::Operand& data = d.operand(reads ? 0 : 1);
  const ptx::Operand& address = d.operand(reads ? 1 : 0);
  if (form.elements > 1 && data.items.size() != form.elements) throw Unsupported{};
  std::array<Operand, 4> values{};
  for (int element = 0; element < form.elements; ++element) {
    const ptx::Operand& item = form.elements > 1 ? data.items[element] : data;
    values[element] = reads ? d.target(item) : d.source(item, d.opcode.type());
  }
  if (!emit_fixed_access(d, form, address, values)) emit_access(d, form, address, values);
  if (then_acquires) emit_fence(d, fence_acquires, !form.block_scope);
}

void decode_atomic(Decoder& d) {
  const bool then_acquires = acquires(d.opcode);
  MemoryForm form = take_form(d, AccessKind::atomic);
  if (form.elements > 1) throw Unsupported{};
  form.compares = d.opcode.has_any({"cas"});
  form.is_reduction = d.opcode.name() == "red";
  form.tolerates_stale_read = d.opcode.has_any({"cas", "min", "max", "exch", "or", "and"});
  form.exchanges = d.opcode.has_any({"cas", "exch", "inc"});
  form.is_associative = !form.is_real && d.opcode.has_any({"add", "min", "max", "and", "or", "xor"});
  const Combine combine = take_combiner(d.opcode);
  const std::size_t address = form.is_reduction ? 0 : 1;
  const Operand old = address == 1 ? d.target(d.operand(0)) : d.temporary();
  const Operand b = d.source(address + 1, d.opcode.type());
  emit_access(d, form, d.operand(address), {old, b, form.compares ? d.source(address + 2) : Operand{}}).combine =
      combine;
  if (then_acquires) emit_fence(d, fence_acquires, !form.block_scope);
}

void decode_fence(Decoder& d) {
  const int semantics = d.opcode.take_one({"acquire", "release", "sc", "acq_rel"});
  const int mode = (semantics == 1 ? 0 : fence_acquires) | (semantics == 0 ? 0 : fence_releases);
  emit_fence(d, mode, take_scope(d.opcode));
}

void decode_address_conversion(Decoder& d) {
  const bool from_generic = d.opcode.take("to");
  const Operand address = d.source(1);
  if (take_space(d.opcode) != Space::shared) return d.finish(address);
  d.finish(d.compute(from_generic ? Handler{lanewise<to_shared>} : lanewise<to_generic>, {address}));
}

/// LLVM takes the address of a local variable as `add.u64 result, %SP, offset`. Giving that address the
/// variable's own region holds every access through it to the variable's bounds.
bool decode_local_address(Decoder& d) {
  if (d.operand_count() != 3 || d.operand(2).kind != Kind::integer || d.operand(2).value > INT32_MAX) return false;
  if (!d.operand(1).name.starts_with("%SP") || d.opcode.type() != Type{Type::Kind::unsigned_integer, 64}) return false;
  const std::optional<Place> frame = d.place_of(d.operand(1).name);
  const int region = frame ? d.local_variable(frame->range.offset + static_cast<s64>(d.operand(2).value), true) : 0;
  if (region != 0) d.finish(d.compute(local_address, {}, region));
  return region != 0;
}

void decode_space_test(Decoder& d) {
  d.finish(d.compute(test_space, {d.source(1)}, static_cast<int>(take_space(d.opcode))));
}

void decode_prefetch(Decoder& d) {
  take_space(d.opcode);
  d.opcode.take_one({"L1", "L2"});
  d.opcode.drop_prefixed("L2::");
}

}  // namespace

bool decode_memory(Decoder& decoder) {
  constexpr DecodeRule rules[] = {
      {"ld", decode_transfer},         {"ldu", decode_transfer},
      {"st", decode_transfer},         {"atom", decode_atomic},
      {"red", decode_atomic},          {"membar", decode_fence},
      {"fence", decode_fence},         {"cvta", decode_address_conversion},
      {"isspacep", decode_space_test}, {"prefetch", decode_prefetch},
  };
  return decode_by_name(decoder, rules) || (decoder.opcode.name() == "add" && decode_local_address(decoder));
}

}  // namespace gridstride::sim
