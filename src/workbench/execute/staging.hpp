#pragma once

#include <vector>

#include "workbench/execute/binding.hpp"

namespace gridstride::workbench {

/// A contiguous copy on `device`.
Array duplicate(const Array& array, Device device, const Stream& stream);

/// Whether two arguments are the same view, so that one copy must stand for both. Refuses any other overlap through
/// which a write could be seen.
bool shares_copy(const BoundArray& earlier, const BoundArray& given);

/// The arrays among a call's arguments, with each view once.
struct DistinctArrays {
  /// Only one that every parameter takes as read-only is marked so.
  std::vector<BoundArray> arrays;
  /// For each argument, its index in `arrays`, or -1.
  std::vector<int> indices;

  DistinctArrays(const Signature& signature, const std::vector<KernelArgument>& arguments);
};

/// `arguments` with a copy, on the CPU, of each array that the kernel may write. Arrays that were one stay one.
std::vector<KernelArgument> with_own_arrays(const Signature& signature, std::vector<KernelArgument> arguments,
                                            const Stream& stream);

/// A call's arrays where an executor needs them: contiguous, on its device, and perhaps between guard zones.
class Staging {
 public:
  /// With `keeps_originals`, no array is used in place, so that `restore` has something to restore from.
  Staging(Binding given, Device device, const Stream& stream, bool guards, bool keeps_originals);

  const Binding& binding() const { return staged_; }

  /// Throws KernelFault if a guard zone has changed.
  void check_guards(const KernelLaunch& launch) const;

  /// Sets the results aside, so that further runs leave them alone.
  void hold_results();

  /// Queues copies that give the kernel its first inputs again. Needs `hold_results`.
  void restore() const;

  /// Copies the results into the caller's arrays.
  void deliver() const;

 private:
  struct Copy {
    Parameter parameter;
    Array original;  ///< the caller's
    Array working;
    Array result;    ///< `working`, or what it held after the first run
    Array pristine;  ///< the original, beside `working`
    Array guarded;   ///< the bytes of `working` with a zone on each side; empty with no guards
  };

  Array stage(const BoundArray& given, Device device, bool guards);

  Binding staged_;
  Stream stream_;
  std::vector<Copy> copies_;
};

}  // namespace gridstride::workbench
