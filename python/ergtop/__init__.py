"""Who is using the GPU, and what that costs in energy. See docs/python.md."""
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from ._calls import Call
from ._library import Error
from ._meter import Measurement, Reading, measure
from ._monitor import Client, Device, Monitor, Sample, Values
from ._region import Region, add_work, region

__all__ = ["Call", "Client", "Device", "Error", "Measurement", "Monitor", "Reading", "Region",
           "Sample", "Values", "add_work", "measure", "region"]


def __getattr__(name: str) -> _ModuleType:
    """PyTorch takes seconds to import, and may not be there."""
    if name == "torch":
        return _import_module(".torch", __name__)
    raise AttributeError(f"module 'ergtop' has no attribute '{name}'")
