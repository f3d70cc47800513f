// What a program sees when nvcc compiles its device code on Linux. These only settle its `#if` lines.

#define __cplusplus 201703L
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDA_ARCH__ 800
#define __CUDACC_VER_MAJOR__ 12
#define CUDART_VERSION 12000
#define __linux__ 1
#define __LP64__ 1
