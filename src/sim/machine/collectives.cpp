#include "sim/machine/collectives.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {
namespace {

// A collective's operands.
enum { result, flag, value, selector, segment, members };

Collective kind_of(const Instruction& instruction) { return static_cast<Collective>(instruction.mode); }

const char* noun(Collective kind) {
  if (kind == Collective::sync) return "__syncwarp";
  return kind <= Collective::shuffle_index ? "shuffle" : "warp-wide operation";
}

/// The lane that a shuffle reads, by PTX's rule, and whether that lane is within the reader's segment.
std::pair<int, bool> shuffle_source(Collective kind, int lane, std::uint64_t selector, std::uint64_t segment) {
  const int step = static_cast<int>(selector & 31);
  const int fixed = static_cast<int>((segment >> 8) & 31);
  const int bound = (lane & fixed) | (static_cast<int>(segment & 31) & ~fixed);
  int source = (lane & fixed) | (step & ~fixed);
  if (kind == Collective::shuffle_up) source = lane - step;
  if (kind == Collective::shuffle_down) source = lane + step;
  if (kind == Collective::shuffle_xor) source = lane ^ step;
  const bool inside = kind == Collective::shuffle_up ? source >= bound : source <= bound;
  return {inside ? source : lane, inside};
}

/// Some waiting lanes that complete their collectives together.
class Participants {
 public:
  Participants(Warp& warp, Mask lanes) : warp_(warp), lanes_(lanes) {
    for (const Path& path : warp.paths()) {
      if ((path.lanes & lanes) == 0) continue;
      const Operand input = warp.instruction(path).operands[value];
      const Row& values = warp.read(path, input);
      const Row& masks = warp.read(path, warp.instruction(path).operands[members]);
      for (const int lane : Lanes{path.lanes & lanes}) {
        values_[lane] = values[lane];
        masks_[lane] = static_cast<Mask>(masks[lane]);
      }
      for (const int lane : Lanes{lanes & path.lanes & warp.unset.lanes(path.top, input)}) {
        unset_ |= bit(lane);
        origins_[lane] = warp.unset.origin(path.top, input, lane);
      }
      orders_memory_ = kind_of(warp.instruction(path)) == Collective::sync;
    }
    votes_ = true_lanes(values_);
  }

  void complete() {
    for (const Path& path : warp_.paths()) {
      if ((path.lanes & lanes_) != 0) complete(path);
    }
    for (Mask left = orders_memory_ ? lanes_ : 0; left != 0;) {
      const Mask group = (masks_[first_lane(left)] | bit(first_lane(left))) & lanes_;
      for (Observer* observer : warp_.machine.observers) observer->synchronised(warp_, group);
      left &= ~group;
    }
    warp_.release(lanes_);
  }

 private:
  void complete(const Path& path) {
    const Instruction& instruction = warp_.instruction(path);
    const Collective kind = kind_of(instruction);
    const Row& selectors = warp_.read(path, instruction.operands[selector]);
    const Row& segments = warp_.read(path, instruction.operands[segment]);
    Row& results = warp_.target(path, instruction.operands[result]);
    Row& flags = warp_.target(path, instruction.operands[flag]);
    warp_.unset.assign(path.top, instruction.operands[result], path.lanes & lanes_);
    warp_.unset.assign(path.top, instruction.operands[flag], path.lanes & lanes_);
    const auto leave_unset = [&](int lane, Origin origin) {
      warp_.unset.unassign(path.top, instruction.operands[result], lane, origin);
    };
    for (const int lane : Lanes{path.lanes & lanes_}) {
      if (!has(masks_[lane], lane)) report_outsider(path, lane);
      if (kind == Collective::sync) continue;
      if (kind > Collective::shuffle_index) {
        results[lane] = combined(instruction, lane);
        flags[lane] = static_cast<std::uint64_t>(results[lane] != 0);
        if (const Mask unset = unset_ & masks_[lane]) leave_unset(lane, origins_[first_lane(unset)]);
        continue;
      }
      const auto [source, inside] = shuffle_source(kind, lane, selectors[lane], segments[lane]);
      if (has(masks_[lane] & warp_.present & ~warp_.live, source)) {
        report_absent_source(path, lane, source);
      } else if (has(unset_, source)) {
        leave_unset(lane, origins_[source]);
      } else if (!has(masks_[lane] & warp_.present, source) && warp_.machine.mode == Machine::Mode::check) {
        // Correct reductions read such a lane and drop the value, so only its use is reported.
        leave_unset(lane, warp_.machine.origins.of_shuffle(warp_.line(path), warp_.thread(lane), source));
      }
      results[lane] = values_[source];
      flags[lane] = static_cast<std::uint64_t>(inside);
    }
  }

