#pragma once

#include <cstdint>
#include <functional>

namespace gridstride {

/// The setting "threads", or else the processors that this process may use.
int thread_count();

/// Calls `body(task, worker)` for each task in [0, tasks), on the shared pool and the calling thread.
/// `worker` is below min(tasks, thread_count()), and no two calls with one `worker` overlap.
/// The first exception stops further tasks and is thrown here. A call from inside `body` runs serially.
/// Fewer threads may take part, so no task may wait for another. A long task should call `check_interrupt`.
void parallel_for(std::int64_t tasks, const std::function<void(std::int64_t task, int worker)>& body);

/// Cuts [0, count) into ranges of `grain`, and calls `body(begin, end, worker)` for each.
void parallel_ranges(std::int64_t count, std::int64_t grain,
                     const std::function<void(std::int64_t begin, std::int64_t end, int worker)>& body);

}  // namespace gridstride
