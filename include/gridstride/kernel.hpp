#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gridstride/array.hpp"
#include "gridstride/check.hpp"
#include "gridstride/error.hpp"
#include "gridstride/explain.hpp"
#include "gridstride/launch.hpp"
#include "gridstride/map.hpp"
#include "gridstride/timing.hpp"

namespace gridstride {

namespace workbench {
struct Source;
class ExecutorCache;
}  // namespace workbench

enum class Language : std::uint8_t { cuda, opencl, ptx };

/// One thing that a kernel needs to be given. A structure passed by value has one for each field, as "a.width".
struct Parameter {
  enum class Kind : std::uint8_t {
    array,     ///< a pointer to global or constant memory
    value,     ///< a number, or a vector of them
    local,     ///< an OpenCL `local` pointer, which takes a count of elements
    variable,  ///< a `__constant__` or `__device__` variable that the kernel uses, which takes an array
  };

  std::string name;
  std::string type;  ///< as the file spells it
  Kind kind = Kind::value;
  std::optional<DType> dtype;      ///< none where any will do: `void*`, or a structure of mixed types
  std::int64_t element_bytes = 0;  ///< 16 for `float4` and `float4*`, and all of a variable; 0 where unknown
  std::int64_t count = 1;          ///< the numbers in a value or a variable
  bool read_only = false;
  bool required = true;
  /// An array that the kernel sees as a texture, a surface or an image. The optional "NAME.mode" says how.
  bool is_texture = false;
};

struct Signature {
  std::string name;                          ///< with its namespace and template arguments
  std::string text;                          ///< "add(float* x, float amount, int n)"
  std::vector<Parameter> parameters;         ///< in the kernel's order, then the variables and textures' modes
  bool uses_dynamic_shared = false;          ///< it declares an `extern __shared__` array
  int dimensions = 1;                        ///< the axes of the launch that it reads
  std::optional<Dim3> required_block;        ///< by OpenCL's `reqd_work_group_size`
  std::optional<std::int64_t> most_threads;  ///< in a block, by CUDA's `__launch_bounds__`

  /// For arguments with these names, some perhaps empty, the index of each one's parameter.
  /// Refuses an unknown name, a repeated one, and a required parameter that gets nothing.
  std::vector<std::size_t> match(const std::vector<std::string>& names) const;
};

/// An array, a number, or text such as "N*N" or "1,0,0" that may use the file's constants.
/// One with no name goes to the first parameter that is still free.
struct KernelArgument {
  using Value = std::variant<Array, std::int64_t, std::uint64_t, double, std::string>;

  // NOLINTBEGIN(google-explicit-constructor): so that a call reads {x, 100.0, {"n", 1000}}.
  KernelArgument(Array array) : value(std::move(array)) {}
  KernelArgument(std::signed_integral auto number) : value(std::int64_t{number}) {}
  KernelArgument(std::unsigned_integral auto number) : value(std::uint64_t{number}) {}
  KernelArgument(std::floating_point auto number) : value(static_cast<double>(number)) {}
  // NOLINTEND(google-explicit-constructor)
  KernelArgument(std::string parameter, const std::convertible_to<std::string_view> auto& text)
      : name(std::move(parameter)), value(std::string(text)) {}
  KernelArgument(std::string parameter, KernelArgument unnamed)
      : name(std::move(parameter)), value(std::move(unnamed.value)) {}

