"""Regions by rank and the ranks' waiting, on jobs whose truth is known."""

import json
import random

from support import parse_json, reads_recordings, run
from support_run import RunTestCase

WATTS = {"compute": 400, "wait": 120, "exchange": 250, "idle": 60}
CPU_W = 150
PERIOD_S = 0.02


class Rank:
    """Its GPU's phases and its marks, in seconds from the job's start."""

    def __init__(self, number, name, exchange_s):
        self.number, self.name, self.exchange_s = number, name, exchange_s
        self.phases, self.marks = [], []
        self.seen = None

    def step(self, start_s, arrival_s, meeting_s):
        end_s = meeting_s + self.exchange_s
        self.phases += [(start_s, arrival_s, "compute"), (arrival_s, meeting_s, "wait"),
                        (meeting_s, end_s, "exchange")]
        self.marks += [(2, start_s, arrival_s, 1), (3, arrival_s, end_s, 1)]
        return end_s

    def time_s(self, kind):
        return sum(last - first for first, last, phase in self.phases if phase == kind)

    def joules_until(self, time_s):
        return WATTS["idle"] * time_s + sum(
            (WATTS[phase] - WATTS["idle"]) * (min(last, time_s) - first)
            for first, last, phase in self.phases if first < time_s)

    def lines(self, count, length_s, host, gpu):
        """Each node's clock has its own zero."""
        zero_s = 1000 + 500 * host
        paths = [{"id": 1, "parent": 0, "name": "step", "kind": "region"},
                 {"id": 2, "parent": 1, "name": "compute", "kind": "region"},
                 {"id": 3, "parent": 1, "name": self.name, "kind": "region"},
                 {"id": 4, "parent": 3, "name": "inner", "kind": "region"}]
        yield {"type": "start", "host": f"node{host}", "boot_id": "b", "command": ["app"],
               "job": "7", "rank": self.number, "ranks": count, "energy_period_s": PERIOD_S}
        for second in range(length_s):
            spans = [number for path, first, last, calls in self.marks if int(first) == second
                     for number in (path, round(first * 1e9),
                                    round(last * 1e9) - round(first * 1e9), calls)]
            yield {"type": "regions", "origin_s": zero_s, "paths": [] if second else paths,
                   "spans": spans}
            ticks = [tick * PERIOD_S for tick in range(50 * second + 1 - 3 * (second == 0),
                                                       50 * second + 51)]
            devices = [{"id": name, "kind": kind, "in_total": True, "energy_method": "counter",
                        "sensor_period_s": PERIOD_S, "command_role": role, "power_limit_w": 450,
                        "energy_j": joules(second + 1),
                        "energy_steps": [[zero_s + tick, 100 + joules(tick)] for tick in ticks]}
                       for name, kind, role, joules in (
                           (f"0000:0{gpu}:00.0", "gpu", "used", self.joules_until),
                           ("cpu0", "cpu", "always", lambda time_s: CPU_W * time_s),
                           *([("0000:01:00.0", "gpu", "other", self.seen.joules_until)]
                             if self.seen else []))]
            devices[0]["command_pids"] = [str(100 + self.number)]
            if self.seen:
                devices[-1]["shared_with"] = [str(100 + self.seen.number)]
            yield {"type": "sample", "host": f"node{host}", "monotonic_s": zero_s + second + 1,
                   "elapsed_s": second + 1, "interval_s": 1, "devices": devices}
        yield {"type": "end", "exit_status": 0}


def job(count=2, name="allreduce", compute_s=None, steps=16, meets=True, exchange_s=0.01):
    """By default any rank may be the slowest of a step."""
    chance = random.Random(count)
    compute_s = compute_s or (lambda rank: chance.uniform(0.1, 0.7))
    ranks = [Rank(number, name, exchange_s) for number in range(count)]
    starts_s = [0.3] * count
    for _ in range(steps):
        arrivals_s = [start_s + compute_s(number) for number, start_s in enumerate(starts_s)]
        starts_s = [rank.step(start_s, arrival_s,
                              max(arrivals_s) if meets else arrival_s + chance.uniform(0, 0.2))
                    for rank, start_s, arrival_s in zip(ranks, starts_s, arrivals_s)]
    return ranks


