"""
A process that loads the first CUDA device, through the driver's libcuda alone.

Usage: cuda_load.py MEMORY_MIB. When it is ready it prints how long a kernel takes, as a share of
what was asked. Each line of input is then a JSON list of pulses, and is answered with what was
really played.
"""
from __future__ import annotations

import ctypes
import json
import random
import signal
import sys
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import NamedTuple

MIB = 1 << 20
THREADS_PER_SM = 1024
MULTIPROCESSOR_COUNT = 16
UPLOAD_BYTES = 4 * MIB
# Random, so that the load cannot lock to the driver's sampling.
BURST_S = (0.005, 0.015)
# Short, so that the driver's 20 ms glimpse of PCIe holds several uploads.
UPLOADING_BURST_S = (0.002, 0.004)

# A chaotic map keeps the bits flipping, and so draws power.
WORK = "".join(f"    fma.rn.f32 x{i}, x{i}, x{i}, 0fBFF33333;\n" for i in range(4)) * 32

# Runs until it has had `ns` of the GPU. A long step of the timer is another process's turn.
PTX = f""".version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 ns, .param .u64 out) .maxntid {THREADS_PER_SM}, 1, 1
{{
    .reg .pred wants_more, goes_on;
    .reg .u32 thread;
    .reg .u64 wanted, had, before, now, step, address;
    .reg .f32 x0, x1, x2, x3;
    ld.param.u64 wanted, [ns];
    mov.u32 thread, %tid.x;
    cvt.rn.f32.u32 x0, thread;
    mul.f32 x0, x0, 0f3A800000;
    mul.f32 x1, x0, 0f3F400000;
    mul.f32 x2, x1, 0f3F400000;
    mul.f32 x3, x2, 0f3F400000;
    mov.u64 had, 0;
    mov.u64 before, %globaltimer;
AGAIN:
{WORK}
    mov.u64 now, %globaltimer;
    sub.u64 step, now, before;
    mov.u64 before, now;
    min.u64 step, step, 50000;
    add.u64 had, had, step;
    setp.lt.u64 wants_more, had, wanted;
    bar.red.and.pred goes_on, 0, wants_more;
    @goes_on bra AGAIN;
    add.f32 x0, x0, x1;
    add.f32 x2, x2, x3;
    add.f32 x0, x0, x2;
    ld.param.u64 address, [out];
    cvta.to.global.u64 address, address;
    st.global.f32 [address], x0;
    ret;
}}
"""

PROTOTYPES = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuModuleLoadData": [POINTER(c_void_p), c_void_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
}


class Pulse(NamedTuple):
    """`start_s` is on the monotonic clock; `share` is the part of the time that kernels run."""
    start_s: float
    duration_s: float
    share: float = 1
    uploads: bool = False


def wait_until(deadline_s: float) -> None:
    """Spins for the last millisecond, as a sleep may end late."""
    while (left_s := deadline_s - time.monotonic()) > 0:
        if left_s > 0.001:
            time.sleep(left_s - 0.001)


class Gpu:
    def __init__(self, memory_mib: int) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        for name, parameters in PROTOTYPES.items():
            getattr(self.library, name).argtypes = parameters
        device, context, module = c_int(), c_void_p(), c_void_p()
        self.sm_count, self.kernel, self.memory = c_int(), c_void_p(), c_uint64()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetAttribute", byref(self.sm_count), MULTIPROCESSOR_COUNT, device)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", byref(module), PTX.encode())
        self.call("cuModuleGetFunction", byref(self.kernel), module, b"spin")
        self.call("cuMemAlloc_v2", byref(self.memory), memory_mib * MIB)
        self.upload = ctypes.create_string_buffer(b"\x5a" * UPLOAD_BYTES)

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.library, name)(*arguments):
            text = c_char_p()
            self.library.cuGetErrorName(result, byref(text))
            sys.exit(f"{name} gave {result} {(text.value or b'').decode()}")

    def launch(self, duration_s: float, sm_share: float = 1) -> None:
        duration_ns = c_uint64(round(duration_s * 1e9))
        parameters = (c_void_p * 2)(ctypes.addressof(duration_ns), ctypes.addressof(self.memory))
        blocks = max(round(self.sm_count.value * sm_share), 1)
        self.call("cuLaunchKernel", self.kernel, blocks, 1, 1, THREADS_PER_SM, 1, 1, 0, None,
                  parameters, None)

    def spin(self, duration_s: float, sm_share: float = 1) -> None:
        self.launch(duration_s, sm_share)
        self.call("cuCtxSynchronize")

    def stretch(self) -> float:
        start_s = time.monotonic()
        self.spin(BURST_S[1])
        return (time.monotonic() - start_s) / BURST_S[1]

    def play(self, pulse: Pulse) -> Pulse:
        wait_until(pulse.start_s)
        start_s = time.monotonic()
        end_s = start_s + pulse.duration_s
        busy_s = 0.0
        while (left_s := end_s - time.monotonic()) > 0:
            burst_s = min(random.uniform(*UPLOADING_BURST_S if pulse.uploads else BURST_S), left_s)
            self.spin(burst_s)
            busy_s += burst_s
            if pulse.uploads:
                self.call("cuMemcpyHtoD_v2", self.memory, self.upload, UPLOAD_BYTES)
            wait_until(min(start_s + busy_s / pulse.share, end_s))
        duration_s = time.monotonic() - start_s
        return Pulse(start_s, duration_s, busy_s / duration_s, pulse.uploads)


def main() -> None:
    # Python acts on a signal between two calls, so no kernel is cut off.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    gpu = Gpu(int(sys.argv[1]))
    print(min(gpu.stretch() for _ in range(5)), flush=True)
    for line in sys.stdin:
        print(json.dumps([gpu.play(Pulse(*pulse)) for pulse in json.loads(line)]), flush=True)


if __name__ == "__main__":
    main()