  std::uint64_t combined(const Instruction& instruction, int lane) const {
    const Mask group = (masks_[lane] | bit(lane)) & lanes_;
    const Mask ayes = votes_ & group;
    switch (kind_of(instruction)) {
      case Collective::all: return static_cast<std::uint64_t>(ayes == group);
      case Collective::any: return static_cast<std::uint64_t>(ayes != 0);
      case Collective::uniform: return static_cast<std::uint64_t>(ayes == 0 || ayes == group);
      case Collective::ballot: return ayes;
      case Collective::match_any: return matching(group, lane);
      case Collective::match_all: return matching(group, lane) == group ? group : 0;
      default: break;
    }
    std::uint64_t total = values_[lane];
    for (const int other : Lanes{group & ~bit(lane)}) total = instruction.combine(total, values_[other], 0);
    return total;
  }

  Mask matching(Mask group, int lane) const {
    Mask equal = 0;
    for (const int other : Lanes{group}) equal |= values_[other] == values_[lane] ? bit(other) : 0;
    return equal;
  }

  Finding* note(const Path& path, int lane) {
    return warp_.machine.findings.note({FindingKind::divergent_barrier, warp_.line(path)}, warp_, bit(lane));
  }

  void report_outsider(const Path& path, int lane) {
    if (Finding* finding = note(path, lane)) {
      finding->message =
          fmt::format("a lane calls this {} with a mask that leaves it out", noun(kind_of(warp_.instruction(path))));
      finding->detail = fmt::format("{} is lane {}, which is not in the mask {:#010x}", to_string(*finding->thread),
                                    lane, masks_[lane]);
      finding->advice = "name every calling lane in the mask, or keep the other lanes away from the call";
    }
  }

  void report_absent_source(const Path& path, int lane, int source) {
    if (Finding* finding = note(path, lane)) {
      finding->other_thread = warp_.thread_id(source);
      finding->message = "only some lanes of the mask reach this shuffle";
      finding->detail =
          fmt::format("{} read from lane {}, which exited without reaching it", to_string(*finding->thread), source);
      finding->advice = "its value is undefined: let every lane reach the shuffle, the spare ones with a neutral value";
    }
  }

  Warp& warp_;
  Mask lanes_;
  Row values_{};
  std::array<Mask, warp_size> masks_{};
  Mask votes_ = 0;
  Mask unset_ = 0;
  std::array<Origin, warp_size> origins_{};
  bool orders_memory_ = false;
};

Mask lanes_named(const Warp& warp, const Path& path) {
  const Row& masks = warp.read(path, warp.instruction(path).operands[members]);
  Mask named = 0;
  for_lanes(path.lanes, [&](int lane) { named |= static_cast<Mask>(masks[lane]); });
  return named;
}

}  // namespace

void arrive_at_collective(Warp& warp, Path& path) {
  path.state = Path::State::at_collective;
  if ((lanes_named(warp, path) & warp.live & ~path.lanes) == 0) Participants(warp, path.lanes).complete();
}

bool complete_collectives(Warp& warp) {
  Mask waiting = 0;
  std::array<std::pair<Mask, int>, warp_size> requests{};
  for (const Path& path : warp.paths()) {
    if (path.state != Path::State::at_collective) continue;
    const Instruction& instruction = warp.instruction(path);
    const Row& masks = warp.read(path, instruction.operands[members]);
    for (const int lane : Lanes{path.lanes}) requests[lane] = {static_cast<Mask>(masks[lane]), instruction.mode};
    waiting |= path.lanes;
  }
  for (const int lane : Lanes{waiting}) {
    Mask peers = 0;
    for (const int other : Lanes{waiting}) peers |= requests[other] == requests[lane] ? bit(other) : 0;
    if ((requests[lane].first & warp.live & ~peers) != 0) continue;
    Participants(warp, peers).complete();
    return true;
  }
  return false;
}

bool force_collective(Warp& warp) {
  const auto& paths = warp.paths();
  const auto waiting = std::find_if(paths.begin(), paths.end(),
                                    [](const Path& path) { return path.state == Path::State::at_collective; });
  if (waiting == paths.end()) return false;
  const Mask named = lanes_named(warp, *waiting);
  const auto elsewhere = std::find_if(
      paths.begin(), paths.end(), [&](const Path& path) { return &path != &*waiting && (path.lanes & named) != 0; });
  const int other_line = elsewhere == paths.end() ? 0 : warp.line(*elsewhere);
  if (Finding* finding = warp.machine.findings.note({FindingKind::divergent_barrier, warp.line(*waiting), other_line},
                                                    warp, waiting->lanes, "")) {
    finding->message =
        fmt::format("only some lanes of the mask reach this {}", noun(kind_of(warp.instruction(*waiting))));
    finding->detail = fmt::format("{} waits here for the lanes {:#010x}, but the lanes {:#010x} wait on line {}",
                                  to_string(*finding->thread), named, named & warp.live & ~waiting->lanes, other_line);
    finding->advice = "move it out of the branch, or take the mask from __ballot_sync(0xffffffff, condition) before it";
  }
  Participants(warp, waiting->lanes).complete();
  return true;
}

}  // namespace gridstride::sim
