"""Stands in for the hardware check's machine. Minutes on its clock take a fraction of a second."""
import ctypes
import heapq
import itertools
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_int, c_void_p
from functools import cache, partial
from pathlib import Path

import simulated_smi
from cuda_load import Pulse
from machine import Machine, Sample
from nvml import Nvml

PIDS_OF_THE_HOST = 1
BRIDGE = ctypes.CDLL(os.environ["ERGTOP_BRIDGE"])
for function_name, result, *parameters in [
        ("bridge_open", c_void_p, c_char_p),
        ("bridge_function", c_void_p, c_void_p, c_char_p),
        ("bridge_now_s", c_double, c_void_p),
        ("bridge_wall_s", c_double, c_void_p),
        ("bridge_wait_until", None, c_void_p, c_double),
        ("bridge_erase_on_read", None, c_void_p, c_double),
        ("bridge_move_to_container", None, c_void_p, c_int),
        ("bridge_spawn", c_int, c_void_p, c_double),
        ("bridge_set_load", None, c_void_p, c_int, c_double),
        ("bridge_exit", None, c_void_p, c_int),
        ("bridge_start_sampler", c_void_p, c_void_p, c_double),
        ("bridge_sample", c_char_p, c_void_p),
        ("sampler_free", None, c_void_p)]:
    getattr(BRIDGE, function_name).restype = result
    getattr(BRIDGE, function_name).argtypes = parameters


class SimulatedLoad:
    stretch = 1.0

    def __init__(self, machine: "SimulatedMachine", pid: int) -> None:
        self.machine, self.pid = machine, pid
        self.pulses: list[Pulse] = []

    def play(self, pulses: list[Pulse]) -> None:
        self.pulses = pulses
        for pulse in pulses:
            # A pulse ends before the next one starts, in spite of rounding.
            end_s = pulse.start_s + pulse.duration_s - 1e-6
            for time_s, share in (pulse.start_s, pulse.share), (end_s, 0):
                self.machine.at(time_s, partial(BRIDGE.bridge_set_load, self.machine.sim, self.pid,
                                                share))

    def finish(self) -> list[Pulse]:
        for pulse in self.pulses:
            self.machine.sleep_until(pulse.start_s + pulse.duration_s)
        return self.pulses


