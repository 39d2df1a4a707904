"""Named regions, and their work. Entering and leaving one has a budget of 3 microseconds."""
from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import os
import threading
from ctypes import c_double, c_uint64
from sys import _getframe
from types import FrameType
from typing import Any, Callable, Generator, Mapping, Sequence, SupportsFloat, TypeVar, cast

from . import _yields
from ._library import marks
from ._waiting import in_thread

_Function = TypeVar("_Function", bound=Callable[..., Any])
Work = Mapping[str, SupportsFloat]
_GENERATOR = inspect.CO_GENERATOR
_YIELDS = _GENERATOR | inspect.CO_ASYNC_GENERATOR
_CONTEXTLIB = vars(contextlib)
# As in src/model/work.h and work.c.
_LONGEST_UNIT_BYTES = 64
_MOST_AMOUNT = 1e30


class _Thread:
    calls: Sequence[_Call] = ()


class _Threads(threading.local):
    def __init__(self) -> None:
        self.own = _Thread()


# This and a thread's `calls` are those around the latest entry, outermost first. Some may have
# ended since.
_in_context: contextvars.ContextVar[Sequence[_Call]] = contextvars.ContextVar("ergtop", default=())
_threads = _Threads()
os.register_at_fork(after_in_child=lambda: setattr(_threads, "own", _Thread()))


class _Call(c_uint64):
    """The handle of one entry. It has a frame while it is open, and a thread unless suspended."""

    __slots__ = ("frame", "is_watched", "region", "thread", "yields")
    frame: FrameType | None
    is_watched: bool
    region: Region
    thread: _Thread | None
    yields: int

    def follow_generator(self, runs: bool) -> None:
        if self.thread and not runs:
            self.thread = None
            marks.erg_region_suspend(self)
        elif runs and not self.thread:
            thread = _threads.own
            around = _calls_around(_getframe(), thread)
            self.value = marks.erg_region_resume(self, around[-1] if around else _NONE)
            self.thread = thread
            thread.calls = (*around, self)
            _in_context.set(thread.calls)


_NONE = c_uint64()
# Checking their arguments would take longer than these calls do.
_open, _close, _add_work_to = (marks[f"erg_region_{name}"]
                               for name in ("interrupt", "close", "add_work_to"))
_open.restype, _close.restype, _add_work_to.restype = _Call, None, None


def _holder(frame: FrameType) -> FrameType:
    """The frame with the `with`, beyond any ExitStack or @contextmanager in between."""
    while (back := frame.f_back) and (frame.f_globals is _CONTEXTLIB or (
            back.f_globals is _CONTEXTLIB and frame.f_code.co_flags & _YIELDS)):
        frame = back
    return frame


def _is_running(call: _Call, frame: FrameType | None) -> bool:
    while frame and frame is not call.frame:
        frame = frame.f_back
    return frame is not None


def _calls_around(frame: FrameType, thread: _Thread) -> list[_Call]:
    """A task that was made before a region began still runs within it, if the loop does."""
    calls = []
    for call in _in_context.get():
        if call.thread is thread:
            calls.append(call)
    if calls:
        return calls
    for call in thread.calls:
        if call.thread is thread and _is_running(call, frame):
            calls.append(call)
    return calls


def _innermost(calls: list[_Call], frame: FrameType) -> _Call | None:
    """A generator shares its caller's context, but once it has yielded it is nobody's parent."""
    for call in reversed(calls):
        if not call.yields or _is_running(call, frame):
            return call
    return None


@functools.lru_cache(maxsize=1024)
def _encode(text: str) -> bytes:
    return text.replace("\0", "\ufffd").encode(errors="replace")


@functools.lru_cache(maxsize=1024)
def _encode_unit(unit: str) -> bytes:
    if not isinstance(unit, str):
        raise TypeError(f"{unit!r} is no name")
    if not 0 < len(_encode(unit)) <= _LONGEST_UNIT_BYTES:
        raise ValueError(f"a unit of work has 1 to {_LONGEST_UNIT_BYTES} bytes, not {unit!r}")
    return _encode(unit)


def _encode_work(work: Work) -> list[tuple[bytes, c_double]]:
    encoded = []
    try:
        for unit, amount in work.items():
            number = c_double(amount)  # type: ignore[arg-type]
            if not 0.0 <= number.value <= _MOST_AMOUNT:
                raise ValueError(f"the amount of {unit!r} must be from 0 to 1e30, not {amount!r}")
            encoded.append((_encode_unit(unit), number))
    except (AttributeError, TypeError) as error:
        raise TypeError(f'work has names and numbers, as in {{"tokens": 4096}}: {error}') from None
    return encoded


def _add_work(call: _Call | None, work: Work | None, amounts: Work) -> None:
    for unit, amount in _encode_work({} if work is None else work) + _encode_work(amounts):
        if call is None:
            marks.erg_add_work(unit, amount)
        else:
            _add_work_to(call, unit, amount)


