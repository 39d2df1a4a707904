"""The callbacks in the real Lightning and Transformers. `make test-trainers` runs it.

The simulated machine draws a steady power, so the true energy follows from the tests' own clock.
"""

import contextlib
import csv
import io
import json
import logging
import os
import threading
import time
import unittest
import warnings
from unittest import mock

import ergtop
import lightning
import pytorch_lightning
import torch
import transformers
from support import TestCase
from support_jobs import example, free_port

NODE_W = 132.24 + 26.9
MACHINE = {"demo": "arc"}
PAUSE_S = 0.04
TOKENS, WIDTH = 5, 8
ROW = {"input_ids": torch.arange(WIDTH), "labels": torch.arange(WIDTH),
       "attention_mask": (torch.arange(WIDTH) < TOKENS).long()}


class Clock:
    """Notes when each batch was in the model, and can fail at one of training."""

    def __init__(self, failing_batch=None):
        self.failing_batch = failing_batch
        self.start_s = time.monotonic()
        self.batches = {True: [], False: []}

    def pause(self, is_training):
        if is_training and len(self.batches[True]) == self.failing_batch:
            raise ArithmeticError
        start_s = time.monotonic()
        time.sleep(PAUSE_S if is_training else 8 * PAUSE_S)
        self.batches[is_training].append((start_s, time.monotonic()))

    def joules(self, first, last, is_training=True):
        """The least that these batches drew, and the most: up to the batches beside them."""
        start_s, end_s = self.batches[is_training][first][0], self.batches[is_training][last][1]
        times_s = [time_s for each in self.batches.values() for span in each for time_s in span]
        before_s = max((each for each in times_s if each < start_s), default=self.start_s)
        after_s = min((each for each in times_s if each > end_s), default=time.monotonic())
        return 0.98 * NODE_W * (end_s - start_s), 1.02 * NODE_W * (after_s - before_s)


