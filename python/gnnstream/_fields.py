"""gnn_field in ctypes: the user's ids on their way in, and a minibatch's arrays on their way out."""

import os
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
    string_at,
)
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import RangeError, UsageError
from ._native import library

Array: TypeAlias = NDArray[Any]

I64, F32, F64, F16, BF16, BOOL, TEXT = range(7)
TYPE_CODES = {I64: "<i8", F32: "<f4", F64: "<f8", F16: "<f2", BF16: "<i2", BOOL: "|b1"}
# Any view keeps its whole minibatch alive. Scripts collect labels and ids over an epoch, so only these are views.
SHARED = {"x", "edge_index", "e_id", "edge_attr", "edge_weight", "edge_time", "msg"}


class Field(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_int32),
        ("relation", c_int32),
        ("element", c_int),
        ("n_dims", c_int32),
        ("shape", c_int64 * 2),
        ("data", c_void_p),
        ("bytes", c_size_t),
    ]


for _name, _result, _arguments in [
    ("gnn_store_open", c_int, [c_char_p, c_void_p, c_void_p]),
    ("gnn_store_close", None, [c_void_p]),
    ("gnn_loader_open", c_int, [c_void_p, c_void_p, c_void_p, c_int32, c_void_p, c_void_p]),
    ("gnn_loader_close", None, [c_void_p]),
    ("gnn_loader_start", c_int, [c_void_p, c_int64, c_void_p]),
    ("gnn_loader_wait", c_bool, [c_void_p, c_double]),
    ("gnn_loader_next", c_int, [c_void_p, c_void_p, c_void_p]),
    ("gnn_loader_stop", None, [c_void_p]),
    ("gnn_minibatch_fields", POINTER(Field), [c_void_p, c_void_p]),
    ("gnn_minibatch_free", None, [c_void_p]),
]:
    getattr(library, _name).restype, getattr(library, _name).argtypes = _result, _arguments


def as_array(values: Any) -> Array:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def input_field(name: str, values: Array, argument: str) -> tuple[Field, Array]:
    """A field of ids or a mask, and the memory that it points to."""
    if values.ndim != 1:
        raise UsageError(f"{argument} must list ids, but has the shape {values.shape}")
    if values.dtype == np.uint64 and values.size and values.max() >= np.uint64(2**63):
        raise RangeError(f"{argument}[{values.argmax()}] is {values.max()}, which no store has as an integer id")
    if name == "mask":
        element, memory = BOOL, np.ascontiguousarray(values)
    elif values.dtype.kind in "iu" or not values.size:
        element, memory = I64, np.ascontiguousarray(values, np.int64)
    elif values.dtype.kind in "USOT":
        texts = [id if isinstance(id, bytes) else str(id).encode(errors="backslashreplace") for id in values.tolist()]
        for place, text in enumerate(texts):
            if b"\0" in text:
                raise RangeError(f"{argument}[{place}] is {text!r}, and no id has a NUL character")
        element, memory = TEXT, np.frombuffer(b"\0".join(texts) + b"\0", np.uint8)
    else:
        raise UsageError(f"{argument} must have integers or texts for ids, not {values.dtype}")
    return Field(name.encode(), -1, -1, element, 1, (len(values), 0), memory.ctypes.data, memory.nbytes), memory


class Column(NamedTuple):
    name: str
    type: int
    relation: int
    element: int
    values: Array


class Minibatch:
    """Frees a gnn_minibatch, once no array points into it."""

    def __init__(self) -> None:
        self.handle, self.pid = c_void_p(), os.getpid()

    def __del__(self, getpid: Any = os.getpid, free: Any = library.gnn_minibatch_free) -> None:
        if self.pid == getpid():  # After a fork, a thread that is gone may hold the pool's lock.
            free(self.handle)

    def columns(self) -> list[Column]:
        n = c_int32()
        fields = library.gnn_minibatch_fields(self.handle, byref(n))
        return [Column(f.name.decode(), f.type, f.relation, f.element, self.values(f)) for f in fields[: n.value]]

    def values(self, field: Field) -> Array:
        if field.element == TEXT:
            return np.array(string_at(field.data, field.bytes).decode().split("\0")[:-1], dtype=object)
        view = np.asarray(View(self, field))
        return view if field.name.decode().removeprefix("past_") in SHARED else view.copy()


class View:
    """What NumPy keeps as an array's base."""

    def __init__(self, owner: Minibatch, field: Field) -> None:
        self.owner = owner
        shape, code = tuple(field.shape[: field.n_dims]), TYPE_CODES[field.element]
        self.__array_interface__ = {"version": 3, "shape": shape, "typestr": code, "data": (field.data, False)}
