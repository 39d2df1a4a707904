"""How fast a large trace of PyTorch is joined to its power, beside Python's json.load."""
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Union

from rig import Rig, RigError

BASE_S = 1_800_000_000
LAYER_COUNT = 400
LAYER_US = 60

# One layer of one step, laid out as PyTorch does. @ stands for the step's number.
RANGE = """  {{
    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 4515, "tid": 4515,
    "ts": @{start_us:05}.125, "dur": {length_us}.25,
    "args": {{
      "External id": @{layer:03},"Record function id": 0, "Ev Idx": @{layer:03}{more}
    }}
  }},
"""
SHAPES = ', "Input type": ["float", "float"], "Input Dims": [[64, 1024], [1024, 1024]]'
KERNEL = """  {{
    "ph": "X", "cat": "kernel", "name": "{name}", "pid": 0, "tid": 7,
    "ts": @{start_us:05}.5, "dur": {length_us}.75,
    "args": {{
      "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": @{layer:03},
      "registers per thread": 32, "shared memory": 0, "grid": [512, 1, 1], "block": [128, 1, 1]
    }}
  }},
  {{
    "ph": "f", "id": @{layer:03}, "pid": 0, "tid": 7, "ts": @{start_us:05}.5,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
"""


@dataclass(frozen=True)
class Cost:
    mb_per_s: float
    peak_mib: float


def describe_layer(layer: int, has_gpu: bool) -> str:
    start_us = layer * LAYER_US
    ranges = [("python_function", f"nn.Module: Linear_{layer}", ""),
              ("cpu_op", "aten::linear", SHAPES), ("cpu_op", "aten::addmm", SHAPES)]
    if has_gpu:
        ranges.append(("cuda_runtime", "cudaLaunchKernel", f', "correlation": @{layer:03}'))
    text = "".join(RANGE.format(category=category, name=name, start_us=start_us + depth,
                                length_us=50 - 2 * depth, layer=layer, more=more)
                   for depth, (category, name, more) in enumerate(ranges))
    name = f"void at::native::elementwise_kernel<4, at::native::Functor{layer % 50}<float>>(int)"
    kernel = KERNEL.format(name=name, start_us=start_us + 9, length_us=20 + layer % 30, layer=layer)
    return text + kernel if has_gpu else text


def write_trace(path: Path, size_mb: int, has_gpu: bool) -> int:
    """A step begins every 100 ms. Gives the seconds that the trace lasts."""
    step = "".join(describe_layer(layer, has_gpu) for layer in range(LAYER_COUNT))
    number = 0
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        while file.tell() < size_mb * 10**6:
            number += 1
            file.write(step.replace("@", str(number)))
        file.write(f'  {{}}], "baseTimeNanoseconds": {BASE_S * 10**9}}}\n')
    return number // 10 + 2


def write_power(path: Path, seconds: int) -> None:
    with path.open("w") as file:
        for tenth in range(1, 10 * seconds):
            devices = [{"id": name, "kind": kind, "in_total": True,
                        "energy_j": 20 * tenth + tenth % 3}
                       for name, kind in (("0000:03:00.0", "gpu"), ("cpu0", "cpu"))]
            date = datetime.fromtimestamp(BASE_S + tenth / 10, timezone.utc)
            print(json.dumps({"format": 1, "type": "sample", "time": date.isoformat(),
                              "monotonic_s": 100 + tenth / 10, "elapsed_s": tenth / 10,
                              "interval_s": 0.1, "devices": devices}), file=file)


def measure(command: Sequence[Union[str, Path]], trace: Path) -> Cost:
    """In CPU time."""
    with subprocess.Popen([*command, trace], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RigError(f"{command[0]} could not read the trace")
    return Cost(trace.stat().st_size / 1e6 / (usage.ru_utime + usage.ru_stime),
                usage.ru_maxrss / 1024)


def measure_report(rig: Rig, size_mb: int, has_gpu: bool) -> Cost:
    trace, power, result = (rig.scratch / name for name in ("trace.json", "p.jsonl", "r.json"))
    write_power(power, write_trace(trace, size_mb, has_gpu))
    cost = measure([rig.ergtop, "report", "--by=module", "--json", result, power], trace)
    trace.unlink()
    rows = json.loads(result.read_text())["regions"]
    if sum(row["kind"] == "module" and row.get("energy_j", 0) > 0 for row in rows) != LAYER_COUNT:
        raise RigError("the trace's modules got no energy")
    return cost


def measure_python(rig: Rig, size_mb: int) -> Cost:
    trace = rig.scratch / "trace.json"
    write_trace(trace, size_mb, has_gpu=True)
    cost = measure([sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"], trace)
    trace.unlink()
    return cost
