"""The program loads only what its command needs, and names a part that is missing."""

import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from support import ERGTOP, FIXTURES, PATIENCE_S, TestCase, reads_recordings

RECORDING = FIXTURES / "run-format-1.jsonl"


@reads_recordings
class ReaderTest(TestCase):
    def assert_copy_names_the_reader(self, command, cause):
        result = subprocess.run([shutil.copy(ERGTOP, self.folder), command, RECORDING], text=True,
                                capture_output=True, timeout=PATIENCE_S)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assert_complaint(result, command, "ergtop-reader", cause)

    def test_a_missing_reader_is_named(self):
        for command in "report", "plot", "export", "replay":
            self.assert_copy_names_the_reader(command, "No such file")

    def test_a_reader_that_cannot_start_is_named(self):
        (self.folder / "ergtop-reader").write_text("not a program")
        self.assert_copy_names_the_reader("report", "Permission denied")


@unittest.skipUnless(sys.platform == "linux", "it needs /proc and LD_LIBRARY_PATH")
class LibraryTest(TestCase):
    def libraries_of_pipe(self, *options):
        with subprocess.Popen([ERGTOP, "pipe", "--demo", "-i20", *options],
                              stdout=subprocess.PIPE) as process:
            try:
                self.assertTrue(process.stdout.readline())
                maps = Path(f"/proc/{process.pid}/maps").read_text()
            finally:
                process.kill()
        return set(re.findall(r"/lib(ncurses|tinfo|z\b|jansson|yajl|sqlite|event)", maps))

    def run_with_damaged(self, library, *arguments, stdout):
        (self.folder / library).write_text("not a library")
        result = subprocess.run([ERGTOP, "--demo", *arguments], text=True, timeout=PATIENCE_S,
                                stdout=stdout, stderr=subprocess.PIPE,
                                env={**os.environ, "LD_LIBRARY_PATH": str(self.folder)})
        self.assertEqual(result.returncode, 1)
        return result

    def test_pipe_maps_no_library_for_screens_or_files(self):
        self.assertEqual(self.libraries_of_pipe(), set())

    @reads_recordings
    def test_pipe_loads_zlib_for_a_recording(self):
        self.assertEqual(self.libraries_of_pipe("--record", self.folder / "r.jsonl.gz"), {"z"})

    def test_gzip_without_zlib_is_refused(self):
        path = self.folder / "r.jsonl.gz"
        result = self.run_with_damaged("libz.so.1", "--record", path, stdout=subprocess.DEVNULL)
        self.assert_complaint(result, "gzip needs zlib")
        self.assertFalse(path.exists())

    @unittest.skipIf(os.environ.get("ERGTOP_CURSES") == "0", "built without ncurses")
    def test_the_live_view_names_the_library_that_it_cannot_load(self):
        [library] = re.findall(rb"libncursesw?\.so\.\d+", Path(ERGTOP).read_bytes())
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        result = self.run_with_damaged(library.decode(), stdout=ends[1])
        self.assert_complaint(result, "needs ncurses", library.decode())
