#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "compilers.hpp"
#include "gridstride/io.hpp"
#include "support/shell.hpp"

// Runs the cases in kernels/, whose README says how they are written.
namespace gridstride::testing {
namespace {

using Findings = std::set<std::pair<int, std::string>>;

struct Case {
  std::string name;
  std::vector<std::string> words;
  std::vector<std::string> ignored;
  Findings findings;
  bool has_twin = false;
  bool is_recorded = true;
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

void add_cases(const std::string& file, std::vector<Case>& cases) {
  const std::string path = source_path("tests/sim/kernels/" + file);
  std::ifstream source(path);
  int number = 0;
  for (std::string line; ++number, std::getline(source, line);) {
    if (const std::size_t mark = line.find("// finds: "); mark != std::string::npos) {
      std::istringstream kinds(line.substr(mark + 10));
      for (std::string kind; kinds >> kind;) cases.back().findings.emplace(number, kind);
    }
    if (!line.starts_with("// case: ")) continue;
    std::istringstream words(line.substr(9));
    std::getline(source, line);
    ++number;
    const std::size_t start = line.find("void ") + 5;
    const std::string kernel = line.substr(start, line.find('(', start) - start);
    Case& test = cases.emplace_back(Case{file.substr(0, file.find('.')) + "_" + kernel, {path, "--kernel", kernel}});
    test.has_twin = line.find("int mended") != std::string::npos;
    for (std::string word; words >> word;)
      (word == "--ignore" || !test.ignored.empty() ? test.ignored : test.words).push_back(word);
  }
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const char* file : {"reductions.cu", "synchronised.cu", "patterns.cu", "faults.cu", "opencl.cl"})
    add_cases(file, cases);
  std::vector<Case> pairs;
  for (const char* file : {"ordering.cu", "unset.cu", "bounds.cu", "asynchronous.cu", "memory_model.cl"})
    add_cases(file, pairs);
  for (Case test : pairs) {
    for (const char* kind : {"uncoalesced", "bank-conflict", "divergence", "contended-atomic"})
      test.ignored.insert(test.ignored.end(), {"--ignore", kind});
    test.is_recorded = false;
    cases.push_back(test);
    if (!test.has_twin) continue;
    cases.back().words.emplace_back("mended=0");
    test.words.emplace_back("mended=1");
    test.name += "_mended";
    test.findings.clear();
    cases.push_back(test);
  }
  return cases;
}

Outcome command(const Folder& folder, std::vector<std::string> words, const Case& test) {
  words.insert(words.end(), test.words.begin(), test.words.end());
  if (words[0] == "explain") words.insert(words.end(), test.ignored.begin(), test.ignored.end());
  return folder.gridstride(words);
}

double weighted_sum(const Array& array) {
  double sum = 0;
  std::int64_t index = 0;
  for (const double value : array.to_vector<double>()) sum += value * static_cast<double>(1 + index++ % 251);
  return sum;
}

nlohmann::json recorded_for(const std::string& name) {
  auto recorded = nlohmann::json::object();
  std::ifstream lines(source_path("tests/sim/data/recorded.jsonl"));
  for (std::string line; std::getline(lines, line);) recorded.merge_patch(nlohmann::json::parse(line));
  return recorded.at(name);
}

class Kernels : public ::testing::TestWithParam<Case> {};

TEST_P(Kernels, DrawTheFindingsMarkedAndAgreeWithTheGpu) {
  const Case& test = GetParam();
  SKIP_WITHOUT_COMPILER(test.words[0]);
  const Folder folder;
  const Outcome explained = command(folder, {"explain", "--json"}, test);
  ASSERT_LE(explained.status, 1) << explained.err;
  const auto report = nlohmann::json::parse(explained.out);

  const bool is_faulty = std::any_of(test.findings.begin(), test.findings.end(),
                                     [](const auto& marked) { return is_error(parse_finding_kind(marked.second)); });
  Findings found;
  for (const auto& finding : report["findings"]) {
    if (!is_faulty || finding["severity"] == "error") found.emplace(finding["line"], finding["kind"]);
  }
  EXPECT_EQ(found, test.findings) << report["findings"].dump(1);
  EXPECT_EQ(explained.status, is_faulty ? 1 : 0);
  if (is_faulty || !test.is_recorded || test.name.starts_with("faults")) return;

  const auto recorded = recorded_for(test.name);
  const Outcome ran = command(folder, {"run", "--device", "sim", "--save", "out=out.npy"}, test);
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Array out = load(folder.path("out.npy"));
  const double wanted = recorded["sum"];
  EXPECT_NEAR(weighted_sum(out), wanted, is_float(out.dtype()) ? 1e-6 * std::abs(wanted) : 0);
  const auto counters = recorded.value("counters", nlohmann::json::object());
  for (const auto& [name, count] : counters.items()) EXPECT_EQ(report["counters"][name], count) << name;
}

INSTANTIATE_TEST_SUITE_P(Sim, Kernels, ::testing::ValuesIn(all_cases()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace gridstride::testing