def make_module(package, clock):
    class Module(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Embedding(WIDTH, 2)

        def training_step(self, batch, index):
            clock.pause(self.training)
            return self.layer(batch["input_ids"]).sum()

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    return Module()


def loader(batches):
    return torch.utils.data.DataLoader(2 * batches * [ROW], batch_size=2)


def fit(package, folder, clock, batches=8, checkpoint=None, machine=MACHINE, **options):
    options = {"max_epochs": 2, "accumulate_grad_batches": 2, "log_every_n_steps": 2,
               "num_sanity_val_steps": 0, "accelerator": "cpu", **options}
    trainer = package.Trainer(
        callbacks=[ergtop.lightning.EnergyCallback(**machine)], default_root_dir=folder,
        logger=package.loggers.CSVLogger(folder),
        enable_progress_bar=False, enable_model_summary=False, **options)
    trainer.fit(make_module(package, clock), loader(batches), loader(1), ckpt_path=checkpoint)
    return trainer


def read_csv(folder):
    with next(folder.glob("**/metrics.csv")).open() as file:
        return [{key: float(text) for key, text in row.items() if text}
                for row in csv.DictReader(file)]


class Board(transformers.TrainerCallback):
    """Stands where the loggers do, before the user's callbacks, and closes as they do."""

    def __init__(self):
        self.rows, self.is_open = [], True

    def on_log(self, args, state, control, logs, **others):
        assert self.is_open
        self.rows.append({**logs, "step": state.global_step})

    def on_train_end(self, *arguments, **others):
        self.is_open = False


def make_trainer(folder, clock, batches=8, **options):
    config = transformers.GPT2Config(vocab_size=WIDTH, n_positions=WIDTH, n_embd=8, n_layer=1,
                                     n_head=1, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    model.register_forward_pre_hook(lambda module, inputs: clock.pause(module.training))
    options = {"num_train_epochs": 2, "gradient_accumulation_steps": 2, "logging_steps": 2,
               "eval_strategy": "epoch", "save_strategy": "no", **options}
    arguments = transformers.TrainingArguments(str(folder), per_device_train_batch_size=2,
                                               use_cpu=True, report_to=[], disable_tqdm=True,
                                               **options)
    trainer = transformers.Trainer(model, arguments, train_dataset=2 * batches * [ROW],
                                   eval_dataset=2 * [ROW])
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(board := Board())
    return trainer, board


def by_step(rows, key):
    return {int(row["step"]): row[f"energy/{key}"] for row in rows if f"energy/{key}" in row}


class TrainerTestCase(TestCase):
    def assert_within(self, joules, bounds):
        self.assertTrue(bounds[0] <= joules <= bounds[1], f"{joules} is not within {bounds}")

    def assert_two_epochs(self, rows, clock, first_step, ranks=1):
        """Each has four steps of two batches, with a log after every two, and a validation."""
        steps = [first_step + step for step in (1, 3, 5, 7)]
        step_j, token_j = by_step(rows, "step_j"), by_step(rows, "token_j")
        self.assertEqual(list(step_j), steps)
        for log, step in enumerate(steps):
            self.assert_within(2 * step_j[step], clock.joules(4 * log, 4 * log + 3))
            self.assertAlmostEqual(step_j[step] / token_j[step], ranks * 2 * 2 * TOKENS, 3)
            self.assertAlmostEqual(by_step(rows, "power_w")[step] / NODE_W, 1, delta=0.05 * ranks)
        epoch_j, validation_j = by_step(rows, "epoch_j"), by_step(rows, "validation_j")
        self.assertEqual((list(epoch_j), list(validation_j)), (steps[1::2], steps[1::2]))
        for epoch, step in enumerate(steps[1::2]):
            self.assert_within(epoch_j[step], clock.joules(8 * epoch, 8 * epoch + 7))
            self.assert_within(validation_j[step], clock.joules(epoch, epoch, is_training=False))
        self.assertGreaterEqual(by_step(rows, "total_j")[steps[-1]],
                                sum(epoch_j.values()) + sum(validation_j.values()))

    def assert_interrupted_at_batch_6(self, rows, clock, first_step):
        self.assertEqual(list(by_step(rows, "step_j")), [first_step + 1])
        self.assertEqual(by_step(rows, "epoch_j"), {})
        self.assert_within(by_step(rows, "total_j")[first_step + 2], clock.joules(0, 5))


class LightningTest(TrainerTestCase):
    def test_steps_tokens_epochs_and_validations_have_their_energy(self):
        with ergtop.measure(**MACHINE) as outer, ergtop.region("all"):
            trainer = fit(lightning.pytorch, self.folder, clock := Clock())
        rows = read_csv(self.folder)
        self.assert_two_epochs(rows, clock, first_step=0)
        measurement = trainer.callbacks[0].measurement
        self.assertAlmostEqual(rows[-1]["energy/total_j"] / measurement.energy_j, 1, delta=0.05)
        [row] = [row for row in outer.result["regions"] if row["path"] == ["all", "training"]]
        self.assertEqual(row["work"], {"steps": 8, "tokens": 32 * TOKENS})

    def test_regions_of_another_thread_and_across_logs_change_nothing(self):
        clock, has_ended, stack = Clock(), threading.Event(), contextlib.ExitStack()
        pause, prefetch = clock.pause, ergtop.region("prefetch")(has_ended.wait)

        def open_regions(is_training):
            if not clock.batches[True]:
                threading.Thread(target=prefetch, daemon=True).start()
                stack.enter_context(ergtop.region("rest"))
            pause(is_training)

        with stack, mock.patch.object(clock, "pause", open_regions):
            stack.callback(has_ended.set)
            fit(lightning.pytorch, self.folder, clock)
        self.assert_two_epochs(read_csv(self.folder), clock, first_step=0)

    def test_the_older_package_and_a_validation_within_a_step(self):
        # A checkpoint after the validation would be in the clock's time, and in neither figure.
        fit(pytorch_lightning, self.folder, clock := Clock(), batches=4, max_epochs=1,
            val_check_interval=3, enable_checkpointing=False)
        rows = read_csv(self.folder)
        [step_j], [validation_j] = (by_step(rows, key).values()
                                    for key in ("step_j", "validation_j"))
        self.assert_within(2 * step_j + validation_j, clock.joules(0, 3))
        self.assertAlmostEqual(step_j / by_step(rows, "token_j")[1], 2 * 2 * TOKENS, 3)

    def test_an_error_keeps_what_was_finished(self):
        clock = Clock(6)
        self.assertRaises(ArithmeticError, fit, lightning.pytorch, self.folder, clock)
        self.assert_interrupted_at_batch_6(read_csv(self.folder), clock, first_step=0)

    def test_an_epoch_that_is_cut_short_has_no_figure(self):
        fit(lightning.pytorch, self.folder, Clock(), max_steps=3, limit_val_batches=0)
        rows = read_csv(self.folder)
        self.assertEqual((list(by_step(rows, "step_j")), by_step(rows, "epoch_j")), ([1, 2], {}))

    def test_without_a_sensor_it_warns_and_logs_nothing(self):
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            fit(lightning.pytorch, self.folder, Clock(), max_steps=1, limit_val_batches=0,
                machine={"root": self.folder, "sources": "drm"})
        self.assertIn("ergtop doctor", str([each.message for each in told]))
        self.assertEqual(list(self.folder.glob("**/metrics.csv")), [])


class HuggingFaceTest(TrainerTestCase):
    def train(self, clock, resume=None, **options):
        self.trainer, self.board = make_trainer(self.folder, clock, **options)
        self.trainer.add_callback(ergtop.transformers.EnergyCallback(self.trainer, **MACHINE))
        return self.trainer.train(resume)

    def test_steps_tokens_epochs_and_validations_have_their_energy(self):
        output = self.train(clock := Clock())
        history = self.trainer.state.log_history
        for rows in self.board.rows, history:
            self.assert_two_epochs(rows, clock, first_step=1)
            self.assertEqual([row["step"] for row in rows if "loss" in row], [2, 4, 6, 8])
        self.assertIn("train_loss", history[-1])
        self.assertEqual(output.metrics["train_energy_j"], by_step(history, "total_j")[8])

    def test_an_error_keeps_what_was_finished_and_a_resumed_epoch_has_no_figure(self):
        options = {"save_strategy": "steps", "save_steps": 2, "eval_strategy": "no"}
        clock = Clock(6)
        self.assertRaises(ArithmeticError, self.train, clock, **options)
        self.assert_interrupted_at_batch_6(self.board.rows, clock, first_step=1)
        self.train(Clock(), resume=True, **options)
        self.assertEqual(list(by_step(self.board.rows, "step_j")), [4, 6, 8])
        self.assertEqual(list(by_step(self.board.rows, "epoch_j")), [8])


class RanksTest(TrainerTestCase):
    """Two ranks on one node, forked so that they need not import the packages again."""

    def as_rank(self, rank, port, work):
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", GROUP_RANK="0",
                          LOCAL_WORLD_SIZE="2", TORCHELASTIC_RUN_ID="none", MASTER_PORT=port,
                          MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
        rows = work(clock := Clock())
        if rank == 0:
            (self.folder / "rank.json").write_text(json.dumps([rows, *clock.batches.values()]))

    def launch(self, work):
        clock = Clock()
        torch.multiprocessing.start_processes(self.as_rank, (free_port(), work), nprocs=2,
                                              start_method="fork")
        rows, clock.batches[True], clock.batches[False] = json.loads(
            (self.folder / "rank.json").read_text())
        return rows, clock

    def test_lightning_counts_the_node_once_and_the_tokens_of_both(self):
        def work(clock):
            trainer = fit(lightning.pytorch, self.folder, clock, 16, strategy="ddp", devices=2)
            return trainer.is_global_zero and read_csv(self.folder)

        self.assert_two_epochs(*self.launch(work), first_step=0, ranks=2)

    def test_so_does_the_hugging_face_trainer(self):
        def work(clock):
            trainer, board = make_trainer(self.folder, clock, batches=16, ddp_backend="gloo")
            trainer.add_callback(ergtop.transformers.EnergyCallback(trainer, **MACHINE))
            trainer.train()
            return board.rows

        self.assert_two_epochs(*self.launch(work), first_step=1, ranks=2)


class GuideTest(TrainerTestCase):
    def test_the_examples_run(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        names = {"ergtop": ergtop, "lightning": lightning, "train_loader": loader(1),
                 "module": make_module(lightning, mock.Mock()), "validation_loader": loader(1),
                 "print": mock.Mock()}
        with mock.patch("ergtop._training.measure", on_simulated_machine), \
                contextlib.redirect_stdout(io.StringIO()):
            exec(example("pytorch.md", "ergtop.lightning"), names)
            names["trainer"], _ = make_trainer(self.folder, Clock(), 2, eval_strategy="no")
            exec(example("pytorch.md", "ergtop.transformers"), names)
        self.assertEqual(len(by_step(read_csv(self.folder), "epoch_j")), 2)
        self.assertGreater(names["print"].call_args.args[0], 0)


def on_simulated_machine(**options):
    return ergtop.measure(**{**options, **MACHINE})


if __name__ == "__main__":
    for name in "lightning.pytorch", "pytorch_lightning", "transformers":
        logging.getLogger(name).setLevel(logging.ERROR)
    unittest.main(warnings="ignore")
