#include "gridstride/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/arrays.hpp"
#include "common/job.hpp"
#include "gridstride/error.hpp"
#include "index/text.hpp"

namespace gridstride::cli {
namespace {

/// A row of JSON takes some hundred bytes while it is built.
constexpr std::int64_t most_json_threads = 1 << 20;

template <class Triple>
Json to_json(const Triple& values) {
  return Json::array({values.x, values.y, values.z});
}

Json to_json(const IndexTable& table, std::int64_t idle) {
  Json threads = Json::array();
  for (const ThreadIndex& seen : table.threads) {
    const auto element = table.element(seen);
    if (!element) continue;
    Json& row = threads.emplace_back();
    row["global"] = seen.global;
    row["block"] = to_json(seen.block);
    row["thread"] = to_json(seen.thread);
    row["warp"] = seen.warp;
    row["lane"] = seen.lane;
    if (!table.has_rows()) continue;
    if (table.size->z > 1) row["layer"] = seen.position.z;
    row["row"] = seen.position.y;
    row["col"] = seen.position.x;
    row["index"] = *element;
  }
  Json report;
  report["grid"] = to_json(table.grid);
  report["block"] = to_json(table.block);
  report["size"] = table.size ? to_json(*table.size) : Json();
  report["warp_size"] = table.warp_size;
  report["idle"] = idle;
  report["threads"] = std::move(threads);
  return report;
}

/// The columns that docs/index.md lists for -o.
Array to_array(const IndexTable& table) {
  std::vector<std::int64_t> values;
  for (const ThreadIndex& seen : table.threads) {
    const auto element = table.element(seen);
    if (!element) continue;
    values.insert(values.end(), {seen.global, seen.block.x, seen.block.y, seen.block.z, seen.thread.x, seen.thread.y,
                                 seen.thread.z, seen.warp, seen.lane, *element});
  }
  return Array::of(values).reshape({-1, 10});
}

struct IndexCommand {
  std::string grid_text;
  std::string block_text;
  std::string size_text;
  std::string plot;
  std::optional<std::int64_t> shown;
  JobOptions job_options;
  ArrayWriter writer;

  std::pair<Dim3, Dim3> grid_and_block(const std::optional<Dim3>& size) const {
    if (grid_text.empty() && block_text.empty() && !size) {
      throw Error(ErrorKind::argument, "index: say which launch to show, as in --grid 4 --block 32, or --size 100x100");
    }
    const Dim3 data = size.value_or(Dim3{});
    const Dim3 usual = data.z > 1 ? Dim3{8, 8, 4} : data.y > 1 ? Dim3{16, 16} : Dim3{256};
    const Dim3 block = block_text.empty() ? usual : parse_dim3(block_text);
    if (!grid_text.empty()) return {parse_dim3(grid_text), block};
    return {grid_covering(data, data.count() == data.x ? Dim3{block.count()} : block), block};
  }

  void check_options(const Dim3& grid, const Dim3& block) const {
    const std::int64_t count = grid.count() * block.count();
    if (shown && (*shown < 0 || *shown >= count)) {
      throw Error(ErrorKind::argument,
                  fmt::format("index: --thread is {}, and the threads are 0 to {}", *shown, count - 1));
    }
    if (job_options.json && count > most_json_threads) {
      throw Error(ErrorKind::argument,
                  fmt::format("index: --json lists up to {} threads, and this launch has {}; use -o", most_json_threads,
                              count));
    }
    if (!plot.empty() && !plot.ends_with(".svg") && !plot.ends_with(".SVG")) {
      throw Error(ErrorKind::argument, fmt::format("index: --plot draws SVG, so {} should end in .svg", plot));
    }
    if (!plot.empty()) check_writable(plot);
    writer.check();
  }

  void print_lesson(const IndexTable& table, std::int64_t idle) const {
    const auto last_at_work = std::find_if(table.threads.rbegin(), table.threads.rend(),
                                           [&](const ThreadIndex& thread) { return table.element(thread); });
    fmt::print("\nThe launch is --grid {} --block {}. ", to_string(table.grid), to_string(table.block));
    fmt::print("{}", index_formulas(table, shown ? table.threads[*shown] : *last_at_work));
    if (idle == 0) return;
    const Dim3& size = *table.size;
    std::string guard = fmt::format("{} < {}", table.has_rows() ? "col" : "global", size.x);
    if (table.has_rows()) guard += fmt::format(" && row < {}", size.y);
    if (size.z > 1 || (table.has_rows() && table.grid.z * table.block.z > 1))
      guard += fmt::format(" && layer < {}", size.z);
    fmt::print("Past the size, and not listed: {} of the {} threads. A kernel needs `if ({})`.\n", idle,
               table.threads.size(), guard);
  }

  Status run() const {
    const auto size = size_text.empty() ? std::nullopt : std::optional(parse_dim3(size_text));
    const auto [grid, block] = grid_and_block(size);
    Job job(job_options, {});
    check_launch(grid, block, job.device().info().limits);
    check_options(grid, block);

    IndexTable table;
    job.run([&, grid = grid, block = block] { table = index(grid, block, {.size = size, .device = job.device()}); });
    job.verify([&] { return verify_index(table); });

    const std::int64_t idle = std::count_if(table.threads.begin(), table.threads.end(),
                                            [&](const ThreadIndex& thread) { return !table.element(thread); });
    if (const std::int64_t reached = std::ssize(table.threads) - idle; size && reached < size->count()) {
      warn(fmt::format("this launch reaches {} of the {} elements; leave out --grid for one that covers them", reached,
                       size->count()));
    }
    if (!plot.empty()) write_file(plot, index_svg(table));
    if (!writer.path().empty()) writer.deliver(to_array(table), job_options.json);
    if (job_options.json) return job.finish(to_json(table, idle));
    if (plot.empty() && writer.path().empty()) {
      print_index_table(table);
      print_lesson(table, idle);
    }
    return job.finish();
  }
};

}  // namespace

Action define_index(Command& command) {
  const auto self = std::make_shared<IndexCommand>();
  command.option("--grid", self->grid_text, "Blocks in the grid, x first; by default, enough to cover --size")
      .shown_as("X[xY[xZ]]");
  command.option("--block", self->block_text, "Threads in a block, x first; by default 256, 16x16 or 8x8x4")
      .shown_as("X[xY[xZ]]");
  command.option("--size", self->size_text, "Elements of the data, width first; threads past it are left out")
      .shown_as("X[xY[xZ]]");
  command.option("--thread", self->shown, "Fill in the formulas for the thread with this global index");
  command.option("--plot", self->plot, "Draw the blocks and warps as SVG").shown_as("FILE");
  self->writer.add_to(command);
  self->job_options.add_to(command);
  command.examples(
      "  gridstride index --grid 4 --block 32\n"
      "  gridstride index --size 100 --block 64 --thread 70\n"
      "  gridstride index --size 20x12 --block 8x8 --plot launch.svg");
  return [self] { return self->run(); };
}

}  // namespace gridstride::cli
