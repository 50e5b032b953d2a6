"""Learned embeddings of a static graph's nodes."""

import json
import subprocess

import numpy as np
import pytest
from programs import SANITIZED, command, events, failure, summary
from training import generate, ingest, least_budget, losses, read_safetensors, simulator, train, train_events
from typed_graphs import make_store

N_NODES, N_FEATURES, WIDTH = 40, 3, 5
FLAGS = ["--devices", "cpu", "--hidden", 16, "--fanout", "4,3", "--batch-size", 32, "--embedding-dim", 12]
CASES = [("cpu", "adagrad"), ("cpu,cpu,cpu", "row-adagrad"), ("cpu", "adam"), ("cuda:0", "adam")]
CASES += [("cuda:0,cuda:1,cuda:2", "adagrad")]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 3000)


def table(run, *flags):
    out = run.parent / "table.npy"
    summary("gnn-predict", run, "--table", "--out", out, "--force", "--devices", "cpu", *flags)
    return np.load(out)[np.argsort(np.loadtxt(out.with_suffix(".ids.csv"), skiprows=1))].astype(np.float64)


def sparse_step(optimizer, state, grad, used, rate, step):
    """What the rows fall by, as torch.optim.Adagrad and SparseAdam define it."""
    mean, square = state
    if optimizer == "adam":
        mean[used] += 0.1 * (grad - mean)[used]
        square[used] += 0.001 * (grad**2 - square)[used]
        return used[:, None] * rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
    square[used] += (grad**2 if optimizer == "adagrad" else (grad**2).mean(1, keepdims=True))[used]
    return used[:, None] * rate * grad / (np.sqrt(square) + 1e-10)


@pytest.mark.parametrize(("devices", "optimizer"), CASES)
def test_updates_match_numpy(tmp_path, devices, optimizer):
    """One layer of GraphSAGE, whose own weights stand still, on normalised features and embeddings side by side."""
    rng = np.random.default_rng(0)
    edges = np.unique(rng.integers(0, N_NODES, (2, 70)), axis=1)
    features, labels = rng.normal(size=(N_NODES, N_FEATURES)).astype(np.float32), rng.integers(0, 3, N_NODES)
    seeds = np.arange(0, N_NODES, 3)
    np.savez(tmp_path / "graph.npz", edges=edges, features=features, labels=labels, train=seeds)
    small = ingest(tmp_path / "graph.npz", tmp_path / "store")
    flags = ["--devices", devices, "--fanout", -1, "--normalize", "--lr", 0, "--embedding-dim", WIDTH, "--epochs", 4]
    flags += ["--embedding-optimizer", optimizer, "--embedding-l2", 0.01, "--log-every", 1]
    env = simulator("random", checked=True, devices=3) if "cuda" in devices else None
    summary("gnn-train", small, "--out", tmp_path / "start", *flags, "--embedding-lr", 0, env=env)
    run = events("gnn-train", small, "--out", tmp_path / "run", *flags, "--embedding-lr", 0.1, env=env)

    weights, _ = read_safetensors(tmp_path / "run" / "weights.safetensors")
    w_nbr, w_self, bias = (weights[f"convs.0.{name}"] for name in ("lin_l.weight", "lin_r.weight", "lin_l.bias"))
    mean = np.zeros((N_NODES, N_NODES))
    mean[edges[1], edges[0]] = 1
    mean = (mean / np.maximum(1, mean.sum(1, keepdims=True)))[seeds]
    own = np.eye(N_NODES)[seeds]
    used = (mean + own).any(0)
    rows = table(tmp_path / "start")
    assert not used.all()
    assert 0.9 < np.abs(rows).max() / np.sqrt(6 / (N_NODES + WIDTH)) <= 1
    state, expected = np.zeros((2, N_NODES, WIDTH)), []
    for step in range(1, 5):
        x = np.hstack([features / np.abs(features).sum(1, keepdims=True), rows])
        p = np.exp(mean @ x @ w_nbr.T + own @ x @ w_self.T + bias)
        p /= p.sum(1, keepdims=True)
        expected.append(-np.log(p[np.arange(len(seeds)), labels[seeds]]).mean())
        error = (p - np.eye(3)[labels[seeds]]) / len(seeds)
        grad = (mean.T @ error @ w_nbr + own.T @ error @ w_self)[:, N_FEATURES:] + 0.02 * rows
        rows -= sparse_step(optimizer, state, grad, used, 0.1, step)
    np.testing.assert_allclose(losses(run), expected, rtol=1e-5)
    np.testing.assert_allclose(table(tmp_path / "run"), rows, atol=2e-5)


@pytest.mark.parametrize("model", ["sage", "gcn", "gat", "rsage", "rgat", "hgt"])
def test_the_embeddings_of_every_model_follow_the_gradient(tmp_path, model):
    if model in ("sage", "gcn", "gat"):
        graph, flags = generate(tmp_path / "store", 200), ["--no-features"]
    else:
        graph, flags = make_store(tmp_path, "--fill-features", "none", widths={"author": 0, "paper": 4, "venue": 0}), []
    flags += ["--model", model, "--hidden", 16, "--fanout", "-1,-1", "--dropout", 0, "--lr", 0, "--epochs", 6]
    loss = losses(train_events(graph, *flags, "--embedding-lr", 0.003, "--no-eval", "--log-every", 1))
    assert len(loss) == 6
    assert (np.diff(loss) < 0).all()


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "steps", "valid", "test", "best_step")]


