#pragma once

#include <deque>
#include <optional>

#include "sim/decode/linker.hpp"
#include "sim/device/allocator.hpp"

namespace gridstride::sim {

class Module;

/// A kernel of a module.
struct Entry {
  Module& module;
  const ptx::Function& function;
  std::string name;  ///< as in the source, with any template arguments
  Site site = nullptr;
  std::vector<const ptx::Variable*> parameters;
  std::optional<std::int64_t> most_dynamic_shared;  ///< once the program has set it
  std::optional<Code> decoded;
  bool allows_large_clusters = false;

  /// Decodes it the first time.
  const Code& code();
  std::int64_t static_shared();
  std::int64_t local_bytes();
  std::int64_t most_threads() const {
    return function.most_threads > 0 ? std::min<std::int64_t>(function.most_threads, 1024) : 1024;
  }
};

/// The PTX of one or more files, linked, with the variables that outlive its launches.
///
/// The machine knows a line as one number. Here that number holds the file too: see `site_of`.
class Module {
 public:
  /// Throws ErrorKind::compile.
  Module(Allocator& allocator, std::vector<std::string> texts);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Each is null if the module has no such symbol.
  Entry* entry(std::string_view symbol);
  Allocation* variable(std::string_view symbol);
  std::vector<std::string_view> entry_symbols() const;

  /// Gives the variables the values that they started with.
  void reset();
  std::vector<Allocation*> variables() const;

  /// Null for 0, the number of no line.
  Site site_of(int line) const;
  /// The line that a number in a message stands for, if it is one of ours.
  static bool is_line(std::int64_t number) { return number >> line_bits > 0 && number <= INT32_MAX; }

  /// That it was compiled for, such as 90.
  int capability() const;

  bool is_optimised = true;
  bool is_opencl = false;

 private:
  friend struct Entry;

  static constexpr int line_bits = 20;

  void link(ptx::Module unit);
  void number_lines(const ptx::Module& unit, ptx::Function& function);
  void find_address_taken();
  void initialise(const ptx::Variable& variable, Allocation& allocation);

  Allocator& allocator_;
  std::vector<std::string> texts_;
  ptx::Module linked_;
  Linkage linkage_;
  std::vector<std::string> files_;
  std::map<std::string_view, Entry> entries_;
  std::map<const ptx::Variable*, Allocation*> variables_;
};

}  // namespace gridstride::sim
