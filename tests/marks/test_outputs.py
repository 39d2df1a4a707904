"""The regions' table and files, and `report` over them."""

import collections
import itertools
import json
import os
import subprocess
import time

from support import CARD, FIXTURES, parse_json, parse_lines, run
from support_marks import (ARC_W, DRIVER, ON_CUDA, START, MarksTestCase, by_path, calls, kernel,
                           read_csv)

SCRIPT = ["push solve", *kernel("a,b", 30, ON_CUDA) * 2, "copy Cuda:to <- Host:from 8", "endcopy",
          "pop", *kernel("last", 200)]
AWKWARD = ['=cmd|"x"', "\x1b[31mred", "日本,語"]


class OutputTest(MarksTestCase):
    def test_the_table_is_sorted_by_energy_or_is_a_tree(self):
        script = ["push outer", *kernel("small", 20, ON_CUDA), *kernel("big", 900, ON_CUDA), "pop",
                  *kernel("middle", 400, ON_CUDA)]

        def names():
            lines = self.printed.stderr.splitlines()
            [top] = [i for i, line in enumerate(lines) if line.endswith("REGION")]
            rows = [line[lines[top].index("REGION"):] for line in lines[top + 1:top + 6]]
            return [row.partition("  [")[0] for row in rows if "outside" not in row]

        self.drive(script)
        self.assertEqual(names(), ["outer", "outer / big", "middle", "outer / small"])
        self.drive(script, "--tree")
        self.assertEqual(names(), ["outer", "  big", "  small", "middle"])

    def test_names_stay_text_in_every_format(self):
        result = self.drive([line for name in AWKWARD for line in kernel(name)], "--csv", "r.csv",
                            "--trace", "t.json", "--kokkos-files", "k", cwd=self.folder)
        events = parse_json((self.folder / "t.json").read_text())["traceEvents"]
        self.assertCountEqual(calls(result), AWKWARD)
        self.assertEqual([event["name"] for event in events if event["ph"] == "X"], AWKWARD)
        self.assertNotIn("\x1b", self.printed.stderr)
        for pattern in "r.csv", "k/events.csv", "k/*_kernels.csv":
            names = {row["name"] for row in read_csv(self.only_file(pattern))}
            self.assertEqual(names - {"(outside regions)"},
                             {"'" + AWKWARD[0], "\ufffd[31mred", AWKWARD[2]})

    def test_the_csv_has_the_figures_of_the_json(self):
        result = self.drive(SCRIPT, "--csv", self.folder / "r.csv")
        rows = read_csv(self.folder / "r.csv")
        for row, region in itertools.zip_longest(rows, result["regions"]):
            self.assertEqual((row["path"], row["method"]),
                             (" / ".join(region["path"]), region["method"]))
            for key in "time_s", "energy_j", "self_energy_j", "uncertainty_j", "mean_power_w":
                self.assertEqual(float(row[key]) if row[key] else None, region.get(key))

    def test_the_trace_has_nested_calls_and_power(self):
        self.drive(["push a", "mksec s", "start", *kernel("k", 300), "pop", "stop",
                    "threads 1 push t; pop", "push open", "kill"],
                   "--trace", self.folder / "t.json", status=137)
        events = parse_json((self.folder / "t.json").read_text())["traceEvents"]
        slices = [(event["tid"], round(event["ts"] * 1e3),
                   round((event["ts"] + event["dur"]) * 1e3), event["name"])
                  for event in events if event["ph"] == "X"]
        self.assertCountEqual([each[3] for each in slices], ["a", "s", "k", "s", "t", "open"])
        self.assertEqual(len({each[0] for each in slices}), 2)
        for one, other in itertools.permutations(slices, 2):
            self.assertFalse(one[0] == other[0] and one[1] < other[1] < one[2] < other[2])
        watts = sorted(event["args"]["W"] for event in events if event["name"] == f"{CARD} power")
        self.assertAlmostEqual(watts[len(watts) // 2], ARC_W, delta=3)

    def test_repetitions_follow_each_other_in_one_process_with_the_load(self):
        script = "\\n".join([*START, *kernel("k", 300), ""])
        self.measure("--demo=arc", "--regions", "--repeat", 2, "--trace", self.folder / "t.json",
                     "sh", "-c", f'printf "{script}" | {DRIVER}')
        events = parse_json((self.folder / "t.json").read_text())["traceEvents"]
        self.assertEqual({event["pid"] for event in events}, {1})
        first, second = (event for event in events if event["ph"] == "X")
        self.assertGreater(second["ts"], first["ts"] + first["dur"])
        loads = [event["ts"] for event in events if event["name"] == f"{CARD} load"]
        self.assertEqual(loads, sorted(loads))
        self.assertLess(loads[0], first["ts"] + first["dur"])
        self.assertGreater(loads[-1], first["ts"] + first["dur"])
        self.assertLess(loads[-1], second["ts"] + second["dur"] + 5e6)

    def test_the_kokkos_tools_files(self):
        self.drive(SCRIPT, "--kokkos-files", self.folder / "k")
        times = "start_time_epoch_ms,end_time_epoch_ms,duration_ms"
        headers = {"*-*_variorum_power_samples.csv": "timestamp_nanoseconds,power_watts",
                   "*-*_kernels.csv": f"name,type,{times}", "*-*_regions.csv": f"name,{times}",
                   "*-*_deepcopies.csv": f"name,{times}",
                   "events.csv": "id,parent_id,name,category,start_ns,end_ns",
                   "power_samples.csv": "timestamp_ns,domain,device_id,power_watts,energy_joules"}
        paths = [self.only_file(f"k/{pattern}") for pattern in headers]
        self.assertEqual([path.read_text().split("\n")[0] for path in paths], [*headers.values()])
        sums, kernels, regions, copies, events, power = map(read_csv, paths)
        self.assertEqual([[row["name"] for row in rows] for rows in (kernels, regions, copies)],
                         [["a,b", "a,b", "last"], ["solve"], ["to"]])
        self.assertAlmostEqual(int(kernels[0]["start_time_epoch_ms"]) / 1e3, time.time(), delta=600)
        names = {row["id"]: row["name"] for row in events}
        self.assertEqual([(row["category"], names.get(row["parent_id"])) for row in events],
                         [("PARALLEL_FOR", "solve")] * 2
                         + [("DEEP_COPY", "solve"), ("USER_REGION", None), ("PARALLEL_FOR", None)])
        self.assertEqual({row["domain"] for row in power}, {"GPU", "CPU_PKG"})
        watts = sorted(float(row["power_watts"]) for row in sums)
        self.assertAlmostEqual(watts[len(watts) // 2], ARC_W, delta=3)
        metadata = parse_json(self.only_file("k/metadata.json").read_text())
        self.assertEqual(metadata["spec_version"], "1.0")

    def test_a_bad_path_is_refused_before_the_command(self):
        for option in "--csv", "--trace", "--kokkos-files":
            self.assert_complaint(run("run", option, "/nonexistent/a/b", "touch",
                                      self.folder / "ran", status=1), "/nonexistent/a/b")
        for option in "--csv", "--trace":
            self.assert_complaint(run("run", "--force", "--record", self.folder / option, option,
                                      self.folder / option, "true", status=2), "cannot both")
        self.assertFalse((self.folder / "ran").exists())


class ReportTest(MarksTestCase):
    def test_a_recording_gives_what_run_gave_and_a_copy_counts_once(self):
        path, copy = self.folder / "a.jsonl", self.folder / "b.jsonl"
        result = self.drive([*SCRIPT, "kernels 9000 3", "pop"], "--record", path)
        copy.write_bytes(path.read_bytes())
        report = self.report(path, copy)
        for key in "regions", "region_groups", "region_faults", "region_timing":
            self.assertEqual(report.get(key), result.get(key))

    def test_a_bin_says_where_its_calls_lay_and_whose_they_are(self):
        path = self.folder / "a.jsonl"
        self.drive(["kernels 9000 3"], "--record", path, "--trace", self.folder / "t.json")
        lines = parse_lines(path.read_text())
        bins, pieces, pids = {}, collections.defaultdict(list), set()
        for line in (line for line in lines if line["type"] == "regions"):
            origin_ns, events = line["origin_s"] * 10**9, line.get("events", [])
            pids.update(line.get("bin_pids", [])[::2])
            for index, offset_us in enumerate(line.get("bin_offsets_us", [])):
                bins[line["bins"][4 * index], origin_ns + line["bins"][4 * index + 1]] = offset_us
            for number, from_ns, length_ns in zip(events[::5], events[1::5], events[2::5]):
                offset_ns = from_ns % 10**6
                if offset_ns + length_ns < 10**6:
                    pieces[number, origin_ns + from_ns - offset_ns].append((offset_ns, length_ns))
        self.assertEqual(len(pids), 1)
        self.assertEqual(bins.keys(), pieces.keys())
        for key, offset_us in bins.items():
            moment = sum((at_ns + length_ns / 2) * length_ns for at_ns, length_ns in pieces[key])
            length_ns = sum(length_ns for _, length_ns in pieces[key])
            self.assertAlmostEqual(offset_us, moment / max(length_ns, 1) / 1000, delta=1.01)

    def test_a_rank_without_marks_gives_the_time_outside_no_mean_power(self):
        paths = [self.folder / name for name in ("regions-format-1.jsonl", "run-format-1.jsonl")]
        for rank, path in enumerate(paths):
            start, *lines = map(json.loads, (FIXTURES / path.name).read_text().splitlines())
            start.update(rank=rank, ranks=2)
            path.write_text("".join(json.dumps({**line, "time": "2026-03-01T12:00:00Z"}) + "\n"
                                    for line in [start, *lines]))
        report = self.report(*paths)
        [outside] = [row for row in report["regions"] if row["kind"] == "outside"]
        self.assertGreater(outside["energy_j"], 100)
        self.assertNotIn("mean_power_w", outside)

    def test_a_stored_recording_of_format_1_gives_its_regions(self):
        rows = by_path(self.report(FIXTURES / "regions-format-1.jsonl"))
        stored = by_path(parse_json((FIXTURES / "regions-result-format-1.json").read_text()))
        self.assertEqual(rows.keys(), stored.keys())
        for path, region in stored.items():
            self.assertEqual(rows[path].get("calls"), region.get("calls"))
            self.assertAlmostEqual(rows[path]["energy_j"], region["energy_j"],
                                   delta=region["uncertainty_j"])

    def test_repetitions_give_the_figures_of_one(self):
        script = "\\n".join([*START, *kernel("k", 100) * 2, ""])
        self.measure("--demo=arc", "--regions", "--repeat", 3,
                     "sh", "-c", f'printf "{script}" | {DRIVER}')
        self.assertEqual(calls(self.result()), {"k": 2})
        self.assert_rows_add_up(self.result())

    def test_ranks_that_share_a_device_are_apportioned_and_add_up_to_it_once(self):
        ranks = [self.start("run", "--regions", "--demo=arc", "-d", CARD, "--record",
                            self.folder / "job/%r.jsonl", DRIVER, stdin=subprocess.PIPE,
                            env={**os.environ, "PMI_RANK": str(rank), "PMI_SIZE": "2"})
                 for rank in range(2)]
        for process in ranks:
            process.stdin.write("\n".join([*START, *kernel("k", 2000, ON_CUDA), ""]))
            process.stdin.flush()
        for process in ranks:
            self.finish(process)
        report = self.report(self.folder / "job")
        row = by_path(report)["k"]
        self.assertEqual((row["calls"], row["method"]), (2, "apportioned"))
        self.assertAlmostEqual(report["energy_j"] / report["duration_s"], ARC_W, delta=3)
        self.assert_rows_add_up(report)

    def test_damaged_marks_are_counted_as_lost(self):
        lines = (FIXTURES / "regions-format-1.jsonl").read_text().splitlines()
        lines.insert(2, '{"format":1,"type":"regions","origin_s":5,"paths":[{"id":1e9},7],'
                        '"spans":[900,0,1,1,2,-1e300,1,1,2,0,"x",1,2],"bins":{}}')
        (self.folder / "r.jsonl").write_text("\n".join([*lines, ""]))
        self.assertEqual(self.report(self.folder / "r.jsonl")["region_faults"], {"lost_sums": 4})
