"""Every loader's batches, in their NumPy form, against brute force on the arrays that the store was made from."""

import re
from collections import Counter
from functools import partial

import numpy as np
import pytest
from loading import edges_of, event_graph, neighbourhood, pairs_of, plain_graph

import gnnstream

Nodes = partial(gnnstream.NeighborLoader, output="numpy")
Links = partial(gnnstream.LinkNeighborLoader, output="numpy")
Subgraphs = partial(gnnstream.SubgraphLoader, output="numpy")
Events = partial(gnnstream.TemporalLoader, output="numpy")


@pytest.fixture(scope="module")
def g(tmp_path_factory):
    return plain_graph(tmp_path_factory.mktemp("plain"))


def cut(values, counts):
    ends = np.cumsum(counts)
    assert ends[-1] == len(values)
    return [values[end - count : end] for count, end in zip(counts, ends, strict=True)]


def seeds_of(loader):
    return [batch["n_id"][: batch["batch_size"]].tolist() for batch in loader]


def test_whole_neighbourhoods_with_their_rows(g):
    seeds = np.random.default_rng(2).permutation(g.n)[:50]
    batches = list(Nodes(g.store, [-1, -1], seeds, batch_size=16))
    assert [batch["batch_size"] for batch in batches] == [16, 16, 16, 2]
    for k, batch in enumerate(batches):
        own, ids = seeds[16 * k : 16 * k + 16], batch["n_id"]
        levels, drawn, _ = neighbourhood(g.edges, own.tolist(), 2)
        assert ids[: len(own)].tolist() == own.tolist() == seeds[batch["input_id"]].tolist()
        assert [set(part) for part in cut(ids.tolist(), batch["num_sampled_nodes"])] == levels
        assert [sorted(part) for part in cut(edges_of(batch), batch["num_sampled_edges"])] == drawn
        assert np.array_equal(batch["x"], g.x[ids]) and np.array_equal(batch["y"], g.y[ids])
        for mask, split in [("train_mask", g.train), ("val_mask", g.valid), ("test_mask", g.test)]:
            assert np.array_equal(batch[mask], np.isin(ids, split))


@pytest.mark.parametrize("sampling", ["uniform", "labor"])
def test_a_node_draws_its_fanout(g, sampling):
    degrees, stored = Counter(g.edges[:, 1].tolist()), set(map(tuple, g.edges.tolist()))
    for batch in Nodes(g.store, [3, 2], "train", batch_size=40, shuffle=True, sampling=sampling):
        levels = cut(batch["n_id"].tolist(), batch["num_sampled_nodes"])
        for fanout, level, edges in zip([3, 2], levels, cut(edges_of(batch), batch["num_sampled_edges"]), strict=False):
            assert len(set(edges)) == len(edges) and set(edges) <= stored
            assert Counter(v for _, v in edges) == Counter({v: min(fanout, degrees[v]) for v in level})


def test_splits_and_masks_come_in_order_of_id(g):
    wanted = sorted(g.valid.tolist())
    for nodes in ["valid", "val", np.isin(np.arange(g.n), wanted)]:
        (batch,) = Nodes(g.store, [], nodes, batch_size=g.n)
        assert batch["n_id"].tolist() == batch["input_id"].tolist() == wanted
    assert seeds_of(Nodes(g.store, [1], batch_size=g.n)) == [list(range(g.n))]
    assert list(Nodes(g.store, [1], [])) == []


