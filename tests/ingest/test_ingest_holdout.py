"""--holdout, and what holding an edge out keeps from the graph."""

import json

import numpy as np
import pytest
from graphs import refusal
from numpy.testing import assert_array_equal
from relations import Store, assert_events, csr_pairs, tight_and_roomy, write_csv

HOLDOUT = ("--holdout", "0.7,0.1,0.2")


def listed(n=6000, nodes=400):
    """With duplicates, reverses and self-loops."""
    edges = np.random.default_rng(0).integers(nodes, size=(n, 2))
    return np.concatenate([edges, edges[: n // 4], edges[n // 8 : n // 2, ::-1]])


def write_edges(path, edges, **values):
    return write_csv(path, {"src": edges[:, 0], "dst": edges[:, 1], **values})


def pairs_of(edges):
    return [tuple(pair) for pair in edges.tolist()]


def held_out(stored, split):
    pairs = stored[f"{split}_edges"]
    return pairs_of(np.stack([stored["src_ids"][pairs[:, 0]], stored["dst_ids"][pairs[:, 1]]], 1))


def only(store):
    return next(iter(store.relations.values()))


def turned(pairs):
    return [pair[::-1] for pair in pairs]


def schema(folder, relations):
    types = dict.fromkeys(end for _, src, dst in relations for end in (src, dst))
    entries = [{"name": name, "src": src, "dst": dst, "edges": f"{name}.csv"} for name, src, dst in relations]
    (folder / "graph.yml").write_text(json.dumps({"nodes": [{"name": name} for name in types], "relations": entries}))
    return folder / "graph.yml"


@pytest.mark.parametrize("flags", [(), ("--undirected",), ("--bipartite", "--undirected")])
def test_each_pair_is_in_one_part_at_any_budget(tmp_path, flags):
    edges = listed(150_000, 3000)
    np.save(tmp_path / "edges.npy", edges)
    store, _ = tight_and_roomy(tmp_path / "edges.npy", tmp_path / "store", *HOLDOUT, *flags)
    assert store.report["spilled_bytes"] > 500_000
    stored, one_type, pairs = only(store), "--bipartite" not in flags, pairs_of(edges)
    valid, test = held_out(stored, "valid"), held_out(stored, "test")
    unordered = frozenset if one_type else tuple
    held = set(map(unordered, valid + test))
    assert len(held) == len(valid) + len(test)
    assert held <= set(map(unordered, pairs))
    n_distinct = len(set(map(unordered, pairs)))
    assert (len(valid) / n_distinct, len(test) / n_distinct) == pytest.approx((0.1, 0.2), abs=0.005)
    assert any(src == dst for src, dst in test) != one_type
    assert np.mean([src < dst for src, dst in test]) == pytest.approx(0.5, abs=0.02)
    kept = [pair for pair in pairs if unordered(pair) not in held]
    assert store.report["withheld_edges"] == len(pairs) - len(kept)
    if not flags:
        assert set(valid + test) <= set(pairs)
    else:
        kept = set(kept + turned(kept) * one_type)
    assert csr_pairs(stored) == sorted(kept)
    if not one_type:
        assert csr_pairs(list(store.relations.values())[1]) == sorted(turned(kept))


def test_the_seed_decides_and_the_order_of_rows_does_not(tmp_path):
    def fingerprint(edges, seed):
        flags = (*HOLDOUT, "--undirected", "--seed", seed)
        return Store(write_edges(tmp_path / "e.csv", edges), tmp_path / "store", *flags).report["fingerprint"]

    assert fingerprint(listed(), 1) == fingerprint(listed()[::-1, ::-1], 1) != fingerprint(listed(), 2)


@pytest.mark.parametrize("weighted", [False, True])
def test_held_out_edges_leave_no_trace_but_their_nodes(tmp_path, weighted):
    """The store is that of the other edges alone, whether the pairs are drawn or come from files."""
    edges = np.concatenate([listed(40_000, 2000), np.arange(2000, 2100).reshape(-1, 2)])
    values = {"weight": np.arange(len(edges)) / 4} if weighted else {}
    np.save(tmp_path / "x.npy", np.ones((2100, 1)))
    flags = ("--features", tmp_path / "x.npy", "--undirected")
    source = write_edges(tmp_path / "all.csv", edges, **values)
    drawn, _ = tight_and_roomy(source, tmp_path / "store", *flags, *HOLDOUT)
    valid, test = held_out(only(drawn), "valid"), held_out(only(drawn), "test")
    held = set(map(frozenset, valid + test))
    kept = np.array([frozenset(pair) not in held for pair in pairs_of(edges)])
    assert drawn.report["isolated_nodes"] == 2 * sum(~kept[-50:]) > 0
    rest = write_edges(tmp_path / "rest.csv", edges[kept], **{name: value[kept] for name, value in values.items()})
    alone = Store(rest, tmp_path / "store", *flags)
    assert only(drawn).keys() - only(alone).keys() == {"valid_edges", "test_edges"}
    for name, value in only(alone).items():
        assert_array_equal(only(drawn)[name], value, name)
    for name, pairs in {"valid": valid, "test": test}.items():
        flags += (f"--{name}-edges", write_edges(tmp_path / f"{name}.csv", np.array(pairs)))
    assert Store(source, tmp_path / "store", *flags).report["fingerprint"] == drawn.report["fingerprint"]


def test_timed_edges_are_cut_in_time_and_not_within_a_tie(tmp_path):
    edges, times = listed(800)[:1000], np.random.default_rng(1).permutation(1000) // 30
    store = Store(write_edges(tmp_path / "e.csv", edges, time=times), tmp_path / "store", *HOLDOUT)
    split = np.searchsorted([720, 810], 30 * times, "right")
    assert_events(store, only(store)["name"], {"src": edges[:, 0], "dst": edges[:, 1], "time": times, "split": split})


@pytest.mark.parametrize("item", ["item", "user"])
@pytest.mark.parametrize("given", [False, True])
def test_a_transposed_relation_loses_the_pairs_and_another_does_not(tmp_path, item, given):
    buys = listed(3000)[:3000]
    shown = np.concatenate([buys[:300, ::-1], listed(9000)[3000:9000]])
    write_edges(tmp_path / "buys.csv", buys[500 * given :])
    write_edges(tmp_path / "bought_by.csv", buys[::-1, ::-1], weight=np.ones(3000))
    write_edges(tmp_path / "shown_to.csv", shown)
    source = schema(tmp_path, [("bought_by", item, "user"), ("buys", "user", item), ("shown_to", item, "user")])
    flags = ("--test-edges", write_edges(tmp_path / "test.csv", buys[:500])) if given else HOLDOUT
    relations = Store(source, tmp_path / "store", *flags, "--holdout-relation", "buys").relations
    graph = csr_pairs(relations["buys"])
    assert set(held_out(relations["buys"], "test")).isdisjoint(graph)
    assert csr_pairs(relations["bought_by"]) == sorted(turned(graph))
    assert csr_pairs(relations["shown_to"]) == sorted(pairs_of(shown))


def test_unclear_requests_are_refused(tmp_path):
    edges = write_edges(tmp_path / "r.csv", listed(40))
    for shares in ("0.8,0.2", "0.5,0.1,0.1", "0.9,0.1,0.1", "1,0,0", "0,0.5,0.5", "nan,0,1", "a"):
        assert "three shares that add up to 1" in refusal(edges, "--holdout", shares, status=2)
    assert "excludes --valid-edges" in refusal(edges, *HOLDOUT, "--test-edges", edges, status=2)
    assert "needs --holdout" in refusal(edges, "--holdout-relation", "r", status=2)
    split = write_edges(tmp_path / "split.csv", listed(40)[:40], split=["train"] * 40)
    assert "has a column of splits" in refusal(split, *HOLDOUT, status=2)
    source = schema(tmp_path, [("r", "a", "b"), ("r", "a", "c")])
    assert "--holdout-relation: a:r:b, a:r:c" in refusal(source, *HOLDOUT, status=2)
    assert "several relations named 'r'" in refusal(source, *HOLDOUT, "--holdout-relation", "r", status=2)
    assert "no relation named 's'" in refusal(source, *HOLDOUT, "--holdout-relation", "s", status=2)
    report = Store(source, tmp_path / "store", *HOLDOUT, "--holdout-relation", "a:r:c").report
    assert [entry["test_edges"] > 0 for entry in report["relations"]] == [False, True]
