#pragma once

#include <map>

#include "sim/code.hpp"
#include "sim/ptx/module.hpp"

// The decoder's way to the instructions of async/ and tensor/.
namespace gridstride::sim {

class Decoder;

// Each decodes the current statement if its opcode is in the family, and otherwise returns false.
bool decode_cluster(Decoder& decoder);
bool decode_mbarrier(Decoder& decoder);
bool decode_copy(Decoder& decoder);
bool decode_warp_matrix(Decoder& decoder);
bool decode_warpgroup_matrix(Decoder& decoder);
/// The family of the instructions that the PTX's target lacks.
bool decode_illegal(Decoder& decoder);

/// Makes `instruction` read a special register such as %cluster_ctarank. False if there is none of that name.
bool read_cluster_register(std::string_view name, Instruction& instruction);

/// Lets a load, store or atomic take the addresses that `mapa` gives.
void reach_across_cluster(Instruction& access);

/// Adds the memory that Cluster's flags lie in.
void add_cluster_flags(Decoder& decoder);

/// Follows the sums of a function's wgmma instructions through the compiler's copies, to find a use before their wait.
class ProductRegisters {
 public:
  explicit ProductRegisters(const ptx::Function& function);

  /// Adds the steps that go before the current statement's.
  void watch(Decoder& decoder) const;

 private:
  std::map<std::string_view, int> numbers_;
};

}  // namespace gridstride::sim
