#pragma once

#include "gridstride/message.hpp"

namespace gridstride::python {

/// Options as the module's functions take them: `skip_lines=3`.
const Spelling& keyword_spelling();

}  // namespace gridstride::python
