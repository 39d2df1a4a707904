"""The simulator is a module, which only a simulation needs."""

import re
import shutil
import subprocess
from pathlib import Path

from support import ERGTOP, FIXTURES, PATIENCE_S, TestCase, device, parse_json, run

BUILD = Path(ERGTOP).parent
MODULE = "libergtop-sim.so"
SCENARIO = FIXTURES / "apple-format-1.scenario"
ONE_SAMPLE = ["pipe", "-n1", "-i20"]


class ModuleTest(TestCase):
    def run_copy(self, *arguments, status):
        """Runs a copy of the program, which has only the test's own files beside it."""
        program = shutil.copy(ERGTOP, self.folder)
        result = subprocess.run([program, *map(str, arguments)], text=True, capture_output=True,
                                timeout=PATIENCE_S)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def test_the_module_alone_holds_the_simulator(self):
        others = [Path(ERGTOP), BUILD / "libergtop-kokkos.so", BUILD / "libergtop-nvtx.so",
                  *BUILD.glob("libergtop.*")]
        for sign in b"sim_advance", b"gnome-shell":
            self.assertTrue(sign in (BUILD / MODULE).read_bytes(), sign)
            self.assertEqual([path for path in others if sign in path.read_bytes()], [])

    def test_a_simulation_names_the_module_that_it_lacks(self):
        saved = self.folder / "saved"
        saved.mkdir()
        shutil.copy(SCENARIO, saved / "apple.scenario")
        for options in ["--demo"], ["--root", SCENARIO], ["--root", saved]:
            self.assert_complaint(self.run_copy(*ONE_SAMPLE, *options, status=1), MODULE)

    def test_a_damaged_module_is_named(self):
        (self.folder / MODULE).write_text("not a library")
        self.assert_complaint(self.run_copy(*ONE_SAMPLE, "--demo", status=1), MODULE)

    def test_a_saved_tree_needs_no_module(self):
        tree = self.tree()
        tree.add_radeon()
        sample = parse_json(self.run_copy(*ONE_SAMPLE, "--root", tree, status=0).stdout)
        self.assertEqual(device(sample)["kind"], "gpu")

    def test_help_lists_the_modules_machines_without_it(self):
        [choices] = re.findall(r"the choices are (.*)", run("list", "--demo=x", status=2).stderr)
        self.assertIn(f"({choices})", " ".join(self.run_copy("--help", status=0).stdout.split()))
