#include "sim/checks/releases.hpp"

#include <algorithm>

namespace gridstride::sim {
namespace {

constexpr std::size_t most_flags_in_a_thread = 16;
constexpr std::size_t most_parts = 1 << 17;

void raise_each(Acquired::Times& times, const Acquired::Times& to) {
  for (std::size_t grade = 0; grade < times.size(); ++grade) times[grade] = std::max(times[grade], to[grade]);
}

}  // namespace

void Acquired::add(const Flag& flag) {
  if (const auto known = std::ranges::find(flags_, flag.location, &Flag::location); known != flags_.end())
    return raise_each(known->read, flag.read);
  flags_.push_back(flag);
  if (flags_.size() <= most_flags_in_a_thread) return;
  const auto oldest = std::ranges::min_element(flags_, {}, [](const Flag& each) { return each.read[unfenced]; });
  raise_each(any_flag_, oldest->read);
  flags_.erase(oldest);
}

void Acquired::join(const Acquired& other) {
  for (const Flag& flag : other.flags_) add(flag);
  raise_each(any_flag_, other.any_flag_);
}

void Acquired::join_unfenced(const Acquired& other) {
  for (const Flag& flag : other.flags_) add({flag.location, {flag.read[unfenced]}});
  raise_each(any_flag_, {other.any_flag_[unfenced]});
}

void Acquired::fence(bool beyond_block) {
  const auto promote = [&](Times& read) {
    read[within_block] = read[unfenced];
    if (beyond_block) read[across_blocks] = read[unfenced];
  };
  for (Flag& flag : flags_) promote(flag.read);
  promote(any_flag_);
}

void Frontier::raise(const Frontier& to) {
  *this = {std::max(own, to.own), std::max(warp, to.warp), std::max(block, to.block)};
}

void Releases::release(Location location, std::int64_t block, int thread, Time now, const Frontiers& fenced,
                       const Acquired& own, const Acquired& of_block) {
  const auto add_to = [&](Location flag) {
    std::vector<Part>& parts = parts_[{flag, block}];
    auto part = std::ranges::find(parts, thread / warp_size, &Part::warp);
    if (part == parts.end()) part = parts.insert(part, {.warp = thread / warp_size, .first = now});
    part->lanes |= bit(thread % warp_size);
    for (std::size_t scope = 0; scope < fenced.size(); ++scope) part->fenced[scope].raise(fenced[scope]);
  };
  add_to(any_location);
  is_full_ = is_full_ || parts_.size() > most_parts;
  if (is_full_) return;
  add_to(location);
  Acquired& passed_on = passed_on_[location];
  passed_on.join_unfenced(own);
  passed_on.join_unfenced(of_block);
}

bool Releases::observe(Location location, Time now, Acquired& into) const {
  if (is_full_) {
    into.any_flag_[Acquired::unfenced] = now;
    return true;
  }
  const auto flag = passed_on_.find(location);
  if (flag == passed_on_.end()) return false;
  into.join(flag->second);
  into.add({location, {now}});
  return true;
}

bool Releases::covers(const Acquired& acquired, Acquired::Grade grade, const Query& access) const {
  return covers({any_location, acquired.any_flag_}, grade, access) ||
         std::ranges::any_of(acquired.flags_, [&](const Acquired::Flag& flag) { return covers(flag, grade, access); });
}

bool Releases::covers(const Acquired::Flag& flag, Acquired::Grade grade, const Query& access) const {
  // The write of the flag comes after the fence, but whoever has read it is after it too, and needs no fence for that.
  const bool is_the_flag =
      access.atomic_write != 0 && (access.atomic_write == flag.location || flag.location == any_location);
  const Time read = flag.read[is_the_flag ? Acquired::unfenced : grade];
  if (access.time > read) return false;
  const auto parts = parts_.find({flag.location, access.block});
  if (parts == parts_.end()) return false;
  return is_the_flag || std::ranges::any_of(parts->second, [&](const Part& part) {
           const Frontier& fenced = part.fenced[access.from_same_block ? 0 : 1];
           const Time of_warp = std::max(fenced.warp, has(part.lanes, access.thread % warp_size) ? fenced.own : 0);
           return part.first <= read &&
                  access.time < std::max(fenced.block, part.warp == access.thread / warp_size ? of_warp : 0);
         });
}

}  // namespace gridstride::sim
