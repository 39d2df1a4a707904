"""What a person reads: the chart of total power, marks for throttling, tables and progress."""

import json
import os
import pty
import re
import select
import subprocess
import unittest
from xml.etree import ElementTree

from support import CARD, FIXTURES, TestCase, parse_json, reads_recordings, run, wait_for
from support_profilers import Timeline, write_database
from support_timelines import Draw, Trace, reads_traces, recording
from support_view import client, sample

SVG = "{http://www.w3.org/2000/svg}"
MARK = "#b2182b"


def line(second, *devices):
    return {**sample(second), "devices": [
        {"kind": "gpu", "in_total": True, "energy_j": each.get("power_w", 0) * second, **each}
        for each in devices]}


def user(pid, name, owner, watts, **more):
    return client(pid, name, owner, 0.1, 64, power_w=watts, **more)


class Chart:
    """An SVG chart over time, read back in the units of its axes."""

    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()
        self.seconds = self.axis("middle", "x", 0)
        self.watts = self.axis("end", "y", 4.5)
        pairs = zip(self.root, self.root[1:])
        self.legend = {swatch.get("fill"): text.text for text, swatch in pairs
                       if text.tag == SVG + "text" and swatch.get("width") == "22.0"}

    def axis(self, anchor, key, shift):
        (low_at, low), *_, (high_at, high) = [
            (float(text.get(key)) - shift, float(text.text))
            for text in self.root.iter(SVG + "text")
            if text.get("text-anchor") == anchor and text.text[0].isdigit()]
        return lambda at: low + (float(at) - low_at) / (high_at - low_at) * (high - low)

    def bands_at(self, time_s):
        bands, below_w = {}, 0
        for path in reversed(self.root.findall(SVG + "path[@fill]")):
            for from_x, steps in re.findall(r"M([\d.]+) \d+([^M]*)", path.get("d")):
                for y, to_x in re.findall(r"V([\d.]+)H([\d.]+)", steps):
                    if self.seconds(from_x) <= time_s < self.seconds(to_x):
                        bands[self.legend[path.get("fill")]] = round(self.watts(y) - below_w)
                        below_w = self.watts(y)
                    from_x = to_x
        return {name: watts for name, watts in bands.items() if watts}

    def marks(self):
        return [(round(self.seconds(each.get("x"))),
                 round(self.seconds(float(each.get("x")) + float(each.get("width")))))
                for each in self.root.findall(f"{SVG}rect[@fill='{MARK}']")[:-1]]


