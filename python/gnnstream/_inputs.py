"""Turns whatever stands for a file into one: an array into a .npy, and a table into a CSV with a header."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._arrays import Array, is_a, is_sparse, shape_of, to_numpy, write_array, write_blocks
from ._errors import Error, FileError, InputError, UsageError
from ._invoke import Event, OnEvent, PathLike, invoke, log
from ._parquet import ArrowTable, parquet_parts
from ._scratch import Scratch
from ._tables import Column, Table, is_key, table_of_array, table_of_frame

PAIRS = ("source", "valid_edges", "test_edges", "valid_negatives", "test_negatives", "pairs")
SPLITS = ("train", "valid", "test")
# The tables with a row for each node, and the options that give their columns roles.
BY_NODE = dict(features="feature_columns", labels="label_columns", split_file="split_columns")
SEPARATORS = dict(tab="\t", semicolon=";", bar="|", space=" ")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Makes another library's failure ours, with the argument's name."""
    try:
        yield
    except Error:
        raise
    except ImportError as error:
        raise UsageError(f"{name}: reading it needs {error.name}: pip install {error.name}") from error
    except OSError as error:
        raise FileError(f"{name}: {error.strerror or error}") from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name}: {error}") from error


def settle_index(table: Table, role: str, columns_listed: bool, is_series: bool) -> None:
    """Makes the index the ids, or leaves it out. One without a name may be a leftover of filtering or sorting."""
    index = [column for column in table.columns if column.is_index]
    others = [column for column in table.columns if not column.is_index]
    keyed = any(is_key(column) for column in others) and not is_series
    if role in BY_NODE and len(index) == 1 and not keyed and not columns_listed:
        if index[0].name is not None or index[0].kind == "text" or is_series:
            index[0].name = "id"
        elif len(others) == 1 or others[0].kind != "text":
            raise ValueError(
                "its index has no name and is not 0, 1, 2...; use rename_axis('id') if it holds the nodes' ids, "
                "or else reset_index(drop=True)"
            )
    elif role in BY_NODE and keyed and not columns_listed:
        index = []
    elif role in SPLITS and index and [column.kind for column in others] == ["bool"]:
        raise ValueError("a mask with an index must be a Series")
    elif role == "edge_features" or (role in (*SPLITS, "nodes") and len(others) == 1 and (is_series or keyed)):
        index = []
    table.columns = [column for column in index if column.name is not None] + others


def name_columns(columns: Sequence[Column], role: str) -> None:
    """Names what has no name, so that the header cannot be taken for a row."""
    usual = dict.fromkeys(PAIRS, ["src", "dst"]) | dict.fromkeys((*SPLITS, "nodes"), ["id"])
    usual |= dict(labels=["label"], split_file=["split"], timed_labels=["node", "time", "label", "split"])
    unnamed = [column for column in columns if column.name is None]
    names = usual.get(role, [])
    if role in ("pairs", "nodes") and len(unnamed) == len(names) + 1:
        names = [*names, "time"]
    for i, column in enumerate(unnamed):
        column.name = names[i] if len(unnamed) <= len(names) else f"column_{i}"
    if role in ("labels", *SPLITS, "nodes") and len(columns) == 1 and columns[0].width is None:
        columns[0].name = columns[0].name if role == "labels" and columns[0].kind == "float" else usual[role][0]


