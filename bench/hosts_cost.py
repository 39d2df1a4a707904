"""What the view of many hosts costs, through a real sshd on loopback."""
import json
import re
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rig import Rig, RigError
from view_cost import Screen, take_sample, watching

HOST_COUNT = 64
MEASURED_S = 30
PATIENCE_S = 120


@dataclass(frozen=True)
class HostsCost:
    view_percent: float
    ssh_percent: float
    slowest_key_ms: float
    resident_kib: int


def start_cluster(rig: Rig) -> Any:
    """Each host repeats a sample of eight GPUs, so that the simulators do not fill the machine."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "program"))
    (rig.scratch / "cluster").mkdir()
    cluster = import_module("support_hosts").RealCluster(rig.scratch / "cluster")
    sample = take_sample(rig, "nvidia-node")
    del sample["monotonic_s"]
    line = json.dumps({**sample, "elapsed_s": "@"}, separators=(",", ":"))
    before, after = line.split('"@"')
    for number in range(1, HOST_COUNT + 1):
        cluster.add(f"gpu{number:02}", f"n=0; while printf '%s%d%s\\n' '{before}' $((n += 1)) "
                                       f"'{after}'; do sleep 1; done")
    cluster.add("hung", "while sleep 1; do printf . || exit; done")
    return cluster


def cpu_s(pids: list[int]) -> float:
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def await_all_hosts(screen: Screen) -> None:
    end_s = time.monotonic() + PATIENCE_S
    while not re.search(f"{HOST_COUNT} of {HOST_COUNT + 1} hosts up", screen.redraw()):
        if time.monotonic() > end_s:
            raise RigError("not every host came up")
        screen.let_run(1)


def measure_hosts(rig: Rig) -> HostsCost:
    cluster = start_cluster(rig)
    try:
        with watching(rig, "--host", f"gpu[01-{HOST_COUNT}],hung", **cluster.env) as screen:
            await_all_hosts(screen)
            pids = [pid for pid, _ in cluster.calls() if Path(f"/proc/{pid}").exists()]
            view_ms, ssh_s = screen.thread_cpu_ms(), cpu_s(pids)
            screen.let_run(MEASURED_S)
            view_ms, ssh_s = screen.thread_cpu_ms() - view_ms, cpu_s(pids) - ssh_s
            await_all_hosts(screen)
            key_ms = max(screen.answer_ms(key) for key in "jjjjfggg\r\x7f" * 15)
            return HostsCost(view_ms / MEASURED_S / 10, 100 * ssh_s / MEASURED_S, key_ms,
                             screen.resident_kib())
    finally:
        cluster.close()
