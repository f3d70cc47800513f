// What every OpenCL kernel of the library starts from.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// OpenCL has no device addresses, so an array arrives as a buffer and a byte offset.
#define ARRAY(name) global char *name##_buffer, long name##_offset
#define ELEMENTS(type, name) ((global type*)(name##_buffer + name##_offset))
