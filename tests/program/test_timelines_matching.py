"""Which recording of power, and which of its GPUs, a timeline is found to belong to."""

import random

from support import read_lines, run
from support_timelines import (BASE_S, GPUS, IDLE_W, SECOND_US, Draw, TimelineTestCase, Trace, busy,
                               gpu, loop, recording)


class MatchingTest(TimelineTestCase):
    def devices_of(self, *contents):
        report = self.report(*contents)
        self.assertEqual(report.get("losses", []), [])
        return {row["name"]: {device: round(joules, -2)
                              for device, joules in row["energy_by_device_j"].items()}
                for row in report["regions"] if row["kind"] == "kernel"}

    def assert_lost(self, contents, *words):
        report = self.report(*contents)
        losses = [loss for each in report.get("runs", [report]) for loss in each.get("losses", [])]
        self.assertTrue(any(all(word in loss for word in words) for loss in losses), losses)
        return report

    def test_the_process_tells_the_gpu_whatever_its_number(self):
        (first, hot), (second, cool) = busy(50, rank=0), busy(51, watts=200, name="b", rank=1)
        power = recording([gpu(0), gpu(1, cool, pid=51), gpu(2, hot, pid=50)])
        self.assertEqual(self.devices_of(power, first, second),
                         {"gemm": {GPUS[2]: 1200}, "b": {GPUS[1]: 800}})

    def test_else_the_number_does_among_the_visible_gpus(self):
        trace, draw = busy(device=1)
        plain = recording([gpu(0), gpu(1, draw), gpu(2)])
        self.assertEqual(self.devices_of(plain, trace), {"gemm": {GPUS[1]: 1200}})
        turned = recording([gpu(0, draw, visible_index=1), gpu(1), gpu(2, visible_index=0)])
        self.assertEqual(self.devices_of(turned, trace), {"gemm": {GPUS[0]: 1200}})

    def test_run_records_the_visible_gpus_numbers(self):
        path = self.folder / "power.jsonl"
        run("run", "--demo=nvidia-node", "--record", path, "true",
            env={"CUDA_VISIBLE_DEVICES": "2,0"})
        sample = next(line for line in read_lines(path) if "devices" in line)
        self.assertEqual({device["index"]: device["visible_index"] for device in sample["devices"]
                          if "visible_index" in device}, {2: 0, 0: 1})

    def test_a_gpu_that_nothing_tells_is_not_guessed(self):
        trace, draw = busy(rank=1)
        power = recording([gpu(0), gpu(1, draw)])
        [row] = [row for row in self.report(power, trace)["regions"] if row["kind"] == "kernel"]
        self.assertEqual(row["method"], "apportioned")
        self.assertLess(abs(row["energy_j"] - 1200), row["uncertainty_j"])
        self.assertIn("Choose it with -d", run("report", *self.write(power, trace)).stdout)

    def test_a_number_that_fits_by_chance_is_not_trusted(self):
        """The script itself set CUDA_VISIBLE_DEVICES=1,2, so its GPU 1 is not the machine's."""
        (first, hot), (second, cool) = busy(rank=0), busy(51, 1, watts=100, name="b", rank=1)
        both = busy()[0]
        both.work("b", 2 * SECOND_US, 6 * SECOND_US, device=1)
        unused = gpu(0, command_role="other")
        for traces, pid in ([first, second], None), ([both], 50):
            power = recording([unused, gpu(1, hot, pid), gpu(2, cool, pid)])
            rows = self.rows(power, *traces, by="kernel")
            for name, joules in ("gemm", 1200), ("b", 400):
                self.assertEqual(rows[name]["method"], "apportioned")
                self.assertLess(abs(rows[name]["energy_j"] - joules), rows[name]["uncertainty_j"])
            rest = rows["(outside the timeline)"]
            self.assertLess(abs(rest["energy_j"] - 22 * IDLE_W), rest["uncertainty_j"])

    def test_the_power_tells_gpus_that_the_script_has_reordered(self):
        """Its second GPU draws half as much, and has other kernels."""
        trace, first = loop(1, 7)
        second = [(*piece[:2], piece[2] / 2) for piece in loop(1, 7, trace, device=1)[1]]
        for event in trace.events[len(first):]:
            event["name"] += "1"
        draws = Draw(first), Draw(second)
        for order, keys in ((0, 1), {}), ((1, 0), {}), ((1, 0), {"visible_index": 0}):
            gpus = [gpu(0, draws[order[0]], 50, **keys), gpu(1, draws[order[1]], 50)]
            gpus[1][1].update({key: 1 for key in keys})
            report = self.report(recording(gpus, to_s=8, lag_s=0.03, noise=0.003), trace)
            rows = {row["name"]: row for row in report["regions"]}
            for name, watts, number in ("gemm", 380, order[0]), ("gemm1", 190, order[1]):
                self.assertEqual(list(rows[name]["energy_by_device_j"]), [GPUS[number]])
                self.assertAlmostEqual(rows[name]["mean_power_w"], watts, delta=10)

    def test_the_load_tells_them_where_the_power_is_steady(self):
        trace, hot = busy()
        work = [(at_us, at_us + 1000, 160) for at_us in range(2 * SECOND_US, 6 * SECOND_US, 4000)]
        for piece in work:
            trace.work("b", *piece[:2], device=1)
        power = recording([gpu(0, Draw(work), 50, busy_ratio=0.25), gpu(1, hot, 50, busy_ratio=1)])
        devices = self.devices_of(power, trace)
        self.assertEqual((devices["gemm"], list(devices["b"])), ({GPUS[1]: 1200}, [GPUS[0]]))

    def test_gpus_of_one_process_that_nothing_tells_apart_need_their_order_given(self):
        (trace, hot), (_, cool) = busy(), busy(watts=100)
        trace.work("b", 2 * SECOND_US, 6 * SECOND_US, device=1)
        power = recording([gpu(0, cool, 50), gpu(1, hot, 50)])
        rows = self.rows(power, trace, by="kernel")
        for name, joules in ("gemm", 1200), ("b", 400):
            self.assertEqual(rows[name]["method"], "apportioned")
            self.assertLess(abs(rows[name]["energy_j"] - joules), rows[name]["uncertainty_j"])
        for options in [], ["-d", GPUS[0]]:
            printed = run("report", *self.write(power, trace), *options).stdout
            self.assertIn("set CUDA_VISIBLE_DEVICES for 'ergtop run'", " ".join(printed.split()))
        told = recording([gpu(0, cool, 50, visible_index=1), gpu(1, hot, 50, visible_index=0)])
        self.assertEqual(self.devices_of(told, trace),
                         {"gemm": {GPUS[1]: 1200}, "b": {GPUS[0]: 400}})

    def test_ranks_in_step_keep_their_numbers_though_one_gpu_is_disturbed(self):
        (first, work), (second, _) = loop(1, 5), loop(1, 5, Trace(51))
        for event in second.events:
            event["name"], event["args"]["device"] = "b", 1
        first.launch(0)
        second.launch(0)
        rolls = random.Random(1)
        noisy = Draw([(*piece[:2], rolls.uniform(0, 600)) for piece in work])
        rows = self.report(recording([gpu(0, noisy), gpu(1, Draw(work))]), first, second)["regions"]
        devices = {row["name"]: list(row["energy_by_device_j"]) for row in rows}
        self.assertEqual((devices["gemm"], devices["b"]), ([GPUS[0]], [GPUS[1]]))

    def test_ranks_with_recordings_of_their_own_make_one_job(self):
        contents = []
        for rank, watts in enumerate((300, 200)):
            trace, draw = busy(watts=watts, rank=rank)
            contents += [trace, recording([gpu(0, draw, pid=50)], host=f"node{rank}", rank=rank,
                                          ranks=4)]
        self.assertEqual(self.devices_of(*contents),
                         {"gemm": {f"node0/{GPUS[0]}": 1200, f"node1/{GPUS[0]}": 800}})

    def test_a_clock_that_is_set_forward_before_the_trace(self):
        trace, draw = busy(baseTimeNanoseconds=(BASE_S + 3600) * 10**9)
        lines = recording([gpu(0, draw)], -5, 10).splitlines(True)
        power = "".join(lines[:3] + [line.replace("T08:", "T09:") for line in lines[3:]])
        self.assertEqual(self.devices_of(power, trace), {"gemm": {GPUS[0]: 1200}})

    def test_what_cannot_be_matched_says_why_and_what_to_do(self):
        trace, draw = busy(rank=0)
        power = recording([gpu(0, draw, pid=50)])
        self.assert_lost([trace], "no recording of power was given", "ergtop run --record")
        self.assert_lost([recording([gpu(0)], 100, 102), trace], "begin at 2027-01-15T08:16:42Z",
                         "from 2027-01-15T08:18:20Z", "ergtop run --record")
        self.assert_lost([recording([gpu(0, draw)], 4, 10), trace], "outside the time of")
        self.assert_lost([power, busy(host_name="node2")[0]], "of their host")
        self.assert_lost([power, recording([gpu(0, draw, pid=50)], host="node2"), trace],
                         "give only that of their machine")
        self.assert_lost([power, trace, busy(99, name="b", rank=2)[0]], "2.json", "on no GPU")
        self.assert_lost([power, trace, busy(name="b", rank=2)[0]], "the same GPU and time")

    def test_a_copy_counts_once(self):
        trace, draw = busy()
        rows = self.rows(recording([gpu(0, draw)]), trace, trace, by="kernel")
        self.assertEqual(rows["gemm"]["calls"], 1)
