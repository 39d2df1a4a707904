"""Every field of `ergtop pipe` beside nvidia-smi, on an idle GPU and on a loaded one."""
from __future__ import annotations

import re
import subprocess
from functools import partial
from statistics import median_low
from typing import Any

import smi
from cuda_load import Pulse
from findings import Findings
from machine import Machine, Sample
from smi import MIB, Fields

SETTLING_S = 6
READINGS = 8

# The two read at different instants. A pattern of keys, and how far ergtop's median may lie outside
# nvidia-smi's range: by an amount, plus a share. Any other key must be equal.
TOLERANCES = [
    (r"client\..*_ratio.*", 0.15, 0),
    (r".*_ratio.*", 0.05, 0),
    (r"pcie_traffic_bytes_per_s\..*", 20 * MIB, 0.4),
    (r".*_bytes\.vram", MIB, 0),
    (r"frequency_hz\..*", 0, 0.02),
    (r"(domain_)?power_w.*|energy_j", 2, 0.05),
    (r"temperature_c\..*", 1, 0),
]

# Keys that ergtop derives, or that stand for what nvidia-smi gives under another key.
SAME_AS = {"energy_j": "power_w", "domain_power_w.board": "power_w"}

# Keys that nvidia-smi has no word for. One that is neither here nor compared fails the check.
WITHOUT_COUNTERPART = re.compile(r"""(mig\d+\.\d+\.)?(
      kind | driver | state | form | nodes | vendor | board_maker | pci_revision | sriov_.*
    | .*_method | energy_domains | in_total | unmeasured_s | warnings | client_load_works
    | unattributed_busy_ratio | memory_is_shared | memory_.*\.system | xid_.* | fan_rpm\..*
    | (idle|unattributed|other)_(power_w|energy_j)
    | gpu_held_s | held_idle_s | (held|unheld|wasted)_energy_j
    | energy_adjustment_j | driver_calls | driver_time_s
    | fan_ratio\.fan[1-9] | nvlink_traffic_bytes_per_s\..* )
    | mig\d+\.\d+\..*
    | client\.( host_pid | name | command_line | user | uid | cpu_ratio | run_time_s | busy_s
              | parent_(pid|name) | ancestors | job.* | pod.* | container.*
              | (cpu_)?(power_w|energy_j) | gpu_held_s | (held|wasted)_energy_j
              | mean_busy_ratio | .*uncertainty_ratio | memory_.*\.system )""", re.X)

# Keys that nvidia-smi gives on some boards and drivers only, or as a dash when they are 0.
SOMETIMES_COMPARED = {*smi.NUMBERS, *smi.ECC_SUMS, *smi.PMON_COLUMNS, *smi.GPM_COLUMNS,
                      *smi.REMAPPED_ROWS, "nvlink_links", "client.lifetime_busy_ratio",
                      "client.memory_peak_bytes.vram"}


def flatten(values: Sample, prefix: str = "") -> Fields:
    fields = {}
    for key, value in values.items():
        if isinstance(value, dict):
            fields.update(flatten(value, f"{prefix}{key}."))
        elif key == "throttle":
            fields.update({f"{prefix}throttle.{reason}": int(reason in value)
                           for reason in [*smi.THROTTLE_REASONS, *value]})
        elif key != "clients":
            fields[prefix + key] = sorted(value) if isinstance(value, list) else value
    return fields


def ergtop_fields(sample: Sample, gpu: Sample, pid: int) -> Fields:
    """Of the GPU, its MIG slices and our own process."""
    fields = flatten(gpu)
    slices = [device for device in sample["devices"] if device.get("part_of") == gpu["id"]]
    for device in slices:
        fields.update(flatten(device, device["id"].rpartition("/")[2] + "."))
    for device in [gpu, *slices]:
        for client in device.get("clients", []):
            if client.get("pid") == pid:
                fields.update(flatten(client, "client."))
    return fields


def read_ergtop(machine: Machine, samples: list[Sample], pid: int) -> list[Fields]:
    lines = [ergtop_fields(*pair, pid) for pair in zip(samples, machine.gpu_in(samples))]
    # A total has no counterpart, but its slope has.
    totals = [(sample["monotonic_s"], line.pop("energy_j"))
              for sample, line in zip(samples, lines) if "energy_j" in line]
    if len(totals) > 1:
        (first_s, first_j), (last_s, last_j) = totals[0], totals[-1]
        lines.append({"energy_j": (last_j - first_j) / (last_s - first_s)})
    return lines


