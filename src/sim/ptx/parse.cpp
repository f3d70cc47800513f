#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "core/numbers.hpp"
#include "sim/ptx/module.hpp"
#include "sim/ptx/tokens.hpp"

namespace gridstride::sim::ptx {
namespace {

constexpr std::int64_t largest_variable = 4 * gib;
constexpr int deepest_nesting = 64;

bool is_space(std::string_view word) {
  word = word.substr(0, word.find('.', 1));
  return word == ".reg" || word == ".param" || word == ".local" || word == ".shared" || word == ".global" ||
         word == ".const" || word == ".tex";
}

/// The size of ".b32", ".f16x2" and their kin, or 0 for any other word.
std::int64_t type_bytes(std::string_view word) {
  if (word == ".pred") return 1;
  if (word == ".f16x2" || word == ".bf16x2") return 4;
  if (word == ".bf16") return 2;
  if (word == ".texref" || word == ".samplerref" || word == ".surfref") return 8;
  if (word.size() < 3 || std::string_view("bsuf").find(word[1]) == std::string_view::npos) return 0;
  constexpr std::array widths{"8", "16", "32", "64", "128"};
  const auto* width = std::find(widths.begin(), widths.end(), word.substr(2));
  return width == widths.end() ? 0 : std::int64_t{1} << (width - widths.begin());
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Module module() {
    bool is_external = false;
    while (!in_.peek().empty()) {
      const std::string_view word = in_.peek();
      if (word == ".extern" || word == ".visible" || word == ".weak" || word == ".common") {
        is_external = in_.next() == ".extern";
        continue;
      }
      if (word == ".entry" || word == ".func") {
        function();
      } else if (is_space(word)) {
        Scope scope;
        declarations(scope, is_external);
        for (auto& [name, variable] : scope.variables) module_.variables[name] = std::move(variable);
      } else {
        directive();
      }
      is_external = false;
    }
    return std::move(module_);
  }

 private:
  using Place = std::array<std::int64_t, 3>;  // file, line and column

  void directive() {
    if (in_.peek() == ".file") {
      file();
    } else if (in_.accept(".section")) {
      section(module_.sections[in_.word()]);
    } else if (in_.accept(".address_size")) {
      in_.expect("64");
    } else if (in_.peek() == ".version" || in_.peek() == ".target" || in_.peek() == ".pragma") {
      if (Tokens ahead = in_; ahead.accept(".target") && ahead.peek().starts_with("sm_"))
        std::from_chars(ahead.peek().data() + 3, ahead.peek().data() + ahead.peek().size(), target_);
      in_.skip_line();
    } else {
      in_.reject("a declaration");
    }
  }

  void file() {
    const int line = in_.line();
    in_.next();
    const int number = static_cast<int>(in_.count());
    const std::string_view quoted = in_.next();
    module_.files[number] = quoted.substr(1, quoted.size() - 2);
    if (in_.line() == line) in_.skip_line();
  }

  void section(Section& section) {
    in_.expect("{");
    while (!in_.accept("}")) {
      const std::int64_t width = std::min<std::int64_t>(type_bytes(in_.next()), 8);
      if (width == 0) continue;
      do {
        const Operand item = term();
        if (item.kind == Operand::Kind::name) section.symbols[section.bytes.size()] = item.name;
        for (int byte = 0; byte < width; ++byte) section.bytes.push_back(item.value >> (8 * byte));
      } while (in_.accept(","));
    }
  }

  /// The words between a state space and a name.
  Variable qualifiers() {
    Variable variable{.space = in_.qualifier()};
    std::int64_t lanes = 1;
    bool describes_pointee = false;
    while (in_.peek().starts_with('.')) {
      const std::string_view word = in_.qualifier();
      if (word == ".align") {
        const std::int64_t alignment = in_.count(mib);
        if (!describes_pointee) variable.alignment = std::max<std::int64_t>(alignment, 1);
      } else if (word == ".v2" || word == ".v4") {
        lanes = word[2] - '0';
      } else if (word == ".attribute") {
        for (std::string_view inside; inside != ")"; inside = in_.next()) variable.is_managed |= inside == ".managed";
      } else if (type_bytes(word) > 0) {
        variable.type = word;
        variable.element_bytes = type_bytes(word);
      }
      describes_pointee |= word == ".ptr";
    }
    if (variable.type.empty()) in_.reject("a type");
    variable.bytes = variable.element_bytes * lanes;
    variable.alignment = std::max(variable.alignment, variable.bytes);
    return variable;
  }

  std::string_view declarator(Variable variable, Scope& scope) {
    const std::string_view name = variable.name = in_.word();
    if (in_.accept("<")) {
      scope.register_families[name] = {in_.count(), variable.bytes};
      in_.expect(">");
      return name;
    }
    while (in_.accept("[")) {
      variable.bytes *= in_.peek() == "]" ? 0 : in_.count(largest_variable / std::max<std::int64_t>(variable.bytes, 1));
      in_.expect("]");
    }
    if (in_.accept("=")) initializer(variable.initial);
    variable.bytes = std::max(variable.bytes, std::ssize(variable.initial) * variable.element_bytes);
    scope.variables[name] = std::move(variable);
    return name;
  }

  void declarations(Scope& scope, bool is_external) {
    Variable common = qualifiers();
    common.is_external = is_external;
    do declarator(common, scope);
    while (in_.accept(","));
    in_.expect(";");
  }

  void initializer(std::vector<Operand>& values) {
    int depth = 0;
    do {
      while (in_.accept("{")) ++depth;
      Operand value = term();
      // `0xff00(symbol)` is one byte of an address. The mask is kept as the only item.
      if (value.kind == Operand::Kind::integer && in_.accept("(")) {
        const Operand mask = value;
        value = term();
        value.items = {mask};
        in_.expect(")");
      }
      values.push_back(std::move(value));
      while (depth > 0 && in_.accept("}")) --depth;
    } while (depth > 0 && in_.accept(","));
  }

  /// A number, or a name with an offset.
  Operand term() {
    if (Tokens ahead = in_; ahead.accept("-") && ahead.at_word()) {
      in_ = ahead;
      return {.kind = Operand::Kind::name, .has_minus = true, .name = in_.word()};
    }
    if (in_.at_number()) return in_.number();
    Operand operand{.kind = Operand::Kind::name, .negated = in_.accept("!"), .name = in_.word()};
    if (operand.name == "generic" && in_.accept("(")) {
      operand.name = in_.word();
      in_.expect(")");
    }
    if (in_.accept("+") || in_.peek() == "-") {
      // The difference of two labels occurs only in debugging tables that nothing here reads.
      Tokens ahead = in_;
      if (ahead.accept("-") && ahead.at_word()) {
        ahead.next();
        in_ = ahead;
      } else {
        operand.value = in_.number().value;
      }
    }
    return operand;
  }

  Operand list(std::string_view closer, int depth) {
    Operand list{.kind = Operand::Kind::list};
    while (!in_.accept(closer)) {
      if (!list.items.empty()) in_.expect(",");
      // In a debug build, clang may leave a label between the operands of a call.
      Operand item = operand(depth + 1);
      while (in_.accept(":")) item = operand(depth + 1);
      list.items.push_back(std::move(item));
    }
    return list;
  }

  Operand operand(int depth = 0) {
    if (depth > deepest_nesting) in_.reject("fewer brackets");
    if (in_.accept("(")) return list(")", depth);
    if (in_.accept("[")) {
      Operand inside = list("]", depth);
      if (inside.items.size() != 1) return inside;
      return {.kind = Operand::Kind::address, .name = inside.items[0].name, .value = inside.items[0].value};
    }
    Operand first = in_.accept("{") ? list("}", depth) : term();
    if (!in_.accept("|")) return first;
    return {.kind = Operand::Kind::pair, .items = {std::move(first), term()}};
  }

  std::vector<std::string_view> parameters(Scope& scope) {
    std::vector<std::string_view> names;
    if (!in_.accept("(")) return names;
    while (!in_.accept(")")) {
      if (!names.empty()) in_.expect(",");
      names.push_back(declarator(qualifiers(), scope));
      if (!scope.variables.contains(names.back())) in_.reject("a plain parameter");
    }
    return names;
  }

  void function() {
    Function function{.is_kernel = in_.next() == ".entry", .scopes = {Scope{}}, .target = target_};
    function.results = parameters(function.scopes[0]);
    function.name = in_.word();
    function.parameters = parameters(function.scopes[0]);
    // The other hints matter only to the assembler.
    while (!in_.accept("{")) {
      if (in_.accept(".pragma")) {
        while (in_.next() != ";") continue;
      } else if (in_.accept(".maxntid")) {
        function.most_threads = in_.count(mib);
        while (in_.accept(",")) function.most_threads = std::min(function.most_threads * in_.count(mib), mib);
      } else if (in_.accept(".reqnctapercluster")) {
        for (std::size_t axis = 0; axis == 0 || (axis < 3 && in_.accept(",")); ++axis)
          function.cluster[axis] = std::max<std::int64_t>(in_.count(kib), 1);
      } else if (in_.next() == ";") {
        return;
      }
    }
    source_line_ = location_ = 0;
    place_ = {};
    inlined_.clear();
    for (int scope = 0; scope >= 0;) {
      if (in_.accept("{")) {
        function.scopes.push_back({.parent = scope});
        scope = static_cast<int>(function.scopes.size()) - 1;
      } else if (in_.accept("}")) {
        scope = function.scopes[scope].parent;
      } else {
        body_item(function, scope);
      }
    }
    place_moved_statements(function.body);
    module_.functions[function.name] = std::move(function);
  }

  void body_item(Function& function, int scope) {
    const std::string_view word = in_.peek();
    if (in_.accept(".loc")) {
      location(function);
    } else if (word == ".file") {
      file();
    } else if (is_space(word)) {
      declarations(function.scopes[scope], false);
    } else if (word == ".pragma" || word == ".callprototype" || word == ".calltargets" || word == ";") {
      while (in_.next() != ";") continue;
    } else {
      statement(function, scope);
    }
  }

  Place place() { return {in_.count(), in_.count(), in_.count()}; }

  /// Code from another file is given the line that it was inlined at, or else the line before it.
  void location(Function& function) {
    const Place here = place_ = place();
    if (function.file == 0) function.file = static_cast<int>(here[0]);
    Location location{static_cast<int>(here[0]), static_cast<int>(here[1])};
    while (in_.accept(",")) {
      if (!in_.accept("inlined_at")) {
        in_.word();
        term();
      } else if (const auto caller = inlined_.find(place()); caller != inlined_.end()) {
        std::tie(source_line_, location.inlined_at) = caller->second;
      }
    }
    if (here[0] == function.file && here[1] != 0) source_line_ = static_cast<int>(here[1]);
    location_ = static_cast<int>(module_.locations.size());
    module_.locations.push_back(location);
    inlined_[here] = {source_line_, location_};
  }

  void statement(Function& function, int scope) {
    Statement statement{.scope = scope,
                        .ptx_line = in_.line(),
                        .source_line = source_line_,
                        .file = static_cast<int>(place_[0]),
                        .was_moved = place_[0] != 0 && place_[1] == 0,
                        .location = location_};
    if (in_.accept("@")) {
      statement.guard_negated = in_.accept("!");
      statement.guard = in_.word();
    }
    statement.opcode = in_.word();
    if (in_.accept(":")) {
      function.scopes[scope].labels[statement.opcode] = static_cast<int>(function.body.size());
      return;
    }
    statement.operands = list(";", 0).items;
    function.has_mapa |= statement.opcode.starts_with("mapa");
    function.has_wgmma |= statement.opcode.starts_with("wgmma");
    function.body.push_back(std::move(statement));
  }

  Tokens in_;
  Module module_;
  int target_ = 0;
  int source_line_ = 0;
  Place place_{};
  int location_ = 0;
  std::map<Place, std::pair<int, int>> inlined_;  // its source line and location
};

}  // namespace

void place_moved_statements(std::vector<Statement>& body) {
  if (std::ranges::none_of(body, &Statement::was_moved)) return;
  std::map<std::string_view, int> next_use;
  for (Statement& statement : std::views::reverse(body)) {
    if (statement.operands.empty()) continue;
    if (statement.was_moved && !statement.opcode.starts_with("mov")) {
      const Operand& result = statement.operands[0];
      const auto use = next_use.find(result.items.empty() ? result.name : result.items[0].name);
      if (use != next_use.end() && result.kind != Operand::Kind::address) statement.source_line = use->second;
    }
    for (const Operand& operand : statement.operands) {
      if (!operand.name.empty()) next_use[operand.name] = statement.source_line;
      for (const Operand& item : operand.items) next_use[item.name] = statement.source_line;
    }
  }
}

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace gridstride::sim::ptx
