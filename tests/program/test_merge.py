"""Marks in one file meet the power in another."""

import json
import os
import resource
import sys
import unittest
from datetime import datetime, timezone
from unittest import mock

from support import CARD, FIXTURES, MIB, SANITIZED, parse_lines, reads_recordings, run
from support_run import RunTestCase

BOOTED_S = 1_800_000_000
MACHINE = {"type": "start", "host": "node1", "boot_id": "b1"}


def text_of(lines):
    return "".join(json.dumps({"format": 1, **line}) + "\n" for line in lines)


def without(kind, lines):
    return [line for line in lines if line["type"] != kind]


def power(first_s=1000, last_s=1100, clock_step=(0, 0), **start):
    """A stream of a GPU that draws 300 W from 1040 s to 1060 s, and else 100 W."""
    lines, joules = [{**MACHINE, **start}], 0
    for tenth in range(10 * first_s + 1, 10 * last_s + 1):
        joules += 30 if 10400 < tenth <= 10600 else 10
        wall_s = BOOTED_S + tenth / 10 + (clock_step[1] if tenth > 10 * clock_step[0] else 0)
        lines.append({"type": "sample", "host": lines[0]["host"], "monotonic_s": tenth / 10,
                      "time": datetime.fromtimestamp(wall_s, timezone.utc).isoformat(),
                      "elapsed_s": (tenth - 10 * first_s) / 10, "interval_s": 0.1,
                      "devices": [{"id": CARD, "kind": "gpu", "in_total": True,
                                   "energy_j": joules}]})
    return lines + [{"type": "end"}]


def marks(first_s=1040, last_s=1060, name="solve", path=1, **start):
    """One call, in pieces of a second."""
    lines = [{**MACHINE, "command": ["app"], **start}]
    for origin_s in range(first_s, last_s):
        lines.append({"type": "regions", "origin_s": origin_s,
                      "spans": [path, 0, 10**9, int(origin_s == first_s)]})
    lines[1]["paths"] = [{"id": path, "parent": 0, "name": name, "kind": "region"}]
    return lines + [{"type": "end", "exit_status": 0}]


def dated_marks(ahead_s=0, **start):
    first_s = BOOTED_S + ahead_s + 1040
    return marks(first_s, first_s + 20, clock="wall", boot_id=None, **start)


@reads_recordings
class MergeTestCase(RunTestCase):
    def write(self, *recordings):
        paths = [self.folder / f"{number}.jsonl" for number in range(len(recordings))]
        for path, lines in zip(paths, recordings):
            path.write_text(text_of(lines))
        return paths

    def report(self, *recordings, options=()):
        printed = run("report", *self.write(*recordings), *options, "--json", "-")
        self.assertEqual(printed.stderr, "")
        return json.loads(printed.stdout)

    def assert_region(self, report, name, time_s, energy_j):
        [row] = [row for row in report["regions"] if row["name"] == name]
        self.assertAlmostEqual(row["time_s"], time_s, delta=0.002)
        self.assertAlmostEqual(row["energy_j"], energy_j, delta=0.01 * energy_j)

    def assert_times_only(self, words, *recordings):
        """The marks come last."""
        report = self.report(*recordings)
        [alone] = [each for each in report.get("runs", [report]) if each.get("regions")]
        self.assertEqual([(row["name"], row["time_s"], row.get("energy_j"))
                          for row in alone["regions"]], [("solve", 20, None)])
        [loss] = alone["losses"]
        self.assertIn(words, loss)
        self.assertIn(f"{len(recordings) - 1}.jsonl", loss)


class SplitRecordingTest(MergeTestCase):
    WHOLE = parse_lines((FIXTURES / "regions-format-1.jsonl").read_text())
    POWER, MARKS = without("regions", WHOLE), without("sample", WHOLE)

    def test_the_halves_give_the_whole_in_any_order_and_form(self):
        whole = self.report(self.WHOLE)
        for halves in ([self.POWER, self.MARKS], [self.MARKS, self.POWER],
                       [self.MARKS + self.POWER], [self.POWER + self.MARKS]):
            self.assertEqual(self.report(*halves), whole)
        [path] = self.write(self.POWER)
        for paths, lines in (([], self.POWER + self.MARKS), ([path], self.MARKS)):
            piped = run("report", *paths, "-", "--json", "-", stdin=None, input=text_of(lines))
            self.assertEqual(json.loads(piped.stdout), whole)

    def test_a_range_and_the_table_of_regions_are_those_of_the_whole(self):
        options = ["--from", "0.05s", "--to", "0.2s"]
        self.assertEqual(self.report(self.MARKS, self.POWER, options=options),
                         self.report(self.WHOLE, options=options))
        whole, *halves = self.write(self.WHOLE, self.MARKS, self.POWER)
        self.assertEqual(run("export", *halves, "--table", "regions").stdout,
                         run("export", whole, "--table", "regions").stdout)

    def test_each_file_numbers_its_own_paths(self):
        start, *early, last, end = self.MARKS
        ids = {0: 0, 2: 5, 3: 4, 4: 3, 5: 2}
        last = {**last, "paths": [{**path, "id": ids[path["id"]], "parent": ids[path["parent"]]}
                                  for path in early[0]["paths"] + last["paths"]]}
        for key in "bins", "spans":
            last[key] = [number if i % 4 else ids[number] for i, number in enumerate(last[key])]
        whole = self.report(self.WHOLE)
        self.assertEqual(self.report([start, last, end], self.POWER, [start, *early, end]), whole)
        self.assertEqual(self.report(self.WHOLE[:-3] + self.WHOLE[-2:], [start, last, end]), whole)

    def test_copies_count_once(self):
        whole = self.report(self.WHOLE)
        self.assertEqual(self.report(self.MARKS, self.POWER, self.MARKS, self.POWER), whole)
        self.assertEqual(self.report(self.MARKS, self.WHOLE), whole)

    def test_each_rank_meets_its_own_power(self):
        def ranks(lines):
            return [[{**lines[0], "rank": rank, "ranks": 2}, *lines[1:]] for rank in (0, 1)]

        self.assertEqual(self.report(*ranks(self.MARKS), *ranks(self.POWER)),
                         self.report(*ranks(self.WHOLE)))

    def test_what_the_marks_have_lost_is_said(self):
        lossy = [*self.MARKS[:-1], {**self.MARKS[-1], "losses": ["some marks"]}]
        self.assertEqual(self.report(self.POWER, lossy)["losses"], ["some marks"])


