#include "common/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/messages.hpp"

namespace gridstride::cli {

Progress::Progress(std::string label, std::int64_t total) : label_(std::move(label)), total_(total) {}

Progress::~Progress() {
  if (shown_) write_to_standard_error('\r' + std::string(70, ' ') + '\r');
}

void Progress::show(std::int64_t done) {
  const Clock::time_point now = Clock::now();
  if (now - drawn_ < std::chrono::milliseconds(200) || isatty(STDERR_FILENO) == 0) return;
  drawn_ = now;
  shown_ = true;

  constexpr std::int64_t width = 24;
  const std::int64_t part = std::min(done, total_);
  const std::string bar =
      total_ == 0 ? ""
                  : fmt::format(" [{:<{}}] {:3}%", std::string(part * width / total_, '#'), width, part * 100 / total_);
  const double gigabytes = static_cast<double>(done) / 1e9;
  write_to_standard_error(fmt::format("\r{}{} {:.1f} GB, {:.2f} GB/s ", label_, bar, gigabytes,
                                      gigabytes / std::chrono::duration<double>(now - start_).count()));
}

}  // namespace gridstride::cli
