#pragma once

#include <algorithm>
#include <utility>

#include "shims/session/not_simulated.hpp"
#include "sim/device/device.hpp"

// The one device of a process, which all the stand-in libraries share. Unlike the library, this prints and exits.
namespace gridstride::shims {

using sim::Address;
using sim::reject;
using sim::Status;

/// A reference to a lambda. There are hundreds, and std::function would take long to compile for each.
class Body {
 public:
  template <class Lambda>
  Body(const Lambda& lambda)  // NOLINT(google-explicit-constructor)
      : lambda_(&lambda),
        call_([](const void* self, sim::Device& device) { (*static_cast<const Lambda*>(self))(device); }) {}

  void operator()(sim::Device& device) const { call_(lambda_, device); }

 private:
  const void* lambda_;
  void (*call_)(const void*, sim::Device&);
};

/// Carries out one call of the program's, with the device to itself. A failure becomes a finding on the calling line,
/// or on `site`, and its status is returned. Something that is not simulated ends the process.
Status call(const char* name, Body body, sim::Site site = nullptr);

/// The same, for a call that goes on working after a kernel's fault, and that the user did not write.
void with_device(Body body);

/// Ends the process with status 2, after saying what was found so far.
[[noreturn]] void refuse(const std::string& message);

/// Where a call is to put a result.
template <class T>
T& out(T* pointer) {
  if (pointer == nullptr) reject(Status::invalid_value, "a pointer that it needs is null");
  return *pointer;
}

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }
/// A size_t that has wrapped round stays negative.
inline std::int64_t size(std::size_t bytes) { return static_cast<std::int64_t>(bytes); }

}  // namespace gridstride::shims
