"""What the trainers' callbacks share: they cut a training into stretches, and add those up.

A stretch lasts from one log to the next. One for each step would have to wait for the GPU at each,
and most steps are too short for a sensor. Its figures are those of a lap, which the program's own
regions cannot change, and a region gives it a row.
"""
from __future__ import annotations

import math
import socket
import warnings
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Dict, Mapping

import torch
import torch.distributed as distributed

from ._calls import Call
from ._library import marks
from ._meter import Measurement, measure
from ._region import region

TRAINING, VALIDATION, OTHER = "training", "validation", "between steps"

Metrics = Dict[str, float]
TokenCounter = Callable[[Any], Any]


def count_tokens(batch: Any) -> Any:
    """Those that are no padding; None where the batch does not tell. A tensor stays on its GPU."""
    if not isinstance(batch, Mapping) or not torch.is_tensor(batch.get("input_ids")):
        return None
    ids, mask = batch["input_ids"], batch.get("attention_mask")
    if mask is not None and torch.is_tensor(mask) and mask.shape == ids.shape:
        return mask.count_nonzero()
    return ids.numel()


def _name_machine() -> str:
    """Containers on one node have names of their own."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return socket.gethostname()


@dataclass
class _Stretch:
    """One rank's. All ranks cut at the same points, so theirs of one number belong together."""

    kind: str
    number: int
    steps: int = 0
    last_step: int = 0
    tokens: float | None = None
    ends_log: bool = False
    ends_epoch: bool = False
    is_whole: bool = True  # the epoch that it ends, or else its own work
    machine: str = ""
    call: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Sum:
    energy_j: float = 0
    uncertainty_j: float = 0
    time_s: float = 0
    steps: int = 0
    tokens: float | None = 0

    def add(self, other: _Sum) -> None:
        self.energy_j += other.energy_j
        self.uncertainty_j += other.uncertainty_j
        self.time_s += other.time_s
        self.steps += other.steps
        self.tokens = _add_known(self.tokens, other.tokens)


def _add_known(first: Any, second: Any) -> Any:
    return None if first is None or second is None else first + second


def _add_ranks(ranks: list[_Stretch]) -> _Sum | None:
    """A device that several ranks watched, as all of a node do its CPU, counts once."""
    if any(rank.call.get("energy_j") is None for rank in ranks):
        return None
    total = _Sum(time_s=ranks[0].call["time_s"], steps=ranks[0].steps)
    devices: dict[tuple[str, str], float] = {}
    for rank in ranks:
        count = len(devices)
        for device, joules in rank.call["energy_by_device_j"].items():
            devices.setdefault((rank.machine, device), joules)
        total.uncertainty_j += rank.call["uncertainty_j"] if len(devices) > count else 0
        total.tokens = _add_known(total.tokens, rank.tokens)
    total.energy_j = sum(devices.values())
    return total


class _Ledger:
    """Turns the job's stretches, in their order, into what is logged."""

    def __init__(self, ranks_per_batch: int) -> None:
        self._ranks_per_batch = ranks_per_batch
        self._since_log, self._epoch, self.total = _Sum(), _Sum(), _Sum()
        self.has_gap = False

    def _per_step(self) -> Metrics:
        done, self._since_log = self._since_log, _Sum()
        if not done.steps:
            return {}
        metrics = {"step_j": done.energy_j / done.steps,
                   "step_uncertainty_j": done.uncertainty_j / done.steps,
                   "power_w": done.energy_j / done.time_s}
        if done.tokens:
            metrics["token_j"] = done.energy_j / done.tokens * self._ranks_per_batch
        return metrics

    def add(self, ranks: list[_Stretch]) -> Metrics:
        stretch, part = ranks[0], _add_ranks(ranks)
        if part is None:
            self.has_gap = True
            part = _Sum(energy_j=math.nan)
        metrics: Metrics = {}
        self.total.add(part)
        if stretch.kind == TRAINING:
            self._since_log.add(part)
            self._epoch.add(part)
        if stretch.kind == VALIDATION and stretch.is_whole:
            metrics["validation_j"] = part.energy_j
        if stretch.ends_log:
            metrics.update(self._per_step())
        if stretch.ends_epoch:
            epoch, self._epoch = self._epoch, _Sum()
            metrics.update({"epoch_j": epoch.energy_j} if stretch.is_whole else {})
        if metrics:
            metrics["total_j"] = self.total.energy_j
        return {f"energy/{key}": number for key, number in metrics.items()
                if not math.isnan(number)}


