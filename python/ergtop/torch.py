"""Joules per module, operator and kernel of PyTorch. See docs/pytorch.md."""
from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable
from urllib.parse import quote

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from ._library import Error, find_program
from ._meter import Measuring
from ._monitor import Names, Settings
from ._notebook import Tables

# Clocks are matched to the millisecond, and a call that seems to lie outside the power is dropped.
_MARGIN_S = 0.005
_SMALLEST_TRACE = {"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "a", "pid": 1, "tid": 1,
                                    "ts": 10 ** 15, "dur": 1}]}


def _report(*arguments: str | Path) -> str:
    done = subprocess.run([find_program(), "report", *arguments], stdin=subprocess.DEVNULL,
                          capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        raise Error(done.stderr.strip() or f"ergtop report ended with status {done.returncode}")
    return done.stdout


class _ModuleRanges(threading.local):
    """
    Gives each call of the model's modules a range with its name. The hooks are global, as a
    module's own would be copied and saved with it, and turn off a transformer's fast path.
    """

    def __init__(self, labels: dict[int, str]) -> None:
        self._labels = labels
        self._open: list[tuple[torch.nn.Module, Any]] = []

    def begin(self, module: torch.nn.Module, _: object) -> None:
        if not torch.compiler.is_compiling() and id(module) in self._labels:
            label = self._labels[id(module)]
            self._open.append((module, torch.profiler.record_function(label).__enter__()))

    def end(self, module: torch.nn.Module, *_: object) -> None:
        if not torch.compiler.is_compiling():
            depths = [depth for depth, (each, _) in enumerate(self._open) if each is module]
            self.end_from(max(depths, default=len(self._open)))

    def end_from(self, depth: int) -> None:
        """Ranges within it may still be open, as no hook runs after Ctrl-C."""
        while len(self._open) > depth:
            self._open.pop()[1].__exit__(None, None, None)


class Profile(Tables):
    """Has its figures once the `with` block has ended."""

    def __init__(self, model: torch.nn.Module | None, schedule: Callable[[int], Any] | None,
                 settings: Settings) -> None:
        if model is not None and not isinstance(model, torch.nn.Module):
            raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
        self._model = model
        self._settings = settings
        self._profiler = torch.profiler.profile(schedule=schedule, on_trace_ready=self._keep_trace)
        # Its first and last step would reach past the meter's time, so those are marked here.
        self._profiler.record_steps = False
        self._has_steps = schedule is not None
        self._step = ExitStack()
        self._process = os.getpid()
        self._folder = Path(tempfile.mkdtemp(prefix="ergtop-"))
        weakref.finalize(self, _remove_folder, self._folder, self._process)
        self._files = [self._folder / "power.jsonl"]
        self._cleanup: ExitStack | None = None
        self._has_ended = False

    def _keep_trace(self, profiler: torch.profiler.profile) -> None:
        path = self._folder / f"trace-{len(self._files)}.json"
        profiler.export_chrome_trace(str(path))
        self._files.append(path)

    def _check_before_the_work(self) -> None:
        if self._cleanup:
            raise RuntimeError("a profile serves one `with` block")
        if torch.__version__ < (2, 3) or not torch.profiler.kineto_available():
            raise Error("this needs PyTorch 2.3 or later, built with its profiler Kineto")
        if os.environ.get("CUDA_INJECTION64_PATH") and torch.cuda.is_available():
            raise Error("the profiler in CUDA_INJECTION64_PATH would keep the kernels from this "
                        "one; run without Nsight Systems or 'ergtop run --kernels'")
        # A build may have left out the reader of traces.
        sample = self._folder / "sample.json"
        sample.write_text(json.dumps(_SMALLEST_TRACE))
        _report(sample)

    def _name_modules(self, model: torch.nn.Module, cleanup: ExitStack) -> None:
        modules = dict(model.named_modules())
        ranges = _ModuleRanges({id(module): _label(name or type(module).__name__)
                                for name, module in modules.items()})
        cleanup.callback(modules.clear)  # until then, no other object can take their ids
        cleanup.callback(ranges.end_from, 0)
        cleanup.enter_context(register_module_forward_pre_hook(ranges.begin))
        cleanup.enter_context(register_module_forward_hook(ranges.end, always_call=True))

    def __enter__(self) -> Profile:
        self._check_before_the_work()
        with ExitStack() as cleanup:
            # The profiler takes seconds to start and to write, which are not the block's.
            cleanup.enter_context(self._profiler)
            cleanup.enter_context(Measuring(self._settings, _synchronize, self._files[0]))
            time.sleep(_MARGIN_S)
            cleanup.callback(time.sleep, _MARGIN_S)
            cleanup.callback(self._step.close)
            self._begin_step()
            if self._model is not None:
                self._name_modules(self._model, cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._cleanup and self._process == os.getpid():
            self._cleanup.close()
            self._has_ended = True

    def _begin_step(self) -> None:
        if self._has_steps:
            name = f"ProfilerStep#{self._profiler.step_num}"
            self._step.enter_context(torch.profiler.record_function(name))

    def step(self) -> None:
        """Moves the schedule on. Call it after each step of the loop."""
        self._step.close()
        self._profiler.step()
        self._begin_step()

    def _finished_files(self) -> list[Path]:
        if not self._has_ended:
            raise RuntimeError("a profile has its figures only after its `with` block")
        if len(self._files) == 1:
            raise RuntimeError("the schedule never became active; call step() after each step")
        return self._files

    def _options(self, by: str | None) -> list[str]:
        by = by or ("operator" if self._model is None else "module")
        return ["--tree"] if by == "path" else [f"--by={by}"]

    def table(self, by: str | None = None) -> str:
        """`by` is "module", "operator", "kernel", "annotation", or "path" for the whole tree."""
        return _report(*self._options(by), *self._finished_files()).rstrip()

    def result(self, by: str | None = None) -> dict[str, Any]:
        """All that `ergtop report --json` would write. Its "regions" are the table's rows."""
        return dict(json.loads(_report(*self._options(by), "--json=-", *self._finished_files())))

    def _figures(self) -> dict[str, Any] | None:
        return self.result() if self._has_ended else None

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Makes a new folder with the recording and the traces, for `ergtop report`."""
        files = self._finished_files()
        os.makedirs(folder)
        for file in files:
            shutil.copy(file, folder)


def _label(name: str) -> str:
    """PyTorch writes "unknown" for a name that is not printable ASCII, and escapes no quote."""
    return "nn.Module: " + quote(name, safe=" !#$&'()*+,/:;<=>?@[]^`{|}", errors="replace")


def _synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _remove_folder(folder: Path, process: int) -> None:
    if process == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)


def profile(model: torch.nn.Module | None = None, schedule: Callable[[int], Any] | None = None, *,
            devices: Names | None = None, sources: Names | None = None,
            root: str | os.PathLike[str] | None = None, demo: str | None = None) -> Profile:
    """`model` names the modules, and `schedule` is one of torch.profiler.schedule()."""
    return Profile(model, schedule, Settings(devices, sources, root, demo))
