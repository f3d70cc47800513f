#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "sim/device/module.hpp"
#include "sim/launch.hpp"

// What can be queued in a stream, or be a node of a graph.
namespace gridstride::sim {

struct Graph;
struct Event;

/// Rows of bytes in layers. A plain range has one of each.
struct Extent {
  std::int64_t width = 0;
  std::int64_t height = 1;
  std::int64_t depth = 1;

  bool is_empty() const { return width == 0 || height == 0 || depth == 0; }
};

struct Pitched {
  Address address = 0;
  std::int64_t pitch = 0;
  std::int64_t layer_pitch = 0;
};

struct Copy {
  /// In the order of cudaMemcpyKind.
  enum class Direction : std::uint8_t { host_to_host, to_device, to_host, on_device, any };

  Pitched to;
  Pitched from;
  Extent extent;
  Direction direction = Direction::any;
};

struct Fill {
  Pitched to;
  Extent extent;
  std::vector<std::byte> pattern;
};

struct KernelCall {
  Entry* entry = nullptr;
  Launch launch;
  bool is_cooperative = false;
};

/// A function of the program's, which sees all the work before it.
struct HostCall {
  std::function<void()> function;
};

/// A library's routine, such as a matrix product, which the host carries out on the device's memory.
struct Routine {
  struct Operand {
    Pitched rows;
    Extent extent;
    bool reads = true;
    bool writes = false;
  };

  std::string name;
  std::vector<Operand> operands;
  std::function<void(const std::vector<std::byte*>& data)> run;
};

/// Memory that a graph owns comes and goes with each launch of the graph.
struct Allocate {
  Address address = 0;
};

struct Free {
  Address address = 0;
};

struct Subgraph {
  std::shared_ptr<const Graph> graph;
};

/// A graph's node for an event outside it.
struct EventStep {
  std::shared_ptr<Event> event;
  bool records = false;
};

struct Work {
  std::variant<std::monostate, KernelCall, Copy, Fill, HostCall, Routine, Allocate, Free, Subgraph, EventStep> what;
  Site site = nullptr;  ///< the device fills this in
};

struct Node {
  Work work;
  std::vector<Node*> dependencies;
  const Node* original = nullptr;  ///< in the graph that this one's was cloned from
};

struct Graph {
  std::vector<std::unique_ptr<Node>> nodes;

  Node& add(Work work, std::vector<Node*> dependencies);
  /// With its nodes in an order that they can run in. Throws CallFailed if there is none.
  std::shared_ptr<Graph> clone() const;
  /// Throws CallFailed if no node was cloned from `original`.
  Node& clone_of(const Node* original) const;
};

}  // namespace gridstride::sim