@reads_recordings
class ChartTest(TestCase):
    def plot(self, lines, name="total"):
        path = self.folder / "day.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in lines))
        run("plot", path, "-o", self.folder / "c")
        return Chart(self.folder / f"c-{name}.svg")

    def test_the_bands_add_up_to_the_total_and_unmeasured_time_is_a_gap(self):
        def machine(second):
            train = user(1, "train", "ada", 60, cpu_power_w=10)
            gpu = {"id": "a", "power_w": 200, "idle_power_w": 30,
                   "clients": [train, train, user(2, "<b>", "bob", 20)]}
            inner = {"id": "b", "part_of": "cpu0", "in_total": False, "power_w": 8,
                     "idle_power_w": 2, "clients": [user(2, "<b>", "bob", 6)]}
            cpu = {"id": "cpu0", "kind": "cpu", "idle_power_w": 15, "other_power_w": 18,
                   **({} if second > 80 else {"power_w": 40})}
            return line(second, gpu, inner, cpu)

        chart = self.plot(machine(second) for second in range(1, 101) if not 40 < second <= 50)
        whole = {"idle": 47, "train (ada)": 130, "<b> (bob)": 26, "unattributed": 37}
        self.assertEqual([chart.bands_at(second) for second in (1, 39.5, 40.5, 49.5, 50.5)],
                         [whole, whole, {}, {}, whole])
        self.assertEqual(sum(chart.bands_at(90).values()), 200)
        self.assertEqual((chart.legend[MARK], chart.marks()), ("a device is missing", [(80, 100)]))

    def test_many_programs_are_stacked_by_user_and_the_least_are_pooled(self):
        clients = [user(10 * number + pid, f"job{pid}", f"u{number}", 5 * number)
                   for number in range(1, 9) for pid in (1, 2)]
        chart = self.plot(line(second, {"id": "a", "power_w": 360, "clients": clients})
                          for second in (1, 2))
        self.assertEqual(chart.bands_at(1),
                         {"others": 30, **{f"u{number}": 10 * number for number in range(3, 9)}})

    def test_time_that_two_files_cover_counts_once_in_any_order(self):
        seconds = [*range(60, 101), *range(1, 81)]
        chart = self.plot(line(second, {"id": "a", "power_w": 100 + 50 * (second > 30)},
                               {"id": "b", "power_w": 20}) for second in seconds)
        self.assertEqual([chart.bands_at(second) for second in (10, 70, 90)],
                         [{"a": watts, "b": 20} for watts in (100, 150, 150)])

    def test_a_run_has_only_the_devices_of_its_total(self):
        path = self.folder / "run.jsonl"
        result = parse_json(run("run", "--demo=nvidia-node", "--record", path, "--json", "-", "--",
                                "sleep", "0.5").stdout)
        run("plot", path, "-o", self.folder / "c", "--charts", "total")
        drawn_w = sum(Chart(self.folder / "c-total.svg").bands_at(0.3).values())
        self.assertAlmostEqual(drawn_w / result["mean_power_w"], 1, delta=0.3)

    def test_throttling_is_marked_with_its_reasons(self):
        def reasons(second):
            return ["pl1"] * (10 < second <= 20) + ["sw_thermal"] * (second in (20, 45))

        chart = self.plot((line(second, {"id": CARD, "power_w": 9, "throttle": reasons(second)})
                           for second in range(1, 61)), f"{CARD}-power")
        self.assertEqual(chart.marks(), [(10, 20), (44, 45)])
        self.assertEqual(chart.legend[MARK], "throttled: pl1, sw thermal")
        run("report", self.folder / "day.jsonl", "--html", self.folder / "day.html")
        for name in f"c-{CARD}-power.svg", "day.html":
            for meaning in "pl1: the limit of sustained power", "sw thermal: slowed because it":
                self.assertEqual((self.folder / name).read_text().count(meaning), 1)

    def test_a_date_is_not_a_second_early(self):
        log = self.folder / "board.log"
        log.write_text("".join(f"03-01-2026 09:00:{second} RAM 2/8MB VDD_IN 8000mW/8000mW\n"
                               for second in (10, 11, 12)))
        run("report", log, "--html", self.folder / "log.html", env={"TZ": "UTC"})
        self.assertIn("from 2026-03-01 09:00:10 to 09:00:12 UTC",
                      (self.folder / "log.html").read_text())

    def test_a_second_day_is_named(self):
        log = self.folder / "board.log"
        log.write_text("".join(f"{time} RAM 2/8MB VDD_IN 8000mW/8000mW\n"
                               for time in ("03-01-2026 23:59:59", "03-02-2026 00:00:00")))
        self.assertIn("from 2026-03-01 23:59:59 to 2026-03-02 00:00:00 UTC",
                      run("report", log, "--html", "-", env={"TZ": "UTC"}).stdout)

    def test_a_long_time_of_throttling_by_turns_has_few_marks(self):
        chart = self.plot((line(second, {"id": "a", "power_w": 9,
                                         "throttle": ["pl1"] * (second % 2 and second < 3000)})
                           for second in range(1, 6001)), "a-power")
        self.assertLess(len(chart.marks()), 512)
        self.assertEqual((chart.marks()[0][0], chart.marks()[-1][1]), (0, 50))


