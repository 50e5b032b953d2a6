"""gnn-predict with a static link run."""

import csv
import re

import numpy as np
import pytest
from links import adjacency, embed, make_store, noise, random_pairs, ranking_metrics, score, train_run, weights_of
from programs import SANITIZED, failure, summary
from programs import run as run_program

N = 1100  # over a tile of sources, and of destinations
EDGES, X = random_pairs(N, 4000), noise(N)
FLAGS = ["--hidden", 8, "--max-steps", 3]


@pytest.fixture(scope="module", params=["dot", "mlp"])
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    train_run(
        make_store(folder, EDGES, {"node": X}), folder / "run", *FLAGS, "--fanout", "-1,-1", "--scorer", request.param
    )
    w = weights_of(folder / "run")
    return folder / "run", w, embed(w, adjacency(N, EDGES, False), X)


def predict(run, out, *flags):
    summary("gnn-predict", run, "--out", out, "--devices", "cpu", "--force", *flags)
    if out.suffix == ".npy":
        return np.load(out)
    header, *rows = csv.reader(out.read_text().splitlines())
    assert header == ["src", "dst", "score"]
    table = np.array(rows, float)
    return table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2]


def listed(path, rows):
    np.savetxt(path, rows, "%d", ",")
    return path


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_embeddings_and_pairs_match_numpy(trained, tmp_path, mode):
    run, w, z = trained
    np.testing.assert_allclose(predict(run, tmp_path / "z.npy", "--embeddings", "--mode", mode), z, atol=1e-5)
    pairs = np.random.default_rng(0).integers(700, size=(2500, 2))
    src, dst, chance = predict(
        run, tmp_path / "p.csv", "--pairs", listed(tmp_path / "pairs.csv", pairs), "--mode", mode
    )
    assert np.array_equal(np.c_[src, dst], pairs)
    np.testing.assert_allclose(chance, 1 / (1 + np.exp(-score(w, z[src], z[dst]))), atol=1e-5)


@pytest.mark.parametrize("new_only", [False, True])
def test_the_best_destinations_are_found(trained, tmp_path, new_only):
    run, w, z = trained
    sources = np.r_[np.random.default_rng(0).permutation(N)[:1040], 7, 7]
    flags = ["--nodes", listed(tmp_path / "nodes.csv", sources), "--top", 6, "--logits", *["--new-only"] * new_only]
    src, dst, logits = predict(run, tmp_path / "top.csv", *flags)
    every = np.array([score(w, np.broadcast_to(row, z.shape), z) for row in z])
    every[np.eye(N) + new_only * adjacency(N, EDGES, False).T > 0] = -np.inf
    assert np.array_equal(src, np.repeat(sources, 6))
    assert all(len(set(row)) == 6 for row in dst.reshape(-1, 6))
    np.testing.assert_allclose(logits, every[src, dst], atol=1e-5)
    np.testing.assert_allclose(logits.reshape(-1, 6), -np.sort(-every[sources])[:, :6], atol=1e-5)


def test_a_source_may_have_fewer_destinations_than_asked(trained, tmp_path):
    source = EDGES[0, 0]
    flags = ["--nodes", listed(tmp_path / "nodes.csv", [source]), "--top", "all", "--new-only"]
    dst = predict(trained[0], tmp_path / "top.csv", *flags)[1]
    assert sorted(dst) == sorted(set(range(N)) - {source, *EDGES[EDGES[:, 0] == source, 1]})


def test_the_budget_that_is_named_is_kept_and_changes_no_byte(trained, tmp_path):
    command = ["gnn-predict", trained[0], "--devices", "cpu", "--top", 3]
    least = (
        int(re.search(r"--memory (\d+)M", failure(*command, "--out", tmp_path / "a.csv", "--memory", "1M"))[1]) << 20
    )
    tight = summary(*command, "--out", tmp_path / "a.csv", "--memory", least, "--threads", 1)
    summary(*command, "--out", tmp_path / "b.csv")
    assert SANITIZED or tight["peak_rss_bytes"] <= least
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


