"""libergtop, through ctypes."""
from __future__ import annotations

import ctypes
import os
import shutil
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

_HANDLE = c_void_p
_PROTOTYPES: dict[str, list[Any]] = {
    "erg_monitor_new": [c_int, POINTER(_HANDLE)],
    "erg_monitor_free": [None, _HANDLE],
    "erg_monitor_error": [c_char_p, _HANDLE],
    "erg_monitor_set_interval": [c_int, _HANDLE, c_double],
    "erg_monitor_set_devices": [c_int, _HANDLE, c_char_p],
    "erg_monitor_set_sources": [c_int, _HANDLE, c_char_p],
    "erg_monitor_set_root": [c_int, _HANDLE, c_char_p],
    "erg_monitor_set_demo": [c_int, _HANDLE, c_char_p],
    "erg_monitor_set_rates": [c_int, _HANDLE, c_char_p, c_char_p, c_char_p],
    "erg_monitor_set_pid": [c_int, _HANDLE, c_int],
    "erg_monitor_set_all": [c_int, _HANDLE, c_bool],
    "erg_monitor_start": [c_int, _HANDLE],
    "erg_monitor_next": [c_int, _HANDLE, POINTER(_HANDLE)],
    "erg_monitor_sample": [c_int, _HANDLE, POINTER(_HANDLE)],
    "erg_snapshot_json": [c_size_t, _HANDLE, c_char_p, c_size_t],
    "erg_snapshot_free": [None, _HANDLE],
    "erg_key_help": [c_char_p, c_char_p],
    "erg_meter_record": [c_int, _HANDLE, c_char_p, POINTER(_HANDLE)],
    "erg_meter_stop": [c_int, _HANDLE],
    "erg_meter_json": [c_char_p, _HANDLE],
    "erg_meter_free": [None, _HANDLE],
    "erg_meter_number": [c_double, _HANDLE, c_char_p, c_char_p],
    "erg_meter_keep_calls": [None, _HANDLE],
    "erg_meter_next_call": [_HANDLE, _HANDLE],
    "erg_call_json": [c_size_t, _HANDLE, c_char_p, c_size_t],
}
_MARK_PROTOTYPES: dict[str, list[Any]] = {
    "erg_region_suspend": [None, c_uint64],
    "erg_region_resume": [c_uint64, c_uint64, c_uint64],
    "erg_region_set_label": [None, c_uint64, c_char_p],
    "erg_add_work": [c_int, c_char_p, c_double],
    "erg_meter_lap": [None, _HANDLE, c_char_p],
    "erg_meter_read": [c_int, _HANDLE, POINTER(c_double), POINTER(c_double), POINTER(c_double)],
    "erg_meter_set_share": [c_int, _HANDLE, c_double],
}


class Error(OSError):
    """A failure of the library, with its errno and its words."""


def _find() -> str:
    """The library that came with this package, else that of its checkout, else the system's."""
    name = "libergtop.0.dylib" if sys.platform == "darwin" else "libergtop.so.0"
    package = Path(__file__).resolve().parent
    for folder in package, package.parent.parent / "build":
        if (folder / name).exists():
            return str(folder / name)
    return name


def _load(kind: type[ctypes.CDLL], prototypes: dict[str, list[Any]]) -> ctypes.CDLL:
    try:
        loaded = kind(os.environ.get("ERGTOP_LIBRARY") or _find())
    except OSError as error:
        raise ImportError(f"{error}; build libergtop, and name it in ERGTOP_LIBRARY") from error
    for function, (result, *parameters) in prototypes.items():
        getattr(loaded, function).restype = result
        getattr(loaded, function).argtypes = parameters
    return loaded


library = _load(ctypes.CDLL, _PROTOTYPES)
# These keep the GIL. Beside a busy thread, getting it back takes 5 ms.
marks = _load(ctypes.PyDLL, _MARK_PROTOTYPES)


def find_program() -> str:
    """The one beside the library, as in this package or a build, else the system's."""
    folder = os.path.dirname(library._name)
    program = (folder and shutil.which("ergtop", path=folder)) or shutil.which("ergtop")
    if not program:
        raise Error("the program ergtop is neither beside libergtop nor on PATH")
    return program


def check(result: int, monitor: c_void_p | None = None) -> None:
    if result:
        words = library.erg_monitor_error(monitor).decode(errors="replace") if monitor else ""
        raise Error(-result, words or os.strerror(-result))
