#pragma once

#include "core/runtime.hpp"

/// The list of back ends. For one operation's plan, declares the `execute` that each back end must define,
/// and a `dispatch` that calls the queue's.
#define GRIDSTRIDE_DECLARE_OPERATION(Plan)                       \
  namespace cpu {                                                \
  void execute(const Plan& plan, const Queue& queue);            \
  }                                                              \
  namespace cuda {                                               \
  void execute(const Plan& plan, const Queue& queue);            \
  }                                                              \
  namespace opencl {                                             \
  void execute(const Plan& plan, const Queue& queue);            \
  }                                                              \
  inline void dispatch(const Plan& plan, const Queue& queue) {   \
    switch (queue.device.backend()) {                            \
      case Backend::cpu: cpu::execute(plan, queue); break;       \
      case Backend::cuda: cuda::execute(plan, queue); break;     \
      case Backend::opencl: opencl::execute(plan, queue); break; \
    }                                                            \
  }
