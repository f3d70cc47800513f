#pragma once

#include <vector>

#include "sim/launch.hpp"

// malloc and free in a kernel, and so new and delete. Each allocation is a region of the launch's context.
namespace gridstride::sim {

class Memory;

/// The heap of a launch that is no part of a program. Its addresses are never used again.
class Heap final : public Context {
 public:
  /// `launch`, with this as its context if the kernel needs one.
  Launch serve(const Code& code, Launch launch);

  /// A warning for each line whose memory is neither freed nor pointed to from global memory.
  std::vector<Finding> leaks(const Memory& memory) const;

  std::optional<Window> window_at(std::uint64_t address, int index) override;
  bool is_host_memory(std::uint64_t /*address*/) const override { return false; }
  void refuse(int /*line*/, const std::string& /*what*/) override {}
  const Texture* texture_at(std::uint64_t /*handle*/) const override { return nullptr; }
  std::uint64_t allocate(std::int64_t bytes, int line) override;
  void release(std::uint64_t address, int line) override;

 private:
  struct Piece {
    std::vector<std::byte> bytes;
    int line = 0;
    bool is_freed = false;
  };

  std::string name_on(int line) const;

  std::string_view source_;
  std::vector<Piece> pieces_;
  std::int64_t used_ = 0;
};

/// What malloc returns to a lane: 0 if the heap is full.
std::uint64_t allocate_on_heap(Warp& warp, std::uint64_t bytes, int line);

/// Reports a pointer that malloc did not return, or that has been freed.
void free_on_heap(Warp& warp, int lane, std::uint64_t address, int line);

}  // namespace gridstride::sim
