#pragma once

#include <string>

#include "accelerate/call.hpp"
#include "core/runtime.hpp"
#include "gridstride/matmul.hpp"

namespace gridstride::accelerate {

/// Decides, for each product within one call, whether gridstride or cuBLAS does it.
class Router {
 public:
  /// Throws ErrorKind::device where gridstride cannot work for the calling thread.
  explicit Router(const Call& call);

  /// The setting that takes every product also makes the blocks tiny, so that small matrices try all the code.
  bool takes_all() const;
  bool is_worth_taking(const Call& product) const;

  /// Queues a gemm, syrk or herk as one product. Returns false, with the caller's memory unchanged, where it is better
  /// left to cuBLAS or cannot be done. Throws only if the GPU fails with work queued.
  bool take(const Call& product);

  bool has_taken_any() const { return has_taken_any_; }
  /// The first reason that says more than "no faster".
  const std::string& why_left() const { return why_left_; }
  bool leave(const std::string& why);

 private:
  bool attempt(const Call& product);

  Queue queue_;
  GpuArchitecture gpu_;
  bool has_taken_any_ = false;
  std::string why_left_;
};

/// A syrk, herk or trsm, cut into blocks so that most of its work is plain products.
Outcome run_in_blocks(const Call& call, Router& router);

}  // namespace gridstride::accelerate
