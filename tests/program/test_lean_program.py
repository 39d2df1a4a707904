"""The program loads only what its command needs, and names a part that is missing."""

import shutil
import subprocess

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
