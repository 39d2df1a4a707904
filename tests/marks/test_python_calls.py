"""Regions within ergtop.measure(): rows, work, single calls and readings."""

import asyncio
import contextlib
import functools
import io
import json
import os
import re
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import ergtop
from support import CARD, PROJECT, run, wait_for
from support_marks import ARC_W, MarksTestCase, by_path, calls

measure = functools.partial(ergtop.measure, demo="arc", devices=CARD)

BOTH = f"""
import asyncio, ergtop, json

async def answer():
    with ergtop.region("request", work=dict(requests=1)):
        await asyncio.sleep(0.2)
        with ergtop.region("decode"):
            ergtop.add_work(tokens=7)

async def serve():
    await asyncio.gather(*(answer() for _ in range(600)))

ergtop.add_work(runs=1)
with ergtop.region("all"), ergtop.measure(demo="arc", devices="{CARD}") as m:
    asyncio.run(serve())
print(json.dumps(m.result))
"""


class CallTest(MarksTestCase):
    def setUp(self):
        super().setUp()
        self.calls = []

    def test_each_outermost_call_comes_on_another_thread_while_the_block_runs(self):
        threads = set()

        def log(call):
            threads.add(threading.current_thread())
            self.calls.append(call)

        with measure(on_region=log) as m:
            for number in range(3):
                with ergtop.region("step", work={"tokens": 10}, label=number) as step:
                    with ergtop.region("inner"):
                        time.sleep(0.05)
                        step.add_work({"tokens": number}, rows=2)
                        ergtop.add_work(cells=1)
            ergtop.add_work(epochs=2)
            wait_for(lambda: len(self.calls) == 3, "the calls")
        self.assertNotIn(threading.current_thread(), threads)
        for number, call in enumerate(self.calls):
            self.assertEqual((call.name, call.label, call.work, call.concurrency),
                             ("step", str(number), {"tokens": 10 + number, "rows": 2}, 1))
            self.assertAlmostEqual(call.energy_j, ARC_W * call.time_s, delta=call.uncertainty_j)
            self.assertAlmostEqual(call["energy_per_work_j"]["rows"], call.energy_j / 2, places=5)
        rows = by_path(m.result)
        self.assertEqual([each["work"] for each in (rows["step"], rows["step/inner"], m.result)],
                         [{"tokens": 33, "rows": 6}, {"cells": 3}, {"epochs": 2}])
        self.assert_rows_add_up(m.result)

    def test_calls_get_their_own_power(self):
        """The GPU of this machine runs the kernels that are written to a file."""
        path, true_j = self.folder / "launches", []
        with open(path, "ab", buffering=0) as gpu, \
                mock.patch.dict(os.environ, ERGTOP_DEMO_LAUNCHES=str(path)), \
                ergtop.measure(on_region=self.calls.append, demo="kernels", devices=0):
            for length_s, watts in [(0.3, 600), (0.005, 100), (0.3, 100), (0.005, 600)] * 2:
                with ergtop.region("kernel"):
                    from_ns = time.monotonic_ns()
                    gpu.write(struct.pack("qqd", from_ns, from_ns + int(1e9 * length_s), watts))
                    time.sleep(length_s)
                true_j.append(watts * length_s)
        self.assertEqual(len(self.calls), len(true_j))
        for call, kernel_j in zip(self.calls, true_j):
            self.assertAlmostEqual(call.energy_j, kernel_j + 70 * call.time_s,
                                   delta=call.uncertainty_j)
        self.assertLess(self.calls[4].uncertainty_j, self.calls[4].energy_j / 4)

    def assert_shared(self, m):
        row = by_path(m.result)["request"]
        busy_s = (max(call.start_s + call.time_s for call in self.calls)
                  - min(call.start_s for call in self.calls))
        self.assertEqual(len(self.calls), 4)
        self.assertAlmostEqual(sum(call.energy_j for call in self.calls) / busy_s, ARC_W, delta=3)
        self.assertAlmostEqual(row["energy_j"] / busy_s, ARC_W, delta=3)
        for figures in (row, *self.calls):
            self.assertAlmostEqual(figures["mean_power_w"], ARC_W, delta=3)
        for call in self.calls:
            self.assertGreater(call.concurrency, 2.5)
            self.assertEqual(call.method, "apportioned")

    def test_tasks_share_the_energy_and_the_loop_goes_on_at_both_ends(self):
        turns = []

        async def turn():
            while True:
                turns.append(await asyncio.sleep(0.001))

        async def answer():
            async with ergtop.region("request"):
                await asyncio.sleep(0.4)

        async def serve():
            task = asyncio.ensure_future(turn())
            async with measure(lambda: wait_for_turn(), on_region=self.calls.append) as m:
                await asyncio.gather(*(answer() for _ in range(4)))
            task.cancel()
            return m

        def wait_for_turn():
            turns.clear()
            wait_for(lambda: turns, "the loop")

        self.assert_shared(asyncio.run(serve()))

    def test_threads_share_it_too(self):
        with measure(on_region=self.calls.append) as m, ThreadPoolExecutor(4) as pool:
            list(pool.map(ergtop.region("request")(time.sleep), [0.4] * 4))
        self.assert_shared(m)

    def assert_split(self, around, blocks):
        self.assertAlmostEqual(around.share_j, around.energy_j, places=2)
        for m in blocks:
            self.assertAlmostEqual(m.energy_j / m.duration_s, ARC_W, delta=4)
            self.assertLess(m.share_j, m.energy_j / 2)
        total_j = sum(m.share_j for m in blocks)
        self.assertGreater(total_j, 0.95 * max(m.energy_j for m in blocks))
        self.assertLess(total_j, around.energy_j)

    def test_blocks_of_tasks_split_the_energy_and_one_around_or_within_takes_none(self):
        async def answer(is_nested):
            async with contextlib.AsyncExitStack() as stack:
                for _ in range(1 + is_nested):
                    m = await stack.enter_async_context(measure())
                await asyncio.sleep(1)
            return m

        async def serve():
            async with measure() as around:
                blocks = await asyncio.gather(*(answer(number == 0) for number in range(4)))
            return around, blocks

        self.assert_split(*asyncio.run(serve()))

    def test_blocks_of_threads_split_it_unless_they_watch_other_devices(self):
        def answer(devices):
            with measure(devices=devices) as m:
                time.sleep(1)
            return m

        with measure() as around, ThreadPoolExecutor(5) as pool:
            other, *blocks = pool.map(answer, ["cpu0"] + [CARD] * 4)
        self.assert_split(around, blocks)
        self.assertEqual(other.result.get("share_j"), other.share_j)
        self.assertAlmostEqual(other.share_j, other.energy_j, places=2)

    def test_synchronize_waits_neither_on_the_loop_nor_for_its_pool(self):
        threads, may_go_on = [], threading.Event()

        @ergtop.region("request", lambda: threads.append(threading.current_thread()))
        async def answer():
            pass

        async def serve():
            loop = asyncio.get_running_loop()
            loop.set_default_executor(ThreadPoolExecutor(1))
            busy = loop.run_in_executor(None, may_go_on.wait, 20)
            await answer()
            may_go_on.set()
            return await busy

        self.assertTrue(asyncio.run(serve()))
        self.assertEqual([thread is threading.main_thread() for thread in threads], [False] * 2)

    def test_a_cancelled_start_leaves_no_thread_behind(self):
        async def cancel():
            task = asyncio.ensure_future(measure(on_region=print).__aenter__())
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])

        before = len(os.listdir("/proc/self/task"))
        asyncio.run(cancel())
        wait_for(lambda: len(os.listdir("/proc/self/task")) <= before, "the threads to end")

    def test_a_failed_block_is_freed_though_its_traceback_is_kept(self):
        before = len(os.listdir("/proc/self/task"))
        try:
            with measure():
                raise KeyError
        except KeyError:
            wait_for(lambda: len(os.listdir("/proc/self/task")) <= before, "the threads to end")

    def test_it_can_decorate_a_function(self):
        step = measure(on_region=self.calls.append)(ergtop.region("step")(abs))
        self.assertEqual((step(-1), step(-2), len(self.calls)), (1, 2, 2))

    def test_a_generator_has_only_the_time_in_which_it_runs(self):
        def read():
            for _ in range(2):
                with ergtop.region("read"):
                    time.sleep(0.02)
                yield

        def load():
            with ergtop.region("load", work={"batches": 2}):
                yield from read()

        self.check_generator(ergtop.region("load", work={"batches": 2})(read))
        if sys.version_info >= (3, 12):
            self.check_generator(load)

    def check_generator(self, load):
        self.calls.clear()
        with measure(on_region=self.calls.append) as m:
            batches = load()
            next(batches)
            time.sleep(0.2)
            with ergtop.region("step"):
                next(batches)
            time.sleep(0.2)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(next, batches, None)
        self.assertEqual(calls(m.result), {"load": 1, "load/read": 2, "step": 1})
        self.assertEqual([call.name for call in self.calls], ["step", "load"])
        for time_s in self.calls[1].time_s, by_path(m.result)["load"]["time_s"]:
            self.assertTrue(0.04 <= time_s <= m.duration_s - 0.4, time_s)

    def test_a_decorated_generator_takes_what_is_sent_and_thrown(self):
        @ergtop.region("echo", work={"rounds": 1})
        def echo():
            try:
                yield (yield)
            except KeyError:
                return "caught"

        with measure() as m:
            first, second = echo(), echo()
            self.assertEqual((next(first), first.send(5), next(second)), (None, 5, None))
            self.assertRaisesRegex(StopIteration, "caught", first.throw, KeyError)
            second.close()
        self.assertEqual((calls(m.result), by_path(m.result)["echo"]["work"]),
                         ({"echo": 2}, {"rounds": 1}))

    def test_nothing_is_traced_and_an_unseen_yield_is_told_of_once(self):
        def load():
            with ergtop.region("read"):
                pass
            with ergtop.region("load"):
                yield sys.gettrace()

        with measure(), mock.patch("logging.Logger.warning") as warning:
            self.assertEqual([*load(), *load()], [sys.gettrace()] * 2)
        self.assertEqual(warning.call_count, sys.version_info < (3, 12))

    def test_a_failed_step_has_only_the_work_that_was_added(self):
        with measure() as m, self.assertRaises(KeyError):
            with ergtop.region("step", work={"tokens": 5}) as step:
                step.add_work(rows=1)
                raise KeyError
        self.assertEqual(by_path(m.result)["step"]["work"], {"rows": 1})

    def test_a_failing_function_gets_every_call_and_then_raises(self):
        def log(call):
            self.calls.append(call)
            raise KeyError(call.label)

        with self.assertLogs("ergtop"), self.assertRaisesRegex(KeyError, "0"), \
                measure(on_region=log) as m:
            for number in range(2):
                with ergtop.region("step", label=number):
                    pass
        self.assertEqual((len(self.calls), calls(m.result)), (2, {"step": 2}))

    def test_calls_that_are_not_taken_are_bounded_and_counted(self):
        may_go_on, taken = threading.Event(), []
        with measure(on_region=lambda call: taken.append(may_go_on.wait())) as m:
            for _ in range(132_000):
                with ergtop.region("step"):
                    pass
            may_go_on.set()
        self.assertEqual(m.result["region_faults"], {"lost_events": 132_000 - len(taken)})
        self.assertEqual(calls(m.result), {"step": 132_000})

    def test_without_a_sensor_a_call_has_no_energy(self):
        with ergtop.measure(on_region=self.calls.append, root=self.tree().root) as m:
            with ergtop.region("step", work={"tokens": 1}):
                wait_for(lambda: m.read().energy_j is None, "a sample")
        self.assertIsNone(m.share_j)
        [call] = self.calls
        self.assertEqual((call.energy_j, call["energy_j"], call.energy_per_work_j, call.work),
                         (None, None, {}, {"tokens": 1}))

    def test_readings_are_of_the_present_and_never_fall(self):
        with measure() as m:
            readings = [m.read()]
            while readings[-1].duration_s < 2 or not readings[-1].energy_j:
                time.sleep(0.01)
                readings.append(m.read())
        for before, reading in zip(readings, readings[1:]):
            self.assertGreaterEqual(reading.duration_s, before.duration_s + 0.01)
            self.assertGreaterEqual(reading.energy_j, before.energy_j)
            self.assertAlmostEqual(reading.energy_j, ARC_W * reading.duration_s,
                                   delta=reading.uncertainty_j)
        self.assertAlmostEqual(reading.energy_j / reading.duration_s, ARC_W, delta=ARC_W / 10)
        self.assertEqual(m.read(), (m.energy_j, m.uncertainty_j, m.duration_s))

    def test_run_and_a_block_both_get_the_work_of_a_crowd(self):
        recording = self.folder / "r.jsonl"
        printed = run("run", "--demo=arc", "-d", CARD, "--json", self.json, "--record", recording,
                      sys.executable, "-c", BOTH)
        own = json.loads(printed.stdout)
        for rows, prefix in (by_path(self.result()), "all/"), (by_path(own), ""):
            request, decode = rows[f"{prefix}request"], rows[f"{prefix}request/decode"]
            self.assertEqual((request["calls"], request["work"], decode["work"]),
                             (600, {"requests": 600}, {"tokens": 4200}))
            self.assertAlmostEqual(request["mean_power_w"], ARC_W, delta=4)
        self.assertEqual(self.result()["work"], {"runs": 1})
        # A fit's cost follows the milliseconds that it is given, so the crowd must come in bins.
        lines = [json.loads(line) for line in recording.read_text().splitlines()]
        spans_s = sum(sum(line.get("spans", [])[2::4]) for line in lines) / 1e9
        self.assertGreater(by_path(self.result())["all/request"]["time_s"], 500 * 0.2)
        self.assertLess(spans_s, 12 * self.result()["duration_s"])

    def test_misuse_is_refused(self):
        for work in 5, {"tokens": "5"}, {5: 5}, {"tokens": None}:
            self.assertRaisesRegex(TypeError, "as in", ergtop.region, "a", work=work)
        for work in {"tokens": -1}, {"tokens": float("nan")}, {"": 1}, {"a" * 65: 1}:
            self.assertRaises(ValueError, ergtop.add_work, work)
        self.assertRaisesRegex(TypeError, "work=", ergtop.region, "a", {"tokens": 1})
        self.assertRaisesRegex(RuntimeError, "within", ergtop.region("a").add_work, tokens=1)
        self.assertRaisesRegex(TypeError, "plain function", measure, on_region=asyncio.sleep)


