"""The scores of a Wide & Deep run, against NumPy."""

import gzip
import shutil

import numpy as np
import pytest
from clicks import categories_of, logits_of, make_rows, make_store, read_model, write_rows
from predicting import make_graph, make_run, predict_array, predict_table, simulator
from predicting import make_store as make_graph_store
from programs import failure, summary

ROWS = make_rows(1000, sizes=(300, 400, 500))
_, NEW_NUMBERS, NEW_VALUES = make_rows(333, sizes=(600, 400, 9000), seed=1)
FLAGS = ["--devices", "cpu", "--hidden", 8, "--embedding-dim", 4, "--batch-size", 64, "--epochs", 8, "--lr", 0.1]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clicks")
    last = summary("gnn-train", make_store(folder, ROWS, "--min-count", 2), "--out", folder / "run", *FLAGS)
    assert last["best_step"] < last["steps"]
    write_rows(folder / "new.csv", None, NEW_NUMBERS, NEW_VALUES)
    return folder / "run"


def expected(run, numbers, values, name="weights"):
    """A value that the store lacks has its field's row."""
    known = [
        dict(zip(*pair, strict=True)) for pair in zip(ROWS[2].T, categories_of(run.parent / "store", 3).T, strict=True)
    ]
    categories = np.array([[known[f].get(value, f) for f, value in enumerate(row)] for row in values])
    assert (categories < 3).any() and (categories >= 3).any()
    return logits_of(read_model(run, 4, name), numbers, categories)


@pytest.mark.parametrize(
    "flags", [[], ["--host-cache", "5%", "--batch-size", 7], ["--devices", "cpu,cpu"], ["--devices", "cuda:0,cuda:1"]]
)
def test_new_rows(run, flags):
    env = simulator("random", checked=True, devices=2) if "cuda" in str(flags) else None
    header, rows = predict_table(run, "--rows", run.parent / "new.csv", *flags, env=env)
    assert header == ["id", "score"] and [int(row[0]) for row in rows] == list(range(333))
    logits = expected(run, NEW_NUMBERS, NEW_VALUES)
    np.testing.assert_allclose([float(row[1]) for row in rows], 1 / (1 + np.exp(-logits)), atol=1e-5)
    assert not list(run.glob(".gnn-predict*"))


def test_one_packed_row_of_unseen_values(run, tmp_path):
    plain = write_rows(tmp_path / "one.csv", None, NEW_NUMBERS[:1], np.array([["x", "y", "z"]]))
    (tmp_path / "one.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    logits = logits_of(read_model(run, 4, "weights"), NEW_NUMBERS[:1], np.array([[0, 1, 2]]))
    np.testing.assert_allclose(predict_array(run, "--rows", tmp_path / "one.csv.gz", "--logits"), [logits], atol=1e-5)


def test_the_store_of_the_run(run, tmp_path):
    _, numbers, values = ROWS
    best, last = (expected(run, numbers, values, name)[:, None] for name in ("weights", "checkpoint"))
    np.testing.assert_allclose(predict_array(run, "--logits"), best, atol=1e-4)
    np.testing.assert_allclose(predict_array(run, "--logits", "--last", "--split", "test"), last[900:], atol=1e-4)
    (tmp_path / "ids.txt").write_text("17\n3\n17\n")
    listed = predict_array(run, "--logits", "--nodes", tmp_path / "ids.txt")
    np.testing.assert_allclose(listed, best[[17, 3, 17]], atol=1e-4)


def test_a_store_made_like_the_run_s(run, tmp_path):
    summary("gnn-ingest", run.parent / "new.csv", tmp_path / "new", "--like", run.parent / "store")
    scores = predict_array(run, "--rows", run.parent / "new.csv")
    assert np.array_equal(predict_array(run, "--store", tmp_path / "new"), scores)
    moved = shutil.copytree(run.parent / "store", tmp_path / "moved")
    assert np.array_equal(predict_array(run, "--store", moved, "--rows", run.parent / "new.csv"), scores)
    assert "no labelled training" in failure("gnn-train", tmp_path / "new", "--out", tmp_path / "run")


def test_errors(run, tmp_path):
    def message(run, *flags, status=1):
        return failure(
            "gnn-predict", run, "--out", tmp_path / "out" / "x.csv", "--devices", "cpu", *flags, status=status
        )

    for flags in (["--embeddings"], ["--table"], ["--exact"], ["--top", 3], ["--fanout", 3]):
        assert f"{flags[0]} does not apply to --model wide-deep" in message(run, *flags, status=2)
    assert "give one" in message(run, "--rows", "x", "--split", "test", status=2)
    graph = make_graph_store(tmp_path, make_graph(), name="graph")
    for other in (graph, make_store(tmp_path, make_rows(200))):
        assert "are not those that" in message(run, "--store", other)
    assert "c2" in message(run, "--rows", write_rows(tmp_path / "short.csv", None, NEW_NUMBERS, NEW_VALUES[:, :2]))
    make_run(graph, tmp_path / "sage")
    assert "--rows applies only" in message(tmp_path / "sage", "--rows", "x", status=2)
    assert "no graph" in message(tmp_path / "sage", "--store", tmp_path / "store", status=2)
    assert not list((tmp_path / "out").iterdir())
