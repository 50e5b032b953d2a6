"""Records what PyTorch Geometric computes on a small asymmetric graph, for test_models.c.

Run it in an environment with torch and torch_geometric: python tests/train/record_pyg.py
"""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
import torch_geometric
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

N_NODES, N_FEATURES, HIDDEN, N_CLASSES, HEADS = 14, 5, 6, 3, 2
SEEDS = [0, 2, 3, 7, 12, 13]
LEARNING_RATE, WEIGHT_DECAY, N_STEPS = 0.05, 0.01, 10
# One-way edges, a hub (0), a repeated edge (4 -> 2), loops (3, and twice at 5), no in-edges (12), no edges (13).
EDGES = [(u, 0) for u in range(1, 9)] + [
    (0, 1), (9, 1), (4, 2), (4, 2), (10, 2), (3, 3), (5, 3), (12, 3), (11, 4), (5, 5), (5, 5),
    (6, 5), (1, 6), (2, 7), (8, 7), (12, 8), (7, 9), (9, 10), (0, 11), (10, 11),
]  # fmt: skip
CASES = [
    {"model": "sage", "activation": "relu", "self-loops": "off", "normalize": "false"},
    {"model": "sage", "activation": "elu", "self-loops": "off", "normalize": "true"},
    {"model": "gcn", "activation": "relu", "self-loops": "on", "normalize": "false"},
    {"model": "gat", "activation": "elu", "self-loops": "on", "normalize": "false", "heads": str(HEADS)},
    {"model": "gat", "activation": "relu", "self-loops": "off", "normalize": "true", "heads": str(HEADS)},
]


class Network(torch.nn.Module):
    def __init__(self, options):
        super().__init__()
        self.options = options
        loops = options["self-loops"] == "on"
        make = {
            "sage": lambda d, o, heads: SAGEConv(d, o),
            "gcn": lambda d, o, heads: GCNConv(d, o, add_self_loops=loops),
            "gat": lambda d, o, heads: GATConv(d, o // heads, heads=heads, add_self_loops=loops),
        }[options["model"]]
        sizes = [(N_FEATURES, HIDDEN, HEADS), (HIDDEN, HIDDEN, HEADS), (HIDDEN, N_CLASSES, 1)]
        self.convs = torch.nn.ModuleList(make(*size) for size in sizes)

    def forward(self, x):
        if self.options["normalize"] == "true":
            x = F.normalize(x, p=1)
        for layer, conv in enumerate(self.convs):
            x = conv(getattr(F, self.options["activation"])(x) if layer else x, torch.tensor(EDGES).T)
        return x[SEEDS]


def flat(tensor):
    return [float(f"{value:.9g}") for value in tensor.flatten().tolist()]


def random_values(*shape):
    """Sixty-fourths, which single precision holds exactly."""
    return torch.randint(-63, 64, shape).double() / 64


def record(options, x, labels):
    network = Network(options).double()
    for parameter in network.parameters():
        parameter.data = random_values(*parameter.shape)
    case = {"options": options, "logits": flat(network(x)), "losses": []}
    case["weights"] = {name: flat(p) for name, p in network.named_parameters()}
    case["shapes"] = {name: list(p.shape) for name, p in network.named_parameters()}
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for _ in range(N_STEPS):
        optimizer.zero_grad()
        loss = F.cross_entropy(network(x), labels[SEEDS])
        loss.backward()
        case.setdefault("gradients", {name: flat(p.grad) for name, p in network.named_parameters()})
        case["losses"] += flat(loss)
        optimizer.step()
    return case


def main():
    torch.manual_seed(0)
    x, labels = random_values(N_NODES, N_FEATURES), torch.arange(N_NODES) % N_CLASSES
    shared = {"hidden": HIDDEN, "fanout": "-1,-1,-1", "dropout": 0, "lr": LEARNING_RATE, "weight-decay": WEIGHT_DECAY}
    recording = {
        "recorded_with": f"torch {torch.__version__}, torch_geometric {torch_geometric.__version__}",
        "edges": EDGES,
        "features": flat(x),
        "labels": labels.tolist(),
        "seeds": SEEDS,
        "cases": [record(case | {name: str(value) for name, value in shared.items()}, x, labels) for case in CASES],
    }
    Path(__file__).with_name("pyg_values.json").write_text(json.dumps(recording) + "\n")


if __name__ == "__main__":
    main()
