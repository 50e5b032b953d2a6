"""What a store holds, whatever the budget: the graph, its numbering, its split, and nothing after a failure."""

import numpy as np
import pytest
from graphs import (
    SPLITS,
    assert_ingests_as,
    ingest,
    least_memory,
    random_graph,
    stored_edges,
    under_user_ids,
    write_npy,
)
from programs import SANITIZED, failure, run, summary

both_ways = pytest.mark.parametrize("flags", [(), ("--undirected",)])


@both_ways
def test_counts_and_contents(tmp_path, flags):
    graph = random_graph()
    report, arrays = assert_ingests_as(graph, write_npy(tmp_path / "in", graph), tmp_path / "store", *flags)
    edges = stored_edges(graph["edges"], flags)
    loops = np.bincount(edges[edges[:, 0] == edges[:, 1], 0], minlength=60)
    np.testing.assert_array_equal(arrays["loops"][arrays["by_id"]], loops)
    assert report["self_loops"] == loops.sum() > 0
    n_distinct = len(np.unique(np.sort(graph["edges"], 1), axis=0))
    assert report["merged_duplicates"] == (400 - n_distinct if flags else 0)
    assert (report["nodes"], report["classes"], report["spilled_bytes"]) == (60, 4, 0)


@both_ways
def test_the_least_memory_spills_and_gives_the_same_store(tmp_path, flags):
    graph = random_graph(nodes=70_000, edges=1_500_000, dim=23)
    source, store = write_npy(tmp_path / "in", graph), tmp_path / "store"
    least = least_memory("gnn-ingest", source, store)
    tight, _ = assert_ingests_as(graph, source, store, "--memory", least, "--threads", 3, *flags)
    assert tight["spilled_bytes"] > graph["features"].nbytes + 2 * tight["edges"]

    write_npy(source, {"edges": np.random.default_rng(1).permutation(graph["edges"]), "train": graph["train"][::-1]})
    roomy = summary("gnn-ingest", source, store, "--force", "--memory", "1G", "--threads", 1, *flags)
    assert roomy["spilled_bytes"] == 0
    assert roomy["fingerprint"] == tight["fingerprint"]


def test_listing_both_directions_gives_the_same_undirected_store(tmp_path):
    graph = random_graph()
    mirrored = graph | {"edges": np.concatenate([graph["edges"][:, ::-1], graph["edges"][:150]])}
    once, _ = ingest(write_npy(tmp_path / "a", graph), tmp_path / "store", "--undirected")
    twice, _ = ingest(write_npy(tmp_path / "b", mirrored), tmp_path / "store", "--undirected")
    assert once["fingerprint"] == twice["fingerprint"]


@both_ways
@pytest.mark.parametrize("edges", [np.zeros((0, 2), int), np.zeros((5, 2), int), np.array([[0, 3]])])
def test_tiny_graphs(tmp_path, flags, edges):
    graph = {"edges": edges, "features": np.ones((edges.max(initial=0) + 1, 1), np.float32)}
    assert_ingests_as(graph, write_npy(tmp_path / "in", graph), tmp_path / "store", *flags)


@both_ways
def test_nodes_are_numbered_by_falling_reach(tmp_path, flags):
    graph = random_graph(nodes=20_000, edges=150_000)
    _, arrays = ingest(write_npy(tmp_path / "in", graph), tmp_path / "store", *flags)
    src, dst = stored_edges(graph["edges"], flags).T
    degrees, reach = np.bincount(dst), np.zeros(20_000)
    reach[graph["train"]] = 1024 / len(graph["train"])
    for fanout in (15, 10, 5):
        reach += np.bincount(src, np.minimum(reach[dst], 1) * np.minimum(1, fanout / degrees[dst]), 20_000)
    in_order = np.minimum(reach[arrays["ids"]], 256)
    assert in_order[0] > 10 * np.median(in_order) > 0
    assert np.all(in_order[1:] <= in_order[:-1] * 1.001 + 1e-5)


