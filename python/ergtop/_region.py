"""Named regions."""
from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import os
import sys
import threading
from types import FrameType
from typing import Any, Callable, TypeVar, cast

from ._library import library

_Function = TypeVar("_Function", bound=Callable[..., Any])
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_CONTEXTLIB = vars(contextlib)


class _Call:
    """One entry of a region. It has a frame for as long as it is open."""

    __slots__ = ("frame", "handle", "thread", "yields")

    def __init__(self, handle: int, frame: FrameType) -> None:
        self.frame: FrameType | None = frame
        self.handle = handle
        self.thread = _this_thread()
        self.yields = bool(frame.f_code.co_flags & _YIELDS)


# Both hold the calls around the latest entry, outermost first. Some may have ended since.
_in_context: contextvars.ContextVar[tuple[_Call, ...]] = contextvars.ContextVar(
    "ergtop", default=())
_in_thread = threading.local()


def _this_thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


def _holder(frame: FrameType) -> FrameType:
    """The frame with the `with`, beyond any ExitStack or @contextmanager in between."""
    while frame.f_back and (frame.f_globals is _CONTEXTLIB or (
            frame.f_code.co_flags & _YIELDS and frame.f_back.f_globals is _CONTEXTLIB)):
        frame = frame.f_back
    return frame


def _is_running(call: _Call, frame: FrameType | None) -> bool:
    while frame and frame is not call.frame:
        frame = frame.f_back
    return frame is not None


def _calls_around(frame: FrameType) -> list[_Call]:
    """A task that was made before a region began still runs within it, if the loop does."""
    thread = _this_thread()
    calls = [call for call in _in_context.get() if call.frame and call.thread == thread]
    return calls or [call for call in getattr(_in_thread, "calls", ())
                     if call.frame and call.thread == thread and _is_running(call, frame)]


def _open(name: bytes, device: bytes | None, frame: FrameType) -> _Call:
    """A generator shares its caller's context, but once it has yielded it is nobody's parent."""
    around = _calls_around(frame)
    parent = next((call.handle for call in reversed(around)
                   if not call.yields or _is_running(call, frame)), 0)
    call = _Call(library.erg_region_interrupt(name, parent, device,
                                              around[-1].handle if around else 0), frame)
    _in_thread.calls = (*around, call) if call.handle else tuple(around)
    _in_context.set(_in_thread.calls)
    return call


def _encode(text: str) -> bytes:
    return text.replace("\0", "\ufffd").encode(errors="replace")


class Region:
    """A context manager and a decorator. Threads, tasks and generators may share one."""

    def __init__(self, name: str, synchronize: Callable[[], object] | None = None,
                 device: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError('a region needs a name, as in @ergtop.region("epoch")')
        if device is not None and not isinstance(device, str):
            raise TypeError('a device is a PCI address, as in "0000:03:00.0", or "host"')
        self._name = _encode(name)
        self._device = _encode(device) if device else None
        self._synchronize = synchronize
        self._calls: list[_Call] = []

    def __enter__(self) -> Region:
        if self._synchronize:
            self._synchronize()
        self._calls.append(_open(self._name, self._device, _holder(sys._getframe(1))))
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._synchronize:
                self._synchronize()
        finally:
            self._close(_holder(sys._getframe(1)))

    def _close(self, frame: FrameType) -> None:
        """The frame finds the call in any context. It differs if __exit__ is called by hand."""
        calls = self._calls[:]
        calls = ([call for call in calls if call.frame is frame]
                 or [call for call in _calls_around(frame) if call in calls] or calls)
        if calls:
            self._calls.remove(calls[-1])
            calls[-1].frame = None
            library.erg_region_close(calls[-1].handle)

    def __call__(self, function: _Function) -> _Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"a call of {function.__name__} returns before its work is done; "
                            "put the region around whatever runs it")

        def marked(*arguments: Any, **options: Any) -> Any:
            with self:
                return function(*arguments, **options)

        async def awaited(*arguments: Any, **options: Any) -> Any:
            with self:
                return await function(*arguments, **options)

        wrapper = awaited if inspect.iscoroutinefunction(function) else marked
        return cast(_Function, functools.wraps(function)(wrapper))


def region(name: str, synchronize: Callable[[], object] | None = None,
           device: str | None = None) -> Region:
    """`synchronize`, such as torch.cuda.synchronize, is called before each end of the region.

    `device` is the PCI address of the one GPU that it is charged on, or "host" for none.
    """
    return Region(name, synchronize, device)
