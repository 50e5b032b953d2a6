"""Gives a minibatch's arrays the forms of PyTorch Geometric's batches, or of dicts. PyG is imported only on use."""

import importlib
from typing import Any, TypeAlias

import numpy as np

from ._fields import BF16, BOOL, TEXT, Column

EdgeType: TypeAlias = tuple[str, str, str]
Values: TypeAlias = dict[str, Any]
# By node type, by edge type, or under None if they are of neither, as all are in a plain graph.
Groups: TypeAlias = dict[str | EdgeType | None, Values]

NODE_KEYS = {"n_id", "x", "y", "train_mask", "val_mask", "test_mask"}
EDGE_KEYS = {"edge_index", "e_id", "edge_attr", "edge_y", "edge_weight", "edge_time"}
EXAMPLE_KEYS = {"edge_label_index", "edge_label", "root_index"}


class Schema:
    def __init__(self, stored: dict[str, Any]) -> None:
        self.types: list[str] = [entry["name"] for entry in stored["types"]]
        self.relations: list[EdgeType] = [
            (self.types[entry["src_type"]], entry["name"], self.types[entry["dst_type"]])
            for entry in stored["relations"]
        ]
        self.is_plain = len(self.types) == len(self.relations) == 1

    def key_of(self, column: Column) -> str | EdgeType | None:
        if self.is_plain or column.type == column.relation == -1:
            return None
        return self.types[column.type] if column.type >= 0 else self.relations[column.relation]


class NumpyForm:
    def array(self, values: Any) -> Any:
        return values

    def column(self, column: Column) -> Any:
        if column.element == BF16:  # NumPy has no such type.
            return (column.values.astype(np.int32) << 16).view(np.float32)
        return column.values

    def graph(self, groups: Groups) -> Any:
        return groups.get(None, groups)

    def subgraphs(self, groups: Groups) -> Any:
        return self.graph(groups)

    def events(self, values: Values, past: Values) -> Any:
        return values | {"past": past} if past else values


class PygForm(NumpyForm):
    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")
        self.data = importlib.import_module("torch_geometric.data")

    def array(self, values: Any) -> Any:
        return values if values.dtype == object else self.torch.from_numpy(values)

    def column(self, column: Column) -> Any:
        if column.element in (TEXT, BOOL) or not column.values.size:  # Older NumPy has no DLPack for booleans.
            tensor = self.array(column.values)
        else:
            tensor = self.torch.from_dlpack(column.values)
        return tensor.view(self.torch.bfloat16) if column.element == BF16 else tensor

    def fill(self, data: Any, groups: Groups) -> Any:
        for key, values in groups.items():
            target = data if key is None else data[key]
            for name, value in values.items():
                target[name] = value
            if "n_id" in values and "x" not in values:
                target.num_nodes = len(values["n_id"])
        return data

    def graph(self, groups: Groups) -> Any:
        return self.fill(self.data.Data() if None in groups else self.data.HeteroData(), groups)

    def subgraphs(self, groups: Groups) -> Any:
        """Also records what Batch.from_data_list does, which batch[i] and to_data_list() need."""
        has_texts = any(isinstance(values.get("n_id"), np.ndarray) for values in groups.values())
        kind = importlib.import_module("._text_batch", __package__).TextBatch if has_texts else self.data.Batch
        batch = kind(_base_cls=self.data.Data if None in groups else self.data.HeteroData)
        slices: Groups = {key: {} for key in groups}
        increments: Groups = {key: {} for key in groups}
        for key, values in groups.items():
            edge_starts = values.pop("edge_ptr", None)
            ends = [groups[end]["ptr"] for end in ((key[0], key[2]) if isinstance(key, tuple) else (key, key))]
            batch._num_graphs = len(ends[0]) - 1
            for name in filter((NODE_KEYS | EDGE_KEYS | EXAMPLE_KEYS).__contains__, values):
                each = self.torch.arange(len(ends[0]))
                slices[key][name] = ends[0] if name in NODE_KEYS else edge_starts if name in EDGE_KEYS else each
                increments[key][name] = ends[0][:-1] if name == "root_index" else None
                if name in ("edge_index", "edge_label_index"):
                    increments[key][name] = self.torch.stack(ends, 1)[:-1, :, None]
        self.fill(batch, groups)
        for key, values in groups.items():
            if "n_id" in values and "x" not in values:
                (batch._store if key is None else batch[key])._num_nodes = values["ptr"].diff().tolist()
        batch._slice_dict, batch._inc_dict = slices.get(None, slices), increments.get(None, increments)
        return batch

    def events(self, values: Values, past: Values) -> Any:
        batch = self.data.TemporalData(**values)
        if past:
            batch.past = self.graph({None: past})
        return batch


def group(columns: list[Column], schema: Schema, form: NumpyForm) -> Groups:
    groups: Groups = {}
    for column in columns:
        value = column.values.tolist() if "num_sampled_" in column.name else form.column(column)
        groups.setdefault(schema.key_of(column), {})[column.name] = value
    return groups