@pytest.mark.parametrize("n, size, ranks", [(100, 8, 3), (97, 8, 4), (5, 8, 5), (96, 8, 4), (9, 2, 4)])
def test_ranks_get_disjoint_shares_in_equally_many_batches(g, n, size, ranks):
    make = partial(Nodes, g.store, [1], range(n), batch_size=size, shuffle=True, world_size=ranks)
    shares = [seeds_of(make(rank=rank)) for rank in range(ranks)]
    assert {len(share) for share in shares} == {-(-n // (size * ranks))}
    assert all(1 <= len(batch) <= size for share in shares for batch in share)
    assert sorted(node for share in shares for batch in share for node in batch) == list(range(n))
    full = [batch for rank in range(ranks) for batch in seeds_of(make(rank=rank, drop_last=True))]
    assert [len(set(batch)) for batch in full] == [size] * (n // (size * ranks) * ranks)


def least_memory(make):
    with pytest.raises(gnnstream.BudgetError) as refusal:
        make(memory="1M")
    return re.search(r"--memory (\d+M) works", str(refusal.value))[1]


def same(a, b):
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return np.array_equal(a, b)


@pytest.mark.parametrize("kind", ["nodes", "links", "subgraphs", "events"])
def test_batches_follow_from_the_seed_and_the_epoch_alone(tmp_path, kind):
    if kind == "events":
        store = event_graph(tmp_path, m=30000, undirected=True).store
        make = partial(Events, store, 500, 1, split="test", num_neighbors=[2], temporal_strategy="uniform")
    else:
        big = plain_graph(tmp_path, n=20000, m=150000, width=32, undirected=True)
        make = {
            "nodes": partial(Nodes, big.store, [4, 4], big.train[:300]),
            "links": partial(Links, big.store, [4, 4], big.edges[::500].T, neg_sampling="binary"),
            "subgraphs": partial(Subgraphs, big.store, [3], edge_label_index=big.edges[::1000].T),
        }[kind]
        make = partial(make, batch_size=64, shuffle=True)
    loader = make(threads=1)
    first, second = list(loader), list(loader)
    assert not same(first[0], second[0]) and not same(first[0], next(iter(make(seed=1))))
    least = least_memory(make)
    for options in [{"threads": 3}, {"io": "mmap"}, {"memory": least}, {"memory": least, "io": "pread"}]:
        other = make(**options)
        assert "memory" not in options or other.summary["plan"]["cache_bytes"] < loader.summary["plan"]["cache_bytes"]
        other.set_epoch(1)
        assert all(same(a, b) for a, b in zip(second, other, strict=True))


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_large_batch_from_a_whole_cache_and_from_part_of_one(tmp_path, shuffle):
    big = plain_graph(tmp_path, n=20480, width=260)
    make = partial(Nodes, big.store, [], batch_size=big.n, shuffle=shuffle)
    for memory in [None, f"{int(least_memory(make)[:-1]) + 12}M"]:
        (batch,) = make(memory=memory)
        assert np.array_equal(batch["x"], big.x[batch["n_id"]])


def test_a_batch_far_above_the_others_is_refused_only_past_a_given_budget(tmp_path):
    n = 40000
    np.save(tmp_path / "edges.npy", np.c_[np.arange(n), np.full(n, 5)])
    np.save(tmp_path / "features.npy", np.ones((n, 128), "f4"))
    gnnstream.ingest(tmp_path, tmp_path / "store")
    make = partial(Nodes, tmp_path / "store", [-1], range(500))
    assert max(len(batch["x"]) for batch in make()) == n
    with pytest.raises(gnnstream.BudgetError, match="raise --memory"):
        list(make(memory=least_memory(make)))


@pytest.mark.parametrize("dtype, tolerance", [("f16", 2**-11), ("bf16", 2**-8)])
def test_half_precision(tmp_path, dtype, tolerance):
    half = plain_graph(tmp_path, dtype=dtype)
    (batch,) = Nodes(half.store, [2], "test", batch_size=half.n)
    assert batch["x"].dtype == (np.float16 if dtype == "f16" else np.float32)
    np.testing.assert_allclose(batch["x"], half.x[batch["n_id"]], rtol=tolerance, atol=1e-7)


@pytest.mark.parametrize("name", [lambda node: 7 * node - 20, lambda node: f"né {node}"])
def test_the_users_ids_and_the_edges_values(tmp_path, name):
    e = event_graph(tmp_path, name, step=0.25)
    seeds = [name(5), name(2)]
    (batch,) = Nodes(e.store, [-1], seeds, batch_size=2)
    ids = batch["e_id"]
    assert batch["n_id"][:2].tolist() == seeds and sorted(ids) == np.flatnonzero(np.isin(e.dst, seeds)).tolist()
    assert edges_of(batch) == pairs_of(e.src, e.dst, [ids, ids])
    for field, stored in [("edge_attr", e.msg), ("edge_weight", e.weight), ("edge_time", e.t)]:
        assert np.array_equal(batch[field], stored[ids])
    (weighted,) = Nodes(e.store, [-1], seeds, batch_size=2, weight_attr="edge_weight")
    assert sorted(weighted["e_id"]) == sorted(ids[e.weight[ids] > 0])
    with pytest.raises(gnnstream.RangeError, match=rf"nodes\[1\] is '{name(99)}'"):
        Nodes(e.store, [1], [name(5), name(99)])


@pytest.mark.parametrize("keep_targets", [False, True])
def test_a_batch_of_links_lacks_its_own_edges(g, keep_targets):
    pairs, labels = g.edges[::17], np.arange(len(g.edges[::17])) % 3
    options = dict(batch_size=20, shuffle=True, neg_sampling_ratio=0.5, keep_targets=keep_targets)
    seen = []
    for batch in Links(g.store, [-1, -1], pairs.T, labels, **options):
        own, given = pairs_of(batch["n_id"], batch["n_id"], batch["edge_label_index"]), batch["input_id"]
        n_negatives = (len(given) + 1) // 2
        assert own[: len(given)] == list(map(tuple, pairs[given].tolist())) and len(own) == len(given) + n_negatives
        assert batch["edge_label"].tolist() == (labels[given] + 1).tolist() + [0] * n_negatives
        _, drawn, _ = neighbourhood(g.edges, np.ravel(own).tolist(), 2, () if keep_targets else own)
        assert sorted(edges_of(batch)) == sorted(sum(drawn, []))
        seen += given.tolist()
    assert sorted(seen) == list(range(len(pairs)))


def test_every_edge_as_triplets(g):
    seen, negatives = [], []
    for batch in Links(g.store, [2], batch_size=100, shuffle=True, neg_sampling={"mode": "triplet", "amount": 3}):
        seen += pairs_of(batch["n_id"], batch["n_id"], [batch["src_index"], batch["dst_pos_index"]])
        assert batch["dst_neg_index"].shape == (len(batch["src_index"]), 3)
        negatives += batch["n_id"][batch["dst_neg_index"]].ravel().tolist()
    assert sorted(seen) == list(map(tuple, g.edges.tolist()))
    assert len(set(negatives)) > 0.98 * g.n and max(Counter(negatives).values()) < 30


def test_held_out_pairs_are_never_sampled(tmp_path):
    h = plain_graph(tmp_path, undirected=True, holdout=[0.8, 0.1, 0.1])
    parts = {}
    for split in ["train", "valid", "test"]:
        (batch,) = Links(h.store, [-1], split, batch_size=9999, keep_targets=True)
        parts[split] = set(map(frozenset, pairs_of(batch["n_id"], batch["n_id"], batch["edge_label_index"])))
        assert parts[split] and set(map(frozenset, edges_of(batch))) <= parts["train"]
    assert Counter(pair for part in parts.values() for pair in part) == Counter(set(map(frozenset, h.edges.tolist())))
    assert len(Subgraphs(h.store, [1], edge_label_index="test").dataset) == len(parts["test"])


@pytest.mark.parametrize("of_pairs", [False, True])
def test_a_subgraph_for_each_input(g, of_pairs):
    inputs = {"edge_label_index": g.edges[::50].T, "neg_sampling_ratio": 1} if of_pairs else {"input_nodes": [4, 9, 4]}
    for batch in Subgraphs(g.store, [-1, -1], batch_size=8, **inputs):
        ids, starts, edge_starts = batch["n_id"], batch["ptr"], batch["edge_ptr"]
        roots = batch["edge_label_index"].T if of_pairs else batch["root_index"][:, None]
        assert of_pairs or ids[roots[:, 0]].tolist() == [4, 9, 4]
        assert np.array_equal(batch["batch"], np.repeat(np.arange(len(roots)), np.diff(starts)))
        assert np.array_equal(batch["x"], g.x[ids])
        for k, root in enumerate(roots):
            seeds, index = ids[root].tolist(), batch["edge_index"][:, edge_starts[k] : edge_starts[k + 1]]
            levels, _, induced = neighbourhood(g.edges, seeds, 2, [tuple(seeds)] if of_pairs else ())
            assert root[0] == starts[k] and (batch["batch"][index] == k).all()
            assert sorted(ids[starts[k] : starts[k + 1]]) == sorted(set().union(*levels))
            assert sorted(pairs_of(ids, ids, index)) == induced


def test_two_types_with_a_fanout_for_each_relation(tmp_path):
    e = event_graph(tmp_path, bipartite=True, undirected=True)
    forward, backward = (key for key in next(iter(Nodes(e.store, [1], "dst"))) if isinstance(key, tuple))
    (batch,) = Nodes(e.store, {forward: [-1, 0], backward: [0, -1]}, ("dst", [10, 3]), batch_size=2)
    src, dst, first = batch["src"]["n_id"], batch["dst"]["n_id"], np.flatnonzero(np.isin(e.dst, [10, 3]))
    assert dst[:2].tolist() == [10, 3] and batch["dst"]["batch_size"] == 2
    assert sorted(batch[forward]["e_id"]) == first.tolist()
    ids = batch[backward]["e_id"]
    assert sorted(ids) == np.flatnonzero(np.isin(e.src, e.src[first])).tolist()
    assert pairs_of(dst, src, batch[backward]["edge_index"]) == pairs_of(e.dst, e.src, [ids, ids])
    assert np.array_equal(batch[backward]["edge_attr"], e.msg[ids])

    (batch,) = Links(e.store, [-1], (forward, [e.src[:1], e.dst[:1]]))
    assert pairs_of(batch["src"]["n_id"], batch["dst"]["n_id"], batch[forward]["edge_label_index"]) == [
        (e.src[0], e.dst[0])
    ]
    assert sorted(batch[forward]["e_id"]) == np.flatnonzero((e.dst == e.dst[0]) & (e.src != e.src[0])).tolist()
    assert sorted(batch[backward]["e_id"]) == np.flatnonzero((e.src == e.src[0]) & (e.dst != e.dst[0])).tolist()
    with pytest.raises(gnnstream.UsageError, match="no numbers for the edge type"):
        Nodes(e.store, {forward: [1]}, "dst")
    with pytest.raises(gnnstream.UsageError, match=r"one of src\|dst"):
        Nodes(e.store, [1], [3])


@pytest.mark.parametrize("name, strategy", [(int, "last"), (int, "uniform"), ("n{}".format, "last")])
def test_events_in_order_with_a_strictly_earlier_past(tmp_path, name, strategy):
    e, seen = event_graph(tmp_path, name, bipartite=True, undirected=True), []
    for batch in Events(e.store, 90, 1, num_neighbors=[3, 2], temporal_strategy=strategy):
        ids, past = batch["e_id"], batch["past"]
        seen += ids.tolist()
        for field in ["src", "dst", "t", "msg"]:
            assert batch[field].tolist() == getattr(e, field)[ids].tolist()
        roots = np.concatenate([batch["src"], batch["dst"], batch["neg_dst"]]).tolist()
        assert past["n_id"][: len(roots)].tolist() == roots and batch["n_id"].tolist() == sorted(set(roots))
        assert np.array_equal(past["node_time"], np.r_[np.tile(batch["t"], 3), e.t[past["e_id"]]])
        assert np.array_equal(past["msg"], e.msg[past["e_id"]]) and np.array_equal(past["t"], e.t[past["e_id"]])
        for node in range(sum(past["num_sampled_nodes"][:2])):
            own, other = (e.dst, e.src) if past["node_type"][node] else (e.src, e.dst)
            earlier = np.flatnonzero((own == past["n_id"][node]) & (e.t < past["node_time"][node])).tolist()
            edges, fanout = past["edge_index"][1] == node, 3 if node < len(roots) else 2
            found = past["e_id"][edges].tolist()
            assert set(found) <= set(earlier) and len(found) == min(fanout, len(earlier))
            assert strategy == "uniform" or found == earlier[-fanout:]
            assert past["n_id"][past["edge_index"][0, edges]].tolist() == other[found].tolist()
    assert seen == list(range(400))
    parts = [
        batch["e_id"].tolist() for split in ["train", "val", "test"] for batch in Events(e.store, 400, split=split)
    ]
    assert parts == [seen[:280], seen[280:340], seen[340:]]


def test_a_training_events_negatives_are_trainings_destinations(tmp_path):
    (tmp_path / "events.csv").write_text("".join(f"{i % 3},{100 + i // 10},{i}\n" for i in range(100)))
    gnnstream.ingest(tmp_path / "events.csv", tmp_path / "store", columns="src,dst,time")
    for split, end in [("train", 107), ("test", 110)]:
        (batch,) = Events(tmp_path / "store", 100, 20, split=split)
        assert set(batch["neg_dst"].tolist()) == set(range(100, end))


@pytest.mark.parametrize(
    "make, options, error, text",
    [
        (Nodes, dict(input_nodes=[1, 300]), LookupError, r"nodes\[1\] is '300'"),
        (Nodes, dict(input_nodes=[1, 2, 1]), ValueError, r"nodes\[2\] repeats nodes\[0\]"),
        (Nodes, dict(input_nodes=[1.5]), ValueError, "integers or texts"),
        (Nodes, dict(input_nodes=np.ones(7, bool)), ValueError, "mask has 7 entries"),
        (Nodes, dict(input_nodes="trian"), ValueError, "'trian' is neither"),
        (Nodes, dict(input_nodes=[1, 2, 3], rank=0, world_size=2), ValueError, "drop-last"),
        (Nodes, dict(rank=2, world_size=2), ValueError, "rank"),
        (Nodes, dict(batch_size=0), ValueError, "batch-size"),
        (Nodes, dict(replace=True), ValueError, "replace is not supported"),
        (Nodes, dict(subgraph_type="bidirectional"), ValueError, "subgraph_type"),
        (Nodes, dict(weight_attr="edge_weight"), ValueError, "no edge weights"),
        (Nodes, dict(shufle=True), TypeError, "shufle"),
        (Links, dict(edge_label_index=[[1, 2], [3, -4]]), LookupError, r"dst\[1\] is '-4'"),
        (Links, dict(edge_label_index=np.ones((3, 2), int)), ValueError, "two rows"),
        (Links, dict(edge_label_index=[[1], [2]], edge_label=[1, 0]), ValueError, "for 1 pairs"),
        (Links, dict(edge_label_index="test"), ValueError, "holds out no 'test' pairs"),
        (Links, dict(neg_sampling=("triplet", 0.5)), ValueError, "whole number"),
        (Events, dict(), ValueError, "no times"),
    ],
)
def test_refusals(g, make, options, error, text):
    with pytest.raises(error, match=text):
        make(g.store, num_neighbors=[2], **options)
