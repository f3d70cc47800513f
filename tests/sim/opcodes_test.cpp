#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "ptx_launch.hpp"
#include "sim/decode/steps.hpp"
#include "support/shell.hpp"

// Every form of every opcode, against what a real GPU gave. record_opcodes.py made the data.
namespace gridstride::testing {
namespace {

using Values = std::vector<std::uint64_t>;

Values from_hex(const std::string& text) {
  Values values;
  std::istringstream words(text);
  for (std::uint64_t value = 0; words >> std::hex >> value;) values.push_back(value);
  return values;
}

std::uint64_t digest(const Values& results) {
  std::uint64_t state = 0;
  for (const std::uint64_t value : results) state = (state ^ state >> 29 ^ value) * 0x9E3779B97F4A7C15;
  return state;
}

Values simulate(std::string frame, const std::string& instruction, Values tables) {
  frame.replace(frame.find("INSTRUCTION"), 11, instruction);
  Values results(1024);
  sim::Launch launch{.block = {1024}};
  pass(launch, "tables", tables);
  pass(launch, "results", results);
  EXPECT_TRUE(sim::run(sim::decode(frame, "NAME"), launch).faults.empty());
  return results;
}

/// Within the error that PTX allows the instruction, which for three of them is absolute near zero.
bool is_close(const std::string& type, const std::string& instruction, std::uint64_t got, std::uint64_t wanted) {
  const auto value = [&](std::uint64_t bits) -> double {
    if (type == "f16") return sim::small_real_value(bits, {sim::Type::Kind::real, 16});
    return type == "f32" ? sim::from_bits<float>(bits) : sim::from_bits<double>(bits);
  };
  const auto names = [&](const char* part) { return instruction.find(part) != std::string::npos; };
  const double relative = type == "f16" || names("tanh") ? 0x1p-10
                          : names("ftz.f64")             ? 0x1p-19
                          : type == "f32"                ? 0x1p-21
                                                         : 0x1p-50;
  const double absolute = names("sin") || names("cos") || names("lg2") ? 0x1p-20 : type == "f32" ? 0x1p-148 : 0;
  return got == wanted || (std::isfinite(value(wanted)) &&
                           std::abs(value(got) - value(wanted)) <= relative * std::abs(value(wanted)) + absolute);
}

TEST(Opcodes, GiveWhatTheGpuGaveOnEdgeValues) {
  std::ostringstream frame;
  frame << std::ifstream(source_path("tests/sim/data/opcode.ptx")).rdbuf();
  std::ifstream recorded(source_path("tests/sim/data/opcodes.txt"));
  std::map<std::string, Values> tables;
  int forms = 0;
  for (std::string line; std::getline(recorded, line);) {
    std::array<std::string, 4> fields;
    std::istringstream parts(line);
    for (std::string& field : fields) std::getline(parts, field, '\t');
    const auto& [kind, table_names, instruction, results] = fields;
    if (kind == "table") tables[fields[1]] = from_hex(fields[2]);
    if (results.empty()) continue;

    SCOPED_TRACE(instruction);
    ++forms;
    Values inputs;
    std::istringstream names(table_names);
    for (std::string name; names >> name;) inputs.insert(inputs.end(), tables.at(name).begin(), tables.at(name).end());
    const Values got = simulate(frame.str(), instruction, inputs);
    const Values wanted = from_hex(results);
    if (kind == "exact" && wanted.size() == 1) {
      EXPECT_EQ(digest(got), wanted[0]);
      continue;
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (kind == "exact" ? got[i] == wanted[i] : is_close(kind, instruction, got[i], wanted[i])) continue;
      ADD_FAILURE() << std::hex << "a " << inputs[i % 32] << ", b " << inputs[32 + i / 32] << ", c "
                    << inputs[64 + (7 * i + i / 32) % 32] << " gave " << got[i] << ", not " << wanted[i];
      break;
    }
  }
  EXPECT_GT(forms, 900);
}

}  // namespace
}  // namespace gridstride::testing
