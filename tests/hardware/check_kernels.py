"""`ergtop run --kernels`, against a load that knows what it launched."""
from __future__ import annotations

from statistics import median

from findings import Findings, Skip
from machine import Machine, Sample

# The mean kernel of real timelines lasts from 13 to 101 us.
KERNEL_S = 25e-6
COUNT = 40_000
ROUNDS = 3
MOST_ADDED_TIME = 0.02
# A kernel ends once the GPU's timer has passed its length, so it cannot be much shorter.
LEAST_KERNEL_TIME = 0.9


def check_result(result: Sample, took_s: float, findings: Findings) -> None:
    losses = result.get("losses", [])
    if any("libcupti was not found" in loss for loss in losses):
        raise Skip("this hardware has no libcupti; name one in ERGTOP_CUPTI")
    rows = [row for row in result.get("regions", []) if row["kind"] == "kernel"]
    calls, time_s = (sum(row[key] for row in rows) for key in ("calls", "time_s"))
    findings.data.setdefault("kernels_s", []).append(time_s)
    findings.failures += [f"ergtop lost {loss}" for loss in losses]
    findings.expect(calls == COUNT, f"{calls:.0f} of {COUNT} kernels were reported")
    findings.expect(LEAST_KERNEL_TIME * COUNT * KERNEL_S <= time_s <= 1.01 * took_s,
                    f"the kernels have {time_s:.3f} s of the {took_s:.3f} s that the load took")
    findings.expect(all(row.get("energy_j") for row in rows), "the kernels have no energy")


def kernels(machine: Machine, findings: Findings) -> None:
    """Does --kernels see every kernel, and how much time does it add?"""
    plain_s, traced_s = findings.data["plain_s"], findings.data["traced_s"] = [], []
    for _ in range(ROUNDS):
        took_s, result = machine.trace_kernels(COUNT, KERNEL_S)
        check_result(result, took_s, findings)
        if findings.failures:
            return
        traced_s.append(took_s)
        plain_s.append(machine.time_kernels(COUNT, KERNEL_S))
    added = median(traced_s) / median(plain_s) - 1
    findings.answer = (f"all {COUNT} are there, and it adds {added:.1%}, or "
                       f"{1e6 * added * median(plain_s) / COUNT:.2f} us to each")
    findings.expect(added <= MOST_ADDED_TIME,
                    f"it adds {added:.1%} to the time, and the target is {MOST_ADDED_TIME:.0%}")
