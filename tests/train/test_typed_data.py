"""Typed stores through the caches, the spool, several devices and gnn-predict."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, SANITIZED, data_set, events, failure, summary
from training import ingest, least_budget, losses, simulator, train, train_events
from typed_graphs import WIDTHS, make_store, write_graph

FLAGS = ["--model", "rsage", "--hidden", 8, "--fanout", "3,2", "--batch-size", 24, "--lr", 0.02, "--log-every", 1]
SHORT = [*FLAGS, "--max-steps", 10]
MIB = 1 << 20


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("typed"))


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """Its rows of 14, 24 and 6 bytes end at odd places."""
    return make_store(tmp_path_factory.mktemp("halves"), "--dtype", "f16")


@pytest.fixture(scope="module")
def large():
    """About 80 MiB, and beside the build, since $TMPDIR may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield make_store(Path(folder), n_papers=24_000, widths={"author": 350, "paper": 301, "venue": 50})


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "valid", "test")]


def by_type(run, key):
    return {entry["name"]: entry[key] for entry in run[0]["plan"]["types"]}


def test_caches_engines_and_threads_give_the_same_answer(halves):
    ways = [
        [],
        ["--host-cache", 0, "--threads", 1],
        ["--host-cache", "30%", "--io", "pread", "--threads", 3],
        ["--host-cache", "1K", "--io", "mmap"],
    ]
    first, *others = (train(halves, *SHORT, *way) for way in ways)
    assert [answer(other) for other in others] == [answer(first)] * len(others)
    assert 0 == others[0]["hit_rate"]["host"] < others[1]["hit_rate"]["host"] < first["hit_rate"]["host"] == 1


def test_every_budget_is_kept_and_gives_the_same_answer(large):
    flags = [*FLAGS, "--fanout", "4,3", "--batch-size", 128, "--max-steps", 40, "--no-eval"]
    in_memory, least = train(large, *flags), least_budget(large, *flags)
    ways = [
        (least, []),
        (least + 14 * MIB, ["--scratch", large.parent, "--host-cache", 0]),
        (least + 14 * MIB, ["--scratch", large.parent, "--io", "pread", "--host-cache", "2%"]),
        (least + 40 * MIB, ["--scratch", "none"]),
    ]
    for budget, way in ways:
        run = train_events(large, *flags, "--memory", budget, *way)
        assert answer(run[-1]) == answer(in_memory), way
        assert run[-1]["hit_rate"]["host"] < 1
        assert SANITIZED or run[-1]["peak_rss_bytes"] <= budget


def test_a_cache_goes_to_the_rows_of_most_use_for_their_bytes(store):
    run = train_events(store, *SHORT, "--host-cache", "10%")
    whole, cached = by_type(run, "feature_bytes"), by_type(run, "host_cache_bytes")
    assert whole == {"author": 450 * 7 * 4, "paper": 300 * 12 * 4, "venue": 9 * 3 * 4}
    assert sum(cached.values()) == run[0]["plan"]["host_cache_bytes"]
    assert 0 <= sum(whole.values()) / 10 - sum(cached.values()) < 12 * 4 + 1
    assert cached["venue"] == whole["venue"]  # Every batch reads them, and they are the narrowest.


def test_a_type_that_is_never_reached_gets_no_cache_before_the_others(tmp_path):
    directed = ingest(write_graph(tmp_path, labelled=["author"])[0], tmp_path / "store")  # No edge ends at an author.
    run = train_events(directed, *SHORT, "--host-cache", "10%")
    assert by_type(run, "host_cache_bytes") == {"author": 96 * 7 * 4, "paper": 0, "venue": 0}


def test_a_resumed_run_ends_as_an_unbroken_one(store, tmp_path):
    line = ["gnn-train", store, "--out", tmp_path, "--devices", "cpu"]
    summary(*line, *FLAGS, "--max-steps", 4, "--no-eval")
    resumed = summary(*line, "--resume", "--max-steps", 10, "--type", "paper", "--host-cache", "20%")
    assert resumed["weights_hash"] == train(store, *SHORT, "--no-eval")["weights_hash"]


def test_cpu_ranks_agree_with_one(store):
    one = train_events(store, *SHORT)
    runs = [train_events(store, *SHORT, "--host-cache", size, device="cpu,cpu,cpu") for size in ("20%", "100%")]
    assert answer(runs[0][-1]) == answer(runs[1][-1])
    assert losses(runs[0]) == pytest.approx(losses(one), abs=1e-4)
    assert runs[0][-1]["test"] == pytest.approx(one[-1]["test"], abs=1e-4)


@pytest.mark.parametrize("n_gpus", [1, 2, 3])
def test_gpus_agree_with_the_cpu_at_any_cache(store, halves, n_gpus):
    graph = halves if n_gpus == 2 else store
    flags = [*FLAGS, "--max-steps", 4, "--no-eval", "--host-cache", "30%"]
    gpus = {"device": "auto", "env": simulator("random", devices=n_gpus)}
    runs = [train_events(graph, *flags, "--gpu-cache", size, **gpus) for size in (0, "10%", "100%")]
    assert len({run[-1]["weights_hash"] for run in runs}) == 1
    assert runs[0][0]["sampler"] == "cpu"
    assert losses(runs[0]) == pytest.approx(losses(train_events(graph, *flags)), abs=1e-4)
    none, some, whole = (run[-1]["hit_rate"] for run in runs)
    assert 0 == none["gpu"] < some["gpu"] < whole["gpu"] == 1
    assert (some["peer"] > 0) == (n_gpus > 1)
    assert sum(by_type(runs[1], "gpu_cache_bytes").values()) == runs[1][0]["plan"]["gpu_cache_bytes"]


