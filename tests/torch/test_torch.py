"""ergtop.torch with the real PyTorch, on a simulated CPU. `make test-torch` runs it."""

import copy
import gc
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from unittest import mock

import ergtop
import torch
from support import PROJECT, TestCase, parse_json, run
from support_jobs import example
from torch import nn

MACHINE = {"demo": "arc", "devices": "cpu0"}


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attn = nn.MultiheadAttention(32, 2)
        self.mlp = nn.Linear(32, 32)

    def forward(self, x):
        return self.mlp(self.attn(x, x, x)[0])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(*(Layer() for _ in range(4)))})

    def forward(self, x):
        return self.encoder["layers"](x)


class Failing(nn.Module):
    def forward(self, error):
        raise error


def train(model):
    model(torch.ones(16, 2, 32)).sum().backward()


def rows(profile, by=None):
    return {row["name"]: row for row in profile.result(by)["regions"]}


def count_hooks():
    state = vars(nn.modules.module)
    return sum(len(state[name]) for name in state if name.startswith("_global_forward"))


class TrainingTest(TestCase):
    STEPS = 20

    @classmethod
    def setUpClass(cls):
        model = Net()
        with ergtop.torch.profile(model, **MACHINE) as cls.profile:
            for _ in range(cls.STEPS):
                with torch.profiler.record_function("step"):
                    train(model)
                time.sleep(0.02)

    def test_the_table_names_modules_by_their_place_in_the_model(self):
        self.assertRegex(self.profile.table(), r"(?m)^ +20 .* J .* encoder\.layers\.3\.attn\b")
        self.assertEqual(rows(self.profile)["encoder.layers.3.attn"]["kind"], "module")

    def test_a_backward_operator_stands_under_its_forward_module(self):
        paths = [row["path"] for row in self.profile.result("path")["regions"]
                 if row["name"] == "AddmmBackward0"]
        self.assertIn(["step", "Net", "encoder.layers", "encoder.layers.3", "encoder.layers.3.mlp"],
                      [path[:5] for path in paths])

    def test_operators_get_the_cpus_energy(self):
        result = self.profile.result("operator")
        addmm = rows(self.profile, "operator")["aten::addmm"]
        self.assertEqual(addmm["calls"], self.STEPS * 4 * 3)
        self.assertEqual([device["id"] for device in result["devices"]], ["cpu0"])
        self.assertAlmostEqual(addmm["energy_j"] / addmm["time_s"], result["mean_power_w"],
                               delta=0.2 * result["mean_power_w"])
        self.assertAlmostEqual(sum(row["self_energy_j"] for row in result["regions"]),
                               result["energy_j"], delta=0.05)

    def test_saved_files_give_the_same_and_replace_nothing(self):
        self.profile.save(self.folder / "a/b")
        report = parse_json(run("report", self.folder / "a/b", "--by=module", "--json=-").stdout)
        self.assertEqual(report["regions"], self.profile.result()["regions"])
        self.assertRaises(FileExistsError, self.profile.save, self.folder / "a/b")

    def test_a_wrong_kind_is_told_the_choices(self):
        self.assertRaisesRegex(ergtop.Error, "module.* not 'layer'", self.profile.table, "layer")