class LongerPowerTest(MergeTestCase):
    def test_marks_take_the_power_of_their_time(self):
        report = self.report(marks(), power(), marks(1070, 1080, "write"))
        self.assertEqual((report["energy_j"], report.get("losses", [])), (14000, []))
        self.assert_region(report, "solve", 20, 6000)
        self.assert_region(report, "write", 10, 1000)
        self.assert_region(report, "(outside regions)", 70, 7000)

    def test_only_the_stretch_of_their_machine_counts(self):
        others = power(host="node2") + power(boot_id="b0") + power(900, 910)
        report = self.report(others + power(), marks())
        self.assert_region(report, "solve", 20, 6000)

    def test_dated_marks_follow_the_wall_clock(self):
        self.assert_region(self.report(power()[1:-1], dated_marks()), "solve", 20, 6000)
        self.assert_region(self.report(power(clock_step=(1020, 3600)), dated_marks(3600)),
                           "solve", 20, 6000)
        self.assert_region(self.report(power(clock_step=(1050, 3600)), dated_marks()),
                           "solve", 20, 6000)

    def test_marks_beyond_the_power_are_left_out_and_named(self):
        report = self.report(power(1045, 1055), marks())
        self.assert_region(report, "solve", 10, 3000)
        self.assertRegex(report["losses"][0], r"1\.jsonl' outside the time of '.*0\.jsonl")

    @unittest.skipIf(SANITIZED or sys.platform != "linux", "needs a limit on memory")
    def test_memory_does_not_grow_with_the_marks(self):
        # Held at once, these 1,200,000 spans would take 29 MB, beside the fit's 20 MB.
        busy = marks(1000, 2200)
        for line in busy[1:-1]:
            line["spans"] = [n for i in range(1000) for n in (1, i * 10**6, 500_000, 1)]
        for paths in self.write(busy, power(1000, 2200)), [self.folder / "0.jsonl"]:
            printed = run("report", *paths, "--json", "-", preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_DATA, (32 * MIB, 32 * MIB)))
            [row] = [row for row in json.loads(printed.stdout)["regions"] if row["name"] == "solve"]
            self.assertEqual((row["calls"], row["time_s"]), (1_200_000, 600))


class NoPowerTest(MergeTestCase):
    def test_marks_alone_give_times_and_say_why(self):
        self.assert_times_only("no recording of power", marks())
        paths = self.write(marks())
        self.assertRegex(run("report", *paths).stdout, r"(?s)solve.*Lost: the energy of the")
        self.assertIn("solve", run("report", *paths, "--html", "-").stdout)
        self.assert_complaint(run("export", *paths, "--table", "regions"), "warning", "energy")

    def test_marks_never_meet_another_machine_or_time(self):
        undated = [{**line, "time": None} for line in power()]
        for words, *recordings in (
                ("of their host", power(host="node2"), marks()),
                ("name no host", power(), marks(host=None)),
                ("another boot", power(boot_id="b2"), marks()),
                ("no boot id", power()[1:-1], marks()),
                ("another time", power(1000, 1040), marks()),
                ("another time", power(), dated_marks(3600)),
                ("no dates", undated, dated_marks()),
                ("set back", power(clock_step=(1050, -20)), dated_marks())):
            with self.subTest(words):
                self.assert_times_only(words, *recordings)

    def test_two_recordings_of_their_time_are_not_chosen_between(self):
        self.assert_times_only("two recordings of power", power(), power(1010, 1090), marks())
        self.assert_region(self.report(power(), power(), marks()), "solve", 20, 6000)

    def test_a_rank_that_crashed_before_its_first_sample_stays_a_crashed_rank(self):
        whole = SplitRecordingTest.WHOLE
        first, second = ({**whole[0], "rank": rank, "ranks": 2} for rank in (0, 1))
        self.assertEqual(self.report([first, *whole[1:], second, whole[1]]),
                         self.report([first, *whole[1:], second]))

    def test_a_lone_stream_of_power_is_not_kept(self):
        piped = run("report", "-", stdin=None, input=text_of(power() + marks()))
        self.assertIn("give it as a file", piped.stdout)

    def test_merging_needs_a_temporary_file(self):
        with mock.patch.dict(os.environ, TMPDIR=str(self.folder / "absent")):
            failed = run("report", *self.write(power(), marks()), status=1)
            run("report", FIXTURES / "regions-format-1.jsonl")
        self.assert_complaint(failed, "TMPDIR")