class Inputs(Scratch):
    """The arguments of one call. `options` ends up with paths in place of objects."""

    def __init__(self, within: PathLike, options: Mapping[str, object]) -> None:
        super().__init__(within)
        self.options = {name: value for name, value in options.items() if value is not None}
        self.tables: dict[str, tuple[str, Table]] = {}  # by role: those that were written with a header

    def __enter__(self) -> "Inputs":
        return self

    def stage_options(self, *roles: str) -> None:
        for role in roles:
            if role in self.options:
                self.options[role] = self.stage(self.options[role], role)

    def stage(self, value: Any, role: str) -> str:
        """The path to give the library for the argument called `role`."""
        if isinstance(value, str | os.PathLike):
            path = os.fspath(value)
            with blaming(path):
                parts = parquet_parts(path) if "\0" not in path else []
                return self.stage_table(ArrowTable(parts, path), role, path) if parts else path
        with blaming(role):
            if is_a(value, "pyarrow", "Table", "RecordBatch"):
                return self.stage_table(ArrowTable(value), role, role)
            if is_a(value, "pandas", "Series") and role in SPLITS and value.dtype.kind == "b":
                value = value.index[value.fillna(False).to_numpy(bool)]
            if is_a(value, "pandas", "Index"):
                value = value.to_frame(index=False)
            if is_a(value, "pandas", "DataFrame", "Series"):
                return self.stage_table(table_of_frame(value), role, role, is_series=value.ndim == 1)
            return self.stage_array(value, role)

    def stage_array(self, value: Any, role: str) -> str:
        is_rows = isinstance(value, list) and bool(value) and all(isinstance(row, tuple) for row in value)
        if not is_a(value, "torch", "Tensor") and not is_sparse(value):
            array = np.asanyarray(value)
            if not array.ndim:
                raise UsageError(f"{role}: expected a path, an array, a tensor or a table, not {type(value).__name__}")
            if is_rows or (array.dtype.kind == "U" and isinstance(value, list | tuple)):
                array = np.array(value, dtype=object)  # Numbers stay numbers beside texts.
            value = array if array.size or isinstance(value, np.ndarray) else array.astype(np.int64)
        shape = shape_of(value)
        if len(shape) not in (1, 2):
            raise InputError(f"{role}: expected one or two dimensions, not the shape {shape}")
        if role in PAIRS and shape == (2, 2) and not is_rows and (to_numpy(value) != to_numpy(value).T).any():
            raise InputError(
                f"{role}: a 2 x 2 array may have an edge in each row or in each column; "
                "give a list of (src, dst) tuples"
            )
        if isinstance(value, np.ndarray) and value.dtype.kind in "OUSTMV":
            by_column = role in PAIRS and len(shape) == 2 and shape[0] == 2 and not is_rows
            return self.stage_table(table_of_array(value.T if by_column else value), role, role)
        return self.array(value, role)

    def array(self, value: Any, name: str) -> str:
        with blaming(name):
            path = self.path(name, ".npy")
            write_array(path, value)
        return str(path)

    def stage_table(self, table: Table, role: str, name: str, is_series: bool = False) -> str:
        columns_listed = BY_NODE.get(role) in self.options
        if nested := [str(column.name) for column in table.columns if column.kind == "nested"]:
            log.warning(
                "%s: nested columns are left out, unless they are lists of numbers: %s", name, ", ".join(nested)
            )
            table.columns = [column for column in table.columns if column.kind != "nested"]
        settle_index(table, role, columns_listed, is_series)
        if not table.width:
            raise InputError(f"{name}: has no columns")
        name_columns(table.columns, role)
        if role in ("features", "edge_features") and not columns_listed and (array := self.floats(table, role, name)):
            return array
        if role in SPLITS and table.width == 1 and table.columns[0].kind == "bool":
            path = self.path(name, ".npy")
            write_blocks(path, (table.n_rows,), (block == 1 for block in table.blocks()))
            return str(path)
        path = self.path(name, ".csv")
        empty_rows = role in ("labels", "split_file", "rows") or "like" in self.options
        with path.open("wb") as file:
            table.write(file, SEPARATORS.get(str(self.options.get("separator")), ","), empty_rows)
        self.tables[role] = str(path), table
        return str(path)

    def floats(self, table: Table, role: str, name: str) -> str | None:
        """Writes a table of floats, perhaps after integer ids, as an array, which is far quicker than text."""
        first = table.columns[0]
        keyed = role == "features" and first.kind == "integer" and not first.width and is_key(first)
        rest = table.columns[keyed:]
        if not table.n_rows or not rest or any(column.kind != "float" or is_key(column) for column in rest):
            return None

        def blocks() -> Iterator[Array]:
            for block in table.blocks():
                if keyed and not (np.abs(block[:, 0]) < 2**53).all():
                    raise OverflowError
                yield block

        path = self.path(name, ".npy")
        try:
            write_blocks(path, (table.n_rows, table.width), blocks())
        except OverflowError:  # An id is missing, or no double holds it.
            path.unlink()
            return None
        if keyed:
            self.options["feature_columns"] = "id,feature..."
        return str(path)

    def invoke(
        self, function: Callable[[Any, Any], int], operands: Sequence[PathLike], on_event: OnEvent = None
    ) -> Event:
        try:
            last = invoke(function, operands, self.options, on_event, self.note)
            return self.reworded(last)
        except Error as error:
            error.args = (self.reword(str(error)),)
            raise

    def note(self, text: str) -> None:
        if not any(text.startswith(f"{path}: line 1 is taken as a header") for path, _ in self.tables.values()):
            log.warning(self.reword(text))

    def reworded(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.reworded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.reworded(item) for item in value]
        return self.reword(value) if isinstance(value, str) else value
