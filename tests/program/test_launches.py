"""Later steps and restarts of a job, under the variables of their launchers."""

import os
import subprocess

from support import PATIENCE_S, command, parse_json, read_lines, reads_recordings, run
from support_run import RunTestCase

RUN = ["run", "--demo=arc", "-i50"]


def step(number, rank=0, ranks=1):
    return {"SLURM_JOB_ID": "812", "SLURM_STEP_ID": str(number), "SLURM_PROCID": str(rank),
            "SLURM_STEP_NUM_TASKS": str(ranks)}


class LaunchTest(RunTestCase):
    def launch(self, environment, *options):
        return run(*RUN, *options, "true", env=environment, cwd=self.folder).stderr

    def files(self, folder="job"):
        return {str(path.relative_to(self.folder / folder)): path.read_bytes()
                for path in (self.folder / folder).rglob("*") if path.is_file()}

    def test_names_hold_job_and_step_and_get_all_their_folders(self):
        options = ["--record", "job/%j/%s/%r.jsonl"]
        self.launch(step(3, 1, 2), *options)
        self.launch({}, *options)
        self.launch({"RANK": "0", "WORLD_SIZE": "1", "GROUP_WORLD_SIZE": "1",
                     "TORCHELASTIC_RUN_ID": "../a b", "TORCHELASTIC_RESTART_COUNT": "1"}, *options)
        self.assertEqual(set(self.files()),
                         {"812/3/1.jsonl", "0/0/0.jsonl", "_._a_b/_._a_b-restart1/0.jsonl"})

    def test_a_second_step_keeps_every_file_of_the_first(self):
        options = ["--record", "job/%r.jsonl", "--json", "job/r.json", "--csv", "job/%r.csv",
                   "--trace", "job/%r.trace"]
        (self.folder / "job").mkdir()
        self.assertNotIn("is kept", self.launch(step(0), *options))
        first = self.files()
        self.assertIn("'job/0.jsonl' is kept, so this launch writes 'job/0.ergtop-1.jsonl'",
                      self.launch(step(1), *options))
        both = self.files()
        self.assertEqual({name: both[name] for name in first}, first)
        self.assertEqual(both.keys() - first.keys(), {"0.ergtop-1.jsonl", "r.ergtop-1.json",
                                                      "0.ergtop-1.csv", "0.ergtop-1.trace"})

    def test_without_a_recording_only_a_later_step_keeps_the_ranks_results(self):
        for folder, name in ("own", "%r"), ("common", "r"):
            (self.folder / folder).mkdir()
            for number, count in (0, 1), (0, 1), (1, 2):
                self.launch(step(number), "--json", f"{folder}/{name}.json")
                self.assertEqual(len(self.files(folder)), count)

    def test_without_a_recording_each_rank_keeps_its_result(self):
        (self.folder / "job").mkdir()
        for number, rank in (0, 1), (0, 0), (1, 1):
            self.launch(step(number, rank, 2), "--json", "job/r.json", "--csv", "/dev/stdout")
        self.assertEqual({name: parse_json(text.decode())["rank"]
                          for name, text in self.files().items()},
                         {"r.json": 0, "r.rank-1.json": 1, "r.rank-1.ergtop-1.json": 1})

    def test_force_replaces(self):
        for number in 0, 1:
            self.launch(step(number), "--force", "--record", "job/%r.jsonl")
        self.assertEqual(list(self.files()), ["0.jsonl"])
        self.assertEqual(read_lines(self.folder / "job/0.jsonl")[0]["launch"], "1")

    @reads_recordings
    def test_steps_that_start_together_each_get_a_file(self):
        steps = [subprocess.Popen(command(*RUN, "--record", "job/%r.jsonl.gz", "true"),
                                  env={**os.environ, **step(number)}, cwd=self.folder,
                                  stderr=subprocess.DEVNULL) for number in range(4)]
        self.assertEqual([each.wait(PATIENCE_S) for each in steps], 4 * [0])
        report = parse_json(run("report", self.folder / "job", "--json", "-").stdout)
        self.assertEqual(sorted((each["step"], len(each["files"]))
                                for each in report["runs"]),
                         [(str(number), 1) for number in range(4)])
