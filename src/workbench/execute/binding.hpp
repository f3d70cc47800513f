#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/textures/texture.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {

struct BoundArray {
  Parameter parameter;
  Array array;             ///< the caller's own view, so it may be strided, or on any device
  bool unwritten = false;  ///< its contents mean nothing yet
};

/// One of the kernel's own parameters. A pointer is eight bytes with one address at offset 0.
struct PackedArgument {
  struct Address {
    std::int64_t offset = 0;              ///< where in `bytes` the array's address goes
    std::size_t array = 0;                ///< an index into Binding::arrays
    std::optional<sim::Texture> texture;  ///< if a handle goes there instead, what it makes of the array
  };

  std::vector<std::byte> bytes;
  std::vector<Address> addresses;
  std::int64_t local_bytes = 0;         ///< above 0 for an OpenCL `local` pointer
  std::optional<sim::Sampler> sampler;  ///< for an OpenCL `sampler_t`
};

/// A call's arguments, matched to a signature.
struct Binding {
  std::vector<PackedArgument> packed;
  std::vector<BoundArray> arrays;
  /// Each is contiguous and on the CPU, and may be shorter than its variable. It is copied there before the
  /// launch, and back afterwards unless it is read-only.
  std::vector<BoundArray> variables;
};

/// Refuses a wrong count, name or type, or a number that does not fit, and shows the signature.
Binding bind(const Source& source, const std::vector<KernelArgument>& arguments);

/// The parameter that each argument goes to.
std::vector<const Parameter*> parameters_for(const Signature& signature, const std::vector<KernelArgument>& arguments);

/// The arguments that are arrays in the kernel's memory, in the order given.
std::vector<BoundArray> given_arrays(const Signature& signature, const std::vector<KernelArgument>& arguments);

Backend backend_for(Language language);

/// `asked`, or where that is "auto", the device of the first array that lies where the kernel can run.
std::string wanted_device(const Source& source, const Binding& binding, const std::string& asked);

void check_required_block(const Dim3& required, const KernelLaunch& launch);

}  // namespace gridstride::workbench
