"""The numbers: against NumPy, the trainer's own scores, and each other."""

import shutil

import numpy as np
import pytest
from forward import forward
from predicting import (
    MODELS,
    VARIANTS,
    make_graph,
    make_run,
    make_store,
    predict,
    predict_array,
    predict_table,
    variant_name,
)

GRAPH = make_graph()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("graph"), GRAPH)


def assert_near(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize("flags", [*VARIANTS, ["--model", "gcn", "--self-loops", "off"]], ids=variant_name)
def test_exact_mode_and_full_fanout_give_numpys_logits_and_embeddings(store, tmp_path, flags):
    make_run(store, tmp_path, *flags)
    *_, embeddings, logits = forward(tmp_path / "weights.safetensors", GRAPH)
    some = [299, 7, 3, 298, 7]
    np.save(tmp_path / "some.npy", some)
    for mode in ["--mode", "exact"], ["--fanout", "-1,-1,-1"]:
        assert_near(predict_array(tmp_path, *mode, "--logits"), logits)
        assert_near(predict_array(tmp_path, *mode, "--embeddings"), embeddings)
        assert_near(predict_array(tmp_path, *mode, "--logits", "--nodes", tmp_path / "some.npy"), logits[some])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("flags", [[], ["--eval-fanout", "4,1,3", "--seed", 5]])
def test_scores_from_the_csv_are_the_trainers(store, tmp_path, model, flags):
    trained = make_run(store, tmp_path, "--model", model, *flags)
    for split in "valid", "test":
        header, rows = predict_table(tmp_path, "--split", split)
        assert header == ["id", "label", "probability", "p_0", "p_1", "p_2", "p_3"]
        table = np.array(rows, float)
        assert table[:, 0].tolist() == sorted(GRAPH[split])
        truth = GRAPH["labels"][sorted(GRAPH[split])]
        assert (table[:, 1] == truth).mean() == pytest.approx(trained[split]["accuracy"], abs=1e-8)
        logloss = -np.log(table[np.arange(len(rows)), 3 + truth]).mean()
        assert logloss == pytest.approx(trained[split]["logloss"], abs=1e-6)
        assert (table[:, 2] == table[:, 3:].max(1)).all()


def test_a_nodes_sample_does_not_depend_on_the_others(store, tmp_path):
    make_run(store, tmp_path)
    everything = predict_array(tmp_path, "--logits")
    assert np.abs(everything - predict_array(tmp_path, "--logits", "--exact")).max() > 0.01
    few = predict_array(tmp_path, "--logits", "--split", "train", "--batch-size", 7, "--devices", "cpu,cpu,cpu")
    assert_near(few, everything[np.sort(GRAPH["train"])])


def test_sampled_embeddings_are_what_the_last_layer_sees(store, tmp_path):
    """With no neighbours in the last layer, the logits are a linear map of them."""
    make_run(store, tmp_path)
    embeddings = np.c_[predict_array(tmp_path, "--embeddings"), np.ones(300)]
    logits = predict_array(tmp_path, "--logits", "--fanout", "0,2,2")
    assert_near(embeddings @ np.linalg.lstsq(embeddings, logits, rcond=None)[0], logits)


def test_multilabel_probabilities(tmp_path):
    targets = (GRAPH["features"][:, :3] > 0).astype(np.float32)
    trained = make_run(make_store(tmp_path, GRAPH | {"labels": targets}), run := tmp_path / "run")
    header, rows = predict_table(run, "--split", "test")
    assert header == ["id", "p_0", "p_1", "p_2"]
    p, truth = np.array(rows, float)[:, 1:], targets[np.sort(GRAPH["test"])]
    assert -np.log(np.where(truth, p, 1 - p)).mean() == pytest.approx(trained["test"]["logloss"], abs=1e-5)
    assert_near(predict_array(run, "--exact"), 1 / (1 + np.exp(-forward(run / "weights.safetensors", GRAPH)[-1])))


def test_regression_values_are_in_the_users_units(tmp_path):
    targets = GRAPH["features"][:, :2] * np.float32([100, 0.5]) + np.float32([5000, -2])
    trained = make_run(make_store(tmp_path, GRAPH | {"labels": targets}), run := tmp_path / "run")
    header, rows = predict_table(run, "--split", "test")
    assert header == ["id", "value_0", "value_1"]
    errors = np.array(rows, float)[:, 1:] - targets[np.sort(GRAPH["test"])]
    assert np.abs(errors).mean() == pytest.approx(trained["test"]["mae"], rel=1e-4)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_grown_store_without_labels_and_with_compact_features(store, tmp_path, dtype):
    make_run(store, run := tmp_path / "run", "--residual")
    grown = make_graph(500, 3000, seed=1)
    grown = {"edges": grown["edges"], "features": np.round(grown["features"] * 16) / 16}  # exact in both types
    logits = forward(run / "weights.safetensors", grown)[-1]
    other = make_store(tmp_path, grown, "--dtype", dtype)
    for mode in ["--exact"], ["--fanout", "-1,-1,-1"]:
        assert_near(predict_array(run, "--store", other, "--logits", *mode), logits)


@pytest.mark.parametrize("io", ["pread", "mmap"])
def test_compressed_features_with_each_engine(tmp_path, io):
    graph = make_graph(dims=400)
    graph["features"] *= np.abs(graph["features"]) > 2.3
    make_run(make_store(tmp_path, graph), run := tmp_path / "run", "--model", "gcn")
    assert_near(predict_array(run, "--exact", "--logits", "--io", io), forward(run / "weights.safetensors", graph)[-1])


def test_only_the_weights_file_is_needed_and_last_takes_the_checkpoint(store, tmp_path):
    trained = make_run(store, run := tmp_path / "run", "--epochs", 12, "--lr", 0.2)
    assert trained["best_epoch"] < 12
    (tmp_path / "bare").mkdir()
    shutil.copy(run / "weights.safetensors", tmp_path / "bare")
    best, last = (
        predict_array(tmp_path / "bare", "--exact", "--logits"),
        predict_array(run, "--exact", "--logits", "--last"),
    )
    assert_near(best, forward(run / "weights.safetensors", GRAPH)[-1])
    np.testing.assert_allclose(last, forward(run / "checkpoint.safetensors", GRAPH)[-1], rtol=1e-4, atol=1e-4)
    assert np.abs(best - last).max() > 0.01


def test_exact_mode_computes_only_what_listed_nodes_depend_on(tmp_path):
    ring = GRAPH | {"edges": np.array([np.arange(300), np.roll(np.arange(300), 1)])}
    make_run(make_store(tmp_path, ring), run := tmp_path / "run")
    (tmp_path / "ids.txt").write_text("10\n200\n")
    reported = predict(run, tmp_path / "out.csv", "--exact", "--nodes", tmp_path / "ids.txt")
    assert [(e["nodes"], e["edges"]) for e in reported if e["event"] == "layer"] == [(6, 6), (4, 4), (2, 2)]
