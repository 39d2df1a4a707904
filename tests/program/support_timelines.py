"""Writes PyTorch traces, and the recordings of a machine that ran their kernels."""

import bisect
import json
import os
import random
import unittest
from datetime import datetime, timezone

from support import TestCase, parse_json, reads_recordings, run

BOOTED_S = 1_800_000_000
BASE_S = BOOTED_S + 1000  # a trace's times count from here, and so do those of this file
GPUS = ["0000:03:00.0", "0000:04:00.0", "0000:05:00.0", "0000:06:00.0"]
IDLE_W = 60
HISTORY_S = 0.02
SECOND_US = 10**6
LOOP_WATTS = {"gemm": 380, "relu": 150, "softmax": 220}

reads_traces = unittest.skipIf(os.environ.get("ERGTOP_YAJL") == "0", "built without yajl")


class Trace:
    """Times are in microseconds."""

    def __init__(self, pid=50, **heading):
        self.pid, self.heading, self.events, self.launch_count = pid, heading, [], 0

    def range(self, category, name, from_us, to_us, tid=1, **args):
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": self.pid, "tid": tid,
                            "ts": from_us, "dur": to_us - from_us, "args": args})

    def operator(self, name, from_us, to_us, tid=1, sequence=None, is_backward=False):
        args = {"Sequence number": sequence, "Fwd thread id": int(is_backward)}
        self.range("cpu_op", name, from_us, to_us, tid, **({} if sequence is None else args))

    def module(self, name, from_us, to_us, tid=1):
        self.range("python_function", f"nn.Module: {name}", from_us, to_us, tid)

    def launch(self, at_us, tid=1):
        self.launch_count += 1
        self.range("cuda_runtime", "cudaLaunchKernel", at_us, at_us + 1, tid,
                   correlation=self.launch_count)
        return self.launch_count

    def work(self, name, from_us, to_us, launch=10**9, device=0, category="kernel"):
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": device, "tid": 7,
                            "ts": from_us, "dur": to_us - from_us,
                            "args": {"device": device, "stream": 7, "correlation": launch}})

    def text(self):
        return json.dumps({"schemaVersion": 1, "traceEvents": self.events,
                           "baseTimeNanoseconds": BASE_S * 10**9, **self.heading})


class Draw:
    """The true energy of a device. Work that runs at once takes turns."""

    def __init__(self, work=()):
        """Each piece of work is (from_us, to_us, watts)."""
        self.work = list(work)
        self.work_j = [0.0] * len(self.work)
        self.times_us, self.joules = [-10**9], [0.0]
        edges = sorted((piece[end], end, number) for number, piece in enumerate(self.work)
                       for end in (0, 1))
        running = set()
        for time_us, is_end, number in edges + [(10**9, 1, None)]:
            passed_s = (time_us - self.times_us[-1]) / 1e6
            gained_j = 0 if running else IDLE_W * passed_s
            for other in running:
                part_j = self.work[other][2] * passed_s / len(running)
                self.work_j[other] += part_j
                gained_j += part_j
            self.times_us.append(time_us)
            self.joules.append(self.joules[-1] + gained_j)
            (running.discard if is_end else running.add)(number)

    def until(self, time_s):
        after = bisect.bisect_right(self.times_us, time_s * 1e6)
        (from_us, to_us), (from_j, to_j) = (self.times_us[after - 1:after + 1],
                                            self.joules[after - 1:after + 1])
        return from_j + (to_j - from_j) * (time_s * 1e6 - from_us) / (to_us - from_us)


def sensor_points(draw, from_s, to_s, period_s, lag_s, noise):
    """A driver's history of power dates its readings, but a counter is polled every 20 ms."""
    rolls, joules, points = random.Random(1), 0, []
    for number in range(-1, int((to_s - from_s) / period_s) + 2):
        end_s = from_s + number * period_s - lag_s
        joules += (draw.until(end_s) - draw.until(end_s - period_s)) * rolls.gauss(1, noise)
        late_s = rolls.uniform(0, 0.02) if period_s > HISTORY_S else 0
        points.append([round(1000 + end_s + lag_s + late_s, 6), round(joules, 6)])
    return points


def recording(devices, from_s=0, to_s=10, period_s=HISTORY_S, lag_s=0, noise=0, **start):
    """That of `run`. Each device is its Draw and its keys."""
    lines = [{"type": "start", "host": "node1", "boot_id": "b1", "command": ["train"],
              "energy_period_s": 0.02, **start}]
    points = [sensor_points(draw, from_s, to_s, period_s, lag_s, noise) for draw, _ in devices]
    for second in range(from_s + 1, to_s + 1):
        sampled = []
        for (draw, keys), steps in zip(devices, points):
            steps = [step for step in steps if (second == from_s + 1 or step[0] > 999 + second)
                     and (second == to_s or step[0] <= 1000 + second)]
            sampled.append({"kind": "gpu", "driver": "nvidia", "in_total": True,
                            "energy_method": "counter" if period_s > HISTORY_S else "integrated",
                            "command_role": "used", "power_limit_w": 400,
                            "sensor_period_s": period_s, "sensor_window_s": period_s,
                            "power_w": draw.until(second) - draw.until(second - 1),
                            "energy_j": steps[-1][1], "energy_steps": steps, **keys})
        lines.append({"type": "sample", "host": lines[0]["host"], "monotonic_s": 1000 + second,
                      "time": datetime.fromtimestamp(BASE_S + second, timezone.utc).isoformat(),
                      "elapsed_s": second - from_s, "interval_s": 1, "devices": sampled})
    lines.append({"type": "end", "exit_status": 0})
    return "".join(json.dumps({"format": 1, **line}) + "\n" for line in lines)


@reads_recordings
@reads_traces
class TimelineTestCase(TestCase):
    def write(self, *contents):
        paths = [self.folder / f"{number}.json" for number in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_text(content if isinstance(content, str) else content.text())
        return paths

    def report(self, *contents, options=()):
        printed = run("report", *self.write(*contents), *options, "--json", "-")
        self.assertEqual(printed.stderr, "")
        return parse_json(printed.stdout)

    def rows(self, *contents, by):
        return {row["name"]: row for row in self.report(*contents, options=["--by", by])["regions"]}


def busy(pid=50, device=0, watts=300, name="gemm", rank=None, **heading):
    """A kernel that runs from 2 s to 6 s."""
    if rank is not None:
        heading["distributedInfo"] = {"rank": rank, "world_size": 4}
    trace = Trace(pid, **heading)
    trace.work(name, 2 * SECOND_US, 6 * SECOND_US, trace.launch(SECOND_US), device)
    return trace, Draw([(2 * SECOND_US, 6 * SECOND_US, watts)])


def loop(from_s, to_s, trace=None, device=0, gap_us=1500):
    """Steps of 8 ms, whose kernels vary in length."""
    trace, rolls, work = trace or Trace(), random.Random(1 + device), []
    now_us = from_s * SECOND_US
    while now_us < to_s * SECOND_US:
        for (name, watts), mean_us in zip(LOOP_WATTS.items(), (4000, 1000, 2000)):
            work.append((now_us, now_us + int(mean_us * rolls.uniform(0.7, 1.3)), watts))
            trace.work(name, *work[-1][:2], device=device)
            now_us = work[-1][1]
        now_us += gap_us
    return trace, work


def gpu(number, draw=None, pid=None, **keys):
    clients = [{"pid": pid, "busy_ratio": 1.0}] if pid else []
    return draw or Draw(), {"id": GPUS[number], "clients": clients, **keys}
