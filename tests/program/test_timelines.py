"""A profiler's timeline, alone and with a recording of power."""

import gzip
import itertools
import random
import re
import unittest

from support import run
from support_timelines import (GPUS, IDLE_W, LOOP_WATTS, SECOND_US, Draw, TimelineTestCase, Trace,
                               busy, gpu, loop, recording)


def step():
    """A forward pass, and a backward one on another thread, whose kernels start late."""
    trace = Trace()
    trace.range("user_annotation", "ProfilerStep#7", 0, 1000)
    trace.range("user_annotation", "nn.Module: encoder.attn", 10, 100)
    trace.operator("aten::view", 2, 4, sequence=5)
    trace.operator("aten::linear", 20, 90, sequence=5)
    trace.operator("aten::addmm", 30, 80, sequence=5)
    trace.work("gemm", 2000, 2300, trace.launch(40))
    trace.range("user_annotation", "backward", 200, 900)
    trace.operator("AddmmBackward0", 300, 400, tid=2, sequence=5, is_backward=True)
    trace.work("gemm", 2300, 2900, trace.launch(310, tid=2))
    return trace


def paths_of(report, kinds=("kernel", "copy")):
    return sorted(" / ".join(row["path"]) for row in report["regions"] if row["kind"] in kinds)


class NestingTest(TimelineTestCase):
    def test_a_backward_operator_stands_under_its_forward_module_in_any_order(self):
        trace = step()
        for seed in range(3):
            self.assertEqual(paths_of(self.report(trace)), [
                "ProfilerStep / backward / encoder.attn / AddmmBackward0 / gemm",
                "ProfilerStep / encoder.attn / aten::linear / aten::addmm / gemm"])
            random.Random(seed).shuffle(trace.events)

    def test_a_checkpoint_keeps_its_modules_and_its_numbers_apart(self):
        trace = Trace()
        trace.module("Net_0", 0, 100)
        trace.module("Block_0", 10, 40)
        trace.operator("aten::mm", 20, 30, sequence=1)
        trace.module("Head_0", 50, 90)
        trace.operator("aten::relu", 60, 70, sequence=2)
        trace.operator("ReluBackward0", 200, 300, tid=2, sequence=2, is_backward=True)
        trace.module("Head_0", 210, 250, tid=2)
        trace.operator("aten::relu", 220, 230, tid=2, sequence=1)
        trace.work("again", 1000, 1010, trace.launch(225, tid=2))
        trace.operator("MmBackward0", 400, 500, tid=2, sequence=1, is_backward=True)
        trace.work("gradient", 1010, 1020, trace.launch(410, tid=2))
        self.assertEqual(paths_of(self.report(trace)), [
            "Net_0 / Block_0 / MmBackward0 / gradient",
            "Net_0 / Head_0 / ReluBackward0 / aten::relu / again"])

    def test_graphs_and_work_without_a_launch_count_but_a_repeated_annotation_does_not(self):
        trace = Trace()
        trace.range("user_annotation", "decode", 0, 100)
        graph = trace.launch(10)
        trace.work("a", 200, 210, graph)
        trace.work("b", 210, 220, graph, category="gpu_memset")
        trace.work("early", 50, 60)
        trace.work("decode", 200, 220, category="gpu_user_annotation")
        self.assertEqual(paths_of(self.report(trace)), ["decode / a", "decode / b", "early"])

    def test_times_since_1970_keep_their_nanoseconds(self):
        event = '{"ph":"X","cat":"kernel","name":"k","ts":1800000000123456.789,"dur":%s}'
        text = '{"traceEvents":[%s,%s]}' % (event % "1.001", event % "2.5e-1")
        self.assertEqual(self.rows(text, by="kernel")["k"]["time_s"], 1.251e-6)


