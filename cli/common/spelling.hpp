#pragma once

#include <string>

#include "gridstride/message.hpp"

namespace gridstride::cli {

/// Options as the command takes them: `--skip-lines 3`.
const Spelling& flag_spelling();

/// `word` as a shell must be given it.
std::string shell_word(const std::string& word);

}  // namespace gridstride::cli
