#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/arrays.hpp"
#include "common/job.hpp"
#include "common/spelling.hpp"
#include "common/terminal.hpp"
#include "gridstride/error.hpp"
#include "gridstride/summary.hpp"

namespace gridstride::cli {
namespace {

constexpr std::int64_t most_values_as_numbers = 100;
constexpr std::int64_t most_columns_described = 12;

/// A last axis of up to four is the channels. Any axes ahead of one image count the pages.
int image_axes(const Array& array) { return std::min(array.ndim(), array.ndim() >= 3 && array.shape(-1) <= 4 ? 3 : 2); }

std::int64_t page_count(const Array& array) {
  return element_count({array.shape().begin(), array.shape().end() - image_axes(array)});
}

Array page_of(Array array, std::int64_t page) {
  if (page < 0 || page >= std::max<std::int64_t>(page_count(array), 1)) {
    throw Error(ErrorKind::argument,
                fmt::format("{} has pages 0 to {}, and no page {}", describe(array), page_count(array) - 1, page));
  }
  for (int axis = array.ndim() - image_axes(array) - 1; axis >= 0 && array.size() > 0; --axis) {
    const std::int64_t extent = array.shape(axis);
    array = array.select(axis, page % extent);
    page /= extent;
  }
  return array;
}

double parse_bound(const std::string& word) {
  if (const std::optional<double> bound = parse_real(word)) return *bound;
  throw Error(ErrorKind::argument, fmt::format("--range takes two numbers, not '{}'", word));
}

Json summary_to_json(const Array& array) {
  const Summary summary = summarize(array);
  const auto element = [&](std::int64_t at) { return values_to_json(array.reshape({-1}).select(0, at)); };
  const bool any = summary.finite > 0;
  return {{"min", any ? element(summary.least_at) : Json()},
          {"max", any ? element(summary.most_at) : Json()},
          {"mean", any ? Json(summary.mean) : Json()},
          {"nan", summary.nans},
          {"inf", summary.infinities}};
}

std::string summary_text(const Array& array) {
  const Summary summary = summarize(array);
  std::string text = summary.finite == 0
                         ? "no finite values"
                         : fmt::format("range {} to {}, mean {:.6g}", format_element(array, summary.least_at),
                                       format_element(array, summary.most_at), summary.mean);
  if (is_float(array.dtype())) text += fmt::format(", {} NaN", summary.nans);
  if (summary.infinities > 0) text += fmt::format(", {} infinite", summary.infinities);
  return text;
}

struct Show {
  std::string source;
  std::string output;
  std::string colormap = "gray";
  std::vector<std::string> range;
  std::optional<std::int64_t> page;
  bool json = false;
  ArrayReader reader;

  ViewOptions view_options(std::optional<Screen> screen = {}) const {
    ViewOptions options{.colormap = colormap, .screen = screen};
    if (!range.empty()) options.range = {parse_bound(range[range.size() - 2]), parse_bound(range.back())};
    return options;
  }

  Status run() {
    if (output == "-") throw Error(ErrorKind::argument, "show prints its summary, so -o needs a file");
    if (!output.empty()) check_savable(output);
    check_distinct(output, file_of(source), "the array to show");
    reader.skip_text_columns();
    ChunkReader file = reader.open(source);
    const Array array = file.read_all();
    require_real(array.dtype(), "show");
    const Array shown = page_of(array, page.value_or(0));
    if (!output.empty())
      save(output, render(shown, view_options()).pixels, {.warn = warn, .spelling = flag_spelling()});

    if (json) {
      report(file, array);
      return Status::done;
    }
    const std::string format = file.format().empty() ? "" : fmt::format(" ({})", file.format());
    fmt::print("{}{}: {}\n{}\n", printable(source), format, describe(array), summary_text(array));
    const std::int64_t columns = (array.ndim() == 2 ? array.shape(1) : 1) + std::ssize(file.text_columns());
    const bool is_table =
        file.format() == "text" && columns > 1 && (columns <= most_columns_described || !file.text_columns().empty());
    if (is_table) describe_columns(array.reshape({array.shape(0), -1}), file);

    if (auto screen = terminal(); screen && output.empty() && array.size() > 0) {
      if (page_count(array) > 1)
        fmt::print("page {} of 0 to {}; --page picks another\n", page.value_or(0), page_count(array) - 1);
      screen->height -= is_table ? static_cast<int>(columns) + 1 : 1;
      if (is_table || shown.size() <= most_values_as_numbers) {
        print_excerpt(shown, *screen);
      } else {
        draw(shown, *screen);
      }
    }
    return Status::done;
  }

  void report(const ChunkReader& file, const Array& array) const {
    Json object{{"format", file.format()}, {"dtype", to_string(array.dtype())}, {"shape", array.shape()}};
    object.update(summary_to_json(array));
    if (!file.column_names().empty()) object["columns"] = file.column_names();
    for (const auto& [position, name] : file.text_columns()) {
      object["text_columns"].push_back({{"number", position + 1}, {"name", name}});
    }
    if (!output.empty()) object["output"] = output;
    print_json(object);
  }

  static void describe_columns(const Array& table, const ChunkReader& file) {
    const std::map<std::int64_t, std::string>& texts = file.text_columns();
    for (std::int64_t column = 0, read = 0; column < table.shape(1) + std::ssize(texts); ++column) {
      const bool is_text = texts.contains(column);
      const std::string name = is_text                       ? texts.at(column)
                               : file.column_names().empty() ? ""
                                                             : file.column_names()[read];
      fmt::print("  {}: {}\n", name.empty() ? fmt::format("column {}", column + 1) : printable(name),
                 is_text ? "text, which was not read" : summary_text(table.select(1, read++)));
    }
  }

  void draw(const Array& array, Screen screen) const {
    // The summary, the scale and the next prompt stay in sight.
    screen.height = std::max(screen.height - 5, 4);
    const View view = render(array, view_options(screen));
    const std::string_view ends = array.ndim() == 1    ? "bottom to top"
                                  : colormap == "gray" ? "dark to bright"
                                                       : std::string_view(colormap);
    fmt::print("{}{:.6g} to {:.6g}, {}{}{}\n", picture_text(view.pixels, screen), view.low, view.high, ends,
               summarize(array).nans == 0 ? ""
               : screen.color             ? "; NaN is magenta"
                                          : "; NaN is ?",
               view.shrink > 1 ? fmt::format("; at 1/{} of its size", view.shrink) : "");
  }
};

}  // namespace

Action define_show(Command& command) {
  const auto show = std::make_shared<Show>();
  command.option("ARRAY", show->source, "A file, raw:TYPE:PATH, or a generator such as random:f32:100x64").required();
  command.option("-o,--output", show->output, "Write the view as a PNG, one pixel an element").shown_as("FILE");
  command.option("--colormap", show->colormap, "Colours for one channel")
      .one_of({"gray", "viridis", "magma", "coolwarm"});
  command.option("--range", show->range, "The values at the ends of the scale").shown_as("LO HI").takes(2);
  command.option("--page", show->page, "Which image of a stack, from 0");
  command.flag("--json", show->json, "Print the summary as JSON");
  show->reader.add_to(command);
  command.examples(
      "  gridstride show gradient.pfm\n"
      "  gridstride show stack.tif --page 12 --colormap viridis -o page.png");
  return [show] { return show->run(); };
}

}  // namespace gridstride::cli
