#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace gridstride::cli {

/// The exit statuses.
enum class Status { done = 0, found_fault = 1, could_not_run = 2 };

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option& required();
  /// What --help calls the value, such as "FILE".
  Option& shown_as(const std::string& placeholder);
  Option& one_of(const std::vector<std::string>& choices);
  /// For a list: each use of the option takes exactly `count` words.
  Option& takes(int count);

 private:
  CLI::Option* option_;
};

/// One subcommand's options. It keeps CLI11, which is slow to compile, out of the commands' own files.
/// Names are CLI11's: "-o,--output", or a bare word for a positional. Targets must outlive the parse.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Option flag(const std::string& names, bool& target, const std::string& help);
  Option option(const std::string& names, std::string& target, const std::string& help);
  Option option(const std::string& names, std::optional<std::int64_t>& target, const std::string& help);
  Option option(const std::string& names, std::optional<double>& target, const std::string& help);
  /// A positional takes all the words left. A named list takes one word each time it is given.
  Option option(const std::string& names, std::vector<std::string>& target, const std::string& help);

  /// Takes all the words after "--" as they are.
  void rest(std::vector<std::string>& target) { rest_ = &target; }
  std::vector<std::string>* rest() const { return rest_; }

  /// Shown at the end of --help.
  void examples(const std::string& text);

 private:
  CLI::App* app_;
  std::vector<std::string>* rest_ = nullptr;
};

/// Declares a command's options, and returns what runs it once they are parsed.
using Action = std::function<Status()>;
using Definition = Action (*)(Command&);

struct Listing {
  const char* name;
  const char* summary;
  Definition define;
};

/// Runs the command that the words name. Throws on a mistake in them.
Status parse_and_run(const std::vector<Listing>& commands, int count, char** words);

Action define_accelerate(Command& command);
Action define_convert(Command& command);
Action define_show(Command& command);
Action define_run(Command& command);
Action define_explain(Command& command);
Action define_simulate(Command& command);
Action define_devices(Command& command);
Action define_histogram(Command& command);
Action define_index(Command& command);
Action define_map(Command& command);
Action define_matmul(Command& command);
Action define_precompile(Command& command);

/// A number such as 0.5, 1e6 or 2^16. A minus applies to the whole power.
std::optional<double> parse_real(std::string_view word);

/// Prints "warning: ..." to standard error.
void warn(const std::string& message);

}  // namespace gridstride::cli
