"""gnnstream.h in ctypes, which releases the GIL for every call."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

from ._errors import BY_STATUS, Error

# Holds bin/ and lib/. The variable lets a checkout use its build folder.
PREFIX = Path(os.environ.get("GNN_PREFIX") or Path(__file__).parent / "prefix")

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


library = ctypes.CDLL(str(PREFIX / "lib" / "libgnnstream.so"))
library.gnn_version.restype = c_char_p