class UseTest(TestCase):
    def tearDown(self):
        self.assertEqual(count_hooks(), 0)

    def test_a_schedule_gives_its_active_steps_of_every_cycle(self):
        model, schedule = Net(), torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=2)
        with ergtop.torch.profile(model, schedule, **MACHINE) as profile:
            for _ in range(10):
                train(model)
                profile.step()
        attention = rows(profile)["encoder.layers.3.attn"]
        self.assertEqual(attention["calls"], 4)
        self.assertGreater(attention["energy_j"], 0)

    def test_a_block_that_begins_and_ends_in_an_active_step_loses_nothing(self):
        model, schedule = Net(), torch.profiler.schedule(wait=0, warmup=0, active=2)
        with ergtop.torch.profile(model, schedule, **MACHINE) as profile:
            for _ in range(3):
                train(model)
                profile.step()
        result = profile.result("path")
        self.assertEqual(result.get("losses", []), [])
        self.assertEqual([(row["path"], row["calls"]) for row in result["regions"]
                          if row["name"] == "Net"], [(["ProfilerStep", "Net"], 3)])

    def test_a_name_that_pytorch_cannot_write_keeps_its_row(self):
        model = nn.ModuleDict({name: nn.ReLU() for name in ('a"b', "c\\d", "e\tf", "é/<")})
        with ergtop.torch.profile(model, **MACHINE) as profile:
            for module in model.values():
                module(torch.ones(1))
        self.assertLess({"a%22b", "c%5Cd", "e%09f", "%C3%A9/<"}, set(rows(profile)))

    def test_a_schedule_that_is_never_moved_on_is_explained(self):
        schedule = torch.profiler.schedule(wait=1, warmup=1, active=1)
        with ergtop.torch.profile(schedule=schedule, **MACHINE) as profile:
            self.assertRaisesRegex(RuntimeError, "only after", profile.table)
        self.assertRaisesRegex(RuntimeError, r"call step\(\)", profile.table)
        self.assertRaisesRegex(RuntimeError, "one `with` block", profile.__enter__)

    def test_without_a_model_or_a_sensor_operators_have_their_times(self):
        with ergtop.torch.profile(root=str(self.tree().root)) as profile:
            torch.ones(8, 8) @ torch.ones(8, 8)
        self.assertEqual([rows(profile)[name]["calls"] for name in ("aten::ones", "aten::mm")],
                         [2, 1])
        self.assertNotIn("energy_j", rows(profile)["aten::mm"])

    def test_an_error_and_ctrl_c_leave_no_range_open_and_keep_the_figures(self):
        model = nn.ModuleDict({"failing": Failing(), "net": Net()})
        profile = ergtop.torch.profile(model, **MACHINE)
        with self.assertRaises(KeyboardInterrupt), profile:
            self.assertRaises(ValueError, model["failing"], ValueError())
            train(model["net"])
            model["failing"](KeyboardInterrupt())
        paths = {row["name"]: row["path"] for row in profile.result("path")["regions"]}
        self.assertEqual(paths["net"], ["net"])
        self.assertEqual(rows(profile)["failing"]["calls"], 2)

    def test_the_model_can_be_copied_saved_and_run_by_other_threads_meanwhile(self):
        model = Net()
        with ergtop.torch.profile(model, **MACHINE) as profile:
            thread = threading.Thread(target=train, args=[model])
            thread.start()
            for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
                train(other)
            thread.join()
            train(model)
        self.assertEqual(rows(profile)["Net"]["calls"], 1)

    def test_the_hooks_break_no_graph_of_torch_compile(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4), nn.ReLU()))
        model[1].compile(backend="eager", fullgraph=True)
        with ergtop.torch.profile(model, **MACHINE) as profile:
            model(torch.ones(2, 4))
        self.assertEqual(rows(profile)["0"]["calls"], 1)

    def test_a_fork_leaves_the_files_and_the_parent_removes_them(self):
        with mock.patch.object(tempfile, "tempdir", str(self.folder)):
            profile = ergtop.torch.profile(**MACHINE)
        with profile:
            torch.ones(1)
        if not (child := os.fork()):
            del profile
            gc.collect()
            os._exit(0)
        os.waitpid(child, 0)
        self.assertIn("aten::ones", profile.table())
        del profile
        gc.collect()
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_what_cannot_work_is_refused_before_the_block(self):
        self.assertRaisesRegex(TypeError, "not function", ergtop.torch.profile, train)
        self.assertRaisesRegex(ergtop.Error, "mainframe",
                               ergtop.torch.profile(Net(), demo="mainframe").__enter__)
        with mock.patch("torch.profiler.kineto_available", return_value=False):
            self.assertRaisesRegex(ergtop.Error, "Kineto", ergtop.torch.profile().__enter__)
        with mock.patch.dict(os.environ, CUDA_INJECTION64_PATH="tool.so"), \
                mock.patch("torch.cuda.is_available", return_value=True):
            self.assertRaisesRegex(ergtop.Error, "CUDA_INJECTION64_PATH",
                                   ergtop.torch.profile().__enter__)

    def test_pytorch_is_imported_only_on_demand(self):
        script = "import ergtop, sys; print('torch' in sys.modules)"
        self.assertEqual(subprocess.check_output([sys.executable, "-Bc", script]), b"False\n")

    def test_the_guides_examples_run(self):
        guide = (PROJECT / "docs/pytorch.md").read_text().partition("## Lightning")[0]
        examples = re.findall(r"(?s)```python\n(.*?)```", guide)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        names = {"print": mock.Mock()}
        exec("\n".join(examples), names)
        self.assertIn("layers.3.self_attn", names["print"].call_args_list[0].args[0])
        exec(example("timelines.md", "export_chrome_trace"), {**names, "train": names["step"]})
        self.assertIn("Linear_0", run("report", "trace.json.gz", "--by=module").stdout)


if __name__ == "__main__":
    unittest.main()
