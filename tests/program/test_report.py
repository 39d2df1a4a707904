"""ergtop report, on what run and pipe wrote and on recordings whose figures are known."""

import csv
import json
import os
import pty
import shutil
import unittest
from datetime import datetime, timezone
from unittest import mock

from support import CARD, FIXTURES, parse_json, parse_lines, run
from support_run import RunTestCase

REPORT_ONLY = ("nodes", "ranks", "crashed_ranks", "missing_ranks", "processes", "users", "jobs",
               "pods")


def rank_lines(rank, first_s, last_s, host="node1", boot="b1", ranks=4, gpu=CARD, status=0):
    """A rank that watches a GPU of 100 W, and has a quarter of it. A status of None is a crash."""
    def sample(end_s):
        steps = [[tenth / 10, 10 * tenth - 100 * first_s + 10]
                 for tenth in range(10 * end_s - 9 - 2 * (end_s == first_s + 1), 10 * end_s + 1)]
        elapsed_s = end_s - first_s
        device = {"id": gpu, "kind": "gpu", "in_total": True, "energy_j": 100 * elapsed_s,
                  "energy_method": "counter", "sensor_period_s": 0.001, "command_role": "used",
                  "command_energy_j": 25 * elapsed_s, "energy_steps": steps,
                  "clients": [{"pid": 7, "name": "app", "user": "ada", "job": "48213",
                               "busy_ratio": 0.5, "busy_s": 0.5 * (end_s - 1000),
                               "energy_j": 60 * elapsed_s, "gpu_held_s": elapsed_s,
                               "held_energy_j": 100 * elapsed_s}]}
        return {"type": "sample", "host": host, "monotonic_s": end_s, "elapsed_s": elapsed_s,
                "interval_s": 1, "devices": [device]}

    lines = [{"type": "start", "host": host, "boot_id": boot, "command": ["app"], "job": "j",
              "rank": rank, "ranks": ranks, "energy_period_s": 0.02},
             *map(sample, range(first_s + 1, last_s + 1))]
    if status is not None:
        lines.append({"type": "end", "exit_status": status})
    return "".join(json.dumps({"format": 1, **line}) + "\n" for line in lines)


@unittest.skipUnless(os.environ.get("ERGTOP_JANSSON", "1") == "1", "built without jansson")
class ReportTestCase(RunTestCase):
    def setUp(self):
        super().setUp()
        self.job = self.folder / "job"
        self.job.mkdir()

    def add_rank(self, rank, *arguments, **options):
        path = self.job / f"{rank}.jsonl"
        path.write_text(rank_lines(rank, *arguments, **options))
        return path

    def report(self, *paths, **options):
        """Gives the result, and keeps what was printed."""
        self.printed = run("report", *paths, "--json", self.folder / "report.json", **options)
        return self.result("report")


class SameAsRunTest(ReportTestCase):
    def test_a_recording_gives_the_figures_that_run_printed(self):
        for arguments in (["--demo"], ["--demo=nvidia-h100"], ["--demo=cray"],
                          ["--demo=laptop", "--repeat", 2, "--baseline", 200], []):
            with self.subTest(arguments):
                recording = self.folder / "r.jsonl"
                summary = self.measure(*arguments, "--record", recording, "--force", "sleep", 0.6)
                report = self.report(recording)
                self.assertEqual({key: report[key] for key in report if key not in REPORT_ONLY},
                                 self.result())
                for line in summary.splitlines():
                    if not line.startswith(("ergtop: run ", "'ergtop doctor'")):
                        self.assertIn(line, self.printed.stdout)

    def test_a_stored_recording_of_format_1_gives_its_stored_result(self):
        report = self.report(FIXTURES / "run-format-1.jsonl")
        stored = parse_json((FIXTURES / "result-format-1.json").read_text())
        self.assertEqual({key: report[key] for key in stored}, stored)


