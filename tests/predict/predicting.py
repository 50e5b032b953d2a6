"""What the tests of gnn-predict share: graphs, runs, and readers of its files that owe nothing to it."""

import csv
import json
import struct
import sys
from pathlib import Path

import numpy as np
from programs import SANITIZED, events, summary

sys.path.append(str(Path(__file__).parent.parent / "train"))
from training import MODELS, simulator

__all__ = ["MODELS", "SANITIZED", "simulator"]

SMALL = ["--hidden", 8, "--fanout", "3,2,2", "--batch-size", 64, "--epochs", 3, "--lr", 0.03]
VARIANTS = [
    *(["--model", model] for model in MODELS),
    *(["--model", model, "--layer-norm", "--residual"] for model in MODELS),
    ["--model", "sage", "--normalize", "--input-dropout", 0.2, "--self-loops", "on", "--activation", "elu"],
    ["--model", "gat", "--self-loops", "off", "--heads", 2, "--normalize"],
]


def variant_name(flags):
    return "".join(map(str, flags[1:]))


def make_graph(n_nodes=300, n_edges=1200, dims=8, classes=4, seed=0):
    """Directed, with a hub, repeated edges, loops, and nodes that nothing points to."""
    rng = np.random.default_rng(seed)
    edges = rng.integers(0, n_nodes - 5, (2, n_edges))
    edges[1, : n_edges // 6] = 7
    edges = np.hstack([edges, edges[:, -9:], [[3, 3, 7, 9, n_nodes - 1], [3, 3, 7, 9, 4]]])
    features = rng.normal(size=(n_nodes, dims)).astype(np.float32)
    labels = (features @ rng.normal(size=(dims, classes))).argmax(1)
    labels[-1] = classes - 1
    train, valid, test = np.array_split(rng.permutation(n_nodes)[: n_nodes * 9 // 10], 3)
    return {"edges": edges, "features": features, "labels": labels, "train": train, "valid": valid, "test": test}


def make_store(folder, graph, *flags, name="store"):
    np.savez(folder / f"{name}.npz", **graph)
    summary("gnn-ingest", folder / f"{name}.npz", folder / name, *flags)
    (folder / f"{name}.npz").unlink()
    return folder / name


def make_run(store, run, *flags):
    """Returns the trainer's summary."""
    return summary("gnn-train", store, "--out", run, "--devices", "cpu", "--force", *SMALL, *flags)


def predict(run, out, *flags, **options):
    return events("gnn-predict", run, "--out", out, "--force", "--devices", "cpu", *flags, **options)


def predict_array(run, *flags, **options):
    predict(run, run / "out.npy", *flags, **options)
    return np.load(run / "out.npy")


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, strict=True))


def predict_table(run, *flags, **options):
    """The header, and the rows."""
    predict(run, run / "out.csv", *flags, **options)
    header, *rows = read_csv(run / "out.csv")
    assert all(len(row) == len(header) for row in rows)
    return header, rows


def read_weights(path):
    """The tensors, and the run's options."""
    data = path.read_bytes()
    start = 8 + struct.unpack("<Q", data[:8])[0]
    header = json.loads(data[8:start])
    about = json.loads(header.pop("__metadata__")["gnnstream"])
    tensors = {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in header.items()
    }
    return tensors, about["options"]
