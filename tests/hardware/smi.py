"""Reads nvidia-smi's output, and gives it in ergtop's keys and units. None stands for N/A."""
from __future__ import annotations

import re
from statistics import median
from typing import Any, Dict

Fields = Dict[str, Any]
MIB = 1 << 20
TRANSFERS_PER_S = {1: 2.5e9, 2: 5e9, 3: 8e9, 4: 16e9, 5: 32e9, 6: 64e9}
CLOCKS = {"graphics": "Graphics", "sm": "SM", "memory": "Memory", "video": "Video"}
POWER = "(GPU )?Power Readings"

# Paths in `nvidia-smi -q` are patterns, as drivers differ in their words.
NUMBERS = {
    "busy_ratio": ("Utilization/GPU", 0.01),
    "memory_busy_ratio": ("Utilization/Memory", 0.01),
    "engine_busy_ratio.sm": ("Utilization/GPU", 0.01),
    "engine_busy_ratio.enc": ("Utilization/Encoder", 0.01),
    "engine_busy_ratio.dec": ("Utilization/Decoder", 0.01),
    "memory_total_bytes.vram": ("FB Memory Usage/Total", MIB),
    "memory_reserved_bytes.vram": ("FB Memory Usage/Reserved", MIB),
    "memory_used_bytes.vram": ("FB Memory Usage/Used", MIB),
    **{f"frequency_hz.{key}": (f"Clocks/{word}", 1e6) for key, word in CLOCKS.items()},
    **{f"frequency_max_hz.{key}": (f"Max Clocks/{word}", 1e6) for key, word in CLOCKS.items()},
    "performance_state": ("Performance State", 1),
    "power_w": (f"{POWER}/(Average |Instantaneous )?Power Draw", 1),
    "domain_power_w.memory": ("GPU Memory Power Readings/(Average )?Power Draw", 1),
    "domain_power_w.module": ("Module Power Readings/(Average )?Power Draw", 1),
    "power_limit_w": (f"{POWER}/(.*/)?(Current|Enforced) Power Limit", 1),
    "temperature_c.gpu": ("Temperature/GPU Current Temp", 1),
    "temperature_c.memory": ("Temperature/Memory Current Temp", 1),
    "temperature_critical_c.gpu": ("Temperature/GPU Slowdown Temp", 1),
    "fan_ratio.fan0": ("Fan Speed", 0.01),
    "pcie_lanes": ("PCI/GPU Link Info/Link Width/Current", 1),
    "pcie_max_lanes": ("PCI/GPU Link Info/Link Width/Max", 1),
    "pcie_transfers_per_s": ("PCI/GPU Link Info/PCIe Generation/Current", 1),
    "pcie_max_transfers_per_s": ("PCI/GPU Link Info/PCIe Generation/Max", 1),
    "pcie_replays": ("PCI/Replays Since Reset", 1),
    "pcie_traffic_bytes_per_s.tx": ("PCI/Tx Throughput", 1024),
    "pcie_traffic_bytes_per_s.rx": ("PCI/Rx Throughput", 1024),
}
ECC_SUMS = {
    f"ecc_errors.{prefix}{kind}": f"ECC Errors/{span}/(.RAM {word}.*|{bits} Bit */Total)"
    for prefix, span in [("", "Volatile"), ("lifetime_", "Aggregate")]
    for kind, word, bits in [("corrected", "Correctable", "Single"),
                             ("uncorrected", "Uncorrectable", "Double")]}
REMAPPED_ROWS = {
    f"remapped_rows.{name}": f"Remapped Rows/{words}"
    for name, words in [("correctable", "Correctable Error"), ("pending", "Pending"),
                        ("uncorrectable", "Uncorrectable Error"),
                        ("failed", "Remapping Failure Occurred")]}
THROTTLE_REASONS = {
    "application_clocks": "Applications Clocks Setting", "sw_power_cap": "SW Power Cap",
    "hw_slowdown": "HW Slowdown", "hw_thermal": "HW Slowdown/HW Thermal Slowdown",
    "hw_power_brake": "HW Slowdown/HW Power Brake Slowdown", "sync_boost": "Sync Boost",
    "sw_thermal": "SW Thermal Slowdown", "display_clock": "Display Clock Setting"}
CLIENT_TYPES = {"C": "compute", "G": "graphics", "M": "mps"}

PMON_COLUMNS = {"client.busy_ratio": "sm", "client.engine_busy_ratio.sm": "sm",
                "client.memory_busy_ratio": "mem", "client.engine_busy_ratio.enc": "enc",
                "client.engine_busy_ratio.dec": "dec"}
GPM_METRICS = "1,2,3,5,10"
GPM_COLUMNS = {"activity_ratio.graphics": "gract", "activity_ratio.sm": "smutil",
               "activity_ratio.occupancy": "smocc", "activity_ratio.tensor": "mmaact",
               "activity_ratio.dram": "dram"}
ACCOUNTING_QUERY = "pid,gpu_utilization,max_memory_usage"


def number_in(text: str, scale: float = 1) -> float | None:
    match = re.fullmatch(r"P?(-?[\d.]+)(x| \S+)?", text)
    return float(match[1]) * scale if match else None


