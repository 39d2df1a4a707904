"""export, pipe -f csv, plot and the page; ranges, gzip and limits."""

import csv
import gzip
import json
import math
import re
import resource
import zlib
from xml.etree import ElementTree

from support import (CARD, FIXTURES, SANITIZED, TestCase, disk_of, parse_json, parse_lines,
                     reads_recordings, run, wait_for)
from support_view import sample

SVG = "{http://www.w3.org/2000/svg}"


def rows_of(text):
    header, *rows = csv.reader(text.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@reads_recordings
class RecordingCase(TestCase):
    def record(self, samples=None, name="day.jsonl"):
        path = self.folder / name
        samples = samples or map(sample, range(1, 101))
        path.write_text("".join(json.dumps(each) + "\n" for each in samples))
        return path

    def report(self, *arguments, **options):
        return parse_json(run("report", "--json", "-", *arguments, **options).stdout)


class PipeTest(TestCase):
    def test_each_table_has_a_header_and_whole_rows(self):
        for table, count, key in [("samples", 2, "gpu0.busy_ratio"), ("devices", 6, "busy_ratio"),
                                  ("clients", 2, "engine_busy_ratio.render")]:
            result = run("pipe", "--demo=arc", "-n2", "-i100", "-f", "csv", "--table", table)
            rows = rows_of(result.stdout)
            self.assertEqual((len(rows), result.stderr), (count, ""))
            self.assertAlmostEqual(float(rows[0][key]), 0.62, 1)

    def test_a_column_that_comes_late_is_named(self):
        tree = self.tree()
        tree.add_radeon()
        process = self.start("pipe", "--root", tree, "-i20", "-f", "csv")
        process.stdout.readline()
        tree.add_radeon("0000:04:00.0")
        self.assertIn("'gpu1.id' came after the header", process.stderr.readline())

    def test_what_only_export_can_do_is_refused(self):
        for arguments in ["-f", "trace"], ["--table", "regions"]:
            self.assert_complaint(run("pipe", *arguments, status=2), "'export'")
        self.assert_complaint(run("pipe", "-fjsonl", "--table=devices", status=2), "-f csv")


class ExportTest(RecordingCase):
    def test_our_lines_come_out_as_they_went_in(self):
        path = FIXTURES / "regions-format-1.jsonl"
        self.assertEqual(run("export", "--command-lines", path).stdout, path.read_text())

    def test_a_late_column_is_empty_before_it_appears(self):
        samples = [sample(1), sample(2)]
        samples[1]["devices"][1]["fan_rpm"] = {"a,\"b": 900}
        first, second = rows_of(run("export", self.record(samples), "-f", "csv").stdout)
        self.assertEqual((first['gpu1.fan_rpm.a,"b'], second['gpu1.fan_rpm.a,"b']), ("", "900"))
        self.assertEqual((first["gpu0.power_w"], first["cpu0.energy_j"]), ("101.0", "20.0"))

    def test_no_cell_runs_as_a_formula(self):
        line = sample(1)
        for client, name in zip(line["devices"][0]["clients"], ["=1+1", " @x", "-2\n", "+a"]):
            client["name"] = name
        rows = rows_of(run("export", self.record([line]), "--table", "clients").stdout)
        self.assertEqual([row["name"][0] for row in rows], ["'", "'", "'", "'", "s"])
        self.assertEqual((rows[0]["device_id"], rows[0]["memory_resident_bytes.vram"]),
                         (CARD, str(512 << 20)))

    def test_a_trace_has_power_and_regions_for_each_run(self):
        text = run("export", FIXTURES / "regions-format-1.jsonl", self.record(), "-ftrace").stdout
        events = parse_json(text)["traceEvents"]
        self.assertEqual([each["pid"] for each in events if each["ph"] == "M"], [1, 2])
        stored = parse_json((FIXTURES / "regions-result-format-1.json").read_text())
        [spmv] = [each for each in stored["regions"] if each["name"] == "spmv"]
        self.assertAlmostEqual(sum(each["dur"] for each in events if each["name"] == "spmv") / 1e6,
                               spmv["time_s"], 5)
        self.assertIn({"ph": "C", "name": f"{CARD} power", "pid": 2, "ts": 1e6,
                       "args": {"W": 102}}, events)

    def trace_of(self, lines):
        return parse_json(run("export", self.record(lines), "-ftrace").stdout)["traceEvents"]

    def counter(self, events, name):
        return [(each["ts"] / 1e6, *each["args"].values()) for each in events
                if each["name"] == name]

    def test_slices_of_several_threads_keep_their_time_and_never_cross(self):
        marks = {"format": 1, "type": "regions", "origin_s": 0,
                 "paths": [{"id": 1, "parent": 0, "name": "work", "kind": "region"}],
                 "spans": [1, 3_000_000, 5_200_000, 1, 1, 1_000_000, 4_000_000, 1],
                 "bins": [1, 8_000_000, 500_000, 3, 1, 9_000_000, 2_500_000, 9]}
        slices = [(each["tid"], each["ts"], each["ts"] + each["dur"])
                  for each in self.trace_of([marks, sample(1)]) if each["ph"] == "X"]
        slices.sort()
        for (track, _, end), (next_track, start, _) in zip(slices, slices[1:]):
            self.assertTrue(track != next_track or end <= start, slices)
        self.assertEqual(sum(end - start for _, start, end in slices), 12200)
        self.assertEqual(len({track for track, _, _ in slices}), 3)

    def test_a_sleeping_gpu_does_not_keep_its_last_watts(self):
        samples = [sample(second) for second in range(1, 7)]
        for second in 2, 3, 6:
            card = samples[second - 1]["devices"][0]
            card["state"] = "asleep"
            del card["power_w"]
        events = self.trace_of(samples)
        self.assertEqual(self.counter(events, f"{CARD} power"),
                         [(0, 101), (1, 0), (3, 104), (4, 105), (5, 0)])
        self.assertEqual(self.counter(events, f"{CARD} power unmeasured"), [(1, 1), (3, 0), (5, 1)])
        self.assertEqual(self.counter(events, "cpu0 power"), [(second, 20) for second in range(6)])

    def test_the_steps_of_a_run_end_where_its_gpu_sleeps(self):
        lines = parse_lines((FIXTURES / "regions-format-1.jsonl").read_text())
        self.assertEqual(self.counter(self.trace_of(lines), f"{CARD} power unmeasured"), [])
        last = [line for line in lines if line["type"] == "sample"][-1]
        asleep = {**last, "interval_s": 5, "elapsed_s": last["elapsed_s"] + 5,
                  "monotonic_s": last["monotonic_s"] + 5,
                  "devices": [{"id": CARD, "kind": "gpu", "state": "asleep"}]}
        events = self.trace_of(lines[:lines.index(last) + 1] + [asleep])
        end_s, watts = self.counter(events, f"{CARD} power")[-1]
        self.assertEqual(watts, 0)
        self.assertAlmostEqual(end_s, last["elapsed_s"], delta=0.1)
        self.assertEqual(self.counter(events, f"{CARD} power unmeasured"), [(end_s, 1)])


class RangeTest(RecordingCase):
    def test_every_way_to_give_a_time_selects_the_same_samples(self):
        path = self.record()
        for start, end in [("60s", "90s"), ("1m", "1:30"), ("0:01:00", "1.5m"),
                           ("2027-01-15T02:31:00-0530", "90s"),
                           ("2027-01-15T08:01:00Z", "2027-01-15 09:01:30+01:00")]:
            lines = parse_lines(run("export", path, "--from", start, "--to", end).stdout)
            self.assertEqual([line["elapsed_s"] for line in lines], list(range(61, 91)))

    def test_a_plain_date_begins_in_the_local_zone(self):
        def count(zone, *bounds):
            return run("export", path, *bounds, env={"TZ": zone}, status=None).stdout.count("\n")

        path = self.record()  # from 08:00 UTC on
        self.assertEqual(count("PST8", "--from=2027-01-15", "--to=1d"), count("UTC0", "--from=0"))
        self.assertEqual(count("PST8", "--to=2027-01-15"), 0)
        self.assertEqual(count("AKST9", "--from=2027-01-15"), 0)

    def test_a_time_that_is_ambiguous_or_holds_nothing_says_so(self):
        for time in "10", "2027-01-15T08:01:00", "soon", "2027-02-29", "2027-04-31T00:00:00Z":
            self.assert_complaint(run("export", "x", "--from", time, status=2), "such as 90s")
        self.assert_complaint(run("report", self.record(), "--from=1h", status=1), "no sample")
        self.assert_complaint(run("report", self.record(), "-d", "0,7", status=1), "no device '7'")

    def test_a_report_adds_up_that_time_and_those_devices(self):
        report = self.report(self.record(), "--from", "10s", "--to", "30s", "-d", "1,cpu0")
        self.assertEqual((report["duration_s"], report["energy_j"]), (20, 70 * 20))

    def test_part_of_a_run_keeps_its_steps_and_survives_an_export(self):
        path = self.folder / "run.jsonl"
        run("run", "--demo=arc", "-i100", "--record", path, "sleep", 1)
        part = "--from", "300ms", "--to", "700ms"
        report = self.report(path, *part)
        self.assertAlmostEqual(report["duration_s"], 0.4, delta=0.2)
        self.assertAlmostEqual(report["devices"][0]["energy_j"] / report["duration_s"], 132.24, 0)
        self.assertEqual(report["unmeasured"], [])
        self.assertNotIn("command_energy_j", report)
        path.write_text(run("export", path, *part).stdout)
        self.assertEqual(self.report(path), report)


class GzipTest(RecordingCase):
    def test_a_recording_is_packed_by_its_name_and_a_result_never_replaces_it(self):
        path = self.folder / "day.jsonl.gz"
        printed = run("pipe", "--demo", "-n20", "-i5", "--record", path).stdout
        text = gzip.decompress(path.read_bytes()).decode()
        self.assertIn(printed, text)
        self.assertLess(path.stat().st_size, len(text) / 5)
        self.assertEqual(run("export", path).stdout, text)
        for option in "--json", "--html":
            self.assert_complaint(run("report", path, option, path, status=1), "also an input")
            other = FIXTURES / "run-format-1.jsonl"
            self.assert_complaint(run("report", other, option, path, status=1), "is a recording")

    def test_one_that_was_killed_opens_up_to_its_last_line(self):
        path = self.folder / "day.gz"
        process = self.start("pipe", "--demo", "-i5", "--record", path)
        printed = [process.stdout.readline() for _ in range(3)]
        process.kill()
        wait_for(lambda: process.poll() is not None, "its end")
        self.assertEqual(run("export", path).stdout.splitlines(True)[1:4], printed)

    def test_joined_and_piped_files_give_the_same_and_damage_is_a_failure(self):
        path = self.record()
        text, clean = path.read_bytes(), self.report(path)["energy_j"]
        path.write_bytes(gzip.compress(text[:5000]) + gzip.compress(text[5000:]))
        with path.open() as file:
            self.assertEqual(self.report("-", stdin=file)["energy_j"], clean)
        packed = bytearray(gzip.compress(text))
        packed[-6] ^= 1
        path.write_bytes(packed)
        self.assertIn("gzip data is damaged", run("report", path, status=1).stderr)

    def test_a_cut_recording_that_is_joined_to_the_next_loses_only_its_cut_line(self):
        text = (FIXTURES / "recording-format-1.jsonl").read_text()
        path = self.folder / "joined"
        path.write_text(text[:-200] + text)
        result = run("export", "--command-lines", path)
        self.assert_complaint(result, "skipped 1 damaged line", "line 4")
        self.assertTrue(result.stdout.endswith(text))


class LimitTest(RecordingCase):
    def test_what_is_past_a_limit_is_refused_within_256_mib(self):
        def limit_memory():
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))

        start = '{"format":1,"type":"sample","devices":['
        names = ",".join(f'"{number}":1' for number in range(2000))
        for text, cause in [(" x" * (17 << 20), "longer than 32 MiB"),
                            ("[" * 3000, "nested more than 2048"),
                            (start + "{}," * (2 << 20) + "{}]}", "more than 128 MiB"),
                            (start + '{"id":"a"},' * 1100 + "1]}", "more than 1024 devices"),
                            (start + '{"id":"a","clients":[' + "{}," * 40000 + "1]}]}", "clients"),
                            (start + '{"id":"a","fan_rpm":{' + names + "}}]}", "'fan_rpm'")]:
            path = self.folder / "file.gz"
            path.write_bytes(zlib.compress(text.encode(), 1, wbits=31))
            result = run("report", path, status=1, preexec_fn=limit_memory)
            self.assert_complaint(result, f"line 1 of '{path}'", cause)