class TableTest(TimelineTestCase):
    def test_each_kind_adds_up_by_name(self):
        trace = step()
        trace.work("early", 1000, 1050)
        for by, expected in {
                "kernel": {"gemm": (2, 900, 900), "early": (1, 50, 50)},
                "operator": {"AddmmBackward0": (1, 600, 600), "aten::addmm": (1, 300, 300),
                             "(no operator)": (None, 50, 50)},
                "module": {"encoder.attn": (1, 900, 900), "(no module)": (None, 50, 50)},
                "annotation": {"ProfilerStep": (1, 900, 300), "backward": (1, 600, 600),
                               "(no annotation)": (None, 50, 50)}}.items():
            self.assertEqual({name: (row.get("calls"), round(row["time_s"] * 1e6),
                                     round(row["self_time_s"] * 1e6))
                              for name, row in self.rows(trace, by=by).items()}, expected)

    def test_names_are_short_in_the_table_and_whole_in_json(self):
        long = ("void at::native::(anonymous namespace)::elementwise_kernel<4, at::native::"
                "BinaryFunctor<c10::Half, at::native::MulFunctor<float>>, %s>(int)" % ("x" * 3000))
        trace = Trace()
        trace.work(long, 10, 40)
        trace.work("ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", 10, 30)
        trace.work("\x1b[2Jodd", 50, 51)
        table = run("report", *self.write(trace), "--by", "kernel").stdout
        self.assertIn(" elementwise_kernel<MulFunctor>\n", table)
        self.assertIn(" ncclDevKernel_Generic  [communication]\n", table)
        self.assertNotIn("\x1b", table)
        report = self.report(trace)
        self.assertEqual(report["regions"][0]["name"], long)
        self.assertEqual(report["gpu_activities"],
                         {"computing": {"time_s": 31e-6}, "communication": {"time_s": 20e-6}})

    def test_a_type_is_no_name_and_other_collectives_communicate_too(self):
        trace = Trace()
        trace.work("std::enable_if<((8)>(0))&&vllm::_typeConvert<c10::Half>::exists, void>::type "
                   "vllm::fused_add_rms_norm_kernel<c10::Half, 8>(c10::Half*)", 10, 40)
        trace.work("void (anonymous namespace)::multimem_all_reduce_kernel<float>(float*)", 50, 60)
        table = run("report", *self.write(trace), "--by", "kernel").stdout
        self.assertIn(" fused_add_rms_norm_kernel<...>\n", table)
        self.assertIn(" multimem_all_reduce_kernel<...>  [communication]\n", table)

    def test_by_says_that_there_are_no_regions(self):
        [path] = self.write(recording([gpu(0)]))
        words = "--by has no regions"
        self.assertNotIn(words, run("report", path).stdout)
        self.assertIn(words, run("report", path, "--by=kernel").stdout)
        self.assert_complaint(run("report", path, "--by=kernel", "--json=-"), words)
        self.assertIn(words, run("run", "--demo=nvidia-node", "--by=kernel", "true").stderr)

    def test_by_needs_a_kind(self):
        for options, words in (["--by", "size"], "kernel|"), (["--by=kernel", "--tree"], "flat"):
            for command in "report", "run":
                self.assert_complaint(run(command, *options, "true", status=2), words)


