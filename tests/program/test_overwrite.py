"""An output replaces only an empty file or its own kind, and never an input."""

import os
import shutil
import threading

from support import CARD, FIXTURES, MIB, disk_of, parse_json, reads_recordings, run, wait_for
from support_run import RunTestCase

RUN = ["run", "--demo=arc", "--source=drm"]
RECORDING = FIXTURES / "regions-format-1.jsonl"
PRECIOUS = '{"format":1,"mine":true}\n'


def drop_in(*arguments):
    return ["as", "--demo=arc", *arguments]


# Each writes the file "out".
MEASURED = {
    "result": [*RUN, "--json", "out", "true"],
    "regions": [*RUN, "--csv", "out", "true"],
    "trace": [*RUN, "--trace", "out", "true"],
    "intel_gpu_top": drop_in("intel_gpu_top", "-J", "-n1", "-s1", "-o", "out"),
    "qmassa": drop_in("qmassa", "-x", "-n1", "-m1", "-t", "out"),
}
REPORTED = {
    "result": ["report", RECORDING, "--json", "out"],
    "regions": ["report", RECORDING, "--csv", "out"],
    "page": ["report", RECORDING, "--html", "out"],
}


class OverwriteTest(RunTestCase):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"

    def here(self, *arguments, **options):
        return run(*arguments, cwd=self.folder, **options)

    def assert_kept(self, path, arguments, *words, **options):
        before = path.read_bytes()
        complaint = self.here(*arguments, status=1, **options).stderr.splitlines()[-1]
        self.assertEqual(path.read_bytes(), before)
        for word in words:
            self.assertIn(word, complaint)

    def check_kinds(self, writers):
        for kind, arguments in writers.items():
            with self.subTest(kind):
                self.out.write_text(PRECIOUS)
                self.assert_kept(self.out, arguments, "'out' exists", "--force")
                self.here(arguments[0], "--force", *arguments[1:])
                self.assertNotIn("mine", self.out.read_text())
                self.here(*arguments)
                self.out.write_text("")
                self.here(*arguments)
                for other in writers.keys() - {kind}:
                    self.assert_kept(self.out, writers[other], "must not replace")

    def test_what_is_measured_replaces_only_its_own_kind(self):
        self.check_kinds(MEASURED)

    @reads_recordings
    def test_what_is_reported_replaces_only_its_own_kind(self):
        self.check_kinds(REPORTED)

    @reads_recordings
    def test_a_page_does_not_replace_the_result_of_its_own_report(self):
        for option in "--json", "--csv":
            result = self.here("report", RECORDING, option, "out", "--html", "./out", status=2)
            self.assert_complaint(result, option, "--html")
            self.assertFalse(self.out.exists())

    def test_each_format_of_intel_gpu_top_replaces_only_itself(self):
        def writer(flags):
            return drop_in("intel_gpu_top", flags, "-n1", "-s1", "-o", "out")

        for own, other in "lc", "cJ", "Jl":
            self.here(*writer(f"-{own}"))
            self.here(*writer(f"-{own}p"))
            self.assert_kept(self.out, writer(f"-{other}"), "must not replace")
            self.out.unlink()

    def run_job(self, script, *options):
        """The job's names are in no argument, where they would count as inputs."""
        return self.here(*RUN, *options, "sh", "-c", 'eval "$JOB"', env={"JOB": script}).stderr

    def test_a_file_that_the_command_writes_is_kept_and_ours_goes_beside_it(self):
        starts = {"a.json": '{"format"', "b.csv": "name,", "c": '{"displayTimeUnit"',
                  "metadata.json": '{"spec_version"'}
        for number, way in enumerate(["echo job >$f", "echo job >t; mv t $f"], 1):
            said = self.run_job(f"for f in {' '.join(starts)}; do {way}; done", "--force",
                                "--json=a.json", "--csv=b.csv", "--trace=c", "--kokkos-files=.")
            for name, start in starts.items():
                theirs = self.folder / name
                ours = theirs.with_stem(f"{theirs.stem}.ergtop-{number}")
                self.assertEqual(theirs.read_text(), "job\n")
                self.assertTrue(ours.read_text().startswith(start), name)
                self.assertIn(ours.name, said)
                theirs.unlink()

    def test_an_output_that_the_command_removes_is_made_again(self):
        self.run_job("rm run.json out", "--json=run.json", "--trace=out")
        self.assertEqual(self.result()["exit_status"], 0)
        self.assertIn("traceEvents", parse_json(self.out.read_text()))

    @reads_recordings
    def test_an_old_trace_outlasts_a_run_that_is_refused(self):
        for name in "trace", "trace.gz":
            self.here(*RUN, "--trace", name, "true")
            self.assert_kept(self.folder / name,
                             [*RUN, "--trace", name, "--kokkos-files", "no/such/folder", "true"])

    def test_a_recording_yields_to_the_command_and_says_so(self):
        for script in "echo job >out", "echo job >t; mv t out":
            self.assertIn("Lost: the recording 'out'", self.run_job(script, "--record=out"))
            self.assertEqual(self.out.read_text(), "job\n")
            self.out.unlink()
        self.assertNotIn("Lost", self.run_job("mv out moved", "--record=out"))

    @reads_recordings
    def test_standard_output_is_no_input(self):
        shutil.copy(RECORDING, self.out)
        for arguments in (["export", "out"], ["export", "."], ["export", "-"], ["report", "out"],
                          ["replay", "out"], ["plot", "out", "-o", "fig"]):
            with self.out.open() as source, self.out.open("a") as stream:
                self.assert_kept(self.out, arguments, "also an input", stdin=source, stdout=stream,
                                 preexec_fn=disk_of(MIB))
        with (self.folder / "sum").open("w") as stream:
            self.here("export", ".", stdout=stream, preexec_fn=disk_of(MIB))
        self.assertEqual((self.folder / "sum").read_text(), self.here("export", "out").stdout)

    def test_a_stored_result_of_format_1_is_ours_and_several_in_one_file_are_not(self):
        stored = (FIXTURES / "result-format-1.json").read_text()
        self.out.write_text(stored * 2)
        self.assert_kept(self.out, MEASURED["result"])
        self.out.write_text(stored)
        self.here(*MEASURED["result"])

    @reads_recordings
    def test_gzip_is_judged_by_what_it_holds(self):
        for _ in range(2):
            self.here(*RUN, "--trace", "trace.gz", "true")
        self.here(*RUN, "--record", "r.gz", "true")
        self.assert_kept(self.folder / "r.gz", [*RUN, "--trace", "r.gz", "true"], "is a recording")

    def test_a_refusal_comes_before_anything_is_run_or_cut(self):
        self.here(*RUN, "--trace", "trace", "--record", "r", "true")
        self.out.write_text(PRECIOUS)
        (self.folder / "metadata.json").write_text(PRECIOUS)
        for option in ["--json", "out"], ["--record", "out"], ["--kokkos-files", "."]:
            self.assert_kept(self.folder / "trace",
                             [*RUN, "--trace", "trace", *option, "touch", "ran"])
        self.assert_kept(self.folder / "r",
                         [*RUN, "--force", "--record", "r", "--trace", "out", "cat", "out"])
        self.assertEqual(sorted(os.listdir(self.folder)),
                         ["ergtop", "metadata.json", "out", "r", "trace"])

    def test_not_even_force_replaces_what_the_command_reads(self):
        self.out.write_text("#!/bin/sh\n")
        self.out.chmod(0o700)
        os.link(self.out, self.folder / "hard")
        (self.folder / "soft").symlink_to("out")
        (self.folder / "empty").mkdir()
        for option, name, *words in (["--trace", "hard", "./out"], ["--json", "soft", "sh", "out"],
                                     ["--record", "out", "true", "--config=soft"],
                                     ["--csv", "out", "sh", "-c", "cat <hard"]):
            self.assert_kept(self.out, [*RUN, "--force", option, name, *words], "also an input")
        self.assert_kept(self.out, [*RUN, "--force", "--json", self.out, "env", "soft"],
                         "also an input", env={"PATH": f"{os.environ['PATH']}:.."},
                         preexec_fn=lambda: os.chdir("empty"))
        with self.out.open() as stream:
            self.assert_kept(self.out, [*RUN, "--force", "--json", "out", "cat"], stdin=stream)

    @reads_recordings
    def test_not_even_force_replaces_a_recording_that_is_read(self):
        job = self.folder / "job"
        job.mkdir()
        rank = job / "0.jsonl"
        shutil.copy(RECORDING, rank)
        os.link(rank, self.out)
        (self.folder / "fig-regions.svg").symlink_to(rank)
        for source in "job", "job/0.jsonl":
            for option in "--json", "--csv", "--html":
                self.assert_kept(rank, ["report", "--force", source, option, "out"], "an input")
            self.assert_kept(rank, ["plot", "--force", source, "-o", "fig"], "an input")
        with rank.open() as stream:
            self.assert_kept(rank, ["report", "--force", "-", "--json", "out"], stdin=stream)
        for _ in range(2):
            self.here("report", "job", "--html", "job/page.html")

    @reads_recordings
    def test_plot_writes_all_its_files_or_none(self):
        plot = ["plot", RECORDING, "-o", "fig", "-d", CARD]
        first, *_, last, _ = (self.folder / name for name in self.here(*plot).stdout.split())
        self.here(*plot)
        first.unlink()
        last.write_text("<svg/>")
        self.assert_kept(last, plot, last.name, "--force")
        self.assertFalse(first.exists())
        self.here(*plot, "--force")

    def test_the_kokkos_tools_own_tables_are_not_ours(self):
        writer = [*RUN, "--kokkos-files", "k", "true"]
        self.here(*writer)
        self.here(*writer)
        (self.folder / "k/metadata.json").unlink()
        self.assert_kept(self.folder / "k/events.csv", writer, "events.csv")

    def test_a_recording_replaces_only_an_empty_file_that_no_other_has_taken(self):
        record = ["pipe", "--demo=arc", "-n1", "-i1", "--record", "out"]
        self.out.touch()
        self.here(*record)
        self.assert_kept(self.out, record, "--force")
        self.out.unlink()
        self.start(*RUN, "--baseline", "1m", "--record", self.out, "--trace", self.json, "true")
        wait_for(lambda: self.json.exists() and self.out.exists(), "the files to be opened")
        self.assert_kept(self.out, record, "another ergtop")

    def test_devices_and_pipes_are_written_to(self):
        for option in "--json", "--csv", "--trace", "--record":
            self.here(*RUN, option, "/dev/null", "true")
        os.mkfifo(self.out)
        texts = []
        reader = threading.Thread(target=lambda: texts.append(self.out.read_text()), daemon=True)
        reader.start()
        self.here(*MEASURED["trace"])
        reader.join()
        self.assertIn("traceEvents", parse_json(texts[0]))

    def test_a_log_behind_standard_output_is_added_to(self):
        for option in "--json", "--trace", "--record":
            self.out.write_text(PRECIOUS)
            with self.out.open("a") as log:
                self.here(*RUN, option, "/dev/stdout", "true", stdout=log)
            self.assertTrue(self.out.read_text().startswith(PRECIOUS + "{"))
