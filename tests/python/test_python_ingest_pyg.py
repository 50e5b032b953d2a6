"""Stores from tensors and PyTorch Geometric's graphs are those from files."""

import numpy as np
import pytest
import torch
from small_graph import E, N, graph
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, TemporalData

import gnnstream
from gnnstream import _arrays

G = graph()
T = torch.from_numpy
MASKS = dict(train_mask=G.masks["train"], val_mask=G.masks["valid"], test_mask=G.masks["test"])


def data(**arrays):
    return Data(**{name: T(array) for name, array in arrays.items()})


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.requires_grad_() * 1,
        lambda x: x.T.contiguous().T,
        torch.nn.Parameter,
        torch.Tensor.bfloat16,
        torch.Tensor.half,
        torch.Tensor.double,
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        lambda x: x.to_sparse(1),
        lambda x: x.bfloat16().to_sparse(),
        lambda x: x.to(torch.float8_e4m3fn),
    ],
)
def test_tensors(build, form, monkeypatch):
    monkeypatch.setattr(_arrays, "BLOCK_CELLS", 64)
    x = form(T(G.attr[:N].copy()).relu())
    expected = build.from_files(edges=G.edges, x=x.detach().to_dense().float().numpy())
    assert build(T(G.edges), features=x) == build(Data(x, EdgeIndex(T(G.edges)))) == expected


def test_data(build, caplog):
    arrays = dict(edge_index=G.edges, x=G.x, y=G.y[:, None], edge_attr=G.attr, edge_weight=G.weight, **MASKS)
    assert build(data(**arrays, time=G.time, pos=G.x)) == build.from_files(**arrays, edge_time=G.time)
    assert "source: left out: pos" in caplog.text
    assert build(data(**arrays, time=G.y), undirected=True) == build.from_files(dict(undirected=True), **arrays)
    assert "source: left out: time" in caplog.text


def test_options_replace_attributes(build):
    arrays = dict(edge_index=G.edges, x=G.x, y=G.y, **MASKS)
    for options in dict(split=(0.5, 0.2, 0.1)), dict(features=G.attr[:N], train=[0, 3]), dict(labels=G.y % 2):
        assert build(data(**arrays), **options) == build.from_files(options, **arrays)


def test_isolated_nodes_stay(build):
    build(Data(edge_index=T(G.edges), num_nodes=100))
    assert build.summary["nodes"] == 100


def test_one_of_several_masks(build):
    masks = {name: np.stack([np.roll(mask, i) for i in range(3)], 1) for name, mask in MASKS.items()}
    graph_ = data(edge_index=G.edges, y=G.y, x=G.x, **{name: mask.astype("u1") for name, mask in masks.items()})
    assert build(graph_, split=2) == build.from_files(dict(split=2), edge_index=G.edges, y=G.y, x=G.x, **masks)
    with pytest.raises(gnnstream.UsageError, match="source.train_mask holds 3 splits"):
        build(graph_)


def test_adjacency_matrices(build):
    edges = np.unique(G.edges, axis=1)
    ones = torch.sparse_coo_tensor(edges, torch.ones(edges.shape[1]), (N, N))
    expected = build.from_files(edges=edges, num_nodes=N)
    assert build(ones) == build(Data(adj_t=ones.t().to_sparse_csr(), num_nodes=N)) == expected
    weights = G.weight[: edges.shape[1]]
    expected = build.from_files(edges=edges, num_nodes=N, edge_weight=weights)
    assert build(torch.sparse_coo_tensor(edges, weights, (N, N))) == expected
    sparse = pytest.importorskip("scipy.sparse")
    assert build(sparse.coo_matrix((weights, edges), (N, N))) == expected


def test_hetero_data(build, tmp_path):
    typed = HeteroData()
    typed["no: #1 é"].num_nodes = 70
    typed["paper"].update(dict(x=T(G.x), y=T(G.y), **{name: T(mask) for name, mask in MASKS.items()}))
    typed["no: #1 é", "writes", "paper"].update(dict(edge_index=T(G.edges), edge_weight=T(G.weight)))
    typed["paper", "cites", "paper"].update(dict(edge_index=T(G.edges[:, :2]), time=T(G.time[:2])))
    np.savez(tmp_path / "a.npz", e=G.edges, two=G.edges[:, :2], x=G.x, y=G.y, w=G.weight, t=G.time[:2], **G.masks)
    (tmp_path / "a.yml").write_text("""
nodes:
  - {name: "no: #1 é", count: 70}
  - {name: paper, count: 60, features: "a.npz:x", labels: "a.npz:y",
     train: "a.npz:train", valid: "a.npz:valid", test: "a.npz:test"}
relations:
  - {name: writes, src: "no: #1 é", dst: paper, edges: "a.npz:e", weights: "a.npz:w"}
  - {name: cites, src: paper, dst: paper, edges: "a.npz:two", times: "a.npz:t"}
""")
    assert build(typed, undirected=True) == build(tmp_path / "a.yml", undirected=True)
    typed["paper"].y = T(G.y[:-1])
    with pytest.raises(gnnstream.InputError, match=r"source\['paper'\]\.y"):
        build(typed)


@pytest.mark.parametrize("n", [E, 2, 3])
@pytest.mark.parametrize("bipartite", [False, True])
def test_temporal_data(build, tmp_path, n, bipartite):
    (src, dst), time, y = G.edges[:, :n], G.time[:n], G.time[:n] % 2
    np.savetxt(tmp_path / "events.csv", np.stack([src, dst, time, y], 1), "%d", ",")
    by_row = {} if bipartite else dict(features=G.x)
    options = dict(bipartite=bipartite, **by_row)
    expected = build(tmp_path / "events.csv", columns="src,dst,time,label", edge_features=G.attr[:n], **options)
    assert build(TemporalData(T(src), T(dst), T(time), T(G.attr[:n]), y=T(y).float()), **options) == expected


@pytest.mark.parametrize(
    "source, words",
    [
        (data(x=G.x), "source: has no edge_index"),
        (data(x=G.x[:9], edge_index=G.edges), "source.edge_index: "),
        (data(x=G.x, edge_index=G.edges[:, :N], time=G.y), "source.time: may be"),
        (data(x=G.x, edge_index=G.edges, y=G.y, train_mask=G.y), "source.train_mask: a mask"),
        (torch.zeros(2, 5, dtype=torch.int64, device="meta"), "source: "),
    ],
)
def test_errors_name_the_attribute(build, source, words):
    with pytest.raises(gnnstream.InputError, match=words):
        build(source)
