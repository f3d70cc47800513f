#include "run/launch_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/spelling.hpp"

namespace gridstride::cli {
namespace {

using Kind = Parameter::Kind;

constexpr double default_timeout_seconds = 30;

/// The arguments that are not arrays, so that sizes can be written in terms of them.
Definitions numbers_among(const std::vector<std::string>& arguments) {
  Definitions numbers;
  for (const std::string& argument : arguments) {
    const auto [name, value] = split_assignment(argument);
    if (!name.empty() && value.find(':') == std::string::npos) numbers.emplace_back(name, value);
  }
  return numbers;
}

Array read_array(ArrayReader& reader, const std::string& source, const Parameter& parameter) {
  if (is_generator(source)) return reader.read(source);
  reader.read_text_as(parameter.dtype, TableOptions::Cast::if_needed);
  ChunkReader file = reader.open_named(parameter.name, source);
  const bool is_text = file.format() == "text" || is_list(source);
  const Array values = file.read_all();
  // Bytes are left to the kernel's own check, which knows that `char` takes either sign.
  if (const DType wanted = parameter.dtype.value_or(values.dtype());
      !is_text && wanted != values.dtype() && size_of(wanted) + size_of(values.dtype()) > 2) {
    refuse_option(
        fmt::format("{} is {}, so it takes an array of {}, not of {}; make one with\n"
                    "  gridstride convert {} {}_{}.npy --dtype {}",
                    parameter.name, parameter.type, to_string(wanted), to_string(values.dtype()), shell_word(source),
                    parameter.name, to_string(wanted), to_string(wanted)));
  }
  // Text has no type of its own. The copy is also what keeps a kernel's writes away from a mapped file.
  Array own = Array::empty(values.shape(), is_text ? parameter.dtype.value_or(values.dtype()) : values.dtype());
  copy(values, own);
  if (is_text && !is_float(own.dtype()) && own.to_vector<double>() != values.to_vector<double>()) {
    refuse_option(fmt::format("{} holds numbers that {} ({}) cannot", source, parameter.name, parameter.type));
  }
  return own;
}

/// For each argument, the one whose array it takes. That is itself, unless it names another, as in `out=in`.
std::vector<std::size_t> owners_of(const std::vector<const Parameter*>& parameters,
                                   const std::vector<std::string>& values) {
  const auto named_by = [&](std::size_t i) -> std::size_t {
    const auto other = std::ranges::find(parameters, values[i], &Parameter::name);
    const bool is_alias = other != parameters.end() && (*other)->kind == Kind::array &&
                          parameters[i]->kind == Kind::array && !names_array(values[i]);
    return is_alias ? other - parameters.begin() : values.size();
  };
  std::vector<std::size_t> owners(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    owners[i] = i;
    for (std::size_t steps = 0; named_by(owners[i]) < values.size(); owners[i] = named_by(owners[i])) {
      if (++steps > values.size())
        refuse_option(
            fmt::format("{}={} leads to no array; give one of them its values", parameters[i]->name, values[i]));
    }
  }
  return owners;
}

}  // namespace

void LaunchOptions::add_to(Command& command) {
  command.option("FILE", file, "A .cu, .cl or .ptx file, or a whole program; its host code is left out").required();
  command.option("ARGUMENT", arguments, "NAME=ARRAY or NAME=NUMBER for each parameter, or the values alone in order");
  command.option("--kernel", kernel, "Which kernel, if there are several; a template as 'tiled<16>'").shown_as("NAME");
  command.option("--grid", formula.grid, "Blocks (work-groups) in the launch, x first: 8 or 4x4").shown_as("XxY");
  command.option("--block", formula.block, "Threads in a block, x first: 128 or TILExTILE").shown_as("XxY");
  command.option("--size", formula.size, "In place of --grid: threads in all, rounded up to whole blocks")
      .shown_as("XxY");
  command.option("--shared", formula.shared, "Bytes of dynamic shared memory: 1024 or 'block*4'").shown_as("BYTES");
  command.option("-D,--define", defines, "Set a macro or a constant, over the file's own value").shown_as("NAME=VALUE");
  command.option("-I,--include", include_dirs, "Look for headers in this folder too").shown_as("DIR");
  command.option("--arch", architecture, "Compile CUDA for this architecture, such as sm_100a").shown_as("sm_XY");
  command.option("--timeout", timeout, "Stop a kernel after this long (default 30)").shown_as("SECONDS");
  reader.add_to(command);
}

SweepSetting LaunchOptions::setting() const {
  SweepSetting all{.kernel = {.name = kernel, .include_dirs = include_dirs, .architecture = architecture},
                   .launch = formula};
  for (const std::string& define : defines) {
    const std::size_t equals = define.find('=');
    all.kernel.defines.emplace_back(define.substr(0, equals),
                                    equals == std::string::npos ? "1" : define.substr(equals + 1));
  }
  for (const std::string& argument : arguments) all.arguments.push_back(split_assignment(argument));
  return all;
}

LaunchOptions LaunchOptions::with(const SweepSetting& setting) const {
  LaunchOptions changed = *this;
  changed.formula = setting.launch;
  changed.arguments.clear();
  for (const auto& [name, value] : setting.arguments) {
    changed.arguments.push_back(name.empty() ? value : fmt::format("{}={}", name, value));
  }
  return changed;
}

Kernel LaunchOptions::load() const { return Kernel(file, setting().kernel); }

void LaunchOptions::check_spares_source(const Kernel& loaded, const std::string& output) const {
  for (const std::string& path : loaded.files()) check_distinct(output, path, "the kernel's source");
}

bool LaunchOptions::asks_for_usage() const {
  return arguments.empty() && formula.grid.empty() && formula.size.empty() && formula.block.empty();
}

Definitions LaunchOptions::names(const Kernel& loaded) const { return formula.names(loaded, numbers_among(arguments)); }

KernelLaunch LaunchOptions::launch(const Kernel& loaded) const {
  KernelLaunch shape = formula.resolve(loaded, numbers_among(arguments));
  if (!unsized_locals(loaded).empty()) shape.shared_bytes = 0;
  return shape;
}

std::vector<const Parameter*> LaunchOptions::unsized_locals(const Kernel& loaded) const {
  std::vector<const Parameter*> locals;
  if (formula.shared.empty() || arguments.size() >= loaded.signature().parameters.size()) return locals;
  for (const Parameter& parameter : loaded.signature().parameters) {
    const auto names_it = [&](const std::string& word) { return split_assignment(word).first == parameter.name; };
    if (parameter.kind == Kind::local && std::ranges::none_of(arguments, names_it)) locals.push_back(&parameter);
  }
  return locals;
}

std::vector<KernelArgument> LaunchOptions::read_arguments(const Kernel& loaded) const {
  std::vector<std::string> given_names;
  std::vector<std::string> values;
  for (const std::string& argument : arguments) {
    const auto [name, value] = split_assignment(argument);
    given_names.push_back(name);
    values.push_back(value);
  }
  const auto locals = unsized_locals(loaded);
  for (const Parameter* local : locals) {
    given_names.push_back(local->name);
    const std::int64_t shared_bytes = formula.resolve(loaded, numbers_among(arguments)).shared_bytes;
    values.push_back(fmt::format("zeros:u8:{}", shared_bytes / std::ssize(locals)));
  }
  std::vector<const Parameter*> parameters;
  for (const std::size_t index : loaded.signature().match(given_names))
    parameters.push_back(&loaded.signature().parameters[index]);
  const std::vector<std::size_t> owners = owners_of(parameters, values);
  const Definitions known = names(loaded);

  ArrayReader fresh = reader;
  fresh.expect_names(given_names);
  std::vector<KernelArgument> read;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Parameter& parameter = *parameters[i];
    const std::string& value = values[i];
    const bool is_number = value == "null" || value.find_first_not_of("0123456789+-.e") == std::string::npos;
    const bool is_array = is_generator(value) || (parameter.kind == Kind::array && !is_number) ||
                          (names_array(value) && (parameter.kind == Kind::array || parameter.kind == Kind::variable)) ||
                          (is_list(value) && value.starts_with('['));
    if (is_array && owners[i] == i) {
      read.emplace_back(parameter.name, read_array(fresh, with_shape_resolved(value, loaded), parameter));
      read.back().unwritten = value.starts_with("empty:");
    } else {
      Definitions others = known;
      std::erase_if(others, [&](const auto& definition) { return definition.first == parameter.name; });
      read.emplace_back(parameter.name, substitute(value, others));
    }
  }
  for (std::size_t i = 0; i < read.size(); ++i) {
    read[i].value = read[owners[i]].value;
    read[i].unwritten = read[owners[i]].unwritten;
  }
  return read;
}

std::string LaunchOptions::with_shape_resolved(const std::string& source, const Kernel& loaded) const {
  if (!is_generator(source) || std::ranges::count(source, ':') != 2 || source.ends_with(':')) return source;
  const std::size_t shape = source.rfind(':') + 1;
  return source.substr(0, shape) +
         reading(source, [&] { return to_string(loaded.evaluate_extents(source.substr(shape), names(loaded))); });
}

double LaunchOptions::timeout_seconds() const {
  const double seconds = timeout.value_or(default_timeout_seconds);
  if (!(seconds > 0)) refuse_option(fmt::format("--timeout takes a number of seconds above 0, not {}", seconds));
  return std::min(seconds, 1e8);
}

}  // namespace gridstride::cli
