#pragma once

#include <functional>
#include <string>
#include <utility>

namespace gridstride {

/// Watches the operations of one thread for a caller that has another way to do the work, and so would sooner give up
/// than wait for the compiler. The back end tells it what happens.
class Attempt {
 public:
  using Compile = std::function<std::string()>;
  /// Runs the compiler, or throws.
  using Gate = std::function<std::string(const Compile&)>;

  explicit Attempt(Gate gate) : gate_(std::move(gate)), outer_(std::exchange(current, this)) {}
  ~Attempt() { current = outer_; }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  bool has_launched() const { return has_launched_; }

  static std::string compile(const Compile& run) { return current == nullptr ? run() : current->gate_(run); }
  static void note_launch() {
    if (current != nullptr) current->has_launched_ = true;
  }

 private:
  static inline thread_local Attempt* current = nullptr;

  Gate gate_;
  Attempt* outer_;
  bool has_launched_ = false;
};

}  // namespace gridstride
