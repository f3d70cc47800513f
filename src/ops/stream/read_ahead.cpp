#include "ops/stream/read_ahead.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace gridstride {

bool read_ahead(const std::function<bool(std::size_t stage)>& fill,
                const std::function<void(std::size_t stage)>& consume) {
  std::mutex mutex;
  std::condition_variable_any changed;
  std::size_t filled = 0;
  std::size_t consumed = 0;
  bool ended = false;
  std::exception_ptr failure;
  const auto announce = [&](const auto& change) {
    const std::scoped_lock lock(mutex);
    change();
    changed.notify_all();
  };

  const auto read = [&](const std::stop_token& stop) {
    const auto wait_for_room = [&] {
      std::unique_lock lock(mutex);
      return changed.wait(lock, stop, [&] { return filled - consumed < read_ahead_stages; }) && !stop.stop_requested();
    };
    try {
      for (bool more = true; more && wait_for_room();) {
        more = fill(filled % read_ahead_stages);
        announce([&] { ++filled; });
      }
    } catch (...) {
      failure = std::current_exception();
    }
    announce([&] { ended = true; });
  };
  // If `consume` throws, the thread's destructor asks it to stop, and waits.
  std::jthread reading;
  try {
    reading = std::jthread(read);
  } catch (const std::system_error&) {
    return false;
  }

  const auto wait_for_stage = [&] {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return consumed < filled || ended; });
    return consumed < filled;
  };
  while (wait_for_stage()) {
    consume(consumed % read_ahead_stages);
    announce([&] { ++consumed; });
  }
  if (failure) std::rethrow_exception(failure);
  return true;
}

}  // namespace gridstride