def test_what_training_reaches_comes_before_an_unreached_hub(tmp_path):
    edges = np.array([[9, 8], [7, 9]] + [[1, leaf] for leaf in (0, 2, 3, 4)] + [[5, 0]])
    _, arrays = ingest(write_npy(tmp_path / "in", {"edges": edges, "train": np.array([8])}), tmp_path / "store")
    assert arrays["ids"].tolist() == [9, 7, 8, 1, 5, 0, 2, 3, 4, 6]


def test_without_a_split_nodes_are_numbered_by_degree_then_id(tmp_path):
    edges = random_graph()["edges"]
    report, arrays = assert_ingests_as({"edges": edges}, write_npy(tmp_path / "in", {"edges": edges}), tmp_path / "s")
    assert report["nodes"] == edges.max() + 1
    degrees = np.bincount(edges[:, 0], minlength=report["nodes"])
    np.testing.assert_array_equal(arrays["ids"], np.argsort(-degrees, kind="stable"))


def test_a_random_split_is_seeded_exact_and_of_labelled_nodes(tmp_path):
    graph = {name: array for name, array in random_graph(nodes=1000).items() if name not in SPLITS}
    source, store = write_npy(tmp_path / "in", graph), tmp_path / "store"
    assert "split 0.6,0.2,0.2 at random" in run("gnn-ingest", source, store).stderr
    default, again, reseeded, shares = (
        under_user_ids(ingest(source, store, *flags)[1])
        for flags in [(), ("--seed", 0), ("--seed", 1), ("--split", "0.1,0,0.25")]
    )
    assert [len(default[name]) for name in SPLITS] == [480, 160, 160]
    everyone = np.sort(np.concatenate([default[name] for name in SPLITS]))
    np.testing.assert_array_equal(everyone, np.flatnonzero(graph["labels"] >= 0))
    assert all(400 < default[name].mean() < 600 for name in SPLITS)
    assert default["train"].tolist() == again["train"].tolist() != reseeded["train"].tolist()
    assert [len(shares.get(name, ())) for name in SPLITS] == [80, 0, 200]


def test_a_forgotten_undirected_is_noted(tmp_path):
    source = write_npy(tmp_path / "in", {"edges": np.array([[0, 2], [1, 2], [2, 3]]), "train": np.arange(3)})
    assert "2 of 3 training nodes have no in-edges" in run("gnn-ingest", source, tmp_path / "a").stderr
    result = run("gnn-ingest", source, tmp_path / "b", "--undirected")
    assert result.stderr == ""
    assert "6 stored, from 3 listed" in result.stdout


def test_an_existing_store_is_replaced_only_by_force_and_success(tmp_path):
    graph = random_graph()
    source, store = write_npy(tmp_path / "in", graph), tmp_path / "store"
    ingest(source, store)
    before = {path: path.read_bytes() for path in store.iterdir()}
    assert "--force" in failure("gnn-ingest", source, store)
    write_npy(source, {"features": graph["features"] + np.inf})
    assert "features.npy" in failure("gnn-ingest", source, store, "--force")
    assert {path: path.read_bytes() for path in store.iterdir()} == before
    assert sorted(tmp_path.iterdir()) == [source, store]


@pytest.mark.parametrize("spare_mib", [0, 30, 100])
def test_peak_memory_stays_within_the_budget(tmp_path, spare_mib):
    if SANITIZED:
        pytest.skip("the sanitizer has memory of its own")
    args = (
        "gnn-bench",
        "generate",
        "--store",
        tmp_path / "store",
        "--nodes",
        400_000,
        "--edges",
        6_000_000,
        "--dims",
        100,
    )
    budget_mib = int(least_memory(*args)[:-1]) + spare_mib
    report = summary(*args, "--memory", f"{budget_mib}M", "--threads", 8)
    assert report["spilled_bytes"] > 400_000 * 400
    assert report["peak_rss_bytes"] <= (budget_mib - 48) << 20  # The rest is left for pages on their way to the disk.
