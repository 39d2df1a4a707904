"""The energy of a window of the program's own time."""
from __future__ import annotations

import ctypes
import json
import math
import os
import time
import weakref
from contextlib import ExitStack, contextmanager
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

from ._calls import Call, Courier
from ._library import check, library
from ._monitor import Names, Settings
from ._notebook import Tables


class Reading(NamedTuple):
    """The energy of a block's first `duration_s`, which ended `age_s` ago."""

    energy_j: float | None
    uncertainty_j: float | None
    duration_s: float
    age_s: float


class _Meter:
    """The library's. It is freed with the last reference, so no thread finds it gone."""

    def __init__(self, settings: Settings, recording: Path | None) -> None:
        path = os.fsencode(recording) if recording else None
        self._as_parameter_ = handle = ctypes.c_void_p()
        check(library.erg_meter_record(settings.handle, path, ctypes.byref(handle)),
              settings.handle)
        self.process = os.getpid()
        weakref.finalize(self, _free, handle, self.process).atexit = False


def _free(handle: ctypes.c_void_p, process: int) -> None:
    # The child of a fork has none of the meter's threads.
    if process == os.getpid():
        library.erg_meter_free(handle)


class Measurement(Tables):
    """Has its figures once the `with` block has ended. A figure is None where it is unknown."""

    def __init__(self) -> None:
        self._result: dict[str, Any] | None = None
        self._meter: _Meter | None = None
        self._courier: Courier | None = None
        self._start_s = math.nan

    def _start(self, settings: Settings, recording: Path | None,
               on_region: Callable[[Call], object] | None) -> None:
        self._meter = _Meter(settings, recording)
        self._start_s = time.monotonic()
        self._courier = None if on_region is None else Courier(self._meter, on_region)

    def _stop(self) -> BaseException | None:
        """Gives the first exception of `on_region`."""
        meter, courier = self._meter, self._courier
        if not meter or meter.process != os.getpid():
            return None
        try:
            check(library.erg_meter_stop(meter))
            self._result = json.loads(library.erg_meter_json(meter))
            return courier.finish() if courier else None
        finally:
            self._meter = self._courier = None

    def read(self) -> Reading:
        """The energy so far, as far as the sensors have shown it. It never waits."""
        meter = self._meter
        if not meter:
            figures = self.energy_j, self.uncertainty_j
            duration_s = self.duration_s
        elif meter.process != os.getpid():
            raise RuntimeError("the measurement is that of the parent process")
        else:
            duration, energy, uncertainty = (ctypes.c_double() for _ in range(3))
            check(library.erg_meter_read(meter, duration, energy, uncertainty))
            is_known = not math.isnan(energy.value)
            figures = (energy.value, uncertainty.value) if is_known else (None, None)
            duration_s = duration.value
        return Reading(*figures, duration_s, max(time.monotonic() - self._start_s - duration_s, 0))

    @property
    def result(self) -> dict[str, Any]:
        """All that `ergtop run --json` would write."""
        if self._result is None:
            raise RuntimeError("a measurement has its figures only after its `with` block")
        return self._result

    def _figures(self) -> dict[str, Any] | None:
        return self._result

    def _number(self, key: str) -> float | None:
        return float(self.result[key]) if key in self.result else None

    @property
    def duration_s(self) -> float:
        return float(self.result["duration_s"])

    @property
    def energy_j(self) -> float | None:
        """What the devices drew."""
        return self._number("energy_j")

    @property
    def uncertainty_j(self) -> float | None:
        return self._number("uncertainty_j")

    @property
    def command_energy_j(self) -> float | None:
        """An estimate of this program's own share."""
        return self._number("command_energy_j")

    @property
    def command_uncertainty_j(self) -> float | None:
        return self._number("command_uncertainty_j")

    @property
    def mean_power_w(self) -> float | None:
        return self._number("mean_power_w")

    @property
    def cost(self) -> float | None:
        """Of `energy_j`, times any PUE. Only the least that it can be if `is_partial`."""
        return self._number("cost")

    @property
    def co2e_g(self) -> float | None:
        """Likewise."""
        return self._number("co2e_g")

    @property
    def is_partial(self) -> bool:
        """Whether `energy_j` may lack a device or some of the time."""
        return bool(self.result["unmeasured"] or self.result.get("losses"))

    @property
    def energy_by_device_j(self) -> dict[str, float]:
        """Of the devices in the total."""
        return {device["id"]: device["energy_j"]
                for device in self.result["devices"] if device["in_total"]}

    @property
    def unmeasured(self) -> list[str]:
        """The devices whose draw is missing from `energy_j`."""
        return list(self.result["unmeasured"])


class _Measuring:
    """Starting and stopping wait for the sensors, so `async with` leaves those to a thread."""

    def __init__(self, manager: ContextManager[Measurement]) -> None:
        self._manager = manager
        self._stack = ExitStack()
        self._is_used = False

    def __enter__(self) -> Measurement:
        if self._is_used:
            raise RuntimeError("a measurement serves one `with` block; call measure() again")
        self._is_used = True
        return self._stack.enter_context(self._manager)

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    async def __aenter__(self) -> Measurement:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        # The loop's own pool may be busy, and the window would then end late.
        self._pool = ThreadPoolExecutor(1, "ergtop")
        try:
            return await asyncio.wrap_future(self._pool.submit(self.__enter__))
        except asyncio.CancelledError:
            self._pool.submit(self._stack.close)
            self._pool.shutdown(wait=False)
            raise

    async def __aexit__(self, *exception: Any) -> None:
        import asyncio

        stopped = self._pool.submit(self.__exit__, *exception)
        self._pool.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(stopped))


def measure(synchronize: Callable[[], object] | None = None, *,
            on_region: Callable[[Call], object] | None = None, devices: Names | None = None,
            sources: Names | None = None, root: str | os.PathLike[str] | None = None,
            demo: str | None = None, price: float | str | None = None,
            carbon: float | str | None = None, pue: float | str | None = None) -> _Measuring:
    """`synchronize`, such as torch.cuda.synchronize, is called before each end of the window.

    `on_region` is given each outermost call of a region, on another thread. `price` and
    `carbon`, in grams, are those of a kWh.
    """
    if on_region is not None and (not callable(on_region) or iscoroutinefunction(on_region)):
        raise TypeError("on_region runs on a thread of its own, so it must be a plain function")
    settings = Settings(devices, sources, root, demo)
    settings.call("set_rates", *(None if rate is None else str(rate).encode()
                                 for rate in (price, carbon, pue)))
    return _Measuring(metering(settings, synchronize, on_region=on_region))


@contextmanager
def metering(settings: Settings, synchronize: Callable[[], object] | None,
             recording: Path | None = None,
             on_region: Callable[[Call], object] | None = None) -> Iterator[Measurement]:
    if synchronize:
        synchronize()
    measurement = Measurement()
    measurement._start(settings, recording, on_region)
    try:
        yield measurement
        if synchronize:
            synchronize()
    finally:
        error = measurement._stop()
    if error:
        raise error
