"""Four ranks on one simulated node, under the real launchers of Open MPI and MPICH."""

import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "program"))
from support import PATIENCE_S, command, parse_json, read_lines, run  # noqa: E402
from support_jobs import example, shell, write_script  # noqa: E402
from support_run import RunTestCase  # noqa: E402

# The simulator's truth for --demo=arc.
NODE_W = 132.24 + 26.9

LAUNCHERS = {
    "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe",
                "--mca", "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false"],
    "mpich": ["mpiexec.mpich", "-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1"],
}
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"


class MpiTest(RunTestCase):
    def launch(self, launcher, script):
        """Gives what the job printed, its report, and the union of its ranks' time."""
        job = self.folder / launcher
        ranks = command("run", "--demo=arc", "-i100", "--record", job / "%r.jsonl", "--",
                        "sh", "-c", script)
        printed = subprocess.run([*LAUNCHERS[launcher], "-np", "4", *ranks], text=True,
                                 stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S)
        report = parse_json(run("report", job, "--json", "-").stdout)
        samples = [line for path in job.iterdir() for line in read_lines(path)
                   if line["type"] == "sample"]
        span_s = (max(each["monotonic_s"] for each in samples)
                  - min(each["monotonic_s"] - each["elapsed_s"] for each in samples))
        return printed, report, span_s

    def assert_totals_the_node_once(self, report, span_s):
        self.assertEqual([each["rank"] for each in report["ranks"]], [0, 1, 2, 3])
        self.assertEqual(len(report["nodes"]), 1)
        self.assertAlmostEqual(report["duration_s"], span_s, delta=0.001)
        self.assertAlmostEqual(report["energy_j"] / (NODE_W * span_s), 1, delta=0.01)
        self.assertGreater(sum(each["energy_j"] for each in report["ranks"]),
                           2 * report["energy_j"])

    def test_four_ranks_total_the_node_once_and_share_a_reader(self):
        count_sockets = f"ls {self.folder}/ergtop/*.socket | wc -l"
        for launcher in LAUNCHERS:
            with self.subTest(launcher):
                printed, report, span_s = self.launch(launcher, f"sleep 2.{RANK}; {count_sockets}")
                self.assertEqual(printed.returncode, 0, printed.stderr)
                self.assertEqual(printed.stdout.split(), 4 * ["1"])
                self.assertEqual(printed.stderr.count("one rank's view"), 1)
                self.assert_totals_the_node_once(report, span_s)
                self.assertEqual((report["crashed_ranks"], report["missing_ranks"]), ([], []))

    def test_the_guides_job_can_run_twice_into_one_folder(self):
        write_script(self.folder / "app", "sleep 0.3")
        write_script(self.folder / "bin/mpirun", f'exec {" ".join(LAUNCHERS["openmpi"])} "$@"')
        printed = shell(2 * example("jobs.md", "mpirun"), self.folder, "--demo=arc -i100")
        self.assertRegex(printed, r"(?s)Run 1 of 2: .* and 3 more.*Run 2 of 2: .* and 3 more")

    def test_also_when_one_is_killed(self):
        """The launcher then ends the others, gently or not."""
        script = f"sleep 2; [ {RANK} != 2 ] || kill -KILL $PPID; sleep 1"
        for launcher in LAUNCHERS:
            with self.subTest(launcher):
                printed, report, span_s = self.launch(launcher, script)
                self.assertNotEqual(printed.returncode, 0)
                self.assert_totals_the_node_once(report, span_s)
                self.assertIn(2, report["crashed_ranks"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
