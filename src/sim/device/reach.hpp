#pragma once

#include <mutex>

#include "sim/context.hpp"
#include "sim/device/hazards.hpp"
#include "sim/device/module.hpp"
#include "sim/machine/observer.hpp"

namespace gridstride::sim {

/// One launch's way to the device's allocations.
class Reach final : public Context {
 public:
  Reach(const Module& module, Allocator& allocator, Hazards& hazards)
      : module_(module), allocator_(allocator), hazards_(hazards) {}

  std::optional<Window> window_at(std::uint64_t address, int index) override;
  bool is_host_memory(std::uint64_t address) const override;
  void refuse(int line, const std::string& what) override;
  const Texture* texture_at(std::uint64_t handle) const override;
  std::uint64_t allocate(std::int64_t bytes, int line) override;
  void release(std::uint64_t address, int line) override;

  /// Null for a region of the kernel's own. Any core may ask.
  Allocation* allocation_of(int region) const;
  /// By the name that it has in this launch's findings.
  const Allocation* allocation_named(const std::string& name) const;

 private:
  Site site_of(int line) const;

  const Module& module_;
  Allocator& allocator_;
  Hazards& hazards_;
  mutable std::mutex mutex_;
  std::vector<Allocation*> allocations_;  ///< by region
  std::map<std::string, const Allocation*> names_;
};

/// Records which bytes of the allocations each line reaches, and finds the reads of bytes that are not written.
class FootprintWatch final : public Observer {
 public:
  FootprintWatch(const Reach& reach, bool checks_reads) : reach_(reach), checks_reads_(checks_reads) {}

  void accessed(const Access& access) override;
  void ended() override;
  void merge(Observer& twin) override;

  /// Also adds what the launch wrote to each allocation's `written`, which the cores only read while they run.
  std::vector<Footprint> commit(const Module& module);

 private:
  struct Key {
    int region;
    int line;
    AccessKind kind;
    Footprint::Sharing sharing;

    auto operator<=>(const Key&) const = default;
  };

  struct Reached {
    Allocation* allocation = nullptr;
    ByteSet* newly_written = nullptr;
    ByteSet bytes;
    Runs runs;  ///< once the machine has ended
  };

  Reached& reached_by(const Access& access);
  static void check_read(const Access& access, const Reached& reached);

  const Reach& reach_;
  bool checks_reads_;
  std::map<Key, Reached> reached_;
  std::array<std::pair<Key, Reached*>, 32> recent_{};  ///< a cache of those
  std::map<int, ByteSet> newly_written_;               ///< by region
};

}  // namespace gridstride::sim
