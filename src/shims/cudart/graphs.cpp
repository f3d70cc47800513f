#include "shims/cudart/runtime.hpp"

// Graphs, and the capture of streams into them.
namespace gridstride::shims {

using sim::Graph;
using sim::Node;

struct cudaKernelNodeParams {
  const void* func;
  dim3 gridDim;
  dim3 blockDim;
  unsigned sharedMemBytes;
  void** kernelParams;
};

struct cudaMemsetParams {
  void* dst;
  std::size_t pitch;
  unsigned value, elementSize;
  std::size_t width, height;
};

struct cudaHostNodeParams {
  void (*fn)(void*);
  void* userData;
};

struct cudaMemAllocNodeParams {
  std::array<std::byte, 104> pool_and_access;
  std::size_t bytesize;
  Address dptr;
};

namespace {

sim::Work work_of(sim::Device& device, const cudaKernelNodeParams* given) {
  const auto& [function, grid, block, shared_bytes, arguments] = out(given);
  return {sim::Device::call_of(entry_of(device, function), to_dim3(grid), to_dim3(block), shared_bytes, arguments)};
}

sim::Work work_of(const cudaMemsetParams* given) {
  const auto& [to, pitch, value, element_bytes, width, height] = out(given);
  return {fill_of(address_of(to), value, element_bytes, width, pitch, height)};
}

sim::Work work_of(const cudaHostNodeParams* given) {
  return {sim::HostCall{[call = out(given)] { call.fn(call.userData); }}};
}

sim::Work checked(sim::Device& device, sim::Work work) {
  work.site = device.caller;
  device.validate(work);
  return work;
}

/// Where a new node goes.
struct Place {
  Node** node;
  void* graph;
  Node* const* dependencies;
  std::size_t count;
};

void add(sim::Device& device, const Place& place, sim::Work work) {
  out(place.node) = &device.graphs[place.graph].add(checked(device, std::move(work)),
                                                    {place.dependencies, place.dependencies + place.count});
}

void replace(sim::Device& device, Node& node, sim::Work work) {
  if (node.work.what.index() != work.what.index()) reject(Status::invalid_value, "the node is of another type");
  node.work = checked(device, std::move(work));
}

/// With no `into`, only the count is wanted.
void list(const std::vector<Node*>& nodes, Node** into, std::size_t* count) {
  if (into == nullptr) {
    out(count) = nodes.size();
    return;
  }
  std::fill_n(into, out(count), nullptr);
  *count = std::min(*count, nodes.size());
  std::copy_n(nodes.begin(), *count, into);
}

std::vector<Node*> nodes_of(const Graph& graph, bool only_roots) {
  std::vector<Node*> nodes;
  for (const std::unique_ptr<Node>& node : graph.nodes) {
    if (!only_roots || node->dependencies.empty()) nodes.push_back(node.get());
  }
  return nodes;
}

int type_of(const Node& node) {
  // cudaGraphNodeType for each alternative of Work. A library's routine is a kernel on a GPU.
  constexpr std::array types{5, 0, 1, 2, 3, 0, 10, 11, 4, 6};
  const auto* const step = std::get_if<sim::EventStep>(&node.work.what);
  return types.at(node.work.what.index()) + (step != nullptr && step->records ? 1 : 0);
}

/// False if the two differ in more than their nodes' parameters.
bool update(Graph& executable, const Graph& from) {
  const auto shape_of = [](const Graph& graph) {
    std::map<const Node*, std::size_t> numbers;
    std::vector<std::size_t> shape;
    for (const std::unique_ptr<Node>& node : graph.nodes) {
      numbers.emplace(node.get(), numbers.size());
      shape.insert(shape.end(), {node->work.what.index(), node->dependencies.size()});
      for (const Node* dependency : node->dependencies) shape.push_back(numbers.at(dependency));
    }
    return shape;
  };
  const std::shared_ptr<Graph> ordered = from.clone();
  if (shape_of(executable) != shape_of(*ordered)) return false;
  for (std::size_t index = 0; index < executable.nodes.size(); ++index)
    executable.nodes[index]->work = std::move(ordered->nodes[index]->work);
  return true;
}

int capture_status(const sim::Stream& stream) { return !stream.capture ? 0 : stream.capture->is_invalidated ? 2 : 1; }

}  // namespace

extern "C" {

int cudaGraphCreate(Graph** graph) { GRIDSTRIDE_RUNTIME(out(graph) = d.graphs.add(std::make_shared<Graph>())); }
int cudaGraphClone(Graph** clone, void* graph) {
  GRIDSTRIDE_RUNTIME(out(clone) = d.graphs.add(d.graphs[graph].clone()));
}
int cudaGraphDestroy(void* graph) { GRIDSTRIDE_RUNTIME(d.graphs.remove(graph)); }
int cudaGraphNodeFindInClone(Node** found, Node* original, void* clone) {
  GRIDSTRIDE_RUNTIME(out(found) = &d.graphs[clone].clone_of(original));
}

// An executable graph is a clone.
int cudaGraphInstantiate(Graph** executable, void* graph) {
  GRIDSTRIDE_RUNTIME(out(executable) = d.graphs.add(d.graphs[graph].clone()));
}
int cudaGraphInstantiateWithFlags(Graph** executable, void* graph) { return cudaGraphInstantiate(executable, graph); }
int cudaGraphExecDestroy(void* executable) { GRIDSTRIDE_RUNTIME(d.graphs.remove(executable)); }
int cudaGraphUpload(void* executable, void* stream) {
  GRIDSTRIDE_RUNTIME(d.graphs.share(executable), stream_of(d, stream));
}
int cudaGraphLaunch(void* executable, void* stream) {
  GRIDSTRIDE_RUNTIME(d.enqueue(stream_of(d, stream), {sim::Subgraph{d.graphs.share(executable)}}));
}

/// Programs try this first, and instantiate the graph again if it fails. So that is no finding.
int cudaGraphExecUpdate(void* executable, void* graph, int* result) {
  constexpr int topology_changed = 2;
  const int status = runtime_call(__func__, [&](sim::Device& d) {
    out(result) = update(d.graphs[executable], d.graphs[graph]) ? 0 : topology_changed;
  });
  return status == 0 && *result != 0 ? static_cast<int>(Status::graph_update_failed) : status;
}

int cudaGraphAddEmptyNode(Node** node, void* graph, Node* const* after, std::size_t count) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {}));
}
int cudaGraphAddKernelNode(Node** node, void* graph, Node* const* after, std::size_t count,
                           const cudaKernelNodeParams* given) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, work_of(d, given)));
}
int cudaGraphAddMemcpyNode(Node** node, void* graph, Node* const* after, std::size_t count,
                           const cudaMemcpy3DParms* given) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {copy_of(d, out(given))}));
}
int cudaGraphAddMemcpyNode1D(Node** node, void* graph, Node* const* after, std::size_t count, Address to, Address from,
                             std::size_t bytes, int kind) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {plain_copy(to, from, bytes, direction_of(kind))}));
}
int cudaGraphAddMemsetNode(Node** node, void* graph, Node* const* after, std::size_t count,
                           const cudaMemsetParams* given) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, work_of(given)));
}
int cudaGraphAddHostNode(Node** node, void* graph, Node* const* after, std::size_t count,
                         const cudaHostNodeParams* given) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, work_of(given)));
}
int cudaGraphAddChildGraphNode(Node** node, void* graph, Node* const* after, std::size_t count, void* child) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {sim::Subgraph{d.graphs[child].clone()}}));
}
int cudaGraphAddEventRecordNode(Node** node, void* graph, Node* const* after, std::size_t count, void* event) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {sim::EventStep{d.events.share(event), true}}));
}
int cudaGraphAddEventWaitNode(Node** node, void* graph, Node* const* after, std::size_t count, void* event) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {sim::EventStep{d.events.share(event), false}}));
}
int cudaGraphAddMemAllocNode(Node** node, void* graph, Node* const* after, std::size_t count,
                             cudaMemAllocNodeParams* given) {
  GRIDSTRIDE_RUNTIME(out(given).dptr = d.allocate_for_graph(size(out(given).bytesize)),
                     add(d, {node, graph, after, count}, {sim::Allocate{given->dptr}}));
}
int cudaGraphAddMemFreeNode(Node** node, void* graph, Node* const* after, std::size_t count, Address memory) {
  GRIDSTRIDE_RUNTIME(add(d, {node, graph, after, count}, {sim::Free{memory}}));
}
int cudaGraphAddDependencies(void* graph, Node* const* from, Node* const* to, const void* /*edges*/,
                             std::size_t count) {
  GRIDSTRIDE_RUNTIME(
      d.graphs.share(graph);
      for (std::size_t index = 0; index < count; ++index) out(to[index]).dependencies.push_back(&out(from[index])));
}

