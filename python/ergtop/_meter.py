"""The energy of a window of the program's own time."""
from __future__ import annotations

import ctypes
import json
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from ._library import check, library
from ._monitor import Names, Settings


class Measurement:
    """Has its figures once the `with` block has ended. A figure is None where it is unknown."""

    def __init__(self) -> None:
        self._result: dict[str, Any] | None = None

    @property
    def result(self) -> dict[str, Any]:
        """All that `ergtop run --json` would write."""
        if self._result is None:
            raise RuntimeError("a measurement has its figures only after its `with` block")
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
    def energy_by_device_j(self) -> dict[str, float]:
        """Of the devices in the total."""
        return {device["id"]: device["energy_j"]
                for device in self.result["devices"] if device["in_total"]}

    @property
    def unmeasured(self) -> list[str]:
        """The devices whose draw is missing from `energy_j`."""
        return list(self.result["unmeasured"])


def measure(synchronize: Callable[[], object] | None = None, *, devices: Names | None = None,
            sources: Names | None = None, root: str | os.PathLike[str] | None = None,
            demo: str | None = None) -> ContextManager[Measurement]:
    """`synchronize`, such as torch.cuda.synchronize, is called before each end of the window."""
    return metering(Settings(devices, sources, root, demo), synchronize)


@contextmanager
def metering(settings: Settings, synchronize: Callable[[], object] | None,
             recording: Path | None = None) -> Iterator[Measurement]:
    path = os.fsencode(recording) if recording else None
    meter, process = ctypes.c_void_p(), os.getpid()
    if synchronize:
        synchronize()
    check(library.erg_meter_record(settings.handle, path, ctypes.byref(meter)), settings.handle)
    measurement = Measurement()
    try:
        yield measurement
        if synchronize:
            synchronize()
    finally:
        # The child of a fork has none of the meter's threads.
        if process == os.getpid():
            _stop(meter, measurement)


def _stop(meter: ctypes.c_void_p, measurement: Measurement) -> None:
    try:
        check(library.erg_meter_stop(meter))
        measurement._result = json.loads(library.erg_meter_json(meter))
    finally:
        library.erg_meter_free(meter)
