"""Single calls of regions, as `on_region` gets them."""
from __future__ import annotations

import ctypes
import json
import threading
from typing import Any, Callable, Iterator

from ._library import library
from ._monitor import Values

_TABLES = "energy_by_device_j", "work", "energy_per_work_j", "uncertainty_per_work_j"


class Call(Values):
    """One outermost call, with all within it. A figure is None where it is unknown."""

    name: str
    label: str | None
    start_s: float
    time_s: float
    energy_j: float | None
    uncertainty_j: float | None
    mean_power_w: float | None
    concurrency: float | None
    method: str | None
    energy_by_device_j: dict[str, float]
    work: dict[str, float]
    energy_per_work_j: dict[str, float]
    uncertainty_per_work_j: dict[str, float]

    def __getattr__(self, key: str) -> Any:
        if key not in Call.__annotations__:
            raise AttributeError(f"a call has no key '{key}'")
        return self._values.get(key)


def _calls_of(meter: object) -> Iterator[Call]:
    text = ctypes.create_string_buffer(1024)
    while call := library.erg_meter_next_call(meter):
        while (length := library.erg_call_json(call, text, len(text))) >= len(text):
            text = ctypes.create_string_buffer(length + 1)
        yield Call({**dict.fromkeys(Call.__annotations__), **{key: {} for key in _TABLES},
                    **json.loads(text.value)})


class Courier:
    """A thread that gives a meter's calls to a function, until the meter has stopped."""

    def __init__(self, meter: object, receive: Callable[[Call], object]) -> None:
        self._error: BaseException | None = None
        library.erg_meter_keep_calls(meter)
        self._thread = threading.Thread(target=self._deliver, args=(meter, receive), name="ergtop",
                                        daemon=True)
        self._thread.start()

    def _deliver(self, meter: object, receive: Callable[[Call], object]) -> None:
        for call in _calls_of(meter):
            try:
                receive(call)
            except BaseException as error:
                self._note(error)

    def _note(self, error: BaseException) -> None:
        """The block may have days to run."""
        if self._error is None:
            import logging
            logging.getLogger("ergtop").exception("on_region failed; the block's end will raise it")
            self._error = error

    def finish(self) -> BaseException | None:
        """Gives the function's first exception."""
        self._thread.join()
        return self._error
