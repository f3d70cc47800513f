// Reads and writes OpenCL images of each shape and format, and prints a digest of each case's results. images.txt holds
// what a GPU printed:
//
//   cc images.c -lOpenCL && ./a.out > images.txt
//
// With "all" it lists the results too. Any other argument names a fault to commit.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static const char* source =
    "#define I get_global_id(0)\n"
    "#define AT ((float4)(I % 11, I % 7, I % 5, 0) * 0.203125f - 0.390625f)\n"
    "const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n"
    "kernel void line(read_only image1d_t m, sampler_t s, global float4* o) { o[I] = read_imagef(m, s, AT.x); }\n"
    "kernel void plane(read_only image2d_t m, sampler_t s, global float4* o) { o[I] = read_imagef(m, s, AT.xy); }\n"
    "kernel void volume(read_only image3d_t m, sampler_t s, global float4* o) { o[I] = read_imagef(m, s, AT); }\n"
    "kernel void lines(read_only image1d_array_t m, sampler_t s, global float4* o) {\n"
    "  o[I] = read_imagef(m, s, AT.xy * (float2)(1, 3)); }\n"
    "kernel void planes(read_only image2d_array_t m, sampler_t s, global float4* o) {\n"
    "  o[I] = read_imagef(m, s, AT * (float4)(1, 1, 5, 0)) + (I == 0 ? (float)get_image_array_size(m) : 0); }\n"
    "kernel void whole(read_only image2d_t m, sampler_t s, global uint4* o) {\n"
    "  o[I] = read_imageui(m, edge, (int2)(I % 11, I % 7) - 2) + read_imageui(m, (int2)(I % 6, I % 4));\n"
    "  if (I == 0) o[0] = (uint4)(as_uint2(get_image_dim(m)), get_image_channel_order(m), get_image_channel_data_type(m)); }\n"
    "kernel void paint(write_only image2d_t m) {\n"
    "  write_imagef(m, (int2)(I % 6, I / 6), (float4)(I * 0.0537f, -0.3f, 1.7f, I * -0.011f)); }\n";

enum { count = 384, width = 6, height = 4, depth = 3 };
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_mem results;
static const char* option = "";
static unsigned words[4 * count];

static void print(int length) {
  unsigned long long digest = 0;
  for (int i = 0; i < length; ++i) digest = (digest ^ digest >> 29 ^ words[i]) * 0x9E3779B97F4A7C15;
  for (int i = 0; i < length && strcmp(option, "all") == 0; ++i) printf(" %x", words[i]);
  printf(" %08llx\n", digest >> 32);
}

static cl_mem image_of(cl_mem_object_type type, cl_channel_order order, cl_channel_type channel) {
  for (unsigned i = 0; i < 4 * count; ++i) words[i] = (i * 2654435761U & 0xb3ffb3ff) | 0x3c003000;
  const cl_image_format format = {order, channel};
  const cl_image_desc description = {type, width, height, depth, depth};
  cl_int status;
  cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, words, &status);
  if (status != 0) printf("(%d)", status);
  return image;
}

static void launch(const char* name, size_t items, cl_mem image, cl_sampler sampler) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  clSetKernelArg(kernel, 0, sizeof image, &image);
  if (sampler != NULL) clSetKernelArg(kernel, 1, sizeof sampler, &sampler), clSetKernelArg(kernel, 2, 8, &results);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
  clReleaseKernel(kernel);
}

static void read_from(const char* name, cl_mem image, cl_addressing_mode addressing, cl_filter_mode filter) {
  cl_sampler sampler = clCreateSampler(context, CL_TRUE, addressing, filter, NULL);
  launch(name, count, image, sampler);
  clEnqueueReadBuffer(queue, results, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL);
  printf("%s %x %x:", name, addressing, filter);
  print(4 * count);
  clReleaseSampler(sampler);
  clReleaseMemObject(image);
}

static void print_image(const char* label, cl_mem image) {
  const size_t origin[3] = {0}, region[3] = {width, height, 1};
  memset(words, 0, sizeof words);
  clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, words, 0, NULL, NULL);
  printf("%s:", label);
  print(4 * width * height);
  clReleaseMemObject(image);
}