class JobTest(ReportTestCase):
    def test_a_device_counts_once_over_the_union_of_the_ranks_time(self):
        for rank, span in enumerate([(1005, 1012), (1000, 1010), (1002, 1004), (1020, 1023)]):
            self.add_rank(rank, *span)
        report = self.report(self.job)
        self.assertEqual((report["energy_j"], report["duration_s"]), (1500, 15))
        self.assertEqual(report["command_energy_j"], 25 * (7 + 10 + 2 + 3))
        self.assertEqual([each["energy_j"] for each in report["ranks"]], [700, 1000, 200, 300])
        self.assertEqual((report["missing_ranks"], report["crashed_ranks"]), ([], []))
        for table in ("processes", "users", "jobs"):
            [row] = report[table]
            self.assertEqual((row["energy_j"], row["gpu_time_s"]), (900, 7.5))
            self.assertEqual((row["held_energy_j"], row["gpu_held_s"]), (1500, 15))

    def test_other_nodes_boots_and_devices_add_up(self):
        self.add_rank(0, 1000, 1010)
        self.add_rank(1, 1000, 1010, host="node2")
        self.add_rank(2, 1000, 1010, boot="b2")
        self.add_rank(3, 1000, 1010, gpu="0000:0a:00.0")
        report = self.report(self.job)
        self.assertEqual([(each["host"], each["energy_j"]) for each in report["nodes"]],
                         [("node1", 2000), ("node1", 1000), ("node2", 1000)])
        self.assertEqual((report["energy_j"], report["duration_s"]), (4000, 10))

    def test_crashed_and_missing_ranks_are_named_and_the_rest_count(self):
        self.add_rank(0, 1000, 1005, ranks=8)
        self.add_rank(2, 1000, 1008, ranks=8, status=None)
        self.add_rank(3, 1000, 1002, ranks=8, status=137)
        self.add_rank(4, 1000, 1000, ranks=8, status=None)
        (self.job / "5.jsonl").touch()
        report = self.report(self.job)
        self.assertEqual((report["energy_j"], report["exit_status"]), (800, 137))
        self.assertEqual((report["crashed_ranks"], report["missing_ranks"]),
                         ([2, 3, 4], [1, 5, 6, 7]))
        for words in ("Rank 1 of job j is missing", "Ranks 5 to 7", "Rank 2 has no end",
                      "Rank 3 was killed by signal 9"):
            self.assertIn(words, self.printed.stdout)
        self.assertIn("5.jsonl' is empty", self.printed.stderr)

    def test_a_file_that_is_given_twice_or_copied_counts_once(self):
        path = self.add_rank(0, 1000, 1010, ranks=1)
        once = self.report(path)
        shutil.copy(path, self.job / "copy.jsonl")
        self.assertEqual(self.report(path, path, self.job), once)

    def test_a_terminal_sees_progress(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.finish(self.start("report", self.add_rank(0, 1000, 1001), stderr=terminal))
        self.assertRegex(os.read(screen, 999), rb"\A\rergtop: reading file 1 of 1, \d+%")


def launched(rank, first_s, last_s, clock_s=0, host="node1", **start):
    """Such a rank with dates, by a clock that is ahead by `clock_s`, and no job unless given."""
    lines = parse_lines(rank_lines(rank, first_s, last_s, host=host))
    lines[0].update({"job": None, "ranks": 2 if rank is not None else None, **start})
    for line in lines[1:-1]:
        wall_s = 1.8e9 + clock_s + line["monotonic_s"]
        line["time"] = datetime.fromtimestamp(wall_s, timezone.utc).isoformat()
    return "".join(json.dumps(line) + "\n" for line in lines)


class SeparateRunsTest(ReportTestCase):
    TWO = launched(None, 1000, 1002, command=["first"]) + launched(None, 1003, 1008)

    def write(self, *texts):
        paths = [self.job / f"{number}.jsonl" for number in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_text(text)
        return paths

    def assert_runs(self, *runs):
        """Each is a list of recordings, and must give what it gives alone, in any order."""
        alone = [self.report(*self.write(*texts)) for texts in runs]
        self.assertFalse([each for each in alone if "runs" in each])
        paths = self.write(*sum(runs, []))
        for order in paths, paths[::-1]:
            report = self.report(*order)
            self.assertEqual(report.keys(), {"format", "runs"})
            for each in report["runs"]:
                del each["files"], each["start_time"]
                each.pop("step", None)
            self.assertEqual(report["runs"], alone)

    def test_unrelated_commands_are_apart_even_at_the_same_time(self):
        self.assert_runs([launched(None, 1000, 1005, command=["a"], job="7")],
                         [launched(None, 1001, 1003, command=["a"], job="7")],
                         [launched(None, 1002, 1009, command=["b"], host="node2")])

    def test_a_stale_rank_is_a_run_of_its_own(self):
        for stale, fresh in (({"job": "6"}, {"job": "7"}), ({"ranks": 4}, {}),
                             ({"job": "7", "launch": "0"}, {"job": "7", "launch": "1"})):
            self.assert_runs([launched(1, 999, 1004, **stale)], [launched(0, 1000, 1005, **fresh)])
        for end_s, start in (1998, {}), (1960, {"job": "7"}), (1010, {"launch": "0"}):
            self.assert_runs([launched(2, 1000, end_s, ranks=3, **start)],
                             [launched(rank, 2000, 2002, ranks=3, **start) for rank in (0, 1)])

    def test_launches_that_follow_each_other_closely_are_apart(self):
        self.assert_runs(*([launched(rank, first_s, first_s + 2, job="7") for rank in (0, 1)]
                           for first_s in (1000, 1002, 1005)))
        self.assert_runs([launched(0, 1000, 1002, job="7")],
                         [launched(1, 1004, 1009, job="7"), launched(0, 1005, 1009, job="7")])

    def test_launches_at_the_same_time_are_told_apart_by_their_commands(self):
        self.assert_runs(*([launched(rank, first_s + 2 * rank, 1009, command=[name])
                            for rank in (0, 1)] for first_s, name in ((1000, "a"), (1001, "b"))))

    def test_the_ranks_of_one_launch_stay_together(self):
        first = launched(0, 1000, 1002, ranks=3)
        for texts in (
                [first, launched(1, 1000, 1002, 4, "node2", ranks=3, command=["other"]),
                 launched(2, 5000, 5002, -4003, "node3", ranks=3)],
                [first, launched(1, 1090, 1099, ranks=3), launched(2, 1001, 1095, ranks=3)],
                [launched(rank, 1000 + 99 * rank, 1001 + 99 * rank, ranks=3, launch="4")
                 for rank in range(3)]):
            self.assertEqual([each["rank"] for each in self.report(*self.write(*texts))["ranks"]],
                             [0, 1, 2])

    def test_a_range_does_not_part_ranks_that_began_at_different_times(self):
        paths = self.write(launched(0, 1000, 1030), launched(1, 1020, 1030))
        self.assertEqual(self.report(*paths, "--to=2s")["energy_j"], 400)

    def test_a_range_of_dates_leaves_out_the_runs_beyond_it(self):
        report = self.report(*self.write(self.TWO), "--from=2027-01-15T08:16:43Z")
        self.assertEqual((report["command"], report["energy_j"]), (["app"], 500))

    def test_repetitions_stay_together(self):
        def series(rank, first_s):
            return "".join(launched(rank, first_s + 9 * i, first_s + 9 * i + 2, repetition=i + 1)
                           for i in range(3))

        self.assert_runs([series(None, 1000)], [series(None, 1027)],
                         [series(0, 1100), series(1, 1100)])
        report = self.report(*self.write(series(None, 1000) + series(None, 1027)))
        self.assertEqual([each["repeat"]["count"] for each in report["runs"]], [3, 3])

    def test_a_copy_is_no_further_run(self):
        paths = self.write(self.TWO, self.TWO)
        runs = self.report(*paths)["runs"]
        self.assertEqual([(each["energy_j"], each["files"]) for each in runs],
                         [(joules, list(map(str, paths))) for joules in (200, 500)])

    def test_a_stream_gives_each_run_and_then_all_the_plain_lines(self):
        plain = [run("pipe", "--demo=arc", "-i50", "-n2").stdout for _ in range(2)]
        report = self.report("-", stdin=None, input=plain[0] + self.TWO + plain[1])
        first, second, rest = report["runs"]
        self.assertEqual((first["energy_j"], second["energy_j"], report["simulated"]),
                         (200, 500, True))
        self.assertEqual(first["start_time"], "2027-01-15T08:16:40.000000Z")
        self.assertAlmostEqual(rest["energy_j"],
                               sum(parse_lines(text)[-1]["energy_j"] for text in plain), delta=0.02)
        self.assertRegex(self.printed.stdout, r"(?s)Run 1 of 3.*ergtop: first\n.*200.0 J.*"
                                              r"Run 2 of 3.*ergtop: app\n.*500.0 J.*"
                                              r"Run 3 of 3.*all that was recorded")

    def test_plain_lines_that_follow_a_crashed_run_are_not_its_own(self):
        plain = run("pipe", "--demo=arc", "-i50", "-n3").stdout
        *_, crashed, rest = self.report(*self.write(self.TWO.rpartition("{")[0] + plain))["runs"]
        self.assertEqual((crashed["energy_j"], crashed["duration_s"]), (500, 5))
        self.assertAlmostEqual(rest["energy_j"], parse_lines(plain)[-1]["energy_j"], delta=0.01)

    def test_only_several_runs_in_a_stream_need_a_temporary_file(self):
        with mock.patch.dict(os.environ, TMPDIR=str(self.folder / "absent")):
            self.report("-", stdin=None, input=launched(None, 1000, 1002))
            self.assertEqual(self.printed.stderr, "")
            failed = run("report", "-", stdin=None, input=self.TWO, status=1)
        self.assert_complaint(failed, "TMPDIR")
        self.assertEqual(failed.stdout, "")

    def test_tables_pages_and_charts_keep_the_runs_apart(self):
        paths = [FIXTURES / "regions-format-1.jsonl", *self.write(self.TWO)]
        alone, rows = (list(csv.DictReader(run("report", *each, "--csv", "-").stdout.splitlines()))
                       for each in (paths[:1], paths))
        self.assertTrue(alone)
        self.assertEqual(rows, [{**row, "run": "1"} for row in alone])
        self.assert_complaint(run("export", *paths, "--table", "regions", status=1), "3 separate")
        page = run("report", *paths, "--html", "-").stdout
        self.assertRegex(page,
                         r"(?s)Run 2 of 3.*Energy of first<.*200.0 J.*Energy of app<.*500.0 J")
        names = run("plot", paths[1], "-o", self.folder / "p", "--charts", "power").stdout.split()
        self.assertEqual(names, [f"{self.folder}/p-run{n}-{CARD}-power.svg" for n in (1, 2)])

    def test_two_steps_of_one_slurm_job_are_apart_also_after_an_export(self):
        for step in "01":
            with mock.patch.dict(os.environ, SLURM_JOB_ID="7", SLURM_STEP_ID=step,
                                 SLURM_PROCID=step, SLURM_STEP_NUM_TASKS="2"):
                run("run", "--demo=arc", "--record", self.job / "%r.jsonl", "true")
        exported = run("export", self.job, "--from=0").stdout
        for report in self.report(self.job), self.report("-", stdin=None, input=exported):
            self.assertEqual([each["missing_ranks"] for each in report["runs"]], [[1], [0]])


class PipeTest(ReportTestCase):
    def test_plain_lines_give_energy_and_gpu_time_by_process_user_and_job(self):
        text = run("pipe", "--demo=cray", "-i", "150ms", "-n", 5).stdout
        last = parse_lines(text)[-1]
        report = self.report("-", stdin=None, input=text)
        self.assertAlmostEqual(report["energy_j"], last["energy_j"], delta=0.01)
        self.assertAlmostEqual(report["duration_s"], last["elapsed_s"], delta=1e-5)
        clients = {client["pid"]: client for each in last["devices"] for client in each["clients"]}
        self.assertEqual(len(report["processes"]), 4)
        for row in report["processes"]:
            self.assertAlmostEqual(row["energy_j"], clients[row["pid"]]["energy_j"], delta=0.001)
            self.assertAlmostEqual(row["gpu_time_s"], clients[row["pid"]]["busy_s"], delta=0.001)
        [job] = report["jobs"]
        self.assertEqual(job["job"], "7731")
        self.assertAlmostEqual(job["energy_j"], sum(each["energy_j"] for each in clients.values()),
                               delta=0.01)
        self.assertFalse({"uncertainty_j", "command_energy_j", "command"} & report.keys())

    def test_a_pod_holds_a_gpu_once_for_all_its_processes_also_in_the_tail_of_a_file(self):
        def line(end_s):
            clients = [{"pid": pid, "user": "ada", "pod": "1f", "pod_namespace": "ml",
                        "pod_name": "nb", "power_w": 0, "energy_j": 0, "gpu_held_s": end_s,
                        "held_energy_j": 35 * end_s, "wasted_energy_j": 35 * end_s}
                       for pid in (7, 8)]
            gpu = {"id": CARD, "kind": "gpu", "in_total": True, "power_w": 70, "idle_power_w": 70,
                   "energy_j": 70 * end_s, "held_idle_s": end_s, "clients": clients}
            return json.dumps({"format": 1, "type": "sample", "monotonic_s": 100 + end_s,
                               "elapsed_s": end_s, "interval_s": 1, "devices": [gpu]}) + "\n"

        for first_s in 1, 50:
            text = "".join(map(line, range(first_s, first_s + 4)))
            report = self.report("-", stdin=None, input=text)
            self.assertEqual([row["held_energy_j"] for row in report["processes"]], [140, 140])
            for [row] in report["users"], report["pods"]:
                self.assertEqual([row[key] for key in ("energy_j", "gpu_held_s", "held_energy_j",
                                                       "wasted_energy_j")], [0, 4, 280, 280])
            self.assertEqual((row["pod_namespace"], row["pod_name"]), ("ml", "nb"))

    def test_the_tail_of_a_file_and_two_files_joined(self):
        first, second = (run("pipe", "--demo=arc", "-i50", "-n", 6).stdout for _ in range(2))
        tail = "".join(first.splitlines(keepends=True)[3:])
        start, *_, end = parse_lines(tail)
        self.assertAlmostEqual(start["power_w"], 159.14, delta=8)
        tail_j = start["power_w"] * start["interval_s"] + end["energy_j"] - start["energy_j"]
        both_j = end["energy_j"] + parse_lines(second)[-1]["energy_j"]
        for text, energy_j in ((tail, tail_j), (first + second, both_j), (second + first, both_j)):
            lines = parse_lines(text)
            report = self.report("-", stdin=None, input=text)
            self.assertAlmostEqual(report["duration_s"], sum(each["interval_s"] for each in lines),
                                   delta=1e-4)
            self.assertAlmostEqual(report["energy_j"], energy_j, delta=0.02)
            self.assertAlmostEqual(report["mean_power_w"], energy_j / report["duration_s"],
                                   delta=0.2)

    def test_a_tail_that_begins_with_a_missed_read_takes_no_part_for_the_whole(self):
        # The package draws 20 W and DRAM 5 W. DRAM's read at 10 s fails, and the next makes it up.
        devices = {10: {"energy_j": 245, "unmeasured_s": 1}, 11: {"energy_j": 275},
                   12: {"energy_j": 300, "power_w": 25}, 13: {"energy_j": 325, "power_w": 25}}
        text = "".join(json.dumps({
            "format": 1, "type": "sample", "monotonic_s": 100 + end_s, "elapsed_s": end_s,
            "interval_s": 1, "devices": [{"id": "cpu0", "kind": "cpu", "in_total": True, **values}],
        }) + "\n" for end_s, values in devices.items())
        [cpu] = self.report("-", stdin=None, input=text)["devices"]
        self.assertEqual((cpu["energy_j"], cpu["unmeasured_s"], cpu["mean_power_w"]), (50, 2, 25))


class BadInputTest(ReportTestCase):
    def test_a_cut_last_line_is_skipped_with_a_warning(self):
        path = self.add_rank(0, 1000, 1010, status=None)
        path.write_text(path.read_text()[:-40])
        self.assertEqual(self.report(path)["energy_j"], 900)
        self.assert_complaint(self.printed, "warning", "line 11", path)

    def test_a_damaged_line_in_the_middle_loses_no_joule(self):
        path = self.add_rank(0, 1000, 1010)
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[:4] + ["\0\0\n"] + lines[5:]))
        self.assertEqual(self.report(path)["energy_j"], 1000)

    def test_without_a_whole_sample_the_file_is_named(self):
        path = self.folder / "bad.jsonl"
        for content in ("", "notes\n", rank_lines(0, 1000, 1000), rank_lines(0, 1000, 1001)[:300]):
            with self.subTest(content[:20]):
                path.write_text(content)
                result = run("report", path, "--json", self.json, status=1)
                self.assert_complaint(result, path)
                self.assertEqual(result.stdout, "")
                self.assertFalse(self.json.exists())

    def test_what_cannot_be_read_fails_the_report(self):
        good = self.add_rank(0, 1000, 1001)
        newer = self.folder / "newer.jsonl"
        newer.write_text('{"format": 2, "type": "sample"}\n')
        self.assert_complaint(run("report", good, "absent", status=1), "'absent'")
        self.assert_complaint(run("report", good, newer, status=1), "format 2")
        self.assert_complaint(run("report", good, "--json", good, status=1), "also an input")
        self.assert_complaint(run("report", status=2), "needs a recording")

    def test_absurd_times_and_names_do_no_harm(self):
        path = self.folder / "odd.jsonl"
        text = rank_lines(0, 1000, 1003, host="a\x1b[2Jb")
        for old, new in (('"monotonic_s": 1002', '"monotonic_s": 3e9'), ("[1001.5,", "[3e9,"),
                         ('"elapsed_s": 1,', '"elapsed_s": 1e11,'), ('"ranks": 4', '"ranks": 1e99'),
                         ('"sensor_period_s": 0.001', '"sensor_period_s": 1e11')):
            with self.subTest(new):
                path.write_text(text.replace(old, new))
                self.report(path)
                self.assertNotIn("\x1b", self.printed.stdout)
