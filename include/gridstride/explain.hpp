#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "gridstride/check.hpp"
#include "gridstride/launch.hpp"
#include "gridstride/message.hpp"

// What the simulator found out about one launch of a kernel. Kernel::explain makes it.
namespace gridstride {

enum class FindingKind : std::uint8_t {
  out_of_bounds,
  misaligned,
  uninitialized,
  race,
  divergent_barrier,
  timeout,
  assertion,
  uncoalesced,
  bank_conflict,
  divergence,
  same_value_race,
  contended_atomic,
  unwritten,
  skipped_barrier,
  division_by_zero,
  missing_fence,
  undefined_shuffle,
  group_copy,
  use_after_free,
  wrong_memory,
  api_error,
  leak,
  deadlock,
  illegal_instruction,
};

/// "out-of-bounds", "bank-conflict" and so on.
std::string_view to_string(FindingKind kind);
FindingKind parse_finding_kind(std::string_view name);

/// An error makes the result wrong or undefined. Any other finding is a warning.
bool is_error(FindingKind kind);

/// Whether a warning concerns only the kernel's speed, and not its result.
bool is_about_speed(FindingKind kind);

/// One thread of a launch. Both indices are x first.
struct ThreadId {
  std::array<std::int64_t, 3> block{};
  std::array<std::int64_t, 3> thread{};

  bool operator==(const ThreadId&) const = default;
};

/// "thread (100,0,0) of block (0,0,0)".
std::string to_string(const ThreadId& id);

/// One fault or slow spot. Its repeats are folded into it, and the element and threads are those of the first.
struct Finding {
  FindingKind kind = FindingKind::out_of_bounds;
  int line = 0;
  int other_line = 0;   ///< the other half of a race, or the other barrier; 0 for none
  std::string message;  ///< what is wrong, in one line
  std::string detail;   ///< who did what
  std::string advice;   ///< what to change
  std::string array;
  std::optional<std::int64_t> element;  ///< a flat index
  std::optional<ThreadId> thread;
  std::optional<ThreadId> other_thread;
  std::int64_t threads = 0;       ///< how many were seen to do it
  Message remedy{};               ///< `advice` again, where that recommends an option
  std::vector<int> more_lines{};  ///< further lines that race on the array, whose findings are folded into this one

  /// Sets both `advice` and `remedy`.
  void advise(const Message& message);
};

/// A request is one instruction of one warp, and a sector is 32 aligned bytes, as in Nsight Compute.
struct Counters {
  std::int64_t instructions = 0;  ///< of PTX, counted once a warp
  std::int64_t active_lanes = 0;  ///< summed over those instructions
  std::int64_t global_load_requests = 0;
  std::int64_t global_load_sectors = 0;
  std::int64_t global_load_fewest_sectors = 0;  ///< that could hold the same bytes
  std::int64_t global_store_requests = 0;
  std::int64_t global_store_sectors = 0;
  std::int64_t global_store_fewest_sectors = 0;
  std::int64_t shared_load_requests = 0;
  std::int64_t shared_load_conflicts = 0;  ///< extra passes through the banks
  std::int64_t shared_store_requests = 0;
  std::int64_t shared_store_conflicts = 0;
  std::int64_t atomic_requests = 0;
  std::int64_t atomic_collisions = 0;  ///< lanes that waited for another lane at the same address
  std::int64_t branches = 0;
  std::int64_t divergent_branches = 0;

