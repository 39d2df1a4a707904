"""Who is using the GPU, and what that costs in energy. See docs/python.md."""
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from ._calls import Call
from ._library import Error
from ._meter import Measurement, Reading, measure
from ._monitor import Client, Device, Monitor, Sample, Values
from ._notebook import load_ipython_extension, to_pandas
from ._region import Region, add_work, region

__all__ = ["Call", "Client", "Device", "Error", "Measurement", "Monitor", "Reading", "Region",
           "Sample", "Values", "add_work", "load_ipython_extension", "measure", "region",
           "to_pandas"]


def __getattr__(name: str) -> _ModuleType:
    """PyTorch takes seconds to import, and may not be there."""
    if name in ("lightning", "torch", "transformers"):
        return _import_module(f".{name}", __name__)
    raise AttributeError(f"module 'ergtop' has no attribute '{name}'")
