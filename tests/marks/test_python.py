"""The Python binding, and through it the library's meter."""

import os
import subprocess
import sys
import time

import ergtop
from support import CARD, PROJECT, run, wait_for
from support_marks import ARC_W, MarksTestCase, by_path, calls

MARKED = """
import ergtop, multiprocessing

@ergtop.region("step", synchronize=lambda: print("sync"))
def step(number):
    return 1 / number

with ergtop.region("epoch \\udcff\\0"):
    assert step(2) == 0.5
    try:
        step(0)
    except ZeroDivisionError:
        pass
child = multiprocessing.get_context("fork").Process(target=step, args=(1,))
child.start()
child.join()
"""

TASKS = """
import asyncio, ergtop, time

@ergtop.region("job")
async def job(pause_s):
    with ergtop.region("inner"):
        await asyncio.sleep(pause_s)

async def fetch():
    with ergtop.region("fetch"):
        await asyncio.sleep(0)

async def main():
    with ergtop.region("main"):
        await asyncio.gather(fetch(), job(0.2), job(0.1))

loop = asyncio.new_event_loop()
task = loop.create_task(main())
start_s = time.monotonic()
with ergtop.region("all"):
    loop.run_until_complete(task)
print(time.monotonic() - start_s)
"""

GENERATORS = """
import contextlib, ergtop, threading, time

def held(name):
    with ergtop.region(name):
        yield
        with ergtop.region("resumed"):
            pass

@contextlib.contextmanager
def wrapped(name):
    with ergtop.region(name):
        yield

start_s = time.monotonic()
with wrapped("all"), contextlib.ExitStack() as stack:
    stack.enter_context(ergtop.region("stacked"))
    first, second, third = held("first"), held("second"), held("third")
    next(first), next(second), next(first, None)
    time.sleep(0.1)
    with ergtop.region("step"):
        time.sleep(0.1)
    next(second, None), next(third)
    thread = threading.Thread(target=third.close)
    thread.start(), thread.join()
print(time.monotonic() - start_s)
"""


class MeterTest(MarksTestCase):
    def test_windows_give_their_joules_and_may_overlap(self):
        synchronized = []
        with ergtop.measure(demo="arc", devices=CARD) as outer:
            time.sleep(0.3)
            with ergtop.measure(lambda: synchronized.append(1), demo="arc") as inner:
                time.sleep(0.3)
                self.assertRaises(RuntimeError, getattr, inner, "energy_j")
        self.assertAlmostEqual(outer.energy_j / outer.duration_s, ARC_W, delta=3)
        self.assertAlmostEqual(inner.energy_by_device_j[CARD] / inner.duration_s, ARC_W, delta=3)
        self.assertGreater(outer.duration_s, inner.duration_s + 0.29)
        self.assertEqual((synchronized, inner.unmeasured), ([1, 1], []))

    def test_without_a_sensor_energy_is_none_and_an_exception_passes(self):
        with self.assertRaises(KeyError), ergtop.measure(root=self.tree().root) as measurement:
            raise KeyError
        self.assertIsNone(measurement.energy_j)
        self.assertGreater(measurement.duration_s, 0)

    def test_a_wrong_device_is_named(self):
        with self.assertRaisesRegex(ergtop.Error, "'99'"), ergtop.measure(demo="arc", devices=[99]):
            self.fail("the block ran")

    def test_it_leaves_no_thread_or_file_behind(self):
        def held():
            return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

        before = held()
        with ergtop.measure(demo="arc"):
            self.assertGreater(held(), before)
        wait_for(lambda: held() <= before, "the threads to end")


class MonitorTest(MarksTestCase):
    def test_samples_are_objects(self):
        with ergtop.Monitor(0.2, demo="arc") as monitor:
            [gpu] = next(monitor).gpus
        self.assertEqual((gpu.id, gpu["kind"], gpu.clients[0].name), (CARD, "gpu", "blender"))
        self.assertAlmostEqual(gpu.engine_busy_ratio["render"], 0.62, delta=0.06)
        self.assertIsNone(gpu.uuid)
        self.assertRaises(AttributeError, getattr, gpu, "power")
        self.assertRaises(ValueError, monitor.sample)

    def test_a_wrong_setting_is_named(self):
        self.assertRaisesRegex(ergtop.Error, "mainframe", ergtop.Monitor, demo="mainframe")
        self.assertRaisesRegex(ergtop.Error, "interval", ergtop.Monitor, 0)

    def test_the_example_gives_what_intel_gpu_top_does(self):
        with subprocess.Popen([sys.executable, PROJECT / "examples/intel_gpu.py", "arc"],
                              stdout=subprocess.PIPE, text=True) as example:
            line = example.stdout.readline()
            example.kill()
        self.assertRegex(line, f"^{CARD} .*gt0.*render")
        self.assertNotIn("None", line)


class RegionTest(MarksTestCase):
    def test_regions_reach_run(self):
        self.measure("--demo=arc", sys.executable, "-c", MARKED)
        name = "epoch ?\ufffd"
        self.assertEqual(calls(self.result()), {name: 1, f"{name}/step": 2, "step": 1})

    def overlap(self, script):
        """Gives the rows, and how long the script says that it took."""
        printed = run("run", "--demo=arc", "--json", self.json, sys.executable, "-c", script)
        self.assertFalse(self.result().get("region_faults"))
        return by_path(self.result()), float(printed.stdout)

    def test_each_task_has_its_own_and_their_parent_waits(self):
        rows, took_s = self.overlap(TASKS)
        self.assertEqual(calls(self.result()), {"all": 1, "all/main": 1, "all/main/fetch": 1,
                                                "all/main/job": 2, "all/main/job/inner": 2})
        self.assertGreater(rows["all/main/job/inner"]["time_s"], 0.29)
        self.assertLess(rows["all/main"]["self_time_s"], took_s - 0.19)

    def test_a_generator_that_has_yielded_is_no_parent_and_has_no_time(self):
        rows, took_s = self.overlap(GENERATORS)
        inner = "", "/first", "/first/resumed", "/second", "/second/resumed", "/step", "/third"
        self.assertEqual(calls(self.result()),
                         {"all": 1, **{f"all/stacked{path}": 1 for path in inner}})
        idle_s = 0.099
        if sys.version_info >= (3, 12):
            self.assertGreater(rows["all/stacked"]["self_time_s"], 0.099)
            idle_s += 0.1
        self.assertLess(rows["all/stacked/second"]["time_s"], took_s - idle_s)

    def test_they_work_without_run(self):
        output = subprocess.check_output([sys.executable, "-uc", MARKED], text=True)
        self.assertEqual(output, "sync\n" * 6)

    def test_misuse_is_refused(self):
        async def generator():
            yield

        self.assertRaisesRegex(TypeError, "needs a name", ergtop.region, generator)
        self.assertRaisesRegex(TypeError, "returns before", ergtop.region("a"), generator)
