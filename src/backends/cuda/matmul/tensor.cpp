// Queues a float32 product on the tensor cores: split into halves, multiply, and repair what the guard doubts.
// Nothing here waits for the device.

#include "backends/cuda/matmul/tensor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cuda/matmul/estimates.hpp"
#include "backends/cuda/matmul/one_pass.hpp"
#include "core/architectures.hpp"
#include "core/numbers.hpp"
#include "core/trace.hpp"
#include "gridstride/error.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

// These mirror the kernels' own, in kernels/geometry.cuh, halves.cuh and split.cu.

struct Halves {
  CUdeviceptr panels;
  CUdeviceptr stats;
  CUdeviceptr spans;
  std::uint32_t bands;
  std::uint32_t batch_bands;
};

struct TensorJob {
  MatmulGeometry g;
  CUdeviceptr a, b;
  Output<float> c;
  Halves a_halves, b_halves;
  CUdeviceptr verdicts, doubts, partials;
  std::uint32_t tasks, whole_tiles, k_panels, panels_per_split, k_splits, is_symmetric, is_probed;
  float faint_below, guard_factor, truncation_bias;
};

struct SplitPlan {
  CUdeviceptr maxima;
  std::uint32_t a_groups, slabs, rounds_per_slab, has_two_kernels;
  std::array<std::uint32_t, 2> is_aligned;
};

constexpr std::int64_t line_stats_bytes = 16;
constexpr std::int64_t line_span_bytes = 8;
constexpr std::int64_t strips_in_tile = 16;
constexpr std::int64_t strip_elements = 1024;
constexpr std::int64_t wgmma_threads = 384;
constexpr std::int64_t wgmma_shared_bytes = 7 * panel_bytes + 2 * kib;
constexpr std::int64_t mma_threads = 256;
constexpr std::int64_t doubts_bytes = 12;
constexpr std::uint32_t samples_to_abandon = 3;
constexpr Launch probe_launch{.grid = {64}, .block = {256}, .programmatic_dependent_launch = true};

enum Kernel : std::uint8_t { split, probe, multiply, reduce, repair };

// The average relative loss to truncation of a sum of positive terms on an H100, with 64 steps between ordinary adds.
// Sums of mixed sign lose about half as much, so correcting by this does not raise their error.
constexpr float wgmma_truncation_bias = 1.85e-7F;

std::uint32_t narrow(std::int64_t value) { return static_cast<std::uint32_t>(value); }

bool has_aligned_rows(const Array& first, const OutputStrides& s) {
  return has_aligned_vectors(first, s.column, s.row, s.batch);
}

/// A name from kernels/guard_fast_path.cuh.
const char* addend_kind(const MatmulPlan& plan) {
  if (plan.beta == 0) return "none";
  if (!has_aligned_rows(plan.addend, plan.addend_strides)) return "unaligned";
  return plan.addend_strides.row == 0 ? "row" : "matrix";
}

/// The guard's two constants. docs/matmul-accuracy.md derives them.
void set_guard(TensorJob& job, int arch) {
  const auto k = static_cast<double>(job.g.k);
  job.faint_below = static_cast<float>(std::max(16 / k, 0x1p-14));
  // What is left of the bound K * 2^-24 for the faint values, once every other error has had its share.
  const double allowance = k * (1 - 1.0 / 16 - 1.0 / 16) - static_cast<double>(rounding_units(arch));
  job.guard_factor = static_cast<float>(0x1.1p29 / (allowance * allowance));
}

bool can_read_vectors(const Array& first, const OperandStrides& s) {
  return runs_along_k(s) ? has_aligned_vectors(first, s.k, s.line, s.batch)
                         : has_aligned_vectors(first, s.line, s.k, s.batch);
}

