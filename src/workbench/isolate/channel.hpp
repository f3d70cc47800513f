#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/cuda/runtime/compiler.hpp"
#include "workbench/source.hpp"

// What a caller and its worker say to each other. The caller sends a Request and then its arrays' bytes. The worker
// sends Replies up to a RunReport, which the bytes of the writable arrays follow, or a Failure. A CompileJob
// gets one Reply.
namespace gridstride::workbench {

struct Request {
  struct ArrayForm {
    DType dtype = DType::u8;
    std::vector<std::int64_t> shape;
    bool read_only = false;
  };
  struct Argument {
    std::string name;
    std::variant<int, std::int64_t, std::uint64_t, double, std::string> value;  ///< an int is an index into `arrays`
    bool unwritten = false;
  };

  Recipe recipe;
  std::size_t code_hash = 0;  ///< of the code that the caller got from the recipe
  KernelLaunch launch;
  std::vector<ArrayForm> arrays;
  std::vector<Argument> arguments;
  std::string device;
  bool guard = true;
  bool time = false;
  double timeout_seconds = 0;  ///< for the simulator; 0 is none
  Definitions settings;
  std::vector<std::string> nvidia_folders;
};

struct CompileJob {
  cuda::CompileRequest request;
  std::string library;  ///< the caller's NVRTC
};

using Job = std::variant<Request, CompileJob>;

struct Compiling {
  bool running = false;
};

struct DeviceChosen {
  std::string device;
  std::string name;
};

struct Executing {
  bool running = false;
};

struct Failure {
  ErrorKind kind = ErrorKind::device;
  std::string cause;  ///< of a KernelFault; empty for any other error
  std::vector<Message::Part> message;

  Message joined() const;
};

using Reply = std::variant<DeviceChosen, Executing, RunReport, Failure, Compiling, cuda::Compiled>;

/// One end of the socket between the two. Every call blocks, and throws Closed if the other end has gone.
class Channel {
 public:
  struct Closed : std::exception {};

  explicit Channel(int socket) : socket_(socket) {}

  void send(const Job& job) const;
  void send(const Reply& reply) const;
  /// The bytes of a contiguous array on the CPU.
  void send(const Array& array) const;

  Job receive_job() const;
  Reply receive_reply() const;
  void receive_into(const Array& array) const;

 private:
  int socket_;
};

}  // namespace gridstride::workbench