class Region:
    """A context manager and a decorator. Threads, tasks and generators may share one."""

    __slots__ = ("_calls", "_device", "_label", "_name", "_synchronize", "_work")

    def __init__(self, name: str, synchronize: Callable[[], object] | None = None,
                 device: str | None = None, work: Work | None = None, label: object = None) -> None:
        if not isinstance(name, str):
            raise TypeError('a region needs a name, as in @ergtop.region("epoch")')
        if device is not None and not isinstance(device, str):
            raise TypeError('a device is a PCI address, as in "0000:03:00.0", or "host"')
        if synchronize is not None and not callable(synchronize):
            raise TypeError('synchronize is a function; work is given as work={"tokens": 4096}')
        self._name = _encode(name)
        self._device = _encode(device) if device else None
        self._synchronize = synchronize
        self._work = () if work is None else _encode_work(work)
        self._label = None if label is None else _encode(str(label))
        self._calls: list[_Call] = []

    def _enter(self, frame: FrameType) -> Region:
        yields = frame.f_code.co_flags & _YIELDS
        if yields or frame.f_globals is _CONTEXTLIB:
            frame = _holder(frame)
            yields = frame.f_code.co_flags & _YIELDS
        thread = _threads.own
        around = _calls_around(frame, thread)
        parent = interrupted = around[-1] if around else _NONE
        if around and around[-1].yields:
            parent = _innermost(around, frame) or _NONE
        call: _Call = _open(self._name, parent, self._device, interrupted)
        call.frame = frame
        call.region = self
        call.thread = thread
        call.yields = yields
        # An async generator's region stays open, as it does across an `await`.
        call.is_watched = (yields == _GENERATOR and call.value != 0
                           and frame.f_globals is not globals()
                           and _yields.watch(frame, call.follow_generator))
        if self._label is not None:
            marks.erg_region_set_label(call, self._label)
        around.append(call)
        thread.calls = around
        _in_context.set(around)
        self._calls.append(call)
        return self

    def _find(self, frame: FrameType) -> _Call | None:
        """The frame finds the call in any context. It differs if __exit__ is called by hand."""
        frame = _holder(frame)
        calls = ([call for call in self._calls[:] if call.frame is frame]
                 or [call for call in _in_context.get() if call.frame and call.region is self]
                 or [call for call in _calls_around(frame, _threads.own) if call.region is self])
        return calls[-1] if calls else None

    def _leave(self, frame: FrameType, is_done: bool) -> None:
        if not self._calls:
            return
        call = self._calls[-1]
        if call.frame is not frame and (found := self._find(frame)) is not None:
            call = found
        self._calls.remove(call)
        if call.is_watched and call.frame:
            _yields.forget(call.frame, call.follow_generator)
            call.follow_generator(True)
        if is_done:
            for unit, amount in self._work:
                _add_work_to(call, unit, amount)
        call.frame = call.thread = None
        _close(call)

    def __enter__(self) -> Region:
        if self._synchronize:
            self._synchronize()
        return self._enter(_getframe(1))

    def __exit__(self, kind: object = None, error: object = None, traceback: object = None) -> None:
        try:
            if self._synchronize:
                self._synchronize()
        finally:
            self._leave(_getframe(1), kind is None)

    async def __aenter__(self) -> Region:
        if self._synchronize:
            await in_thread(self._synchronize)
        return self._enter(_getframe(1))

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if self._synchronize:
                await in_thread(self._synchronize)
        finally:
            self._leave(_getframe(1), kind is None)

    def add_work(self, work: Work | None = None, /, **amounts: SupportsFloat) -> None:
        """Adds to the work of this region's open call, as in add_work(tokens=n)."""
        calls = self._calls[:2]
        call = calls[0] if len(calls) == 1 else self._find(_getframe(1))
        if call is None:
            raise RuntimeError("work can be added to a region only from within its `with` block")
        _add_work(call, work, amounts)

    def _run_generator(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """As `yield from`, with the region suspended from each yield until it goes on."""
        with self:
            call = cast(_Call, self._find(_getframe()))
            go_on: Callable[[Any], Any] = generator.send
            sent = None
            while True:
                try:
                    # A name would keep a batch in memory while the next is made.
                    yielded = [go_on(sent)]
                except StopIteration as stop:
                    return stop.value
                call.follow_generator(False)
                try:
                    go_on, sent = generator.send, (yield yielded.pop())
                except BaseException as error:
                    go_on, sent = generator.throw, error
                call.follow_generator(True)

    def __call__(self, function: _Function) -> _Function:
        if inspect.isasyncgenfunction(function):
            raise TypeError(f"a call of {function.__name__} returns before its work is done; "
                            "put the region within it, or around whatever runs it")

        def marked(*arguments: Any, **options: Any) -> Any:
            with self:
                return function(*arguments, **options)

        async def awaited(*arguments: Any, **options: Any) -> Any:
            async with self:
                return await function(*arguments, **options)

        def stepped(*arguments: Any, **options: Any) -> Any:
            return (yield from self._run_generator(function(*arguments, **options)))

        wrapper = awaited if inspect.iscoroutinefunction(function) else marked
        wrapper = stepped if inspect.isgeneratorfunction(function) else wrapper
        return cast(_Function, functools.wraps(function)(wrapper))


def region(name: str, synchronize: Callable[[], object] | None = None, device: str | None = None, *,
           work: Work | None = None, label: object = None) -> Region:
    """`synchronize`, such as torch.cuda.synchronize, is called before each end of the region.

    `device` is the PCI address of the one GPU that it is charged on, or "host" for none. `work`,
    such as {"tokens": 4096}, counts when the block ends without an exception. `label` tells this
    call from others in `on_region`.
    """
    return Region(name, synchronize, device, work, label)


def add_work(work: Work | None = None, /, **amounts: SupportsFloat) -> None:
    """Adds to the work of the region around the caller, or with none to the whole run's."""
    frame = _getframe(1)
    # A thread that was given a task's context, as by asyncio.to_thread(), works for its region.
    calls = (_calls_around(frame, _threads.own)
             or [call for call in _in_context.get() if call.frame])
    _add_work(_innermost(calls, frame), work, amounts)
