"""What files and streams hold of command lines."""

import json
import os
import subprocess
import sys

from support import (FIXTURES, PATIENCE_S, PROJECT, SANITIZED, device, parse_lines, read_lines,
                     reads_recordings, run, samples)
from support_run import RunTestCase
from support_view import ViewCase

COMMAND = ["sh", "-c", "HF_TOKEN=HUSH1 sleep 0.1", "--api-key", "HUSH2", "--max-tokens", "512"]
MASKED = ["sh", "-c", "HF_TOKEN=*** sleep 0.1", "--api-key", "***", "--max-tokens", "512"]
WHOLE_LINES = {50: "./own --token=HUSH3 -n 1", 51: "/bin/theirs HUSH4"}
MASKED_LINES = {50: "./own --token=*** -n 1", 51: "theirs"}


def add_clients(tree):
    tree.add_radeon()
    for pid, name, uid in (50, b"own", os.getuid()), (51, b"theirs", os.getuid() + 1):
        tree.add_process(pid, name, WHOLE_LINES[pid].encode().split(), uid=uid)
        tree.add_client(pid)
    return tree


def command_lines(lines):
    sample = [line for line in lines if line["type"] == "sample"][-1]
    return {client["pid"]: client["command_line"] for client in device(sample)["clients"]}


class PrivacyTest(RunTestCase):
    def setUp(self):
        super().setUp()
        self.root = add_clients(self.tree())
        self.out = self.folder / "out"
        self.out.mkdir()

    def assert_no_file_tells(self, *texts):
        files = [path for path in self.out.rglob("*") if path.is_file()]
        self.assertTrue(files)
        for text in *texts, *(path.read_text() for path in files):
            self.assertNotIn("HUSH", text)

    def test_run_masks_all_that_it_writes_and_not_what_it_runs(self):
        summary = run("run", "--root", self.root, "--record", "r", "--json", "j", "--trace", "t",
                      "--csv", "c", "--kokkos-files", "k", *COMMAND, cwd=self.out).stderr
        self.assert_no_file_tells(summary)
        lines = read_lines(self.out / "r")
        self.assertEqual((lines[0]["command"], command_lines(lines)), (MASKED, MASKED_LINES))
        self.assertEqual(run("run", "echo", "--token=HUSH").stdout, "--token=HUSH\n")

    def test_pipe_masks_unless_it_is_asked_not_to(self):
        self.assertEqual(command_lines(samples("--root", self.root)), MASKED_LINES)
        self.assertEqual(command_lines(samples("--root", self.root, "--command-lines")),
                         WHOLE_LINES)

    def test_tables_and_the_drop_in_of_qmassa_are_masked(self):
        printed = [run(*arguments, "--root", self.root, "-n1", "-i20").stdout
                   for arguments in (["-a"], ["pipe", "--table", "clients"])]
        qmassa = ["as", "--root", self.root, "qmassa", "-xa", "-n1", "-m20", "-t", self.out / "q"]
        run(*qmassa)
        self.assert_no_file_tells(*printed)
        run(*qmassa, "--command-lines")
        self.assertIn(WHOLE_LINES[51], (self.out / "q").read_text())

    @reads_recordings
    def test_what_is_made_of_a_recording_with_secrets_is_masked(self):
        whole = self.folder / "whole"
        run("run", "--command-lines", "--root", self.root, "--record", whole, *COMMAND)
        lines = read_lines(whole)
        self.assertEqual((lines[0]["command"], command_lines(lines)), (COMMAND, WHOLE_LINES))
        printed = [run(name, whole, *options, cwd=self.out).stdout for name, *options in (
            ["export"], ["export", "--table", "clients"], ["export", "-f", "trace"], ["replay"],
            ["report", "--json", "j", "--html", "h"], ["plot", "-o", "p"])]
        self.assert_no_file_tells(*printed)
        exported = parse_lines(printed[0])
        self.assertEqual((exported[0]["command"], command_lines(exported)), (MASKED, MASKED_LINES))
        self.assertEqual(run("export", "--command-lines", whole).stdout, whole.read_text())

    @reads_recordings
    def test_masking_an_old_recording_changes_no_figure(self):
        stored = FIXTURES / "run-format-1.jsonl"
        path = self.folder / "old"
        path.write_text(stored.read_text().replace('["sleep","1"]', '["sleep","--key=HUSH"]'))
        (self.out / "e").write_text(run("export", path).stdout)
        before, after = (json.loads(run("report", each, "--json", "-").stdout)
                         for each in (stored, self.out / "e"))
        self.assertEqual(after["command"], ["sleep", "--key=***"])
        self.assertEqual(after["devices"], before["devices"])

    def test_a_program_that_measures_itself_masks_its_arguments(self):
        if SANITIZED:
            self.skipTest("Python cannot load a sanitized library")
        script = ("import ergtop\n"
                  "with ergtop.region('a'), ergtop.measure(demo='arc') as window: pass\n"
                  "print(window.result['command'][-1])")
        environment = {**os.environ, "PYTHONPATH": str(PROJECT / "python"), "ERGTOP_DEMO": "arc",
                       "ERGTOP_OUTPUT": str(self.out / "own")}
        printed = subprocess.check_output([sys.executable, "-c", script, "--token=HUSH"], text=True,
                                          env=environment, timeout=PATIENCE_S)
        self.assertEqual(printed, "--token=***\n")
        self.assert_no_file_tells()


class ViewTest(ViewCase):
    def test_the_screen_has_whole_lines_and_its_recording_has_not(self):
        recording = self.folder / "r"
        self.watch("--root", add_clients(self.tree()), "-a", "-i50", "--record", recording)
        self.see("theirs HUSH4")
        self.quit()
        self.assertEqual(command_lines(read_lines(recording)), MASKED_LINES)
