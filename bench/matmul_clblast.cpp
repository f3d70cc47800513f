#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <fmt/core.h>

#include <stdexcept>

#include "backends/opencl/runtime/launch.hpp"
#include "matmul.hpp"

namespace gridstride::bench {
namespace {

Contender clblast(const Product& product) {
  const Device device = product.a.device();
  const std::size_t m = product.a.shape(0);
  const std::size_t n = product.b.shape(1);
  const std::size_t k = product.a.shape(1);
  const auto queue = [device] { return static_cast<cl_command_queue>(opencl::native_queue({device, {}})); };
  const auto memory = [](const Array& array) { return static_cast<cl_mem>(array.native()); };

  // Given its scratch buffer, CLBlast does not allocate one in each call.
  std::size_t scratch_bytes = 0;
  cl_command_queue own = queue();
  CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 0, k, 0, n, 0, n,
                             &own, &scratch_bytes);
  const Array scratch = Array::empty({static_cast<std::int64_t>(scratch_bytes)}, DType::u8, device);
  const Array c = Array::empty(product.c.shape(), DType::f32, device);
  return on_device("CLBlast", device, [=] {
    cl_command_queue target = queue();
    const CLBlastStatusCode status = CLBlastSgemmWithTempBuffer(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 1, memory(product.a), 0, k,
        memory(product.b), 0, n, 0, memory(c), 0, n, &target, nullptr, memory(scratch));
    if (status != CLBlastSuccess)
      throw std::runtime_error(fmt::format("CLBlastSgemm failed with {}", static_cast<int>(status)));
  });
}

void opencl_suite() {
  const Device device = Device::find("opencl");
  if (!device.info().is_gpu) return skip("matmul-opencl", "the OpenCL device is not a GPU");
  for (const std::int64_t size : {1024, 4096, 8192}) {
    const std::string work = fmt::format("{0}x{0}x{0}", size);
    if (!wanted(work)) continue;
    const Product product = Product::normal(device, size, size, size);
    compare(product.row(work, size == 4096 ? 1.1 : 0, {clblast(product)}));
  }
}

const Suite opencl("matmul-opencl", {"opencl"}, opencl_suite);

}  // namespace
}  // namespace gridstride::bench