class PowerTest(TimelineTestCase):
    def assert_joules(self, row, joules):
        self.assertAlmostEqual(row["energy_j"], joules, delta=0.015 * joules)

    def test_work_outside_the_timeline_takes_nothing_from_it(self):
        """The program goes on at another power, and the CPU's energy is no kernel's."""
        trace, rolls, work, now_us = Trace(), random.Random(1), [], 10 * SECOND_US
        while now_us < 14 * SECOND_US:
            name, watts = rolls.choice([("hot", 350), ("cool", 150), (None, IDLE_W)])
            work.append((now_us, now_us + rolls.randrange(200, 9000), watts))
            if name:
                trace.work(name, *work[-1][:2])
            now_us = work[-1][1]
        draw = Draw(work + [(SECOND_US, 10 * SECOND_US, 400), (now_us, 29 * SECOND_US, 250)])
        cpu = Draw(), {"id": "cpu0", "kind": "cpu", "command_role": "always"}
        report = self.report(recording([gpu(0, draw), cpu], 0, 30), trace, options=["--by=kernel"])
        rows = {row["name"]: row for row in report["regions"]}
        for name, watts in ("hot", 350), ("cool", 150), ("(outside regions)", IDLE_W):
            self.assertAlmostEqual(rows[name]["mean_power_w"], watts, delta=4)
        self.assert_joules(rows["(outside the timeline)"], 3600 + 3750 + 32 * IDLE_W)
        self.assertAlmostEqual(sum(row["energy_j"] for row in rows.values()), report["energy_j"], 2)

    def test_streams_that_overlap_count_no_joule_twice(self):
        trace, draw = busy()
        trace.work("ncclKernel", 2 * SECOND_US, 6 * SECOND_US)
        report = self.report(recording([gpu(0, draw)]), trace)
        for activity in "computing", "communication":
            self.assertEqual(report["gpu_activities"][activity]["time_s"], 4)
            self.assert_joules(report["gpu_activities"][activity], 600)

    def test_brief_kernels_that_overlap_take_none_of_the_idle_time(self):
        trace, work = Trace(), []
        for from_us in range(2 * SECOND_US, 6 * SECOND_US, 1000):
            for name in "a", "b":
                trace.work(name, from_us + 100, from_us + 400)
                work.append((from_us + 100, from_us + 400, 300))
        rows = self.rows(recording([gpu(0, Draw(work))]), trace, by="kernel")
        self.assertEqual(rows["a"]["time_s"], 1.2)
        self.assertAlmostEqual(rows["(outside regions)"]["time_s"], 2.8, delta=0.01)

    def test_one_short_step_has_honest_intervals_and_advice(self):
        trace = Trace()
        work = [(5_000_000, 5_030_000, 400), (5_030_000, 5_060_000, 100)]
        trace.range("user_annotation", "ProfilerStep#1", 4_900_000, 5_000_000)
        trace.work("hot", *work[0][:2], trace.launch(4_950_000))
        trace.work("cool", *work[1][:2], trace.launch(4_960_000))
        power = recording([gpu(0, Draw(work))], period_s=0.1, lag_s=0.05, noise=0.02)
        rows = self.rows(power, trace, by="kernel")
        for name, joules in ("hot", 12), ("cool", 3):
            self.assertLess(abs(rows[name]["energy_j"] - joules), rows[name]["uncertainty_j"])
            self.assertLess(rows[name]["uncertainty_j"], 18)  # it cannot have drawn much more
        printed = run("report", *self.write(power, trace)).stdout
        self.assertIn("profile about 30 s, which is 500 steps.", printed)

    def test_what_a_short_timeline_leaves_out_neither_blurs_nor_dwarfs_it(self):
        trace, work = loop(5, 5.04)
        power = recording([gpu(0, Draw(work))], period_s=0.1, lag_s=0.05, noise=0.02)
        rows = self.rows(power, trace, by="kernel")
        self.assertLess(rows["(outside regions)"]["uncertainty_j"], 600 * 0.01)
        self.assertLess(rows["(outside the timeline)"]["uncertainty_j"], 600 * 0.05)
        page = self.folder / "page.html"
        table = run("report", *self.write(power, trace), "--by=kernel", "--html", page).stdout
        shares = [float(share) for share in re.findall(r"([\d.]+)%  apportioned", table)]
        self.assertAlmostEqual(sum(shares), 100, delta=0.3)
        self.assertGreater(max(shares), 30)
        self.assertEqual(page.read_text().count("(outside the timeline)"), 1)  # in the table

    def test_work_that_goes_on_past_the_power_is_not_taken_for_idle_draw(self):
        trace, work = loop(1, 10)
        text, gpus = trace.text(), [gpu(0, Draw(work))]
        for from_s, to_s, options in (0, 5, []), (5, 12, []), (0, 12, ["--from=3s", "--to=8s"]):
            power = recording(gpus, from_s, to_s, lag_s=0.006, noise=0.003)
            rows = self.report(power, text, options=options)["regions"]
            watts = {row["name"]: row.get("mean_power_w") for row in rows}
            for name, true_w in *LOOP_WATTS.items(), ("(outside regions)", IDLE_W):
                self.assertAlmostEqual(watts[name], true_w, delta=20, msg=(name, from_s, to_s))

    def test_the_time_between_a_schedules_cycles_does_not_blur_them(self):
        """The GPU works before each, and waits while its trace is written."""
        traces, work = [], []
        for start_s in 1, 21, 41:
            trace, traced = loop(start_s + 10, start_s + 12)
            traces.append(trace)
            work += [(start_s * SECOND_US, traced[0][0], 300), *traced]
        power = recording([gpu(0, Draw(work))], 0, 60, lag_s=0.006, noise=0.003)
        rows = self.rows(power, *traces, by="kernel")
        for name, watts in LOOP_WATTS.items():
            self.assertEqual(rows[name]["method"], "fitted")
            self.assertAlmostEqual(rows[name]["mean_power_w"], watts, delta=20)
        self.assert_joules(rows["(outside the timeline)"], 30 * 300 + 24 * IDLE_W)

    def test_a_cycle_without_kernels_leaves_the_time_between_those_of_the_others(self):
        (trace, work), last = loop(1, 5), Trace()
        last.range("user_annotation", "ProfilerStep#9", 8 * SECOND_US, 8 * SECOND_US + 300)
        cpu = Draw(), {"id": "cpu0", "kind": "cpu", "command_role": "always"}
        rows = self.rows(recording([gpu(0, Draw(work)), cpu]), trace, last, by="kernel")
        between_us = sum(after[0] - before[1] for before, after in zip(work, work[1:]))
        self.assertAlmostEqual(rows["(outside regions)"]["time_s"], between_us / 1e6, delta=0.01)
        self.assertAlmostEqual(rows["(outside regions)"]["mean_power_w"], IDLE_W, delta=10)

    def test_another_process_on_the_gpu_is_told_of_and_widens_the_rows(self):
        """It adds 100 W throughout."""
        trace, work = loop(1, 5, gap_us=0)
        trace.range("user_annotation", "train", 0, 10)
        launch = trace.launch(5)
        for event in trace.events[:-2]:
            event["args"]["correlation"] = launch
        true_j = dict.fromkeys(LOOP_WATTS, 0)
        for name, (from_us, to_us, watts) in zip(itertools.cycle(LOOP_WATTS), work):
            true_j[name] += watts * (to_us - from_us) / 1e6
        true_j["train"] = sum(true_j.values())
        draw = Draw([(*piece[:2], piece[2] + 100) for piece in work])
        own, other = {"pid": 50, "busy_ratio": 0.7}, {"pid": 77, "busy_ratio": 0.3}
        for keys in ({"clients": [own, other]}, {"clients": [other], "shared_with": ["77"]},
                     {"shared_with": ["unknown"]}):
            power = recording([gpu(0, draw, **keys)], to_s=6)
            report = self.report(power, trace)
            rows = {row["name"]: row for row in report["regions"]}
            for name, joules in true_j.items():
                self.assertEqual(rows[name]["method"], "apportioned")
                self.assertLess(rows[name]["energy_j"] - joules, rows[name]["uncertainty_j"])
            computing = report["gpu_activities"]["computing"]
            self.assertLess(computing["energy_j"] - true_j["train"], computing["uncertainty_j"])
        self.assertIn("Another process worked", run("report", *self.write(power, trace)).stdout)

    def test_a_process_that_does_not_disturb_the_timeline_changes_nothing(self):
        """A compositor, the program under its host's PID, and one that has ended before."""
        trace, work = loop(3, 7)
        own, other = {"pid": 50, "busy_ratio": 0.8}, {"pid": 77, "busy_ratio": 0.375}
        quiet, hidden, early = (
            recording([gpu(0, Draw(work), clients=clients, shared_with=named)], to_s=8)
            for clients, named in (([own, {**other, "busy_ratio": 0.01}], ["77"]), ([other], []),
                                   ([own, other], ["77"])))
        early = early.replace("0.375}", "0.3}", 2).replace("0.375}", "0}")
        for power in quiet, hidden, early:
            self.assertEqual(self.rows(power, trace, by="kernel")["gemm"]["method"], "fitted")

    def test_without_a_gpu_the_operators_get_the_cpu(self):
        trace = Trace()
        trace.module("Net_0", SECOND_US, 9 * SECOND_US)
        trace.operator("aten::linear", 2 * SECOND_US, 8 * SECOND_US)
        trace.operator("aten::addmm", 3 * SECOND_US, 7 * SECOND_US)
        cpu = Draw([(3 * SECOND_US, 7 * SECOND_US, 150)]), {"id": "cpu0", "kind": "cpu",
                                                            "command_role": "always"}
        power = recording([cpu, gpu(0)])
        rows = self.rows(power, trace, by="operator")
        self.assert_joules(rows["aten::addmm"], 600)
        self.assert_joules(rows["aten::linear"], 2 * IDLE_W)
        self.assert_joules(self.rows(power, trace, by="module")["Net_0"], 600 + 4 * IDLE_W)

    def test_a_part_of_the_time_or_of_the_gpus(self):
        trace, draw = busy(device=1)
        power = recording([gpu(0), gpu(1, draw, pid=50)])
        stream = "".join(power.splitlines(True)[1:-1]).replace("energy_steps", "unknown")
        options = ["--from=4s", "--by=kernel"]
        reports = (self.report(text, trace, options=options) for text in (power, stream))
        fine, coarse = ({row["name"]: row for row in each["regions"]} for each in reports)
        self.assert_joules(fine["gemm"], 600)
        self.assertLess(abs(coarse["gemm"]["energy_j"] - 600), coarse["gemm"]["uncertainty_j"])
        self.assertIn("(outside the timeline)", coarse)
        rows = self.report(power, trace, options=["-d", GPUS[0], "--by=kernel"])["regions"]
        self.assertNotIn("energy_j", next(row for row in rows if row["name"] == "gemm"))


