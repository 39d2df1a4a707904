"""Real R, pandas and jq on what ergtop writes, with the examples of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas

from support import ERGTOP, FIXTURES, PATIENCE_S, PROJECT, TestCase, parse_json, run

POWERS = [f"{name}_power" for name in ("all", "cpu", "gpu", "ane", "ram", "gpu_ram", "sys")]


class AnalysisTest(TestCase):
    def export(self, name, *arguments):
        (self.folder / name).write_text(run("export", *arguments).stdout)
        return self.folder / name

    def run_example(self, page, language, **env):
        text = (PROJECT / "docs" / page).read_text()
        [code] = re.findall(rf"```{language}\n(.*?)```", text, re.S)
        (self.folder / "example").write_text(code)
        program = {"r": "Rscript", "python": sys.executable}[language]
        return subprocess.check_output([program, "example"], cwd=self.folder, text=True,
                                       env={**os.environ, **env}, timeout=PATIENCE_S)

    def measure_from_r(self, machine):
        links = Path(ERGTOP).parent / "compat"
        self.run_example("from-macmon.md", "r", ERGTOP_DEMO=machine,
                         PATH=f"{links}:{os.environ['PATH']}")
        rows = pandas.read_csv(self.folder / "power.csv")
        self.assertGreater(len(rows), 1)
        self.assertEqual(len(rows), (self.folder / "power.jsonl").read_text().count("\n"))
        self.assertEqual(len(rows.columns), 20)
        age = pandas.Timestamp.now("UTC") - pandas.to_datetime(rows["timestamp"]).max()
        self.assertLess(abs(age.total_seconds()), PATIENCE_S)
        return rows

    def test_r_starts_and_kills_the_macmon_link_and_gets_a_row_for_each_line(self):
        rows = self.measure_from_r("arc")
        self.assertLessEqual(set(POWERS), set(rows.columns))
        self.assertEqual(set(rows.columns[rows.isna().any()]),
                         {"gpu_ram_power", "sys_power", "ecpu_mhz", "ecpu_usage", "pcpu_mhz"})
        self.assertAlmostEqual(rows["gpu_power"].mean(), 132.24, delta=1)
        self.assertEqual(set(rows["ram_total"]), {32 << 30})

    def test_r_misses_no_value_of_a_mac(self):
        rows = self.measure_from_r("apple-m4")
        self.assertEqual(list(rows.columns[rows.isna().any()]), [])
        parts = rows["cpu_power"] + rows["gpu_power"] + rows["ane_power"]
        self.assertLess((rows["all_power"] - parts).abs().max(), 1e-5)

    def test_the_examples_on_a_table_of_samples(self):
        self.export("day.csv", FIXTURES / "recording-format-1.jsonl", "-f", "csv")
        for language in "python", "r":
            mean_w = float(self.run_example("recordings.md", language))
            self.assertAlmostEqual(mean_w, 132.24, delta=0.1)

    def test_the_examples_on_other_tools_files(self):
        old = self.folder / "old.json"
        run("as", "--demo=arc", "intel_gpu_top", "-J", "-n3", "-s100", "-o", old)
        self.export("day.csv", old, "-f", "csv")
        self.assertAlmostEqual(float(self.run_example("from-intel_gpu_top.md", "python")), 0.62, 1)
        old.unlink()
        run("as", "--demo=arc", "qmassa", "-x", "-n3", "-m100", "-t", old)
        self.export("clients.csv", old, "--table", "clients")
        self.assertRegex(self.run_example("from-qmassa.md", "r"), r"blender +0\.6[12]")

    def test_pandas_opens_every_table_with_numbers_as_numbers(self):
        path = FIXTURES / "regions-format-1.jsonl"
        for table in "samples", "devices", "clients", "regions":
            frame = pandas.read_csv(self.export("table.csv", path, "--table", table))
            self.assertEqual(frame["energy_j"].dtype, float, table)
            self.assertEqual(frame["simulated"].dtype, bool, table)
            self.assertFalse([name for name in frame.columns if name.startswith("Unnamed")])

    def test_jq_opens_the_lines_and_the_trace(self):
        path = FIXTURES / "regions-format-1.jsonl"
        lines, trace = self.export("a.jsonl", path, "-d0"), self.export("a.json", path, "-ftrace")
        self.assertIn(b'"sample"', subprocess.check_output(["jq", ".type", lines]))
        names = subprocess.check_output(["jq", "[.traceEvents[].name] | unique", trace])
        self.assertLessEqual({"spmv", "0000:03:00.0 power"}, set(parse_json(names)))
