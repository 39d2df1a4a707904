"""What the live view costs: the real program, on a pseudo-terminal of 200 by 50."""
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from rig import Rig, RigError

REFRESHES = 20
DAY_S = 86400
QUIET_S = 0.03


class Screen:
    def __init__(self, pid: int, fd: int) -> None:
        self._proc = Path(f"/proc/{pid}")
        self._thread = self._proc / "task" / str(pid)
        self._fd = fd

    def await_frame(self) -> float:
        """Gives the time at which its last byte came."""
        if not select.select([self._fd], [], [], 20)[0]:
            raise RigError("the live view drew nothing")
        while True:
            os.read(self._fd, 1 << 16)
            time_s = time.monotonic()
            if not select.select([self._fd], [], [], QUIET_S)[0]:
                return time_s

    def let_run(self, duration_s: float) -> None:
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0:
            if select.select([self._fd], [], [], left_s)[0]:
                os.read(self._fd, 1 << 16)

    def answer_ms(self, key: str) -> float:
        start_s = time.monotonic()
        os.write(self._fd, key.encode())
        return (self.await_frame() - start_s) * 1000

    def redraw(self) -> str:
        """Gives the whole screen, as Ctrl-L has it sent."""
        os.write(self._fd, b"\f")
        text = b""
        while select.select([self._fd], [], [], QUIET_S if text else 1)[0]:
            text += os.read(self._fd, 1 << 16)
        return text.decode(errors="replace")

    def thread_cpu_ms(self) -> float:
        """Of the screen's thread, which does all but the sampling."""
        return int((self._thread / "schedstat").read_text().split()[0]) / 1e6

    def thread_wakes(self) -> int:
        return int(re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)",
                              (self._thread / "status").read_text())[0])

    def resident_kib(self) -> int:
        return int(re.findall(r"\nRss:\s+(\d+)", (self._proc / "smaps_rollup").read_text())[0])


@contextmanager
def watching(rig: Rig, *arguments: str, **variables: str) -> Iterator[Screen]:
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    environment = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **variables}
    with subprocess.Popen([rig.ergtop, *arguments], stdin=theirs, stdout=theirs,
                          env=environment) as process:
        try:
            yield Screen(process.pid, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@dataclass(frozen=True)
class RefreshCost:
    cpu_ms: float
    wakes: float


def measure_refresh(rig: Rig, keys: str) -> RefreshCost:
    """At the default interval, so with cold caches, and once the charts have filled."""
    with watching(rig, "--demo=farm") as screen:
        screen.let_run(1.5)
        screen.answer_ms(keys + "j")
        screen.let_run(60)
        screen.await_frame()
        cpu_ms, wakes = screen.thread_cpu_ms(), screen.thread_wakes()
        for _ in range(REFRESHES):
            screen.await_frame()
        return RefreshCost((screen.thread_cpu_ms() - cpu_ms) / REFRESHES,
                           (screen.thread_wakes() - wakes) / REFRESHES)


def save_machine(rig: Rig, machine: str) -> Path:
    """As plain files, which no simulator has to serve."""
    root = rig.scratch / machine
    subprocess.run([rig.ergtop, "doctor", f"--demo={machine}", "--capture", root],
                   stdout=subprocess.DEVNULL, check=True)
    (root / "ergtop-capture").unlink()
    return root


def measure_resident_kib(rig: Rig) -> int:
    """Less what the simulator holds, which is what `pipe` needs with it over without it."""
    root = str(save_machine(rig, "farm"))
    resident_kib = []
    for arguments in (["--demo=farm"], ["pipe", "--demo=farm"], ["pipe", "--root", root]):
        with watching(rig, *arguments, "-i", "20") as screen:
            screen.let_run(20 if arguments[0] != "pipe" else 3)
            resident_kib.append(screen.resident_kib())
    return resident_kib[0] - (resident_kib[1] - resident_kib[2])


def measure_key_in_hang_ms(rig: Rig) -> float:
    """Opening a pipe that nobody writes to never returns."""
    root = save_machine(rig, "radeon")
    load = next(root.glob("sys/devices/**/gpu_busy_percent"))
    load.unlink()
    os.mkfifo(load)
    with watching(rig, "--root", str(root)) as screen:
        screen.await_frame()
        return max(screen.answer_ms("?") for _ in range(100))


def take_sample(rig: Rig, machine: str) -> dict[str, Any]:
    line = subprocess.check_output([rig.ergtop, "pipe", f"--demo={machine}", "-n1"])
    sample: dict[str, Any] = json.loads(line)
    return sample


def measure_scroll_ms(rig: Rig) -> float:
    sample, path = take_sample(rig, "farm"), rig.scratch / "crowded.jsonl"
    for device in sample["devices"]:
        device["clients"] = [{**client, "pid": client["pid"] + 1000 * copy}
                             for copy in range(50) for client in device["clients"]]
    path.write_text(json.dumps(sample) + "\n")
    with watching(rig, "replay", str(path)) as screen:
        screen.await_frame()
        screen.let_run(1)
        return max(screen.answer_ms(key) for key in ["j"] * 60 + ["\x1b[6~"] * 60)


def write_recording(rig: Rig, machine: str, path: Path, sample_count: int) -> None:
    """One sample a second, each like the first."""
    sample = take_sample(rig, machine)
    for key in "time", "elapsed_s", "monotonic_s":
        del sample[key]
    rest = json.dumps(sample, separators=(",", ":"))[1:]
    with path.open("w") as file:
        for second in range(1, sample_count + 1):
            wall = datetime.fromtimestamp(1.8e9 + second, timezone.utc)
            file.write(f'{{"time":"{wall:%Y-%m-%dT%H:%M:%S.%fZ}","monotonic_s":{second},'
                       f'"elapsed_s":{second},{rest}\n')


@dataclass(frozen=True)
class DayCost:
    size_mib: float
    open_ms: float
    seek_ms: float
    resident_kib: int


def measure_day(rig: Rig) -> DayCost:
    path = rig.scratch / "day.jsonl"
    write_recording(rig, "desktop", path, DAY_S)
    start_s = time.monotonic()
    with watching(rig, "replay", str(path)) as screen:
        open_ms = (screen.await_frame() - start_s) * 1000
        screen.answer_ms(" ")
        seek_ms = max(screen.answer_ms(key) for key in "5{{}9}1$0")
        cost = DayCost(path.stat().st_size / 2**20, open_ms, seek_ms, screen.resident_kib())
    path.unlink()
    return cost
