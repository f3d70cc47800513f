#include "sim/device/device.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace gridstride::sim {

Device::Device(DeviceOptions chosen) : options(std::move(chosen)) { report.gpu = gpu.option; }

Stream& Device::create_stream(bool is_blocking, int priority) {
  return *streams.add(std::make_shared<Stream>(Stream{++streams_created_, is_blocking, priority}));
}

Clock Device::next_in(const Stream& stream) const {
  Clock clock = stream.clock;
  clock.join(host_);
  if (&stream == &default_stream) {
    clock.join(blocking_work_);
  } else if (stream.is_blocking) {
    clock.join(default_stream.clock);
  }
  return clock;
}

void Device::refuse_in_capture(Stream& stream) const {
  if (open_captures_ == 0) return;
  if (stream.capture) {
    stream.capture->is_invalidated = true;
    reject(Status::capture_unsupported, "the stream is being captured into a graph, so the host cannot wait for it");
  }
  for (const auto& [handle, other] : streams) {
    if (&stream != &default_stream || !other->capture || !other->is_blocking) continue;
    other->capture->is_invalidated = true;
    reject(Status::capture_implicit, "the default stream would wait for stream {}, which is being captured",
           other->number);
  }
}

void Device::enqueue(Stream& stream, Work work) {
  work.site = caller;
  validate(work);
  if (stream.capture) {
    stream.frontier = {&stream.capture->graph->add(std::move(work), std::move(stream.frontier))};
    return;
  }
  refuse_in_capture(stream);
  stream.clock = next_in(stream);
  perform(work, stream.clock, stream.number);
  if (stream.is_blocking) blocking_work_.join(stream.clock);
}

void Device::validate(const Work& work) {
  if (const auto* call = std::get_if<KernelCall>(&work.what)) validate(*call);
  if (const auto* copy = std::get_if<Copy>(&work.what)) validate(*copy);
}

void Device::perform(const Work& work, Clock& clock, int stream) {
  // A GPU does nothing after a fault, and what it did here would only bring findings that follow from the first.
  if (fault_ != Status::success) return;
  const auto in_flight = [&](const auto& run) {
    const auto task = std::make_shared<Task>(Task{"", work.site, stream, all_work_.add_work(clock)});
    const std::vector<Footprint> footprints = run(*task);
    if (options.checks != Checks::all) return;
    for (ProgramFinding& race : hazards_.add(task, clock, footprints)) note(std::move(race));
    hazards_.guard();
  };
  const auto visit = [&]<class What>(const What& what) {
    if constexpr (std::is_same_v<What, HostCall>) {
      // The function may wake the host's threads in ways that cannot be seen, so all of them count as having waited.
      host_waits_for(clock);
      what.function();
    } else if constexpr (std::is_same_v<What, Subgraph>) {
      perform_graph(*what.graph, clock, stream);
    } else if constexpr (std::is_same_v<What, EventStep>) {
      if (what.records) *what.event = {what.event->is_timed, std::chrono::steady_clock::now(), clock};
      clock.join(what.event->clock);
    } else if constexpr (std::is_same_v<What, Allocate>) {
      allocator.revive(*allocator.near(what.address));
    } else if constexpr (std::is_same_v<What, Free>) {
      Allocation& allocation = to_be_freed(what.address);
      in_flight([&](Task& task) {
        task.name = "the free";
        return std::vector<Footprint>{
            {.allocation = &allocation, .writes = true, .bytes = std::make_shared<Runs>(Runs{{0, allocation.bytes}})}};
      });
      hazards_.forget(allocation);
      allocator.release(allocation, work.site);
    } else if constexpr (!std::is_same_v<What, std::monostate>) {
      in_flight([&](Task& task) { return perform(what, task); });
    }
  };
  std::visit(visit, work.what);
}

void Device::perform_graph(const Graph& graph, Clock& clock, int stream) {
  const Clock start = clock;
  std::unordered_map<const Node*, Clock> done;
  for (const std::unique_ptr<Node>& node : graph.nodes) {
    Clock own = start;
    for (const Node* dependency : node->dependencies) own.join(done.at(dependency));
    perform(node->work, own, stream);
    clock.join(own);
    done[node.get()] = std::move(own);
  }
}

