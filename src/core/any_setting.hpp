#pragma once

#include <string_view>

namespace gridstride {

/// False if no setting's name starts with `prefix`, which is in capitals, such as "MATMUL_". This is quicker than
/// asking for each of several settings.
bool may_have_settings(std::string_view prefix);

}  // namespace gridstride
