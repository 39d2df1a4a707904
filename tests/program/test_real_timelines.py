"""PyTorch's traces of real GPUs, whose figures were worked out apart from ergtop."""

import gzip
import json
import random
import unittest
from collections import Counter

from support import captures, parse_json, run
from support_timelines import GPUS, Draw, TimelineTestCase, Trace, recording

# Kernels, names and milliseconds; then the milliseconds and kernels of operators, or of none.
FIGURES = {
    "a100-train-nccl-graphs": ((6080, 85, 401.445), {
        "record_param_comms": (160.613, 65), "CompiledFunctionBackward": (96.977, 85),
        "aten::mul": (11.791, 1215), None: (88.392, 795)}),
    "mi300x-resnet-train": ((2995, 55, 97.256), {
        "record_param_comms": (47.2, 12), "aten::convolution_backward": (5.313, 642),
        "aten::miopen_convolution": (4.744, 597), None: (30.821, 757)}),
    "b200-llm-eager": ((768, 29, 10.863), {
        "vllm::moe_forward": (6.078, 252), "symm_mem::multimem_all_reduce_": (2.12, 73),
        "aten::addmm": (0.751, 108), None: (0.005, 2)}),
    "rocm-vllm-decode-graph": ((425, 24, 10.675), {
        "aten::mm": (0.277, 1), "aten::sub": (0.004, 1), "aten::index": (0.003, 1),
        None: (10.388, 421)})}
PHASES = ("## forward ##", "## backward ##", "## optimizer ##")


def path_of(name):
    return captures("timelines") / f"kineto-{name}.json.gz"


def add_up(rows):
    return round(sum(row["time_s"] for row in rows) * 1000, 3), sum(row["calls"] for row in rows)


class FiguresTest(TimelineTestCase):
    def test_the_kernels_and_their_operators(self):
        for name, ((count, name_count, sum_ms), operators) in FIGURES.items():
            rows = parse_json(run("report", path_of(name), "--json", "-").stdout)["regions"]
            kernels = [row for row in rows if row["kind"] == "kernel"]
            self.assertEqual(add_up(kernels), (sum_ms, count))
            self.assertEqual(len({row["name"] for row in kernels}), name_count)
            names = {tuple(row["path"]): row["name"] for row in rows if row["kind"] == "operator"}
            for operator, figures in operators.items():
                own = [row for row in kernels if names.get(tuple(row["path"][:-1])) == operator]
                self.assertEqual(add_up(own), figures, operator)

    def test_each_backward_convolution_stands_under_its_module(self):
        rows = parse_json(run("report", path_of("mi300x-resnet-train"), "--json", "-").stdout)
        paths = [row["path"] for row in rows["regions"] if row["name"] == "ConvolutionBackward0"]
        self.assertEqual(len({path[-3] for path in paths}), 20)  # as in ResNet-18
        for path in paths:
            self.assertRegex(" ".join(path), r"^ProfilerStep \S+ ResNet_0 .*Conv2d_\d+ autograd")


def take_step(events):
    """The work from one optimizer's start to the next, each with its phase; and its length."""
    phases = [event for event in events if event["name"] in PHASES]
    launches = {event["args"]["correlation"]: event["ts"] for event in events
                if event.get("cat") == "cuda_runtime"}
    work = []
    for event in events:
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
            at_us = launches.get(event["args"]["correlation"], 0)
            around = [each for each in phases if 0 <= at_us - each["ts"] < each["dur"]]
            work.append((event, around[0] if around else {"name": None}))
    optimizers = [each for each in phases if each["name"] == PHASES[2]][1:3]
    from_us, to_us = (min(event["ts"] for event, phase in work if phase is each)
                      for each in optimizers)
    return [(event["ts"] - from_us, event["dur"], event["name"], event["cat"], phase["name"])
            for event, phase in work if from_us <= event["ts"] < to_us], to_us - from_us


class AccuracyTest(TimelineTestCase):
    """Each kernel has a power of 100 to 400 W, and the step repeats for 30 s."""

    def loop(self, step, step_us, seconds, seed):
        """As in a graph, the kernels of a phase have one launch."""
        rolls = random.Random(seed)
        watts = {name: rolls.uniform(100, 400) for name in sorted({each[2] for each in step})}
        trace, work, owners = Trace(), [], []
        for now_us in range(5_000_000, int((5 + seconds) * 10**6) - step_us, step_us):
            launches = {None: 10**9}
            for number, phase in enumerate(PHASES):
                at_us = now_us - 100 + 10 * number
                trace.range("user_annotation", phase, at_us, at_us + 5)
                launches[phase] = trace.launch(at_us + 1)
            for start_us, length_us, name, category, phase in step:
                from_us = now_us + start_us
                trace.work(name, from_us, from_us + length_us, launches[phase], category=category)
                work.append((from_us, from_us + length_us, watts[name]))
                owners.append((name, phase))
        return trace, Draw(work), owners

    def errors(self, power, trace, by, truth_j, least_within=0.95):
        """Those of the rows. Nearly all must be within their intervals."""
        rows = self.rows(power, trace, by=by)
        errors_j = {name: abs(rows[name]["energy_j"] - truth_j[name]) for name in truth_j}
        within = [errors_j[name] <= rows[name]["uncertainty_j"] for name in truth_j]
        self.assertGreaterEqual(sum(within), least_within * len(within))
        print(f"by {by}: {sum(errors_j.values()) / sum(truth_j.values()):.1%} misplaced")
        return errors_j

    def play(self, seed):
        """Gives the trace, the draw, and the true joules by kernel and by phase."""
        with gzip.open(path_of("a100-train-nccl-graphs")) as file:
            step, step_us = take_step(json.load(file)["traceEvents"])
        trace, draw, owners = self.loop(step, step_us, seconds=30, seed=seed)
        by_kernel, by_phase, text = Counter(), Counter(), trace.text()
        for (name, phase), joules in zip(owners, draw.work_j):
            by_kernel[name] += joules
            by_phase[phase] += joules
        del by_phase[None]
        return text, draw, by_kernel, by_phase

    def test_kernels_near_the_limit_on_a_gpu_that_mostly_idles(self):
        text, draw, by_kernel, _ = self.play(seed=2)
        history = recording([(draw, {"id": GPUS[0]})], 0, 40, lag_s=0.004, noise=0.003)
        errors_j = self.errors(history, text, "kernel", by_kernel, least_within=0.9)
        self.assertLess(sum(errors_j.values()), 0.06 * sum(by_kernel.values()))

    def test_a_real_step_in_a_loop(self):
        text, draw, by_kernel, by_phase = self.play(seed=1)
        history = recording([(draw, {"id": GPUS[0]})], 0, 40, lag_s=0.004, noise=0.003)
        errors_j = self.errors(history, text, "kernel", by_kernel)
        self.assertLess(sum(errors_j.values()), 0.06 * sum(by_kernel.values()))
        for phase, error_j in self.errors(history, text, "annotation", by_phase).items():
            self.assertLess(error_j, 0.03 * by_phase[phase], phase)

        # Five times slower and seven times noisier, it misses those figures, and must say so.
        counter = recording([(draw, {"id": GPUS[0]})], 0, 40, period_s=0.1, lag_s=0.05, noise=0.02)
        self.errors(counter, text, "kernel", by_kernel)


if __name__ == "__main__":
    unittest.main()
