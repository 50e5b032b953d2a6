"""SEAL (Zhang and Chen, 2018): a link is classified by the subgraph around its two ends, here from its shape alone.

gnn-ingest cora cora.store --undirected --holdout 0.85,0.05,0.10 && python seal.py cora.store
"""

import argparse

import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.nn import GIN, MLP, global_add_pool

from gnnstream import SubgraphLoader

FAR = 6  # stands for any longer distance, and for no path


def distances(batch: Batch, start: Tensor, avoided: Tensor) -> Tensor:
    """Hops from each subgraph's start node, on paths that do not pass its other end."""
    src, dst = batch.edge_index
    hops = torch.full((batch.num_nodes,), FAR)
    hops[start] = 0
    for _ in range(FAR - 1):
        hops = hops.scatter_reduce(0, dst, hops[src] + 1, "amin")
        hops[avoided] = FAR
    return hops


def double_radius(batch: Batch) -> Tensor:
    """A number for each node's two distances to the ends, whichever is which."""
    u, v = batch.edge_label_index
    both = torch.stack([distances(batch, u, v), distances(batch, v, u)])
    return both.amin(0) * (FAR + 1) + both.amax(0)


class Seal(torch.nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding((FAR + 1) ** 2, width)
        self.convolve = GIN(width, width, num_layers=2, norm="layer_norm", norm_kwargs={"mode": "node"})
        self.score = MLP([2 * width, width, 1], norm=None)

    def forward(self, batch: Batch) -> Tensor:
        h = self.convolve(self.embed(double_radius(batch)), batch.edge_index)
        u, v = batch.edge_label_index
        return self.score(torch.cat([h[u] * h[v], global_add_pool(h, batch.batch).asinh()], 1)).flatten()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)

    def subgraphs(split: str) -> SubgraphLoader:
        """Of the split's edges and as many random pairs, each without the edge that it is about."""
        return SubgraphLoader(
            args.store,
            [20, 10],
            edge_label_index=split,
            neg_sampling_ratio=1,
            batch_size=64,
            shuffle=True,
            seed=args.seed,
        )

    model = Seal()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    with subgraphs("train") as batches:
        for _ in range(args.epochs):
            for batch in batches:
                optimizer.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch.edge_label.float()).backward()
                optimizer.step()

    with subgraphs("test") as batches, torch.no_grad():
        scores, labels = map(torch.cat, zip(*((model(batch), batch.edge_label) for batch in batches), strict=True))
    negatives = scores[labels == 0].sort().values
    below = [torch.searchsorted(negatives, scores[labels == 1], right=ties).float().mean() for ties in (False, True)]
    print(f"test AUC {sum(below) / 2 / len(negatives):.4f}")


if __name__ == "__main__":
    main()