void Device::record(Event& event, Stream& stream) {
  event.capture = stream.capture;
  event.frontier = stream.frontier;
  if (stream.capture) return;
  event.clock = stream.clock = next_in(stream);
  event.time = std::chrono::steady_clock::now();
}

void Device::wait(Stream& stream, const Event& event) {
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (!capture) {
    stream.clock.join(event.clock);
    if (stream.is_blocking) blocking_work_.join(event.clock);
    return;
  }
  if (&stream == &default_stream) reject(Status::capture_implicit, "the default stream cannot join a capture");
  if (stream.capture && stream.capture != capture)
    reject(Status::capture_merge, "the event belongs to another capture");
  stream.capture = capture;
  for (Node* node : event.frontier) {
    if (std::ranges::count(stream.frontier, node) == 0) stream.frontier.push_back(node);
  }
}

void Device::host_waits_for(const Clock& clock) {
  host_.join(clock);
  hazards_.retire(host_);
  has_seen_fault_ = fault_ != Status::success;
  if (!printed_.empty() && print) print(std::exchange(printed_, {}));
}

void Device::synchronise() { host_waits_for(all_work_); }

void Device::synchronise(Stream& stream) {
  refuse_in_capture(stream);
  host_waits_for(next_in(stream));
}

void Device::synchronise(const Event& event) { host_waits_for(event.clock); }

double Device::milliseconds_between(const Event& start, const Event& end) {
  if (!start.time || !end.time) reject(Status::invalid_handle, "an event has not been recorded");
  if (!start.is_timed || !end.is_timed) reject(Status::invalid_handle, "an event was created with timing disabled");
  // On a GPU this succeeds only once both have happened.
  host_waits_for(start.clock);
  host_waits_for(end.clock);
  report.remark("the times that the program measured are the simulator's, and say nothing about a GPU's");
  return std::chrono::duration<double, std::milli>(*end.time - *start.time).count();
}

void Device::begin_capture(Stream& stream, std::shared_ptr<Graph> graph) {
  if (&stream == &default_stream) reject(Status::capture_unsupported, "the default stream cannot be captured");
  if (stream.capture) reject(Status::illegal_state, "the stream is already being captured");
  stream.capture = std::make_shared<Capture>(Capture{std::move(graph), &stream, ++captures_begun_});
  ++open_captures_;
}

std::shared_ptr<Graph> Device::end_capture(Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture;
  if (!capture || capture->origin != &stream) reject(Status::illegal_state, "no capture was begun on this stream");
  std::set<const Node*> joined;
  for (std::vector<Node*> open = stream.frontier; !open.empty();) {
    const Node* const node = open.back();
    open.pop_back();
    if (joined.insert(node).second) open.insert(open.end(), node->dependencies.begin(), node->dependencies.end());
  }
  int unjoined = 0;
  for (const auto& [handle, other] : streams) {
    if (other->capture != capture) continue;
    if (!std::ranges::all_of(other->frontier, [&](const Node* node) { return joined.contains(node); }))
      unjoined = other->number;
    other->capture = nullptr;
    other->frontier.clear();
  }
  --open_captures_;
  if (capture->is_invalidated) reject(Status::capture_invalidated, "an earlier call has spoilt the capture");
  if (unjoined != 0)
    reject(Status::capture_unjoined, "stream {} joined the capture, and this stream never waited for it", unjoined);
  return capture->graph;
}

void Device::note(ProgramFinding finding) {
  for (const Ignore& ignore : options.ignore) {
    if (finding.kind == ignore.kind &&
        (ignore.line == 0 || ignore.line == finding.line || ignore.line == finding.other_line))
      return;
  }
  report.add(std::move(finding));
}

void Device::note(const CallFailed& failure, std::string_view heading) {
  ProgramFinding finding{{.kind = failure.kind, .line = caller->line, .advice = failure.advice, .array = failure.array},
                         true,
                         caller->file};
  finding.message = fmt::format("{}: {}", heading, failure.what());
  finding.notes = failure.notes;
  note(std::move(finding));
}

void Device::finish() {
  if (printed_.empty()) return;
  report.remark("what a kernel printed was lost, as it is on a GPU: the program ended without waiting for the device");
}

}  // namespace gridstride::sim
