"""gnn-train --init from a run with embeddings, seen through gnn-predict --table."""

import shutil

import numpy as np
import pytest
from predicting import SMALL, make_graph, make_run, make_store, predict_array
from programs import failure, run

GRAPH = make_graph() | {"labels": np.arange(300) % 4}  # which cannot be learned, so the best rows are not the last
WIDE, STILL = ["--embedding-dim", 8], ["--lr", 0, "--max-steps", 1]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"), GRAPH)


@pytest.fixture(scope="module")
def first(store):
    report = make_run(store, store.parent / "first", *WIDE, "--metric", "logloss", "--epochs", 12)
    assert report["best_step"] < report["steps"]
    return store.parent / "first"


def notes(store, out, *flags):
    result = run("gnn-train", store, "--out", out, "--devices", "cpu", "--force", *SMALL, *flags)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize(("file", "which"), [("weights", []), ("checkpoint", ["--last"])])
@pytest.mark.parametrize("flags", [[], ["--embedding-optimizer", "row-adagrad", "--host-cache", "5%"]])
def test_the_file_s_rows_come_with_its_weights(store, first, tmp_path, file, which, flags):
    copy = shutil.copytree(first, tmp_path / "copy")
    assert "embeddings" not in notes(store, tmp_path, "--init", copy / f"{file}.safetensors", *WIDE, *STILL, *flags)
    shutil.rmtree(copy)
    for what in "--table", "--logits":
        assert np.array_equal(predict_array(tmp_path, what), predict_array(first, what, *which))


def test_the_optimizer_starts_anew_also_in_the_same_folder(store, first, tmp_path):
    """Adagrad's first step is as long as its rate."""
    copy = shutil.copytree(first, tmp_path / "copy")
    make_run(store, copy, "--init", copy / "weights.safetensors", *WIDE, "--max-steps", 1, "--embedding-lr", 0.5)
    moves = np.abs(predict_array(copy, "--table") - predict_array(first, "--table"))
    assert np.median(moves[moves > 0]) == pytest.approx(0.5, abs=1e-3)


def test_rows_that_do_not_fit_start_anew_with_a_note(store, first, tmp_path):
    init = ["--init", first / "weights.safetensors", *STILL]
    other = make_store(tmp_path, GRAPH | {"edges": GRAPH["edges"][::-1]})
    assert "start anew, as its own belong to another store" in notes(other, tmp_path / "a", *init, *WIDE)
    make_run(other, tmp_path / "b", *WIDE, *STILL)
    assert np.array_equal(predict_array(tmp_path / "a", "--table"), predict_array(tmp_path / "b", "--table"))
    assert "another --embedding-dim" in notes(store, tmp_path / "a", *init, "--no-features", "--embedding-dim", 16)
    wide = make_store(tmp_path, make_graph(dims=16), name="wide")
    assert "the file's are left out" in notes(wide, tmp_path / "a", *init)
    assert "as it has none" in notes(store, tmp_path / "b", "--init", tmp_path / "a" / "weights.safetensors", *WIDE)


def test_weights_without_their_rows_are_refused(store, first, tmp_path):
    alone = shutil.copy(first / "weights.safetensors", tmp_path)
    said = failure("gnn-train", store, "--out", tmp_path / "run", *SMALL, *WIDE, "--init", alone)
    assert ".rows: cannot open" in said and "--init takes the embeddings" in said
    assert not list((tmp_path / "run").iterdir())