int cudaGraphKernelNodeSetParams(Node* node, const cudaKernelNodeParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, out(node), work_of(d, given)));
}
int cudaGraphMemcpyNodeSetParams(Node* node, const cudaMemcpy3DParms* given) {
  GRIDSTRIDE_RUNTIME(replace(d, out(node), {copy_of(d, out(given))}));
}
int cudaGraphMemsetNodeSetParams(Node* node, const cudaMemsetParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, out(node), work_of(given)));
}
int cudaGraphHostNodeSetParams(Node* node, const cudaHostNodeParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, out(node), work_of(given)));
}
int cudaGraphExecKernelNodeSetParams(void* executable, Node* node, const cudaKernelNodeParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, d.graphs[executable].clone_of(node), work_of(d, given)));
}
int cudaGraphExecMemcpyNodeSetParams(void* executable, Node* node, const cudaMemcpy3DParms* given) {
  GRIDSTRIDE_RUNTIME(replace(d, d.graphs[executable].clone_of(node), {copy_of(d, out(given))}));
}
int cudaGraphExecMemsetNodeSetParams(void* executable, Node* node, const cudaMemsetParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, d.graphs[executable].clone_of(node), work_of(given)));
}
int cudaGraphExecHostNodeSetParams(void* executable, Node* node, const cudaHostNodeParams* given) {
  GRIDSTRIDE_RUNTIME(replace(d, d.graphs[executable].clone_of(node), work_of(given)));
}

