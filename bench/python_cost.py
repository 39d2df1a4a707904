"""What a region costs in Python. The module also runs itself, as the program that is measured."""
import contextlib
import ctypes
import json
import os
import subprocess
import sys
import threading
import time
import timeit
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high, median_low
from typing import Any

from rig import Rig, RigError

SETTINGS = {"run": "under run", "measure": "in measure()", "calls": "with on_region"}
STATEMENTS = ("with contextlib.nullcontext(): pass", "with ergtop.region('step'): pass",
              "with ergtop.region('step', work={'tokens': 4096}): pass")
BATCHES = 200
BATCH_SIZE = 200
WEEK_STEPS = 600_000
STEPS_AT_ONCE = 50_000


@dataclass(frozen=True)
class RegionCost:
    empty_us: float
    plain_us: float
    with_work_us: float


def _start(rig: Rig, setting: str, *launcher: str) -> Any:
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "python"),
                   "ERGTOP_LIBRARY": str(rig.ergtop.with_name("libergtop.so"))}
    return json.loads(subprocess.check_output([*launcher, sys.executable, "-B", __file__, setting],
                                              env=environment, stderr=subprocess.DEVNULL))


def measure_region(rig: Rig, setting: str) -> RegionCost:
    """Every call must have been counted."""
    path = rig.scratch / "regions.json"
    launcher = [str(rig.ergtop), "run", "--demo=arc", f"--json={path}"] if setting == "run" else []
    times_us, result = _start(rig, setting, *launcher)
    calls = sum(row.get("calls", 0) for row in (result or json.loads(path.read_text()))["regions"])
    if calls != 2 * BATCHES * BATCH_SIZE:
        raise RigError(f"{calls} of {2 * BATCHES * BATCH_SIZE} regions were counted")
    return RegionCost(*times_us)


def measure_growth_kib(rig: Rig) -> int:
    return int(_start(rig, "week"))


def _time_statements() -> list[float]:
    """The CPU time of the program's thread, in the batch that others disturbed least."""
    timers = [timeit.Timer(statement, "import contextlib, ergtop", time.thread_time)
              for statement in STATEMENTS]
    batches_s = [[timer.timeit(BATCH_SIZE) for timer in timers] for _ in range(BATCHES)]
    return [1e6 * min(times_s) / BATCH_SIZE for times_s in zip(*batches_s)]


def _heap_kib() -> int:
    """In use, by glibc 2.33's mallinfo2(). Python's small objects have at least 16 bytes each."""
    class Figures(ctypes.Structure):
        _fields_ = [("sizes", ctypes.c_size_t * 10)]

    find = ctypes.CDLL(None).mallinfo2
    find.restype = Figures
    sizes = find().sizes
    return int(sizes[4] + sizes[7] + 16 * sys.getallocatedblocks()) // 1024


def _find_growth_kib() -> int:
    """From the first third to the last. Medians leave out the moments in which a fit is made."""
    import ergtop
    delivered, heaps_kib = threading.Semaphore(0), []
    with ergtop.measure(on_region=lambda _: delivered.release(), demo="arc"):
        for first in range(0, WEEK_STEPS, STEPS_AT_ONCE):
            for number in range(first, first + STEPS_AT_ONCE):
                with ergtop.region("step", work={"tokens": number}, label=number):
                    pass
            for _ in range(STEPS_AT_ONCE):
                delivered.acquire()
            heaps_kib.append(_heap_kib())
    third = len(heaps_kib) // 3
    return median_high(heaps_kib[-third:]) - median_low(heaps_kib[:third])


def _perform(setting: str) -> object:
    import ergtop
    if setting == "week":
        return _find_growth_kib()
    on_region = (lambda _: None) if setting == "calls" else None
    with contextlib.ExitStack() as stack:
        block = None if setting == "run" else stack.enter_context(
            ergtop.measure(on_region=on_region, demo="arc"))
        times_us = _time_statements()
    return times_us, block.result if block else None


if __name__ == "__main__":
    print(json.dumps(_perform(sys.argv[1])))
