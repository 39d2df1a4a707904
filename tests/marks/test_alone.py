"""Marks in a program that no `ergtop run` has started."""

import os
import signal
import subprocess

from support import CARD, disk_of, parse_json, read_lines
from support_marks import (ARC_W, DRIVER, LONG_MS, ON_CUDA, MarksTestCase, by_path, calls, kernel,
                           read_csv)


class PlugInTest(MarksTestCase):
    def test_it_measures_prints_and_writes_its_files(self):
        self.drive_alone([*kernel("k", LONG_MS, ON_CUDA), "fini"])
        result = self.alone_result()
        row = by_path(result)["k"]
        self.assertAlmostEqual(row["energy_by_device_j"][CARD] / row["time_s"], ARC_W, delta=3)
        self.assertRegex(self.printed.stderr, r"(?s)SIMULATED.* 1 .* measured +k\n")
        self.assertEqual(self.printed.stdout, "")
        self.assertEqual(read_csv(self.only_file("*.csv"))[0]["name"], "k")
        self.assertEqual(self.report(self.only_file("*.jsonl"))["regions"], result["regions"])

    def test_the_environment_sets_the_period_and_the_files(self):
        self.drive_alone(kernel("k"), env={
            "ERGTOP_ENERGY_PERIOD": "5ms", "ERGTOP_OUTPUT": "out", "ERGTOP_FILES": "jsonl,trace"})
        self.assertEqual(sorted(os.listdir(self.folder)), ["out.jsonl", "out.trace.json"])
        self.assertEqual(read_lines(self.folder / "out.jsonl")[0]["energy_period_s"], 0.005)
        self.assertEqual(self.printed.stderr, "")

    def test_wrong_settings_are_named_and_cost_no_calls(self):
        self.drive_alone(kernel("k"), env={"ERGTOP_ENERGY_PERIOD": "fast", "ERGTOP_DEVICES": "99",
                                           "ERGTOP_FILES": "json,pdf", "ERGTOP_KOKKOS_FENCE": "no"})
        for words in "'fast'", "'pdf'", "'99'", "'no'":
            self.assertIn(words, self.printed.stderr)
        self.assertEqual(calls(self.alone_result()), {"k": 1})

    def test_exit_without_finalize_reports_once_and_keeps_the_status(self):
        self.drive_alone(["pop", "push open", "fork C begin child; C end", "exit 7"], status=7)
        self.assertEqual(self.printed.stderr.count("Devices drew"), 1)
        self.assertEqual(calls(self.alone_result()), {"open": 1, "child": 1})

    def test_a_killed_program_leaves_its_recording(self):
        self.drive_alone([*kernel("k", 10) * 3, "push open", "sleep 2500", "kill"],
                         status=-signal.SIGKILL)
        rows = by_path(self.report(self.only_file("*.jsonl")))
        self.assertEqual(rows["k"]["calls"], 3)
        self.assertGreater(rows["open"]["time_s"], 1)

    def test_the_program_keeps_its_signals(self):
        self.drive_alone(["signals", "init 0 20240906", *kernel("k"), "signals"], start=[])
        before, after = self.printed.stdout.splitlines()
        self.assertEqual(before, after)

    def test_an_unwritable_folder_a_full_disk_and_a_closed_pipe_change_nothing(self):
        self.drive_alone([*kernel("k"), "fini"], env={"ERGTOP_OUTPUT": "/nonexistent/a/b"})
        self.assertRegex(self.printed.stderr, r"(?s)/nonexistent/a/b.*No such file.* k\b")

        self.drive_alone([*kernel("k"), "fini"], preexec_fn=disk_of(100))
        self.assertRegex(self.printed.stderr, r"(?s) k\b.*Lost: the rest of the recording")

        reader, writer = os.pipe()
        os.close(reader)
        self.drive_alone(["init 0 20240906", *kernel("k"), "fini"], start=[], stderr=writer)
        os.close(writer)

    def test_an_old_recording_is_kept(self):
        (self.folder / "out.jsonl").write_text("old")
        self.drive_alone(kernel("k"), env={"ERGTOP_OUTPUT": "out"})
        self.assertEqual((self.folder / "out.jsonl").read_text(), "old")
        self.assertIn("exists, so this run is not recorded", self.printed.stderr)

    def test_a_file_that_is_refused_costs_no_other(self):
        (self.folder / "out.json").write_text("notes")
        self.drive_alone(kernel("k"), env={"ERGTOP_OUTPUT": "out"})
        self.assertEqual((self.folder / "out.json").read_text(), "notes")
        self.assertIn('"type":"end"', (self.folder / "out.jsonl").read_text())

    def test_a_decimal_comma_reaches_no_output(self):
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", self.folder / "de"],
                       check=True)
        # glibc's setlocale() never frees its copy of LOCPATH.
        (self.folder / "leaks").write_text("leak:__argz_add_sep\n")
        self.drive_alone(["locale de", "init 0 20240906", *kernel("k", 200, ON_CUDA)], start=[],
                         env={"LOCPATH": str(self.folder), "ERGTOP_ENERGY_PERIOD": "0.01s",
                              "LSAN_OPTIONS": f"suppressions={self.folder}/leaks",
                              "ERGTOP_FILES": "summary,json,csv,trace"})
        self.assertEqual(self.printed.stdout, "de 0,5\n")
        self.assertNotRegex(self.printed.stderr, r"\d,\d")
        self.assertGreater(float(read_csv(self.only_file("*.csv"))[0]["time_s"]), 0.2)
        for path in self.folder.glob("*.json"):
            parse_json(path.read_text())

    def test_each_rank_has_its_files_and_only_the_first_prints(self):
        self.drive_alone(kernel("k"), env={"ERGTOP_OUTPUT": "o", "PMI_RANK": "1", "PMI_SIZE": "2"})
        self.assertEqual(sorted(os.listdir(self.folder)), ["o-1.csv", "o-1.json", "o-1.jsonl"])
        self.assertEqual(self.printed.stderr, "")

    def test_a_later_launch_of_a_rank_is_recorded_beside_the_first(self):
        for _ in range(2):
            self.drive_alone(kernel("k"), env={"ERGTOP_OUTPUT": "o", "RANK": "1", "LOCAL_RANK": "1",
                                               "WORLD_SIZE": "2"})
        self.assertEqual({path.name for path in self.folder.glob("o-*.json*")},
                         {"o-1.json", "o-1.jsonl", "o-1.ergtop-1.json", "o-1.ergtop-1.jsonl"})


class LibraryTest(MarksTestCase):
    SCRIPT = ["C begin a", "C begin b", "C end", "C end", "C end"]

    def test_regions_leave_no_trace_unless_asked(self):
        self.drive_alone(self.SCRIPT, start=[])
        self.assertEqual((self.printed.stderr, os.listdir(self.folder)), ("", []))

    def test_they_are_measured_if_the_environment_names_the_files(self):
        self.drive_alone(self.SCRIPT, start=[], env={"ERGTOP_OUTPUT": "ergtop-c"})
        self.assertEqual(calls(self.alone_result()), {"a": 1, "a/b": 1})
        self.assertEqual(self.printed.stderr, "")

    def test_run_takes_them_without_being_asked_and_from_every_process(self):
        driver = f"printf 'C begin a\\nC end\\n' | {DRIVER}"
        self.measure("sh", "-c", f"{driver}; {driver} & {driver}; wait")
        self.assertEqual(calls(self.result()), {"a": 3})
