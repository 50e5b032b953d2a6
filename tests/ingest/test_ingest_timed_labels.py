"""Labels that change with time, and what else a TGL folder may hold."""

import numpy as np
import pytest
from graphs import least_memory, refusal
from layouts import table, write
from numpy.testing import assert_array_equal
from programs import SANITIZED, run, summary
from relations import Store, tight_and_roomy

rng = np.random.default_rng(0)
SRC, DST, TIMES = rng.integers(30, size=200), rng.integers(30, size=200), np.sort(rng.integers(1000, size=200))
EVENTS = table(",src,dst,time,ext_roll", range(200), SRC, DST, TIMES, np.arange(200) // 70)
# Node 31 is in no event. The times are out of order, and have ties.
NODES, WHEN = np.r_[rng.integers(30, size=79), 31], rng.integers(-5, 20, size=80) * 50
CLASSES, ROLLS = rng.integers(5, size=80), rng.integers(3, size=80)


def assert_labels(stored, nodes, times, classes, splits=None):
    order = np.argsort(times, kind="stable")
    assert_array_equal(stored["ids"][stored["timed_nodes"]], nodes[order])
    assert_array_equal(stored["timed_times"], times[order])
    assert_array_equal(stored["timed_labels"], classes[order])
    assert ("timed_splits" in stored) == (splits is not None)
    if splits is not None:
        assert_array_equal(stored["timed_splits"], splits[order])


def test_a_tgl_folder(tmp_path):
    labels = table(",node,time,label,ext_roll", range(80), NODES, WHEN * 1.0, CLASSES, ROLLS)
    source = write(tmp_path / "in", {"edges.csv": EVENTS, "labels.csv": labels})
    assert_labels(Store(source, tmp_path / "store").types["node"], NODES, WHEN, CLASSES, ROLLS)
    files = summary("gnn-ingest", source, tmp_path / "dry", "--dry-run")["files"]
    assert [file["role"] for file in files] == ["edges", "timed-labels"]


@pytest.mark.parametrize("labels", [",node,time,label,ext_roll\n", ",node,time,label\n0,1,2,-1\n", "node,label\n1,2\n"])
def test_a_tgl_folder_with_no_timed_label(tmp_path, labels):
    source = write(tmp_path / "in", {"edges.csv": EVENTS, "labels.csv": labels})
    assert "timed_nodes" not in Store(source, tmp_path / "store").types["node"]


@pytest.mark.parametrize("header", ["", "node,time,label", "user,ts,class"])
@pytest.mark.parametrize("name", [lambda ids: ids, lambda ids: ids * 10**12 + 7, lambda ids: np.char.mod("n%d", ids)])
def test_an_edge_file_with_any_ids(tmp_path, header, name):
    edges = table("src,dst,time", name(SRC), name(DST), TIMES)
    write(tmp_path, {"edges.csv": edges, "labels.csv": table(header, name(NODES), WHEN, CLASSES)})
    flags = ["--timed-labels", tmp_path / "labels.csv"]
    assert_labels(Store(tmp_path / "edges.csv", tmp_path / "store", *flags).types["node"], name(NODES), WHEN, CLASSES)
    types = Store(tmp_path / "edges.csv", tmp_path / "store", *flags, "--bipartite").types
    assert_labels(types["src"], name(NODES), WHEN, CLASSES)
    assert "timed_nodes" not in types["dst"]


def test_columns_by_name_and_rows_without_a_label(tmp_path):
    splits, given = np.array(["train", "valid", "test"])[ROLLS], CLASSES > 1
    classes = np.where(given, CLASSES.astype(str), np.where(CLASSES, "", "-1"))
    labels = table("split,label,note,time,node_id", splits, classes, splits, WHEN, NODES)
    write(tmp_path, {"edges.csv": EVENTS, "labels.csv": labels})
    store = Store(tmp_path / "edges.csv", tmp_path / "store", "--timed-labels", tmp_path / "labels.csv")
    assert_labels(store.types["node"], NODES[given], WHEN[given], CLASSES[given], ROLLS[given])


@pytest.mark.parametrize("of_edges, of_labels", [(1, 100), (100, 10)])
@pytest.mark.parametrize("file", ["labels.csv", "labels.npy"])
def test_events_and_labels_share_the_finer_unit(tmp_path, of_edges, of_labels, file):
    columns = NODES, (WHEN + 1) / of_labels, CLASSES, ROLLS
    labels = {"labels.csv": table("", *columns), "labels.npy": np.stack(columns, axis=1)}
    write(tmp_path, labels | {"edges.csv": table("src,dst,time", SRC, DST, TIMES / of_edges)})
    store = Store(tmp_path / "edges.csv", tmp_path / "store", "--timed-labels", tmp_path / file)
    assert store.relations["edge"]["time_digits"] == 2
    assert_array_equal(store.relations["edge"]["edge_times"], TIMES * 100 // of_edges)
    assert_labels(store.types["node"], NODES, (WHEN + 1) * 100 // of_labels, CLASSES, ROLLS)


def test_more_labels_than_the_budget_holds(tmp_path):
    rows = np.random.default_rng(1).integers([30, 10**5, 9, 3], size=(300_000, 4))
    write(tmp_path, {"edges.csv": EVENTS, "labels.csv": table("", *rows.T)})
    arguments = tmp_path / "edges.csv", tmp_path / "store", "--timed-labels", tmp_path / "labels.csv"
    store, _ = tight_and_roomy(*arguments)
    assert_labels(store.types["node"], *rows.T)
    least = least_memory("gnn-ingest", *arguments, "--force")
    assert SANITIZED or store.report["peak_rss_bytes"] < int(least[:-1]) << 20


@pytest.mark.parametrize(
    "labels, message",
    [
        ("node,time,label\n1,5,0\n2,soon,1\n", "line 3: 'soon' is not a time"),
        ("node,time,label\n1,5,0\n2,6,-2\n", "line 3: -2 is not a class"),
        ("node,time,label\n1,5,0\n2,6,0.5\n", "line 3"),
        ("node,time,label,split\n1,5,0,0\n2,6,1,3\n", "line 3: '3' is not train"),
        ("node,time,label,split\n1,5,0,0\n2,6,1,\n", "line 3: has a label but no split"),
        ("node,time,label\n1,0.5,0\n2,9000000000000000000,1\n", "line 3: this time does not fit"),
        ("node,time,label\n1,5,0\n30,6,1\n", "line 3: node 30 is out of range"),
        ("node,when,label\n1,5,0\n", "has 0 columns of time"),
        ("1,5\n", "has 0 columns of label"),
    ],
)
def test_bad_labels(tmp_path, labels, message):
    write(tmp_path, {"edges.csv": EVENTS, "labels.csv": labels, "x.npy": np.ones((30, 2), "f4")})
    flags = "--timed-labels", tmp_path / "labels.csv", "--features", tmp_path / "x.npy"
    assert f"labels.csv: {message}" in refusal(tmp_path / "edges.csv", *flags)


def test_edges_must_have_times(tmp_path):
    write(tmp_path, {"edges.csv": table("", SRC, DST), "labels.csv": table("", NODES, WHEN, CLASSES)})
    assert "edges have times" in refusal(tmp_path / "edges.csv", "--timed-labels", tmp_path / "labels.csv", status=2)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_tgl_folder_is_undirected_if_its_adjacency_is(tmp_path, reverse):
    source = write(tmp_path / "in", {"edges.csv": EVENTS})
    wanted = summary("gnn-ingest", source, tmp_path / "wanted", *["--undirected"] * reverse)
    assert (wanted["edges"] > len(SRC)) == reverse
    owners = np.r_[SRC, DST] if reverse else SRC
    np.savez(source / "ext_full.npz", indptr=np.bincount(owners).cumsum(), eid=np.argsort(owners) % len(SRC))
    assert ("--undirected is assumed" in run("gnn-ingest", source, tmp_path / "store").stderr) == reverse
    assert summary("gnn-info", tmp_path / "store")["fingerprint"] == wanted["fingerprint"]


def test_a_damaged_adjacency_is_not_taken_for_directed(tmp_path):
    assert "ext_full.npz" in refusal(write(tmp_path / "in", {"edges.csv": EVENTS, "ext_full.npz": "PK"}))
