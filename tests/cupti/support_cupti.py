"""Helpers for the tests of `run --kernels`."""

from support import run
from support_marks import BUILD, MarksTestCase

PROGRAM = BUILD / "tests/cupti/cuda_program"
STAND_IN = BUILD / "tests/cupti/libstand_in_cupti.so"
PLUG_IN = BUILD / "libergtop-cupti.so"
COPY, MEMSET, KERNEL, PEER_COPY = 1, 2, 10, 22
MS = 10 ** 6


def launch(correlation, name, from_ms=0, length_ms=1, device=0, kind=KERNEL,
           call="cudaLaunchKernel_v7000"):
    return [f"call {correlation} {call}",
            f"work {kind} {device} {correlation} {from_ms * MS:.0f} {length_ms * MS:.0f} {name}"]


def until(time_ms):
    return f"until {time_ms * MS}"


ONE_KERNEL = ["start", *launch(1, "only"), until(1)]


class KernelsTestCase(MarksTestCase):
    def setUp(self):
        super().setUp()
        self.root = self.tree()

    def trace(self, script, *options, machine=None, program=PROGRAM, status=0, **variables):
        """Runs the program under `ergtop run --kernels`, and gives the result."""
        machine = [f"--demo={machine}"] if machine else ["--root", self.root]
        self.printed = run("run", "--kernels", *machine, "--json", self.json, *options, program,
                           stdin=None, input="\n".join([*script, ""]), status=status,
                           env={"ERGTOP_CUPTI": str(STAND_IN), **variables})
        return self.result()

    def assert_nothing_lost(self, result):
        self.assertEqual((result.get("losses", []), result.get("region_faults", {})), ([], {}))

    def assert_lost(self, result, pattern):
        [loss] = result["losses"]
        self.assertRegex(loss, pattern)
        self.assertIn(f"Lost: {loss[:30]}", self.printed.stderr)
