"""Temporal models with a learned row for each node."""

import shutil

import numpy as np
import pytest
from programs import SANITIZED, events, failure, summary
from streams import MODELS, NARROW, habits, store_of
from training import ingest, least_budget, simulator, train, train_events

LEARNED = [*NARROW, "--embedding-dim", 6]
STREAM = habits(2000, 1500, tick=1)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A source's label follows from its id alone."""
    folder = tmp_path_factory.mktemp("events")
    rows = np.column_stack([STREAM, STREAM[:, 0] % 7 < 3])
    np.savetxt(folder / "events.csv", rows, "%d", ",", header="src,dst,time,label", comments="")
    return ingest(folder / "events.csv", folder / "store", "--undirected")


def learn(store, run, *flags):
    return summary("gnn-train", store, "--out", run, "--devices", "cpu", *flags)


def predict(run, *flags, **options):
    summary("gnn-predict", run, "--out", run.parent / "out.npy", "--force", *flags, **options)
    return np.load(run.parent / "out.npy")


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "steps", "valid", "test", "best_step")]


def test_rows_tell_apart_nodes_whose_pasts_look_alike(tmp_path):
    """Each source has its one partner, and all are equally busy."""
    src = np.random.default_rng(0).integers(20, size=2000)
    store = store_of(tmp_path, np.column_stack([src, 20 + src, np.arange(2000)]), "--undirected")
    flags = [*NARROW, "--model", "tgat", "--hidden", 16, "--time-dim", 0, "--negatives", "destinations", "--lr", 0.02]
    start, *_, plain = train_events(store, *flags, "--epochs", 1)
    assert start["plan"]["embeddings"] is None and plain["test"]["auc"] < 0.55
    assert train(store, *flags, "--epochs", 5, "--embedding-dim", 16)["test"]["auc"] > 0.85


@pytest.mark.parametrize("model", MODELS)
def test_a_small_cache_and_a_resume_change_no_bit(store, tmp_path, model):
    flags = [*LEARNED, "--model", model, "--embedding-optimizer", "adam", "--devices", "cpu,cpu"]
    start, *_, whole = events("gnn-train", store, "--out", tmp_path / "whole", *flags, "--epochs", 2)
    assert start["plan"]["embeddings"]["cache_bytes"] == start["plan"]["embeddings"]["bytes"]
    small = ["gnn-train", store, "--out", tmp_path / "cut", "--host-cache", "5%"]
    table = events(*small, *flags, "--max-steps", 37)[0]["plan"]["embeddings"]
    assert table["cache_bytes"] < 0.06 * table["bytes"]
    assert answer(summary(*small, "--devices", "cpu,cpu", "--resume", "--epochs", 2)) == answer(whole)
    assert np.array_equal(predict(tmp_path / "cut", "--table"), predict(tmp_path / "whole", "--table"))


def test_a_table_larger_than_the_budget(tmp_path):
    stream = np.column_stack([np.arange(9000), np.arange(9000) + 9000, np.arange(9000)])
    store = store_of(tmp_path, stream, "--undirected")
    flags = [*NARROW, "--model", "jodie", "--embedding-dim", 1024, "--epochs", 1, "--no-eval"]
    least = least_budget(store, *flags)
    start, *_, tight = train_events(store, *flags, "--memory", least)
    assert start["plan"]["embeddings"]["bytes"] > least
    assert SANITIZED or tight["peak_rss_bytes"] <= least
    assert tight["weights_hash"] == train(store, *flags)["weights_hash"]


@pytest.mark.parametrize("model", ["tgn", "tgat"])
def test_predicted_pairs_have_the_scores_of_the_test(tmp_path, model):
    """With one destination, each negative is its event's own pair."""
    stream = np.column_stack([STREAM[:, 0] % 50, np.full(2000, 99), np.arange(2000)])
    store, run = store_of(tmp_path, stream, "--undirected"), tmp_path / "run"
    test = learn(store, run, *LEARNED, "--model", model, "--negatives", "destinations", "--epochs", 2, "--lr", 0.02)
    np.savetxt(tmp_path / "pairs.csv", stream[1700:], "%d", ",")
    logits = predict(run, "--pairs", tmp_path / "pairs.csv", "--logits").astype(float)
    assert np.logaddexp(-logits / 2, logits / 2).mean() == pytest.approx(test["test"]["logloss"], rel=1e-6)
    on_gpus = predict(run, "--pairs", tmp_path / "pairs.csv", "--logits", env=simulator(devices=2))
    np.testing.assert_allclose(on_gpus, logits, atol=1e-5)


def test_the_table_has_no_times(store, tmp_path):
    learn(store, tmp_path / "run", *LEARNED, "--max-steps", 3, "--no-eval")
    ids, whole = np.unique(STREAM[:, :2]), predict(tmp_path / "run", "--table")
    assert (tmp_path / "out.ids.csv").read_text().split() == ["id", *map(str, ids)]
    np.savetxt(tmp_path / "few.txt", ids[[40, 2, 40]], "%d")
    assert np.array_equal(predict(tmp_path / "run", "--table", "--nodes", tmp_path / "few.txt"), whole[[40, 2, 40]])


def test_a_classifier_keeps_its_own_frozen_rows(store, tmp_path):
    links, flags = tmp_path / "links", ["--from", tmp_path / "links", "--batch-size", 200]
    learn(store, links, *LEARNED, "--epochs", 2, "--lr", 0.02)
    expected = [predict(links, what) for what in ("--table", "--embeddings")]
    whole = learn(store, tmp_path / "whole", *flags, "--epochs", 3)
    learn(store, tmp_path / "cut", *flags, "--max-steps", 9)
    other = store_of(tmp_path / "other", STREAM[500:], "--undirected")
    assert "nodes are not those" in failure("gnn-train", other, "--out", tmp_path / "no", *flags)
    shutil.rmtree(links)
    assert answer(learn(store, tmp_path / "cut", "--resume", "--epochs", 3)) == answer(whole)
    again = learn(store, tmp_path / "again", "--from", tmp_path / "cut", *flags[2:], "--epochs", 3)
    assert answer(again) == answer(whole)
    for what, rows in zip(("--table", "--embeddings"), expected, strict=True):
        assert np.array_equal(predict(tmp_path / "cut", what), rows)
    assert "nodes are not those" in failure(
        "gnn-predict", tmp_path / "cut", "--out", tmp_path / "p.csv", "--store", other
    )


def test_init_takes_the_rows(store, tmp_path):
    first = learn(store, tmp_path / "first", *LEARNED, "--epochs", 1, "--lr", 0.02)
    flags = ["--init", tmp_path / "first" / "weights.safetensors", "--lr", 0, "--max-steps", 1]
    assert learn(store, tmp_path / "second", *LEARNED, *flags)["test"] == first["test"]


def test_options_that_do_not_apply(store, tmp_path):
    command = ["gnn-train", store, "--out", tmp_path, "--model", "tgn"]
    assert "need embeddings" in failure(*command, "--embedding-lr", 0.1, status=2)
    assert "does not apply" in failure(*command, "--embedding-types", "node", status=2)