@reads_recordings
class ByRankTest(RunTestCase):
    def report(self, ranks, *options, count=None, per_node=2, shares_gpu=False):
        length_s = int(max(rank.phases[-1][1] for rank in ranks)) + 2
        paths = [self.folder / f"{rank.number}.jsonl" for rank in ranks]
        for rank, path in zip(ranks, paths):
            lines = rank.lines(count or len(ranks), length_s, rank.number // per_node,
                               0 if shares_gpu else rank.number % per_node)
            path.write_text("".join(json.dumps({"format": 1, **line}) + "\n" for line in lines))
        self.printed = run("report", *paths, *options, "--json", self.json).stdout
        return parse_json(self.json.read_text())

    def assert_waiting(self, ranks, report, watts):
        waiting = report["waiting"]
        for rank, found in zip(ranks, waiting["ranks"]):
            self.assertEqual(found["rank"], rank.number)
            self.assertAlmostEqual(found["time_s"], rank.time_s("wait"), delta=1e-4)
            self.assertAlmostEqual(found["energy_j"], watts * rank.time_s("wait"),
                                   delta=found["uncertainty_j"] + 0.01)
        true_j = watts * sum(rank.time_s("wait") for rank in ranks)
        self.assertAlmostEqual(waiting["energy_j"] / true_j, 1, delta=0.1)
        self.assertLess(waiting["uncertainty_j"], 0.4 * true_j)

    def assert_unknown(self, report, cause):
        self.assertNotIn("waiting", report)
        self.assertIn(cause, report["waiting_unknown_cause"])
        self.assertIn(cause, self.printed)

    def test_each_rank_has_its_part_of_a_row(self):
        ranks = job(4)
        report = self.report(ranks, "-d", "0000:00:00.0,0000:01:00.0")
        [row] = [row for row in report["regions"] if row["name"] == "compute"]
        self.assertEqual([(each["rank"], each["calls"]) for each in row["ranks"]],
                         [(number, 16) for number in range(4)])
        for rank, found in zip(ranks, row["ranks"]):
            self.assertAlmostEqual(found["time_s"], rank.time_s("compute"), delta=1e-6)
            self.assertAlmostEqual(found["energy_j"] / found["time_s"], WATTS["compute"], delta=8)
        self.assertRegex(self.printed, r"\n +3 +16 .* step / compute\n")

    def test_the_parts_add_up_to_the_row_with_a_shared_cpu(self):
        for row in self.report(job(3))["regions"]:
            for key in ("calls", "time_s", "energy_j") if row["path"] else ():
                self.assertAlmostEqual(sum(each.get(key, 0) for each in row["ranks"]), row[key], 5)

    def test_waiting_is_right_when_the_slowest_rank_changes_and_leaves_out_a_shared_cpu(self):
        ranks = job(6)
        self.assert_waiting(ranks, self.report(ranks), WATTS["wait"])
        self.assertIn("the least, the median and the most", self.printed)

    def test_a_rank_with_a_node_to_itself_also_waits_with_its_cpu(self):
        ranks = job(2, "MPI_Barrier", lambda rank: 0.2 + 0.3 * rank)
        report = self.report(ranks, per_node=1)
        self.assert_waiting(ranks, report, WATTS["wait"] + CPU_W)
        self.assertLess(report["waiting"]["ranks"][1]["energy_j"], 0.01)

    def test_an_exchange_that_draws_more_does_not_pass_for_waiting(self):
        """The calls' mean power is 31% above that of waiting, and then 54%."""
        for exchange_s in 0.12, 0.3:
            ranks = job(compute_s=lambda rank: 0.2 + 0.3 * rank, exchange_s=exchange_s)
            waiting = self.report(ranks)["waiting"]
            true_j = WATTS["wait"] * ranks[0].time_s("wait")
            self.assertAlmostEqual(waiting["energy_j"] / true_j, 1, delta=0.05)
            self.assertAlmostEqual(waiting["energy_j"], true_j, delta=waiting["uncertainty_j"])

    def test_the_interval_holds_though_all_ranks_wait_alike(self):
        for count, exchange_s in (2, 0.05), (2, 0.3), (4, 0.3):
            ranks = job(count, exchange_s=exchange_s)
            for rank, found in zip(ranks, self.report(ranks)["waiting"]["ranks"]):
                self.assertAlmostEqual(found["energy_j"], WATTS["wait"] * rank.time_s("wait"),
                                       delta=found["uncertainty_j"])
            self.assertRegex(self.printed, r"about [\d.]+% of the job's energy \([\d.]+% to ")

    def test_a_region_may_have_the_name_of_its_call(self):
        for name in "dist.all_reduce(loss.sum)", "comm.Barrier", "Solver::MPI_Allreduce":
            self.assertIn("waiting", self.report(job(name=name, steps=3)))

    def test_regions_within_a_collective_are_a_part_of_it(self):
        ranks = job(compute_s=lambda rank: 0.2 + 0.3 * rank)
        for rank in ranks:
            rank.marks = [piece for path, first, last, calls in rank.marks for piece in (
                [(3, first, first + 0.002, 1), (4, first + 0.002, last, 1)] if path == 3
                else [(path, first, last, calls)])]
        self.assert_waiting(ranks, self.report(ranks), WATTS["wait"])

    def test_a_call_may_be_counted_in_the_last_of_its_pieces(self):
        """As `run` writes one that was open while it gathered the marks."""
        ranks = job(4)
        for rank in ranks:
            rank.marks = [piece for path, first, last, _ in rank.marks for piece in (
                (path, first, last - 0.004, 0), (path, last - 0.004, last, 1))]
        self.assert_waiting(ranks, self.report(ranks), WATTS["wait"])

    def test_a_gpu_is_not_shared_because_another_rank_sees_it_in_use(self):
        ranks = job(compute_s=lambda rank: 0.5 - 0.3 * rank)
        ranks[0].seen = ranks[1]
        self.assert_waiting(ranks, self.report(ranks), WATTS["wait"])

    def test_ranks_on_one_gpu_have_only_their_time(self):
        ranks = job()
        waiting = self.report(ranks, shares_gpu=True)["waiting"]
        self.assertEqual(waiting.keys(), {"time_s", "ranks"})
        self.assertEqual(waiting["ranks"][0].keys(), {"rank", "time_s"})

    def test_waiting_is_left_out_where_it_cannot_be_known(self):
        self.assert_unknown(self.report(job(3)[:2], count=3), "missing")
        self.assert_unknown(self.report(job(meets=False)), "together")
        self.assert_unknown(self.report(job(), "--from", "2s"), "a part")
        ranks = job()
        ranks[1].marks.pop()
        self.assert_unknown(self.report(ranks), "'allreduce' equally often")

    def test_other_names_are_not_taken_for_waiting(self):
        for name in "broadcast", "barrier.setup", "copy(barrier)":
            self.assert_unknown(self.report(job(name=name, steps=3)), 'one named "barrier"')