class TensorProduct {
 public:
  TensorProduct(const MatmulPlan& plan, const TensorChoice& choice, const Queue& queue)
      : choice_(choice), queue_(queue), gpu_(properties(queue.device)) {
    const MatmulGeometry& g = plan.geometry;
    const std::int64_t k_panels = ceil_div(g.k, panel_steps);
    job_ = {.g = g,
            .a = address(queue, plan.a),
            .b = address(queue, plan.b),
            .c = Output<float>::of(plan, queue),
            .tasks = narrow(choice.whole_tiles + choice.split_k_tiles * choice.k_splits),
            .whole_tiles = narrow(choice.whole_tiles),
            .k_panels = narrow(k_panels),
            .panels_per_split = narrow(ceil_div(k_panels, choice.k_splits)),
            .k_splits = narrow(choice.k_splits),
            .is_symmetric = choice.is_symmetric ? 1U : 0U,
            .is_probed = choice.is_probed ? 1U : 0U};
    set_guard(job_, gpu_.arch);
    job_.truncation_bias = choice.wgmma ? wgmma_truncation_bias : nvidia_architecture(gpu_.arch).truncation_bias;
    const std::int64_t a_groups = place_halves(job_.a_halves, g.m, g.a.batch);
    job_.b_halves = job_.a_halves;
    groups_ = a_groups + (choice.is_symmetric ? 0 : place_halves(job_.b_halves, g.n, g.b.batch));
    tiles_ = g.batches * job_.a_halves.bands * job_.b_halves.bands;

    const std::int64_t rounds = ceil_div(g.k, choice.split.round_steps());
    const std::int64_t rounds_per_slab = ceil_div(rounds, choice.split.slabs);
    split_plan_ = {.a_groups = narrow(a_groups),
                   .slabs = narrow(ceil_div(rounds, rounds_per_slab)),
                   .rounds_per_slab = narrow(rounds_per_slab),
                   .has_two_kernels = choice.split.has_two_kernels(gpu_) && rounds > rounds_per_slab ? 1U : 0U,
                   .is_aligned = {can_read_vectors(plan.a, g.a) ? 1U : 0U, can_read_vectors(plan.b, g.b) ? 1U : 0U}};
    split_plan_.maxima = place(groups_ * split_plan_.slabs * choice_.split.lines * 4);
    job_.verdicts = place(tiles_ * strips_in_tile * 8);
    job_.partials = place(choice.split_k_outputs() * choice.k_splits * 4);
    job_.doubts = place(doubts_bytes);
  }

  bool allocate() {
    try {
      if (workspace_bytes_ > integer_setting("matmul_scratch_limit").value_or(workspace_bytes_)) return false;
      workspace_ = queue_.empty({workspace_bytes_}, DType::u8);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::memory) throw;
      return false;
    }
    const CUdeviceptr base = address(queue_, workspace_);
    doubts_offset_ = static_cast<std::int64_t>(job_.doubts);
    for (CUdeviceptr* offset : {&job_.a_halves.panels, &job_.a_halves.stats, &job_.a_halves.spans,
                                &job_.b_halves.panels, &job_.b_halves.stats, &job_.b_halves.spans, &job_.verdicts,
                                &job_.doubts, &job_.partials, &split_plan_.maxima}) {
      *offset += base;
    }
    return true;
  }

  void enqueue(const std::vector<Function>& kernels, Launch repairers) const {
    Launch slabs{{groups_ * split_plan_.slabs}, {choice_.split.threads}};
    if (split_plan_.has_two_kernels != 0) {
      launch(queue_, kernels[split], slabs, Arguments::of(job_, split_plan_, true));
      slabs.programmatic_dependent_launch = true;
    } else {
      slabs.cluster = static_cast<int>(split_plan_.slabs);
    }
    launch(queue_, kernels[split], slabs, Arguments::of(job_, split_plan_, false));

    const Arguments job = Arguments::of(job_);
    if (choice_.is_probed) launch(queue_, kernels[probe], probe_launch, job);
    launch(queue_, kernels[multiply], multiply_launch(), job);
    if (choice_.k_splits > 1) {
      launch(queue_, kernels[reduce],
             {.grid = {choice_.split_k_outputs() / strip_elements / 2},
              .block = {64},
              .programmatic_dependent_launch = true},
             job);
    }
    repairers.grid.x = persistent_blocks(tiles_, repairers.grid.x);
    launch(queue_, kernels[repair], repairers, job);
  }

  /// Only the device knows what the guard did, so the answer is fetched when someone asks.
  void report() const {
    if (!TraceWriter::active()) return;
    const Array doubts = workspace_.slice(0, doubts_offset_, doubts_offset_ + doubts_bytes).view(DType::u32);
    std::string name = fmt::format("tensor cores, {} {}x{}", choice_.wgmma ? "wgmma" : "mma",
                                   choice_.bands * panel_lines, choice_.columns);
    if (choice_.k_splits > 1) name += fmt::format(", K in {} parts", choice_.k_splits);
    if (choice_.k_splits > 1 && choice_.whole_tiles > 0) name += " in the last wave";
    const std::int64_t outputs = job_.g.batches * job_.g.m * job_.g.n;
    TraceWriter::deferred_path([=, stream = queue_.stream] {
      const auto counts = doubts.to_vector<std::uint32_t>(stream);
      const std::int64_t redone =
          counts[2] >= samples_to_abandon ? outputs : std::min(outputs, counts[0] + counts[1] * strip_elements);
      if (redone == 0) return name;
      return fmt::format("{}; repaired {} of {} outputs, whose rows or columns span too wide a range", name, redone,
                         outputs);
    });
  }

 private:
  /// Sets aside part of the workspace, and returns its offset.
  CUdeviceptr place(std::int64_t bytes) {
    return std::exchange(workspace_bytes_, workspace_bytes_ + round_up(bytes, kib));
  }

  /// Returns the operand's groups of lines.
  std::int64_t place_halves(Halves& halves, std::int64_t lines, std::int64_t batch_stride) {
    const std::int64_t bands = ceil_div(lines, panel_lines);
    const std::int64_t all_bands = bands * (batch_stride == 0 ? 1 : job_.g.batches);
    halves = {place(all_bands * job_.k_panels * panel_bytes), place(all_bands * panel_lines * line_stats_bytes),
              place(all_bands * panel_lines * line_span_bytes), narrow(bands), narrow(batch_stride == 0 ? 0 : bands)};
    return all_bands * panel_lines / choice_.split.lines;
  }

  Launch multiply_launch() const {
    if (!choice_.wgmma) return {{job_.tasks}, {mma_threads}, mma_shared_bytes(choice_.bands), 1, true};
    const std::int64_t clusters = std::min<std::int64_t>(job_.tasks, gpu_.multiprocessors / choice_.cluster);
    return {{clusters * choice_.cluster}, {wgmma_threads}, wgmma_shared_bytes, static_cast<int>(choice_.cluster), true};
  }

  const TensorChoice& choice_;
  const Queue& queue_;
  const Properties& gpu_;
  TensorJob job_{};
  SplitPlan split_plan_{};
  std::int64_t groups_ = 0;
  std::int64_t tiles_ = 0;  ///< of 128 x 128
  std::int64_t workspace_bytes_ = 0;
  std::int64_t doubts_offset_ = 0;
  Array workspace_;
};