class ChartTest(RecordingCase):
    def plot(self, path, *arguments):
        names = run("plot", path, "-o", self.folder / "c", *arguments).stdout.splitlines()
        return {name[len(f"{self.folder}/c-"):-4]: ElementTree.parse(name) for name in names}

    def read_line(self, chart):
        """Gives the first line's pieces in the axis's units, by the places of two ticks."""
        ticks = [(float(text.get("y")) - 4.5, float(text.text)) for text in chart.iter(SVG + "text")
                 if text.get("text-anchor") == "end"]
        (low_y, low), (high_y, high) = ticks[0], ticks[-1]
        path = next(each for each in chart.iter(SVG + "path") if each.get("fill") == "none")
        return [[low + (float(y) - low_y) / (high_y - low_y) * (high - low)
                 for y in re.findall(r" ([\d.]+)", piece)]
                for piece in path.get("d").split("M")[1:]]

    def test_each_chart_has_its_title_and_its_unit(self):
        charts = self.plot(self.record(), "-d0")
        titles = {"power": "Power (W)", "energy": "Energy (kJ)", "engines": "Load (%)",
                  "memory": "Memory in use (GiB)", "frequency": "Frequency (MHz)",
                  "temperatures": "Temperature (°C)", "fans": "Fan speed (rpm)"}
        self.assertEqual(set(charts), {"total", *(f"{CARD}-{name}" for name in titles)})
        for name, title in titles.items():
            texts = [text.text for text in charts[f"{CARD}-{name}"].iter(SVG + "text")]
            self.assertLessEqual({title, "Time (s) since 2027-01-15 08:00:00 UTC"}, set(texts))

    def test_thinning_keeps_peaks_and_gaps(self):
        def line(second):
            power_w = {7777: 390, 15001: 3}.get(second, 100 + 20 * math.sin(second))
            return {"format": 1, "type": "sample", "elapsed_s": second, "interval_s": 1,
                    "devices": [{"id": "a", **({} if second == 12345 else {"power_w": power_w})}]}

        path = self.record(line(second) for second in range(1, 20000) if not 3000 < second < 5000)
        pieces = self.read_line(self.plot(path)["a-power"])
        values = sum(pieces, [])
        self.assertLessEqual(len(values), 4096)
        self.assertEqual((round(min(values)), round(max(values))), (3, 390))
        self.assertEqual(sum(len(piece) > 2 for piece in pieces), 3)

    def test_names_stay_text_and_lead_to_no_other_folder(self):
        line = sample(1)
        line["devices"][0].update(id="../a b", name="<b>&\x01\uffff", fan_rpm={"]]><x": 5})
        [(name, chart)] = self.plot(self.record([line]), "--charts", "fans").items()
        self.assertEqual(name, ".._a_b-fans")
        self.assertIn("<b>&\ufffd\ufffd, ../a b on node7",
                      [text.text for text in chart.iter(SVG + "text")])

    def test_a_step_that_cannot_be_is_not_drawn(self):
        card = {"id": "a", "energy_steps": [[1, 0], [1.25, 25], [1.5, 1e14], [2, 1e14 + 50]]}
        path = self.record([{"format": 1, "type": "start", "command": ["x"]},
                            {**sample(1), "monotonic_s": 2, "devices": [card]}])
        pieces = self.read_line(self.plot(path)["a-power"])
        self.assertEqual([[round(watts) for watts in piece] for piece in pieces], [[100], [100]])

    def test_regions_have_a_bar_and_an_interval_each(self):
        chart = self.plot(FIXTURES / "regions-format-1.jsonl", "--charts", "regions")["regions"]
        stored = parse_json((FIXTURES / "regions-result-format-1.json").read_text())["regions"]
        texts = {text.text for text in chart.iter(SVG + "text")}
        self.assertLessEqual({region["name"] for region in stored}, texts)
        self.assertEqual(sum("v10" in path.get("d") for path in chart.iter(SVG + "path")),
                         len(stored))

    def test_wrong_wishes_are_named(self):
        plot, prefix = ("plot", self.record()), self.folder / "c"
        self.assert_complaint(run(*plot, status=2), "-o PREFIX")
        self.assert_complaint(run(*plot, "-o", prefix, "--charts=x", status=2), "'x'", "fans")
        self.assert_complaint(run(*plot, "-o", prefix, "--charts=regions", status=1), "no values")
        self.assert_complaint(run(*plot, "-o", prefix / "c", status=1), "No such file")

    def test_a_failed_write_leaves_the_old_file_and_no_part_of_the_new(self):
        path, page = self.record(), self.folder / "page.html"
        page.write_text("old")
        for arguments in ["report", "--force", "--html", page], ["plot", "-o", self.folder / "c"]:
            self.assert_complaint(run(*arguments, path, status=1, preexec_fn=disk_of(500)), "large")
        self.assertEqual(sorted(self.folder.iterdir()), [path, page])
        self.assertEqual(page.read_text(), "old")

    def test_the_page_has_the_totals_the_tables_and_charts_of_one_kind_or_the_other(self):
        page = run("report", self.record(), "--html", "-", env={"LC_ALL": "C"}).stdout
        self.assertRegex(page, r"(?s)Recorded from 2027-01-15 08:00:00 to 08:01:40 UTC.*"
                               r"drew 17000 J in 100.0 s.*Total power \(W\).*<h2>Devices.*A770.*"
                               r"<h2>Processes.*blender.*counter of energy: 0000:03.*"
                               r"readings of power: 0000:0a.*Power \(W\)")
        self.assertEqual("<figure>" in page, "<svg" not in page)
