#include "sim/device/reach.hpp"

#include <utility>

#include "sim/device/status.hpp"
#include "sim/machine/faults.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {
namespace {

constexpr std::int64_t widest_alignment = 16;

/// Calls `visit(run)` for the lanes' bytes, with neighbouring lanes joined.
template <class Visit>
void for_runs(const Access& access, Visit visit) {
  const int bytes = access.form.bytes();
  const std::int64_t first = access.offsets[first_lane(access.lanes)];
  Run run{first, first};
  for (const int lane : Lanes{access.lanes}) {
    const std::int64_t offset = access.offsets[lane];
    if (offset < run.begin || offset > run.end) visit(std::exchange(run, {offset, offset}));
    run.end = std::max(run.end, offset + bytes);
  }
  visit(run);
}

Footprint::Sharing sharing_of(const MemoryForm& form) {
  if (form.order == Order::plain) return Footprint::Sharing::plain;
  return form.order == Order::is_volatile || form.system_scope ? Footprint::Sharing::signal
                                                               : Footprint::Sharing::atomic;
}

}  // namespace

std::optional<Context::Window> Reach::window_at(std::uint64_t address, int index) {
  Allocation* const allocation = allocator_.near(address);
  if (allocation == nullptr) return std::nullopt;
  hazards_.unguard(*allocation);
  allocations_.resize(index + 1);
  allocations_[index] = allocation;

  Region region{.layout = allocation->layout ? *allocation->layout : Layout{.name = allocation->name()},
                .space = allocation->kind == Allocation::Kind::constant ? Space::constant : Space::global,
                .bytes = allocation->is_freed ? 0 : allocation->bytes,
                .data = allocation->data,
                .address = allocation->address,
                .is_freed = allocation->is_freed,
                .is_on_heap = allocation->is_on_heap};
  if (names_.contains(region.layout.name)) region.layout.name += fmt::format("#{}", names_.size() + 1);
  names_[region.layout.name] = allocation;
  return Window{allocation->address - allocation->margin, allocation->address + allocation->bytes + allocation->margin,
                std::move(region)};
}

bool Reach::is_host_memory(std::uint64_t address) const {
  return !allocator_.is_reserved(address) && is_mapped(address, 1);
}

void Reach::refuse(int line, const std::string& what) {
  const Site site = module_.site_of(line);
  const bool is_users = site != nullptr && !is_library_file(site->file);
  throw NotSimulated(fmt::format("the simulator cannot run {}; {}", what,
                                 is_users ? "run this kernel on a GPU" : "a library may do without it under --gpu t4"),
                     is_users ? *site : SourceLine{});
}

const Texture* Reach::texture_at(std::uint64_t handle) const {
  const Allocation* const object = allocator_.near(handle);
  return object != nullptr && object->address == handle && !object->is_freed ? object->texture.get() : nullptr;
}

Site Reach::site_of(int line) const {
  const Site site = module_.site_of(line);
  return site != nullptr ? site : site_at("", 0);
}

std::uint64_t Reach::allocate(std::int64_t bytes, int line) {
  const Allocation* const allocation = allocator_.allocate_on_heap(bytes, site_of(line));
  return allocation != nullptr ? allocation->address : 0;
}

void Reach::release(std::uint64_t address, int line) {
  Allocation& allocation = *allocator_.near(address);
  hazards_.forget(allocation);
  allocator_.release(allocation, site_of(line));
}

void Reach::accessed(const Access& access) {
  Allocation* const allocation = access.region < std::ssize(allocations_) ? allocations_[access.region] : nullptr;
  if (allocation == nullptr || access.lanes == 0) return;
  const AccessKind kind = access.form.kind;
  ByteSet& reached = reached_[{access.region, access.line, kind, sharing_of(access.form)}];
  bool is_known_written = true;
  for_runs(access, [&](Run run) {
    reached.insert(run);
    is_known_written &= allocation->written.has_all_at_a_glance(run);
  });
  if (is_known_written) return;
  if (kind != AccessKind::write && checks_reads_) check_read(access, *allocation);
  if (kind != AccessKind::read) for_runs(access, [&](Run run) { allocation->written.insert(run); });
}

/// A load of unwritten bytes gives an unset value, which is a fault only where it is used: see unset_values.hpp.
void Reach::check_read(const Access& access, const Allocation& allocation) const {
  const MemoryForm& form = access.form;
  Warp& warp = access.warp;
  for (const int lane : Lanes{access.lanes}) {
    for (int element = 0; element < form.elements; ++element) {
      const std::int64_t offset = access.offsets[lane] + element * form.element_bytes;
      if (allocation.written.has_any({offset, offset + form.element_bytes})) continue;
      if (form.kind == AccessKind::atomic) {
        report_unset(warp, access.line, access.region, form, lane, offset);
        continue;
      }
      Origin origin =
          warp.machine.origins.of_read(access.line, access.region, form.element_bytes, warp.thread(lane), offset);
      // Padding follows a member.
      origin.may_be_padding = allocation.written.has_any({offset - offset % widest_alignment, offset}) ? 1 : 0;
      warp.unset.unassign(warp.path().top, access.instruction.operands[element], lane, origin);
    }
  }
}

const Allocation* Reach::allocation_named(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

std::vector<Footprint> Reach::footprints() const {
  std::vector<Footprint> footprints;
  for (const auto& [key, bytes] : reached_) {
    if (allocations_[key.region]->is_freed) continue;
    const Site line = module_.site_of(key.line);
    footprints.push_back({.allocation = allocations_[key.region],
                          .line = line != nullptr && !is_library_file(line->file) ? line : nullptr,
                          .reads = key.kind != AccessKind::write,
                          .writes = key.kind != AccessKind::read,
                          .sharing = key.sharing,
                          .bytes = std::make_shared<const Runs>(bytes.runs())});
  }
  return footprints;
}

}  // namespace gridstride::sim
