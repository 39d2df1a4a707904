"""
Kernels that draw different power, each alone and then in a loop, in regions for `ergtop run`.

Usage: marked_load.py ALONE_S LOOP_S
"""
from __future__ import annotations

import sys
import time

import ergtop
from cuda_load import Gpu

# The length of each, and the share of the multiprocessors that it keeps busy. Their sum divides
# no period of a sensor, so that each reading cuts the loop at another place.
KERNELS = {"all": (0.0023, 1), "half": (0.0037, 0.5), "few": (0.0013, 0.05)}


def run_alone(gpu: Gpu, name: str, duration_s: float) -> None:
    end_s = time.monotonic() + duration_s
    while time.monotonic() < end_s:
        gpu.spin(*KERNELS[name])


def run_loop(gpu: Gpu, duration_s: float) -> None:
    end_s = time.monotonic() + duration_s
    while time.monotonic() < end_s:
        for name, kernel in KERNELS.items():
            with ergtop.region(name):
                gpu.spin(*kernel)


def main() -> None:
    alone_s, loop_s = map(float, sys.argv[1:])
    gpu = Gpu(64)
    for name in KERNELS if alone_s else []:
        run_alone(gpu, name, alone_s / 3)
        with ergtop.region(name):
            run_alone(gpu, name, alone_s)
    run_loop(gpu, loop_s)


if __name__ == "__main__":
    main()
