/*
 * Stands in for libcuda, with the prototypes of the real cuda.h. It refuses what the driver would
 * refuse, and a kernel sleeps for the time that it is given. ../cupti/stand_in_driver.c has the
 * rest.
 */
#include <cuda.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../cupti/stand_in.h"

/* Wider than 32 bits, so that a handle which was cut short is refused. */
#define HANDLE(number) (0x7f0000000000 + (number))
#define CONTEXT ((CUcontext)HANDLE(1))
#define MODULE ((CUmodule)HANDLE(2))
#define KERNEL ((CUfunction)HANDLE(3))
#define MEMORY ((CUdeviceptr)HANDLE(4))

enum {
    SM_COUNT = 132,
    CONCURRENT_KERNEL = 10
};
static bool is_initialised;
static CUcontext current;
static size_t allocated_bytes;
static int64_t busy_until_ns;
static uint32_t launch_count;

static CUresult require(bool condition)
{
    return is_initialised && condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    is_initialised = !flags && visible && strncmp(visible, getenv("STAND_IN_GPU"), 4) == 0;
    stand_in_start();
    return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_INVALID_VALUE";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = SM_COUNT;
    return require(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT && !device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = CONTEXT;
    return require(!device);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return require(context == CONTEXT);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = MODULE;
    return require(current && strstr(image, ".entry spin("));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    *function = KERNEL;
    return require(module == MODULE && strcmp(name, "spin") == 0);
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t size)
{
    *memory = MEMORY;
    allocated_bytes = size;
    return require(current && size);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    return require(to == MEMORY && size <= allocated_bytes && ((const char *)from)[size - 1]);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * 1000000000 + now.tv_nsec, length_ns = *(int64_t *)parameters[0];
    busy_until_ns = (now_ns > busy_until_ns ? now_ns : busy_until_ns) + length_ns;
    stand_in_call("cuLaunchKernel", ++launch_count);
    stand_in_add((struct stand_in_work){CONCURRENT_KERNEL, 0, launch_count,
                                        busy_until_ns - length_ns, busy_until_ns, "spin"});
    return require(function == KERNEL && grid_x && grid_x <= SM_COUNT && grid_y * grid_z == 1 &&
                   block_x == 1024 && block_y * block_z == 1 && !shared_bytes && !stream &&
                   length_ns < 20000000 && *(CUdeviceptr *)parameters[1] == MEMORY && !extra);
}

CUresult cuCtxSynchronize(void)
{
    struct timespec end = {busy_until_ns / 1000000000, busy_until_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    return require(current);
}