int cudaGraphGetNodes(void* graph, Node** nodes, std::size_t* count) {
  GRIDSTRIDE_RUNTIME(list(nodes_of(d.graphs[graph], false), nodes, count));
}
int cudaGraphGetRootNodes(void* graph, Node** nodes, std::size_t* count) {
  GRIDSTRIDE_RUNTIME(list(nodes_of(d.graphs[graph], true), nodes, count));
}
int cudaGraphNodeGetDependencies(Node* node, Node** nodes, void* /*edges*/, std::size_t* count) {
  GRIDSTRIDE_RUNTIME(list(out(node).dependencies, nodes, count));
}
int cudaGraphNodeGetType(Node* node, int* type) { GRIDSTRIDE_RUNTIME(out(type) = type_of(out(node))); }

// A graph's memory is given back as soon as it is freed, so what is reserved is what is in use.
int cudaDeviceGraphMemTrim(int ordinal) { GRIDSTRIDE_RUNTIME(check_device(ordinal)); }

int cudaDeviceGetGraphMemAttribute(int ordinal, int number, std::uint64_t* bytes) {
  if (number % 2 != 0) refuse_function("the high watermark of cudaDeviceGetGraphMemAttribute");
  return runtime_call(__func__, [&](sim::Device& d) {
    check_device(ordinal);
    out(bytes) = 0;
    for (const sim::Allocation* allocation : d.allocator.live())
      *bytes += allocation->is_graphs ? allocation->bytes : 0;
  });
}

int cudaStreamBeginCapture(void* stream) {
  GRIDSTRIDE_RUNTIME(d.begin_capture(stream_of(d, stream), std::make_shared<Graph>()));
}
int cudaStreamBeginCaptureToGraph(void* stream, void* graph, Node* const* after, const void* /*edges*/,
                                  std::size_t count) {
  GRIDSTRIDE_RUNTIME(d.begin_capture(stream_of(d, stream), d.graphs.share(graph)),
                     stream_of(d, stream).frontier.assign(after, after + count));
}
int cudaStreamEndCapture(void* stream, Graph** graph) {
  GRIDSTRIDE_RUNTIME(Graph* const captured = d.graphs.add(d.end_capture(stream_of(d, stream)));
                     if (graph != nullptr)* graph = captured);
}
int cudaStreamIsCapturing(void* stream, int* status) {
  GRIDSTRIDE_RUNTIME(out(status) = capture_status(stream_of(d, stream)));
}

int cudaStreamGetCaptureInfo(void* handle, int* status, std::uint64_t* id, Graph** graph, Node*** after,
                             const void** edges, std::size_t* count) {
  return runtime_call(__func__, [&](sim::Device& d) {
    sim::Stream& stream = stream_of(d, handle);
    out(status) = capture_status(stream);
    if (!stream.capture) return;
    if (id != nullptr) *id = stream.capture->id;
    if (graph != nullptr) *graph = d.graphs.add(stream.capture->graph);
    if (after != nullptr) *after = stream.frontier.data();
    if (edges != nullptr) *edges = nullptr;
    if (count != nullptr) *count = stream.frontier.size();
  });
}

int cudaStreamUpdateCaptureDependencies(void* handle, Node* const* after, const void* /*edges*/, std::size_t count,
                                        unsigned replaces) {
  return runtime_call(__func__, [&](sim::Device& d) {
    sim::Stream& stream = stream_of(d, handle);
    if (!stream.capture) reject(Status::illegal_state, "the stream is not being captured");
    std::vector<Node*> frontier(after, after + count);
    if (replaces == 0) frontier.insert(frontier.end(), stream.frontier.begin(), stream.frontier.end());
    stream.frontier = std::move(frontier);
  });
}

int cudaThreadExchangeStreamCaptureMode(int* mode) {
  thread_local int own = 0;
  GRIDSTRIDE_RUNTIME(std::swap(out(mode), own));
}

GRIDSTRIDE_PER_THREAD(cudaGraphUpload, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaGraphLaunch, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamBeginCapture, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamBeginCaptureToGraph, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamEndCapture, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamIsCapturing, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamGetCaptureInfo, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamUpdateCaptureDependencies, _ptsz)

}  // extern "C"

}  // namespace gridstride::shims
