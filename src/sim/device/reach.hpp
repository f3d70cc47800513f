#pragma once

#include "sim/context.hpp"
#include "sim/device/hazards.hpp"
#include "sim/device/module.hpp"
#include "sim/machine/observer.hpp"

namespace gridstride::sim {

/// One launch's way to the device's allocations. It keeps the record of what is written, and of what each line reached.
class Reach final : public Context, public Observer {
 public:
  Reach(const Module& module, Allocator& allocator, Hazards& hazards, bool checks_reads)
      : module_(module), allocator_(allocator), hazards_(hazards), checks_reads_(checks_reads) {}

  std::optional<Window> window_at(std::uint64_t address, int index) override;
  bool is_host_memory(std::uint64_t address) const override;
  void refuse(int line, const std::string& what) override;
  const Texture* texture_at(std::uint64_t handle) const override;
  std::uint64_t allocate(std::int64_t bytes, int line) override;
  void release(std::uint64_t address, int line) override;
  void accessed(const Access& access) override;

  /// By the name that it has in this launch's findings.
  const Allocation* allocation_named(const std::string& name) const;
  std::vector<Footprint> footprints() const;

 private:
  struct Key {
    int region;
    int line;
    AccessKind kind;
    Footprint::Sharing sharing;

    auto operator<=>(const Key&) const = default;
  };

  Site site_of(int line) const;
  void check_read(const Access& access, const Allocation& allocation) const;

  const Module& module_;
  Allocator& allocator_;
  Hazards& hazards_;
  bool checks_reads_;
  std::vector<Allocation*> allocations_;  ///< by region; null for the kernel's own
  std::map<std::string, const Allocation*> names_;
  std::map<Key, ByteSet> reached_;
};

}  // namespace gridstride::sim
