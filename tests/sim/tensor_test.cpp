#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <map>
#include <sstream>

#include "ptx_launch.hpp"
#include "sim/address.hpp"
#include "sim/async/tensor_map.hpp"
#include "support/shell.hpp"

// The tensor-core, copy and cluster instructions, against what a real GPU gave. record_tensor.py made the data.
namespace gridstride::testing {
namespace {

using Words = std::vector<std::uint32_t>;
using Masks = std::map<std::string, std::pair<std::uint32_t, std::uint32_t>>;

std::string replaced(std::string text, std::string_view name, const std::string& by) {
  const std::size_t at = text.find(name);
  return at == std::string::npos ? text : text.replace(at, name.size(), by);
}

/// Writes out each "d0..d3".
std::string spelt_out(std::string text) {
  for (std::size_t dots = 0; (dots = text.find("..")) != std::string::npos;) {
    const std::size_t letter = text.find_last_not_of("0123456789", dots - 1);
    std::size_t digits = 0;
    const int last = std::stoi(text.substr(dots + 3, 3), &digits);
    std::string rest;
    for (int number = std::stoi(text.substr(letter + 1, 3)); number++ < last;)
      rest += std::string(", ") + text[letter] + std::to_string(number);
    text.replace(dots, 3 + digits, rest);
  }
  return text;
}

Words input_words(const Masks& masks, const std::array<std::string, 3>& names) {
  Words words;
  for (std::uint64_t index = 0; index < 8192; ++index) {
    const std::uint64_t state = (index + 1) * 0x9E3779B97F4A7C15;
    const auto [kept, added] = masks.at(names[std::min<std::uint64_t>(index / 2048, 2)]);
    words.push_back((((state ^ state >> 29) * 0xBF58476D1CE4E5B9 >> 32) & kept) | added);
  }
  return words;
}

sim::Launch::Argument tensor_map(const std::string& text, std::uint64_t address) {
  sim::TensorMap map{.address = address};
  std::istringstream numbers(text);
  const auto next = [&] { return *std::istream_iterator<unsigned>(numbers); };
  if (!text.empty()) {
    map.element = static_cast<sim::TensorMap::Element>(next());
    map.swizzle = next();
    map.fills_nan = next();
    for (; !numbers.eof(); ++map.axes) {
      map.sizes[map.axes] = next();
      map.strides[map.axes] = next();
      map.box[map.axes] = next();
      map.steps[map.axes] = next();
    }
  }
  const auto bytes = std::as_bytes(std::span(&map, 1));
  return {.bytes = {bytes.begin(), bytes.end()}};
}

Words simulate(const sim::Code& code, const std::string& tensor, Words in) {
  Words out(9216);
  sim::Launch launch{.grid = {2}, .block = {128}};
  pass(launch, "in", in);
  pass(launch, "out", out);
  // The launch's first array is the region after the kernel's own.
  launch.arguments.push_back(
      tensor_map(tensor, sim::address::of_global(static_cast<int>(code.regions.size())) + 16384));
  for (const Finding& fault : sim::run(code, launch).faults) ADD_FAILURE() << fault.message << ": " << fault.detail;
  in.insert(in.end(), out.begin(), out.end());
  return in;
}

std::uint64_t digest(const Words& words) {
  std::uint64_t sum = 0;
  for (std::uint64_t index = 0; index < words.size(); ++index) sum += words[index] * (index * 0x9E3779B97F4A7C16 + 1);
  return sum;
}

TEST(TensorInstructions, GiveWhatTheGpuGave) {
  std::ostringstream frame;
  frame << std::ifstream(source_path("tests/sim/data/tensor.ptx")).rdbuf();
  std::ifstream recorded(source_path("tests/sim/data/tensor.txt"));
  Masks masks;
  std::string await;
  int forms = 0;
  for (std::string line; std::getline(recorded, line);) {
    std::array<std::string, 4> fields;
    std::istringstream parts(line);
    for (std::string& field : fields) std::getline(parts, field, '\t');
    const auto& [kind, text, tensor, results] = fields;
    if (kind == "await") await = text;
    if (kind == "mask") std::istringstream(fields[2]) >> std::hex >> masks[text].first >> masks[text].second;
    if (kind != "form") continue;

    SCOPED_TRACE(::testing::Message() << text << " " << tensor);
    ++forms;
    const sim::Code code =
        sim::decode(spelt_out(replaced(frame.str(), "INSTRUCTION", replaced(text, "AWAIT", await))), "NAME");
    std::istringstream cases(results);
    std::array<std::string, 3> names;
    for (std::uint64_t wanted = 0; cases >> names[0] >> names[1] >> names[2] >> std::hex >> wanted;) {
      EXPECT_EQ(digest(simulate(code, tensor, input_words(masks, names))), wanted)
          << names[0] << " " << names[1] << " " << names[2];
    }
  }
  EXPECT_GT(forms, 120);
}

}  // namespace
}  // namespace gridstride::testing
