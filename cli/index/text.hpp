#pragma once

#include <string>

#include "gridstride/index.hpp"

namespace gridstride::cli {

/// Prints a row for each thread that has an element.
void print_index_table(const IndexTable& table);

/// How `thread` gets from its block and thread numbers to its place in memory, with its numbers filled in.
std::string index_formulas(const IndexTable& table, const ThreadIndex& thread);

}  // namespace gridstride::cli
