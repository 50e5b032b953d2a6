"""The four loaders, which take PyTorch Geometric's arguments. docs/loaders.md is their manual."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._batches import Groups, group
from ._errors import UsageError
from ._fields import Array, Column, Field, as_array, input_field
from ._invoke import PathLike, text_of
from ._loading import Loader

Fanouts: TypeAlias = Sequence[int] | Mapping[Any, Sequence[int]]
Inputs: TypeAlias = list[tuple[Field, Array]]

SPLITS = ("train", "valid", "val", "test", "valid_negatives", "test_negatives")
EDGES = {"directional": "drawn", "induced": "induced"}


def is_edge_type(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 3 and all(isinstance(part, str) for part in value)


def is_typed(value: object) -> bool:
    """Whether it is (type, nodes). A list of two texts is two ids."""
    if not isinstance(value, tuple | list) or len(value) != 2 or not isinstance(value[0], str):
        return False
    return isinstance(value, tuple) or not np.isscalar(value[1])


def split_of(name: str) -> str:
    return "valid" if name == "val" else name


class GraphLoader(Loader):
    """Samples around nodes or pairs, whatever their times."""

    _labels: Array | None = None

    def _sample(self, num_neighbors: Fanouts, subgraph_type: Any, weight_attr: str | None) -> None:
        subgraph_type = getattr(subgraph_type, "value", subgraph_type)
        if subgraph_type not in EDGES:
            raise UsageError(f"subgraph_type={subgraph_type!r} is not supported: use 'directional' or 'induced'")
        if weight_attr not in (None, "edge_weight"):
            raise UsageError(f"weight_attr={weight_attr!r} is not supported: a store's weights are 'edge_weight'")
        self._options["edges"] = EDGES[subgraph_type]
        if weight_attr:
            self._options["sampling"] = "weighted"
        if not isinstance(num_neighbors, Mapping):
            self._options["fanout"] = text_of(num_neighbors) or None
            return
        for relation in self._schema.relations:
            if relation not in num_neighbors and relation[1] not in num_neighbors:
                raise UsageError(f"num_neighbors has no numbers for the edge type {relation}")
        self._options["fanout"] = text_of([0] * len(next(iter(num_neighbors.values()))))
        self._options["relation_fanout"] = ";".join(
            f"{key if isinstance(key, str) else ':'.join(key)}={text_of(counts)}"
            for key, counts in num_neighbors.items()
        )

    def _take_nodes(self, nodes: Any) -> Inputs:
        if isinstance(nodes, str) and (nodes in self._schema.types or nodes not in SPLITS):
            nodes = nodes, None
        if is_typed(nodes):
            if nodes[0] not in self._schema.types:
                raise UsageError(
                    f"input_nodes: {nodes[0]!r} is neither a split nor one of the types {self._schema.types};"
                    " ids go in a list"
                )
            self._options["type"], nodes = nodes
        if nodes is None or isinstance(nodes, str):
            self._options["split"] = nodes and split_of(nodes)
            return []
        values = as_array(nodes)
        return [input_field("mask" if values.dtype == bool else "nodes", values, "input_nodes")]

    def _take_pairs(self, pairs: Any, labels: Any, keep_targets: bool) -> Inputs:
        self._options["keep_targets"] = keep_targets
        if is_edge_type(pairs):
            pairs = pairs, None
        # Two rows of three text ids each are no (edge type, pairs).
        if isinstance(pairs, tuple | list) and [is_edge_type(part) for part in pairs[:3]] == [True, False]:
            self._options["relation"], pairs = ":".join(pairs[0]), pairs[1]
        if pairs is None or isinstance(pairs, str):
            if labels is not None:
                raise UsageError("edge_label needs the pairs themselves in edge_label_index")
            self._options["split"] = pairs and split_of(pairs)
            return []
        if len(pairs) != 2:
            raise UsageError(f"edge_label_index must have two rows, sources and destinations, not {len(pairs)}")
        src, dst = as_array(pairs[0]), as_array(pairs[1])
        inputs = [input_field("src", src, "edge_label_index[0]"), input_field("dst", dst, "edge_label_index[1]")]
        if labels is not None:
            self._labels = as_array(labels).copy()
            if self._labels.shape[:1] != src.shape:
                raise UsageError(f"edge_label has the shape {self._labels.shape}, for {len(src)} pairs")
        return inputs

    def _take_negatives(self, sampling: Any, ratio: float | None) -> None:
        """Takes a NegativeSampling, or whatever PyG casts to one."""
        if ratio:
            sampling = "binary", ratio
        if sampling is None:
            return
        if isinstance(sampling, str | tuple | list):
            sampling = dict(
                zip(("mode", "amount"), [sampling] if isinstance(sampling, str) else sampling, strict=False)
            )
        given = dict(sampling if isinstance(sampling, Mapping) else vars(sampling))
        mode, self._options["negatives"] = given.pop("mode", None), given.pop("amount", 1)
        mode = getattr(mode, "value", mode)
        if mode not in ("binary", "triplet"):
            raise UsageError(f"neg_sampling: expected the mode 'binary' or 'triplet', not {mode!r}")
        for name, value in given.items():
            if value is not None:
                raise UsageError(f"neg_sampling: {name} is not supported: negatives are uniform")
        self._options["triplets"] = mode == "triplet"
        if self._labels is not None and mode == "triplet":
            raise UsageError("edge_label does not go with triplets")
        if self._labels is not None and self._labels.size and self._labels.min() == 0:
            self._labels = self._labels + 1  # As in PyG, 0 is for the negatives.

    def _groups(self, columns: list[Column]) -> Groups:
        groups = group(columns, self._schema, self._form)
        for values in groups.values():
            if self._labels is not None and "edge_label_index" in values:
                own = self._labels[as_array(values["input_id"])]
                negatives = np.zeros((values["edge_label_index"].shape[1] - len(own), *own.shape[1:]), own.dtype)
                values["edge_label"] = self._form.array(np.concatenate([own, negatives]))
        return groups


class NeighborLoader(GraphLoader):
    """PyG's NeighborLoader, on a store. A batch is one subgraph, whose first `batch_size` nodes are its inputs.

    `input_nodes` is ids, a mask, a split's name, a type's name, or (type, any of those); None is every node.
    Other keywords: shuffle, drop_last, transform, seed, memory, threads, io, sampling, rank, world_size, output.
    """

    def __init__(
        self,
        store: PathLike,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        *,
        batch_size: int = 1,
        subgraph_type: Any = "directional",
        weight_attr: str | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(store, batch_size, keywords)
        self._sample(num_neighbors, subgraph_type, weight_attr)
        self._open({"kind": "node"}, self._take_nodes(input_nodes))

    def _assemble(self, columns: list[Column]) -> Any:
        groups = self._groups(columns)
        for values in groups.values():
            if "input_id" in values:
                values["batch_size"] = len(values["input_id"])
        return self._form.graph(groups)


class LinkNeighborLoader(GraphLoader):
    """PyG's LinkNeighborLoader, on a store, but a batch's own pairs are hidden from it unless `keep_targets`.

    `edge_label_index` is two rows of ids, a split's name, an edge type, or (edge type, either); None is every edge.
    Other keywords are NeighborLoader's.
    """

    def __init__(
        self,
        store: PathLike,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Any = None,
        *,
        batch_size: int = 1,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        keep_targets: bool = False,
        subgraph_type: Any = "directional",
        weight_attr: str | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(store, batch_size, keywords)
        self._sample(num_neighbors, subgraph_type, weight_attr)
        inputs = self._take_pairs(edge_label_index, edge_label, keep_targets)
        self._take_negatives(neg_sampling, neg_sampling_ratio)
        self._open({"kind": "link"}, inputs)

    def _assemble(self, columns: list[Column]) -> Any:
        return self._form.graph(self._groups(columns))


class SubgraphLoader(GraphLoader):
    """A subgraph around each of `input_nodes`, or each pair of `edge_label_index`, joined into a PyG Batch.

    A pair's subgraph starts with its two ends, and lacks their own edges unless `keep_targets`.
    Arguments are those of NeighborLoader and LinkNeighborLoader.
    """

    def __init__(
        self,
        store: PathLike,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        *,
        edge_label_index: Any = None,
        edge_label: Any = None,
        batch_size: int = 1,
        neg_sampling_ratio: float | None = None,
        keep_targets: bool = False,
        subgraph_type: Any = "induced",
        weight_attr: str | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(store, batch_size, keywords)
        self._sample(num_neighbors, subgraph_type, weight_attr)
        if edge_label_index is None:
            if edge_label is not None or neg_sampling_ratio:
                raise UsageError("edge_label and neg_sampling_ratio need edge_label_index")
            self._open({"kind": "subgraph"}, self._take_nodes(input_nodes))
            return
        if input_nodes is not None:
            raise UsageError("give input_nodes or edge_label_index, not both")
        inputs = self._take_pairs(edge_label_index, edge_label, keep_targets)
        self._take_negatives(None, neg_sampling_ratio)
        self._open({"kind": "subgraph", "pairs": True}, inputs)

    def _assemble(self, columns: list[Column]) -> Any:
        return self._form.subgraphs(self._groups(columns))


class TemporalLoader(Loader):
    """PyG's TemporalDataLoader, on a store: the events of `split`, or all, in order of time.

    With `num_neighbors`, batch.past has the events of each end and negative from strictly before its own time: the
    latest, or with temporal_strategy="uniform" any. Other keywords are NeighborLoader's, except shuffle.
    """

    def __init__(
        self,
        store: PathLike,
        batch_size: int = 1,
        neg_sampling_ratio: float = 0.0,
        *,
        split: str | None = None,
        num_neighbors: Sequence[int] = (),
        temporal_strategy: str = "last",
        **keywords: Any,
    ) -> None:
        super().__init__(store, batch_size, keywords)
        if temporal_strategy not in ("last", "uniform"):
            raise UsageError(f"temporal_strategy: expected 'last' or 'uniform', not {temporal_strategy!r}")
        options = {"kind": "temporal", "split": split and split_of(split), "negatives": neg_sampling_ratio}
        past = {"fanout": text_of(num_neighbors) or None, "uniform_past": temporal_strategy == "uniform"}
        self._open({**options, **past}, [])

    def _assemble(self, columns: list[Column]) -> Any:
        values = group([column._replace(type=-1) for column in columns], self._schema, self._form)[None]
        ends = [column.values for column in columns if column.name in ("src", "dst", "neg_dst")]
        if len({end.dtype for end in ends}) == 1:
            values["n_id"] = self._form.array(np.unique(np.concatenate(ends)))
        past = {name.removeprefix("past_"): values.pop(name) for name in list(values) if name.startswith("past_")}
        return self._form.events(values, past)