  /// Each counter's name and value, in the order above.
  std::vector<std::pair<std::string_view, std::int64_t>> named() const;
  /// By one of those names. Any other is ignored.
  void set(std::string_view name, std::int64_t value);
  Counters& operator+=(const Counters& other);
};

enum class AccessKind : std::uint8_t { read, write, atomic };

std::string_view to_string(AccessKind kind);

/// The costliest request that one line made of one array.
struct WarpRequest {
  std::string array;
  AccessKind kind = AccessKind::read;
  bool shared = false;
  int bytes = 0;  ///< a lane
  ThreadId first_thread;
  /// For each lane, the byte offset in the array, or in the block's shared memory; -1 for an idle lane.
  std::array<std::int64_t, 32> offsets{};
  std::array<std::string, 32> elements;  ///< such as "tile[3][0]"
  int cost = 0;                          ///< sectors, or passes through the banks
  int least_cost = 0;
};

struct LineCounts {
  int line = 0;
  Counters counters;
  std::vector<WarpRequest> requests;
};

/// One access by one thread.
struct Touch {
  int line = 0;
  ThreadId thread;
  AccessKind kind = AccessKind::read;
  std::string element;  ///< such as "out[17]"
  std::string value;    ///< as read or written, or as an atomic found it; empty if the access was refused
};

/// The first 10,000 accesses of some kind, in the order in which they were simulated.
struct Touches {
  std::vector<Touch> first;
  std::int64_t count = 0;
};

/// How much of an output the launch wrote.
struct Coverage {
  std::string array;
  std::int64_t elements = 0;
  std::int64_t unwritten = 0;
  std::vector<std::array<std::int64_t, 2>> gaps;  ///< the first few runs of unwritten elements: first and last
};

/// Silences one kind of finding, on one line or on all.
struct Ignore {
  FindingKind kind = FindingKind::race;
  int line = 0;

  /// "race" or "race:12".
  static Ignore parse(std::string_view text);
};

/// What a kernel takes from a multiprocessor. A figure is 0 where the driver does not tell.
struct KernelResources {
  int registers = 0;              ///< a thread
  std::int64_t shared_bytes = 0;  ///< a block, static and dynamic
  std::int64_t local_bytes = 0;   ///< a thread: arrays and spills that are not in registers
  int blocks_per_multiprocessor = 0;
  double occupancy = 0;    ///< resident threads over the most there can be
  std::string limited_by;  ///< "registers", "shared memory", "block size" or "grid size"; empty when full
};

struct ExplainOptions {
  std::vector<Ignore> ignore{};
  std::optional<double> timeout_seconds{};
  std::optional<ThreadId> trace{};             ///< list this thread's accesses
  std::string who{};                           ///< list the accesses to this element, such as "out[17]" or "tile[2][3]"
  std::stop_token stop{};                      ///< lets another thread end the call early, which then throws
  std::vector<Check> checks{};                 ///< of what the optimised kernel leaves in copies of its arrays
  std::function<void(const Message&)> warn{};  ///< told of a check or a sweep that may not do what was meant
  /// "t4", "a100", "rtx4090" or "h100". CUDA is compiled for it, and Explanation::resources is filled in.
  std::string gpu{};
};

struct Explanation {
  std::string file;
  std::string source;
  std::string kernel;
  Dim3 grid;
  Dim3 block;
  std::vector<Finding> findings;  ///< errors first, then by line
  Counters counters;
  std::vector<LineCounts> lines;
  std::vector<Coverage> outputs;
  Touches trace;
  Touches who;
  std::string printed;                ///< by the kernel's printf
  std::string warnings;               ///< the compiler's
  std::vector<std::string> notes{};   ///< what was not checked, such as the file's host code
  std::vector<CheckResult> checks{};  ///< one for each of ExplainOptions::checks; none if the kernel faults on its way
  KernelResources resources{};        ///< from ptxas, for a grid that fills the GPU

  /// Whether a finding is an error, or a check has failed.
  bool has_errors() const;
  /// Whether there is an error, or a warning that is not about speed.
  bool has_faults() const;

  /// Rewrites each finding's `advice`, and each check's message, with a front end's own options.
  void respell(const Spelling& spelling);

  /// The findings as a compiler would print them, then the counts.
  std::string text() const;
  std::string json() const;
  /// One page that needs no other file.
  std::string html() const;
};

}  // namespace gridstride
