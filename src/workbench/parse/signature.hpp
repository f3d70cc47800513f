#pragma once

#include <string>
#include <vector>

#include "workbench/parse/declarations.hpp"
#include "workbench/parse/preprocess.hpp"
#include "workbench/parse/scope.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {

struct ChosenKernel {
  const Declaration* declaration = nullptr;
  Tokens arguments;  ///< of its template
  std::string name;  ///< as C++ spells this one instance
};

/// Finds the kernel that a user asks for as "add", "ns::add", "tiled<16>" or, among several of a name, "add:12".
/// Where that is not clear, the error lists the choices.
ChosenKernel choose_kernel(const Unit& unit, const std::vector<Declaration>& declarations, const std::string& wanted,
                           Language language);

/// Fills in the signature, the placements and the parameters' sizes. `kept` is the kernel and all that it uses.
void read_signature(const ChosenKernel& kernel, const std::vector<const Declaration*>& kept, Source& source);

}  // namespace gridstride::workbench
