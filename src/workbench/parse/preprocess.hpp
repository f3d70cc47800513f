#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "workbench/parse/macros.hpp"
#include "workbench/parse/tokens.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {

/// The `file` of a token that comes from one of the library's stand-in headers.
inline constexpr int stand_in_file = -1;

/// A file and its headers as one text, and what the preprocessor makes of that text.
struct Unit {
  struct Definition {
    std::size_t offset = 0;  ///< in `text`
    std::string name;
    Macro macro;
  };

  /// Code in a branch that was not taken.
  struct Skipped {
    Tokens tokens;
    Tokens condition;      ///< the directive that decided, after its `#`
    bool is_else = false;  ///< that directive held, and this is a later branch
  };

  std::vector<SourceFile> files;

  /// Headers are filled in. Each `#if` is settled and blanked, unless its answer depends on the device.
  std::string text;
  std::vector<TextRange> directives;  ///< in `text`: those that the compiler must see, whichever code is kept
  std::vector<TextRange> undecided;   ///< in `text`: branches not taken here, which some device may take

  Tokens code;    ///< with macros expanded; the sites are in `text`
  Macros macros;  ///< the latest definition of each, and every override
  std::vector<Definition> definitions;
  std::vector<Skipped> skipped;
  std::map<std::size_t, std::int64_t> packing{
      {0, 0}};  ///< by offset in `text`: `#pragma pack` from there on; 0 for none

  std::vector<std::string> system_headers;   ///< as in <stdio.h>
  std::vector<std::string> missing_headers;  ///< as in "helper.h"
  std::set<std::string, std::less<>> words;  ///< all in the user's files, in any branch

  /// `macros`, but where a name is defined more than once, as it stands at `offset`.
  Macros macros_at(std::size_t offset) const;

  /// "add.cu:12".
  std::string place(const Token& token) const;
};

/// `code` is what to read of `file`; see `as_code`.
Unit preprocess(SourceFile file, const std::string& code, Language language, const KernelOptions& options);

}  // namespace gridstride::workbench
