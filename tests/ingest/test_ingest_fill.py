"""Types without features get the mean of their neighbours', which NumPy computes too."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import data_set, run, summary
from relations import Store, csr_ends, tight_and_roomy


def write_graph(folder, types, relations):
    """A type is a count or its features, and a relation (src, dst, edges) and perhaps a dict of arrays or entries."""

    def saved(name, value):
        if not isinstance(value, np.ndarray):
            return value
        np.save(folder / f"{name}.npy", value)
        return f"{name}.npy"

    nodes = [{"name": name, "features" if np.ndim(t) else "count": saved(name, t)} for name, t in types.items()]
    entries = []
    for i, (src, dst, edges, *more) in enumerate(relations):
        values = {"edges": edges} | dict(*more)
        entries.append({"name": f"r{i}", "src": src, "dst": dst} | {k: saved(f"{k}{i}", v) for k, v in values.items()})
    (folder / "graph.yml").write_text(json.dumps({"nodes": nodes, "relations": entries}))
    return folder / "graph.yml"


def features(store, name):
    rows = store.types[name]["features"][store.types[name]["by_id"]]
    return (rows.astype("u4") << 16).view("f") if rows.dtype == "u2" else rows


def mean(n_nodes, links, rows):
    """Of (node, neighbour) pairs."""
    nodes, neighbours = np.unique(links, axis=0).T
    sums, present = np.zeros((n_nodes, rows.shape[1])), np.unique(nodes, return_index=True)
    sums[present[0]] = np.add.reduceat(rows[neighbours].astype("d"), present[1])
    return sums / np.maximum(np.bincount(nodes, minlength=n_nodes), 1)[:, None]


def links(rng, n_nodes, n_neighbours, n):
    """With hubs, duplicates and nodes that have none."""
    return (rng.random((n, 2)) ** 3 * [n_nodes, n_neighbours]).astype(int)


@pytest.mark.parametrize(("dtype", "error", "density"), [("f32", 2**-23, 0.01), ("f16", 2**-10, 1), ("bf16", 2**-7, 1)])
def test_a_chain_of_means_is_the_same_at_any_budget(tmp_path, dtype, error, density):
    rng = np.random.default_rng(0)
    papers = rng.random((9000, 301), "f") * (rng.random((9000, 301)) < density)
    writes, edits, employs = links(rng, 8000, 9000, 14_000), links(rng, 8000, 9000, 900), links(rng, 900, 8000, 9000)
    relations = [
        ("lab", "author", employs),
        ("author", "paper", writes),
        ("paper", "author", np.concatenate([edits, writes[:99]])[:, ::-1], {"weights": rng.random(999)}),
    ]
    source = write_graph(tmp_path, {"lab": 900, "author": 8000, "paper": papers}, relations)
    store, roomy = tight_and_roomy(source, tmp_path / "store", "--dtype", dtype, *["--undirected"] * (dtype == "f16"))
    # At the least budget the authors' rows are sorted on the disk, and the labs' are summed in several sweeps.
    assert store.report["spilled_bytes"] - roomy["spilled_bytes"] > (9000 + 12_000) * 301 * 2
    authors = mean(8000, np.concatenate([writes, edits]), features(store, "paper"))
    assert_allclose(features(store, "author"), authors, rtol=error, atol=2**-24)
    assert_allclose(features(store, "lab"), mean(900, employs, features(store, "author")), rtol=error, atol=2**-24)
    lab, author, paper = store.report["types"]
    assert [entry["features_from"] for entry in (lab, author, paper)] == ["author", "paper", None]
    assert (author["feature_dim"], author["nodes_without_features"]) == (301, 8000 - len({*writes[:, 0], *edits[:, 0]}))


def test_only_edges_of_the_graph_without_times_count(tmp_path):
    rng = np.random.default_rng(1)
    items, buys = rng.random((50, 3), "f"), links(rng, 40, 50, 300)
    timed = links(rng, 40, 50, 500), {"times": np.arange(500)}
    relations = [("user", "item", buys), ("user", "item", *timed), ("bot", "item", *timed), ("user", "shop", buys[:9])]
    source = write_graph(tmp_path, {"shop": np.ones((50, 7)), "user": 40, "item": items, "bot": 40}, relations)
    flags = "--holdout", "0.5,0.2,0.3", "--holdout-relation", "r0"
    store = Store(source, tmp_path / "store", *flags)
    graph = np.stack(csr_ends(store.relations["r0"]), 1)
    assert len(graph) < 200
    assert_allclose(features(store, "user"), mean(40, graph, items), rtol=1e-6)
    assert "features" not in store.types["bot"]
    result = run("gnn-ingest", source, tmp_path / "store", "--force")
    assert "type 'bot' gets no features" in result.stderr
    assert "3, the mean of its neighbours of type item" in result.stdout
    assert "40 nodes, features averaged over neighbours of type item" in run("gnn-info", tmp_path / "store").stdout
    assert "features" not in Store(source, tmp_path / "store", "--fill-features", "none").types["user"]


def test_the_largest_values_do_not_overflow_and_an_empty_relation_gives_zeros(tmp_path):
    largest = np.full((3, 1), np.finfo("f").max)
    relations = [("a", "x", np.array([[0, 0], [0, 1], [0, 2]])), ("x", "b", np.zeros((0, 2), int))]
    store = Store(write_graph(tmp_path, {"x": largest, "a": 1, "b": 2}, relations), tmp_path / "store")
    assert_array_equal(features(store, "a"), largest[:1])
    assert_array_equal(features(store, "b"), [[0], [0]])


def test_a_longer_way_to_features_goes_before_an_empty_relation(tmp_path):
    relations = [("b", "x", np.zeros((0, 2), int)), ("a", "x", np.array([[0], [1]])), ("b", "a", np.array([[0], [0]]))]
    store = Store(write_graph(tmp_path, {"x": np.eye(3), "a": 1, "b": 1}, relations), tmp_path / "store")
    assert_array_equal(features(store, "b"), [[0, 1, 0]])


@pytest.mark.parametrize("flags", [[], ["--dtype", "f16"], ["--fill-features", "none"], ["--random-features", 100]])
def test_a_dry_run_counts_the_filled_features(tmp_path, flags):
    rng = np.random.default_rng(2)
    edges, timed = rng.integers(2000, size=(9000, 2)), {"times": np.arange(9)}
    relations = [("a", "x", edges), ("b", "a", edges), ("bot", "x", edges[:9], timed)]
    source = write_graph(tmp_path, {"x": rng.random((2000, 400), "f"), "a": 2000, "b": 2000, "bot": 2000}, relations)
    command = "gnn-ingest", source, tmp_path / "store", *flags
    assert summary(*command, "--dry-run")["disk_bytes"] == pytest.approx(summary(*command)["store_bytes"], rel=0.1)


def test_acm_has_authors_and_subjects_from_its_papers(tmp_path):
    folder = data_set("acm")
    store = Store(folder, tmp_path / "store", "--undirected")
    for name, relation, step in (
        ("author", "author___writes___paper", 1),
        ("subject", "paper___has_subject___subject", -1),
    ):
        edges = np.loadtxt(folder / "raw/relations" / relation / "edge.csv.gz", int, delimiter=",")[:, ::step]
        expected = mean(store.types[name]["nodes"], edges, features(store, "paper"))
        assert_array_equal(features(store, name), expected.astype("f"))