# R-GAT's types share a skip only if they are as wide.
@pytest.mark.parametrize(("model", "item_width"), [("rsage", 3), ("rgat", 6), ("hgt", 3)])
def test_two_types_give_the_scores_of_the_run_s_test(tmp_path, model, item_width):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.argwhere(np.ones((50, 30))))[:600]
    features = {"item": noise(30, item_width), "user": noise(50, 6)}
    store = make_store(
        tmp_path,
        pairs[:400],
        features,
        "--undirected",
        ends=("user", "item"),
        test_edges=pairs[400:500],
        test_negatives=pairs[500:],
    )
    run = tmp_path / "run"
    test = train_run(store, run, *FLAGS, "--fanout", "3,2", "--scorer", "mlp", "--model", model)[-1]["test"]
    logits = predict(run, tmp_path / "p.npy", "--pairs", listed(tmp_path / "pairs.csv", pairs[400:]), "--logits")[:, 0]
    del test["protocol"]
    (tmp_path / "turned.csv").write_text("item,user\n" + "".join(f"{i},{u}\n" for u, i in pairs[400:]))
    turned = ["--pairs", tmp_path / "turned.csv", "--logits"]
    assert "--columns dst,src" in failure("gnn-predict", run, "--out", tmp_path / "t.npy", *turned)
    assert np.array_equal(predict(run, tmp_path / "t.npy", *turned, "--columns", "dst,src")[:, 0], logits)
    assert test == pytest.approx(ranking_metrics(logits[:100], logits[100:]), abs=1e-5)
    users, items = (predict(run, tmp_path / "z.npy", "--embeddings", *flags) for flags in ([], ["--type", "item"]))
    every = np.array([score(weights_of(run), np.broadcast_to(row, items.shape), items) for row in users])
    np.testing.assert_allclose(logits, every[tuple(pairs[400:].T)], atol=1e-5)
    every[tuple(pairs[:400].T)] = -np.inf
    best = predict(run, tmp_path / "top.csv", "--top", 2, "--new-only", "--logits")[2]
    np.testing.assert_allclose(best.reshape(-1, 2), -np.sort(-every)[:, :2], atol=1e-5)


def test_wrong_usage_is_explained(trained, tmp_path):
    command = ["gnn-predict", trained[0], "--out", tmp_path / "out.csv"]
    assert "give one of --pairs" in failure(*command, status=2)
    assert "count of destinations" in failure(*command, "--top", 0, status=2)
    assert "only to --top" in failure(*command, "--embeddings", "--new-only", status=2)
    assert "5000" in failure(*command, "--pairs", listed(tmp_path / "pairs.csv", [[1, 2], [3, 5000]]))
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
@pytest.mark.parametrize("ends", [("user", "item"), ("item", "user")])
def test_the_budget_that_is_named_serves_both_ends(tmp_path, ends):
    """A batch of all items needs more than one of all users, or than the scoring."""
    pairs = np.c_[np.arange(6000) // 100, np.arange(6000)][:, :: 1 if ends[0] == "user" else -1]
    store = make_store(tmp_path, pairs, {"item": noise(6000, 2), "user": noise(60, 2)}, "--undirected", ends=ends)
    flags = ["--model", "hgt", "--hidden", 256, "--fanout", 2, "--batch-size", 4, "--max-steps", 1, "--no-eval"]
    train_run(store, tmp_path / "run", *flags)
    command = ["gnn-predict", tmp_path / "run", "--out", tmp_path / "p.csv", "--devices", "cpu", "--batch-size", 6000]
    command += ["--pairs", listed(tmp_path / "pairs.csv", pairs)]
    least = int(re.search(r"--memory (\d+)M", failure(*command, "--memory", "1M"))[1])
    refused = run_program(*command, "--json", "--memory", f"{least - 24}M")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert summary(*command, "--memory", f"{least}M")["peak_rss_bytes"] <= least << 20
