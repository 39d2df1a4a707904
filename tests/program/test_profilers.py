"""The timelines of Nsight Systems and rocprofv3."""

import collections
import contextlib
import gzip
import sqlite3

from support import TestCase, captures, parse_json, reads_recordings, run
from support_profilers import AGENTS_CSV, GEMM, MS, ROWS, Timeline, write_database

DATE_NS = 1_800_000_000 * 10**9
UPTIME_NS = 5000 * 10**9


@reads_recordings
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
                (header + first.replace(str(timeline.ns(10)), "5.00001E+12"), "line 2")]:
            self.assert_refused(content, cause)

    def test_a_view_that_never_ends_is_refused(self):
        path = self.write("a.db", {"rocpd_info_agent(id)": [], "rocpd_kernel_dispatch(id)": []})
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(
                "CREATE VIEW kernels(start, end, pid, agent_type_index, stream_id, stack_id, name) "
                "AS WITH c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) "
                "SELECT n, n, n, n, n, n, n FROM c WHERE n < 0")
        self.assert_complaint(run("report", path, status=1), "far longer")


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