def read_smi(machine: Machine, pid: int, findings: Findings) -> list[Fields]:
    readings = []
    for _ in range(READINGS):
        machine.sleep(0.7)
        readings.append(smi.query_fields(machine.smi("-q"), pid))
    for arguments, parse in [
            (["nvlink", "-s"], smi.nvlink_fields),
            (["pmon", "-c", "4"], partial(smi.monitor_fields, columns=smi.PMON_COLUMNS, pid=pid)),
            (["dmon", "-c", "3", f"--gpm-metrics={smi.GPM_METRICS}"],
             partial(smi.monitor_fields, columns=smi.GPM_COLUMNS)),
            ([f"--query-accounted-apps={smi.ACCOUNTING_QUERY}", "--format=csv,noheader"],
             partial(smi.accounting_fields, pid=pid))]:
        try:
            readings.append(parse(machine.smi(*arguments)))
        except subprocess.SubprocessError as error:
            findings.data.setdefault("refused", {})[arguments[0]] = str(error.output)[:200]
    return [*readings, {"index": machine.nvml.index}]


def by_key(readings: list[Fields]) -> dict[str, list[Any]]:
    """The values that are known, under every key that was met."""
    return {key: [reading[key] for reading in readings if reading.get(key) is not None]
            for key in sorted({key for reading in readings for key in reading})}


def agrees(key: str, ours: Any, theirs: list[Any]) -> bool:
    for pattern, amount, share in TOLERANCES:
        if re.fullmatch(pattern, key):
            return min(theirs) * (1 - share) - amount <= ours <= max(theirs) * (1 + share) + amount
    return ours in theirs


def compare(our_lines: list[Fields], their_readings: list[Fields], phase: str,
            findings: Findings) -> int:
    """Gives the number of fields that both have."""
    our_values, their_values = by_key(our_lines), by_key(their_readings)
    their_values.update({key: their_values[other] for key, other in SAME_AS.items()
                         if other in their_values and key in {*our_values, "energy_j"}})
    # Under MIG nvidia-smi has the load from GPM alone.
    if not their_values.get("busy_ratio") and "activity_ratio.graphics" in our_values:
        their_values.pop("busy_ratio", None)
        if "activity_ratio.graphics" in their_values:
            their_values["busy_ratio"] = their_values["activity_ratio.graphics"]
    table = findings.data.setdefault("ergtop_least_most", {})[phase] = {}
    for key, theirs in their_values.items():
        ours = median_low(our_values[key]) if key in our_values else None
        if theirs or ours is not None:
            table[key] = [ours, min(theirs, default=None), max(theirs, default=None)]
            values = "ergtop {}, nvidia-smi {} to {}".format(*table[key])
            findings.expect(bool(theirs) and ours is not None and agrees(key, ours, theirs),
                            f"{phase}, {key}: {values}")
    only_ours = [key for key in our_values if key not in their_values]
    findings.data.setdefault("not_in_nvidia_smi", {})[phase] = only_ours
    for key in only_ours:
        findings.expect(key in SOMETIMES_COMPARED or bool(WITHOUT_COUNTERPART.fullmatch(key)),
                        f"{phase}, {key}: ergtop has it, and nothing to compare it with")
    for warning in {word for words in our_values.get("warnings", []) for word in words}:
        findings.failures.append(f"{phase}: ergtop warned of {warning}")
    return len(table)


def fields(machine: Machine, findings: Findings) -> None:
    """Does every field agree with nvidia-smi?"""
    counts = []
    # Each phase has a process of its own, whose lifetime load is then steady.
    for phase, share in ("idle", 0), ("loaded", 0.7):
        with machine.load() as load:
            load.play([Pulse(machine.now_s(), 1000, share, uploads=True)] if share else [])
            with machine.pipe(1) as samples:
                machine.sleep(SETTLING_S)
                settled_count = len(samples)
                readings = read_smi(machine, load.pid, findings)
                lines = read_ergtop(machine, samples[settled_count:], load.pid)
        counts.append(f"{compare(lines, readings, phase, findings)} fields {phase}")
        findings.answer = "compared " + " and ".join(counts)
