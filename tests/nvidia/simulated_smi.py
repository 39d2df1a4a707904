"""What nvidia-smi would print of a simulated GPU. It asks NVML itself, and not ergtop."""
import ctypes
import struct
from collections.abc import Callable, Iterator
from ctypes import byref, c_uint, c_void_p

from nvml import Nvml, Unsupported

MIB = 1 << 20
CLOCKS = ["Graphics", "SM", "Memory", "Video"]
REASONS = {"Idle": 0x1, "Applications Clocks Setting": 0x2, "SW Power Cap": 0x4, "HW Slowdown": 0x8,
           "HW Slowdown/HW Thermal Slowdown": 0x40, "HW Slowdown/HW Power Brake Slowdown": 0x80,
           "Sync Boost": 0x10, "SW Thermal Slowdown": 0x20, "Display Clock Setting": 0x100}

Line = tuple[str, Callable[[], object]]


def record(gpu: Nvml, name: str, layout: str, version: int = 0, *arguments: object,
           device: c_void_p | None = None) -> tuple:
    room = ctypes.create_string_buffer(struct.pack("I", version), 256)
    gpu.call(name, device or gpu.device, *arguments, room)
    return struct.unpack_from(layout, room)


def memory_lines(gpu: Nvml, path: str, device: c_void_p) -> Iterator[Line]:
    for label, member in ("Total", 1), ("Reserved", 2), ("Used", 4):
        yield f"{path}/{label}", lambda: "{} MiB".format(
            record(gpu, "nvmlDeviceGetMemoryInfo_v2", "I4Q", 0x02000028, device=device)[member]
            // MIB)


def bus_lines(gpu: Nvml) -> Iterator[Line]:
    *_, device_id, subsystem_id, bus_id = record(gpu, "nvmlDeviceGetPciInfo_v3", "16s5I32s")
    yield "PCI/Device Id", lambda: f"0x{device_id:08X}"
    yield "PCI/Bus Id", lambda: bus_id.rstrip(b"\0").decode()
    yield "PCI/Sub System Id", lambda: f"0x{subsystem_id:08X}"
    for group, what in ("PCIe Generation", "Generation"), ("Link Width", "Width"):
        for label, when in ("Max", "Max"), ("Current", "Curr"):
            yield (f"PCI/GPU Link Info/{group}/{label}",
                   lambda: gpu.number(f"nvmlDeviceGet{when}PcieLink{what}"))
    yield "PCI/Replays Since Reset", lambda: gpu.field(94)
    for direction, label in enumerate(["Tx", "Rx"]):
        yield (f"PCI/{label} Throughput",
               lambda: gpu.number("nvmlDeviceGetPcieThroughput", direction))


def load_lines(gpu: Nvml) -> Iterator[Line]:
    for member, label in enumerate(["GPU", "Memory"]):
        yield (f"Utilization/{label}",
               lambda: record(gpu, "nvmlDeviceGetUtilizationRates", "II")[member])
    for label in "Encoder", "Decoder":
        percent = c_uint()
        yield f"Utilization/{label}", lambda: [
            gpu.number(f"nvmlDeviceGet{label}Utilization", byref(percent)), percent.value][1]
    yield "Performance State", lambda: f"P{gpu.number('nvmlDeviceGetPerformanceState')}"
    reasons = gpu.number("nvmlDeviceGetCurrentClocksEventReasons")
    for label, bit in REASONS.items():
        yield f"Clocks Event Reasons/{label}", lambda: "Active" if reasons & bit else "Not Active"
    for group, call in ("Clocks", "ClockInfo"), ("Max Clocks", "MaxClockInfo"):
        for clock, label in enumerate(CLOCKS):
            yield f"{group}/{label}", lambda: gpu.number(f"nvmlDeviceGet{call}", clock)


def sensor_lines(gpu: Nvml) -> Iterator[Line]:
    yield "Fan Speed", lambda: gpu.number("nvmlDeviceGetFanSpeed_v2", 0)
    for field, label in [(3, "Volatile/DRAM Correctable"), (4, "Volatile/DRAM Uncorrectable"),
                         (5, "Aggregate/DRAM Correctable"), (6, "Aggregate/DRAM Uncorrectable")]:
        yield f"ECC Errors/{label}", lambda: gpu.field(field)
    for field, label in enumerate(["Correctable Error", "Uncorrectable Error", "Pending",
                                   "Remapping Failure Occurred"], 142):
        yield f"Remapped Rows/{label}", lambda: gpu.field(field)
    yield "Temperature/GPU Current Temp", lambda: gpu.number("nvmlDeviceGetTemperature", 0)
    yield ("Temperature/GPU Slowdown Temp",
           lambda: gpu.number("nvmlDeviceGetTemperatureThreshold", 1))
    yield "Temperature/Memory Current Temp", lambda: gpu.field(82)
    yield ("GPU Power Readings/Current Power Limit",
           lambda: gpu.number("nvmlDeviceGetEnforcedPowerLimit") / 1e3)
    for scope, group in enumerate(["GPU", "Module", "GPU Memory"]):
        yield f"{group} Power Readings/Average Power Draw", lambda: gpu.field(185, scope) / 1e3


def process_lines(gpu: Nvml) -> Iterator[Line]:
    count, room = c_uint(8), ctypes.create_string_buffer(8 * 24)
    gpu.call("nvmlDeviceGetComputeRunningProcesses_v3", gpu.device, byref(count), room)
    for pid, memory_bytes, *_ in struct.iter_unpack("IQII", room[:count.value * 24]):
        yield "Processes/Process ID", lambda: pid
        yield "Processes/Process ID/Type", lambda: "C"
        yield "Processes/Process ID/Used GPU Memory", lambda: f"{memory_bytes // MIB} MiB"


def query_lines(gpu: Nvml) -> Iterator[Line]:
    yield "Driver Version", lambda: gpu.text("nvmlSystemGetDriverVersion")
    yield "Product Name", lambda: gpu.text("nvmlDeviceGetName", gpu.device)
    yield "GPU UUID", gpu.uuid
    yield "Accounting Mode", lambda: ["Disabled", "Enabled"][
        gpu.number("nvmlDeviceGetAccountingMode")]
    for device in gpu.slices():
        for label, call in ("GPU", "Gpu"), ("Compute", "Compute"):
            yield (f"MIG Device/{label} Instance ID",
                   lambda: record(gpu, f"nvmlDeviceGet{call}InstanceId", "I", device=device)[0])
        yield from memory_lines(gpu, "MIG Device/Shared FB Memory Usage", device)
    yield from memory_lines(gpu, "FB Memory Usage", gpu.device)
    for lines in bus_lines, load_lines, sensor_lines, process_lines:
        yield from lines(gpu)


def query(gpu: Nvml) -> str:
    lines = []
    groups: list[str] = []
    for path, read in query_lines(gpu):
        try:
            value = read()
        except Unsupported:
            value = "N/A"
        *parents, label = path.split("/")
        lines += ["    " * (depth + 1) + parent for depth, parent in enumerate(parents)
                  if parents[:depth + 1] != groups[:depth + 1]]
        lines.append("    " * (len(parents) + 1) + f"{label} : {value}")
        groups = [*parents, label]
    return "\n".join(lines)


def nvlink(gpu: Nvml) -> str:
    return "".join(f"\t Link {link}: 26.562 GB/s\n" for link in range(int(gpu.field(91))))


def pmon(gpu: Nvml, since_us: int) -> str:
    try:
        rows = gpu.process_loads(since_us)
    except Unsupported:
        rows = []
    return "# gpu pid type sm mem\n" + "".join(f"0 {pid} C {sm} -\n" for pid, _, sm in rows)
