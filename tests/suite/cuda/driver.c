/* Stands in for NVIDIA's driver. Its memory is the host's, and it runs no kernel. It aborts on a call
   that the real one would refuse for its context or its arguments. The function that FAIL names
   fails. With WITH_HEADER, the compiler holds each signature against cuda.h. */

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_HEADER
#include <cuda.h>
#else
typedef int CUuuid, CUresult, CUdevice, CUdevice_attribute;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream;
#endif

static __thread int contexts;
static char handle;

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static CUresult outcome(const char *name) { return getenv("FAIL") && !strcmp(getenv("FAIL"), name) ? 2 : 0; }
static CUresult in_context(const char *name) { return assert(contexts == 1), outcome(name); }

CUresult cuInit(unsigned flags) { return assert(!flags), outcome("cuInit"); }
CUresult cuDriverGetVersion(int *version) { return *version = setting("VERSION", 13000), 0; }
CUresult cuGetErrorString(CUresult code, const char **text) { return *text = "as asked", 0; }
/* NVRTC looks for a cache of the driver's. */
CUresult cuGetExportTable(const void **table, const CUuuid *name) { return 1; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, outcome("cuDeviceGet"); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return *value = attribute == 75 ? setting("MAJOR", 9) : 0, 0;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = (void *)&handle, 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return assert(context == (void *)&handle), contexts++, 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return contexts--, 0; }
CUresult cuCtxSynchronize(void) { return in_context(__func__); }
CUresult cuStreamSynchronize(CUstream stream) { return in_context(__func__); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  assert(!memcmp(image, "\177ELF", 4));
  return *module = (void *)&handle, in_context(__func__);
}
CUresult cuModuleUnload(CUmodule module) { return in_context(__func__); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return *function = (void *)module, in_context(__func__);
}
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra) {
  assert(function == (void *)&handle && grid_x > 0 && grid_y * grid_z * block_y * block_z == 1);
  assert(block_x == 256 && shared_bytes <= 48 << 10 && parameters[0] && !extra);
  return fputs("launch\n", stderr), in_context(__func__);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  assert(bytes > 0);
  return *address = (CUdeviceptr)calloc(bytes, 1), in_context("cuMemAlloc");
}
CUresult cuMemFree_v2(CUdeviceptr address) { return free((void *)address), in_context(__func__); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
  return memset((void *)to, byte, bytes), in_context(__func__);
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return memcpy((void *)to, from, bytes), in_context(__func__);
}
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return memcpy(to, (void *)from, bytes), in_context(__func__);
}
