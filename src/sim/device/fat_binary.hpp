#pragma once

#include <string>
#include <vector>

namespace gridstride::sim {

/// The PTX in a module's image, which is PTX itself, a fat binary, or the wrapper that nvcc registers. Separately
/// compiled files give one text each. Of several architectures, the newest up to `capability`, such as 90, is taken.
/// Empty if the image holds only machine code.
std::vector<std::string> ptx_in_image(const void* image, int capability);

}  // namespace gridstride::sim
