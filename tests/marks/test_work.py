"""Work, from C and from the command line, and the energy per unit."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from support import ERGTOP, PROJECT, run
from support_marks import MarksTestCase, by_path, read_csv

STEP = ["C begin step", "C work cells 5", "sleep 2", "C work =flops 1e20", "C end"]
GUIDE_PROGRAM = """#include <ergtop.h>
#include <stdio.h>
static double advance(void) { return 1000; }
int main(void) {
    erg_monitor *settings;
    erg_meter *meter;
    if (erg_monitor_new(&settings) || erg_monitor_set_demo(settings, "arc") ||
        erg_meter_start(settings, &meter))
        return 1;
    %s
    erg_meter_free(meter);
    erg_monitor_free(settings);
}"""


class WorkTest(MarksTestCase):
    def assert_per_unit(self, figures, work):
        self.assertEqual(figures["work"], work)
        for unit, amount in work.items():
            for key, whole in ("energy", "energy_j"), ("uncertainty", "uncertainty_j"):
                self.assertAlmostEqual(figures[f"{key}_per_work_j"][unit] * amount, figures[whole],
                                       delta=1e-4)

    def test_run_and_report_give_a_regions_work_in_each_form(self):
        recording, table = self.folder / "r.jsonl", self.folder / "r.csv"
        result = self.drive(["C work cells 1", "C begin all", *STEP * 3, "C end"], "--record",
                            recording, "--csv", table, "--work", "runs=2")
        rows = by_path(result)
        self.assert_per_unit(rows["all/step"], {"cells": 15, "=flops": 3e20})
        self.assert_per_unit(result, {"runs": 2})
        self.assertNotIn("work", rows["all"])
        self.assertRegex(self.printed.stderr,
                         r"\n +15  cells +[\d.]+ m?J +[\d.]+ m?J  all / step\n")
        cells = {row["path"]: row for row in read_csv(table)}
        self.assertEqual(cells["all"]["work.cells"], "")
        self.assertEqual(cells["all / step"]["work.=flops"], "3.0e20")
        self.assertEqual(float(cells["all / step"]["energy_per_work_j.cells"]),
                         rows["all/step"]["energy_per_work_j"]["cells"])
        report = self.report(recording)
        self.assertEqual((report["regions"], report["work"]), (result["regions"], {"runs": 2}))
        [flat] = [row for row in self.report("--by=annotation", recording)["regions"]
                  if row["name"] == "step"]
        self.assert_per_unit(flat, {"cells": 15, "=flops": 3e20})

    def test_the_page_has_the_work_of_a_run_without_regions(self):
        recording, page = self.folder / "r.jsonl", self.folder / "r.html"
        self.measure("--demo=arc", "--work=<b>=4", "--record", recording, "true")
        run("report", recording, "--html", page)
        self.assertRegex(page.read_text(), r"(?s)<h2>Work</h2>.*>4</td><td[^>]*>&#60;b&#62;<")

    def test_without_a_sensor_there_is_only_the_amount(self):
        row = by_path(self.drive(STEP, machine=None))["step"]
        self.assertEqual(row["work"]["cells"], 5)
        self.assertNotIn("energy_per_work_j", row)

    def test_units_past_the_limit_are_counted(self):
        result = self.drive(["C begin a", *(f"C work u{i} 1" for i in range(18)), "C end"])
        self.assertEqual(len(by_path(result)["a"]["work"]), 16)
        self.assertEqual(result["region_faults"], {"too_many_units": 2})

    def test_repetitions_have_the_work_of_one_and_a_failure_has_none(self):
        self.measure("--demo=arc", "--repeat=2", "--work=a=3, b=0.5", "--work=a=1", "true")
        self.assert_per_unit(self.result(), {"a": 4, "b": 0.5})
        self.measure("--demo=arc", "--work=a=3", "false", status=1)
        self.assertNotIn("work", self.result())

    def test_ranks_add_up_unless_one_lacks_the_unit(self):
        for rank, work in enumerate(["x=1,y=5", "x=2"]):
            launch = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": str(rank),
                      "SLURM_STEP_NUM_TASKS": "2"}
            run("run", "--demo=arc", "--work", work, "--record", self.folder / "%r.jsonl", "true",
                env={**os.environ, **launch})
        self.assert_per_unit(self.report(*self.folder.glob("*.jsonl")), {"x": 3})

    def test_a_part_of_a_recording_has_the_work_only_of_rows_with_many_calls(self):
        recording = self.folder / "r.jsonl"
        self.drive(["C begin all", "C work epochs 1", *STEP * 400, "C end"], "--record", recording,
                   "--work=runs=1", "--interval=100ms")
        report = self.report("--from=0.4s", recording)
        rows = by_path(report)
        self.assertNotIn("work", {**report, **rows["all"]})
        self.assertLess(rows["all/step"]["calls"], 400)
        self.assertAlmostEqual(rows["all/step"]["work"]["cells"] / rows["all/step"]["calls"], 5,
                               delta=0.5)

    def test_damaged_work_is_counted_as_lost(self):
        recording = self.folder / "r.jsonl"
        self.drive(STEP, "--record", recording)
        lines = [json.loads(line) for line in recording.read_text().splitlines()]
        work = next(line["work"] for line in lines if "work" in line)
        work += [{**work[0], **damage} for damage in
                 ({"amount": -1}, {"amount": "5"}, {"unit": None}, {"path": 999}, {"at_ns": 1e30})]
        recording.write_text("".join(json.dumps(line) + "\n" for line in lines))
        report = self.report(recording)
        self.assertEqual(by_path(report)["step"]["work"], {"cells": 5, "=flops": 1e20})
        self.assertEqual(report["region_faults"], {"lost_sums": 5})

    def test_wrong_work_is_refused_before_the_command(self):
        for text in "", "4096", "a=", "=1", "a=0", "a=-1", "a=1k", "a=1,000", "a=1e31", "a=nan":
            printed = run("run", f"--work={text}", "echo", "ran", status=2)
            self.assertEqual((printed.stdout, "tokens=4096" in printed.stderr), ("", True), text)

    def test_the_guides_command(self):
        [line] = re.findall(r"ergtop (run --work .*)", (PROJECT / "docs/regions.md").read_text())
        (self.folder / "generate").write_text("#!/bin/sh\n")
        (self.folder / "generate").chmod(0o755)
        command, *words = shlex.split(line)
        self.assertRegex(run(command, "--demo=arc", *words, cwd=self.folder).stderr,
                         r"\n250000  tokens +[\d.]+ [mun]J +[\d.]+ [mun]J  \(the whole run\)\n")

    def test_the_guides_program(self):
        meter, calls, handles = re.findall(r"(?s)```c\n(.*?)```",
                                           (PROJECT / "docs/library.md").read_text())
        meter = meter.replace("NULL, &meter", "settings, &meter").replace("solve(", "advance(")
        code = f"{handles}{calls}{{{meter}}}"
        build, program = Path(ERGTOP).parent, self.folder / "guide"
        sanitize = os.environ.get("ERGTOP_SANITIZE")
        subprocess.run([os.environ.get("ERGTOP_CC", "cc"), "-xc", "-", f"-I{PROJECT}/include",
                        f"-L{build}", f"-Wl,-rpath,{build}", "-lergtop", "-o", program,
                        *([f"-fsanitize={sanitize}"] if sanitize else [])],
                       input=GUIDE_PROGRAM % code, text=True, check=True)
        self.assertRegex(subprocess.check_output(program, text=True),
                         r"^(\d[-\d.e]* J a cell\n){10}\d[-\d.e]* J\n$")
