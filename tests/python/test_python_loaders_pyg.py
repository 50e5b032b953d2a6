"""The loaders beside PyTorch Geometric's own, which give the same subgraphs when all neighbours are taken."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from loading import edges_of, event_graph, pairs_of, plain_graph
from torch_geometric import loader as pyg
from torch_geometric.data import Batch, Data, HeteroData, TemporalData
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NegativeSampling
from torch_geometric.utils import index_to_mask, k_hop_subgraph

import gnnstream


@pytest.fixture(scope="module")
def g(tmp_path_factory):
    g = plain_graph(tmp_path_factory.mktemp("plain"))
    splits = {"train_mask": g.train, "val_mask": g.valid, "test_mask": g.test}
    masks = {name: index_to_mask(torch.tensor(ids), g.n) for name, ids in splits.items()}
    g.data = Data(torch.tensor(g.x), torch.tensor(g.edges.T.copy()), y=torch.tensor(g.y), **masks)
    return g


@pytest.fixture(scope="module")
def e(tmp_path_factory):
    e = event_graph(tmp_path_factory.mktemp("typed"), int, bipartite=True, undirected=True)
    e.forward, e.backward = next(iter(gnnstream.NeighborLoader(e.store, [1], "dst"))).edge_types
    e.data = HeteroData(src={"num_nodes": 30}, dst={"num_nodes": 20})
    for key, ends in [(e.forward, [e.src, e.dst]), (e.backward, [e.dst, e.src])]:
        e.data[key].edge_index, e.data[key].edge_attr = torch.tensor(np.array(ends)), torch.tensor(e.msg)
    return e


def assert_same_graph(ours, theirs):
    """Nodes of one hop may come in another order. A store of bare edges has no ids for them."""
    assert type(ours) is Data and ours.validate() and set(ours.keys()) == set(theirs.keys()) - {"e_id"}
    assert sorted(edges_of(ours)) == sorted(edges_of(theirs))
    for key in ["n_id", "x", "y", "train_mask", "val_mask", "test_mask"]:
        torch.testing.assert_close(ours[key][ours.n_id.argsort()], theirs[key][theirs.n_id.argsort()], rtol=0, atol=0)
    assert ours.input_id.tolist() == theirs.input_id.tolist()
    assert (ours.num_sampled_nodes, ours.num_sampled_edges) == (theirs.num_sampled_nodes, theirs.num_sampled_edges)


@pytest.mark.parametrize("nodes", ["all", "mask", "ids"])
def test_a_model_cannot_tell_the_node_loaders_apart(g, nodes):
    nodes = {"all": None, "mask": g.data.val_mask, "ids": torch.tensor(g.test)}[nodes]
    options = dict(num_neighbors=[-1, -1], input_nodes=nodes, batch_size=32, num_workers=0, replace=False)
    model = GraphSAGE(6, 8, 2)
    loaders = gnnstream.NeighborLoader(g.store, **options), pyg.NeighborLoader(g.data, **options)
    assert len(loaders[0]) == len(loaders[1]) and len(loaders[0].dataset) == len(loaders[1].dataset)
    for ours, theirs in zip(*loaders, strict=True):
        assert_same_graph(ours.to("cpu"), theirs)
        counts = dict(
            num_sampled_nodes_per_hop=ours.num_sampled_nodes, num_sampled_edges_per_hop=ours.num_sampled_edges
        )
        trimmed = model(ours.x, ours.edge_index, **counts)
        torch.testing.assert_close(trimmed[: ours.batch_size], model(theirs.x, theirs.edge_index)[: theirs.batch_size])


def test_links(g):
    pairs = g.data.edge_index[:, ::20]
    options = dict(edge_label_index=pairs, edge_label=torch.rand(pairs.size(1)), batch_size=16)
    loader = gnnstream.LinkNeighborLoader(g.store, [-1, -1], keep_targets=True, **options)
    for ours, theirs in zip(loader, pyg.LinkNeighborLoader(g.data, [-1, -1], **options), strict=True):
        assert_same_graph(ours, theirs)
        assert torch.equal(ours.n_id[ours.edge_label_index], theirs.n_id[theirs.edge_label_index])
        assert torch.equal(ours.edge_label, theirs.edge_label)


@pytest.mark.parametrize("labels", [None, [0, 1, 2] * 5, [1, 2, 3] * 5])
@pytest.mark.parametrize("negatives", ["binary", {"mode": "binary", "amount": 0.3}])
def test_negatives_are_labelled_alike(g, negatives, labels):
    options = dict(edge_label_index=g.data.edge_index[:, :15], neg_sampling=negatives, batch_size=15)
    (ours,) = gnnstream.LinkNeighborLoader(g.store, [1], edge_label=labels, **options)
    (theirs,) = pyg.LinkNeighborLoader(g.data, [1], edge_label=labels and torch.tensor(labels), **options)
    torch.testing.assert_close(ours.edge_label, theirs.edge_label)
    assert ours.edge_label_index.shape == theirs.edge_label_index.shape


@pytest.mark.parametrize("amount", [1, 3])
def test_triplets_on_two_types(e, amount):
    pairs = e.forward, e.data[e.forward].edge_index[:, :9]
    options = dict(edge_label_index=pairs, neg_sampling=NegativeSampling("triplet", amount), batch_size=9)
    (ours,) = gnnstream.LinkNeighborLoader(e.store, [1], **options)
    (theirs,) = pyg.LinkNeighborLoader(e.data, [1], **options)
    for kind, key in [("src", "src_index"), ("dst", "dst_pos_index")]:
        assert torch.equal(ours[kind].n_id[ours[kind][key]], theirs[kind].n_id[theirs[kind][key]])
    assert ours["dst"].dst_neg_index.shape == theirs["dst"].dst_neg_index.shape


def test_nodes_of_two_types(e):
    options = dict(num_neighbors={e.forward: [-1, 0], e.backward: [0, -1]}, input_nodes="dst", batch_size=3)
    loaders = gnnstream.NeighborLoader(e.store, **options), pyg.NeighborLoader(e.data, **options)
    for ours, theirs in zip(*loaders, strict=True):
        assert type(ours) is HeteroData and ours.validate() and ours.metadata() == theirs.metadata()
        assert ours.num_sampled_nodes_dict == theirs.num_sampled_nodes_dict
        assert ours.num_sampled_edges_dict == theirs.num_sampled_edges_dict
        assert ours["dst"].batch_size == theirs["dst"].batch_size
        for key in ours.edge_types:
            a, b = (
                zip(
                    batch[key].e_id.tolist(),
                    pairs_of(batch[key[0]].n_id, batch[key[2]].n_id, batch[key].edge_index),
                    batch[key].edge_attr.tolist(),
                    strict=True,
                )
                for batch in (ours, theirs)
            )
            assert sorted(a) == sorted(b)


def test_subgraphs_come_apart_like_any_batch(g):
    pairs = g.data.edge_index[:, ::100]
    (batch,) = gnnstream.SubgraphLoader(g.store, [-1, -1], edge_label_index=pairs, batch_size=99, keep_targets=True)
    assert isinstance(batch, Batch) and batch.num_graphs == pairs.size(1)
    for pair, part in zip(pairs.T, batch.to_data_list(), strict=True):
        nodes, edges, _, _ = k_hop_subgraph(pair, 2, g.data.edge_index)
        assert part.validate() and torch.equal(part.n_id[part.edge_label_index[:, 0]], pair)
        assert sorted(part.n_id.tolist()) == nodes.tolist() and torch.equal(part.x, g.data.x[part.n_id])
        assert sorted(edges_of(part)) == sorted(map(tuple, edges.T.tolist()))
    again = Batch.from_data_list(batch.to_data_list())
    assert all(torch.equal(batch[key], value) for key, value in again)


def test_typed_subgraphs_come_apart(e):
    (batch,) = gnnstream.SubgraphLoader(e.store, [-1], ("dst", [4, 2]), batch_size=2)
    for root, part in zip([4, 2], batch.to_data_list(), strict=True):
        assert part.validate() and part["dst"].n_id[part["dst"].root_index].tolist() == [root]
        found = pairs_of(part["src"].n_id, part["dst"].n_id, part[e.forward].edge_index)
        assert sorted(found) == sorted((u, root) for u in e.src[e.dst == root].tolist())


def test_events(e):
    data = TemporalData(**{key: torch.tensor(getattr(e, key)) for key in ["src", "dst", "t", "msg"]})
    loader = gnnstream.TemporalLoader(e.store, batch_size=150, neg_sampling_ratio=0.25, num_neighbors=[2])
    for ours, theirs in zip(loader, pyg.TemporalDataLoader(data, 150, 0.25), strict=True):
        assert type(ours) is TemporalData and ours.to("cpu").num_events == theirs.num_events
        for key in ["src", "dst", "t", "msg"]:
            torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=0)
        assert ours.neg_dst.shape == theirs.neg_dst.shape and set(ours.neg_dst.tolist()) <= set(e.dst.tolist())
        assert torch.equal(ours.n_id, torch.cat([ours.src, ours.dst, ours.neg_dst]).unique())
        assert ours.past.validate() and (ours.past.t < ours.past.node_time[ours.past.edge_index[1]]).all()


@pytest.mark.parametrize("dtype, kind", [("f16", torch.float16), ("bf16", torch.bfloat16)])
def test_half_precision_stays_so(tmp_path, dtype, kind):
    half = plain_graph(tmp_path, dtype=dtype)
    (x, ids), *_ = gnnstream.NeighborLoader(half.store, [2], batch_size=200, transform=lambda b: (b.x, b.n_id))
    torch.testing.assert_close(x, torch.tensor(half.x)[ids].to(kind), rtol=0, atol=0)


def test_text_ids(tmp_path):
    (batch,) = gnnstream.NeighborLoader(event_graph(tmp_path, "n{}".format).store, [2], ["n3"])
    assert batch.to("cpu").validate() and batch.n_id[0] == "n3" and batch.num_nodes == len(batch.n_id)


@pytest.mark.parametrize("typed", [False, True])
def test_subgraphs_come_apart_with_their_text_ids(tmp_path, typed):
    e = event_graph(tmp_path, "n{}".format, bipartite=typed)
    roots = ["n3", "n5", "n1"]
    (batch,) = gnnstream.SubgraphLoader(e.store, [-1], ("dst", roots) if typed else roots, batch_size=3)
    assert isinstance(batch, Batch)
    for root, part in zip(roots, pickle.loads(pickle.dumps(batch)).to("cpu").to_data_list(), strict=True):
        src, dst = (part["src"], part["dst"]) if typed else (part, part)
        assert dst.n_id[0] == root and set(src.n_id) == set(e.src[e.dst == root]) | (set() if typed else {root})


def test_lists_stand_for_tuples_and_numbers_for_flags(e, tmp_path):
    (batch,) = gnnstream.NeighborLoader(e.store, [1], ["dst", torch.tensor([4, 2])], batch_size=2, shuffle=0)
    assert batch["dst"].n_id.tolist() == [4, 2]
    (batch,) = gnnstream.LinkNeighborLoader(e.store, [], [e.forward, torch.tensor([[1], [2]])])
    assert (batch["src"].n_id.tolist(), batch["dst"].n_id.tolist()) == ([1], [2])
    rows = ["n1", "n2", "n3"], ["n4", "n5", "n6"]
    (batch,) = gnnstream.LinkNeighborLoader(event_graph(tmp_path, "n{}".format).store, [], rows, batch_size=3)
    assert batch.n_id[batch.edge_label_index.numpy()].tolist() == list(rows)


def test_an_unseeded_loader_follows_torch(g):
    def epochs(loader, seed):
        torch.manual_seed(seed)
        return [torch.cat([batch.n_id for batch in loader]).tolist() for _ in range(2)]

    make = partial(gnnstream.NeighborLoader, g.store, [2], batch_size=100, shuffle=True)
    loader = make()
    first = epochs(loader, 1)
    assert first[0] != first[1] and first[0] not in epochs(loader, 2)
    assert first == epochs(loader, 1) == epochs(make(), 1)
    assert epochs(make(seed=0), 1) == epochs(make(seed=0), 2)
    assert epochs(make(rank=1, world_size=2), 1) == epochs(make(rank=1, world_size=2), 2)
    loader.set_epoch(0)
    assert epochs(loader, 1) == epochs(make(seed=0), 2)


RANK = """
import sys, torch, torch.distributed as dist, gnnstream
dist.init_process_group("gloo", "file://" + sys.argv[2], world_size=2, rank=int(sys.argv[3]))
torch.manual_seed(dist.get_rank())
for batch in gnnstream.NeighborLoader(sys.argv[1], [1], range(21), batch_size=5, shuffle=True):
    dist.barrier()
    print(*batch.input_id.tolist())
dist.destroy_process_group()
"""


def test_ranks_come_from_torch_distributed(g, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-c", RANK, g.store, tmp_path / "meeting"]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE, text=True) for rank in "01"]
    printed = [rank.communicate(timeout=120)[0] for rank in ranks]
    assert [text.count("\n") for text in printed] == [3, 3]
    assert sorted(map(int, " ".join(printed).split())) == list(range(21))
