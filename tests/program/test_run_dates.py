"""A profiler's timeline is placed by the dates of a run's samples."""

import os
import signal
import time
from datetime import datetime

from support import read_lines
from support_run import RunTestCase, readers


class DateTest(RunTestCase):
    def test_a_last_sample_that_comes_late_is_dated_at_the_commands_end(self):
        path = self.folder / "run.jsonl"
        process = self.start_run("--root", self.tree().root, "--record", path)
        [reader] = readers(process)
        os.kill(reader, signal.SIGSTOP)
        (self.folder / "run.end").touch()
        time.sleep(1)
        os.kill(reader, signal.SIGCONT)
        self.finish(process)
        *_, last = (line for line in read_lines(path) if line["type"] == "sample")
        date = datetime.strptime(last["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
        self.assertAlmostEqual(date.timestamp() - last["monotonic_s"],
                               time.time() - time.monotonic(), delta=0.2)
