"""A bill from the real Prometheus, which promtool has filled with the series that a bill reads."""
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from rig import Rig, RigError

DAY_S = 86400
START_S = int(datetime(2026, 1, 1, tzinfo=timezone.utc).timestamp())
# Each node's eight GPUs run four jobs side by side, and each job takes three days.
JOBS_AT_ONCE = 4
JOB_S = 3 * DAY_S
USERS = 500
JOB_RATES: dict[str, float] = {"held_energy_joules": 900, "wasted_energy_joules": 50,
                               "gpu_held_seconds": 2, "busy_seconds": 1.5}
NODE_RATES = {**{name: JOBS_AT_ONCE * rate for name, rate in JOB_RATES.items()},
              "gpu_energy_joules": JOBS_AT_ONCE * 900.0, "unmeasured_seconds": 0.0}


@dataclass(frozen=True)
class Fleet:
    nodes: int
    days: int
    step_s: int


@dataclass(frozen=True)
class BillCost:
    rows: int
    wall_s: float
    cpu_s: float  # of ergtop and Prometheus together
    peak_mib: float


@dataclass(frozen=True)
class Server:
    address: str
    pid: int

    def cpu_s(self) -> float:
        """With that of this process's children that have ended."""
        own = os.times()
        return time.clock_gettime(~self.pid << 3 | 2) + own.children_user + own.children_system


def date(time_s: int) -> str:
    return datetime.fromtimestamp(START_S + time_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def counter(fleet: Fleet, name: str, labels: str, rate: float, span: range) -> str:
    """Without a name, it is the series that says whose the counters with that `since` are."""
    full_name = f"ergtop_{name}_total" if name else "ergtop_counters_info"
    series = f'{full_name}{{{labels},since="{date(span.start)}"}}'
    times = range(span.start + fleet.step_s, span.stop + 1, fleet.step_s)
    return "".join(f"{series} {rate * (time_s - span.start) if name else 1} {START_S + time_s}\n"
                   for time_s in times)


def node_series(fleet: Fleet, node: int) -> Iterator[str]:
    whole = range(0, fleet.days * DAY_S)
    target = f'instance="gpu{node}:9835",job="ergtop"'
    labels = f'{target},serve_id="{node:016x}"'
    yield counter(fleet, "all_sampled_seconds", f'{labels},host="gpu{node}"', 1, whole)
    for name, rate in NODE_RATES.items():
        yield counter(fleet, f"all_{name}", labels, rate, whole)
    for start_s in whole[::JOB_S]:
        span = range(start_s, min(start_s + JOB_S, whole.stop))
        for place in range(JOBS_AT_ONCE):
            job = (start_s // JOB_S * fleet.nodes + node) * JOBS_AT_ONCE + place
            user, number = f'user="u{job % USERS}"', f'slurm_job="{job}"'
            yield counter(fleet, "", f'{labels},group="job",{number},{user}', 0, span)
            yield counter(fleet, "", f'{labels},group="user",{user}', 0, span)
            for name, rate in JOB_RATES.items():
                yield counter(fleet, f"job_{name}", f"{target},{number}", rate, span)
                yield counter(fleet, f"user_{name}", f"{target},{user}", rate, span)


def fill(fleet: Fleet, folder: Path) -> None:
    history = folder / "history"
    with history.open("w") as file:
        for node in range(fleet.nodes):
            file.writelines(node_series(fleet, node))
        file.write("# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet",
                    "--max-block-duration=500h", history, folder / "data"], check=True)
    history.unlink()


@contextmanager
def prometheus(rig: Rig, fleet: Fleet) -> Iterator[Server]:
    """It has its default limits on queries."""
    folder = rig.scratch / f"fleet-{fleet.nodes}"
    folder.mkdir()
    fill(fleet, folder)
    log, config = folder / "log", folder / "config.yml"
    config.touch()
    with log.open("w") as stream, subprocess.Popen(
            ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder}/data",
             "--storage.tsdb.retention.time=1y", "--web.listen-address=127.0.0.1:0"],
            stderr=stream) as server:
        try:
            while "Server is ready" not in log.read_text():
                if server.poll() is not None:
                    raise RigError(f"Prometheus ended: {log.read_text()[-300:]}")
                time.sleep(0.1)
            yield Server(re.findall(r'Listening on" address=(\S+)', log.read_text())[0], server.pid)
        finally:
            server.kill()


def measure_bill(rig: Rig, fleet: Fleet, server: Server, by: str) -> BillCost:
    """The peak is polled, as the kernel's own figure would include this Python before the exec."""
    output = rig.scratch / "bill.json"
    start_s, start_cpu_s, peak_kib = time.monotonic(), server.cpu_s(), 0
    with subprocess.Popen([rig.ergtop, "report", "--prometheus", server.address, "--from", date(0),
                           "--to", date(fleet.days * DAY_S), "--by", by, "--json", output],
                          stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = int((status.partition("VmHWM:")[2] or str(peak_kib)).split()[0])
            time.sleep(0.005)
    wall_s, cpu_s = time.monotonic() - start_s, server.cpu_s() - start_cpu_s
    if process.returncode:
        raise RigError(f"the bill by {by} failed")
    rows = json.loads(output.read_text())["rows"]
    true_kwh = fleet.nodes * NODE_RATES["gpu_energy_joules"] * fleet.days * DAY_S / 3.6e6
    if abs(sum(row["energy_kwh"] for row in rows if row["kind"] == by) / true_kwh - 1) > 1e-9:
        raise RigError(f"the rows by {by} do not add up to {true_kwh} kWh")
    return BillCost(len(rows), wall_s, cpu_s, peak_kib / 1024)