  std::string name;
  Value value;
  bool unwritten = false;  ///< the array's contents mean nothing yet, so the simulator reports a read of them
};

struct KernelLaunch {
  Dim3 grid{};  ///< in blocks, or work-groups
  Dim3 block{};
  std::int64_t shared_bytes = 0;  ///< for CUDA's `extern __shared__`
};

/// Names, and the text that each stands for.
using Definitions = std::vector<std::pair<std::string, std::string>>;

struct KernelOptions {
  std::string name{};     ///< such as "tiled<16>"; not needed when the file has one kernel
  Definitions defines{};  ///< these override the file's own
  std::vector<std::string> include_dirs{};
  std::string architecture{};  ///< to compile CUDA for, such as "sm_100a"; by default, the device's own
};

struct RunOptions {
  /// "cuda[:N]", "opencl[:N]" or "sim". "auto" takes the arrays' device, or else the first that runs the
  /// language, or else the simulator.
  std::string device = "auto";
  Stream stream{};
  /// Runs on copies with marked bytes on both sides. Without it, arrays on the device are used in place.
  bool guard = true;
  bool time = false;
  std::optional<double> timeout_seconds{};  ///< holds on the simulator, and wherever the run is `isolated`
  /// Told when a launch starts to execute and when it has ended, for a watchdog. Any thread may call it.
  std::function<void(bool running)> watch{};
  /// Given what the kernel's printf wrote, on the simulator or in an isolated run. Otherwise a real device's driver
  /// writes to standard output itself.
  std::function<void(std::string_view text)> print{};
  std::stop_token stop{};  ///< lets another thread end a simulated or isolated run early, which then throws
  /// Launches in a process of its own, so that a crash or an endless loop is only a KernelFault. That costs the
  /// driver's start-up, and a copy of the arrays each way.
  bool isolated = false;
  std::vector<Check> checks{};
  bool find_changes = false;  ///< fills in RunReport::changed and bytes_moved, from a copy of each writable array
  /// Told the device's id and name once it is chosen, before the kernel is compiled.
  std::function<void(const std::string& device, const std::string& name)> announce{};
  std::function<void(const Message&)> warn{};  ///< told of a check or a sweep that may not do what was meant
};

struct RunReport {
  std::string device;  ///< "cuda:0", "opencl:0" or "sim"
  std::string device_name;
  std::string warnings;          ///< the compiler's
  std::optional<Timing> timing;  ///< under RunOptions::time; the simulator has none
  KernelResources resources;
  double peak_bytes_per_second = 0;
  double startup_seconds = 0;
  double compile_seconds = 0;
  double transfer_seconds = 0;
  double run_seconds = 0;            ///< of the first launch, by the host's clock
  std::vector<CheckResult> checks;   ///< one for each of RunOptions::checks
  std::vector<std::string> changed;  ///< the arrays whose bytes the kernel changed
  /// The least traffic of a kernel that touches every element: each array once, and twice where it changed values that
  /// were not all zero.
  std::int64_t bytes_moved = 0;

  /// Whether every check passed.
  bool ok() const;
};

/// The kernel ran and did something wrong.
class KernelFault : public Error {
 public:
  /// `cause` is a word such as "out-of-bounds", "misaligned", "assert", "timeout" or "crash".
  KernelFault(std::string cause, const std::string& message)
      : Error(ErrorKind::device, message), cause_(std::move(cause)) {}
  KernelFault(std::string cause, const Message& message)
      : Error(ErrorKind::device, message), cause_(std::move(cause)) {}

  const std::string& cause() const noexcept { return cause_; }

 private:
  std::string cause_;
};

/// One kernel of a CUDA, OpenCL or PTX file. The file may be a whole program: its host code is never compiled.
/// Reading it needs no compiler and no device. Copies are cheap, and share what has been compiled.
class Kernel {
 public:
  explicit Kernel(const std::string& path, const KernelOptions& options = {});

  /// `file_name` appears in messages, and says where to look for headers.
  static Kernel from_source(std::string_view text, const std::string& file_name, const KernelOptions& options = {});

  Language language() const;
  const Signature& signature() const;

  /// The paths of its file, and then of the headers that were read with it.
  std::vector<std::string> files() const;

  /// The value of an expression over the file's constants and `names`, such as "TILE * TILE * sizeof(float)".
  double evaluate(std::string_view expression, const Definitions& names = {}) const;

  /// Extents joined by `x`, each of which is such an expression: "TILExTILE", "N/2x4".
  std::vector<std::int64_t> evaluate_extents(std::string_view text, const Definitions& names = {}) const;

  /// Checks arguments as `run` does, and gives each as the kernel would get it, with a number as a scalar array.
  std::vector<NamedArray> values_of(const std::vector<KernelArgument>& arguments) const;

  /// The array among `arguments` that goes to the parameter `name`. The refusal says which arrays there are.
  Array array_of(const std::string& name, const std::vector<KernelArgument>& arguments) const;

  /// Where `run` goes for a RunOptions::device; nothing for the simulator.
  std::optional<Device> device_for(std::string_view id) const;

  /// Launches the kernel once, waits, and leaves the results in the arrays given, on whichever device they are.
  /// Throws KernelFault; a failed check is in the report. On a real device, unless the run is `isolated`, a wild
  /// pointer can end the caller's process or spoil its CUDA context, and an endless loop never returns.
  RunReport run(const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                const RunOptions& options = {}) const;

  /// Simulates the launch with every check, and counts its memory traffic. The arrays are left as they are.
  /// A fault in the kernel is a finding, and is not thrown.
  Explanation explain(const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                      const ExplainOptions& options = {}) const;

  const workbench::Source& source() const { return *source_; }

 private:
  explicit Kernel(workbench::Source source);
  RunReport run_here(const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                     const RunOptions& options) const;

  std::shared_ptr<const workbench::Source> source_;
  std::shared_ptr<workbench::ExecutorCache> executors_;
};

/// The process behind isolated runs: serves them on the socket that is its standard input, and then exits. The library
/// starts `gridstride --worker` for this, from beside itself or as the setting "worker" names it.
[[noreturn]] void serve_isolated_runs();

}  // namespace gridstride
