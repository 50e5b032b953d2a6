"""Parquet files and Arrow tables, read a batch at a time. pyarrow is imported only once there is one."""

import glob
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ._arrays import Array
from ._tables import Column, Table, check_lengths


def files_under(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        if not name.startswith(("_", ".")):
            yield from files_under(os.path.join(path, name))


def is_parquet(path: str) -> bool:
    # Reading a pipe would take its first bytes away.
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return path.endswith(".parquet") or file.read(5) == b"PAR1\x15"


def parquet_parts(path: str) -> list[str]:
    """The files of a path or pattern in natural order, if they are all Parquet."""
    parts = []
    for match in [path] if os.path.exists(path) else glob.iglob(path):
        for file in files_under(match):
            if not is_parquet(file):
                return []
            parts.append(file)
    return sorted(parts, key=lambda part: [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", part))])


def kind_of(type_: Any) -> str:
    from pyarrow import types

    if types.is_dictionary(type_):
        return kind_of(type_.value_type)
    if types.is_nested(type_) or hasattr(type_, "list_size"):
        inner = getattr(type_, "value_type", type_)
        is_number = types.is_floating(inner) or types.is_integer(inner) or types.is_boolean(inner)
        return kind_of(inner) if is_number else "nested"
    if "string" in str(type_) or "binary" in str(type_):
        return "text"
    tests = dict(float=types.is_floating, integer=types.is_integer, bool=types.is_boolean)
    return next((kind for kind, test in tests.items() if test(type_)), "other")


def plain(values: Any) -> Any:
    """The column in a type that Arrow writes as the library reads it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())  # A float32's shortest digits may give its neighbour by way of a double.
        # Arrow gives long whole numbers an exponent, which no id or category has.
        size = pc.abs(values)
        long = pc.and_(pc.equal(pc.floor(size), size), pc.and_(pc.greater(size, 1e6), pc.less(size, 2.0**53)))
        if pc.any(long).as_py():
            return pc.if_else(long, values.cast(pa.int64(), safe=False).cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_boolean(values.type):
        return pa.array(["False", "True"]).take(values.cast(pa.int8()))  # as Python spells them
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp(values.type.unit))
    return values.cast(pa.string()) if kind_of(values.type) == "text" else values


class ArrowTable(Table):
    """An Arrow table in memory, or else a list of Parquet files below `root`."""

    def __init__(self, source: Any, root: str = "") -> None:
        import pyarrow.parquet as pq

        self.source, self.root = source, root
        if isinstance(source, list):
            schema = pq.read_schema(source[0])
            self.n_rows = sum(pq.read_metadata(part).num_rows for part in source)
            folders = [self.partition_of(part) for part in source]
            for part, folder in zip(source, folders, strict=True):
                if set(pq.read_schema(part).names) != set(schema.names) or folder.keys() != folders[0].keys():
                    raise ValueError(f"{part} does not have the columns of {source[0]}")
        else:
            schema, self.n_rows, folders = source.schema, source.num_rows, [{}]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.columns = []
        for field in schema:
            name = None if field.name.startswith("__index_level_") else field.name
            column = Column(name, kind_of(field.type), field.name, is_index=field.name in index)
            if column.kind != "nested" and hasattr(field.type, "value_field"):
                first = next(self.read([field.name], 1), None)
                column.width = len(first[0][0][0].as_py() or [None]) if first else 1
            self.columns.append(column)
        self.add_range(index)
        for name in folders[0]:
            whole = all(re.fullmatch(r"0|-?[1-9]\d*|", folder[name]) for folder in folders)
            if name not in schema.names:
                self.columns.append(Column(name, "integer" if whole else "text", name))

    def add_range(self, index: list[Any]) -> None:
        """pandas keeps a RangeIndex in the metadata alone."""
        for level in index:
            if isinstance(level, dict):
                ids = range(level["start"], level["stop"], level["step"])
                if len(ids) == self.n_rows and (level["name"] or ids != range(self.n_rows)):
                    self.columns.append(Column(level["name"], "integer", ids, is_index=True))

    def partition_of(self, part: str) -> dict[str, str]:
        """The columns that folders such as day=3 stand for."""
        folders = Path(part).relative_to(self.root).parts[:-1] if os.path.isdir(self.root) else ()
        pairs = (folder.replace("__HIVE_DEFAULT_PARTITION__", "").split("=", 1) for folder in folders if "=" in folder)
        return {unquote(name): unquote(value) for name, value in pairs}

    def read(self, names: list[str] | None, n_rows: int) -> Iterator[tuple[Any, dict[str, str]]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if not isinstance(self.source, list):
            table = pa.table(self.source)
            batches = (table.select(names) if names else table).to_batches(n_rows)
            yield from ((batch, {}) for batch in batches if batch.num_rows)
            return
        for part in self.source:
            # With a buffer, not even a row group is read whole.
            with pq.ParquetFile(part, buffer_size=1 << 16, pre_buffer=False) as file:
                partition = self.partition_of(part)
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(n_rows, [group], names, use_threads=False):
                        yield batch, partition

    def batches(self) -> Iterator[list[tuple[Any, int]]]:
        """Each column's values, flattened, and how many of them a row has."""
        import pyarrow as pa

        start = 0
        for batch, partition in self.read(None, self.batch_rows):
            columns = []
            for column in self.columns:
                if isinstance(column.values, range):
                    values = pa.array(column.values[start : start + batch.num_rows])
                elif column.values in partition:
                    values = pa.repeat(partition[column.values], batch.num_rows)
                else:
                    values = batch.column(column.values)
                if column.width is not None:
                    check_lengths(column, values.value_lengths().to_numpy(zero_copy_only=False), start)
                    values = values.flatten()
                columns.append((values, len(column.headers())))
            yield columns
            start += batch.num_rows

    def blocks(self) -> Iterator[Array]:
        dtype = None if all(column.kind == "float" for column in self.columns) else np.dtype("f8")
        for batch in self.batches():
            block = np.hstack([values.to_numpy(zero_copy_only=False).reshape(-1, n) for values, n in batch])
            block = block.astype("f8") if block.dtype == object else block  # booleans beside nulls
            dtype = block.dtype if dtype is None else dtype
            yield block.astype(dtype, casting="safe", copy=False)

    def chunks(self, separator: str) -> Iterator[tuple[bytes, int]]:
        import pyarrow as pa
        import pyarrow.csv

        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
        for batch in self.batches():
            columns = []
            for values, n in batch:
                values = plain(values)
                columns += [values] if n == 1 else [values.take(np.arange(i, len(values), n)) for i in range(n)]
            if len(columns) == 1:  # A missing value must not be a blank line.
                columns = [columns[0].cast(pa.string()).fill_null("")]
            text = io.BytesIO()
            pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), text, options)
            yield text.getvalue(), len(columns[0])
