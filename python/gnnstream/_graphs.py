"""Describes PyTorch Geometric's graphs, dicts of arrays and adjacency matrices to the library, in a schema."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import entries, is_a, is_sparse, shape_of, to_numpy
from ._errors import InputError, UsageError
from ._inputs import Inputs, blaming
from ._invoke import log, text_of

MASKS = dict(train=("train_mask",), valid=("val_mask", "valid_mask"), test=("test_mask",))


def is_graph(source: object) -> bool:
    is_pyg = is_a(source, "torch_geometric.data", "Data", "HeteroData", "TemporalData")
    return is_pyg or isinstance(source, Mapping) or is_sparse(source)


class Attributes:
    """Those of a node type, a relation or a whole untyped graph. Each is taken out as it is used."""

    def __init__(self, inputs: Inputs, name: str, values: Mapping[str, Any]) -> None:
        self.inputs, self.name = inputs, name
        self.left = {key: value for key, value in values.items() if value is not None}

    def file(self, key: str, value: Any) -> str:
        if not is_sparse(value) and not is_a(value, "torch", "Tensor"):
            with blaming(f"{self.name}.{key}"):
                value = np.asanyarray(value)
        if not shape_of(value):
            raise InputError(f"{self.name}.{key}: expected an array or a tensor")
        return os.path.basename(self.inputs.array(value, f"{self.name}.{key}"))

    def take(self, entry: dict[str, Any], field: str, key: str, replaced_by: str = "") -> None:
        value = self.left.pop(key, None)
        if value is not None and replaced_by not in self.inputs.options:
            entry[field] = self.file(key, value)

    def mask(self, key: str, split: str | None) -> str:
        mask = to_numpy(self.left.pop(key))
        if mask.ndim == 2:
            n = mask.shape[1]
            if (split is not None or n > 1) and split not in [str(i) for i in range(n)]:
                raise UsageError(f"{self.name}.{key} holds {n} splits; choose with split=0 to split={n - 1}")
            mask = mask[:, int(split or 0)]
            self.inputs.options.pop("split", None)
        if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
            raise InputError(f"{self.name}.{key}: a mask holds only True and False, or 0 and 1")
        return self.file(key, mask.astype(bool))

    def node_type(self, name: str, count: int | None, split: str | None, is_main: bool) -> dict[str, Any]:
        entry: dict[str, Any] = dict(name=name, first_id=0) | ({} if count is None else dict(count=int(count)))
        options = self.inputs.options if is_main else {}
        self.left.pop("num_nodes", None)
        labelled = "y" in self.left or not options.keys().isdisjoint(("labels", "random_labels", "communities"))
        self.take(entry, "features", "x", "features" if is_main else "")
        self.take(entry, "labels", "y", "labels" if is_main else "")
        for field, keys in MASKS.items():
            key = next((key for key in keys if key in self.left), None)
            if key and ("," in (split or "") or field in options or "split_file" in options):
                del self.left[key]
            elif key and labelled:
                entry[field] = self.mask(key, split)
        return entry

    def relation(self, src: str, name: str, dst: str, n_nodes: int | None = None) -> dict[str, Any]:
        """`n_nodes` is given where the attributes are also those of nodes."""
        entry: dict[str, Any] = dict(name=name, src=src, dst=dst)
        key = next((key for key in ("edge_index", "adj_t", "adj") if key in self.left), None)
        if not key:
            raise InputError(f"{self.name}: has no edge_index")
        edges = self.left.pop(key)
        if is_sparse(edges):
            rows, columns, values = entries(edges)
            edges = np.stack([columns, rows] if key == "adj_t" else [rows, columns])
            if (values != 1).any():
                self.left.setdefault("edge_weight", values)
        elif key != "edge_index":
            raise InputError(f"{self.name}.{key}: expected a sparse matrix")
        entry["edges"] = self.file(key, edges)
        self.take(entry, "features", "edge_attr", "edge_features")
        self.take(entry, "weights", "edge_weight")
        self.take(entry, "times", "edge_time")
        if "times" not in entry and "time" in self.left:
            of_nodes = shape_of(self.left["time"])[:1] == (n_nodes,)
            if of_nodes and shape_of(edges)[-1] == n_nodes:
                raise InputError(f"{self.name}.time: may be of the nodes or of the edges; call the latter edge_time")
            if not of_nodes:
                self.take(entry, "times", "time")
        return entry

    def events(self) -> dict[str, Any]:
        """The relation of a TemporalData."""
        if not {"src", "dst", "t"} <= self.left.keys():
            raise InputError(f"{self.name}: needs src, dst and t")
        uses = {key: use for key, use in dict(src="src", dst="dst", y="label").items() if key in self.left}
        rows = np.stack([to_numpy(self.left.pop(key)).reshape(-1) for key in uses], axis=1)
        name = f"{self.name}.({', '.join(uses)})"
        if len(rows) == 2:  # An array of two rows would be read by column.
            path = self.inputs.path(name, ".txt")
            np.savetxt(path, rows, "%s")
        else:
            path = Path(self.inputs.array(rows, name))
        entry: dict[str, Any] = dict(name="edge", src="node", dst="node")
        entry["edges"] = dict(file=path.name, columns=",".join(uses.values()))
        self.take(entry, "times", "t")
        self.take(entry, "features", "msg", "edge_features")
        return entry

    def note_the_rest(self) -> None:
        if self.left:
            log.warning("%s: left out: %s", self.name, ", ".join(map(str, self.left)))


def count_nodes(source: Any) -> int | None:
    if isinstance(source, Mapping) and not hasattr(source, "num_nodes"):
        rows = (shape_of(source[key])[0] for key in ("x", "y") if source.get(key) is not None)
        return source.get("num_nodes", next(rows, None))
    return source.num_nodes


def stage_graph(inputs: Inputs, source: Any) -> str:
    split = text_of(inputs.options["split"]) if "split" in inputs.options else None
    with blaming("source"):
        if is_sparse(source):
            height, width = shape_of(source)
            if height != width:
                raise InputError(f"source: an adjacency matrix must be square, not {height} x {width}")
            source = dict(adj=source, num_nodes=height)
        if is_a(source, "torch_geometric.data", "HeteroData"):
            # An edge type may name a node type that has no attributes.
            stores = dict.fromkeys(end for key in source.edge_types for end in key[::2])
            stores = dict(source.node_items()) | {name: {} for name in stores if name not in source.node_types}
            main = next((name for name, store in stores.items() if "y" in store), next(iter(stores), None))
            parts = {
                key: Attributes(inputs, f"source[{key!r}]", s) for key, s in [*stores.items(), *source.edge_items()]
            }
            nodes = [parts[key].node_type(key, count_nodes(s), split, key == main) for key, s in stores.items()]
            relations = [parts[key].relation(*key) for key in source.edge_types]
        else:
            whole = Attributes(inputs, "source", source if isinstance(source, Mapping) else source.to_dict())
            parts = {"": whole}
            is_temporal = is_a(source, "torch_geometric.data", "TemporalData")
            count = None if is_temporal and "num_nodes" not in whole.left else count_nodes(source)
            if is_temporal and "x" in whole.left and count is None:
                count = shape_of(whole.left["x"])[0]
            relations = [whole.events() if is_temporal else whole.relation("node", "edge", "node", count)]
            nodes = [whole.node_type("node", count, split, is_main=True)]
            if is_temporal and inputs.options.get("bipartite"):
                del nodes[0]["first_id"]  # Each side has only the ids that occur on it.
        for part in parts.values():
            part.note_the_rest()
        path = inputs.path("source", ".yml")
        path.write_text(json.dumps(dict(nodes=nodes, relations=relations), ensure_ascii=False), encoding="utf-8")
    return str(path)