@pytest.mark.parametrize("optimizer", ["adagrad", "adam"])
def test_the_cache_changes_nothing(store, optimizer):
    flags = [*FLAGS, "--epochs", 3, "--embedding-optimizer", optimizer]
    whole, small = train_events(store, *flags), train_events(store, *flags, "--host-cache", "5%", "--threads", 1)
    sizes = small[0]["plan"]["embeddings"]
    assert sizes["cache_bytes"] == pytest.approx(0.05 * sizes["bytes"], rel=0.02)
    assert answer(small[-1]) == answer(whole[-1])
    assert answer(train(store, *flags, "--host-cache", "50%")) == answer(whole[-1])


def test_the_hash_covers_the_table(store):
    flags = [*FLAGS, "--max-steps", 1, "--lr", 0, "--no-eval"]
    assert len({train(store, *flags, "--embedding-lr", rate)["weights_hash"] for rate in (0.1, 0.2)}) == 2


def test_kills_change_nothing(store, tmp_path):
    flags = [*FLAGS, "--epochs", 8, "--eval-every", 13, "--lr", 0.05, "--log-every", 1]
    flags += ["--no-features", "--metric", "logloss"]  # It overfits, so the best rows are not the last.
    whole = summary("gnn-train", store, "--out", tmp_path / "whole", *flags)
    assert whole["best_step"] < whole["steps"] - 30
    run = tmp_path / "run"
    for kill, step in enumerate(range(12, 140, 21)):
        more = ["--resume", "--json", "--host-cache", "5%" if kill % 2 else "100%", "--checkpoint-every", "0.01s"]
        line = command("gnn-train", store, "--out", run, *flags, *more)
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            assert any(json.loads(line).get("step", 0) >= step for line in child.stdout)
            child.kill()
    assert answer(summary("gnn-train", store, "--out", run, *flags, "--resume")) == answer(whole)
    assert len(list(run.glob("tables.*"))) <= 4

    stopped = summary("gnn-train", store, "--out", tmp_path / "best", *flags, "--max-steps", whole["best_step"])
    assert stopped["test"] == whole["test"]
    assert np.array_equal(table(run), table(tmp_path / "best", "--last"))

    summary("gnn-train", store, "--out", run, "--force", "--devices", "cpu", "--max-steps", 1)
    assert not list(run.glob("tables.*"))


def test_a_save_that_fails_late_keeps_its_rows(store, tmp_path):
    run, flags = tmp_path / "run", [*FLAGS, "--max-steps", 20, "--eval-every", 5]
    summary("gnn-train", store, "--out", run, *FLAGS, "--max-steps", 1)
    (run / "report.html").unlink()
    (run / "report.html").mkdir()  # It is removed only after the new checkpoint is in place.
    assert "report.html" in failure("gnn-train", store, "--out", run, *flags, "--force")
    (run / "report.html").rmdir()
    assert answer(summary("gnn-train", store, "--out", run, "--resume")) == answer(train(store, *flags))


def test_divergence_names_the_embeddings_rate(store, tmp_path):
    assert "--embedding-lr" in failure("gnn-train", store, "--out", tmp_path, *FLAGS, "--embedding-lr", 1e38)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_a_table_beyond_the_budget(tmp_path):
    large = generate(tmp_path / "store", 100_000, dims=2)
    flags = ["--embedding-dim", 256, "--hidden", 8, "--fanout", "5,5", "--batch-size", 256, "--max-steps", 30]
    flags += ["--no-eval"]
    budget = least_budget(large, *flags)
    start, *_, tight = train_events(large, *flags, "--memory", budget)
    assert tight["peak_rss_bytes"] <= budget < start["plan"]["embeddings"]["bytes"]
    start, *_, roomier = train_events(large, *flags, "--memory", budget + (100 << 20))
    assert start["plan"]["embeddings"]["cache_bytes"] > 75 << 20
    assert tight["weights_hash"] == roomier["weights_hash"] == train(large, *flags)["weights_hash"]


def test_a_bare_edge_list_learns_links(tmp_path):
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 25, (2, 3000)) + 25 * rng.integers(0, 20, 3000)
    (tmp_path / "edges.csv").write_text("src,dst\n" + "".join(f"n{a},n{b}\n" for a, b in ends.T))
    bare = ingest(tmp_path / "edges.csv", tmp_path / "store", "--undirected", "--holdout", "0.85,0.05,0.10")
    start, *_, last = train_events(bare, "--max-steps", 40)
    assert start["plan"]["embeddings"]["rows"] == 500
    assert last["test"]["auc"] > 0.9


def test_which_types_are_embedded(tmp_path):
    graph = make_store(tmp_path, "--fill-features", "none", widths={"author": 3, "paper": 4, "venue": 0})

    def n_rows(*flags):
        return train_events(graph, "--max-steps", 1, "--hidden", 8, *flags)[0]["plan"]["embeddings"]["rows"]

    assert n_rows() == n_rows("--embedding-dim", 4) == 9
    assert n_rows("--embedding-types", "paper") == 309
    assert n_rows("--no-features") == 759
    for flags, cause in [
        (["--embedding-types", "paper,book"], "--embedding-types: expected one of author|paper|venue"),
        (["--embedding-dim", 0], "needs features of the node type 'venue'"),
        (["--embedding-dim", 0, "--no-features"], "need an --embedding-dim above 0"),
    ]:
        assert cause in failure("gnn-train", graph, "--out", tmp_path / "run", *flags, status=2)


def test_options_without_embeddings_are_refused(store, tmp_path):
    assert "need embeddings" in failure("gnn-train", store, "--out", tmp_path, "--embedding-lr", 1, status=2)
