// OpenCL's images and samplers, as the simulator's texture instructions. A sampler is the bits of its constants.

constant void* __translate_sampler_initializer(int bits) { return (constant void*)(ulong)bits; }

// Each shape has its geometry, and gives the four coordinates of that from `p`. A layer comes first, as an integer.
#define GRIDSTRIDE_LAYER(index) as_float((uint)clamp(rint((float)(index)), 0.0f, 65536.0f))
#define GRIDSTRIDE_AT_1d(T) (T) p, 0, 0, 0
#define GRIDSTRIDE_AT_2d(T) (T) p.x, (T)p.y, 0, 0
#define GRIDSTRIDE_AT_3d(T) (T) p.x, (T)p.y, (T)p.z, 0
#define GRIDSTRIDE_AT_a1d(T) GRIDSTRIDE_LAYER_##T(p.y), (T)p.x, 0, 0
#define GRIDSTRIDE_AT_a2d(T) GRIDSTRIDE_LAYER_##T(p.z), (T)p.x, (T)p.y, 0
#define GRIDSTRIDE_LAYER_float GRIDSTRIDE_LAYER
#define GRIDSTRIDE_LAYER_int

#define GRIDSTRIDE_READ(Image, geometry, suffix, T, type, kind, sampler, ...)                           \
  static __attribute__((overloadable)) T##4 gridstride_read##suffix(Image image, __VA_ARGS__) {         \
    const float4 at = (float4)(GRIDSTRIDE_AT_##geometry(float));                                        \
    T r, g, b, a;                                                                                       \
    __asm__ volatile("tex." #geometry ".v4." #type ".f32 {%0, %1, %2, %3}, [%4, %5, {%6, %7, %8, %9}];" \
                     : "=" kind(r), "=" kind(g), "=" kind(b), "=" kind(a)                               \
                     : "l"(image), "l"(sampler), "f"(at.x), "f"(at.y), "f"(at.z), "f"(at.w)             \
                     : "memory");                                                                       \
    return (T##4)(r, g, b, a);                                                                          \
  }

#define GRIDSTRIDE_WRITE(Image, geometry, suffix, T, type, kind, Point)                                      \
  static __attribute__((overloadable)) void gridstride_write##suffix(Image image, Point p, T##4 value) {     \
    const int4 at = (int4)(GRIDSTRIDE_AT_##geometry(int));                                                   \
    __asm__ volatile("sust.p." #geometry ".v4." #type ".trap [%0, {%1, %2, %3, %4}], {%5, %6, %7, %8};"      \
                     :                                                                                       \
                     : "l"(image), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), kind(value.x), kind(value.y), \
                       kind(value.z), kind(value.w)                                                          \
                     : "memory");                                                                            \
  }

#if __OPENCL_C_VERSION__ >= 200
#define GRIDSTRIDE_IF_READ_WRITE(...) __VA_ARGS__
#else
#define GRIDSTRIDE_IF_READ_WRITE(...)
#endif

#define GRIDSTRIDE_TEXELS(Image, geometry, n, ...)                                                 \
  GRIDSTRIDE_READ(read_only Image, geometry, __VA_ARGS__, sampler, sampler_t sampler, float##n p)  \
  GRIDSTRIDE_READ(read_only Image, geometry, __VA_ARGS__, sampler, sampler_t sampler, int##n p)    \
  GRIDSTRIDE_READ(read_only Image, geometry, __VA_ARGS__, 0UL, int##n p)                           \
  GRIDSTRIDE_WRITE(write_only Image, geometry, __VA_ARGS__, int##n)                                \
  GRIDSTRIDE_IF_READ_WRITE(GRIDSTRIDE_READ(read_write Image, geometry, __VA_ARGS__, 0UL, int##n p) \
                               GRIDSTRIDE_WRITE(read_write Image, geometry, __VA_ARGS__, int##n))

#define GRIDSTRIDE_QUERY(Image, name)                                       \
  static __attribute__((overloadable)) int gridstride_##name(Image image) { \
    int answer;                                                             \
    __asm__("txq." #name ".b32 %0, [%1];" : "=r"(answer) : "l"(image));     \
    return answer;                                                          \
  }

#define GRIDSTRIDE_QUERIES(Image, Size, ...)                                      \
  GRIDSTRIDE_QUERY(Image, width)                                                  \
  GRIDSTRIDE_QUERY(Image, height)                                                 \
  GRIDSTRIDE_QUERY(Image, depth)                                                  \
  GRIDSTRIDE_QUERY(Image, array_size)                                             \
  GRIDSTRIDE_QUERY(Image, channel_data_type)                                      \
  GRIDSTRIDE_QUERY(Image, channel_order)                                          \
  static __attribute__((overloadable)) Size gridstride_dim(Image image) {         \
    return (Size)(gridstride_width(image), gridstride_height(image) __VA_ARGS__); \
  }

#define GRIDSTRIDE_IMAGE(Image, geometry, n, ...)           \
  GRIDSTRIDE_TEXELS(Image, geometry, n, f, float, f32, "f") \
  GRIDSTRIDE_TEXELS(Image, geometry, n, i, int, s32, "r")   \
  GRIDSTRIDE_TEXELS(Image, geometry, n, ui, uint, u32, "r") \
  GRIDSTRIDE_QUERIES(read_only Image, __VA_ARGS__)          \
  GRIDSTRIDE_QUERIES(write_only Image, __VA_ARGS__)         \
  GRIDSTRIDE_IF_READ_WRITE(GRIDSTRIDE_QUERIES(read_write Image, __VA_ARGS__))

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

// clang-format off
GRIDSTRIDE_IMAGE(image1d_t, 1d, , int2, )
GRIDSTRIDE_IMAGE(image1d_buffer_t, 1d, , int2, )
GRIDSTRIDE_IMAGE(image1d_array_t, a1d, 2, int2, )
GRIDSTRIDE_IMAGE(image2d_t, 2d, 2, int2, )
GRIDSTRIDE_IMAGE(image2d_array_t, a2d, 4, int2, )
GRIDSTRIDE_IMAGE(image3d_t, 3d, 4, int4, , gridstride_depth(image), 0)
// clang-format on

// Names of their own let these be static, so that only those in use are compiled.
#define read_imagef gridstride_readf
#define read_imagei gridstride_readi
#define read_imageui gridstride_readui
#define write_imagef gridstride_writef
#define write_imagei gridstride_writei
#define write_imageui gridstride_writeui
#define get_image_width gridstride_width
#define get_image_height gridstride_height
#define get_image_depth gridstride_depth
#define get_image_array_size (size_t)gridstride_array_size
#define get_image_channel_data_type gridstride_channel_data_type
#define get_image_channel_order gridstride_channel_order
#define get_image_dim gridstride_dim

#ifndef __IMAGE_SUPPORT__
#define __IMAGE_SUPPORT__ 1
#endif
