#include "sim/device/module.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "sim/address.hpp"

namespace gridstride::sim {
namespace {

// The `file` of a function or statement, once linked. The linker gives lines to those whose file is the kernel's.
constexpr int users_code = 1;
constexpr int library_code = 2;

/// The compiler numbers its own symbols from 0 in each file.
std::string with_own_symbols_apart(std::string_view text, std::size_t file) {
  std::string renamed(text);
  for (const std::string_view prefix : {"$str", "__local_depot", "__unnamed_", "__const_$"}) {
    std::string next;
    std::size_t from = 0;
    for (std::size_t at = 0; (at = renamed.find(prefix, from)) != std::string::npos; from = at + prefix.size())
      next.append(renamed, from, at - from).append(fmt::format("{}{}$", prefix, file));
    renamed = next.append(renamed, from);
  }
  return renamed;
}

/// "scan<int>" from the symbol of `void tools::scan<int>(int*)`. Long template arguments are left out.
std::string source_name(std::string_view symbol) {
  std::string name(symbol);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (!demangled) return name;
  name.clear();
  int depth = 0;
  for (std::string_view rest = demangled.get(); !rest.empty(); rest.remove_prefix(1)) {
    if (constexpr std::string_view unnamed = "(anonymous namespace)"; rest.starts_with(unnamed))
      rest.remove_prefix(unnamed.size());
    // Numba adds tags in brackets.
    if (rest.empty() || (depth == 0 && (rest[0] == '(' || rest[0] == '['))) break;
    depth += rest[0] == '<' ? 1 : rest[0] == '>' ? -1 : 0;
    name += rest[0];
    if (depth == 0 && (rest[0] == ' ' || rest[0] == ':')) name.clear();
  }
  return name.size() > 48 && name.ends_with('>') ? name.substr(0, name.find('<')) + "<...>" : name;
}

}  // namespace

const Code& Entry::code() {
  if (!decoded) decoded = Linker(module.linked_, function, LineNumbers::of_source, &module.linkage_).link();
  return *decoded;
}

std::int64_t Entry::static_shared() {
  std::int64_t bytes = 0;
  for (const Region& region : code().regions)
    bytes += region.space == Space::shared && !region.is_internal ? region.bytes : 0;
  return bytes;
}

std::int64_t Entry::local_bytes() {
  std::int64_t bytes = 0;
  for (const auto& [symbol, variable] : function.scopes[0].variables)
    bytes += variable.space == ".local" ? variable.bytes : 0;
  return bytes;
}

Module::Module(Allocator& allocator, std::vector<std::string> texts) : allocator_(allocator), texts_(std::move(texts)) {
  for (std::size_t file = 0; file < texts_.size(); ++file) {
    if (file > 0) texts_[file] = with_own_symbols_apart(texts_[file], file);
    link(ptx::parse(texts_[file]));
  }
  find_address_taken();
  linkage_.library_file = library_code;
  linkage_.address_of = [this](const ptx::Variable& named) {
    Allocation*& allocation = variables_[&named];
    if (allocation != nullptr) return allocation->address;
    using Kind = Allocation::Kind;
    const Kind kind = named.is_managed ? Kind::managed : named.space == ".const" ? Kind::constant : Kind::device;
    allocation = &allocator_.allocate(kind, named.bytes, site_at("", 0));
    allocation->is_variable = true;
    const auto described = std::ranges::find(linkage_.source_variables, named.name, &ptx::SourceVariable::symbol);
    allocation->layout = std::make_unique<Layout>(
        described != linkage_.source_variables.end() ? described->layout : Layout{.name = plain_name(named.name)});
    allocation->written.insert({0, named.bytes});
    initialise(named, *allocation);
    return allocation->address;
  };
}

void Module::link(ptx::Module unit) {
  for (ptx::SourceVariable& variable : ptx::source_variables(unit))
    linkage_.source_variables.push_back(std::move(variable));
  if (unit.sections.contains(".debug_info")) {
    is_optimised = false;
    linked_.sections[".debug_info"];
  }
  for (auto& [name, function] : unit.functions) number_lines(unit, function);
  linked_.functions.merge(unit.functions);
  for (auto& [name, variable] : unit.variables) {
    const auto [place, is_new] = linked_.variables.try_emplace(name, variable);
    if (!is_new && place->second.is_external) place->second = std::move(variable);
  }
}

/// A statement gets the innermost line of the user's that it was inlined through. With none, it gets the user's line
/// before it; only in a library's own kernel does it get the library's line.
void Module::number_lines(const ptx::Module& unit, ptx::Function& function) {
  std::map<int, std::pair<int, bool>> known;  // for a file of the unit: its number here, and whether it is the user's
  const auto file_of = [&](int file) {
    const auto [place, is_new] = known.try_emplace(file);
    if (is_new && unit.files.contains(file)) {
      const std::string path = std::filesystem::path(unit.files.at(file)).lexically_normal();
      const auto index = std::ranges::find(files_, path) - files_.begin();
      if (index == std::ssize(files_)) files_.push_back(path);
      if (index + 1 < 1 << (31 - line_bits)) place->second = {index + 1, !is_library_file(path)};
    }
    return place->second;
  };
  const auto number = [&](const ptx::Location& at) {
    return at.line == 0 || at.line >> line_bits != 0 || file_of(at.file).first == 0
               ? 0
               : file_of(at.file).first << line_bits | at.line;
  };
  const bool is_users = file_of(function.file).second;
  int line = 0;
  for (ptx::Statement& statement : function.body) {
    const ptx::Location* at = &unit.locations[statement.location];
    const int innermost = number(*at);
    while (at->inlined_at != 0 && (!file_of(at->file).second || at->line == 0)) at = &unit.locations[at->inlined_at];
    if (file_of(at->file).second && number(*at) != 0) {
      line = number(*at);
    } else if (!is_users && innermost != 0) {
      line = innermost;
    }
    statement.source_line = line;
    const int written_in = unit.locations[statement.location].file;
    statement.file =
        (written_in != 0 ? file_of(written_in).second : is_users || function.is_kernel) ? users_code : library_code;
  }
  ptx::place_moved_statements(function.body);
  function.file = is_users || function.is_kernel ? users_code : library_code;
}

void Module::find_address_taken() {
  std::set<std::string_view> names;
  const auto note = [&](const ptx::Operand& operand) {
    if (operand.kind != ptx::Operand::Kind::name || operand.name.starts_with('%')) return;
    const auto found = linked_.functions.find(operand.name);
    if (found != linked_.functions.end() && !found->second.is_kernel && names.insert(operand.name).second)
      linkage_.address_taken.push_back(&found->second);
  };
  for (const auto& [name, variable] : linked_.variables) std::ranges::for_each(variable.initial, note);
  for (const auto& [name, function] : linked_.functions) {
    for (const ptx::Statement& statement : function.body) {
      if (!statement.opcode.starts_with("call")) std::ranges::for_each(statement.operands, note);
    }
  }
}

void Module::initialise(const ptx::Variable& named, Allocation& allocation) {
  const std::vector<std::byte> bytes = initial_bytes(linked_, named, [&](std::string_view symbol) -> Address {
    if (const Allocation* target = variable(symbol)) return target->address;
    const auto& functions = linkage_.address_taken;
    const auto found = std::ranges::find(functions, symbol, &ptx::Function::name);
    return found == functions.end() ? 0 : address::of_function(1 + found - functions.begin());
  });
  std::copy_n(bytes.begin(), std::min(std::ssize(bytes), allocation.bytes), allocation.data);
}

Entry* Module::entry(std::string_view symbol) {
  if (const auto known = entries_.find(symbol); known != entries_.end()) return &known->second;
  const auto found = linked_.functions.find(symbol);
  if (found == linked_.functions.end() || !found->second.is_kernel) return nullptr;
  const ptx::Function& function = found->second;
  Entry entry{*this, function, source_name(symbol), site_at("", 0)};
  const auto first = std::ranges::find_if(function.body, [](const ptx::Statement& s) { return s.source_line != 0; });
  if (first != function.body.end()) entry.site = site_of(first->source_line);
  for (const std::string_view name : function.parameters)
    entry.parameters.push_back(&function.scopes[0].variables.at(name));
  return &entries_.emplace(found->first, std::move(entry)).first->second;
}

Allocation* Module::variable(std::string_view symbol) {
  const auto found = linked_.variables.find(symbol);
  if (found == linked_.variables.end() || found->second.is_external || found->second.space == ".shared") return nullptr;
  return allocator_.near(linkage_.address_of(found->second));
}

std::vector<std::string_view> Module::entry_symbols() const {
  std::vector<std::string_view> symbols;
  for (const auto& [name, function] : linked_.functions) {
    if (function.is_kernel) symbols.push_back(name);
  }
  return symbols;
}

int Module::capability() const {
  constexpr std::string_view mark = ".target sm_";
  const std::size_t at = texts_[0].find(mark);
  return at == std::string::npos ? 0 : static_cast<int>(std::strtol(texts_[0].c_str() + at + mark.size(), nullptr, 10));
}

void Module::reset() {
  for (const auto& [named, allocation] : variables_) {
    std::fill_n(allocation->data, allocation->bytes, std::byte{});
    initialise(*named, *allocation);
  }
}

std::vector<Allocation*> Module::variables() const {
  std::vector<Allocation*> all;
  all.reserve(variables_.size());
  for (const auto& [named, allocation] : variables_) all.push_back(allocation);
  return all;
}

Site Module::site_of(int line) const {
  const std::size_t file = line >> line_bits;
  return file == 0 || file > files_.size() ? nullptr : site_at(files_[file - 1], line & ((1 << line_bits) - 1));
}

}  // namespace gridstride::sim