static void move_texels(void) {
  cl_mem a = image_of(CL_MEM_OBJECT_IMAGE2D, CL_RGBA, CL_UNORM_INT8), b = image_of(CL_MEM_OBJECT_IMAGE3D, CL_RGBA, CL_UNORM_INT8);
  const size_t zero[3] = {0}, inner[3] = {2, 1, 0}, deep[3] = {1, 2, 2}, part[3] = {3, 2, 1}, one[3] = {1, 1, 1};
  const float colour[4] = {0.1f, 0.6f, -1, 2};
  clEnqueueWriteImage(queue, b, CL_TRUE, deep, part, 32, 0, words + 100, 0, NULL, NULL);
  clEnqueueCopyImage(queue, b, a, deep, inner, part, 0, NULL, NULL);
  clEnqueueCopyImageToBuffer(queue, b, results, inner, part, 8, 0, NULL, NULL);
  clEnqueueCopyBufferToImage(queue, results, a, 8, zero, part, 0, NULL, NULL);
  clEnqueueFillImage(queue, a, colour, inner, one, 0, NULL, NULL);
  size_t pitch;
  char* mapped = clEnqueueMapImage(queue, a, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, inner, part, &pitch, NULL, 0, NULL, NULL, NULL);
  mapped[pitch + 5] = mapped[1];
  clEnqueueUnmapMemObject(queue, a, mapped, 0, NULL, NULL);
  print_image("moved", a);
  clReleaseMemObject(b);
}

static void sound(void) {
  const char* const names[] = {"plane", "volume", "planes", "line", "lines"};
  for (int shape = 0; shape < 5; ++shape)
    for (cl_uint addressing = CL_ADDRESS_CLAMP_TO_EDGE; addressing <= CL_ADDRESS_MIRRORED_REPEAT; ++addressing)
      for (cl_uint filter = CL_FILTER_NEAREST; filter <= CL_FILTER_LINEAR; ++filter)
        read_from(names[shape], image_of(CL_MEM_OBJECT_IMAGE2D + shape, CL_RGBA, CL_FLOAT), addressing, filter);
  const cl_image_format formats[] = {{CL_R, CL_FLOAT},       {CL_RG, CL_HALF_FLOAT},   {CL_BGRA, CL_UNORM_INT8},
                                     {CL_A, CL_UNORM_INT16}, {CL_RA, CL_SNORM_INT16},  {CL_INTENSITY, CL_FLOAT},
                                     {CL_ARGB, CL_SNORM_INT8}, {CL_LUMINANCE, CL_UNORM_INT8}};
  for (const cl_image_format* format = formats; format < formats + 8; ++format) {
    const cl_uint order = format->image_channel_order, type = format->image_channel_data_type;
    printf("%x %x ", order, type);
    read_from("plane", image_of(CL_MEM_OBJECT_IMAGE2D, order, type), CL_ADDRESS_CLAMP, CL_FILTER_LINEAR);
    cl_mem image = image_of(CL_MEM_OBJECT_IMAGE2D, order, type);
    launch("paint", width * height, image, NULL);
    print_image("painted", image);
  }
  read_from("whole", image_of(CL_MEM_OBJECT_IMAGE2D, CL_RG, CL_UNSIGNED_INT16), CL_ADDRESS_NONE, CL_FILTER_NEAREST);
  move_texels();
}

int main(int argc, char** argv) {
  if (argc > 1) option = argv[1];
  cl_platform_id platforms[8];
  cl_uint platform_count;
  cl_device_id device = NULL;
  clGetPlatformIDs(8, platforms, &platform_count);
  for (cl_uint i = 0; i < platform_count && !device; ++i) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, "", NULL, NULL) != 0) return 3;
  results = clCreateBuffer(context, 0, sizeof words, NULL, NULL);
  if (argc == 1 || strcmp(option, "all") == 0) sound();
  cl_mem image = image_of(CL_MEM_OBJECT_IMAGE2D, CL_R, CL_FLOAT);
  if (strcmp(option, "write") == 0) launch("paint", width * height + 1, image, NULL);
  if (strcmp(option, "read") == 0) clRetainMemObject(image), read_from("plane", image, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
  if (strcmp(option, "type") == 0) clRetainMemObject(image), read_from("whole", image, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
  clReleaseMemObject(image);
  clReleaseMemObject(results);
}
