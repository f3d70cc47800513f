#include "core/fail.hpp"
#include "sim/decode/combine.hpp"
#include "sim/decode/steps.hpp"
#include "sim/machine/faults.hpp"
#include "sim/machine/library.hpp"

// Branches, calls, barriers and the operations of a whole warp.
namespace gridstride::sim {
namespace {

using Kind = ptx::Operand::Kind;

bool same_word(u32 a, u32 b) { return a == b; }

void decode_branch(Decoder& d) {
  d.opcode.take("uni");
  const int target = d.label(d.operand(0));
  if (const std::optional<Operand> guard = d.take_guard()) {
    d.emit(Flow::branch, {*guard}).targets = {target, d.next_statement()};
  } else {
    d.emit(Flow::jump).targets = {target};
  }
}

/// A jump table becomes one comparison for each entry.
void decode_indexed_branch(Decoder& d) {
  d.opcode.take("idx");
  d.opcode.take("uni");
  const Operand index = d.source(0);
  const Operand matches = d.temporary();
  u64 entry = 0;
  for (const ptx::Operand& label : d.statement_at(d.operand(1)).operands) {
    d.emit(lanewise<same_word>, {matches, index, d.constant(entry++)});
    d.emit(Flow::branch, {matches}).targets = {d.label(label), -1};
  }
  d.emit(trap);
  d.emit(Flow::exit);
}

std::vector<ByteRange> ranges_of(Decoder& d, const ptx::Operand& list) {
  std::vector<ByteRange> ranges;
  for (const ptx::Operand& item : list.items) {
    const std::optional<Place> place = d.place_of(item.name);
    if (!place || place->kind != Place::Kind::frame) throw Unsupported{"a call that passes registers"};
    ranges.push_back(place->range);
  }
  return ranges;
}

void decode_call(Decoder& d) {
  d.opcode.take("uni");
  const std::size_t named = d.operand(0).kind == Kind::list ? 1 : 0;
  Call call;
  if (named == 1) call.results = ranges_of(d, d.operand(0));
  if (named + 1 < d.operand_count()) call.arguments = ranges_of(d, d.operand(named + 1));

  const std::string_view name = d.operand(named).name;
  const bool is_direct = d.operand_count() < named + 3;
  if (!is_direct || d.linker.module.functions.contains(name)) {
    d.emit(Flow::call, {d.source(named)});
  } else if (const Handler handler = library_function(name)) {
    d.emit(handler);
    if (name == "malloc" || name == "free") d.linker.code.uses_heap = d.linker.code.blocks_communicate = true;
  } else {
    throw Unsupported{fmt::format("a call of {}, whose code it does not have", plain_name(name))};
  }
  d.last().mode = d.add_call(std::move(call));
}

void decode_return(Decoder& d) {
  d.opcode.take("uni");
  d.emit(d.is_kernel() || d.opcode.name() == "exit" ? Flow::exit : Flow::leave);
}

/// The operands are: a result, a flag, a value, a selector, a segment and the mask of members.
Instruction& emit_collective(Decoder& d, Collective kind, Operand value, Operand selector = {}, Operand segment = {}) {
  const Operand members = d.source(d.operand_count() - 1);
  const ptx::Operand& targets = d.operand(0);
  const bool has_flag = targets.kind == Kind::pair;
  const Operand result = kind == Collective::sync ? d.temporary() : d.target(has_flag ? targets.items[0] : targets);
  const Operand flag = has_flag ? d.target(targets.items[1]) : d.temporary();
  d.opcode.choose({"sync"});
  d.emit(Flow::collective, {result, flag, value, selector, segment, members}).mode = static_cast<int>(kind);
  return d.last();
}

Collective nth_after(Collective first, int index) { return static_cast<Collective>(static_cast<int>(first) + index); }

void decode_shuffle(Decoder& d) {
  const Collective kind = nth_after(Collective::shuffle_up, d.opcode.choose({"up", "down", "bfly", "idx"}));
  emit_collective(d, kind, d.source(1), d.source(2), d.source(3));
}

void decode_vote(Decoder& d) {
  emit_collective(d, nth_after(Collective::all, d.opcode.choose({"all", "any", "uni", "ballot"})), d.source(1));
}

void decode_match(Decoder& d) {
  const Collective kind = nth_after(Collective::match_any, d.opcode.choose({"any", "all"}));
  emit_collective(d, kind, steps::extend(d, d.source(1), d.opcode.type()));
}

void decode_reduction(Decoder& d) {
  const Combine combine = take_combiner(d.opcode);
  emit_collective(d, Collective::reduce, d.source(1)).combine = combine;
}

/// The operands are: a result, the barrier's number, a count of threads or 0, a vote, the memory that it does
/// not order, and a copy's event.
void decode_barrier(Decoder& d) {
  if (d.opcode.take("warp")) {
    emit_collective(d, Collective::sync, {});
    return;
  }
  d.opcode.take("cta");
  d.opcode.take("aligned");
  if (!d.opcode.take("red")) {
    const Barrier kind = d.opcode.choose({"sync", "arrive"}) == 0 ? Barrier::wait : Barrier::arrive;
    d.emit(Flow::barrier, {d.temporary(), d.source(0), d.operand_count() > 1 ? d.source(1) : Operand{}}).mode =
        static_cast<int>(kind);
    return;
  }
  const int kind = static_cast<int>(Barrier::count) + d.opcode.choose({"popc", "and", "or"});
  d.emit(Flow::barrier, {d.target(d.operand(0)), d.source(1), d.operand_count() > 3 ? d.source(2) : Operand{},
                         d.source(d.operand_count() - 1)})
      .mode = kind;
}

/// Not PTX: OpenCL's built-in functions use these to say what PTX cannot.
///   workgroup.barrier FLAGS;
///   workgroup.copy EVENT, EARLIER_EVENT, DIGEST_OF_ARGUMENTS;   the accesses up to the next barrier are the copy's
///   workgroup.wait EVENT;
void decode_work_group(Decoder& d) {
  const Operand none;
  switch (d.opcode.choose({"barrier", "copy", "wait"})) {
    case 0: d.emit(Flow::barrier, {d.temporary(), none, none, none, d.compute(steps::invert, {d.source(0)})}); break;
    case 1:
      d.emit(Flow::barrier, {d.target(d.operand(0)), none, none, d.source(2), d.constant(fences_all), d.source(1)})
          .mode = static_cast<int>(Barrier::start_copy);
      break;
    default:
      d.emit(Flow::barrier, {d.temporary(), none, none, none, none, d.source(0)}).mode =
          static_cast<int>(Barrier::await_copy);
  }
}

/// Not PTX: `subscript INDEX, EXTENT, NUMBER;` holds an index to the extent of a row or a member, which PTX forgets.
void decode_subscript(Decoder& d) {
  if (d.operand(1).value > 1) d.emit(check_subscript, {Operand{}, d.source(0), d.source(1), d.source(2)});
}

constexpr DecodeRule rules[] = {
    {"bra", decode_branch},
    {"brx", decode_indexed_branch},
    {"call", decode_call},
    {"ret", decode_return},
    {"exit", decode_return},
    {"bar", decode_barrier},
    {"barrier", decode_barrier},
    {"workgroup", decode_work_group},
    {"subscript", decode_subscript},
    {"shfl", decode_shuffle},
    {"vote", decode_vote},
    {"match", decode_match},
    {"redux", decode_reduction},
    {"activemask", [](Decoder& d) { d.finish(d.source({.kind = Kind::name, .name = "%activemask"})); }},
    {"trap", [](Decoder& d) { d.emit(trap); }},
    {"brkpt", [](Decoder& d) { d.emit(trap); }},
    // Nothing here is timed, and PTX lets a sleep last no time at all.
    {"nanosleep", [](Decoder&) {}},
    // A launch never starts before the one that it depends on has ended.
    {"griddepcontrol", [](Decoder& d) { d.opcode.choose({"wait", "launch_dependents"}); }},
    {"", [](Decoder& d) { d.opcode.choose({"branchtargets"}); }},
};

}  // namespace

bool decode_control(Decoder& decoder) { return decode_by_name(decoder, rules); }

}  // namespace gridstride::sim
