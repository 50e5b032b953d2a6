"""Writes arrays and tensors as .npy files, a block at a time."""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

BLOCK_CELLS = 1 << 20
npy: Any = np.lib.format  # Only some versions of NumPy give it types.


def is_a(value: object, module: str, *classes: str) -> bool:
    """isinstance without an import: no object can be of a module that is not loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def is_sparse(value: Any) -> bool:
    if is_a(value, "torch", "Tensor"):
        return value.layout != sys.modules["torch"].strided
    return hasattr(value, "tocsr") or is_a(value, "torch_sparse", "SparseTensor")


def shape_of(value: Any) -> tuple[int, ...]:
    return tuple(value.sizes() if is_a(value, "torch_sparse", "SparseTensor") else np.shape(value))


def to_numpy(value: Any) -> Array:
    """The same values. Types that NumPy lacks are widened, and what is masked becomes NaN."""
    if is_a(value, "torch", "Tensor"):
        value = value.as_tensor() if hasattr(value, "as_tensor") else value  # PyG's EdgeIndex
        if value.is_quantized:
            value = value.dequantize()
        if value.is_floating_point() and value.element_size() < 4 and value.dtype != sys.modules["torch"].float16:
            value = value.float()
        return value.numpy(force=True)
    if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "biuf":
        return np.where(value.mask, np.nan, value.data) if value.mask.any() else value.data
    return np.asarray(value)


def entries(matrix: Any) -> tuple[Array, Array, Array]:
    """A sparse matrix's rows, columns and values, in order of row."""
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr().tocoo()
        return matrix.row, matrix.col, matrix.data
    if hasattr(matrix, "coo"):
        rows, columns, values = matrix.coo()
        return to_numpy(rows), to_numpy(columns), np.ones(len(rows), "f4") if values is None else to_numpy(values)
    matrix = matrix.detach().to_sparse_coo().coalesce()
    if matrix.sparse_dim() != 2:
        matrix = matrix.to_dense().reshape(len(matrix), -1).to_sparse_coo()
    rows, columns = to_numpy(matrix.indices())
    return rows, columns, to_numpy(matrix.values())


def sparse_blocks(matrix: Any) -> Iterator[Array]:
    rows, columns, values = entries(matrix)
    height, width = shape_of(matrix)[0], math.prod(shape_of(matrix)[1:])
    step = max(BLOCK_CELLS // max(width, 1), 1)
    for start in range(0, max(height, 1), step):
        first, end = np.searchsorted(rows, np.array([start, min(start + step, height)], rows.dtype))
        block = np.zeros((min(step, height - start), width), values.dtype)
        np.add.at(block, (rows[first:end] - start, columns[first:end]), values[first:end])
        yield block


def dense_blocks(array: Any) -> Iterator[Array]:
    width = math.prod(array.shape[1:])
    if width > BLOCK_CELLS:
        for row in array:
            yield from dense_blocks(row)
        return
    step = BLOCK_CELLS // max(width, 1)
    for start in range(0, max(len(array), 1), step):
        yield to_numpy(array[start : start + step])


def write_blocks(path: Path, shape: tuple[int, ...], blocks: Iterable[Array]) -> None:
    """Writes the values of one or more blocks of one type, in C order."""
    with path.open("wb") as file:
        for block in blocks:
            if not file.tell():
                header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(block).data)


def file_behind(array: Any) -> str | None:
    """The .npy file that this array maps all of, which then needs no copy."""
    if not isinstance(array, np.memmap) or not array.filename or array.mode == "c" or not array.size:
        return None
    if not is_a(array.base, "mmap", "mmap"):
        return None
    try:
        whole = npy.open_memmap(array.filename, "r")
    except (OSError, ValueError):
        return None
    # The ends are compared in case another file has taken the name since.
    ours, theirs = (
        (a.dtype, a.shape, a.strides, a.offset, a.flat[:1024].tobytes(), a.flat[-1024:].tobytes())
        for a in (array, whole)
    )
    return os.fspath(array.filename) if ours == theirs else None


def write_array(path: Path, array: Any) -> None:
    if mapped := file_behind(array):
        path.symlink_to(mapped)
    elif is_sparse(array):
        write_blocks(path, shape_of(array), sparse_blocks(array))
    else:
        array = to_numpy(array) if isinstance(array, np.ma.MaskedArray) or hasattr(array, "as_tensor") else array
        write_blocks(path, shape_of(array), dense_blocks(array))
