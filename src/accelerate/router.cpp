#include "accelerate/router.hpp"

#include "accelerate/credit.hpp"
#include "accelerate/product.hpp"
#include "accelerate/tally.hpp"
#include "backends/cuda/runtime/guest.hpp"
#include "backends/cuda/runtime/launch.hpp"
#include "core/fail.hpp"
#include "core/key.hpp"
#include "core/thread_cache.hpp"
#include "gridstride/interop.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::accelerate {
namespace {

constexpr const char* not_compiled = "compiling its kernels has not yet paid; see `gridstride precompile`";

/// Read once, since a program may change its environment while its threads multiply.
struct Settings {
  std::string takes = setting("accelerate_takes");
  bool takes_all = takes == "all";
  bool compiles_at_once = takes_all || takes == "from-first-call";
  bool is_on_cpu = setting("accelerate_device") == "cpu";
  bool has_report = !setting("accelerate_report").empty();
};

// Never destroyed, since a program may multiply as it exits.
const Settings& settings() {
  static const auto* const read = new Settings;
  return *read;
}

constinit Credit credit;

/// It is no Error, so that matmul does not turn to a slower path that needs less memory.
struct NoScratch {};

Array scratch(const Shape& shape, DType dtype, const Queue& queue) {
  const std::int64_t bytes = element_count(shape) * size_of(dtype);
  try {
    std::shared_ptr<Buffer> buffer = queue.device.is_cpu() ? queue.device.runtime().allocate(bytes, queue.stream)
                                                           : cuda::allocate_scratch(queue.device, bytes, queue.stream);
    void* const data = buffer->handle();
    return Array::wrap(data, shape, dtype, queue.device, {}, std::move(buffer));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::memory) throw NoScratch{};
    throw;
  }
}

/// A product that was left for want of a kernel. Finding that out costs more than a small product takes.
struct Postponed {
  std::string why;
  int kernels_compiled = -1;
};

std::shared_ptr<Postponed> postponement_of(const Call& call) {
  const auto layout = [](const Matrix& matrix) { return matrix.leading % 4 * 2 + (matrix.is_transposed ? 1 : 0); };
  std::string key;
  append_bytes(key, std::array{call.m, call.n, call.k, call.batches, layout(call.a), layout(call.b),
                               static_cast<std::int64_t>(call.routine) * 2 + (call.is_complex ? 1 : 0)});
  return thread_cached(key, [] { return std::make_shared<Postponed>(); });
}

bool has_zero_alpha(const Call& call) {
  const auto* const parts = static_cast<const float*>(call.alpha);
  const bool is_real = !call.is_complex || call.routine == Routine::herk;
  return !call.has_device_scalars && parts[0] == 0 && (is_real || parts[1] == 0);
}

/// Fills `why_left` unless gridstride did some of the work.
Outcome route(const Call& call, std::string& why_left) {
  const auto leave = [&](const char* why) {
    why_left = why;
    return Outcome{};
  };
  if (call.left_because != nullptr) return leave(call.left_because);
  if (!is_valid(call)) return leave(reason::invalid);
  if (has_zero_alpha(call)) return leave("alpha is zero, so there is no product");
  std::optional<Router> router;
  try {
    const Outcome outcome = call.routine == Routine::gemm ? Outcome{router.emplace(call).take(call)}
                                                          : run_in_blocks(call, router.emplace(call));
    if (!router->has_taken_any()) why_left = router->why_left();
    return outcome;
  } catch (const std::exception& error) {
    why_left = error.what();
    return router ? Outcome{true, execution_failed} : Outcome{};
  }
}

}  // namespace

Router::Router(const Call& call) : gpu_{GpuArchitecture::Vendor::nvidia, 9, 0} {
  if (!settings().compiles_at_once && !settings().takes.empty() && settings().takes != "when-paid")
    fail(ErrorKind::argument, "GRIDSTRIDE_ACCELERATE_TAKES must be when-paid, from-first-call or all");
  if (settings().is_on_cpu) return;
  const std::optional<Device> device = cuda::current_device();
  if (!device) fail(ErrorKind::device, "the program has a context of its own, or has reset the device");
  queue_ = {*device, call.stream};
  const int arch = cuda::properties(*device).arch;
  std::tie(gpu_.major, gpu_.minor) = std::pair(arch / 10, arch % 10);
}

bool Router::takes_all() const { return settings().takes_all; }

bool Router::is_worth_taking(const Call& product) const { return takes_all() || seconds_saved(product, gpu_) > 0; }

bool Router::leave(const std::string& why) {
  if (why_left_.empty() || why_left_ == reason::no_faster) why_left_ = why;
  return false;
}

bool Router::take(const Call& product) {
  if (!is_worth_taking(product)) return leave(reason::no_faster);
  credit.add(std::max(seconds_saved(product, gpu_), 0.0));
  return attempt(product);
}

bool Router::attempt(const Call& product) {
  const std::shared_ptr<Postponed> postponed = postponement_of(product);
  if (postponed->kernels_compiled == credit.kernels_compiled() && !credit.pays_for_a_kernel())
    return leave(postponed->why);
  const auto postpone = [&](const std::string& why) {
    *postponed = {why, credit.kernels_compiled()};
    return leave(why);
  };
  const Attempt attempt(
      [](const Attempt::Compile& run) { return settings().compiles_at_once ? run() : credit.compile(run); });
  const ScopedAllocator allocator(queue_.device,
                                  [&](const Shape& shape, DType dtype) { return scratch(shape, dtype, queue_); });
  try {
    multiply(product, queue_);
  } catch (const Credit::NotYetPaid&) {
    return postpone(not_compiled);
  } catch (const NoScratch&) {
    return leave("too little memory for scratch");
  } catch (const std::bad_alloc&) {
    if (attempt.has_launched()) throw;
    return leave("too little memory on the host");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device && attempt.has_launched()) throw;
    return error.kind() == ErrorKind::compile ? postpone(error.what()) : leave(error.what());
  }
  has_taken_any_ = true;
  return true;
}

}  // namespace gridstride::accelerate

gridstride::accelerate::Outcome gridstride_accelerate_route(const gridstride::accelerate::Call* call) noexcept {
  using namespace gridstride::accelerate;
  Outcome outcome{};
  try {
    std::string why_left;
    outcome = route(*call, why_left);
    if (settings().has_report) Tally::of_process().count(*call, why_left);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there was no memory for the report.
  }
  return outcome;
}
