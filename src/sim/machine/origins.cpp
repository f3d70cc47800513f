#include "sim/machine/origins.hpp"

#include "core/fail.hpp"
#include "sim/machine/faults.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {
namespace {

constexpr std::size_t unplaced = 1;
constexpr std::size_t most_sites = 1 << 16;

const char* phrase(Use use) {
  return std::array{"decides a branch", "is used as an index", "is stored in global memory", "is given to an atomic",
                    "is printed"}[static_cast<std::size_t>(use)];
}

Origin make(std::size_t site, int thread, std::int64_t offset) {
  Origin origin;
  origin.site = site;
  origin.thread = thread;
  origin.offset = offset;
  return origin;
}

}  // namespace

Origin Origins::at(const Site& site, int thread, std::int64_t offset) {
  const auto [place, is_new] = numbers_.try_emplace(site, sites_.size() < most_sites ? sites_.size() : unplaced);
  if (is_new) sites_.push_back(site);
  return make(place->second, thread, offset);
}

Origin Origins::of_variable(int thread, std::uint32_t row) { return make(unplaced, thread, row); }

Origin Origins::placed(Origin origin, int line) {
  if (origin.site == unplaced) origin.site = at({Kind::variable, line}, 0, 0).site;
  return origin;
}

Origin Origins::of_read(int line, int region, int bytes, int thread, std::int64_t offset) {
  return at({Kind::read, line, region, bytes}, thread, offset);
}

Origin Origins::of_shuffle(int line, int thread, int source_lane) {
  return at({Kind::shuffle, line}, thread, source_lane);
}

bool Origins::are_alike(Origin a, Origin b) const {
  return a.thread == b.thread && a.offset == b.offset && sites_[a.site].kind == sites_[b.site].kind &&
         sites_[a.site].region == sites_[b.site].region;
}

void Origins::report(Warp& warp, int lane, Origin origin, int line, Use use) {
  Machine& machine = warp.machine;
  const Site site = sites_[placed(origin, line).site];
  const FindingKind kind = site.kind == Kind::shuffle ? FindingKind::undefined_shuffle : FindingKind::uninitialized;
  Finding* finding = machine.findings.note({kind, site.line, 0, site.region}, warp, bit(lane), "");
  if (finding == nullptr) return;
  finding->thread = machine.thread_id(warp.block.number, static_cast<int>(origin.thread));
  const std::string thread = to_string(*finding->thread);
  const auto offset = static_cast<std::int64_t>(origin.offset);
  switch (site.kind) {
    case Kind::read:
      describe_unset(*finding, machine, machine.memory.regions[site.region],
                     {.element_bytes = static_cast<std::uint8_t>(site.bytes)}, offset);
      break;
    case Kind::variable:
      finding->message = "this line uses a variable before anything was written to it";
      finding->detail = thread + " got here with no assignment to it on the way";
      finding->advice = unset_variable_advice;
      break;
    case Kind::shuffle:
      finding->message = "this shuffle reads a lane that takes no part in it";
      finding->detail = fmt::format("{} read lane {}, which is outside the mask or the block", thread, offset);
      finding->advice =
          "that value is undefined, though a sum often survives it: drop it, or let every lane take part, the spare "
          "ones with a neutral value";
      break;
  }
  finding->detail += fmt::format("; the result {}", phrase(use));
  if (line == site.line) return;
  finding->other_line = line;
  finding->detail += fmt::format(" on line {}", line);
}

}  // namespace gridstride::sim
