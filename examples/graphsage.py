"""An ordinary PyTorch Geometric script, in which only the loader is gnnstream's.

gnn-ingest cora cora.store --undirected && python graphsage.py cora.store
"""

import argparse
from collections.abc import Iterable

import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import gnnstream
from gnnstream import NeighborLoader  # was: from torch_geometric.loader import NeighborLoader


def fit(batches: Iterable[Data], n_classes: int, epochs: int) -> torch.nn.Module:
    model = GraphSAGE(-1, 64, num_layers=2, out_channels=n_classes, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in batches:
            optimizer.zero_grad()
            logits = model(batch.x, batch.edge_index)[: batch.batch_size]
            torch.nn.functional.cross_entropy(logits, batch.y[: batch.batch_size]).backward()
            optimizer.step()
    return model


def accuracy(model: torch.nn.Module, batches: Iterable[Data]) -> float:
    model.eval()
    with torch.no_grad():
        hits = [(model(batch.x, batch.edge_index).argmax(1) == batch.y)[: batch.batch_size] for batch in batches]
    return torch.cat(hits).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--memory", help="for each loader, such as 2G")
    args = parser.parse_args()

    n_classes = gnnstream.info(args.store)["schema"]["types"][0]["classes"]
    with NeighborLoader(args.store, [10, 10], "train", batch_size=64, shuffle=True, memory=args.memory) as batches:
        model = fit(batches, n_classes, args.epochs)
    with NeighborLoader(args.store, [10, 10], "test", batch_size=512, memory=args.memory) as batches:
        print(f"test accuracy {accuracy(model, batches):.4f}")


if __name__ == "__main__":
    main()
