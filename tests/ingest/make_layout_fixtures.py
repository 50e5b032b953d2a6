"""Rewrites layout_fixtures/ with the packages that write these layouts: needs numpy, torch, torch_geometric and ogb."""

import shutil
import tempfile
from pathlib import Path

import layout_graphs as g
import numpy as np
import torch
from ogb.io import DatasetSaver
from torch_geometric.data import Data

ROOT = Path(__file__).resolve().parent / "layout_fixtures"


def new(name):
    (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
    return ROOT / name


def save_ogb(name, graph, labels, split):
    with tempfile.TemporaryDirectory() as scratch:
        saver = DatasetSaver(name, "edge_index_dict" in graph, 1, root=f"{scratch}/submission")
        saver.save_graph_list([graph])
        if labels is not None:
            saver.save_target_labels(labels)
        saver.save_split(split, "time")
        shutil.copytree(saver.dataset_dir, new(name))


def write_ogb():
    plain = {"edge_index": g.EDGES.T.copy(), "num_nodes": g.N, "node_feat": g.FEATURES}
    save_ogb("ogbn-plain", plain | {"edge_feat": g.EDGE_FEATURES}, g.FLOAT_LABELS[:, None], g.NODES)
    typed = {
        "edge_index_dict": {relation: edges.T.copy() for relation, edges in g.TYPED_EDGES.items()},
        "num_nodes_dict": g.COUNTS,
        "node_feat_dict": {"paper": g.FEATURES, "author": g.AUTHOR_FEATURES},
        "edge_feat_dict": {g.RELATIONS[1]: g.EDGE_FEATURES},
    }
    split = {name: {"paper": nodes} for name, nodes in g.NODES.items()}
    save_ogb("ogbn-typed", typed, {"paper": g.FLOAT_LABELS[:, None]}, split)
    split = {name: {"edge": edges, "edge_neg": g.SHARED_NEGATIVES[name]} for name, edges in g.HELD_OUT.items()}
    save_ogb("ogbl-plain", plain, None, {"train": {"edge": g.EDGES}} | split)

    # The published link sets have a file for each split, which DatasetSaver no longer writes.
    for name, edges in ({"train": g.EDGES} | g.HELD_OUT).items():
        ends = {"source_node": edges[:, 0].copy(), "target_node": edges[:, 1].copy()}
        negatives = {} if name == "train" else {"target_node_neg": g.OWN_NEGATIVES[name]}
        torch.save(ends | negatives, new(f"citation-split/{name}.pt"))
        shared = split.get(name, {"edge": edges})
        torch.save(shared, new(f"collab-split/{name}.pt"), _use_new_zipfile_serialization=False)


def write_mag240m():
    torch.save(g.COUNTS | {"num_classes": 3}, new("mag240m/meta.pt"))
    test = g.NODES["test"]
    tests = {"test-whole": test, "test-dev": test[:2], "test-challenge": test[2:]}
    torch.save({"train": g.NODES["train"], "valid": g.NODES["valid"]} | tests, new("mag240m/split_dict.pt"))
    np.save(new("mag240m/processed/paper/node_feat.npy"), g.FEATURES.astype(np.float16))
    np.save(new("mag240m/processed/paper/node_label.npy"), np.where(g.mask(test), -1, g.FLOAT_LABELS))
    for relation, edges in g.TYPED_EDGES.items():
        np.save(new(f"mag240m/processed/{'___'.join(relation)}/edge_index.npy"), edges.T.copy())


def write_tensors():
    torch.save(torch.tensor(g.FEATURES > 0), new("tgl/node_features.pt"))
    torch.save(torch.tensor(g.EDGE_FEATURES), new("tgl/edge_features.pt"))
    masks = {f"{name.replace('valid', 'val')}_mask": torch.tensor(g.mask(nodes)) for name, nodes in g.NODES.items()}
    data = Data(torch.tensor(g.FEATURES), torch.tensor(g.EDGES).T, y=torch.tensor(g.LABELS), **masks)
    torch.save(data.to_dict(), new("pyg.pt"))


if __name__ == "__main__":
    shutil.rmtree(ROOT, ignore_errors=True)
    write_ogb()
    write_mag240m()
    write_tensors()