class TensorRoute final : public Route {
 public:
  TensorRoute(const MatmulPlan& plan, const TensorChoice& choice, const Properties& gpu) : choice_(choice) {
    const MatmulGeometry& g = plan.geometry;
    const Program splitting{"backends/cuda/matmul/kernels/split.cu",
                            {{"LINES", choice.split.lines},
                             {"THREADS", choice.split.threads},
                             {"RESIDENT", choice.split.resident},
                             {"A_ALONG_K", runs_along_k(g.a)},
                             {"B_ALONG_K", runs_along_k(g.b)}}};
    // The kernel for unaligned rows takes aligned ones too, so ragged sizes need only that one.
    const Program multiplying{
        choice.wgmma ? "backends/cuda/matmul/kernels/wgmma.cu" : "backends/cuda/matmul/kernels/mma.cu",
        {{"BANDS", choice.bands},
         {"COLUMNS", choice.columns},
         {"CLUSTER", choice.cluster},
         {"ALIGNED", has_aligned_rows(plan.c, g.c) && is_round(g)},
         {"ALPHA_IS_ONE", plan.alpha == 1},
         {"ADDEND", addend_kind(plan)}}};
    kernels_ = {{splitting, "matmul_split"},
                {splitting, "matmul_probe"},
                {multiplying, "matmul_tensor"},
                {multiplying, "matmul_reduce_strips"},
                {choose_repair(plan, gpu), "matmul_repair"}};
  }

  std::vector<KernelName> kernels() const override { return kernels_; }

  bool run(const MatmulPlan& plan, const std::vector<Function>& loaded, const Queue& queue) const override {
    TensorProduct product(plan, choice_, queue);
    if (!product.allocate()) return false;
    product.enqueue(loaded, repairers_);
    product.report();
    return true;
  }

 private:
  Program choose_repair(const MatmulPlan& plan, const Properties& gpu) {
    const FmaTile tile =
        choice_.wgmma ? one_pass_tiles(OnePass::tf32, DType::f32, gpu).front().tile : FmaTile{128, 128, 16, 8, 8, 2};
    repairers_ = {.grid = {tile.resident * gpu.multiprocessors},
                  .block = {tile.threads()},
                  .programmatic_dependent_launch = true};
    if (!choice_.wgmma) return {"backends/cuda/matmul/kernels/repair_fma.cu", fma_defines(plan, tile)};
    const OnePassKernel kernel = one_pass_kernel(OnePass::tf32, plan, tile, gpu);
    repairers_.block = {kernel.threads};
    repairers_.shared_bytes = kernel.shared_bytes;
    return {"backends/cuda/matmul/kernels/repair_tf32.cu", kernel.program.defines};
  }

  TensorChoice choice_;
  std::vector<KernelName> kernels_;
  Launch repairers_;
};

}  // namespace

std::unique_ptr<Route> tensor_route(const MatmulPlan& plan, const TensorChoice& choice, const Properties& gpu) {
  return std::make_unique<TensorRoute>(plan, choice, gpu);
}

}  // namespace gridstride::cuda
