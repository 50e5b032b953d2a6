"""Stores from NumPy's arrays and Python's lists are those from files."""

import csv
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from small_graph import TEXTS, E, N, graph

import gnnstream
from gnnstream import _arrays

G = graph()


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.repeat(a[::-1], 2, axis=-1)[::-1][..., ::2],
        np.ndarray.tolist,
    ],
)
def test_arrays_in_any_layout(build, form, monkeypatch):
    monkeypatch.setattr(_arrays, "BLOCK_CELLS", 64)
    expected = build.from_files(edges=G.edges, x=G.x, y=G.y, edge_attr=G.attr, **G.masks)
    files = dict(features=G.x, labels=G.y, edge_features=G.attr, **G.masks)
    assert build(form(G.edges), **{name: form(array) for name, array in files.items()}) == expected
    assert build(form(G.edges.T), **files) == expected


def test_a_dict_with_the_keys_of_data(build):
    arrays = dict(edge_index=G.edges, x=G.x, y=G.y, edge_weight=G.weight, edge_time=G.time, val_mask=G.masks["valid"])
    arrays["train_mask"] = G.masks["train"]
    assert build(arrays) == build.from_files(**arrays)
    build(dict(edge_index=G.edges, num_nodes=1000))
    assert build.summary["nodes"] == 1000


def test_masked_labels_are_missing(build):
    missing = G.y == 2
    ours = build(G.edges, labels=np.ma.array(G.y, mask=missing))
    assert ours == build(G.edges, labels=np.where(missing, -1, G.y))


def test_held_out_edges(build, tmp_path):
    np.save(tmp_path / "held.npy", G.edges[:, :9])
    assert build(G.edges, test_edges=G.edges[:, :9]) == build(G.edges, test_edges=tmp_path / "held.npy")


def test_a_mapped_array_is_not_loaded(build, tmp_path, monkeypatch):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f4", (N, 20000))
    x[:] = np.arange(20000)
    expected = build(G.edges, features=tmp_path / "x.npy")
    monkeypatch.setattr(_arrays, "BLOCK_CELLS", 1 << 15)
    tracemalloc.start()
    assert build(G.edges, features=x[::-1]) == expected
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    tracemalloc.stop()

    private = np.load(tmp_path / "x.npy", mmap_mode="c")
    private[30, 30] = -1
    assert build(G.edges, features=private) == build(G.edges, features=np.array(private)) != expected
    monkeypatch.setattr(_arrays, "dense_blocks", None)  # All of a file is not even copied.
    np.save(tmp_path / "edges.npy", G.edges)
    assert build(tmp_path / "edges.npy", features=x) == expected
    assert (tmp_path / "x.npy").exists()


@pytest.mark.parametrize("ids", [TEXTS, ["007", "08", "1"]])
def test_texts_arrive_unchanged(build, ids):
    pairs = list(zip(ids, ids[1:] + ids[:1], strict=True))
    assert build(pairs) == build(np.array(pairs).T) == build(np.array(pairs, dtype=object))
    assert build.summary["nodes"] == len(ids) and build.summary["text_ids"]
    for id_ in ids:
        assert gnnstream.info(build.store, node=id_)["node"]["id"] == id_


def test_two_by_two_is_refused_unless_it_is_clear(build):
    with pytest.raises(gnnstream.InputError, match="source: a 2 x 2 array"):
        build(np.array([[0, 0], [1, 2]]))
    assert build([(0, 1), (0, 2)]) == build(dict(edge_index=np.array([[0, 0], [1, 2]])))


@pytest.mark.parametrize(
    "options, words",
    [
        (dict(features=np.where(G.x == G.x[7, 2], np.inf, G.x)), "features: .*7"),
        (dict(features=G.x[:10]), "source"),
        (dict(features=G.x.astype(complex)), "features: "),
        (dict(features=np.zeros((N, 2, 2))), "features: .*dimensions"),
        (dict(features=[[1, 2], [3]]), "features: "),
        (dict(labels=5), "labels: expected a path"),
        (dict(labels=G.y, train=[1, 2, 999]), "train: .*999"),
        (dict(edge_features=G.attr[: E - 1]), "edge_features"),
        (dict(test_edges=[("a\nb", "c"), ("d", "e"), ("f", "")]), "test_edges: row 2"),
    ],
)
def test_errors_name_the_argument(build, options, words):
    with pytest.raises(gnnstream.Error, match=words) as caught:
        build(G.edges, **options)
    assert ".gnnstream" not in str(caught.value)


def test_ctrl_c_leaves_nothing(build, tmp_path, monkeypatch):
    def interrupted(array):
        yield array[:1]
        raise KeyboardInterrupt

    monkeypatch.setattr(_arrays, "dense_blocks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(G.edges)
    assert not os.listdir(tmp_path)


def test_a_dry_run_names_the_arguments(tmp_path):
    (tmp_path / "a [1]: b*").mkdir()
    plan = gnnstream.ingest(G.edges, tmp_path / "a [1]: b*" / "store", features=G.x, dry_run=True)
    assert [file["path"] for file in plan["files"]] == ["source", "features"]


def test_only_numpy_is_imported(tmp_path):
    script = """
import sys, gnnstream
gnnstream.ingest([("a", "b")], sys.argv[1])
assert not {"torch", "pandas", "pyarrow", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "store"], check=True)


def test_predict_takes_nodes_and_pairs(build, tmp_path):
    def predict(run, **options):
        gnnstream.predict(tmp_path / run, tmp_path / "out.csv", force=True, **options)
        with open(tmp_path / "out.csv", newline="") as file:
            return [[cell.removeprefix("'") for cell in row] for row in csv.reader(file)][1:]

    build(G.edges, random_features=4, labels=G.y)
    gnnstream.train(build.store, tmp_path / "nodes", epochs=1, hidden=8)
    everything = predict("nodes", exact=True)
    assert [row[:2] for row in predict("nodes", nodes=[9, 3, 9], exact=True)] == [everything[i][:2] for i in (9, 3, 9)]
    with pytest.raises(gnnstream.Error, match="^nodes: .*999"):
        predict("nodes", nodes=np.array([1, 999]))

    ids = np.array(TEXTS + [f"n{i}" for i in range(N)])
    build(ids[G.edges], random_features=4, holdout=(0.8, 0.1, 0.1))
    gnnstream.train(build.store, tmp_path / "links", epochs=1, hidden=8, task="link")
    pairs = list(zip(TEXTS, TEXTS[::-1], strict=True))
    assert [tuple(row[:2]) for row in predict("links", pairs=pairs)] == pairs
    assert [row[0] for row in predict("links", nodes=TEXTS, embeddings=True)] == TEXTS
    assert not list(tmp_path.glob(".*"))
