#include "sim/device/allocator.hpp"

#include <unistd.h>

#include "sim/device/status.hpp"

namespace gridstride::sim {
namespace {

using Kind = Allocation::Kind;

constexpr std::int64_t most_arena_bytes = 8192 * gib;
constexpr std::size_t most_remembered = 1 << 17;  // freed allocations
constexpr int most_holes = 4096;

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

}  // namespace

std::int64_t page_bytes() {
  static const std::int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

bool is_mapped(Address address, std::int64_t bytes) {
  const Address skipped = address % page_bytes();
  return msync(pointer(address - skipped), skipped + bytes, MS_ASYNC) == 0;
}

std::vector<Note> Allocation::history() const {
  std::vector<Note> notes;
  if (texture) {
    notes.push_back({*allocated_at, name() + " was created here"});
    if (is_freed) notes.push_back({*freed_at, "it was destroyed here"});
    return notes;
  }
  if (!is_variable)
    notes.push_back({*allocated_at, fmt::format("{} was allocated here, with {}", name(), format_bytes(bytes))});
  if (is_freed && freed_at != nullptr) notes.push_back({*freed_at, "it was freed here"});
  return notes;
}

Allocator::Allocator(std::int64_t capacity) : capacity_(capacity) {
  for (Arena* arena : {&device_, &host_}) {
    for (std::int64_t bytes = most_arena_bytes; bytes >= 64 * mib && arena->begin == 0; bytes /= 4) {
      void* start = mmap(nullptr, bytes, arena == &host_ ? PROT_READ | PROT_WRITE : PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (start == MAP_FAILED) continue;
      // A core dump would write out all of it, and a huge page would cost 2 MiB for each small allocation.
      madvise(start, bytes, MADV_DONTDUMP);
      madvise(start, bytes, MADV_NOHUGEPAGE);
      const auto begin = reinterpret_cast<Address>(start);
      *arena = {begin, begin + bytes, begin};
    }
  }
}

Allocator::~Allocator() {
  for (const Arena& arena : {device_, host_}) munmap(pointer(arena.begin), arena.end - arena.begin);
}

void Allocator::place(Arena& arena, Allocation& allocation) {
  // Margins shrink as 1/n, from 128 MiB for the first allocations to 128 KiB for the millionth.
  const auto all = static_cast<std::int64_t>(arena.end - arena.begin);
  allocation.margin = round_up(all / 64 / (1024 + std::min<std::int64_t>(arena.windows++, mib)) + 1, page_bytes());
  const Address size = round_up(allocation.bytes, page_bytes()) + 2 * allocation.margin;
  for (int laps = 0; laps < 2;) {
    if (arena.next + size > arena.end) {
      arena.next = arena.begin;
      ++laps;
      continue;
    }
    const auto old = windows_.upper_bound(arena.next);
    if (old == windows_.end() || old->second.address - old->second.margin >= arena.next + size) {
      allocation.address = arena.next + allocation.margin;
      arena.next += size;
      return;
    }
    if (old->second.is_freed && !old->second.is_graphs) {
      windows_.erase(old);
    } else {
      arena.next = round_up(old->first, page_bytes());
    }
  }
  reject(Status::out_of_memory, "the process has no addresses left for {}", format_bytes(allocation.bytes));
}

void Allocator::give_memory(Allocation& allocation) {
  if (allocation.is_on_host()) {
    allocation.data = static_cast<std::byte*>(pointer(allocation.address));
    if (holes_ > 0 && host_.holds(allocation.address))
      mprotect(allocation.data, allocation.bytes, PROT_READ | PROT_WRITE);
    // The host's stores cannot be seen.
    allocation.written.insert({0, allocation.bytes});
    return;
  }
  try {
    allocation.storage = Zeroed<std::byte>(allocation.bytes);
  } catch (const Error&) {
    reject(Status::out_of_memory, "this machine has no room for {}", format_bytes(allocation.bytes));
  }
  allocation.data = &allocation.storage[0];
  used_ += allocation.bytes;
}

Allocation& Allocator::allocate(Kind kind, std::int64_t bytes, Site site) {
  Allocation fresh{.kind = kind, .serial = ++serial_, .bytes = bytes, .allocated_at = site};
  if (bytes < 0 || bytes > (fresh.is_on_host() ? most_arena_bytes : free_bytes())) {
    CallFailed failure(Status::out_of_memory,
                       fmt::format("it asks for {} bytes, and the device has {} free",
                                   static_cast<std::uint64_t>(bytes), format_bytes(free_bytes())));
    if (bytes < 0) failure.advice = "the size is negative as a signed number: compute it in size_t";
    throw failure;
  }
  place(fresh.is_on_host() ? host_ : device_, fresh);
  give_memory(fresh);
  const Address end = fresh.address + fresh.bytes + fresh.margin;
  return windows_.emplace_hint(windows_.end(), end, std::move(fresh))->second;
}

Allocation* Allocator::allocate_on_heap(std::int64_t bytes, Site site) {
  if (static_cast<std::size_t>(heap_used_ + heap_footprint(bytes)) > heap_bytes || bytes > free_bytes()) return nullptr;
  Allocation& allocation = allocate(Kind::device, bytes, site);
  allocation.is_on_heap = true;
  heap_used_ += heap_footprint(bytes);
  return &allocation;
}

Allocation& Allocator::adopt(void* host, std::int64_t bytes, Site site) {
  const auto address = reinterpret_cast<Address>(host);
  if (bytes <= 0 || !is_mapped(address, bytes))
    reject(Status::invalid_value, "the host has no {} bytes at {:#x}", bytes, address);
  const auto next = windows_.upper_bound(address);
  if (next != windows_.end() && next->second.address - next->second.margin < address + bytes) {
    reject(next->second.kind == Kind::registered ? Status::already_registered : Status::invalid_value,
           "the memory is already known to the device, as {}", next->second.name());
  }
  Allocation fresh{
      .kind = Kind::registered, .serial = ++serial_, .address = address, .bytes = bytes, .allocated_at = site};
  give_memory(fresh);
  return windows_.emplace(address + bytes, std::move(fresh)).first->second;
}

void Allocator::release(Allocation& allocation, Site site) {
  const Address end = allocation.address + allocation.bytes + allocation.margin;
  if (allocation.kind == Kind::registered) return static_cast<void>(windows_.erase(end));
  if (allocation.is_on_host()) {
    madvise(allocation.data, allocation.bytes, MADV_DONTNEED);
    // So that the host's use of it faults. Each such hole takes two of the process's mappings.
    if (holes_ < most_holes && mprotect(allocation.data, allocation.bytes, PROT_NONE) == 0) ++holes_;
  } else {
    used_ -= allocation.bytes;
  }
  allocation.is_freed = true;
  allocation.freed_at = site;
  allocation.data = nullptr;
  allocation.storage = {};
  allocation.written = {};
  if (!allocation.is_graphs) freed_.emplace_back(end, allocation.serial);
  // A launch that is running may still name what it has freed.
  if (allocation.is_on_heap) {
    heap_used_ -= heap_footprint(allocation.bytes);
  } else {
    forget_oldest();
  }
}

void Allocator::forget_oldest() {
  for (; freed_.size() > most_remembered; freed_.pop_front()) {
    const auto oldest = windows_.find(freed_.front().first);
    if (oldest != windows_.end() && oldest->second.serial == freed_.front().second) windows_.erase(oldest);
  }
}

void Allocator::revive(Allocation& allocation) {
  if (!allocation.is_freed) return;
  give_memory(allocation);
  allocation.is_freed = false;
  allocation.serial = ++serial_;
}

Allocation* Allocator::near(Address address) const {
  const auto found = windows_.upper_bound(address);
  if (found == windows_.end() || address < found->second.address - found->second.margin) return nullptr;
  return const_cast<Allocation*>(&found->second);
}

std::vector<Allocation*> Allocator::live() const {
  std::vector<Allocation*> live;
  for (const auto& [end, allocation] : windows_) {
    if (!allocation.is_freed) live.push_back(const_cast<Allocation*>(&allocation));
  }
  return live;
}

}  // namespace gridstride::sim
