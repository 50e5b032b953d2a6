"""A Batch with text ids. It has a module of its own so that PyG is imported only on use, and pickle can find it."""

from typing import Any

from torch_geometric.data import Batch


class TextBatch(Batch):
    def get_example(self, idx: int) -> Any:
        """PyG slices only tensors, and would give subgraph i the batch's id i."""
        part = super().get_example(idx)
        for whole, own in zip(self.node_stores, part.node_stores, strict=True):
            own.n_id = whole.n_id[int(whole.ptr[idx]) : int(whole.ptr[idx + 1])]
        return part
