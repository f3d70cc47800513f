#include "sim/decode/linker.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/decode/decoder.hpp"
#include "sim/optimise/optimise.hpp"

namespace gridstride::sim {
namespace {

constexpr std::int64_t descriptor_range = 1 << 18;
constexpr std::int64_t widest_swizzle = 1024;

}  // namespace

std::string plain_name(std::string_view symbol) {
  std::string name(symbol);
  if (const std::size_t mark = name.rfind("_$_"); mark != std::string::npos) return name.substr(mark + 3);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (!demangled) return name;
  name = demangled.get();
  if (name.ends_with(')')) return name.substr(0, name.find('('));
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

Linker::Linker(const ptx::Module& parsed, const ptx::Function& kernel, LineNumbers lines, const Linkage* linkage)
    : module(parsed), lines_(lines), linkage_(linkage), functions_{&kernel} {
  if (linkage == nullptr) {
    source_variables_ = ptx::source_variables(parsed);
  } else {
    toolkit_files_.insert(linkage->library_file);
    for (const ptx::Function* function : linkage->address_taken) address_of(function->name);
  }
  for (const auto& [name, function] : module.functions) {
    has_mapa |= function.has_mapa;
    if (function.has_wgmma) lowest_static_shared_ = descriptor_range;
  }
  code.cluster = {kernel.cluster[0], kernel.cluster[1], kernel.cluster[2]};
  constant(0);
  code.regions.resize(address::shared_tag + 1);
  code.windows = {address::null_region};
  code.parameter_region =
      add_region({.layout = {.name = "the parameters"}, .space = Space::constant, .is_internal = true});
  const auto file = module.files.find(kernel.file);
  if (lines == LineNumbers::of_source && file != module.files.end()) code.file = file->second;
  for (const auto& [number, path] : module.files) {
    for (const char* folder : {"/cccl/", "include/cub/", "include/thrust/", "include/cuda/", "include/cooperative_g"}) {
      if (path.find(folder) != std::string_view::npos) toolkit_files_.insert(number);
    }
  }
}

Code Linker::link() {
  while (code.functions.size() < functions_.size() || !uninitialised_.empty()) {
    if (uninitialised_.empty()) {
      const int index = static_cast<int>(code.functions.size());
      code.functions.push_back(Decoder(*this, *functions_[index], index).decode());
    } else {
      const auto [region, variable] = uninitialised_.back();
      uninitialised_.pop_back();
      auto bytes =
          initial_bytes(module, *variable, [&](std::string_view name) { return address_of(name).value_or(0); });
      code.regions[region].initial = std::move(bytes);
    }
  }
  optimise(*this, module.sections.contains(".debug_info"));
  return std::move(code);
}

Operand Linker::constant(std::uint64_t value) {
  const auto [place, is_new] =
      constants_.try_emplace(value, Operand{static_cast<std::uint32_t>(code.constants.size()) & INT32_MAX, 1});
  if (is_new) code.constants.emplace_back().fill(value);
  return place->second;
}

int Linker::add_region(Region region) {
  code.regions.push_back(std::move(region));
  return static_cast<int>(code.regions.size()) - 1;
}

/// A wgmma descriptor keeps only the low 18 bits of an address. So where there is one, dynamic shared memory starts at
/// the bottom of that range, and the static arrays are stacked down from its top.
std::uint64_t Linker::add_window(Region region) {
  region.space = Space::shared;
  if (lowest_static_shared_ > region.bytes && !region.sized_at_launch && !region.is_internal)
    region.shift = lowest_static_shared_ = (lowest_static_shared_ - region.bytes) / widest_swizzle * widest_swizzle;
  const std::int64_t shift = region.shift;
  code.windows.push_back(add_region(std::move(region)));
  return address::of_shared(code.windows.size() - 1) + shift;
}

std::uint64_t Linker::address_of(const ptx::Variable& variable) {
  std::uint64_t& known = addresses_[&variable];
  if (known != 0) return known;

  const auto described = variables_in(variable.name);
  Region region{.layout = described.empty() ? Layout{.name = plain_name(variable.name)} : described[0].layout,
                .symbol = std::string(variable.name),
                .bytes = variable.bytes};
  if (variable.space == ".shared") {
    region.starts_unset = true;
    region.sized_at_launch = variable.is_external;
    if (!variable.is_external) return known = add_window(std::move(region));
    // Every `extern __shared__` array is the same memory.
    if (dynamic_shared_ == 0) dynamic_shared_ = add_window(std::move(region));
    return known = dynamic_shared_;
  }
  if (variable.is_external)
    throw Unsupported{fmt::format("a use of {}, which another file defines", region.layout.name)};
  if (linkage_ != nullptr) return known = linkage_->address_of(variable);
  region.space = variable.space == ".const" ? Space::constant : Space::global;
  const int index = add_region(std::move(region));
  uninitialised_.emplace_back(index, &variable);
  return known = address::of_global(index);
}

std::optional<std::uint64_t> Linker::address_of(std::string_view name) {
  if (const auto variable = module.variables.find(name); variable != module.variables.end()) {
    return address_of(variable->second);
  }
  const auto function = module.functions.find(name);
  if (function == module.functions.end() || function->second.is_kernel) return std::nullopt;
  const auto [place, is_new] = addresses_.try_emplace(&function->second, address::of_function(functions_.size()));
  if (is_new) functions_.push_back(&function->second);
  return place->second;
}

std::vector<std::byte> initial_bytes(const ptx::Module& module, const ptx::Variable& variable,
                                     const std::function<std::uint64_t(std::string_view)>& address_of) {
  const std::size_t size = std::min<std::int64_t>(variable.element_bytes, 8);
  std::vector<std::byte> bytes(variable.initial.size() * size);
  for (std::size_t index = 0; index < variable.initial.size(); ++index) {
    const ptx::Operand& item = variable.initial[index];
    std::uint64_t value = literal_bits(item, variable.type == ".f32" ? f32 : variable.type == ".f64" ? f64 : b64);
    if (item.kind == ptx::Operand::Kind::name) {
      const auto target = module.variables.find(item.name);
      if (target == module.variables.end() || !target->second.is_external) value += address_of(item.name);
    }
    if (!item.items.empty()) value >>= std::countr_zero(item.items[0].value) % 64;
    std::memcpy(&bytes[index * size], &value, size);
  }
  return bytes;
}

std::optional<std::uint64_t> Linker::driver_pointer(std::string_view name) {
  const Region workspace{.layout = {.name = "the workspace of cooperative groups"},
                         .space = Space::global,
                         .bytes = 1024,
                         .is_internal = true};
  if (name == "%reserved_smem_offset_1") {
    if (reserved_shared_ == 0) reserved_shared_ = add_window(workspace);
    return reserved_shared_;
  }
  if (name == "%group_scratch") {
    if (group_scratch_ == 0) {
      group_scratch_ = add_window({.layout = {.name = "the workspace of work-group functions"},
                                   .bytes = 1024 * sizeof(std::uint64_t),
                                   .is_internal = true});
    }
    return group_scratch_;
  }
  if (name != "%envreg1" && name != "%envreg2") return std::nullopt;
  if (code.grid_sync_region == 0) code.grid_sync_region = add_region(workspace);
  return address::of_global(code.grid_sync_region) >> (name == "%envreg1" ? 32 : 0);
}

std::vector<ptx::SourceVariable> Linker::variables_in(std::string_view symbol) const {
  std::vector<ptx::SourceVariable> found;
  std::ranges::copy_if(linkage_ != nullptr ? linkage_->source_variables : source_variables_, std::back_inserter(found),
                       [&](const ptx::SourceVariable& variable) { return variable.symbol == symbol; });
  return found;
}

int Linker::line_of(const ptx::Function& function, const ptx::Statement& statement) const {
  if (lines_ == LineNumbers::of_ptx) return statement.ptx_line;
  return is_users(function) ? statement.source_line : 0;
}

bool Linker::is_library(const ptx::Function& function, const ptx::Statement& statement) const {
  // The math libraries have no line information.
  return toolkit_files_.contains(statement.file) || (function.file == 0 && !is_users(function));
}

Code decode(std::string_view ptx, std::string_view kernel, LineNumbers lines) {
  const ptx::Module module = ptx::parse(ptx);
  const auto found = module.functions.find(kernel);
  if (found == module.functions.end() || !found->second.is_kernel) {
    fail(ErrorKind::compile, "the PTX has no kernel named {}", kernel);
  }
  return Linker(module, found->second, lines).link();
}

}  // namespace gridstride::sim