class Query:
    """The lines of `nvidia-smi -q` for one GPU, by path."""

    def __init__(self, text: str) -> None:
        self.lines: list[tuple[str, str]] = []
        parents: list[tuple[int, str]] = []
        for line in filter(str.strip, text.splitlines()):
            indent = len(line) - len(line.lstrip())
            label, _, value = line.partition(" : ")
            parents = [parent for parent in parents if 0 < parent[0] < indent]
            parents.append((indent, label.strip()))
            self.lines.append(("/".join(label for _, label in parents), value.strip()))

    def texts(self, pattern: str) -> list[str]:
        return [value for path, value in self.lines if re.fullmatch(pattern, path, flags=re.I)]

    def numbers(self, pattern: str, scale: float = 1) -> list[float]:
        numbers = [number_in(text, scale) for text in self.texts(pattern)]
        return [number for number in numbers if number is not None]


def identity_fields(query: Query) -> Fields:
    paths = {"name": "Product Name", "uuid": "GPU UUID", "driver_version": "(Driver|KMD) Version",
             "id": "PCI/Bus Id", "accounting": "Accounting Mode"}
    fields = {key: texts[-1] for key, path in paths.items() if (texts := query.texts(path))}
    if len(fields) < len(paths):
        raise ValueError(f"nvidia-smi -q gave no {', '.join(sorted(set(paths) - set(fields)))}")
    fields["id"] = fields["id"].lower()[-len("0000:00:00.0"):]
    fields["accounting"] = {"Enabled": True, "Disabled": False}.get(fields["accounting"])
    for prefix, path in ("pci", "PCI/Device Id"), ("pci_subsystem", "PCI/Sub System Id"):
        for text in query.texts(path):
            fields[f"{prefix}_device_id"] = text[2:6].lower()
            fields[f"{prefix}_vendor_id"] = text[6:].lower()
    return fields


def slice_fields(query: Query) -> Fields:
    fields = {}
    memory = "(Shared )?FB Memory Usage"
    paths = ["GPU Instance ID", "Compute Instance ID", f"{memory}/Total", f"{memory}/Used"]
    columns = [query.texts(f"MIG Device/{path}") for path in paths]
    for gpu_instance, compute_instance, total, used in zip(*columns):
        name = f"mig{gpu_instance}.{compute_instance}"
        fields[f"{name}.memory_total_bytes.vram"] = number_in(total, MIB)
        fields[f"{name}.memory_used_bytes.vram"] = number_in(used, MIB)
    return fields


def client_fields(query: Query, pid: int) -> Fields:
    columns = [query.texts(f"Processes/Process ID{path}")
               for path in ("", "/Type", "/Used GPU Memory")]
    for listed_pid, types, memory in zip(*columns):
        if int(listed_pid) == pid:
            return {"client.pid": pid, "client.memory_resident_bytes.vram": number_in(memory, MIB),
                    "client.client_type": sorted(CLIENT_TYPES[word] for word in types.split("+"))}
    return {}


def query_fields(text: str, pid: int = 0) -> Fields:
    """A key is absent where this nvidia-smi has no such line."""
    query = Query(text)
    fields = {**identity_fields(query), **slice_fields(query), **client_fields(query, pid)}
    for key, (path, scale) in NUMBERS.items():
        if query.texts(path):
            fields[key] = next(iter(query.numbers(path, scale)), None)
    for key in {"pcie_transfers_per_s", "pcie_max_transfers_per_s"} & set(fields):
        fields[key] = TRANSFERS_PER_S.get(fields[key])
    for key, path in ECC_SUMS.items():
        if query.texts(path):
            fields[key] = sum(query.numbers(path)) if query.numbers(path) else None
    for key, path in REMAPPED_ROWS.items():
        for word in query.texts(path):
            fields[key] = {"Yes": 1, "No": 0}.get(word, number_in(word, 1))
    for key, path in THROTTLE_REASONS.items():
        for state in query.texts(f"Clocks (Event|Throttle) Reasons/{path}"):
            fields[f"throttle.{key}"] = {"Active": 1, "Not Active": 0}.get(state)
    return fields


def nvlink_fields(text: str) -> Fields:
    links = re.findall(r"Link \d+: [\d.]+ GB/s", text)
    return {"nvlink_links": len(links)} if links else {}


def monitor_fields(text: str, columns: dict[str, str], pid: int | None = None) -> Fields:
    """The medians of pmon's or dmon's percentages. Its dash may mean 0, so says nothing."""
    lines = [line.split() for line in text.splitlines() if line.strip()]
    names = next((line[1:] for line in lines if line[:2] == ["#", "gpu"]), [])
    rows = [dict(zip(names, line)) for line in lines if line[0] != "#"]
    fields = {}
    for key, column in columns.items():
        percents = [int(row[column]) for row in rows
                    if row.get(column, "").isdigit() and (not pid or row.get("pid") == str(pid))]
        if percents:
            fields[key] = median(percents) / 100
    return fields


def accounting_fields(text: str, pid: int) -> Fields:
    for row in reversed([line.split(", ") for line in text.splitlines()]):
        if row[0] == str(pid):
            return {"client.lifetime_busy_ratio": number_in(row[1], 0.01),
                    "client.memory_peak_bytes.vram": number_in(row[2], MIB)}
    return {}
