"""gnnstream.h in ctypes, which releases the GIL for every call."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

from ._errors import BY_STATUS, Error

# Holds bin/ and lib/. The variable lets a checkout use its build folder.
PREFIX = Path(os.environ.get("GNN_PREFIX") or Path(__file__).parent / "prefix").absolute()

Progress = CFUNCTYPE(c_bool, c_void_p, c_char_p, c_int64, c_int64)
Listener = CFUNCTYPE(None, c_void_p, c_char_p)


class Invocation(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("arguments", POINTER(c_char_p)),
        ("context", c_void_p),
        ("progress", Progress),
        ("note", Listener),
        ("event", Listener),
    ]


class Failure(ctypes.Structure):
    _fields_ = [("message", c_char * 1024)]

    def check(self, status: int) -> None:
        if status:
            raise BY_STATUS.get(status, Error)(self.message.decode(errors="backslashreplace"))


def load(path: Path) -> ctypes.CDLL:
    if not path.exists():
        raise ImportError(
            f"gnnstream's C library is not at {path}. Install the package with `pip install .`, or run `make` and set"
            " GNN_PREFIX to the build folder"
        )
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"{path} does not load: {error}. It uses the system's libraries, which `sh tools/install-packages.sh build`"
            " installs; on another distribution, build it again"
        ) from None


library = load(PREFIX / "lib" / "libgnnstream.so")
library.gnn_version.restype = c_char_p
