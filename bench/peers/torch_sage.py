"""GraphSAGE in plain PyTorch, with the graph, the features and the sampling all on one device.

Prints a JSON line for each epoch, with gnn-train's keys. The host waits for the device only where a layer's nodes are
deduplicated, and no tensor has a row of features for each edge.
"""

import argparse
import itertools
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Block:
    dst: Tensor  # (n_dst): each dst's row in the layer's input
    src: Tensor  # (n_dst, fanout): its neighbours' rows
    weights: Tensor  # (n_dst, fanout): 1 / its number of neighbours, and 0 in the slots left over


class Graph:
    """Undirected and without repeated edges, as gnn-ingest --undirected makes it."""

    def __init__(self, edges: Tensor, n_nodes: int) -> None:
        src, dst = edges.long()
        pairs = torch.cat([dst * n_nodes + src, src * n_nodes + dst]).unique()
        self.degrees = torch.bincount(pairs // n_nodes, minlength=n_nodes)
        self.starts = self.degrees.cumsum(0) - self.degrees
        self.neighbors = (pairs % n_nodes).int()

    def draw(self, nodes: Tensor, fanout: int) -> Block:
        """Takes one neighbour from each of `fanout` equal spans of a node's list: no repeats, and no loop or sort."""
        degrees = self.degrees[nodes, None]
        bounds = degrees * torch.arange(fanout + 1, device=nodes.device) // fanout
        spans = bounds.diff()
        within = torch.randint_like(spans, 1 << 62) % spans.clamp(min=1)
        places = (self.starts[nodes, None] + bounds[:, :-1] + within).clamp_(max=len(self.neighbors) - 1)
        used = spans > 0
        return Block(nodes, torch.where(used, self.neighbors[places], nodes[:, None]), used / degrees.clamp(1, fanout))

    def sample(self, seeds: Tensor, fanouts: list[int]) -> list[Block]:
        """The first layer's block comes first. It indexes the feature table itself, so it needs no renumbering."""
        blocks, nodes = [], seeds
        for fanout in fanouts[:-1]:
            block = self.draw(nodes, fanout)
            nodes, rows = torch.cat([nodes, block.src.flatten()]).unique(return_inverse=True)
            blocks.append(Block(rows[: len(block.dst)], rows[len(block.dst) :].view_as(block.src), block.weights))
        return [self.draw(nodes, fanouts[-1]), *reversed(blocks)]


class Sage(torch.nn.Module):
    def __init__(self, widths: list[int], dropout: float) -> None:
        super().__init__()
        shapes = list(itertools.pairwise(widths))
        self.of_neighbors = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in shapes)
        self.of_self = torch.nn.ModuleList(torch.nn.Linear(*shape, bias=False) for shape in shapes)
        self.dropout = dropout

    def forward(self, h: Tensor, blocks: list[Block]) -> Tensor:
        for layer, block in enumerate(blocks):
            if layer:
                h = F.dropout(h.relu_(), self.dropout)
            mean = F.embedding_bag(block.src, h, mode="sum", per_sample_weights=block.weights.to(h.dtype))
            h = torch.addmm(self.of_neighbors[layer](mean), h.index_select(0, block.dst), self.of_self[layer].weight.T)
        return h


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("graph", type=Path, help="directory written by make_graph.py")
    add("--device", type=torch.device, required=True)
    add("--fanout", type=lambda text: [int(k) for k in text.split(",")], required=True)
    add("--precision", choices=["fp32", "tf32", "bf16"], required=True, help="bf16 is autocast")
    for name in ("--batch-size", "--hidden", "--epochs"):
        add(name, type=int, required=True)
    for name in ("--dropout", "--lr", "--weight-decay"):
        add(name, type=float, required=True)
    args = parser.parse_args()
    if min(args.fanout) < 1:
        parser.error("--fanout: each layer needs a positive number")
    return args


def main() -> None:
    args = parse_arguments()
    on_gpu = args.device.type == "cuda"
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high" if on_gpu and args.precision == "tf32" else "highest")

    def load(name: str) -> Tensor:
        return torch.from_numpy(np.load(args.graph / f"{name}.npy")).to(args.device)

    features, labels, train = load("features").float(), load("labels").long(), load("train").long()
    graph = Graph(load("edges"), len(labels))
    widths = [features.shape[1], *[args.hidden] * (len(args.fanout) - 1), int(labels.max()) + 1]
    model = Sage(widths, args.dropout).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr, weight_decay=args.weight_decay, fused=on_gpu)
    print(json.dumps({"event": "start", "edges": len(graph.neighbors), "torch": torch.__version__}))

    for _ in range(args.epochs):
        started, total = time.perf_counter(), torch.zeros((), device=args.device)
        for seeds in train[torch.randperm(len(train), device=args.device)].split(args.batch_size):
            blocks = graph.sample(seeds, args.fanout)
            with torch.autocast(args.device.type, torch.bfloat16, enabled=on_gpu and args.precision == "bf16"):
                loss = F.cross_entropy(model(features, blocks), labels[seeds])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total.add_(loss.detach(), alpha=len(seeds))
        mean_loss = total.item() / len(train)  # waits for the device, so it comes before the clock
        print(json.dumps({"event": "epoch", "loss": mean_loss, "train_seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()
