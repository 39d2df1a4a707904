"""Logs the energy of a training through the Hugging Face Trainer's loggers. See docs/pytorch.md."""
from __future__ import annotations

import copy
import functools
import math
import os
from typing import Any, Callable

from transformers import TrainerCallback

from ._meter import Measurement
from ._monitor import Names
from ._training import OTHER, TRAINING, VALIDATION, Metrics, TokenCounter, Training, count_tokens

__all__ = ["EnergyCallback"]


def _surround(trainer: Any, name: str, around: Callable[..., Any]) -> None:
    method = getattr(trainer, name)
    setattr(trainer, name, functools.wraps(method)(functools.partial(around, method)))


class EnergyCallback(TrainerCallback):  # type: ignore[misc]
    """`tokens` counts those of a batch. The other options are as for ergtop.measure()."""

    def __init__(self, trainer: Any, tokens: TokenCounter = count_tokens, *,
                 devices: Names | None = None, sources: Names | None = None,
                 root: str | os.PathLike[str] | None = None, demo: str | None = None) -> None:
        self._trainer = trainer
        self._count_tokens = tokens
        self._options = {"devices": devices, "sources": sources, "root": root, "demo": demo}
        self._training: Training | None = None
        self.measurement: Measurement | None = None
        # A callback is told of no batch, no error and no evaluation's start.
        _surround(trainer, "train", self._around_train)
        _surround(trainer, "training_step", self._around_batch)
        _surround(trainer, "evaluate", self._around_evaluation)

    def _around_train(self, train: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return train(*arguments, **options)
        finally:
            self._finish(is_interrupted=True)

    def _around_batch(self, step: Callable[..., Any], model: Any, inputs: Any, *arguments: Any,
                      **options: Any) -> Any:
        if self._training:
            self._training.add_batch(self._count_tokens(inputs))
        return step(model, inputs, *arguments, **options)

    def _around_evaluation(self, evaluate: Callable[..., Any], *arguments: Any,
                           **options: Any) -> Any:
        training = self._training
        if not training or training.kind == VALIDATION:
            return evaluate(*arguments, **options)
        training.enter(VALIDATION)
        metrics = evaluate(*arguments, **options)
        training.enter(OTHER)
        return metrics

    def _log(self, metrics: Metrics, step: int) -> None:
        """Trainer.log() would give them the present step, and cancel the loss's own log."""
        trainer = self._trainer
        history: list[Metrics] = trainer.state.log_history
        # Scripts take the last entry for the loss or the summary.
        history.insert(max(len(history) - 1, 0), dict(metrics, step=step))
        state = copy.copy(trainer.state)
        state.global_step = step
        trainer.callback_handler.on_log(trainer.args, state, copy.copy(trainer.control), metrics)

    def _finish(self, is_interrupted: bool) -> float | None:
        training, self._training = self._training, None
        if not training:
            return None
        self.measurement = training.measurement
        return training.finish(is_interrupted)

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        # With auto_find_batch_size, a training that ran out of memory begins again.
        self._finish(is_interrupted=True)
        ranks_per_batch = getattr(self._trainer, "get_tp_size", lambda: 1)()
        self._training = Training(self._log, args.device, state.global_step, ranks_per_batch,
                                  self._options)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self._first_epoch = state.epoch or 0
        if self._training:
            self._training.enter(TRAINING)

    def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if self._training:
            self._training.end_step(state.global_step, control.should_log)
        if self._training and (control.should_save or control.should_evaluate):
            self._training.enter(OTHER)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if self._training:
            self._training.end_epoch(math.isclose((state.epoch or 0) - self._first_epoch, 1))

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **others: Any) -> None:
        """The summary is the last log, as the loggers close before our on_train_end()."""
        if logs and "train_runtime" in logs:
            energy_j = self._finish(is_interrupted=False)
            logs.update({} if energy_j is None else {"train_energy_j": energy_j})
