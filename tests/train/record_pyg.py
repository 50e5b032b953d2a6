"""Records what PyTorch Geometric computes on a small asymmetric graph, for test_models.c.

Run it in an environment with torch, torch_geometric and scikit-learn: python tests/train/record_pyg.py
"""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric
from record_sklearn import SCORERS, listed
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

N_NODES, N_FEATURES, HIDDEN, N_CLASSES, HEADS = 14, 5, 6, 3, 2
SEEDS = [0, 2, 3, 7, 12, 13]
LEARNING_RATE, WEIGHT_DECAY, N_STEPS = 0.05, 0.01, 10
# One-way edges, a hub (0), a repeated edge (4 -> 2), loops (3, and twice at 5), no in-edges (12), no edges (13).
EDGES = [(u, 0) for u in range(1, 9)] + [
    (0, 1), (9, 1), (4, 2), (4, 2), (10, 2), (3, 3), (5, 3), (12, 3), (11, 4), (5, 5), (5, 5),
    (6, 5), (1, 6), (2, 7), (8, 7), (12, 8), (7, 9), (9, 10), (0, 11), (10, 11),
]  # fmt: skip
SAGE = {"model": "sage", "activation": "relu", "self-loops": "off"}
GCN = {"model": "gcn", "activation": "relu", "self-loops": "on"}
GAT = {"model": "gat", "activation": "elu", "self-loops": "on", "heads": HEADS}
BOTH = {"layer-norm": "true", "residual": "true"}
CASES = [
    ("sage", "classes", SAGE),
    ("sage with ELU and normalised rows", "classes", SAGE | {"activation": "elu", "normalize": "true"}),
    ("gcn", "classes", GCN),
    ("gat", "classes", GAT),
    ("gat without self-loops", "classes", GAT | {"activation": "relu", "self-loops": "off", "normalize": "true"}),
    ("layer norm", "classes", SAGE | {"layer-norm": "true"}),
    ("residuals from the features on", "classes", SAGE | {"residual": "true", "hidden": N_FEATURES}),
    ("residuals from normalised features", "classes", SAGE | BOTH | {"hidden": N_FEATURES, "normalize": "true"}),
    ("class weights and clipping", "classes", GCN | BOTH | {"class-weights": "0.5,0,3", "clip": 0.3}),
    ("balanced classes", "classes", GAT | BOTH | {"class-weights": "balanced", "metric": "auc"}),
    ("multi-label", "multilabel", SAGE),
    ("weighted positives and clipping", "multilabel", GAT | {"class-weights": "4,0.25,1", "clip": 0.3}),
    ("balanced positives", "multilabel", GCN | BOTH | {"class-weights": "balanced"}),
    ("regression", "regression", GCN),
    ("regression with clipping", "regression", SAGE | BOTH | {"clip": 1}),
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
        hidden = options["hidden"]
        sizes = [(N_FEATURES, hidden, HEADS), (hidden, hidden, HEADS), (hidden, N_CLASSES, 1)]
        self.convs = torch.nn.ModuleList(make(*size) for size in sizes)
        norm = torch.nn.LayerNorm if "layer-norm" in options else torch.nn.Identity
        self.norms = torch.nn.ModuleList(norm(hidden) for _ in sizes[1:])

    def forward(self, x):
        edges = torch.tensor(EDGES).T
        if "normalize" in self.options:
            x = F.normalize(x, p=1)
        for conv, norm in zip(self.convs[:-1], self.norms, strict=True):
            h = getattr(F, self.options["activation"])(norm(conv(x, edges)))
            x = x + h if "residual" in self.options and x.shape == h.shape else h
        return self.convs[-1](x, edges)[SEEDS]


def flat(tensor):
    return [float(f"{value:.9g}") for value in tensor.flatten().tolist()]


def random_values(*shape):
    """Sixty-fourths, which single precision holds exactly."""
    return torch.randint(-63, 64, shape).double() / 64


def class_weights(kind, text, y):
    if text != "balanced":
        return None if text is None else torch.tensor([float(w) for w in text.split(",")]).double()
    if kind == "classes":
        return torch.tensor(compute_class_weight("balanced", classes=np.arange(N_CLASSES), y=y))
    return torch.tensor((y == 0).sum(0) / (y == 1).sum(0))


def make_task(kind, options, y):
    """The loss of the outputs, and what they are in the user's units."""
    weight = class_weights(kind, options.get("class-weights"), y)
    if kind == "classes":
        return lambda out: F.cross_entropy(out, torch.tensor(y), weight=weight), np.asarray
    known = torch.tensor(~np.isnan(y))
    if kind == "multilabel":
        each = torch.nn.BCEWithLogitsLoss(pos_weight=weight, reduction="none")
        return lambda out: each(out, torch.tensor(y).nan_to_num())[known].mean(), np.asarray
    scaler = StandardScaler().fit(y)
    return lambda out: F.mse_loss(out[known], torch.tensor(scaler.transform(y))[known]), scaler.inverse_transform


def record(kind, options, x, y):
    network = Network(options).double()
    for parameter in network.parameters():
        parameter.data = random_values(*parameter.shape)
    loss_of, in_users_units = make_task(kind, options, y)
    score = SCORERS[kind](y, in_users_units(network(x).detach().numpy()))
    if kind == "classes" and "metric" not in options:
        del score["auc"], score["ap"]
    case = {"options": {name: str(value) for name, value in options.items()}, "score": score}
    case |= {"logits": flat(network(x)), "losses": []}
    case["weights"] = {name: flat(p) for name, p in network.named_parameters()}
    case["shapes"] = {name: list(p.shape) for name, p in network.named_parameters()}
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    norms = []
    for _ in range(N_STEPS):
        optimizer.zero_grad()
        loss = loss_of(network(x))
        loss.backward()
        if "clip" in options:
            norms.append(torch.nn.utils.clip_grad_norm_(network.parameters(), options["clip"]))
        case.setdefault("gradients", {name: flat(p.grad) for name, p in network.named_parameters()})
        case["losses"] += flat(loss)
        optimizer.step()
    assert not norms or norms[0] > options["clip"], "nothing was clipped"
    return case


def make_labels():
    rng = np.random.default_rng(0)
    shape = (N_NODES, N_CLASSES)
    missing = np.where(np.arange(N_NODES * N_CLASSES).reshape(shape) % 5 == 1, np.nan, 0)
    return {
        "classes": np.arange(N_NODES) % N_CLASSES,
        "multilabel": (rng.random(shape) < 0.6) + missing,
        "regression": rng.integers(-64, 64, shape) * [1024, 1, 1 / 1024] + [0, 5000, 0] + missing,
    }


def main():
    torch.manual_seed(0)
    x, labels = random_values(N_NODES, N_FEATURES), make_labels()
    shared = {"hidden": HIDDEN, "fanout": "-1,-1,-1", "dropout": 0, "lr": LEARNING_RATE, "weight-decay": WEIGHT_DECAY}
    recording = {
        "recorded_with": f"torch {torch.__version__}, torch_geometric {torch_geometric.__version__}",
        "edges": EDGES,
        "features": flat(x),
        "labels": {kind: listed(y) for kind, y in labels.items()},
        "seeds": SEEDS,
        "cases": [
            {"name": name, "kind": kind} | record(kind, shared | options, x, labels[kind][SEEDS])
            for name, kind, options in CASES
        ],
    }
    Path(__file__).with_name("pyg_values.json").write_text(json.dumps(recording, allow_nan=False) + "\n")


if __name__ == "__main__":
    main()
