"""Tells when the generators that hold a region yield, and when they go on."""
from __future__ import annotations

import dis
import functools
import sys
import threading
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


def _monitor(frame: FrameType) -> bool:
    tool, events = _tool_id(), _MONITORING.events
    if tool is not None:
        _MONITORING.set_local_events(tool, frame.f_code, events.PY_YIELD | events.PY_RESUME)
    return tool is not None


@functools.lru_cache(maxsize=1024)
def _may_yield_within(code: CodeType, offset: int) -> bool:
    """Of the `with` block that begins there, before Python 3.12. Its handler follows its body."""
    bytecode = dis.Bytecode(code)
    ahead = [each for each in bytecode if each.offset >= offset]
    end = ahead[0].argval if ahead[0].opname == "SETUP_WITH" else len(code.co_code)
    for entry in getattr(bytecode, "exception_entries", ()):
        if ahead[0].opname == "BEFORE_WITH" and entry.start == ahead[1].offset:
            end = entry.target
    return any(each.opname.startswith("YIELD_") and each.offset < end for each in ahead)


def _trace_generator(frame: FrameType, event: str, _: object) -> Any:
    if event == "return":
        _tell(frame, False)
    return _trace_generator


def _trace_calls(frame: FrameType, _event: str, _argument: object) -> Any:
    if frame in _listeners:
        _tell(frame, True)
        return _trace_generator
    if not _listeners:
        sys.settrace(None)
    return None


def _trace(frame: FrameType) -> bool:
    """Tracing slows the thread, and misses a generator that the threads of a pool take turns at."""
    if (sys.gettrace() not in (None, _trace_calls)
            or threading.current_thread() is not threading.main_thread()
            or not _may_yield_within(frame.f_code, frame.f_lasti)):
        return False
    frame.f_trace, frame.f_trace_lines = _trace_generator, False
    return True


def watch(frame: FrameType, listener: Callable[[bool], None]) -> bool:
    """Gives whether the listener will be told, and so must be forgotten."""
    if not (_monitor(frame) if _MONITORING else _trace(frame)):
        return False
    _listeners.setdefault(frame, []).append(listener)
    if not _MONITORING:
        sys.settrace(_trace_calls)
    return True


def forget(frame: FrameType, listener: Callable[[bool], None]) -> None:
    _listeners[frame].remove(listener)
    if not _listeners[frame]:
        del _listeners[frame]
    if not _listeners and sys.gettrace() is _trace_calls:
        sys.settrace(None)
