#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gridstride/kernel.hpp"
#include "workbench/parse/handles.hpp"

namespace gridstride::workbench {

class Scope;

struct SourceFile {
  std::string path;  ///< as `#line`, and so the compiler's messages and PTX's `.file`, spell it
  std::string text;  ///< as the user sees it, with "\n" ending each line
};

/// Where one of the signature's parameters goes.
struct Placement {
  int position = -1;        ///< which of the kernel's own parameters; -1 for a variable or a texture's mode
  std::int64_t offset = 0;  ///< within that one, when it is a structure
  Handle handle = Handle::none;
};

/// What a kernel was read from, so that a sweep or another process can read it again.
struct Recipe {
  std::string text;
  std::string path;
  KernelOptions options;
  std::string working_directory;
};

/// One kernel of a user's file, ready for a compiler.
struct Source {
  Language language = Language::cuda;
  std::vector<SourceFile> files;  ///< the user's file, then the headers that it included

  /// The kernel and all that it uses, and no host code. The defines and the user's headers are filled in, so it
  /// needs no -D or -I, and `#line` keeps each line's file and number. For a .ptx file, the file.
  std::string text;

  Signature signature;
  std::vector<Placement> placements;          ///< one for each of the signature's parameters
  std::vector<std::int64_t> parameter_bytes;  ///< the size of each of the kernel's own parameters

  std::vector<std::string> missing_headers;       ///< left out; worth a word if the code then fails to compile
  std::map<std::string, std::string> host_names;  ///< likewise: host code that it names, and where that is
  bool has_host_code = false;                     ///< that was left out
  std::shared_ptr<const Scope> scope;             ///< the file's macros, constants and types
  Recipe recipe;
};

/// Finds the kernel that `options` names in `text`, the contents of `path`.
Source prepare(std::string_view text, const std::string& path, const KernelOptions& options);

/// One line of a list of kernels to choose from.
Message choice_line(const std::string& name, const std::string& description);

/// A compiler's first errors, or else its warnings, each placed as "add.cu:3".
std::string tidy_log(std::string_view log);

/// Throws ErrorKind::compile with a compiler's log, tidied, and with a hint where the cause is a known one.
[[noreturn]] void fail_to_compile(const Source& source, std::string_view log);

}  // namespace gridstride::workbench
