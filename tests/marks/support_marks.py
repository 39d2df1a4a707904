"""Helpers for the tests of regions."""

import csv
import os
import subprocess
from pathlib import Path

from support import ERGTOP, PATIENCE_S, parse_json, run
from support_run import RunTestCase

BUILD = Path(ERGTOP).parent
DRIVER = BUILD / "tests/marks/marks_driver"
LOGGING_TOOL = BUILD / "tests/marks/liblogging_tool.so"
KOKKOS_PLUG_IN = BUILD / "libergtop-kokkos.so"
NVTX_PLUG_IN = BUILD / "libergtop-nvtx.so"
START = ["init 0 20240906", "settings", "tpi"]
ARC_W = 132.24
# A kernel is "measured" only if the readings across its ends cover under a tenth of it, and a busy
# machine delays those.
LONG_MS = 5000
ON_CUDA, ON_HIP = 2 << 24, 3 << 24


def kernel(name, sleep_ms=0, device=1):
    return [f"begin parallel_for '{name}' dev={device}", f"sleep {sleep_ms}", "end parallel_for"]


def by_path(result):
    return {"/".join(region["path"]): region for region in result["regions"]}


def calls(result):
    return {path: region["calls"] for path, region in by_path(result).items() if path}


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


class MarksTestCase(RunTestCase):
    def drive(self, script, *options, machine="arc", start=START, **settings):
        """Runs the driver under `ergtop run --regions`, and gives the result."""
        machine = [f"--demo={machine}"] if machine else ["--root", self.tree()]
        self.printed = run("run", "--regions", *machine, "--json", self.json, *options, DRIVER,
                           stdin=None, input="\n".join([*start, *script, ""]), **settings)
        return self.result()

    def drive_alone(self, script, status=0, env=None, start=START, **options):
        """Runs it in the test's folder, with the plug-in and no `run`."""
        environment = {**os.environ, "KOKKOS_TOOLS_LIBS": str(KOKKOS_PLUG_IN), "ERGTOP_DEMO": "arc",
                       **(env or {})}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        self.printed = subprocess.run(DRIVER, input="\n".join([*start, *script, ""]), text=True,
                                      cwd=self.folder, env=environment, timeout=PATIENCE_S,
                                      **options)
        self.assertEqual(self.printed.returncode, status, self.printed.stderr)

    def only_file(self, pattern):
        [path] = self.folder.glob(pattern)
        return path

    def alone_result(self):
        return parse_json(self.only_file("ergtop-*.json").read_text())

    def report(self, *arguments):
        if os.environ.get("ERGTOP_JANSSON") == "0":
            self.skipTest("this build has no jansson")
        return parse_json(run("report", "--json", "-", *arguments).stdout)

    def assert_rows_add_up(self, result):
        self.assertAlmostEqual(sum(region.get("self_energy_j", 0) for region in result["regions"]),
                               result["energy_j"], delta=0.01)
