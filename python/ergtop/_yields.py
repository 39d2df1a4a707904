"""Tells when the generators that hold a region yield, and when they go on."""
from __future__ import annotations

import dis
import functools
import sys
from types import CodeType, FrameType
from typing import Any, Callable

# Each is told whether its generator now runs. The outermost region's comes first.
_listeners: dict[FrameType, list[Callable[[bool], None]]] = {}
_MONITORING: Any = getattr(sys, "monitoring", None)
# Python keeps the other ids for debuggers, coverage, profilers and optimizers.
_FREE_TOOL_IDS = 3, 4


def _tell(frame: FrameType, runs: bool) -> None:
    for listener in _listeners.get(frame, [])[::1 if runs else -1]:
        listener(runs)


@functools.lru_cache(maxsize=None)
def _tool_id() -> int | None:
    tool = next((tool for tool in _FREE_TOOL_IDS if not _MONITORING.get_tool(tool)), None)
    if tool is not None:
        _MONITORING.use_tool_id(tool, "ergtop")
        _MONITORING.register_callback(tool, _MONITORING.events.PY_YIELD,
                                      lambda *_: _tell(sys._getframe(1), False))
        _MONITORING.register_callback(tool, _MONITORING.events.PY_RESUME,
                                      lambda *_: _tell(sys._getframe(1), True))
    return tool


@functools.lru_cache(maxsize=1024)
def _warn_of_yield(code: CodeType, offset: int) -> None:
    """Once for the `with` block that begins there. Its handler follows its body."""
    bytecode = dis.Bytecode(code)
    ahead = [each for each in bytecode if each.offset >= offset]
    end = ahead[0].argval if ahead[0].opname == "SETUP_WITH" else len(code.co_code)
    for entry in getattr(bytecode, "exception_entries", ()):
        if ahead[0].opname == "BEFORE_WITH" and entry.start == ahead[1].offset:
            end = entry.target
    if any(each.opname.startswith("YIELD_") and each.offset < end for each in ahead):
        import logging
        logging.getLogger("ergtop").warning(
            "ergtop: a region in %s() of %s is open across a yield, which this Python hides, so it "
            "also gets the caller's time. Put @ergtop.region on the generator instead.",
            code.co_name, code.co_filename)


def watch(frame: FrameType, listener: Callable[[bool], None]) -> bool:
    """Gives whether the listener will be told, and so must be forgotten.

    Before Python 3.12 only tracing could tell, and that makes a program three times as slow.
    """
    tool = _tool_id() if _MONITORING else None
    if tool is None:
        _warn_of_yield(frame.f_code, frame.f_lasti)
        return False
    events = _MONITORING.events
    _MONITORING.set_local_events(tool, frame.f_code, events.PY_YIELD | events.PY_RESUME)
    _listeners.setdefault(frame, []).append(listener)
    return True


def forget(frame: FrameType, listener: Callable[[bool], None]) -> None:
    _listeners[frame].remove(listener)
    if not _listeners[frame]:
        del _listeners[frame]
