#include "gridstride/interop.hpp"

#include <utility>

#include "core/runtime.hpp"

namespace gridstride {
namespace {

thread_local const ScopedAllocator* innermost = nullptr;

}  // namespace

Event::Event(Device device, const Stream& stream) : marker_(device.runtime().mark(stream)) {}

bool Event::has_happened() const { return marker_ == nullptr || marker_->is_reached(); }

void Event::wait() const {
  if (marker_ != nullptr) marker_->wait();
}

void Event::precede(const Stream& later) const {
  if (marker_ != nullptr) marker_->precede(later);
}

ScopedAllocator::ScopedAllocator(Device device, Allocate allocate)
    : device_(device), allocate_(std::move(allocate)), outer_(std::exchange(innermost, this)) {}

ScopedAllocator::~ScopedAllocator() { innermost = outer_; }

const ScopedAllocator::Allocate* ScopedAllocator::find(Device device) {
  for (const ScopedAllocator* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->device_ == device) return &scope->allocate_;
  }
  return nullptr;
}

}  // namespace gridstride
