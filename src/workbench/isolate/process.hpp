#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>

#include "workbench/isolate/channel.hpp"

namespace gridstride::workbench {

/// Whether the `gridstride` command can be found.
bool has_worker_program();

/// A running `gridstride --worker`. It is spawned, because CUDA and OpenCL do not survive a fork once they have
/// started.
class WorkerProcess {
 public:
  using Print = std::function<void(std::string_view)>;

  /// With no `print`, the worker shares this process's standard output.
  explicit WorkerProcess(Print print);
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  Channel channel() const { return Channel(socket_.number); }

  /// Waits a moment for a reply or the worker's end, and says whether either came. Passes on what it printed.
  bool has_news();

  /// Ends the worker, and gives the signal that it died of, or 0. With `grace`, it may first end by itself.
  int end(bool grace);

 private:
  struct Descriptor {
    int number = -1;

    Descriptor() = default;
    ~Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    void take(int opened);
  };

  void pass_on_output();

  Print print_;
  Descriptor socket_;
  Descriptor output_;
  pid_t id_ = 0;
};

}  // namespace gridstride::workbench
