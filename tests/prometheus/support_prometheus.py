"""The real Prometheus on a free port of loopback, and the past of made-up nodes to fill it with."""

import json
import subprocess
from collections import defaultdict, namedtuple
from datetime import datetime, timezone

import test_prometheus

HOUR_S = 3600
UNHELD_W = 100

# It holds one GPU, and wastes all its draw if its load is 0.
Holder = namedtuple("Holder", "labels start end watts load", defaults=[1000, 1])
PREFIXES = {"user": ("user",), "job": ("slurm_job",),
            "pod": ("pod_uid", "pod_namespace", "pod_name")}


def at(date):
    return int(datetime.fromisoformat(date).replace(tzinfo=timezone.utc).timestamp())


def since(time_s):
    return datetime.fromtimestamp(time_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000000Z")


class Prometheus(test_prometheus.Prometheus):
    def __init__(self, folder, config, *options):
        log = folder / "prometheus.log"
        (folder / "prometheus.yml").write_text(json.dumps(config))
        with log.open("w") as stream:
            self.process = subprocess.Popen(
                ["prometheus", "--web.listen-address=127.0.0.1:0",
                 f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data",
                 *options],
                stdin=subprocess.DEVNULL, stderr=stream)
        try:
            super().__init__(log)
        except AssertionError:
            self.stop()
            raise
        self.url = f"http://{self.address}"

    def stop(self):
        self.process.kill()
        self.process.wait()


class History:
    """What `serve` would have said at each full hour."""

    def __init__(self):
        self.series = defaultdict(list)
        self.start_count = 0

    def add(self, name, labels, time_s, value):
        pairs = ",".join(f"{key}={json.dumps(text, ensure_ascii=False)}"
                         for key, text in labels.items())
        self.series[f"{name}{{{pairs}}}"].append((time_s, value))

    def add_counters(self, prefix, labels, time_s, holders):
        held = [(each, max(min(time_s, each.end) - each.start, 0)) for each in holders]
        for name, value in {
                "held_energy_joules": sum(s * each.watts for each, s in held),
                "wasted_energy_joules": sum(s * each.watts for each, s in held if not each.load),
                "gpu_held_seconds": sum(s for _, s in held),
                "busy_seconds": sum(s * each.load for each, s in held)}.items():
            self.add(f"ergtop_{prefix}_{name}_total", labels, time_s, value)
        return sum(s * each.watts for each, s in held)

    def add_holder(self, target, serve_id, time_s, holder):
        overflow = {key: text for key, text in holder.labels.items() if key == "overflow"}
        for prefix, keys in PREFIXES.items():
            labels = {key: holder.labels[key] for key in keys if key in holder.labels}
            if labels:
                labels.update(target, **overflow, since=since(holder.start))
                self.add_counters(prefix, labels, time_s, [holder])
                if prefix == "job":
                    labels["user"] = holder.labels["user"]
                self.add("ergtop_counters_info", {**labels, "group": prefix, "serve_id": serve_id},
                         time_s, 1)

    def add_start(self, host, start, end, holders, missed=(), targets=({},), **facts):
        """One run of `serve`. It keeps a holder that has ended until the next scrape."""
        self.start_count += 1
        times = [time_s for time_s in range(start - start % HOUR_S + HOUR_S, end + 1, HOUR_S)
                 if not any(first <= time_s < last for first, last in missed)]
        for target in targets:
            target = {"job": "ergtop", "instance": f"{host}:9835", **target}
            own = {**target, "serve_id": f"{self.start_count:016x}", "since": since(start)}
            for before_s, time_s in zip([start, *times], times):
                held_j = self.add_counters("all", own, time_s, holders)
                self.add("ergtop_all_gpu_energy_joules_total", own, time_s,
                         held_j + UNHELD_W * (time_s - start))
                self.add("ergtop_all_sampled_seconds_total", {**own, "host": host, **facts},
                         time_s, time_s - start)
                for holder in holders:
                    if holder.start < time_s and before_s < holder.end:
                        self.add_holder(target, own["serve_id"], time_s, holder)
                self.add("ergtop_node_info", {**target, "host": host}, time_s, 1)
                self.add("ergtop_samples_total", target, time_s, time_s - start)

    def store(self, folder):
        lines = [f"{series} {value} {time_s}\n" for series in sorted(self.series)
                 for time_s, value in sorted(self.series[series])]
        (folder / "history").write_text("".join(lines) + "# EOF\n", encoding="utf-8")
        subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet",
                        "--max-block-duration=20000h", "history", "data"], cwd=folder, check=True)