@reads_recordings
class WordsTest(TestCase):
    def test_no_column_is_empty_and_no_key_is_bare(self):
        text = run("report", FIXTURES / "recording-format-1.jsonl").stdout
        self.assertRegex(text, r"\nDEVICE +ENERGY +MIN +MEAN +PEAK +LOAD +MEMORY\n")
        self.assertNotRegex(text, r"HELD|SHARE|[a-z]_[a-z]|client")

    def test_a_container_that_stands_for_a_job_is_called_one(self):
        card = {"id": CARD, "power_w": 50,
                "clients": [user(7, "server", "ada", 30, container="0123456789abcdef" * 4)]}
        path = self.folder / "day.jsonl"
        path.write_text(json.dumps(line(1, card)) + "\n")
        self.assertRegex(run("report", path).stdout, r" JOB\n.*  container 0123456789ab\n")

    def test_processes_on_gpus_outside_the_total_are_said_to_be_there(self):
        path, note = self.folder / "run.jsonl", "also cover the GPUs that are not in the total"
        run("run", "--demo=nvidia-node", "--record", path, "sleep", "0.1")
        self.assertIn(note, run("report", path).stdout)
        self.assertNotIn(note, run("report", FIXTURES / "regions-format-1.jsonl").stdout)

    def test_the_words_that_a_table_has_are_explained(self):
        path = FIXTURES / "regions-format-1.jsonl"
        text = run("report", path).stdout
        self.assertEqual(re.findall(r'\n(OWN SHARE|SELF|"\w+") (?:is|was) ', text),
                         ["OWN SHARE", "SELF", '"fitted"', '"apportioned"'])
        self.assertIn("The devices drew 64.22 J in 0.4035 s, of which the command caused an "
                      "estimated 67%. The costliest region is “spmv”, with 63.68 J of its own.",
                      run("report", path, "--html", "-").stdout)


@reads_recordings
@reads_traces
class TimelineTest(TestCase):
    def start_on_terminal(self, *arguments, **options):
        self.screen, terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        self.addCleanup(os.close, terminal)
        self.seen = b""
        return self.start(*arguments, stderr=terminal, **options)

    def shows(self, pattern):
        while select.select([self.screen], [], [], 0)[0]:
            self.seen += os.read(self.screen, 4096)
        return re.search(pattern, self.seen)

    def trace_text(self):
        trace = Trace()
        trace.work("gemm", 10, 20)
        return trace.text()

    def test_progress_moves_before_a_timeline_has_been_read_to_its_end(self):
        process = self.start_on_terminal("report", "-", stdin=subprocess.PIPE)
        head, tail = self.trace_text().rsplit("]", 1)
        process.stdin.write(head)
        filler = ', {"ph": "M"}' * 20000
        wait_for(lambda: process.stdin.write(filler) and self.shows(rb"1 of 1, [1-9]\d* MiB"),
                 "progress")
        process.stdin.write("]" + tail)
        self.assertIn("gemm", self.finish(process).stdout)
        wait_for(lambda: self.shows(rb"adding up\r +\r\Z"), "a clear line")

    @unittest.skipIf(os.environ.get("ERGTOP_SQLITE") == "0", "built without SQLite")
    def test_progress_counts_the_rows_of_a_database(self):
        tables = {name: list(rows) * (300 if "KERNEL" in name else 1)
                  for name, rows in Timeline(0).nsys_tables().items()}
        path = write_database(self.folder / "a.sqlite", tables)
        self.finish(self.start_on_terminal("report", path))
        wait_for(lambda: self.shows(rb"\rergtop: reading file 1 of 1, 1000 rows"), "progress")

    def test_the_costliest_kernel_is_added_up_over_its_places(self):
        trace, work = Trace(), []
        for second, (place, name, watts) in enumerate(
                [("a", "gemm", 200), ("b", "gemm", 200), ("c", "relu", 300)], 1):
            from_us = 2 * second * 10**6
            trace.operator(place, from_us - 30, from_us - 10)
            trace.work(name, from_us, from_us + 10**6, trace.launch(from_us - 20))
            work.append((from_us, from_us + 10**6, watts))
        (self.folder / "trace.json").write_text(trace.text())
        (self.folder / "power.jsonl").write_text(recording([(Draw(work), {"id": CARD})]))
        self.assertRegex(run("report", self.folder, "--html", "-").stdout,
                         r"costliest kernel is “gemm”, with (39\d|40\d)\.\d J")

    def test_a_timeline_without_power_has_a_date_and_no_empty_figure(self):
        path = self.folder / "trace.json"
        path.write_text(self.trace_text())
        self.assertRegex(run("report", path).stdout, r"\nCALLS +TIME +REGION\n")
        page = run("report", path, "--html", "-").stdout
        self.assertRegex(page, r"Recorded at 20\d\d-.*\n.*No energy was measured")
        self.assertNotIn("<dd>", page)
