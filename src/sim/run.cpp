#include "sim/heap.hpp"
#include "sim/launch.hpp"
#include "sim/parallel/crew.hpp"

namespace gridstride::sim {
namespace {

/// Views of one array are separate regions unless they are the same, and no conflict between them would be seen.
bool overlap(const std::vector<Launch::Buffer>& buffers) {
  for (const Launch::Buffer& a : buffers) {
    for (const Launch::Buffer& b : buffers) {
      const std::uintptr_t distance =
          reinterpret_cast<std::uintptr_t>(b.bytes.data()) - reinterpret_cast<std::uintptr_t>(a.bytes.data());
      if (distance < a.bytes.size() && (distance != 0 || a.bytes.size() != b.bytes.size())) return true;
    }
  }
  return false;
}

}  // namespace

Outcome run(const Code& code, const Launch& launch) {
  if (code.uses_heap && launch.context == nullptr) return run(code, Heap().serve(code, launch));
  Crew crew(code, launch,
            {.begin = [&] { return std::make_unique<Memory>(code, launch); }, .in_order = overlap(launch.buffers)});
  crew.run();
  crew.memory().return_variables();
  Machine& machine = crew.machine();
  return {machine.findings.list(), std::move(machine.printed), machine.thread_instructions, crew.ran_in_order()};
}

}  // namespace gridstride::sim
