/* A stand-in for libcuda.so.1, so that the real Numba compiles, loads and launches kernels where there is no GPU.
 * Device memory is host memory, and a launch does nothing. STAND_IN_CAPABILITY gives the compute capability, as 72. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUCCEEDS(name) int name() { return 0; }
#define GIVES(name, type, value) int name(type *result) { *result = (type)(value); return 0; }
#define COPIES(name) int name(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
#define ALLOCATES(name) int name(void **result, size_t size) { *result = calloc(size, 1); return *result ? 0 : 2; }

typedef void *handle;
static __thread handle current;
static const char *linked;

static int capability(void) { return atoi(getenv("STAND_IN_CAPABILITY")); }

SUCCEEDS(cuInit) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeHost) SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuLinkDestroy) SUCCEEDS(cuDevicePrimaryCtxRelease) SUCCEEDS(cuIpcOpenMemHandle_v2) SUCCEEDS(anything_else)
GIVES(cuDeviceGetCount, int, 1) GIVES(cuDeviceGet, int, 0) GIVES(cuCtxGetDevice, int, 0)
GIVES(cuDriverGetVersion, int, capability() == 72 ? 11040 : 13000) GIVES(cuFuncGetAttribute, int, 0)
GIVES(cuDevicePrimaryCtxRetain, handle, 8) GIVES(cuCtxGetCurrent, handle, current) GIVES(cuStreamCreate, handle, 16)
GIVES(cuStreamCreateWithPriority, handle, 16) GIVES(cuModuleLoadDataEx, handle, malloc(1))
GIVES(cuModuleGetFunction, handle, 8)
GIVES(cuLibraryLoadData, handle, malloc(1))
GIVES(cuLibraryGetKernel, handle, 8) GIVES(cuKernelGetFunction, handle, 8)
COPIES(cuMemcpyHtoD_v2) COPIES(cuMemcpyDtoH_v2) COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2)
ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemHostAlloc)

int cuCtxPushCurrent_v2(handle context) { current = context; return 0; }
int cuCtxSetCurrent(handle context) { current = context; return 0; }
int cuCtxPopCurrent_v2(handle *context) { *context = current; current = NULL; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceGetUuid(char *uuid) { memset(uuid, 1, 16); return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = *total = 1ul << 33; return 0; }
int cuMemHostGetDevicePointer_v2(handle *result, handle host) { *result = host; return 0; }
int cuPointerGetAttribute(handle *result, int attribute, handle address) { *result = address; return 0; }
int cuLinkCreate_v2(int count, void *keys, void *values, handle *state) { *state = (handle)8; return 0; }
int cuLinkAddData_v2(handle state, int kind, const char *code) { linked = strdup(code); return 0; }
int cuLinkComplete(handle state, const char **code, size_t *size) { *code = linked; *size = strlen(linked); return 0; }

int cuDeviceGetAttribute(int *result, int attribute) {
    enum { INTEGRATED = 18, MAJOR = 75, MINOR = 76 };
    *result = attribute == MAJOR ? capability() / 10 : attribute == MINOR ? capability() % 10
            : attribute == INTEGRATED ? capability() != 90 : 1;
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **result, int version, unsigned long flags, int *status) {
    char versioned[128];
    void *self = dlopen("libcuda.so.1", RTLD_NOW);
    snprintf(versioned, sizeof versioned, "%s_v2", name);
    *result = dlsym(self, versioned) ?: dlsym(self, name) ?: (void *)anything_else;
    if (status) *status = 0;
    return 0;
}
