"""The energy of a window of the program's own time."""
from __future__ import annotations

import ctypes
import json
import math
import os
import weakref
from contextlib import ContextDecorator, ExitStack, contextmanager
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

from ._calls import Call, Courier
from ._library import check, library, marks
from ._monitor import Names, Settings
from ._notebook import Tables
from ._shares import Block
from ._waiting import in_thread


class Reading(NamedTuple):
    """The energy of a block so far."""

    energy_j: float | None
    uncertainty_j: float | None
    duration_s: float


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

    def _stop(self) -> BaseException | None:
        """Gives the first exception of `on_region`."""
        meter, courier = self._meter, self._courier
        if not meter or meter.process != os.getpid():
            return None
        try:
            try:
                check(library.erg_meter_stop(meter))
            finally:
                self._keep_result(meter)  # also after a Ctrl-C that came during the wait
            return courier.finish() if courier else None
        finally:
            self._meter = self._courier = None

    def _keep_result(self, meter: _Meter) -> None:
        if not (text := library.erg_meter_json(meter)):
            return
        self._result = result = json.loads(text)
        for key in "share_j", "share_uncertainty_j":
            joules = library.erg_meter_number(meter, key.encode(), None)
            result.update({} if math.isnan(joules) else {key: round(joules, 6)})

    def read(self) -> Reading:
        """The energy so far. It never waits, so the last moments are taken at the latest power."""
        meter = self._meter
        if not meter:
            return Reading(self.energy_j, self.uncertainty_j, self.duration_s)
        if meter.process != os.getpid():
            raise RuntimeError("the measurement is that of the parent process")
        duration, energy, uncertainty = (ctypes.c_double() for _ in range(3))
        check(marks.erg_meter_read(meter, duration, energy, uncertainty))
        if math.isnan(energy.value):
            return Reading(None, None, duration.value)
        return Reading(energy.value, uncertainty.value, duration.value)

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
    def share_j(self) -> float | None:
        """Its part of `energy_j`, which it splits with the blocks that ran beside it."""
        return self._number("share_j")

    @property
    def share_uncertainty_j(self) -> float | None:
        return self._number("share_uncertainty_j")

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


class Measuring(ContextDecorator):
    """Starting and stopping wait for the sensors, so `async with` leaves those to a thread."""

    def __init__(self, settings: Settings, synchronize: Callable[[], object] | None,
                 recording: Path | None = None,
                 on_region: Callable[[Call], object] | None = None) -> None:
        self._settings = settings
        self._synchronize = synchronize
        self._recording = recording
        self._on_region = on_region
        self._stack = ExitStack()
        self._is_used = False

    @contextmanager
    def _window(self, block: Block) -> Iterator[Measurement]:
        if self._synchronize:
            self._synchronize()
        measurement = Measurement()
        # Freeing it waits for threads. A local name would leave that to whoever drops a traceback.
        measurement._meter = _Meter(self._settings, self._recording)
        try:
            with block.sharing(measurement._meter):
                if self._on_region is not None:
                    measurement._courier = Courier(measurement._meter, self._on_region)
                yield measurement
                if self._synchronize:
                    self._synchronize()
        finally:
            error = measurement._stop()
        if error:
            raise error

    def _recreate_cm(self) -> Measuring:
        """For each call of a decorated function."""
        return Measuring(self._settings, self._synchronize, self._recording, self._on_region)

    def _new_window(self) -> ContextManager[Measurement]:
        if self._is_used:
            raise RuntimeError("a measurement serves one `with` block; call measure() again")
        self._is_used = True
        return self._window(Block(self._settings.choice))

    def __enter__(self) -> Measurement:
        return self._stack.enter_context(self._new_window())

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    async def __aenter__(self) -> Measurement:
        return await in_thread(self._stack.enter_context, self._new_window(),
                               undo=self._stack.close)

    async def __aexit__(self, *exception: Any) -> None:
        await in_thread(self.__exit__, *exception)


def measure(synchronize: Callable[[], object] | None = None, *,
            on_region: Callable[[Call], object] | None = None, devices: Names | None = None,
            sources: Names | None = None, root: str | os.PathLike[str] | None = None,
            demo: str | None = None, price: float | str | None = None,
            carbon: float | str | None = None, pue: float | str | None = None) -> Measuring:
    """`synchronize`, such as torch.cuda.synchronize, is called before each end of the window.

    `on_region` is given each outermost call of a region, on another thread. `price` and
    `carbon`, in grams, are those of a kWh.
    """
    if on_region is not None and (not callable(on_region) or iscoroutinefunction(on_region)):
        raise TypeError("on_region runs on a thread of its own, so it must be a plain function")
    settings = Settings(devices, sources, root, demo)
    settings.call("set_rates", *(None if rate is None else str(rate).encode()
                                 for rate in (price, carbon, pue)))
    return Measuring(settings, synchronize, on_region=on_region)
