#include "index/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace gridstride::cli {
namespace {

int axes_of(const Dim3& size) { return size.z > 1 ? 3 : size.y > 1 ? 2 : 1; }

std::string place(const Index3& at, const Dim3& size) {
  if (axes_of(size) == 3) return fmt::format("({},{},{})", at.x, at.y, at.z);
  return axes_of(size) == 2 ? fmt::format("({},{})", at.x, at.y) : std::to_string(at.x);
}

const char* element_formula(const Dim3& size) {
  return size.z > 1 ? "(layer*height + row)*width + col" : "row*width + col";
}

std::vector<std::string> headings(const IndexTable& table) {
  std::vector<std::string> words{"global", "block", "thread", "warp", "lane"};
  if (!table.has_rows()) return words;
  if (table.size->z > 1) words.emplace_back("layer");
  words.insert(words.end(), {"row", "col", element_formula(*table.size)});
  return words;
}

std::vector<std::string> cells(const IndexTable& table, const ThreadIndex& seen) {
  std::vector<std::string> words{std::to_string(seen.global), place(seen.block, table.grid),
                                 place(seen.thread, table.block), std::to_string(seen.warp), std::to_string(seen.lane)};
  if (!table.has_rows()) return words;
  if (table.size->z > 1) words.push_back(std::to_string(seen.position.z));
  words.insert(words.end(), {std::to_string(seen.position.y), std::to_string(seen.position.x),
                             std::to_string(table.element(seen).value_or(0))});
  return words;
}

struct Formula {
  std::string name;
  std::string symbols;
  std::string numbers;
  std::int64_t value;
};

/// The number of a block in its grid or of a thread in its block, where x counts fastest.
Formula numbering(const char* name, const char* index, const char* extent, const Index3& at, const Dim3& size) {
  const std::int64_t value = (at.z * size.y + at.y) * size.x + at.x;
  if (axes_of(size) == 1) return {name, fmt::format("{}.x", index), std::to_string(at.x), value};
  if (axes_of(size) == 2) {
    return {name, fmt::format("{0}.y*{1}.x + {0}.x", index, extent), fmt::format("{}*{} + {}", at.y, size.x, at.x),
            value};
  }
  return {name, fmt::format("({0}.z*{1}.y + {0}.y)*{1}.x + {0}.x", index, extent),
          fmt::format("({}*{} + {})*{} + {}", at.z, size.y, at.y, size.x, at.x), value};
}

Formula along(const char* name, char axis, std::int64_t block, std::int64_t extent, std::int64_t thread) {
  return {name, fmt::format("blockIdx.{0}*blockDim.{0} + threadIdx.{0}", axis),
          fmt::format("{}*{} + {}", block, extent, thread), block * extent + thread};
}

std::vector<Formula> formulas(const IndexTable& table, const ThreadIndex& seen) {
  const Dim3& block = table.block;
  const bool is_line = axes_of(table.grid) == 1 && axes_of(block) == 1;
  const Formula thread = numbering("thread", "threadIdx", "blockDim", seen.thread, block);
  std::vector<Formula> lines;
  if (is_line) {
    lines.push_back(along("global", 'x', seen.block.x, block.x, seen.thread.x));
  } else {
    lines = {numbering("block", "blockIdx", "gridDim", seen.block, table.grid), thread};
    lines.push_back({"global", "block*(threads in a block) + thread",
                     fmt::format("{}*{} + {}", lines[0].value, block.count(), thread.value), seen.global});
  }
  const std::string& number = is_line ? thread.symbols : thread.name;
  lines.push_back({"warp", number + " / warpSize", fmt::format("{} / {}", thread.value, table.warp_size), seen.warp});
  lines.push_back({"lane", number + " % warpSize", fmt::format("{} % {}", thread.value, table.warp_size), seen.lane});
  if (!table.has_rows()) return lines;

  const Dim3& size = *table.size;
  const auto [col, row, layer] = seen.position;
  lines.push_back(along("col", 'x', seen.block.x, block.x, seen.thread.x));
  lines.push_back(along("row", 'y', seen.block.y, block.y, seen.thread.y));
  if (size.z > 1) lines.push_back(along("layer", 'z', seen.block.z, block.z, seen.thread.z));
  if (const auto element = table.element(seen)) {
    const std::string line = size.z > 1 ? fmt::format("({}*{} + {})", layer, size.y, row) : std::to_string(row);
    lines.push_back({"index", element_formula(size), fmt::format("{}*{} + {}", line, size.x, col), *element});
  }
  return lines;
}

}  // namespace

void print_index_table(const IndexTable& table) {
  // The last thread has the largest numbers, and so the widest cells.
  const std::vector<std::string> names = headings(table);
  const std::vector<std::string> widest = cells(table, table.threads.back());
  const auto print_row = [&](const std::vector<std::string>& words) {
    std::string line;
    for (std::size_t at = 0; at < words.size(); ++at) {
      line += fmt::format("{}{:>{}}", at > 0 ? " | " : "", words[at], std::max(names[at].size(), widest[at].size()));
    }
    fmt::print("{}\n", line);
  };
  print_row(names);
  for (const ThreadIndex& thread : table.threads) {
    if (table.element(thread)) print_row(cells(table, thread));
  }
}

std::string index_formulas(const IndexTable& table, const ThreadIndex& thread) {
  const std::vector<Formula> lines = formulas(table, thread);
  std::size_t symbols_width = 0;
  std::size_t numbers_width = 0;
  for (const Formula& line : lines) {
    symbols_width = std::max(symbols_width, line.symbols.size());
    numbers_width = std::max(numbers_width, line.numbers.size());
  }
  std::string text =
      fmt::format("Thread {} of block {}{}:\n", place(thread.thread, table.block), place(thread.block, table.grid),
                  table.element(thread) ? "" : ", which is past the size");
  for (const auto& [name, symbols, numbers, value] : lines) {
    text +=
        fmt::format("  {:<6} = {:<{}} = {:<{}} = {}\n", name, symbols, symbols_width, numbers, numbers_width, value);
  }
  return text;
}

}  // namespace gridstride::cli
