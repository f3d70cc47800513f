#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "gridstride/explain.hpp"

// The small members of the public result types.
namespace gridstride {
namespace {

constexpr std::array<std::string_view, 24> kind_names{"out-of-bounds",  "misaligned",        "uninitialized",
                                                      "race",           "divergent-barrier", "timeout",
                                                      "assert",         "uncoalesced",       "bank-conflict",
                                                      "divergence",     "same-value-race",   "contended-atomic",
                                                      "unwritten",      "skipped-barrier",   "division-by-zero",
                                                      "missing-fence",  "undefined-shuffle", "group-copy",
                                                      "use-after-free", "wrong-memory",      "api-error",
                                                      "leak",           "deadlock",          "illegal-instruction"};

constexpr std::pair<std::string_view, std::int64_t Counters::*> counter_fields[] = {
    {"instructions", &Counters::instructions},
    {"active_lanes", &Counters::active_lanes},
    {"global_load_requests", &Counters::global_load_requests},
    {"global_load_sectors", &Counters::global_load_sectors},
    {"global_load_fewest_sectors", &Counters::global_load_fewest_sectors},
    {"global_store_requests", &Counters::global_store_requests},
    {"global_store_sectors", &Counters::global_store_sectors},
    {"global_store_fewest_sectors", &Counters::global_store_fewest_sectors},
    {"shared_load_requests", &Counters::shared_load_requests},
    {"shared_load_conflicts", &Counters::shared_load_conflicts},
    {"shared_store_requests", &Counters::shared_store_requests},
    {"shared_store_conflicts", &Counters::shared_store_conflicts},
    {"atomic_requests", &Counters::atomic_requests},
    {"atomic_collisions", &Counters::atomic_collisions},
    {"branches", &Counters::branches},
    {"divergent_branches", &Counters::divergent_branches},
};

}  // namespace

std::string_view to_string(FindingKind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

FindingKind parse_finding_kind(std::string_view name) {
  const auto* found = std::find(kind_names.begin(), kind_names.end(), name);
  if (found != kind_names.end()) return static_cast<FindingKind>(found - kind_names.begin());
  std::string known;
  for (const std::string_view kind : kind_names) known += fmt::format("{}{}", known.empty() ? "" : ", ", kind);
  fail(ErrorKind::argument, "'{}' is not a kind of finding; the kinds are {}", name, known);
}

bool is_error(FindingKind kind) {
  return kind < FindingKind::uncoalesced || (kind >= FindingKind::group_copy && kind != FindingKind::leak);
}

bool is_about_speed(FindingKind kind) {
  return kind == FindingKind::uncoalesced || kind == FindingKind::bank_conflict || kind == FindingKind::divergence ||
         kind == FindingKind::contended_atomic;
}

std::string_view to_string(AccessKind kind) {
  return std::array{"read", "write", "atomic"}.at(static_cast<std::size_t>(kind));
}

std::string to_string(const ThreadId& id) {
  return fmt::format("thread ({},{},{}) of block ({},{},{})", id.thread[0], id.thread[1], id.thread[2], id.block[0],
                     id.block[1], id.block[2]);
}

std::vector<std::pair<std::string_view, std::int64_t>> Counters::named() const {
  std::vector<std::pair<std::string_view, std::int64_t>> values;
  for (const auto& [name, field] : counter_fields) values.emplace_back(name, this->*field);
  return values;
}

void Counters::set(std::string_view name, std::int64_t value) {
  for (const auto& [known, field] : counter_fields) {
    if (known == name) this->*field = value;
  }
}

Counters& Counters::operator+=(const Counters& other) {
  for (const auto& [name, field] : counter_fields) this->*field += other.*field;
  return *this;
}

Ignore Ignore::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  Ignore ignore{parse_finding_kind(text.substr(0, colon))};
  if (colon == std::string_view::npos) return ignore;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data() + colon + 1, end, ignore.line).ptr != end || ignore.line < 1) {
    fail(ErrorKind::argument, "'{}' needs a line number after the colon, as in {}:12", text, to_string(ignore.kind));
  }
  return ignore;
}

void Finding::advise(const Message& message) {
  advice = message.text();
  remedy = message.advice().empty() ? Message() : message;
}

void Explanation::respell(const Spelling& spelling) {
  for (Finding& finding : findings) {
    if (!finding.remedy.empty()) finding.advice = finding.remedy.text(spelling);
  }
  for (CheckResult& check : checks) check.message = check.message.text(spelling);
}

bool Explanation::has_errors() const {
  return std::ranges::any_of(findings, is_error, &Finding::kind) || !std::ranges::all_of(checks, &CheckResult::ok);
}

bool Explanation::has_faults() const {
  return has_errors() || !std::ranges::all_of(findings, is_about_speed, &Finding::kind);
}

}  // namespace gridstride
