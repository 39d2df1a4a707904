"""The timelines of Nsight Systems and rocprofv3."""

import collections
import contextlib
import gzip
import os
import sqlite3
import time
import unittest

from support import TestCase, captures, parse_json, reads_recordings, run
from support_profilers import (AGENTS_CSV, COPY, GEMM, KERNELS, MS, PID, ROWS, Timeline,
                               write_database)
from support_timelines import BASE_S, GPUS, Draw, reads_traces, recording

DATE_NS = BASE_S * 10**9
SLEPT_S = 4000
UPTIME_NS = (1000 + SLEPT_S) * 10**9
WATTS = {GEMM: 300, "relu": 150, "Memcpy HtoD": 90}


@reads_recordings
@reads_traces
@unittest.skipIf(os.environ.get("ERGTOP_SQLITE") == "0", "built without SQLite")
class ProfilerCase(TestCase):
    def write(self, name, content):
        path = self.folder / name
        if isinstance(content, dict):
            return write_database(path, content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def report(self, *paths, **options):
        return parse_json(run("report", "--json", "-", *paths, **options).stdout)

    def rows(self, path, **options):
        return {tuple(row["path"]): (row["calls"], round(row["time_s"] * 1000, 6))
                for row in self.report(path, **options)["regions"]}

    def assert_refused(self, content, cause):
        self.assert_complaint(run("report", self.write("bad", content), status=1), cause)

    def small_files(self, dated, booted):
        return [self.write("a.sqlite", dated.nsys_tables()),
                self.write("a.db", booted.rocpd_tables()),
                self.write("a.json", booted.rocprof_json())]


class SmallFileTest(ProfilerCase):
    def test_each_format_gives_the_same_rows_plain_packed_and_piped(self):
        for path in self.small_files(Timeline(DATE_NS), Timeline(UPTIME_NS)):
            with self.subTest(path.name), path.open() as file:
                self.assertEqual(self.rows(path), ROWS)
                self.assertEqual(self.rows(self.write("b.gz", gzip.compress(path.read_bytes()))),
                                 ROWS)
                self.assertEqual(self.rows("-", stdin=file), ROWS)

    def test_pytorch_ranges_are_operators_and_others_annotations(self):
        result = self.report(self.write("a.sqlite", Timeline(DATE_NS).nsys_tables()))
        self.assertEqual({row["path"][-1]: row["kind"] for row in result["regions"]},
                         {"step": "annotation", "aten::mm": "operator", GEMM: "kernel",
                          "relu": "kernel", "Memcpy HtoD": "copy"})

    def test_csv_gives_kernels_also_as_a_spreadsheet_saves_it(self):
        text = Timeline(UPTIME_NS).rocprof_csv()
        saved = "\ufeff" + text.replace(",", ";").replace("; ", ", ").replace("\n", "\r\n")
        for content in text, saved:
            self.assertEqual(self.rows(self.write("7_kernel_trace.csv", content)),
                             {(GEMM,): (2, 10), ("relu",): (2, 3)})

    def test_a_graph_that_was_traced_whole_counts_and_names_the_option(self):
        tables = Timeline(DATE_NS).nsys_tables()
        tables["CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, globalPid, deviceId, streamId, "
               "correlationId, graphId)"] = [(50 * MS, 58 * MS, 0, 0, 7, 20, 2)]
        path = self.write("a.sqlite", tables)
        self.assertEqual(self.rows(path), {**ROWS, ("CUDA graph 2",): (1, 8)})
        self.assertIn("--cuda-graph-trace=node", run("report", path).stderr)

    def test_cut_files_are_refused(self):
        timeline = Timeline(UPTIME_NS)
        paths = self.small_files(Timeline(DATE_NS), timeline)
        for path in *paths, self.write("a.csv", timeline.rocprof_csv()):
            whole = path.read_bytes()
            packed = gzip.compress(whole, 0)
            for cut in whole[:-9], whole[:len(whole) - 512 * (path in paths) or -9], packed[:-24]:
                if cut != whole:
                    self.assert_refused(cut, "cut short")

    def test_other_files_of_those_tools_get_their_cause(self):
        timeline = Timeline(UPTIME_NS)
        header, first, *_ = timeline.rocprof_csv().splitlines(keepends=True)
        for content, cause in [
                (b"NVIDIA Tegra Profiler Report 2026@4@1\0", "nsys export --type=sqlite"),
                ({"albums(title)": [("x",)]}, "neither Nsight Systems nor rocprofv3"),
                ({"StringIds(id, value)": []}, "--trace=cuda"),
                ({"StringIds(id, value)": [], "CUPTI_ACTIVITY_KIND_KERNEL(start)": []},
                 "no such column"),
                ({"rocpd_info_agent(id)": []}, "--kernel-trace"),
                ({**timeline.rocpd_tables(), "rocpd_info_node(hostname)": [("a",), ("b",)]},
                 "several machines"),
                ('{"rocprofiler-sdk-tool": [{}]}', "--kernel-trace"),
                (header, "--kernel-trace"), (AGENTS_CSV, "kernel_trace.csv"),
                (header.replace("Grid_Size_X", "Counter_Name") + first, "table of counters"),
                (header + first.replace(GEMM, ""), "names no kernel"),
                (header + first.replace(str(timeline.ns(10)), "5.00001E+12"), "line 2")]:
            self.assert_refused(content, cause)

    def test_a_folder_may_hold_files_without_kernels(self):
        self.write("1_results.db", {"rocpd_info_agent(id)": []})
        self.write("2_agent_info.csv", AGENTS_CSV)
        self.write("2_results.db", Timeline(UPTIME_NS).rocpd_tables())
        self.assertEqual(self.rows(self.folder), ROWS)

    def test_a_view_that_never_ends_is_refused(self):
        path = self.write("a.db", {"rocpd_info_agent(id)": [], "rocpd_kernel_dispatch(id)": []})
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(
                "CREATE VIEW kernels(start, end, pid, agent_type_index, stream_id, stack_id, name) "
                "AS WITH c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) "
                "SELECT n, n, n, n, n, n, n FROM c WHERE n < 0")
        self.assert_complaint(run("report", path, status=1), "far longer")


class PowerCase(ProfilerCase):
    """The timeline is 200 times as slow, and runs on the second of two GPUs that look alike."""

    def setUp(self):
        super().setUp()
        self.dated, self.booted = (Timeline(zero, 200, "node1") for zero in (DATE_NS, UPTIME_NS))

    def power(self, to_s=10, clients=(), has_twin=False, **start):
        draw = Draw((from_ms * 2e5, to_ms * 2e5, WATTS[name])
                    for from_ms, to_ms, name in [*KERNELS, (*COPY, "Memcpy HtoD")])
        devices = [(draw if has_twin else Draw(), {"id": "0000:01:00.0"}),
                   (draw, {"id": GPUS[0], "clients": clients})]
        return self.write("power.jsonl",
                          recording(devices, to_s=to_s, **{"suspended_s": SLEPT_S, **start}))


class JoinTest(PowerCase):
    def assert_joules(self, *paths):
        rows = {row["name"]: row for row in self.report("--by", "kernel", *paths)["regions"]}
        self.assertAlmostEqual(rows[GEMM]["energy_j"], 600, delta=6)
        self.assertAlmostEqual(rows["relu"]["energy_j"], 90, delta=3)

    def assert_no_joules(self, cause, *paths):
        self.assertIn(cause, " ".join(run("report", *paths).stdout.split()))
        result = self.report(*paths)
        self.assertEqual([row for each in result.get("runs", [result])
                          for row in each.get("regions", []) if "energy_j" in row], [])

    def test_each_format_finds_its_time_and_its_gpu(self):
        self.write("7_agent_info.csv", AGENTS_CSV)
        table = self.write("7_kernel_trace.csv", self.booted.rocprof_csv())
        for path in *self.small_files(self.dated, self.booted), table:
            with self.subTest(path.name):
                self.assert_joules(self.power(), path)

    def test_an_agent_without_an_address_is_told_only_by_the_power(self):
        table = self.write("7_kernel_trace.csv", self.booted.rocprof_csv())
        self.assert_joules(self.power(), table)
        twins = self.power(has_twin=True)
        self.assertIn("Choose it with -d", run("report", twins, table).stdout)
        self.assert_joules(twins, table, "-d", GPUS[0])

    def test_the_options_that_move_the_times_of_an_export_are_undone(self):
        tables = Timeline(0, 200, "node1").nsys_tables()
        tables["TARGET_INFO_SESSION_START_TIME(utcEpochNs)"] = [(DATE_NS,)]
        for normalised_ns, shift_ns in (DATE_NS, 0), (0, 3 * 10**9):
            tables["META_DATA_EXPORT(name, value)"] = [("EXPORT_PARAM_TIME_SHIFT", str(shift_ns))]
            path = self.write("a.sqlite", tables)
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                for table in "KERNEL", "MEMCPY":
                    database.execute(f"UPDATE CUPTI_ACTIVITY_KIND_{table} SET start = start + ?1, "
                                     "end = end + ?1", [normalised_ns + shift_ns])
            self.assert_joules(self.power(), path)

    def test_times_since_boot_get_no_energy_where_the_clocks_are_not_tied(self):
        path = self.write("a.json", self.booted.rocprof_json())
        self.assert_no_joules("count from boot", self.power(suspended_s=None), path)
        self.assert_no_joules("another time or boot", self.power(suspended_s=0), path)
        power = self.power()
        power.write_text(power.read_text().replace("T08:16:49", "T09:16:49"))
        self.assert_no_joules("slept", power, path)

    def test_part_of_a_timeline_since_boot_joins_only_if_its_process_was_seen(self):
        path = self.write("a.json", self.booted.rocprof_json())
        self.assert_no_joules("another time or boot", self.power(to_s=7), path)
        self.assert_joules(self.power(to_s=7, clients=[{"pid": PID}]), path)

    def test_a_recording_says_how_long_its_machine_has_slept(self):
        path = self.folder / "run.jsonl"
        run("run", "--demo=arc", "--record", path, "true")
        clocks = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
        self.assertAlmostEqual(parse_json(path.read_text().splitlines()[0])["suspended_s"],
                               time.clock_gettime(clocks) - time.monotonic(), delta=1)


class TraceTest(PowerCase):
    def trace(self, *arguments):
        events = parse_json(run("export", "-f", "trace", *arguments).stdout)["traceEvents"]
        tracks = collections.defaultdict(list)
        slices = [each for each in events if each["ph"] == "X"]
        for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
            start, ends = round(each["ts"] * 1000), tracks[each["pid"], each["tid"]]
            while ends and ends[-1] <= start:
                ends.pop()
            ends.append(start + round(each["dur"] * 1000))
            self.assertEqual(ends[-1], min(ends), each)
        return events

    def kernels(self, events):
        return [each for each in events if each.get("cat") == "kernel"]

    def test_kernels_stand_under_their_power_with_the_joules_of_the_report(self):
        for path in self.small_files(self.dated, self.booted):
            events = self.trace(path, self.power())
            kernels = self.kernels(events)
            self.assertEqual([(each["args"]["name"], each["ts"], each["dur"]) for each in kernels],
                             [(name, start * 2e5, (end - start) * 2e5)
                              for start, end, name in KERNELS])
            self.assertEqual(kernels[0]["args"]["launched_in"], "step / aten::mm")
            self.assertAlmostEqual(kernels[0]["args"]["energy_j"], 240, delta=3)
            rows = self.report(path, self.power())["regions"]
            joules = sum(row["energy_j"] for row in rows if row["kind"] == "kernel")
            self.assertAlmostEqual(sum(each["args"]["energy_j"] for each in kernels), joules, 5)
            self.assertIn({"ph": "C", "name": f"{GPUS[0]} power", "pid": kernels[0]["pid"],
                           "ts": 2.4e6, "args": {"W": 300}}, events)
            self.assertEqual([each["ts"] for each in events if each["name"] == "aten::mm"],
                             [1.6e5, 5.6e5])

    def test_a_range_of_time_cuts_the_timeline_too(self):
        events = self.trace(self.power(), self.write("a.sqlite", self.dated.nsys_tables()),
                            "--from", "3s", "--to", "5s")
        [kernel] = [each for each in self.kernels(events) if each["dur"]]
        self.assertEqual((kernel["ts"], kernel["dur"]), (4e6, 1e6))
        self.assertAlmostEqual(kernel["args"]["energy_j"], 300, delta=6)

    def test_a_timeline_alone_has_times_and_crosses_nowhere(self):
        tables = self.dated.nsys_tables()
        for name, rows in tables.items():
            if "KERNEL" in name or "NVTX" in name:
                rows.append((rows[0][0] + MS, rows[0][1] + MS, *rows[0][2:]))
        kernels = self.kernels(self.trace(self.write("a.sqlite", tables)))
        self.assertEqual([list(each["args"]) for each in kernels].count(["name"]), 1)
        self.assertEqual(len({each["tid"] for each in kernels}), 2)
        self.assertEqual([each for each in kernels if "energy_j" in each["args"]], [])

    def test_power_from_a_pipe_is_refused(self):
        with self.power().open() as power:
            result = run("export", "-ftrace", "-", self.write("a.db", self.booted.rocpd_tables()),
                         stdin=power, status=1)
        self.assert_complaint(result, "give files")

    def test_a_real_trace_keeps_every_kernel(self):
        events = self.trace(captures("timelines", "kineto-b200-llm-eager.json.gz"))
        self.assertEqual(len(self.kernels(events)), 768)
        self.assertAlmostEqual(sum(each["dur"] for each in self.kernels(events)), 10863, 0)


class CaptureTest(ProfilerCase):
    def tally(self, name):
        """Calls and milliseconds of the kernels, by their names and by the ranges around them."""
        by_name, by_caller = (collections.defaultdict(lambda: [0, 0]) for _ in range(2))
        for row in self.report(captures("timelines", name))["regions"]:
            if row["kind"] == "kernel":
                for total in by_name[row["path"][-1]], by_caller[[None, *row["path"]][-2]]:
                    total[0] += row["calls"]
                    total[1] += row["time_s"] * 1000
        return by_name, by_caller

    def figures(self, totals):
        return [(calls, round(time_ms, 3))
                for calls, time_ms in sorted(totals, key=lambda total: -total[1])]

    def test_nsight_systems(self):
        by_name, by_caller = self.tally("nsys-h100-2gpu.sqlite.gz")
        self.assertEqual(len(by_name), 41)
        self.assertEqual(self.figures([add_up(by_name)]), [(3442, 44.830)])
        self.assertEqual(self.figures(by_name.values())[:3],
                         [(248, 31.122), (26, 4.781), (240, 2.199)])
        self.assertEqual(self.figures(by_caller[name]
                                      for name in (None, "aten::mm", "aten::mul", "aten::mean")),
                         [(1810, 21.682), (244, 19.866), (290, 0.592), (54, 0.496)])

    def test_rocprofv3(self):
        by_name, _ = self.tally("rocprofv3-mi350x-train.json.gz")
        self.assertEqual(len(by_name), 80)
        self.assertEqual(self.figures([add_up(by_name)]), [(43915, 4441.741)])
        self.assertEqual(self.figures(by_name.values())[:3],
                         [(1310, 4158.757), (5450, 23.588), (4650, 19.145)])


def add_up(totals):
    return [sum(column) for column in zip(*totals.values())]
