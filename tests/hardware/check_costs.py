"""What NVML's calls cost, and what a sample costs beside nvidia-smi."""
from __future__ import annotations

import ctypes
import re
import struct
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable

import nvml
from cuda_load import Pulse
from findings import Findings
from machine import Machine

DECLARATIONS = Path(__file__).resolve().parents[2] / "src/sources/nvidia"
REPEATS = 15
BLOCKING_MS = 20
KNOWN_TO_BLOCK = {"nvmlDeviceGetPcieThroughput"}
MOST_SAMPLE_MS = 50
XID_EVENTS = 0x8
SMI_QUERY = ["--format=csv", "--query-gpu=utilization.gpu,utilization.memory,memory.used,"
             "clocks.sm,clocks.mem,pstate,temperature.gpu,power.draw"]

# How an argument begins. Any other pointer is to a count of entries, or to room for a result.
FIRST_BYTES = {
    "struct nv_memory_v2 *": struct.pack("I", 0x02000028),
    "struct nv_temperature *": struct.pack("I", 0x0100000C),
    "struct nv_margin *": struct.pack("I", 0x01000008),
    "struct nv_fan_speed *": struct.pack("I", 0x0100000C),
    "struct nv_gpm_support *": struct.pack("I", 1),
}


def declared_queries() -> dict[str, list[str]]:
    """The parameters of each call that ergtop makes to read from a GPU."""
    text = (DECLARATIONS / "nvml_functions.def").read_text()
    rows = re.findall(r"^NV_FUNCTION\((\w+(?:Get|Query|Wait)\w*),([^)]*)\)", text, flags=re.M)
    queries = {name: [" ".join(word.split()) for word in rest.split(",")] for name, rest in rows}
    return {name: parameters for name, parameters in queries.items()
            if parameters[0] in ("nvml_device", "nvml_event_set") and "void *" not in parameters
            and name != "nvmlDeviceGetFieldValues"}


class Arguments:
    """Makes valid arguments from their types."""

    def __init__(self, gpu: nvml.Nvml) -> None:
        events, sample = ctypes.c_void_p(), ctypes.c_void_p()
        if not gpu.attempt("nvmlEventSetCreate", ctypes.byref(events)):
            gpu.attempt("nvmlDeviceRegisterEvents", gpu.device, ctypes.c_uint64(XID_EVENTS), events)
        gpu.attempt("nvmlGpmSampleAlloc", ctypes.byref(sample))
        self.entries = ctypes.create_string_buffer(64 * nvml.ROOM)
        self.values = {"nvml_device": gpu.device, "nvml_event_set": events, "int": 0, "unsigned": 0,
                       "nvml_gpm_sample": sample, "unsigned long long": ctypes.c_uint64(0)}
        self.first_bytes = {**FIRST_BYTES, "struct nv_processes_utilization *": struct.pack(
            "IIQP", 0x01000018, nvml.ROOM, 0, ctypes.addressof(self.entries))}

    def make(self, parameters: list[str]) -> list[object]:
        arguments = [self.values[kind] if kind in self.values else ctypes.create_string_buffer(
            self.first_bytes.get(kind, struct.pack("I", nvml.ROOM)), len(self.entries))
            for kind in parameters]
        return [*arguments[:-1], 96] if "char *" in parameters else arguments


def call_latency(machine: Machine, findings: Findings) -> None:
    """How long does each NVML call take?"""
    gpu = machine.nvml
    fields = re.findall(r"NV_(FI_\w+) = (\d+)", (DECLARATIONS / "nvml_abi.h").read_text())
    calls = findings.data["result_median_ms_most_ms"] = {}

    def measure(name: str, function: str, make: Callable[[], list[object]]) -> None:
        times_ms = [machine.time_s(partial(gpu.attempt, function, *make())) * 1e3
                    for _ in range(REPEATS)]
        calls[name] = [gpu.attempt(function, *make()), median(times_ms), max(times_ms)]
        findings.expect(median(times_ms) < BLOCKING_MS or name in KNOWN_TO_BLOCK,
                        f"{name} blocks for {median(times_ms):.0f} ms")

    with machine.load() as load:
        load.play([Pulse(machine.now_s(), 1000)])
        machine.sleep(1)
        arguments = Arguments(gpu)
        for name, parameters in declared_queries().items():
            measure(name, name, partial(arguments.make, parameters))
        for name, number in fields:
            entry = nvml.FIELD.pack(int(number), 0, 0, 0, 0, 0, b"")
            measure(name, "nvmlDeviceGetFieldValues",
                    lambda: [gpu.device, 1, ctypes.create_string_buffer(entry)])
    slowest = sorted(set(calls) - KNOWN_TO_BLOCK, key=lambda name: (-calls[name][1], name))[:3]
    findings.answer = "the slowest: " + ", ".join(f"{name} {calls[name][1]:.1f} ms"
                                                  for name in slowest)


def cost_of(machine: Machine, action: Callable[[], object], count: int) -> dict[str, float]:
    start_s = machine.cpu_s()
    times_ms = []
    for _ in range(count):
        machine.sleep(1)
        times_ms.append(machine.time_s(action) * 1e3)
    return {"median_ms": median(times_ms), "most_ms": max(times_ms),
            "cpu_ms": (machine.cpu_s() - start_s) / count * 1e3}


def sample_time(machine: Machine, findings: Findings) -> None:
    """How long does a sample take, beside nvidia-smi?"""
    with machine.load() as load:
        load.play([Pulse(machine.now_s(), 1000)])
        with machine.sampler() as sample:
            ours = findings.data["ergtop"] = cost_of(machine, sample, 11)
        findings.expect(ours["median_ms"] < MOST_SAMPLE_MS,
                        f"a sample takes {ours['median_ms']:.0f} ms")
        theirs = findings.data["nvidia-smi"] = cost_of(machine, partial(machine.smi, *SMI_QUERY), 5)
    findings.answer = (f"{ours['median_ms']:.1f} ms, {ours['cpu_ms']:.1f} of CPU; one run of "
                       f"nvidia-smi {theirs['median_ms']:.1f} ms, {theirs['cpu_ms']:.1f} of CPU")