class SimulatedMachine(Machine):
    """Only the newest one may be used, as NVML has calls without a handle."""

    def __init__(self, name: str = "nvidia-h100") -> None:
        self.sim = BRIDGE.bridge_open(name.encode())
        self.events: list[tuple[float, int, Callable[[], object]]] = []
        self.event_numbers = itertools.count()
        self.edit_gpu: Callable[[Sample], object] = lambda gpu: None
        self.edit_kernel: Callable[[Sample], object] = lambda region: None
        self.kernels_w = {"gemm": 380, "fft": 300, "spmv": 210, "axpy": 150, "halo_wait": 70}
        self.traced_result: Sample = {}
        self.tracing_stretch = 1.01
        super().__init__(Path(), Nvml(cache(self.find), 0))

    def find(self, name: str) -> Callable[..., int] | None:
        address = BRIDGE.bridge_function(self.sim, name.encode())
        return ctypes.CFUNCTYPE(c_int)(address) if address else None

    def now_s(self) -> float:
        return BRIDGE.bridge_now_s(self.sim)

    def wall_s(self) -> float:
        return BRIDGE.bridge_wall_s(self.sim)

    def at(self, time_s: float, action: Callable[[], object]) -> None:
        heapq.heappush(self.events, (time_s, next(self.event_numbers), action))

    def every(self, period_s: float, action: Callable[[], object],
              goes_on: Callable[[], bool] = lambda: True) -> None:
        def act() -> None:
            if goes_on():
                self.every(period_s, action, goes_on)
                action()
        self.at(self.now_s() + period_s, act)

    def sleep_until(self, deadline_s: float) -> None:
        while self.events and self.events[0][0] <= deadline_s:
            time_s, _, action = heapq.heappop(self.events)
            BRIDGE.bridge_wait_until(self.sim, time_s)
            action()
        BRIDGE.bridge_wait_until(self.sim, deadline_s)

    def smi(self, *arguments: str) -> str:
        if arguments[0] in ("-q", "--format=csv"):
            return simulated_smi.query(self.nvml)
        if arguments[0] == "nvlink":
            return simulated_smi.nvlink(self.nvml)
        if arguments[0] == "pmon":
            self.sleep(4)
            return simulated_smi.pmon(self.nvml, round((self.wall_s() - 4) * 1e6))
        raise subprocess.CalledProcessError(2, "nvidia-smi", "Not supported")

    @contextmanager
    def load(self, memory_mib: int = 256) -> Iterator[SimulatedLoad]:
        pid = BRIDGE.bridge_spawn(self.sim, memory_mib)
        yield SimulatedLoad(self, pid)
        BRIDGE.bridge_exit(self.sim, pid)

    def can_make_container(self) -> bool:
        return True

    @contextmanager
    def measured_load(self, in_container: bool) -> Iterator[tuple[SimulatedLoad, Sample]]:
        """The figures are those of the load's client in `pipe`, which are worked out alike."""
        if in_container:
            BRIDGE.bridge_move_to_container(self.sim, PIDS_OF_THE_HOST)
        result: Sample = {}
        with self.pipe(0.25) as samples:
            self.sleep(0.5)
            earlier = self.gpu_in(samples[-1:])[0]["clients"]
            with self.load() as load:
                yield load, result
            gpu = self.gpu_in(samples[-1:])[0]
        result.update(energy_j=gpu["energy_j"])
        for client in gpu["clients"][len(earlier):]:
            if "energy_j" in client:
                result.update(command_energy_j=client["energy_j"])

    def run_marked(self, alone_s: float, loop_s: float, *options: str) -> Sample:
        """In the loop, stored figures. Alone, the kernels draw what the simulator says."""
        self.sleep(4 * alone_s + loop_s)
        stored = Path(__file__).parents[1] / "fixtures/kernels-result.json"
        result = json.loads(stored.read_text())
        result["regions"] = [each for each in result["regions"] if each["name"] in self.kernels_w]
        for region in result["regions"]:
            if alone_s:
                region["mean_power_w"] = self.kernels_w[region["name"]]
            else:
                self.edit_kernel(region)
        return result

    def time_kernels(self, count: int, kernel_s: float) -> float:
        return self.time_s(lambda: self.sleep(1.1 * count * kernel_s))

    def trace_kernels(self, count: int, kernel_s: float, *options: str) -> tuple[float, Sample]:
        """test_cuda_load.py has the real load under the real plug-in."""
        took_s = self.time_kernels(count, kernel_s) * self.tracing_stretch
        self.sleep(2)
        row = {"kind": "kernel", "calls": count, "time_s": count * kernel_s, "energy_j": 300}
        return took_s, {"regions": [row], **self.traced_result}

    @contextmanager
    def sampler(self, interval_s: float = 1) -> Iterator[Callable[[], Sample]]:
        sampler = BRIDGE.bridge_start_sampler(self.sim, interval_s)
        assert sampler

        def take_sample() -> Sample:
            sample = json.loads(BRIDGE.bridge_sample(sampler))
            self.edit_gpu(sample["devices"][0])
            return sample
        yield take_sample
        BRIDGE.sampler_free(sampler)

    @contextmanager
    def pipe(self, interval_s: float, *options: str) -> Iterator[list[Sample]]:
        samples: list[Sample] = []
        is_open = True
        with self.sampler(interval_s) as take_sample:
            self.every(interval_s, lambda: samples.append(take_sample()), lambda: is_open)
            self.sleep(interval_s)
            yield samples
            is_open = False
