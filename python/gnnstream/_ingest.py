"""gnn-ingest, with Python's objects wherever it takes a file."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ._errors import Error
from ._graphs import is_graph, stage_graph
from ._inputs import BY_NODE, PAIRS, SPLITS, Inputs
from ._invoke import Event, PathLike, invoke, text_of
from ._native import library
from ._tables import is_key

FILES = (*BY_NODE, *SPLITS, "edge_features", "timed_labels", *PAIRS[1:-1])
# What --header calls the files that it can name.
HEADERS = {role: role.replace("_", "-") for role in (*BY_NODE, *SPLITS)} | dict(source="edges")
# How many of the first columns are ids, in the tables that need no dry run to tell.
LEADING_IDS = dict.fromkeys((*SPLITS, "timed_labels"), 1) | dict.fromkeys(PAIRS[1:-1], 2)


def declare_headers(inputs: Inputs) -> None:
    options = inputs.options
    ours = [HEADERS[role] for role in inputs.tables if role in HEADERS]
    if not ours:
        return
    for name, added in ("header", ours), ("no_header", []):
        listed = text_of(options.pop(name)).split(",") if name in options else []
        listed = list(HEADERS.values()) if listed == ["all"] else listed
        if files := [file for file in listed if file not in ours] + added:
            options[name] = files


def text_uses(inputs: Inputs, store: PathLike) -> set[str]:
    """The roles that the library gives to columns of text, by a dry run of our tables alone, as others may be pipes."""
    tables = dict(inputs.tables.values())
    roles = [role for role in ("source", "features", "labels") if role in inputs.tables]
    kept = [BY_NODE.get(role, "columns") for role in roles] + [*roles, "separator", "label_kind"]
    options = {name: value for name, value in inputs.options.items() if name in kept}
    options["header"] = [HEADERS[role] for role in roles] or None
    source = inputs.tables["source"][0] if "source" in roles else inputs.array(np.zeros((1, 2), int), "source")
    for guess in dict(ids="text"), dict(ids="text", label_kind="classes"), {}, dict(label_kind="classes"):
        with suppress(Error):  # The real run reports what is wrong.
            tried = guess | options | dict(dry_run=True)
            plan = invoke(library.gnn_invoke_ingest, [source, store], tried, on_note=lambda _: None)
            uses = set()
            for file in plan["files"]:
                ours = tables[file["path"]].columns if file["path"] in tables else []
                kinds = [column.kind for column in ours for _ in column.headers()]
                uses |= {seen["role"] for seen, kind in zip(file["columns"], kinds, strict=False) if kind == "text"}
            return uses
    return set()


def keep_texts(inputs: Inputs, store: PathLike) -> None:
    """Tells the library which ids and labels are texts, since a CSV cannot: '007' would be 7, and 'NA' missing."""
    options = inputs.options
    if not any(column.kind == "text" for _, table in inputs.tables.values() for column in table.columns):
        return
    for role, use in ("features", "feature"), ("labels", "label"):
        columns = inputs.tables[role][1].columns if role in inputs.tables else []
        named = any(is_key(column) for column in columns)
        if len(columns) > 1 and columns[0].kind == "text" and not named and (role == "features" or len(columns) == 2):
            options.setdefault(BY_NODE[role], f"id,{use}...")
    uses = text_uses(inputs, store)
    for role, (_, table) in inputs.tables.items():
        is_text = [column.kind == "text" for column in table.columns]
        if any(is_text[: LEADING_IDS.get(role, 0)]) or (role == "split_file" and sum(is_text) > 1):
            uses.add("id")
    if uses & {"src", "dst", "id"}:
        options.setdefault("ids", "text")
    if "label" in uses:
        options.setdefault("label_kind", "classes")


def ingest(source: object, store: PathLike, **options: object) -> Event:
    """Builds a store, as gnn-ingest does, and returns its summary.

    The source and each option that names a file may be a path, Parquet included, an array, a tensor or a frame.
    The source may also be PyTorch Geometric's Data, HeteroData or TemporalData, or a dict with Data's keys.
    """
    with Inputs(Path(store).absolute().parent, options) as inputs:
        operands: list[PathLike] = [
            stage_graph(inputs, source) if is_graph(source) else inputs.stage(source, "source"),
            store,
        ]
        inputs.stage_options(*FILES)
        if inputs.options.keys().isdisjoint(("label", "categorical", "like")) and options.get("format") != "criteo":
            declare_headers(inputs)
            keep_texts(inputs, store)
        return inputs.invoke(library.gnn_invoke_ingest, operands)
