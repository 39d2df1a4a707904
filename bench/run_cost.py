"""What `ergtop run` adds to a command, and what `ergtop report` takes for a large job."""
import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from rig import Rig, RigError

COST_SECONDS = 25
WARM_UP_SECONDS = 2
STARTS = 30
PROCESSES_OF_RUN = 4  # ergtop, its reader, its witness of signals, and the command
RANKS_PER_NODE = 4
RANK_SECONDS = 20


def cpu_s(pids: list[int]) -> float:
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def children_of(pid: int) -> list[int]:
    def parent_of(name: str) -> int:
        try:
            return int(Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            return 0

    return [int(name) for name in os.listdir("/proc") if name.isdigit() and parent_of(name) == pid]


def measure_share_of_core(rig: Rig) -> float:
    """Of all its processes together, while the command waits."""
    result = rig.scratch / "result.json"
    with subprocess.Popen([rig.ergtop, "run", "--root", rig.root, "--json", result, "cat"],
                          stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        time.sleep(WARM_UP_SECONDS)
        pids = [process.pid, *children_of(process.pid)]
        before_s, start_s = cpu_s(pids), time.monotonic()
        time.sleep(COST_SECONDS)
        share = (cpu_s(pids) - before_s) / (time.monotonic() - start_s)
    devices = json.loads(result.read_text())["devices"]
    periods_s = [device.get("sensor_period_s", 1) for device in devices]
    if len(pids) != PROCESSES_OF_RUN or min(periods_s) > 0.04:
        raise RigError("run did not read energy at the default period")
    return share


def time_to_start_ms(prefix: list[str | Path]) -> float:
    start_ns = time.time_ns()
    output = subprocess.check_output([*prefix, "date", "+%s%N"], stderr=subprocess.DEVNULL)
    return (int(output) - start_ns) / 1e6


def measure_start_up_ms(rig: Rig) -> tuple[float, float]:
    """Until the command's own code runs: alone, and under run."""
    pairs = [(time_to_start_ms([]), time_to_start_ms([rig.ergtop, "run", "--root", rig.root]))
             for _ in range(STARTS)]
    return (statistics.median(pair[0] for pair in pairs),
            statistics.median(pair[1] for pair in pairs))


def measure_week_kib(rig: Rig) -> list[int]:
    return [int(line) for line in subprocess.check_output([rig.helpers / "bench_week"]).split()]


@dataclass(frozen=True)
class Merge:
    mebibytes: float
    seconds: float
    peak_mib: float


def record_rank(rig: Rig) -> str:
    path = rig.scratch / "rank.jsonl"
    subprocess.run([rig.ergtop, "run", "--demo=cray", "--record", path, "--force",
                    "sleep", str(RANK_SECONDS)], stderr=subprocess.DEVNULL, check=True,
                   env={**os.environ, "PMI_RANK": "0", "PMI_SIZE": "1"})
    return path.read_text()


def measure_merge(rig: Rig, recording: str, ranks: int) -> Merge:
    """The job is copies of one rank's recording, under other ranks and hosts."""
    job = rig.scratch / f"job-{ranks}"
    job.mkdir()
    for rank in range(ranks):
        text = recording.replace('"rank":0,"ranks":1', f'"rank":{rank},"ranks":{ranks}')
        (job / f"{rank}.jsonl").write_text(
            text.replace('"host":"simulated"', f'"host":"node{rank // RANKS_PER_NODE}"'))
    result = rig.scratch / "report.json"
    with subprocess.Popen([rig.ergtop, "report", job, "--json", result],
                          stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    report = json.loads(result.read_text())
    if (len(report["ranks"]), len(report["nodes"])) != (ranks, ranks // RANKS_PER_NODE):
        raise RigError("report did not merge every rank")
    return Merge(ranks * len(recording) / 2**20, usage.ru_utime + usage.ru_stime,
                 usage.ru_maxrss / 1024)
