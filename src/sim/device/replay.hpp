#pragma once

#include <unordered_map>

#include "sim/device/launcher.hpp"

namespace gridstride::sim {

/// Spares the launches of a timing loop. The simulator is deterministic, so a launch that has the same kernel, sizes
/// and arguments as an earlier one, and finds the same bytes wherever that one read, has the same effect. Its writes
/// and findings are then copied from the record. Bytes are compared by a 128-bit digest.
class Replays {
 public:
  Replays(Allocator& allocator, Hazards& hazards) : allocator_(allocator), hazards_(hazards) {}

  /// The effect of `call`, by replaying it or else from `run`; and whether it was replayed.
  std::pair<std::shared_ptr<const Effect>, bool> perform(const KernelCall& call, const std::function<Effect()>& run);
  void clear();

 private:
  using Digest = std::pair<std::uint64_t, std::uint64_t>;

  /// What a launch reached of one allocation.
  struct Part {
    Address address = 0;
    std::uint64_t serial = 0;
    Runs read;
    Runs written;

    bool operator==(const Part&) const = default;
  };

  struct Outcome {
    std::shared_ptr<const Effect> effect;
    std::vector<std::byte> written;
  };

  /// All the runs of one launch that reached the same bytes.
  struct History {
    std::vector<Part> parts;
    std::map<Digest, Outcome> outcomes;
  };

  static std::vector<Part> parts_of(const Effect& effect);
  /// Nothing if an allocation has gone.
  std::optional<Digest> digest_of(const std::vector<Part>& parts);
  void record(History& history, Digest inputs, const std::shared_ptr<const Effect>& effect);
  void restore(const History& history, const Outcome& outcome);

  Allocator& allocator_;
  Hazards& hazards_;
  std::unordered_map<std::string, History> histories_;
  std::int64_t bytes_ = 0;
};

}  // namespace gridstride::sim
