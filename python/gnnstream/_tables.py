"""Tables of named columns, which reach the library as CSV with every text quoted and every float in full."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from ._arrays import BLOCK_CELLS, Array, is_a

# Every name that the library may take for a column of ids.
KEY_NAME = re.compile(r"(?i:^\W*(node|node.?idx?|[nu]?id|vertex|index|idx|unnamed\W*0?)\W*$|[\W_]id$)|[a-z]I[Dd]$")


@dataclass
class Column:
    name: str | None
    kind: str  # text, float, integer, bool, other, or nested for what no CSV can hold
    values: Any  # where the table finds them
    is_index: bool = False
    width: int | None = None  # of each row's list, if it holds lists

    def headers(self) -> list[str]:
        return [str(self.name)] if self.width is None else [f"{self.name}_{i}" for i in range(self.width)]


def is_key(column: Column) -> bool:
    return bool(KEY_NAME.search(column.name or ""))


class Table(ABC):
    columns: list[Column]
    n_rows: int

    @property
    def width(self) -> int:
        return sum(len(column.headers()) for column in self.columns)

    @property
    def batch_rows(self) -> int:
        return max(BLOCK_CELLS // 4 // max(self.width, 1), 1)

    @abstractmethod
    def blocks(self) -> Iterator[Array]:
        """The rows of a table of numbers, with NaN for what is missing."""

    @abstractmethod
    def chunks(self, separator: str) -> Iterator[tuple[bytes, int]]:
        """The rows as CSV, and how many each chunk has."""

    def write(self, file: BinaryIO, separator: str, empty_rows: bool) -> None:
        file.write(csv_of([[name for column in self.columns for name in column.headers()]], separator))
        start, blank = 0, re.compile(b'\n["%s]*\n' % separator.encode())
        for chunk, n_rows in self.chunks(separator):
            # The library would skip such a row as a blank line, and move those below it up.
            if not empty_rows and blank.search(b"\n" + chunk):
                for i, row in enumerate(csv.reader(io.StringIO(chunk.decode(), newline=""), delimiter=separator)):
                    if not any(row):
                        raise ValueError(f"row {start + i}: every value is missing")
            file.write(chunk)
            start += n_rows


def csv_of(rows: Any, separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def column_of(name: object, values: Any, is_index: bool = False) -> Column:
    """Describes a NumPy array of one dimension, or a Series."""
    column = Column(None if name is None else str(name), "other", values, is_index)
    dtype = values.dtype.categories.dtype if hasattr(values.dtype, "categories") else values.dtype
    kinds = dict(f="float", i="integer", u="integer", b="bool", U="text", S="text", T="text")
    column.kind = kinds.get(dtype.kind, "other")
    if dtype.kind != "O":
        return column
    present = values.dropna() if hasattr(values, "dropna") else values
    types = set(map(type, present))
    if any(issubclass(type_, str | bytes) for type_ in types):
        column.kind = "text"
    elif any(issubclass(type_, list | tuple | np.ndarray) for type_ in types):
        first = np.asarray(next((row for row in present if np.size(row)), ""))
        column.kind = "nested"
        if first.ndim == 1 and first.dtype.kind in "biuf":
            column.kind, column.width = kinds[first.dtype.kind], len(first)
            check_lengths(column, np.array([len(row) if hasattr(row, "__len__") else -1 for row in values]), 0)
    elif dict in types:
        column.kind = "nested"
    elif types and types <= {bool, np.bool_}:
        column.kind = "bool"
    return column


def check_lengths(column: Column, lengths: Array, first_row: int) -> None:
    if len(odd := np.flatnonzero(lengths != column.width)):
        raise ValueError(f"row {first_row + odd[0]}: column {column.name!r} needs a list of {column.width} values")


def cell_of(value: object) -> object:
    if isinstance(value, float | np.floating):
        # One missing value turns pandas' integers into floats, and the id or category 7.0 must still be 7.
        number = float(value)
        return int(number) if number.is_integer() and abs(number) < 2**53 and repr(number) != "-0.0" else number
    return value.decode() if isinstance(value, bytes) else value


def cells_of(values: Any) -> list[object]:
    """Python's own numbers and texts, which the csv module writes exactly, and None for what is missing."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        numbers = np.asarray(values)
        if numbers.dtype.kind != "f" or ((numbers != np.rint(numbers)) & np.isfinite(numbers)).all():
            return numbers.tolist()
    if is_a(values, "pandas", "Series"):
        cells = values.to_numpy(dtype=object, copy=True)
        cells[values.isna().to_numpy()] = None
    elif values.dtype.kind == "M":
        cells = np.datetime_as_string(values)
    else:
        cells = values
    return list(map(cell_of, cells.tolist())) if values.dtype.kind in "OSf" else cells.tolist()


class MemoryTable(Table):
    """Columns that are NumPy arrays or Series."""

    def __init__(self, columns: list[Column], n_rows: int) -> None:
        self.columns, self.n_rows = columns, n_rows

    def batches(self) -> Iterator[list[Any]]:
        step = self.batch_rows
        for start in range(0, max(self.n_rows, 1), step):
            batch: list[Any] = []
            for column in self.columns:
                values = getattr(column.values, "iloc", column.values)[start : start + step]
                batch += [values] if column.width is None else list(np.array(list(values)).T)
            yield batch

    def blocks(self) -> Iterator[Array]:
        narrow = all(c.kind == "float" and getattr(c.values.dtype, "itemsize", 8) <= 4 for c in self.columns)
        dtype = "f4" if narrow else "f8"
        for batch in self.batches():
            arrays = [c.to_numpy(dtype, na_value=np.nan) if hasattr(c, "to_numpy") else c for c in batch]
            yield np.stack(arrays, axis=1, dtype=dtype)

    def chunks(self, separator: str) -> Iterator[tuple[bytes, int]]:
        for batch in self.batches():
            yield csv_of(zip(*map(cells_of, batch), strict=True), separator), len(batch[0])


def table_of_array(array: Array) -> Table:
    if array.dtype.names:
        return MemoryTable([column_of(name, array[name]) for name in array.dtype.names], len(array))
    return MemoryTable([column_of(None, values) for values in ([array] if array.ndim == 1 else array.T)], len(array))


def table_of_frame(frame: Any) -> Table:
    """A DataFrame or a Series. An index that only counts the rows is left out."""
    index = frame.index
    counts = index.names == [None] and index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
    levels = [] if counts else [index.get_level_values(i) for i in range(index.nlevels)]
    columns = [column_of(level.name, level.to_series(), is_index=True) for level in levels]
    named = [(frame.name, frame)] if frame.ndim == 1 else list(frame.items())
    numbered = [name for name, _ in named] == list(range(len(named)))
    columns += [column_of(None if numbered else name, values) for name, values in named]
    return MemoryTable(columns, len(frame))
