"""The real program in tmux, and a recording whose figures the tests know."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
import unittest
from datetime import datetime, timezone

from support import ERGTOP, MIB, TestCase, wait_for

SECOND_CARD = "0000:0a:00.0"
GIB = 1024 * MIB
SAMPLE_COUNT = 200
# Each look at the screen starts a process.
LOOK_PAUSE_S = 0.04
LONG_COMMAND = "solver " + " ".join(f"--option{number}" for number in range(40)) + " LAST"


def client(pid, name, user, load, vram_mib, engine="render", **more):
    return {"pid": pid, "name": name, "command_line": name, "user": user, "minor": 128,
            "client_id": pid % 100, "busy_ratio": load, "engine_busy_ratio": {engine: load},
            "cpu_ratio": 0.5, "memory_resident_bytes": {"vram": vram_mib * MIB},
            "memory_total_bytes": {"vram": 2 * vram_mib * MIB}, "power_w": 100 * load,
            "energy_j": vram_mib, **more}


def sample(second):
    """The first card draws 100 W and a watt more each second. From second 3 the player leads."""
    first = {
        "id": "0000:03:00.0", "index": 0, "kind": "gpu", "name": "Intel Arc A770", "driver": "i915",
        "state": "active", "form": "discrete", "nodes": ["card0", "renderD128"],
        "pcie_transfers_per_s": 16e9, "pcie_lanes": 16, "busy_ratio": 0.62,
        "engine_busy_ratio": {"render": 0.62, "video": 0.2},
        "memory_used_bytes": {"vram": 4 * GIB}, "memory_total_bytes": {"vram": 16 * GIB},
        "frequency_hz": {"gt0": 2.1e9}, "frequency_requested_hz": {"gt0": 2.3e9},
        "frequency_max_hz": {"gt0": 2.4e9}, "throttle": ["pl1"] * (second % 10 == 5),
        "power_w": 100 + second, "power_limit_w": 400, "energy_j": 100 * second,
        "energy_method": "counter", "in_total": True, "temperature_c": {"pkg": 61},
        "fan_rpm": {"fan1": 1450}, "voltage_v": {"in0": 0.875},
        "clients": [
            client(101, "blender", "ada", 0.4, 512, job="77", lifetime_busy_ratio=0.33),
            client(102, "player", "bob", 0.2 if second < 3 else 0.9, 128, "video"),
            client(102, "player", "bob", 0.1, 64, client_id=50),
            client(104, "sleeper", "bob", 0, 0)]}
    second_card = {
        "id": SECOND_CARD, "index": 1, "kind": "gpu", "name": "AMD Radeon RX 6400",
        "state": "active", "busy_ratio": 0.3, "power_w": 50, "energy_j": 50 * second,
        "energy_method": "integrated", "in_total": True,
        "clients": [client(103, "solver", "ada", 0.3, 900, job="77", command_line=LONG_COMMAND)]}
    cpu = {"id": "cpu0", "kind": "cpu", "name": "Core i7", "state": "active", "busy_ratio": 0.07,
           "power_w": 20, "energy_j": 20 * second, "in_total": True}
    time = datetime.fromtimestamp(1.8e9 + second, timezone.utc)
    return {"format": 1, "type": "sample", "time": f"{time:%Y-%m-%dT%H:%M:%S.%fZ}",
            "elapsed_s": second, "monotonic_s": second, "interval_s": 1, "host": "node7",
            "power_w": 170 + second, "energy_j": 170 * second, "unmeasured": [],
            "devices": [first, second_card, cpu]}


def hbm_sample(second):
    """A card whose own memory has a name that no source of ergtop's gives, beside host memory."""
    def user(pid, name, load, system_gib, hbm_gib):
        return client(pid, name, "ada", load, 0, memory_total_bytes={},
                      memory_resident_bytes={"system": system_gib * GIB, "hbm": hbm_gib * GIB})

    card = {"id": "novel0", "index": 0, "kind": "gpu", "name": "Novel X1", "state": "active",
            "busy_ratio": 0.5, "memory_used_bytes": {"system": 3 * GIB, "hbm": 24 * GIB},
            "memory_total_bytes": {"system": 32 * GIB, "hbm": 96 * GIB},
            "clients": [user(201, "loader", 0.4, 2, 4), user(202, "trainer", 0.1, 1, 20)]}
    return {**sample(second), "devices": [card]}


def close_window(socket, leader):
    """Not by a hang-up, whose signals can leave LeakSanitizer's check at exit spinning for ever."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    subprocess.run(["tmux", "-S", socket, "kill-server"], capture_output=True)


@unittest.skipIf(os.environ.get("ERGTOP_CURSES") == "0", "built without ncurses")
class ViewCase(TestCase):
    size = (80, 24)
    windows = 0

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments],
                              encoding="utf-8", capture_output=True).stdout

    def open_shell(self, script, size=None, **env):
        self.windows += 1
        self.socket = self.folder / f"tmux{self.windows}"
        columns, rows = size or self.size
        env = {"TERM": "screen-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": "",
               "XDG_CONFIG_HOME": self.folder / "config", **env}
        self.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), "env",
                  *(f"{name}={value}" for name, value in env.items()), "bash", "-c", script)
        self.addCleanup(close_window, self.socket, int(self.tmux("display", "-p", "#{pane_pid}")))

    def watch(self, *arguments, prefix=(), **options):
        """The shell stays, and tells the exit status."""
        words = shlex.join(map(str, [*prefix, ERGTOP, *arguments]))
        self.open_shell(f"trap : INT; {words}; echo status $?; read", **options)

    def record(self, samples):
        path = self.folder / "recording.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in samples))
        return path

    def replay(self, samples=None, **options):
        """Leaves it paused at its first sample."""
        if os.environ.get("ERGTOP_JANSSON") == "0":
            self.skipTest("built without jansson")
        samples = samples or [sample(second + 1) for second in range(SAMPLE_COUNT)]
        self.watch("replay", self.record(samples), **options)
        self.see("q quit")
        self.press("Space", "0")
        self.see("(PAUSED|END).*0:00:01")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        """Together, but not Escape with the next key, as a terminal would read those as one."""
        for group in ([key] for key in keys) if "Escape" in keys else [keys]:
            self.tmux("send-keys", "--", *group)

    def click(self, pattern, button=0):
        """On the place where the pattern is seen."""
        match = self.see(pattern)
        before = match.string[:match.start()].split("\n")
        place = f"\x1b[<{button};{len(before[-1]) + 1};{len(before)}"
        self.tmux("send-keys", "-l", f"{place}M" + (f"{place}m" if button == 0 else ""))

    def see(self, pattern, *options):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(*options), re.M), pattern,
                            LOOK_PAUSE_S)
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.screen(*options)}") from None

    def still_screen(self, pattern):
        """A frame comes in pieces, so what a pattern has matched can stand above the last frame."""
        def look_twice():
            first = self.see(pattern).string
            time.sleep(0.25)
            return first == self.screen() and first

        return wait_for(look_twice, "the screen to stand still")

    def see_no(self, pattern):
        wait_for(lambda: not re.search(pattern, self.screen(), re.M), f"the end of {pattern}")

    def see_pids(self, *pids):
        self.see("PID.*\n" + "".join(rf" +{re.escape(str(pid))} .*\n" for pid in pids))

    def see_selected(self, pid):
        self.see(rf"^(\x1b\[[0-9;]*m)*\x1b\[38;5;31m +{pid} ", "-e")

    def quit(self):
        self.press("q")
        self.see("^status 0$")
