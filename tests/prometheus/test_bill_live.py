"""The bill of simulated nodes against their truth, with the real Prometheus scraping them."""

import json
import re
import signal
import subprocess
import time
import unittest
from collections import defaultdict
from datetime import datetime, timezone
from pathlib import Path

from support import ERGTOP, wait_for
from support_bill import BillCase, rows_of
from support_prometheus import Prometheus
from support_serve import Server

MODELS = "arc", "mi210", "h100"
KEYS = "energy_kwh", "wasted_kwh", "held_gpu_h", "busy_gpu_h"
UNITS = 3.6e6, 3.6e6, 3600, 3600


class Node(Server):
    """See billed_node.c."""

    def order(self, order):
        print(order, file=self.process.stdin, flush=True)
        self.truth = json.loads(self.process.stdout.readline())


def name_of(by, node, uid, cgroup):
    job, pod = re.search(r"job_(\d+)", cgroup), re.search(r"/pod(.*)", cgroup)
    return {"user": str(uid), "job": job[1] if job else "(no job)",
            "pod": pod[1] if pod else "(no pod)", "node": node}[by]


def true_rows(nodes, by):
    rows = defaultdict(lambda: dict.fromkeys(KEYS, 0))
    for model, node in zip(MODELS, nodes):
        unheld_j = node.truth["drawn_j"]
        for uid, cgroup, *figures in node.truth["holders"]:
            unheld_j -= figures[0]
            for key, unit, figure in zip(KEYS, UNITS, figures):
                rows[name_of(by, model, uid, cgroup)][key] += figure / unit
        rows[model if by == "node" else "(not held)"]["energy_kwh"] += unheld_j / 3.6e6
    return rows


class LiveTest(BillCase):
    def start_fleet(self):
        """Two jobs scrape each node, and the second knows it by another name."""
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        program = Path(ERGTOP).with_name("billed_node")
        self.nodes = []
        for model in MODELS:
            process = subprocess.Popen([program, model, self.folder / f"{model}.jsonl"], text=True,
                                       **pipes)
            self.addCleanup(process.__exit__, None, None, None)
            self.addCleanup(process.kill)
            self.nodes.append(Node(process))
        jobs = [{"job_name": job, "scrape_interval": "200ms", "static_configs": [
            {"targets": [node.address], "labels": {"instance": f"{job}-{node.port}"}}
            for node in self.nodes]} for job in ("first", "second")]
        self.prometheus = Prometheus(self.folder, {"scrape_configs": jobs})
        self.addCleanup(self.prometheus.stop)

    def advance(self, seconds):
        for node in self.nodes:
            node.order(seconds)

    def await_scrapes(self):
        now = {f"{job}-{node.port}": node.sample()["monotonic_s"]
               for node in self.nodes for job in ("first", "second")}
        wait_for(lambda: self.prometheus.query("ergtop_node_monotonic_seconds") == now, "scrapes")

    def scrape_after(self, seconds):
        self.advance(seconds)
        self.await_scrapes()

    def run_fleet(self):
        """Gives an instant in the middle."""
        self.scrape_after(100)
        middle = datetime.fromtimestamp(time.time(), timezone.utc).isoformat()
        self.scrape_after(150)
        # The outage has a restart, and outlasts a job and its `--keep`.
        self.prometheus.process.send_signal(signal.SIGSTOP)
        self.nodes[0].order("restart")
        self.advance(500)
        self.prometheus.process.send_signal(signal.SIGCONT)
        for seconds, restarted in (150, 2), (100, 0):
            self.scrape_after(seconds)
            self.nodes[restarted].order("restart")
        self.scrape_after(200)
        return middle

    def assert_true(self, bill, by):
        """Sharers each have the whole time, but a node has it once, and a remainder has none."""
        rows, truth = rows_of(bill), true_rows(self.nodes, by)
        self.assertEqual(sorted(rows), sorted(truth))
        worst = 0
        for name, figures in truth.items():
            for key, figure in figures.items():
                if key == "held_gpu_h" and (by == "node" or name.startswith("(no ")):
                    continue
                whole = figures["energy_kwh"] if key == "wasted_kwh" else figure
                error = abs(rows[name].get(key, 0) - figure)
                self.assertLessEqual(error, 0.01 * whole, (name, key, figure, rows[name]))
                worst = max(worst, error / whole if whole else 0)
        print(f"by {by}: off by at most {worst:.2%}")

    def test_restarts_an_outage_and_two_scrapers_leave_the_bill_within_one_percent(self):
        self.start_fleet()
        middle = self.run_fleet()
        source = "--prometheus", self.prometheus.url
        for by in "user", "job", "pod", "node":
            with self.subTest(by):
                bill = self.bill(*source, "--from=1d", "--by", by)
                self.assertTrue(bill["simulated"])
                self.assert_true(bill, by)
                self.assert_rows_add_up([bill], self.bill(*self.folder.glob("*.jsonl"), "--by", by))
                halves = ["--from=1d", "--to", middle], ["--from", middle]
                self.assert_rows_add_up([self.bill(*source, *half, "--by", by) for half in halves],
                                        bill)
        restarts = [(gap["node"], round(gap["duration_s"])) for gap in bill["gaps"][len(MODELS):]]
        self.assertEqual(sorted(restarts), [("arc", 2), ("arc", 2), ("h100", 2)])


if __name__ == "__main__":
    unittest.main()
