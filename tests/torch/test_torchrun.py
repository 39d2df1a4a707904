"""Two ranks under the real torchrun, on loopback. `make test-torchrun` runs it."""

import sys
import unittest

from support import parse_json, run
from support_jobs import example, free_port, shell, write_script
from support_run import RunTestCase

# Each rank of --demo=cray has a GPU to itself, which draws about this much.
GPU_W = 240


class TorchrunTest(RunTestCase):
    def launch(self, script):
        for name, words in ("python", ""), ("torchrun", "-m torch.distributed.run"):
            write_script(self.folder / "bin" / name, f'exec {sys.executable} {words} "$@"')
        self.printed = shell(script, self.folder, "--demo=cray -i100", GLOO_SOCKET_IFNAME="lo",
                             PET_MASTER_ADDR="127.0.0.1", PET_MASTER_PORT=free_port())
        return parse_json(run("report", self.folder / "job", "--json", "-").stdout)

    def test_the_guides_job_shows_who_waits(self):
        (self.folder / "train.py").write_text(example("jobs.md", "dist.barrier()"))
        report = self.launch(example("jobs.md", "torchrun --nproc"))
        self.assertEqual([(each["rank"], each["exit_status"]) for each in report["ranks"]],
                         [(0, 0), (1, 0)])
        rows = {row["name"]: row.get("ranks") for row in report["regions"]}
        self.assertEqual([each["calls"] for each in rows["compute"] + rows["barrier"]], 4 * [5])
        fast, slow = report["waiting"]["ranks"]
        imbalance_s = rows["compute"][1]["time_s"] - rows["compute"][0]["time_s"]
        self.assertAlmostEqual(fast["time_s"] - slow["time_s"], imbalance_s, delta=0.25)
        self.assertGreater(fast["time_s"], 0.7)
        self.assertAlmostEqual(fast["energy_j"] / fast["time_s"], GPU_W, delta=0.2 * GPU_W)
        self.assertLess(slow["energy_j"], fast["energy_j"] / 4)
        self.assertLess(fast["uncertainty_j"], fast["energy_j"] / 2)
        self.assertIn("WAITED", self.printed)

    def test_a_restart_is_a_run_of_its_own(self):
        write_script(self.folder / "app",
                     "touch $RANK; while [ ! -e 0 ] || [ ! -e 1 ]; do sleep 0.05; done\n"
                     "sleep 0.3; [ $RANK$TORCHELASTIC_RESTART_COUNT != 10 ]")
        report = self.launch("torchrun --nproc-per-node 2 --max-restarts 1 --no-python "
                             "ergtop run --record job/%r.jsonl -- ./app")
        self.assertEqual([[each["rank"] for each in launch["ranks"]] for launch in report["runs"]],
                         [[0, 1], [0, 1]])
        self.assertEqual([launch["ranks"][1]["exit_status"] for launch in report["runs"]], [1, 0])
        self.assertEqual(report["runs"][1]["step"], "0-restart1")


if __name__ == "__main__":
    unittest.main()
