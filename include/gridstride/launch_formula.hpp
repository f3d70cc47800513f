#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "gridstride/kernel.hpp"

namespace gridstride {

/// A launch written over the file's constants and some named numbers, so that it follows them through a sweep.
/// Give `grid` and `block`, or `size`.
struct LaunchFormula {
  std::string grid{};    ///< "8" or "n/TILExn/TILE"
  std::string block{};   ///< "TILExTILE"; with `size`, it may be left to `default_block`
  std::string size{};    ///< threads in all, which are rounded up to whole blocks
  std::string shared{};  ///< bytes of dynamic shared memory, as "block*4"

  KernelLaunch resolve(const Kernel& kernel, const Definitions& numbers = {}) const;

  /// What other sizes may name: `block`, the threads in a block, `grid`, the blocks in the launch, and `numbers`.
  Definitions names(const Kernel& kernel, const Definitions& numbers = {}) const;
};

/// 256, 16x16 or 8x8x4 threads for one, two or three axes, or what the kernel's own bounds allow.
Dim3 default_block(const Signature& signature, int axes);

/// "a.width=64" as its name and value. The name is empty where the text has none.
std::pair<std::string, std::string> split_assignment(const std::string& text);

/// `text` with each of `names` replaced by its definition in brackets. Of two with one name, the later counts.
std::string substitute(std::string_view text, const Definitions& names);

}  // namespace gridstride
