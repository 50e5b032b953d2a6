"""An exception for each gnn_status, which is also the built-in one that Python code would expect."""


class Error(Exception):
    """Any failure of gnnstream."""


class UsageError(Error, ValueError):
    """The options are wrong."""


class InputError(Error, ValueError):
    """The data is malformed, or unfit for the job."""


class FileError(Error, OSError):
    """The system refused a file operation."""


class BudgetError(Error, MemoryError):
    """Memory ran out, or the budget is too small."""


class RangeError(Error, LookupError):
    """There is no such node or row, or a count is past a stated limit."""


class CorruptError(Error):
    """A store is damaged."""


class DeviceError(Error, RuntimeError):
    """A GPU is absent or failed."""


class DivergedError(Error, ArithmeticError):
    """The loss is no longer finite."""


BY_STATUS: dict[int, type[Error]] = dict(
    enumerate([UsageError, InputError, FileError, BudgetError, RangeError, CorruptError, DeviceError, DivergedError], 1)
)