class GuideTest(MarksTestCase):
    def perform(self, word):
        """Runs the guide's example that has the word, and gives its names and what it printed."""
        examples = re.findall(r"(?s)```python\n(.*?)```", (PROJECT / "docs/python.md").read_text())
        batches = [SimpleNamespace(numel=lambda: 100)] * 3
        names = {"ergtop": ergtop, "asyncio": asyncio, "loader": batches, "batches": batches,
                 "train": lambda: time.sleep(0.02), "step": lambda batch: time.sleep(0.02),
                 "generate": lambda request: asyncio.sleep(0.05, "abc"),
                 "torch": SimpleNamespace(cuda=SimpleNamespace(synchronize=lambda: None))}
        out = io.StringIO()
        with mock.patch("ergtop.measure", measure), contextlib.redirect_stdout(out):
            exec(next(example for example in examples if word in example), names)
            requests = [SimpleNamespace(id=id) for id in "ab"]
            if "serve" in names:
                names["m"] = asyncio.run(names["serve"](requests))
        return names, out.getvalue()

    def test_a_block(self):
        self.assertRegex(self.perform("m.unmeasured")[1],
                         rf"^[\d.]+ [\d.]+ {{'{CARD}': [\d.]+}} \[]")

    def test_regions(self):
        with measure() as m:
            self.perform('"epoch"')
        self.assertEqual(calls(m.result), {"epoch": 1, "epoch/step": 3})

    def test_steps(self):
        self.assertRegex(self.perform("numel")[1],
                         r"^(step [\d.]+ [\d.]+ {'tokens': [\d.]+}\n){3}step 300.0 [\d.]+\n$")

    def test_samples(self):
        sample = next(iter(ergtop.Monitor(0.1, demo="arc")))
        with mock.patch("ergtop.Monitor", lambda interval_s: [sample]):
            self.assertRegex(self.perform("sample.gpus")[1], r"^[\d.]+ {'render': ")

    def test_a_server(self):
        names, printed = self.perform("async def")
        self.assertRegex(printed, r"^a [\d.]+\nb [\d.]+\n$")
        self.assertEqual(by_path(names["m"].result)["request"]["work"], {"tokens": 6})
