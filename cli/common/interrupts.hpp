#pragma once

namespace gridstride::cli {

/// From now on, a signal that asks the process to end first removes any half-written output.
void clean_up_on_interrupt();

}  // namespace gridstride::cli
