"""Times OGB's R-GAT for MAG240M in PyTorch Geometric, sampling with pyg-lib, on a graph in that set's layout.

OGB's script projects every sampled node for every relation. This computes the same function, but a relation projects
only the nodes that send along it, and a layer makes only the rows that the next one reads.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric
from sage_common import DROPOUT, ByteDropout, peak_rss_mib
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GATConv
from torch_geometric.utils import to_undirected
from torch_sparse import SparseTensor

Relation = tuple[str, str, str]
Rows = Callable[[str, Tensor], Tensor]  # a type and indices among its sampled nodes -> their rows
CITES, WRITES = ("paper", "cites", "paper"), ("author", "writes", "paper")
AFFILIATED = ("author", "affiliated_with", "institution")
MEAN_COLUMNS = 64


def reverse(relation: Relation) -> Relation:
    return relation[2], f"rev_{relation[1]}", relation[0]


def read_graph(root: Path) -> tuple[HeteroData, dict[str, Tensor]]:
    """Authors get the mean features of their papers, and institutions of their authors."""
    counts, graph = torch.load(root / "meta.pt", weights_only=False), HeteroData()
    for kind in ("paper", "author", "institution"):
        graph[kind].num_nodes = counts[kind]
    for relation in (CITES, WRITES, AFFILIATED):
        edges = torch.from_numpy(np.load(root / "processed" / "___".join(relation) / "edge_index.npy"))
        if relation == CITES:
            graph[relation].edge_index = to_undirected(edges)
        else:
            graph[relation].edge_index = edges = torch_geometric.utils.coalesce(edges)
            graph[reverse(relation)].edge_index = edges.flip(0)
    features = {"paper": torch.from_numpy(np.load(root / "processed/paper/node_feat.npy"))}
    for src, name, dst in (reverse(WRITES), AFFILIATED):
        col, row = graph[src, name, dst].edge_index
        adjacency = SparseTensor(row=row, col=col, sparse_sizes=(counts[dst], counts[src]))
        means = [adjacency.matmul(part.float(), "mean").half() for part in features[src].split(MEAN_COLUMNS, 1)]
        features[dst] = torch.cat(means, 1)
    return graph, features


class Layer(nn.Module):
    def __init__(self, relations: list[Relation], n_inputs: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.relations = relations
        self.convs = nn.ModuleList(GATConv(n_inputs, hidden // heads, heads, add_self_loops=False) for _ in relations)
        self.skip = nn.Linear(n_inputs, hidden)
        self.ending = nn.Sequential(nn.BatchNorm1d(hidden), nn.ELU(inplace=True), ByteDropout())

    def forward(self, rows: Rows, sample: HeteroData, n_hops: int) -> dict[str, Tensor]:
        """Makes the nodes that are fewer than n_hops from a seed. pyg-lib lists nodes and edges hop by hop."""
        counts = {kind: sum(sample[kind].num_sampled_nodes[:n_hops]) for kind in sample.node_types}
        own = {kind: rows(kind, torch.arange(n)) for kind, n in counts.items() if n}
        out = {kind: self.skip(x) for kind, x in own.items()}
        for relation, conv in zip(self.relations, self.convs, strict=True):
            if relation[2] in own:
                src, dst = sample[relation].edge_index[:, : sum(sample[relation].num_sampled_edges[:n_hops])]
                senders, src = src.unique(return_inverse=True)
                out[relation[2]] += conv((rows(relation[0], senders), own[relation[2]]), torch.stack([src, dst]))
        ended = self.ending(torch.cat(list(out.values())))
        return dict(zip(out, ended.split([counts[kind] for kind in out]), strict=True))


def rows_of(tables: dict[str, Tensor]) -> Rows:
    return lambda kind, indices: tables[kind].index_select(0, indices)


class RGat(nn.Module):
    def __init__(self, relations: list[Relation], widths: list[int], heads: int, n_classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(relations, *pair, heads) for pair in itertools.pairwise(widths))
        d = widths[-1]
        self.mlp = nn.Sequential(
            nn.Linear(d, d), nn.BatchNorm1d(d), nn.ReLU(inplace=True), ByteDropout(), nn.Linear(d, n_classes)
        )

    def forward(self, features: dict[str, Tensor], sample: HeteroData) -> Tensor:
        def stored(kind: str, indices: Tensor) -> Tensor:
            return features[kind].index_select(0, sample[kind].n_id[indices]).float()

        rows: Rows = stored
        for k, layer in enumerate(self.layers):
            h = layer(rows, sample, len(self.layers) - k)
            rows = rows_of(h)
        return self.mlp(h["paper"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("graph", type=Path, help="directory written by generate_mag240m.py")
    add("--fanout", type=lambda text: [int(k) for k in text.split(",")], required=True, help="for each relation")
    for name in ("--batch-size", "--hidden", "--heads", "--batches"):
        add(name, type=int, required=True)
    add("--lr", type=float, required=True)
    add("--dropout", type=float, choices=[DROPOUT], default=DROPOUT)
    add("--warmup", type=int, default=2, help="untimed batches")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if not torch_geometric.typing.WITH_PYG_LIB:
        raise SystemExit("pyg-lib did not load")
    torch.manual_seed(0)
    graph, features = read_graph(args.graph)
    labels = torch.from_numpy(np.load(args.graph / "processed/paper/node_label.npy")).nan_to_num().long()
    train = torch.from_numpy(torch.load(args.graph / "split_dict.pt", weights_only=False)["train"])
    loader = NeighborLoader(
        graph, args.fanout, input_nodes=("paper", train), batch_size=args.batch_size, shuffle=True, drop_last=True
    )
    if not len(loader):
        raise SystemExit(f"{len(train)} training papers do not fill a batch")
    widths = [features["paper"].shape[1], *[args.hidden] * len(args.fanout)]
    model = RGat(graph.edge_types, widths, args.heads, int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr, fused=True)

    clocks, n_edges = [(time.perf_counter(), time.process_time())], []
    for sample in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), args.warmup + args.batches):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(features, sample), labels[sample["paper"].n_id[: args.batch_size]])
        loss.backward()
        optimizer.step()
        clocks.append((time.perf_counter(), time.process_time()))
        n_edges.append(sample.num_edges)
    seconds, cpu_seconds = np.subtract(clocks[-1], clocks[args.warmup]) / args.batches
    report = {
        "seeds_per_s": args.batch_size / seconds,
        "cpu_seconds_per_step": cpu_seconds,
        "mean_edges": np.mean(n_edges),
        "loss": loss.item(),
        "parameters": sum(p.numel() for p in model.parameters() if p.grad is not None),
        "peak_rss_bytes": peak_rss_mib() << 20,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
