#pragma once

#include "gridstride/simulate.hpp"

// What the forms of a program's report have in common.
namespace gridstride::workbench {

/// A path from the working directory, if it lies below that.
std::string shown_path(const std::string& file);
/// "add.cu:3", or only the file where the line is not known.
std::string shown(const SourceLine& place);

/// Reads each file once.
class Listing {
 public:
  explicit Listing(const ProgramReport& report) : texts_(report.sources) {}

  /// Empty if the file cannot be read.
  std::string line(const SourceLine& place);

 private:
  std::map<std::string, std::string> texts_;
};

/// The one or two lines that a finding is about, in the file's order.
std::vector<SourceLine> lines_of(const ProgramFinding& finding);

/// A heading, then a row for each kernel. Empty if nothing was launched.
std::vector<std::vector<std::string>> kernel_table(const ProgramReport& report);

/// "2 errors and 1 warning in 3 launches on a simulated h100".
std::string summary_of(const ProgramReport& report);

}  // namespace gridstride::workbench
