"""Splits the energy among the blocks that run at once."""
from __future__ import annotations

import contextvars
import os
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from typing import Iterator

from ._library import marks

_in_context: contextvars.ContextVar[Block | None] = contextvars.ContextVar("ergtop", default=None)


class _Process:
    def __init__(self) -> None:
        # The garbage collector may end a generator's block while this is held.
        self.lock = threading.RLock()
        self.meters: dict[Block, object] = {}
        self.of_main_thread: Block | None = None


_process = _Process()
os.register_at_fork(after_in_child=_process.__init__)  # type: ignore[misc]


def _is_in_task() -> bool:
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop())


def _open_from(block: Block | None) -> list[Block]:
    """It and those around it, as far as they are open."""
    return [each for each in (block, *block._around) if each in _process.meters] if block else []


class Block:
    """Make it where the `with` is. Those of one `kind` watch the same devices."""

    def __init__(self, kind: object) -> None:
        self._kind = kind
        # A new thread has no context, and the main thread's block is most likely waiting for it.
        self._around: list[Block] = (_open_from(_in_context.get())
                                     or _open_from(_process.of_main_thread))
        _in_context.set(self)
        if threading.current_thread() is threading.main_thread() and not _is_in_task():
            _process.of_main_thread = self

    def _split(self) -> None:
        """Each innermost block has an equal part, which also counts for those around it."""
        with _process.lock:
            meters = {block: meter for block, meter in _process.meters.copy().items()
                      if block._kind == self._kind}
            outer = {around for block in meters for around in block._around}
            innermost = [block for block in meters if block not in outer]
            parts = Counter(each for block in innermost for each in (block, *block._around))
            for block, meter in meters.items():
                marks.erg_meter_set_share(meter, parts[block] / len(innermost))

    @contextmanager
    def sharing(self, meter: object) -> Iterator[None]:
        _process.meters[self] = meter
        del meter
        try:
            self._split()
            yield
        finally:
            _process.meters.pop(self, None)
            self._split()
