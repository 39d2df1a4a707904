"""
Queues short kernels as a framework does, and prints the seconds that they took.

Usage: kernel_load.py COUNT KERNEL_S
"""
from __future__ import annotations

import sys
import time

from cuda_load import Gpu

KERNELS_PER_STEP = 1000


def main() -> None:
    count, kernel_s = int(sys.argv[1]), float(sys.argv[2])
    gpu = Gpu(64)
    gpu.spin(kernel_s)
    start_s = time.monotonic()
    for done in range(1, count):
        gpu.launch(kernel_s)
        if done % KERNELS_PER_STEP == 0:
            gpu.call("cuCtxSynchronize")
    gpu.call("cuCtxSynchronize")
    print(time.monotonic() - start_s, flush=True)


if __name__ == "__main__":
    main()