class BadFileTest(TimelineTestCase):
    def test_each_names_its_cause(self):
        whole = step().text().encode()
        kernel = b'{"traceEvents":[{"ph":"X","cat":"kernel","name":"k","ts":%s,"dur":%s}]}'
        packed = gzip.compress(whole)
        for content, words in (
                (whole[:-40], "is cut short"), (packed[:-30], "is cut short"),
                (packed[:-8] + bytes(8), "gzip data is damaged"),
                (whole.replace(b'"dur"', b"dur"), "no JSON from byte"),
                (b'{"traceEvents":' + b"[" * 5000, "no JSON from byte"),
                (b'{"traceEvents":["' + b"x" * (5 << 20), "more than 4 MiB"),
                (b'{"traceEvents":[{"ph":"X","cat":"v8","ts":1,"dur":1}]}', "without any kernel"),
                (kernel % (b"-5", b"1"), "between 1970 and 2096"),
                (kernel % (b"9e15", b"9e15"), "between 1970 and 2096"),
                (kernel % (b"1e6", b"1e13"), "more than 31 days")):
            path = self.folder / "trace.json"
            path.write_bytes(content)
            self.assert_complaint(run("report", path, status=1), "trace.json", words)

    def test_a_foreign_file_fails_if_it_is_named_but_not_in_a_folder(self):
        paths = self.write(recording([gpu(0)]), "")
        self.assert_complaint(run("report", *paths), "1.json", "is empty")
        for content in "words\n", "NVIDIA Tegra Profiler Report":
            paths[1].write_text(content)
            for command in "report", "export":
                self.assert_complaint(run(command, *paths, status=1), "1.json")
                self.assert_complaint(run(command, self.folder), "1.json")

    def test_a_kernel_without_times_is_counted_as_lost(self):
        trace = step()
        trace.work("unknown", 0, 0)
        self.assertEqual(self.report(trace)["region_faults"], {"lost_sums": 1})


if __name__ == "__main__":
    unittest.main()
