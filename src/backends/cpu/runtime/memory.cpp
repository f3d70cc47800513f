#include "backends/cpu/runtime/memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "core/block_pool.hpp"
#include "core/fail.hpp"
#include "core/memory_limit.hpp"
#include "core/numbers.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cpu {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t huge_page = 2 * mib;

// A fresh block costs a page fault for every page, which is more than most kernels spend on it.
constexpr std::int64_t least_pooled = 256 * kib;

std::atomic<std::int64_t> held_bytes = 0;

void release(BlockPool::Block block) {
  std::free(block.handle);
  held_bytes -= block.bytes;
}

BlockPool& pool() {
  static auto* const blocks = new BlockPool(memory_limit().bytes / 8, release);
  return *blocks;
}

/// Null if the memory is not there. Linux would promise it anyway, and kill the process on first use.
void* reserve(std::int64_t bytes) {
  if (bytes > total_memory() - held_bytes) return nullptr;
  const bool is_huge = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
  held_bytes += bytes;
  return memory;
}

class HostBuffer final : public Buffer {
 public:
  HostBuffer(BlockPool::Block block, std::int64_t bytes, bool is_pooled)
      : Buffer(block.handle, 0, bytes), block_(block), is_pooled_(is_pooled) {}

  ~HostBuffer() override {
    if (is_pooled_) {
      pool().give(block_);
    } else {
      release(block_);
    }
  }

 private:
  BlockPool::Block block_;
  bool is_pooled_;
};

}  // namespace

std::int64_t total_memory() { return resident_limit().bytes; }

std::shared_ptr<Buffer> allocate(std::int64_t bytes) {
  const bool is_pooled = bytes >= least_pooled && setting("cpu_pool") != "off";
  BlockPool::Block block = is_pooled ? pool().take(bytes) : BlockPool::Block{};
  if (block.handle == nullptr) block = {reserve(bytes), bytes};
  if (block.handle == nullptr) {
    pool().clear();
    block.handle = reserve(bytes);
  }
  if (block.handle == nullptr) {
    fail(ErrorKind::memory, "too little memory on cpu for {} more: {}, and arrays already hold {}", format_bytes(bytes),
         to_string(memory_limit()), format_bytes(held_bytes));
  }
  return std::make_shared<HostBuffer>(block, bytes, is_pooled);
}

void release_pooled_memory() { pool().clear(); }

}  // namespace gridstride::cpu