class Training:
    """Call it from the training's thread, and on every rank at the same points."""

    def __init__(self, log: Callable[[Metrics, int], None], device: torch.device, step: int,
                 ranks_per_batch: int, options: Mapping[str, Any]) -> None:
        self._log = log
        self._device = device
        self._ledger = _Ledger(ranks_per_batch)
        self._machine = _name_machine()
        is_shared = distributed.is_available() and distributed.is_initialized()
        self._rank_count = distributed.get_world_size() if is_shared else 1
        self._closed: deque[_Stretch] = deque()  # until the sensors have shown them
        self._shown: deque[_Stretch] = deque()
        self._of_ranks: list[deque[_Stretch]] = [deque() for _ in range(self._rank_count)]
        self._last_step = step
        self._measuring = ExitStack()
        self.measurement: Measurement = self._measuring.enter_context(
            measure(on_region=self._receive, **options))
        self._open(OTHER, 0)

    @property
    def kind(self) -> str:
        return self._stretch.kind

    def _receive(self, call: Call) -> None:
        """On the measurement's thread. Other threads of the program may have regions too."""
        owner, _, number = call.name.partition(" stretch ")
        if owner != str(id(self)):
            return
        # One whose call was lost still goes on, so that the ranks stay in step.
        while self._closed and self._closed[0].number <= int(number):
            stretch = self._closed.popleft()
            stretch.call = dict(call) if stretch.number == int(number) else {}
            self._shown.append(stretch)

    def _open(self, kind: str, number: int) -> None:
        self._stretch = _Stretch(kind, number, machine=self._machine)
        self._tokens: Any = 0
        self._region = region(kind).__enter__()
        marks.erg_meter_lap(self.measurement._meter, f"{id(self)} stretch {number}".encode())

    def _close(self) -> None:
        stretch = self._stretch
        stretch.last_step = self._last_step
        self._closed.append(stretch)
        if stretch.kind == TRAINING:
            self._region.add_work(steps=stretch.steps)
        if stretch.kind == TRAINING and stretch.tokens:
            self._region.add_work(tokens=stretch.tokens)
        self._region.__exit__(None, None, None)

    def _wait_for_device(self) -> None:
        if self._device.type in ("cuda", "mps", "xpu"):
            getattr(torch, self._device.type).synchronize()
        self._stretch.tokens = None if self._tokens is None else float(self._tokens)

    def _cut(self, next_kind: str) -> None:
        self._wait_for_device()
        self._close()
        self._open(next_kind, self._stretch.number + 1)

    def _log_shown(self) -> None:
        own = [self._shown.popleft() for _ in range(len(self._shown))]
        ranks = [own] * self._rank_count
        if self._rank_count > 1:
            distributed.all_gather_object(ranks, own)
        for waiting, stretches in zip(self._of_ranks, ranks):
            waiting.extend(stretches)
        while all(self._of_ranks):
            stretches = [waiting.popleft() for waiting in self._of_ranks]
            if metrics := self._ledger.add(stretches):
                self._log(metrics, stretches[0].last_step)

    def enter(self, kind: str) -> None:
        if kind != self.kind:
            self._cut(kind)

    def add_batch(self, tokens: Any) -> None:
        self.enter(TRAINING)
        self._tokens = _add_known(self._tokens, tokens)

    def end_step(self, step: int, logs: bool) -> None:
        """After the optimizer's step. Only a log waits for the GPU and for the other ranks."""
        self._stretch.steps += 1
        self._last_step = step
        if logs:
            self._stretch.ends_log = True
            self._cut(TRAINING)
        if logs or self._rank_count == 1:
            self._log_shown()

    def end_epoch(self, is_whole: bool) -> None:
        self._stretch.ends_log = self._stretch.ends_epoch = True
        self._stretch.is_whole = is_whole
        self._cut(OTHER)
        self._log_shown()

    def finish(self, is_interrupted: bool = False) -> float | None:
        """Gives the job's energy. After an error, neither the GPU nor another rank may answer."""
        with self._measuring:
            self._stretch.is_whole = self._stretch.ends_log = not is_interrupted
            is_stranded = is_interrupted and self._rank_count > 1
            if not is_stranded:
                with suppress(RuntimeError):
                    self._wait_for_device()
            self._close()
        if is_stranded:
            return None
        self._shown.extend(self._closed)
        self._log_shown()
        if self._ledger.has_gap:
            warnings.warn("ergtop has no energy for the training, or for a part of it; "
                          "'ergtop doctor' tells whether the sensors can be read", stacklevel=2)
            return None
        self._log({"energy/total_j": self._ledger.total.energy_j}, self._last_step)
        return self._ledger.total.energy_j
