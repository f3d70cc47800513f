#include <algorithm>
#include <vector>

#include "backends/cuda/runtime/compiler.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "core/numbers.hpp"

namespace gridstride::cuda {

/// Up to 4 MiB, the bytes travel as kernel arguments.
Array Gpu::send(const Array& host, const Stream& stream) {
  if (host.bytes() > 4 * mib) return Runtime::send(host, stream);
  const Queue queue{device(), stream};

  // A kernel's arguments may total 4096 bytes, or 32764 from CUDA 12.1.
  constexpr std::int64_t short_piece = 508;
  constexpr std::int64_t long_piece = 4092;
  const std::span<const std::uint64_t> words = host.view(DType::u64).values<std::uint64_t>();
  const bool takes_long = driver_version() >= 12010 && compiler().major * 1000 + compiler().minor * 10 >= 12010;
  std::vector<std::uint64_t> piece(takes_long && std::ssize(words) > short_piece ? long_piece : short_piece);
  const Function kernel = function({"backends/cuda/runtime/kernels/send.cu", {{"WORDS", std::ssize(piece)}}}, "send");

  Array sent = queue.empty(host.shape(), host.dtype());
  for (std::int64_t first = 0; first < std::ssize(words); first += std::ssize(piece)) {
    const std::int64_t count = std::min(std::ssize(piece), std::ssize(words) - first);
    std::copy_n(words.begin() + first, count, piece.begin());
    Arguments arguments;
    arguments.add_bytes(piece.data(), 8 * std::ssize(piece));
    arguments.add(address(queue, sent) + 8 * first);
    arguments.add(static_cast<int>(count));
    // Lanes read different arguments one after another, so small blocks spread that over many multiprocessors.
    launch(queue, kernel, {{ceil_div(count, 32)}, {32}}, arguments);
  }
  return sent;
}

}  // namespace gridstride::cuda
