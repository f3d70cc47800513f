#include "sim/device/replay.hpp"

#include <xxhash.h>

#include <cstring>

namespace gridstride::sim {
namespace {

constexpr std::int64_t most_bytes = 512 * mib;
constexpr std::int64_t least_instructions = 20000;  // below this, running is as quick as looking up

std::string key_of(const KernelCall& call) {
  std::string key;
  const auto add = [&](const auto& value) { key.append(reinterpret_cast<const char*>(&value), sizeof value); };
  const Launch& launch = call.launch;
  add(reinterpret_cast<std::uintptr_t>(call.entry));
  add(std::array{launch.grid, launch.block, launch.cluster});
  add(std::array<std::int64_t, 3>{launch.shared_bytes, launch.dimensions, call.is_cooperative ? 1 : 0});
  add(launch.global_offset);
  for (const Launch::Argument& argument : launch.arguments) {
    key.append(reinterpret_cast<const char*>(argument.bytes.data()), argument.bytes.size());
    add(argument.shared_bytes);
  }
  return key;
}

/// What a faulty launch does depends on more than its footprint: on what is allocated, for one.
bool is_worth_keeping(const Effect& effect) {
  const auto depends_on_more = [](const ProgramFinding& finding) {
    return finding.is_error && finding.kind != FindingKind::race;
  };
  return effect.thread_instructions >= least_instructions && effect.fault == Status::success && !effect.refusal &&
         !effect.was_interrupted && std::ranges::none_of(effect.findings, depends_on_more);
}

}  // namespace

std::vector<Replays::Part> Replays::parts_of(const Effect& effect) {
  std::map<Address, Part> found;
  for (const Footprint& footprint : effect.footprints) {
    Part& part = found[footprint.allocation->address];
    part.address = footprint.allocation->address;
    part.serial = footprint.allocation->serial;
    if (footprint.reads) part.read.insert(part.read.end(), footprint.bytes->begin(), footprint.bytes->end());
    if (footprint.writes) part.written.insert(part.written.end(), footprint.bytes->begin(), footprint.bytes->end());
  }
  std::vector<Part> parts;
  parts.reserve(found.size());
  for (auto& [address, part] : found)
    parts.push_back({address, part.serial, normalised(std::move(part.read)), normalised(std::move(part.written))});
  return parts;
}

std::optional<Replays::Digest> Replays::digest_of(const std::vector<Part>& parts) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  for (const Part& part : parts) {
    const Allocation* const allocation = allocator_.near(part.address);
    if (allocation == nullptr || allocation->serial != part.serial || allocation->is_freed) return std::nullopt;
    hazards_.unguard(*allocation);
    for (const Run run : part.read) XXH3_128bits_update(state.get(), allocation->data + run.begin, run.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return Digest{hash.high64, hash.low64};
}

void Replays::record(History& history, Digest inputs, const std::shared_ptr<const Effect>& effect) {
  std::int64_t bytes = 0;
  for (const Part& part : history.parts) {
    for (const Run run : part.written) bytes += run.size();
  }
  if (bytes > most_bytes) return;
  Outcome& outcome = history.outcomes[inputs] = {effect, {}};
  outcome.written.reserve(bytes);
  for (const Part& part : history.parts) {
    const std::byte* const data = allocator_.near(part.address)->data;
    for (const Run run : part.written) outcome.written.insert(outcome.written.end(), data + run.begin, data + run.end);
  }
  bytes_ += bytes + std::ssize(effect->printed) + kib;
  for (const Footprint& footprint : effect->footprints)
    bytes_ += std::ssize(*footprint.bytes) * std::int64_t{sizeof(Run)};
}

void Replays::restore(const History& history, const Outcome& outcome) {
  const std::byte* from = outcome.written.data();
  for (const Part& part : history.parts) {
    Allocation& allocation = *allocator_.near(part.address);
    for (const Run run : part.written) {
      std::memcpy(allocation.data + run.begin, from, run.size());
      allocation.written.insert(run);
      from += run.size();
    }
  }
}

std::pair<std::shared_ptr<const Effect>, bool> Replays::perform(const KernelCall& call,
                                                                const std::function<Effect()>& run) {
  if (bytes_ > most_bytes) clear();
  const std::string key = key_of(call);
  std::optional<Digest> inputs;
  if (const auto known = histories_.find(key); known != histories_.end()) {
    const History& history = known->second;
    inputs = digest_of(history.parts);
    if (const auto same = inputs ? history.outcomes.find(*inputs) : history.outcomes.end();
        same != history.outcomes.end()) {
      restore(history, same->second);
      return {same->second.effect, true};
    }
  }

  auto effect = std::make_shared<const Effect>(run());
  if (!is_worth_keeping(*effect)) return {effect, false};
  History& history = histories_[key];
  if (std::vector<Part> parts = parts_of(*effect); parts != history.parts || !inputs) {
    history = {std::move(parts), {}};
    bytes_ += std::ssize(key);
    for (const Part& part : history.parts)
      bytes_ += (std::ssize(part.read) + std::ssize(part.written) + 4) * std::int64_t{sizeof(Run)};
    // The inputs were not known beforehand, so they can be digested only if the launch has left them as they were.
    const auto overwrites = [](const Part& part) { return first_common(part.read, part.written).has_value(); };
    inputs = std::ranges::any_of(history.parts, overwrites) ? std::nullopt : digest_of(history.parts);
  }
  if (inputs) record(history, *inputs, effect);
  return {effect, false};
}

void Replays::clear() {
  histories_.clear();
  bytes_ = 0;
}

}  // namespace gridstride::sim