def test_gpus_leave_the_sampling_to_the_cpu_and_feed_without_a_race(halves, tmp_path):
    gpus = {"env": simulator("reverse", checked=True, devices=2)}
    last = train(halves, *FLAGS, "--max-steps", 4, "--no-eval", "--gpu-cache", "15%", device="auto", **gpus)
    assert last["sampler"] == "cpu" and last["gpu_step"]["peer_bytes"] > 0
    message = failure("gnn-train", halves, "--out", tmp_path, *SHORT, "--sampler", "gpu", status=2, **gpus)
    assert "several types or relations" in message


def test_one_of_several_labelled_types_must_be_chosen(store, tmp_path):
    both = make_store(tmp_path, labelled=["author", "paper"])
    line = ["--out", tmp_path / "run", "--devices", "cpu", *SHORT]
    assert "choose one with --type author|paper" in failure("gnn-train", both, *line, status=2)
    assert "one of author|paper|venue" in failure("gnn-train", both, *line, "--type", "book", status=2)
    assert "'venue' has no labels" in failure("gnn-train", store, *line, "--type", "venue", status=2)
    authors = train_events(both, *FLAGS, "--epochs", 4, "--type", "author")
    assert authors[0]["type"] == "author" and authors[-1]["test"]["accuracy"] > 0.8


def test_a_type_without_features_gets_embeddings_or_is_refused_with_the_remedy(tmp_path):
    bare = make_store(tmp_path, "--fill-features", "none", widths=WIDTHS | {"venue": 0})
    line = [bare, "--out", tmp_path / "run", "--devices", "cpu", *SHORT]
    message = failure("gnn-train", *line, "--embedding-dim", 0, status=2)
    assert "'venue'" in message and "--fill-features" in message
    assert events("gnn-train", *line)[0]["plan"]["embeddings"]["rows"] > 0


@pytest.fixture(scope="module")
def trained(store, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    return run, summary("gnn-train", store, "--out", run, "--devices", "cpu", *FLAGS, "--epochs", 6)


def predict(run, out, *flags):
    summary("gnn-predict", run, "--out", out, "--force", "--devices", "cpu", *flags)
    ids = [int(row[0]) for row in list(csv.reader(out.with_suffix(".ids.csv").read_text().splitlines()))[1:]]
    return np.array(ids), np.load(out)


def test_predictions_are_the_evaluations_by_the_users_ids(trained, tmp_path):
    (run, last), out = trained, tmp_path / "p.npy"
    classes = write_graph(tmp_path / "again")[1]
    tested, scores = predict(run, out, "--split", "test")
    assert np.mean(scores.argmax(1) == classes[tested]) == pytest.approx(last["test"]["accuracy"])
    assert last["test"]["accuracy"] > 0.9
    ids, everything = predict(run, out, "--type", "paper", "--host-cache", 0)
    assert list(ids) == list(range(300))
    np.testing.assert_allclose(everything[tested], scores, atol=1e-6)
    (tmp_path / "nodes.txt").write_text("299\n5\n0\n5\n")
    ids, listed = predict(run, out, "--nodes", tmp_path / "nodes.txt")
    assert list(ids) == [299, 5, 0, 5]
    np.testing.assert_allclose(listed, everything[ids], atol=1e-6)
    all_rows = predict(run, out, "--embeddings")[1]
    assert all_rows.shape == (300, 8) and all_rows.any()
    np.testing.assert_allclose(
        predict(run, out, "--embeddings", "--nodes", tmp_path / "nodes.txt")[1], all_rows[ids], atol=1e-6
    )


def test_another_store_must_have_the_runs_schema(trained, tmp_path):
    run, line = trained[0], ["gnn-predict", trained[0], "--out", tmp_path / "p.csv", "--devices", "cpu"]
    assert len(predict(run, tmp_path / "p.npy", "--store", make_store(tmp_path / "more", n_papers=400))[0]) == 400
    wider = make_store(tmp_path / "wider", widths=WIDTHS | {"venue": 4})
    message = failure(*line, "--store", wider)
    assert "'venue' with 4 features" in message and "'venue' with 3 features" in message
    directed = ingest(write_graph(tmp_path / "directed")[0], tmp_path / "directed" / "store")
    assert "its relation" in failure(*line, "--store", directed)
    assert "none for 'author'" in failure(*line, "--type", "author", status=2)
    assert "--fanout of -1" in failure(*line, "--exact", status=2)


def test_acm_gives_the_same_answer_from_the_disk(tmp_path):
    acm = ingest(data_set("acm"), tmp_path / "store", "--undirected")
    flags = [*FLAGS, "--batch-size", 128, "--max-steps", 8]
    in_memory = train(acm, *flags)
    assert answer(train(acm, *flags, "--host-cache", "10%")) == answer(in_memory)
    assert in_memory["test"]["accuracy"] > 0.6
