"""Samples of the devices and their clients."""
from __future__ import annotations

import ctypes
import json
import os
import threading
from typing import Any, Iterable, Iterator, Mapping, Union

from ._library import check, library

Names = Union[str, int, Iterable[Union[str, int]]]


class Values(Mapping[str, Any]):
    """
    The keys of docs/metrics.md, as items and as attributes. An attribute is None where the value
    is unknown; a key that does not exist raises AttributeError.
    """

    power_w: float | None
    energy_j: float | None

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getattr__(self, key: str) -> Any:
        if not key.startswith("_") and (key in self._values or library.erg_key_help(key.encode())):
            return self._values.get(key)
        raise AttributeError(f"ergtop has no key '{key}'")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values!r})"


class Client(Values):
    pid: int | None
    name: str | None
    user: str | None
    busy_ratio: float | None
    engine_busy_ratio: dict[str, float] | None
    memory_resident_bytes: dict[str, int] | None


class Device(Values):
    id: str
    kind: str
    name: str | None
    state: str
    busy_ratio: float | None
    engine_busy_ratio: dict[str, float] | None
    frequency_hz: dict[str, float] | None
    memory_used_bytes: dict[str, int] | None
    temperature_c: dict[str, float] | None

    @property
    def clients(self) -> list[Client]:
        return [Client(client) for client in self["clients"]]


class Sample(Values):
    time: str
    elapsed_s: float
    interval_s: float

    @property
    def devices(self) -> list[Device]:
        return [Device(device) for device in self["devices"]]

    @property
    def gpus(self) -> list[Device]:
        return [device for device in self.devices if device.kind == "gpu"]


def _encode(names: Names | None) -> bytes | None:
    if names is None:
        return None
    return os.fsencode(str(names) if isinstance(names, (str, int)) else ",".join(map(str, names)))


class Settings:
    """A monitor of the library's that has not started."""

    def __init__(self, devices: Names | None, sources: Names | None,
                 root: str | os.PathLike[str] | None, demo: str | None) -> None:
        self._process = os.getpid()
        self.choice = (_encode(devices), _encode(sources),
                       None if root is None else os.fsencode(root), _encode(demo))
        self.handle = ctypes.c_void_p()
        check(library.erg_monitor_new(ctypes.byref(self.handle)))
        for name, text in zip(("devices", "sources", "root", "demo"), self.choice):
            self.call(f"set_{name}", text)

    def call(self, name: str, *arguments: object) -> None:
        if not self.handle or self._process != os.getpid():
            raise ValueError("the monitor is closed, or is that of the parent process")
        check(getattr(library, f"erg_monitor_{name}")(self.handle, *arguments), self.handle)

    def close(self) -> None:
        handle, self.handle = self.handle, ctypes.c_void_p()
        if self._process == os.getpid():
            library.erg_monitor_free(handle)

    __del__ = close


class Monitor:
    """Iterating gives a sample every `interval_s`, for ever. The options are the program's."""

    def __init__(self, interval_s: float = 1, *, devices: Names | None = None,
                 sources: Names | None = None, pid: int = 0, all: bool = False,
                 root: str | os.PathLike[str] | None = None, demo: str | None = None) -> None:
        self._lock = threading.Lock()
        self._monitor = Settings(devices, sources, root, demo)
        self._monitor.call("set_interval", interval_s)
        self._monitor.call("set_pid", pid)
        self._monitor.call("set_all", all)
        self._monitor.call("start")

    def _take(self, how: str) -> Sample:
        snapshot = ctypes.c_void_p()
        with self._lock:
            self._monitor.call(how, ctypes.byref(snapshot))
        try:
            text = ctypes.create_string_buffer(library.erg_snapshot_json(snapshot, None, 0) + 1)
            library.erg_snapshot_json(snapshot, text, len(text))
        finally:
            library.erg_snapshot_free(snapshot)
        return Sample(json.loads(text.value))

    def sample(self) -> Sample:
        """At once. Rates cover the time since the sample before."""
        return self._take("sample")

    def __iter__(self) -> Monitor:
        return self

    def __next__(self) -> Sample:
        return self._take("next")

    def close(self) -> None:
        with self._lock:
            self._monitor.close()

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
