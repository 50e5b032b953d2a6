"""The examples learn, and GraphSAGE learns as well on our loader as on PyG's own."""

import runpy
import statistics
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch_geometric.loader
from programs import DATA, SOURCE
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import gnnstream


def read_cora():
    def table(name):
        return np.loadtxt(DATA / "cora" / f"{name}.csv.gz", delimiter=",", dtype="f4" if "feat" in name else "i8")

    splits = [table(f"split/public/{name}") for name in ("train", "test")]
    return table("raw/edge").T, table("raw/node-feat"), table("raw/node-label"), splits


def make_circles(n=1500):
    """Nodes know their own circle of 15 and share its class, which their features only hint at."""
    rng = np.random.default_rng(0)
    src = rng.integers(n, size=3 * n)
    labels, order = np.arange(n) // 15 % 5, rng.permutation(n)
    features = (np.eye(5)[labels] + rng.normal(size=(n, 5))).astype("f4")
    return np.stack([src, src // 15 * 15 + rng.integers(15, size=3 * n)]), features, labels, [order[:300], order[300:]]


@pytest.fixture(scope="module")
def data():
    torch.set_num_threads(1)
    edges, x, y, splits = read_cora() if (DATA / "cora").exists() else make_circles()
    train, test = (torch.from_numpy(np.isin(np.arange(len(y)), nodes)) for nodes in splits)
    edge_index = to_undirected(torch.from_numpy(edges))
    return Data(torch.from_numpy(x), edge_index, y=torch.from_numpy(y), train_mask=train, test_mask=test)


def last_number(script, store, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return float(subprocess.check_output([sys.executable, SOURCE / "examples" / script, store], text=True).split()[-1])


def test_graphsage_keeps_its_accuracy_when_only_the_loader_changes(data, tmp_path, monkeypatch):
    example = runpy.run_path(str(SOURCE / "examples" / "graphsage.py"))
    gnnstream.ingest(data, tmp_path / "store")

    def score(loader, graph, seed):
        torch.manual_seed(seed)
        train = loader(graph, [10, 10], input_nodes=data.train_mask, batch_size=64, shuffle=True)
        model = example["fit"](train, int(data.y.max()) + 1, 15)
        return example["accuracy"](model, loader(graph, [10, 10], input_nodes=data.test_mask, batch_size=512))

    before = statistics.mean(score(torch_geometric.loader.NeighborLoader, data, seed) for seed in range(5))
    after = statistics.mean(score(gnnstream.NeighborLoader, tmp_path / "store", seed) for seed in range(5))
    print(f"PyG's loader {before:.4f}, ours {after:.4f}")
    assert after > before - 0.015 > 0.7
    assert last_number("graphsage.py", tmp_path / "store", monkeypatch) > 0.7


def test_seal_finds_held_out_links(data, tmp_path, monkeypatch):
    gnnstream.ingest(data, tmp_path / "store", undirected=True, holdout=[0.85, 0.05, 0.10])
    assert last_number("seal.py", tmp_path / "store", monkeypatch) > 0.75
