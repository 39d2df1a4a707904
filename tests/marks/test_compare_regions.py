"""ergtop compare on commands that mark regions."""

from support import run
from support_marks import DRIVER, START, MarksTestCase, kernel

CPU_W = 26.9


class CompareRegionsTest(MarksTestCase):
    def test_a_quicker_host_kernel_saves_the_cpus_energy_and_the_gpus_is_outside(self):
        for name, solve_ms in (("old", 500), ("new", 100)):
            script = [*START, *kernel("setup", 100), *kernel("solve", solve_ms), ""]
            (self.folder / name).write_text("\n".join(script))
        run("compare", "--demo=arc", "--regions", "--repeat", 2, "--warmup", 0, "--json", self.json,
            f"{DRIVER} < old", f"{DRIVER} < new", cwd=self.folder)
        rows = self.result()["contenders"][1]["regions"]
        changes_j = {row["path"]: row["change_j"] for row in rows}
        self.assertEqual(list(changes_j)[:2], ["(outside regions)", "solve"])
        self.assertAlmostEqual(changes_j["solve"], -0.4 * CPU_W, delta=0.2 * CPU_W)
