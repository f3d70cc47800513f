#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace gridstride::sim {

/// The bytes from `begin` up to `end`.
struct Run {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
  bool operator==(const Run&) const = default;
};

/// In rising order, with a gap between each two.
using Runs = std::vector<Run>;

/// Puts runs in order, and joins those that touch.
Runs normalised(Runs runs);
std::optional<std::int64_t> first_common(const Runs& a, const Runs& b);
/// The parts of `whole` that are in none of `runs`.
Runs gaps_in(const Runs& runs, Run whole);

/// A set of an allocation's bytes. Most are one run, which takes no memory. The rest is kept a bit for each byte.
/// Several threads may read it at once.
class ByteSet {
 public:
  ByteSet() = default;
  ByteSet(ByteSet&&) = default;
  ByteSet& operator=(ByteSet&&) = default;

  void insert(Run run) {
    if (run.begin > main_.end || run.end < main_.begin) return insert_apart(run);
    main_ = {std::min(main_.begin, run.begin), std::max(main_.end, run.end)};
  }
  void erase(Run run);

  bool has_all_at_a_glance(Run run) const { return main_.begin <= run.begin && run.end <= main_.end; }
  bool has_all(Run run) const;
  bool has_any(Run run) const;
  Runs runs(Run within = {0, INT64_MAX}) const;

 private:
  static constexpr std::int64_t page_bytes = 4096;
  using Page = std::array<std::uint64_t, page_bytes / 64>;

  void insert_apart(Run run);
  void set_bits(Run run);
  /// The bits of the 64 bytes that are the `word`th, leaving out `main_`.
  std::uint64_t bits_of(std::int64_t word) const;

  Run main_;
  std::map<std::int64_t, Page> pages_;
  /// A cache of the pages that were last added to, since a tile's rows may each lie in another.
  std::unique_ptr<std::array<std::pair<std::int64_t, Page*>, 256>> recent_;
};

}  // namespace gridstride::sim
