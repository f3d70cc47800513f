#include "sim/compilers.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"

// Textures, surfaces and images as a kernel's arguments.
namespace gridstride::testing {
namespace {

constexpr const char* cuda_source = R"(
__global__ void sample(cudaTextureObject_t in, cudaSurfaceObject_t out, float scale) {
  const int x = threadIdx.x, y = threadIdx.y;
  surf2Dwrite(tex2D<float>(in, (x + 1) * scale, (y + 0.5f) * scale), out, 4 * x, y);
}
__global__ void fetch(cudaTextureObject_t in, int* out) { out[threadIdx.x] = tex1Dfetch<int2>(in, threadIdx.x).y; }
)";

constexpr const char* opencl_source = R"(
kernel void sample(read_only image2d_t in, sampler_t s, write_only image2d_t out, float scale) {
  const int x = get_local_id(0), y = get_local_id(1);
  write_imagef(out, (int2)(x, y), read_imagef(in, s, (float2)(x + 1, y + 0.5f) * scale));
})";

/// The parameter is the device, and then the language.
class TextureArguments : public OnEachDevice {
 protected:
  void SetUp() override {
    if (device_id() != "sim") return use(device_id());
    SKIP_WITHOUT_COMPILER(file());
  }

  static std::string device_id() { return GetParam().substr(0, GetParam().find('_')); }
  static bool is_opencl() { return GetParam().ends_with("cl"); }
  static std::string file() { return is_opencl() ? "k.cl" : "k.cu"; }

  Outcome run(const std::string& words) const {
    folder_.write(file(), is_opencl() ? opencl_source : cuda_source);
    return folder_.shell("gridstride run " + file() + " --device " + device_id() + " --grid 1 " + words);
  }
  Outcome sample(const std::string& mode, const std::string& words) const {
    return run("--kernel sample --block 4x4 out=zeros:f32:4x4 " + std::string(is_opencl() ? "s=" : "in.mode=") + mode +
               " " + words);
  }

 private:
  Folder folder_;
};
GRIDSTRIDE_ON_DEVICES(TextureArguments, "sim_cu", "sim_cl", "cuda_cu", "opencl_cl");

TEST_P(TextureArguments, AreFilteredAndAddressedAsTheModeSays) {
  for (const auto& [mode, words] : {std::pair{"point", "scale=1 --expect 'out=in+(col<3)'"},
                                    {"linear,border", "scale=1 --expect 'out=where(col<3,in+0.5,in/2)'"},
                                    {"wrap,normalized_coords", "scale=0.25 --expect 'out=where(col<3,in+1,in-3)'"}}) {
    const Outcome outcome = sample(mode, std::string("in=iota:f32:4x4 ") + words);
    EXPECT_EQ(outcome.status, 0) << mode << ": " << outcome.err;
  }
  const Outcome bytes = sample(is_opencl() ? "point in.mode=normalized_float" : "normalized_float",
                               "in=iota:u8:4x4 scale=1 --expect 'out=(in+(col<3))/255'");
  EXPECT_EQ(bytes.status, 0) << bytes.err;
  if (is_opencl()) return;
  const Outcome pairs = run("--kernel fetch --block 8 in=iota:i32:8x2 in.mode=1d out=zeros:i32:8 --expect out=2*i+1");
  EXPECT_EQ(pairs.status, 0) << pairs.err;
}

TEST_P(TextureArguments, AreRefusedWithTheCause) {
  for (const auto& [mode, array, cause] : {std::tuple{"cubic", "iota:f32:4x4", "not 'cubic'"},
                                           {"linear,point", "iota:f32:4x4", "cannot be both point and linear"},
                                           {"wrap", "iota:f32:4x4", "only with normalized_coords"},
                                           {"point", "iota:f64:4x4", "not f64"},
                                           {"point", "iota:f32:4x4x4x3", "1, 2 or 4 channels"},
                                           {"point", "7", "takes an array"}}) {
    const Outcome outcome = sample(mode, std::string("scale=1 in=") + array);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(contains(outcome.err, cause));
  }
}

}  // namespace
}  // namespace gridstride::testing
