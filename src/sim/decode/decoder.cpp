#include "sim/decode/decoder.hpp"

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "sim/address.hpp"
#include "sim/decode/steps.hpp"
#include "sim/machine/access.hpp"
#include "sim/machine/library.hpp"
#include "sim/optimise/optimise.hpp"

namespace gridstride::sim {
namespace {

using Kind = ptx::Operand::Kind;

constexpr std::int64_t most_local_bytes = 512 * kib;  // CUDA's limit for a thread

/// The size of a register that a family of the scope holds; otherwise 0.
std::int64_t bytes_in_family(const ptx::Scope& scope, std::string_view name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto family = scope.register_families.find(name.substr(0, digits));
  std::int64_t number = INT64_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  return family != scope.register_families.end() && number < family->second.count ? family->second.bytes : 0;
}

}  // namespace

std::uint64_t literal_bits(const ptx::Operand& number, Type type) {
  if (type != f32 && type != f64) return number.value;
  if (number.kind == (type == f32 ? Kind::f32 : Kind::f64)) return number.value;
  auto value = static_cast<double>(static_cast<std::int64_t>(number.value));
  if (number.kind == Kind::f32) value = from_bits<float>(number.value);
  if (number.kind == Kind::f64) value = from_bits<double>(number.value);
  return type == f32 ? to_bits(static_cast<float>(value)) : to_bits(value);
}

bool decode_by_name(Decoder& decoder, std::span<const DecodeRule> rules) {
  for (const auto& [name, rule] : rules) {
    if (name != decoder.opcode.name()) continue;
    rule(decoder);
    return true;
  }
  return false;
}

Decoder::Decoder(Linker& owner, const ptx::Function& function, int index)
    : linker(owner), function_(function), index_(index) {}

Function Decoder::decode() {
  declare_signature();
  std::vector<int> starts;
  for (const ptx::Statement& statement : function_.body) {
    starts.push_back(static_cast<int>(out_.instructions.size()));
    statement_ = &statement;
    decode_statement();
  }
  starts.push_back(static_cast<int>(out_.instructions.size()));
  out_.instructions.push_back({.flow = is_kernel() ? Flow::exit : Flow::leave});

  for (Instruction& instruction : out_.instructions) {
    // A negative target skips that many instructions, within one statement.
    const int here = static_cast<int>(&instruction - out_.instructions.data());
    for (int& target : instruction.targets) target = target < 0 ? here - target : starts[target];
  }
  const bool is_debug_build = linker.module.sections.contains(".debug_info");
  out_.instructions = arrange(out_.instructions, is_debug_build);
  if (linker.is_users(function_) && is_debug_build) find_unset_registers(out_);
  out_.local_rows = static_cast<int>(ceil_div(local_bytes_, 16) * 2);
  return std::move(out_);
}

void Decoder::declare_signature() {
  const auto& variables = function_.scopes[0].variables;
  for (const std::string_view name : function_.results) {
    out_.signature.results.push_back(allocate(variables.at(name)).range);
  }
  for (const std::string_view name : function_.parameters) {
    const ptx::Variable& variable = variables.at(name);
    if (!is_kernel()) {
      out_.signature.arguments.push_back(allocate(variable).range);
      continue;
    }
    Code& code = linker.code;
    std::int64_t& bytes = code.regions[code.parameter_region].bytes;
    const std::int64_t offset = round_up(bytes, variable.alignment);
    bytes = offset + variable.bytes;
    if (bytes > 32 * kib) fail(ErrorKind::compile, "the kernel's parameters take more than CUDA's limit of 32 KiB");
    code.parameters.push_back({static_cast<int>(offset), static_cast<int>(variable.bytes)});
    places_[&variable] = {Place::Kind::parameters, code.parameters.back(), code.parameter_region};
  }
}

void Decoder::decode_statement() {
  const std::size_t first = out_.instructions.size();
  opcode = Opcode(statement_->opcode);
  temporaries_used_ = 0;
  guard_taken_ = false;
  named_registers_.clear();
  bool only_computes = false;
  try {
    products_.watch(*this);
    const bool acts = decode_illegal(*this) || decode_cluster(*this) || decode_mbarrier(*this) || decode_copy(*this) ||
                      decode_warp_matrix(*this) || decode_warpgroup_matrix(*this) || decode_memory(*this) ||
                      decode_control(*this) || decode_texture(*this);
    only_computes = !acts && (decode_comparison(*this) || decode_conversion(*this) || decode_bits(*this) ||
                              decode_real(*this) || decode_integer(*this) || decode_video(*this));
    if ((!acts && !only_computes) || !opcode.exhausted()) throw Unsupported{};
  } catch (const Unsupported& unsupported) {
    out_.instructions.resize(first);
    guard_taken_ = only_computes = false;
    emit(refuse).mode = static_cast<int>(linker.code.refusals.size());
    linker.code.refusals.push_back(unsupported.what.empty() ? std::string(statement_->opcode) : unsupported.what);
  }
  if (out_.instructions.size() == first) return;
  apply_guard(first);
  out_.instructions[first].counted = true;
  for (Instruction& step : std::span(out_.instructions).subspan(first)) {
    step.carry = carry_of(step, *statement_);
    step.in_library = in_library();
    classify(step, opcode.name(), only_computes);
    if (step.purity != Purity::opaque) continue;
    for (const Operand named : named_registers_) out_.declarations[named.row].is_pinned = true;
  }
}

void Decoder::apply_guard(std::size_t first) {
  if (statement_->guard.empty() || guard_taken_) return;
  const std::optional<Operand> found = find_register(statement_->guard);
  if (!found)
    fail(ErrorKind::compile, "line {} of the PTX: {} is not declared", statement_->ptx_line, statement_->guard);
  auto& list = out_.instructions;
  const int steps = static_cast<int>(list.size() - first);
  const int line = list[first].line;
  if (list.back().flow != Flow::next) {
    Instruction skip{.flow = Flow::branch, .operands = {*found}, .line = line, .targets = {-1, next_statement()}};
    if (statement_->guard_negated) std::swap(skip.targets[0], skip.targets[1]);
    list.insert(list.end() - steps, skip);
    return;
  }
  // An early step might overwrite the guard that the later ones need.
  const Operand guard = steps == 1 ? *found : temporary();
  for (auto step = list.end() - steps; step != list.end(); ++step) {
    step->guarded = true;
    step->guard_negated = statement_->guard_negated;
    step->guard = guard;
  }
  if (steps > 1) list.insert(list.end() - steps, {.run = steps::copy, .operands = {guard, *found}, .line = line});
}

std::optional<Operand> Decoder::take_guard() {
  guard_taken_ = true;
  if (statement_->guard.empty()) return std::nullopt;
  return source({.kind = Kind::name, .negated = statement_->guard_negated, .name = statement_->guard});
}

const ptx::Operand& Decoder::operand(std::size_t index) const {
  if (index >= operand_count()) throw Unsupported{fmt::format("{} with so few operands", statement_->opcode)};
  return statement_->operands[index];
}

const ptx::Variable* Decoder::find_variable(std::string_view name) const {
  for (int scope = statement_->scope; scope >= 0; scope = function_.scopes[scope].parent) {
    const auto& variables = function_.scopes[scope].variables;
    if (const auto found = variables.find(name); found != variables.end()) return &found->second;
  }
  return nullptr;
}

bool Decoder::is_predicate(const ptx::Operand& operand) const {
  // The compilers name their predicates so, and a family keeps no type.
  const ptx::Variable* variable = find_variable(operand.name);
  return variable != nullptr ? variable->type == ".pred" : operand.name.starts_with("%p");
}

Operand Decoder::new_register(std::int64_t bytes) {
  out_.declarations.push_back({.bytes = static_cast<std::uint8_t>(std::min<std::int64_t>(bytes, 8))});
  return {static_cast<std::uint32_t>(out_.registers++) & INT32_MAX, 0};
}

std::optional<Operand> Decoder::find_register(std::string_view name) {
  for (int index = statement_->scope; index >= 0; index = function_.scopes[index].parent) {
    const ptx::Scope& scope = function_.scopes[index];
    const auto variable = scope.variables.find(name);
    const std::int64_t bytes =
        variable != scope.variables.end() ? variable->second.bytes : bytes_in_family(scope, name);
    if (variable == scope.variables.end() && bytes == 0) continue;
    if (variable != scope.variables.end() && variable->second.space != ".reg") break;
    if (variable != scope.variables.end() && places_.contains(&variable->second)) {
      throw Unsupported{"a function whose parameters are registers"};
    }
    const auto [place, is_new] = registers_.try_emplace({index, name});
    if (is_new) place->second = new_register(bytes);
    return named_registers_.emplace_back(place->second);
  }
  return std::nullopt;
}

Operand Decoder::temporary() {
  if (temporaries_used_ == temporaries_.size()) temporaries_.push_back(new_register());
  return named_registers_.emplace_back(temporaries_[temporaries_used_++]);
}

Operand Decoder::carry() {
  if (!carry_) carry_ = new_register();
  return *carry_;
}

Place Decoder::allocate(const ptx::Variable& variable) {
  const std::int64_t offset = round_up(local_bytes_, variable.alignment > 8 ? 16 : 8);
  local_bytes_ = offset + std::max<std::int64_t>(variable.bytes, 1);
  if (local_bytes_ > most_local_bytes) {
    fail(ErrorKind::compile, "{} needs {} of local memory a thread, and CUDA's limit is {}", plain_name(function_.name),
         format_bytes(local_bytes_), format_bytes(most_local_bytes));
  }
  Place place{.range = {static_cast<int>(offset), static_cast<int>(variable.bytes)}};
  if (variable.space != ".local") return places_[&variable] = place;

  Region region{.layout = {.name = "the thread's local memory"},
                .space = Space::local,
                .bytes = variable.bytes,
                .place = offset,
                .function = index_};
  place.region = linker.add_region(region);
  // The compiler packs a function's variables into one. Each gets its own bounds again here.
  for (const ptx::SourceVariable& part : linker.variables_in(variable.name)) {
    if (!linker.is_users(function_) || part.bytes == 0 || part.offset + part.bytes > variable.bytes) continue;
    region.layout = part.layout;
    region.bytes = part.bytes;
    region.place = offset + part.offset;
    region.starts_unset = true;
    local_variables_.push_back(linker.add_region(region));
  }
  return places_[&variable] = place;
}

std::optional<Place> Decoder::place_of(std::string_view name) {
  // LLVM keeps the address of a function's local memory in these two.
  const bool is_frame_pointer = name == "%SP" || name == "%SPL";
  for (const auto& [known, place] : places_) {
    if (is_frame_pointer && known->name.starts_with("__local_depot")) return place;
  }
  const ptx::Variable* variable = find_variable(name);
  if (variable == nullptr || (variable->space != ".local" && variable->space != ".param")) return std::nullopt;
  const auto found = places_.find(variable);
  return found != places_.end() ? found->second : allocate(*variable);
}

int Decoder::local_variable(std::int64_t offset, bool must_start_there) const {
  const std::vector<Region>& regions = linker.code.regions;
  int best = 0;
  for (const int index : local_variables_) {
    const Region& region = regions[index];
    const bool holds = offset >= region.place && offset < region.place + (must_start_there ? 1 : region.bytes);
    if (holds && region.bytes > regions[best].bytes) best = index;
  }
  return best;
}

Operand Decoder::named(const ptx::Operand& operand) {
  if (const auto found = find_register(operand.name)) return *found;
  if (const auto place = place_of(operand.name)) {
    if (place->kind == Place::Kind::parameters)
      return constant(address::of_global(place->region) + place->range.offset);
    const int region = place->region != 0 ? place->region
                                          : linker.add_region({.layout = {.name = "a parameter"},
                                                               .space = Space::local,
                                                               .bytes = place->range.bytes,
                                                               .place = place->range.offset,
                                                               .function = index_});
    return compute(local_address, {}, region);
  }
  if (const ptx::Variable* variable = find_variable(operand.name)) return constant(linker.address_of(*variable));
  if (const auto address = linker.address_of(operand.name)) return constant(*address);
  if (const auto address = linker.driver_pointer(operand.name)) return constant(*address);
  Instruction special;
  if (read_special_register(operand.name, special) || read_cluster_register(operand.name, special)) {
    const Operand value = compute(special.run, {}, special.mode);
    const bool varies =
        operand.name.starts_with("%clock") || operand.name.starts_with("%globaltimer") || operand.name == "%activemask";
    last().purity = varies ? Purity::effect : Purity::invariant;
    last().results = 1;
    return value;
  }
  throw Unsupported{fmt::format("a use of {}, which it does not know", plain_name(operand.name))};
}

Operand Decoder::source(const ptx::Operand& operand, Type type) {
  if (operand.kind == Kind::list && operand.items.size() == 1) return source(operand.items[0], type);
  if (operand.kind > Kind::f64 || operand.has_minus) throw Unsupported{};
  if (operand.kind != Kind::name) return constant(literal_bits(operand, type));
  const Operand value = named(operand);
  if (operand.negated) return compute(steps::invert, {value});
  return operand.value == 0 ? value : compute(steps::add, {value, constant(operand.value)});
}

Operand Decoder::target(const ptx::Operand& operand) {
  if (operand.kind == Kind::list && operand.items.size() == 1) return target(operand.items[0]);
  if (operand.name == "_") return temporary();
  const auto found = operand.kind == Kind::name ? find_register(operand.name) : std::nullopt;
  if (!found) throw Unsupported{fmt::format("{} into something that is not a register", statement_->opcode)};
  return *found;
}

Instruction& Decoder::emit(Handler handler, std::initializer_list<Operand> operands) {
  Instruction& instruction = out_.instructions.emplace_back();
  instruction.run = handler;
  instruction.line = linker.line_of(function_, *statement_);
  std::copy(operands.begin(), operands.end(), instruction.operands.begin());
  return instruction;
}

Instruction& Decoder::emit(Flow flow, std::initializer_list<Operand> operands) {
  emit(Handler{}, operands).flow = flow;
  return last();
}

Operand Decoder::compute(Handler handler, std::initializer_list<Operand> inputs, int mode) {
  const Operand result = temporary();
  Instruction& instruction = emit(handler, {result});
  std::copy(inputs.begin(), inputs.end(), instruction.operands.begin() + 1);
  instruction.mode = mode;
  return result;
}

void Decoder::assign(const ptx::Operand& destination, Operand value) {
  const bool just_computed = temporaries_used_ > 0 && value == temporaries_[temporaries_used_ - 1] &&
                             !out_.instructions.empty() && last().operands[0] == value;
  const Operand into = target(destination);
  if (just_computed) {
    last().operands[0] = into;
  } else {
    emit(steps::copy, {into, value});
  }
}

int Decoder::label(const ptx::Operand& operand) {
  for (int scope = statement_->scope; scope >= 0; scope = function_.scopes[scope].parent) {
    const auto& labels = function_.scopes[scope].labels;
    if (const auto found = labels.find(operand.name); found != labels.end()) return found->second;
  }
  fail(ErrorKind::compile, "line {} of the PTX: there is no label '{}'", statement_->ptx_line, operand.name);
}

int Decoder::next_statement() { return static_cast<int>(statement_ - function_.body.data()) + 1; }

const ptx::Statement& Decoder::statement_at(const ptx::Operand& label) {
  const std::size_t index = this->label(label);
  if (index >= function_.body.size()) throw Unsupported{};
  return function_.body[index];
}

int Decoder::add_call(Call call) {
  out_.calls.push_back(std::move(call));
  return static_cast<int>(out_.calls.size()) - 1;
}

}  // namespace gridstride::sim
