"""`make demo`."""

import subprocess
import sys

from support import PROJECT, SANITIZED
from support_marks import BUILD, MarksTestCase


class DemoTest(MarksTestCase):
    def test_the_demo_beats_sharing_by_time(self):
        for name in "ergtop", "example_kernels":
            (self.folder / name).symlink_to(BUILD / name)
        demo = [sys.executable, PROJECT / "scripts/demo.py", self.folder]
        # Another run of that machine has a GPU of its own, on which nothing is launched.
        other = [BUILD / "ergtop", "run", "--demo=kernels", "-d", "0000:03:00.0",
                 "sh", "-c", "echo; sleep 2"]
        with subprocess.Popen(other, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as beside:
            beside.stdout.readline()
            text = subprocess.check_output(demo, text=True, stderr=subprocess.DEVNULL)
        fitted, by_time = text.partition("misplaced")[2].split()[:2]
        self.assertRegex(f"{fitted} {by_time}", r"^[\d.]+% [\d.]+%$")
        # As with the other trials, only the usual build judges the accuracy.
        if not SANITIZED:
            self.assertLess(float(fitted[:-1]), float(by_time[:-1]) / 2)
