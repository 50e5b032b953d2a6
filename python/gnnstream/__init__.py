"""Graph neural networks on graphs larger than memory: stores, loaders for PyTorch Geometric, training, prediction."""

from ._commands import info, predict, train
from ._errors import (
    BudgetError,
    CorruptError,
    DeviceError,
    DivergedError,
    Error,
    FileError,
    InputError,
    RangeError,
    UsageError,
)
from ._ingest import ingest
from ._loaders import LinkNeighborLoader, NeighborLoader, SubgraphLoader, TemporalLoader
from ._native import library as _library

__version__: str = _library.gnn_version().decode()
__all__ = [
    "BudgetError",
    "CorruptError",
    "DeviceError",
    "DivergedError",
    "Error",
    "FileError",
    "InputError",
    "LinkNeighborLoader",
    "NeighborLoader",
    "RangeError",
    "SubgraphLoader",
    "TemporalLoader",
    "UsageError",
    "info",
    "ingest",
    "predict",
    "train",
]
