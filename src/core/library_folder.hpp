#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace gridstride {

/// Where libgridstride was loaded from. The libraries that come with it lie there too.
inline std::filesystem::path library_folder() {
  Dl_info symbol{};
  dladdr(reinterpret_cast<void*>(&library_folder), &symbol);
  return std::filesystem::canonical(symbol.dli_fname).parent_path();
}

}  // namespace gridstride
