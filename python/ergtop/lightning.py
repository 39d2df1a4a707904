"""Logs the energy of a training through Lightning's loggers. See docs/pytorch.md."""
from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ._meter import Measurement
from ._monitor import Names
from ._training import OTHER, TRAINING, VALIDATION, Metrics, TokenCounter, Training, count_tokens

__all__ = ["EnergyCallback"]


def _callback_classes() -> list[type]:
    """Lightning is installed under two names, and each trainer takes only its own callbacks."""
    classes = [import_module(name).Callback for name in ("lightning.pytorch", "pytorch_lightning")
               if find_spec(name.partition(".")[0])]
    if not classes:
        raise ModuleNotFoundError("ergtop.lightning needs lightning or pytorch_lightning")
    return classes


def _step_of(trainer: Any) -> int:
    """The loggers' own count, which unlike global_step does not grow with the optimizers."""
    loop = trainer.fit_loop.epoch_loop
    return int(getattr(loop, "_batches_that_stepped", trainer.global_step - 1))


def _ranks_per_batch(trainer: Any) -> int:
    """Under tensor parallelism, several ranks are given the same batch."""
    sampling = getattr(trainer.strategy, "distributed_sampler_kwargs", None) or {}
    return max(int(trainer.world_size // sampling.get("num_replicas", trainer.world_size)), 1)


class EnergyCallback(*_callback_classes()):  # type: ignore[misc]
    """`tokens` counts those of a batch. The other options are as for ergtop.measure()."""

    def __init__(self, tokens: TokenCounter = count_tokens, *, devices: Names | None = None,
                 sources: Names | None = None, root: str | os.PathLike[str] | None = None,
                 demo: str | None = None) -> None:
        self._count_tokens = tokens
        self._options = {"devices": devices, "sources": sources, "root": root, "demo": demo}
        self._training: Training | None = None
        self.measurement: Measurement | None = None

    def _enter(self, kind: str) -> None:
        if self._training:
            self._training.enter(kind)

    def _finish(self, is_interrupted: bool) -> None:
        training, self._training = self._training, None
        if training:
            self.measurement = training.measurement
            training.finish(is_interrupted)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        def log(metrics: Metrics, step: int) -> None:
            for logger in trainer.loggers if trainer.is_global_zero else ():
                logger.log_metrics(metrics, step=step)

        self._training = Training(log, trainer.strategy.root_device, max(_step_of(trainer) - 1, 0),
                                  _ranks_per_batch(trainer), self._options)
        self._batch_count = 0

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        self._enter(TRAINING)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, index: int) -> None:
        self._step_before = trainer.global_step
        if self._training:
            self._training.add_batch(self._count_tokens(batch))

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any,
                           index: int) -> None:
        self._batch_count += 1
        self._has_whole_epoch = self._batch_count == index + 1 and (
            trainer.is_last_batch or index + 1 >= trainer.num_training_batches)
        if self._training and trainer.global_step != self._step_before:
            step, period = _step_of(trainer), trainer.log_every_n_steps
            self._training.end_step(step, logs=period > 0 and (step + 1) % period == 0)

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self._enter(VALIDATION)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        self._enter(OTHER)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: Any) -> None:
        self._enter(OTHER)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if self._training:
            self._training.end_epoch(self._batch_count > 0 and self._has_whole_epoch)
        self._batch_count = 0

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._finish(is_interrupted=False)

    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        self._finish(is_interrupted=True)
