"""gnn-predict with runs that learned a row for each node."""

import re
import shutil

import links
import numpy as np
import pytest
import typed_graphs
from forward import forward
from predicting import SANITIZED, make_graph, make_run, make_store, predict, predict_array, predict_table, read_weights
from programs import failure, summary

GRAPH = make_graph()
BARE = {name: array for name, array in GRAPH.items() if name != "features"}
WHOLE = ["--fanout", "-1,-1,-1"]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    return {"bare": make_store(folder, BARE, name="bare"), "featured": make_store(folder, GRAPH, "--dtype", "f16")}


@pytest.fixture(scope="module")
def run(stores, tmp_path_factory):
    run = tmp_path_factory.mktemp("learned") / "run"
    make_run(stores["bare"], run, "--embedding-dim", 5)
    return run


@pytest.mark.parametrize(
    ("store", "flags"),
    [
        ("bare", ["--model", "sage"]),
        ("bare", ["--model", "gcn", "--normalize"]),
        ("featured", ["--model", "sage", "--normalize", "--embedding-optimizer", "adam"]),
        ("featured", ["--model", "gat", "--heads", 2, "--embedding-optimizer", "row-adagrad"]),
        ("featured", ["--model", "gcn", "--no-features"]),
    ],
)
def test_outputs_match_numpy_over_the_exported_rows(stores, tmp_path, store, flags):
    make_run(stores[store], tmp_path, "--embedding-dim", 5, *flags)
    has_features = store == "featured" and "--no-features" not in flags
    graph = GRAPH | {"features": GRAPH["features"].astype(np.float16)[:, : 8 * has_features]}
    *_, hidden, logits = forward(tmp_path / "weights.safetensors", graph, predict_array(tmp_path, "--table"))
    for mode in WHOLE, ["--exact"]:
        np.testing.assert_allclose(predict_array(tmp_path, "--logits", *mode), logits, atol=1e-4)
        np.testing.assert_allclose(predict_array(tmp_path, "--embeddings", *mode), hidden, atol=1e-4)
    (tmp_path / "few.txt").write_text("299\n12\n299\n")
    few = predict_array(tmp_path, "--logits", "--exact", "--nodes", tmp_path / "few.txt")
    np.testing.assert_allclose(few, logits[[299, 12, 299]], atol=1e-4)


def test_the_table_follows_the_selection(run, tmp_path):
    whole = predict_array(run, "--table")
    (tmp_path / "few.txt").write_text("299\n12\n299\n")
    header, rows = predict_table(run, "--table", "--nodes", tmp_path / "few.txt")
    assert header == ["id", *(f"e_{k}" for k in range(5))]
    assert np.array_equal(np.array(rows, np.float32), np.c_[[299, 12, 299], whole[[299, 12, 299]]])
    assert np.array_equal(predict_array(run, "--table", "--split", "test"), whole[np.sort(GRAPH["test"])])


def test_rows_that_were_never_updated_have_their_starting_values(stores, tmp_path):
    flags = ["--embedding-dim", 5, "--no-eval", "--batch-size", 2, "--max-steps", 1]
    make_run(stores["bare"], tmp_path / "still", *flags, "--embedding-lr", 0)
    make_run(stores["bare"], tmp_path / "moved", *flags)
    start, moved = (predict_array(tmp_path / name, "--table") for name in ("still", "moved"))
    assert start.all() and np.abs(start).max() <= np.sqrt(6 / 305) and len(np.unique(start)) > 1490
    assert 2 <= (start != moved).any(1).sum() <= 72


def test_the_best_rows_go_with_the_best_weights(stores, tmp_path):
    """Without features the labels cannot be learned, so validation is best early."""
    flags = ["--embedding-dim", 5, "--metric", "logloss"]
    report = make_run(stores["bare"], tmp_path / "long", *flags, "--epochs", 8)
    assert report["best_step"] < report["steps"] - 4
    make_run(stores["bare"], tmp_path / "short", *flags, "--max-steps", report["best_step"])
    for what in ["--table"], ["--logits"], ["--logits", "--exact"]:
        best = predict_array(tmp_path / "long", *what)
        assert np.array_equal(best, predict_array(tmp_path / "short", *what, "--last"))
        assert not np.array_equal(best, predict_array(tmp_path / "long", *what, "--last"))
    chances = predict_array(tmp_path / "long")[GRAPH["test"], GRAPH["labels"][GRAPH["test"]]]
    assert -np.log(chances).mean() == pytest.approx(report["test"]["logloss"], rel=1e-4)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_links_of_a_bare_edge_list_match_numpy(tmp_path, mode):
    edges = links.random_pairs(90, 500)
    np.savetxt(tmp_path / "edges.csv", edges, "%d", ",")
    summary("gnn-ingest", tmp_path / "edges.csv", tmp_path / "store")
    run = tmp_path / "run"
    links.train_run(tmp_path / "store", run, "--hidden", 8, "--max-steps", 3, "--fanout", "-1,-1", "--scorer", "mlp")
    w = links.weights_of(run)
    z = links.embed(w, links.adjacency(90, edges, False), predict_array(run, "--table"))
    every = np.array([links.score(w, np.broadcast_to(row, z.shape), z) for row in z])
    flags = ["--mode", mode]
    np.testing.assert_allclose(predict_array(run, "--embeddings", *flags), z, atol=1e-5)
    scores = predict_array(run, "--pairs", tmp_path / "edges.csv", "--logits", *flags)
    np.testing.assert_allclose(scores[:, 0], every[tuple(edges.T)], atol=1e-5)
    np.fill_diagonal(every, -np.inf)
    top = predict_array(run, "--top", 3, "--logits", *flags)
    np.testing.assert_allclose(top.reshape(-1, 3), -np.sort(-every)[:, :3], atol=1e-5)


def test_each_end_of_typed_links_finds_its_own_rows(tmp_path):
    """The model of the users alone reads no item's row, and the items' come first in the table."""
    pairs = np.random.default_rng(0).permutation(np.argwhere(np.ones((50, 30))))[:600]
    features = {"item": links.noise(30, 3), "user": links.noise(50, 6)}
    held_out = {"test_edges": pairs[400:500], "test_negatives": pairs[500:]}
    store, run = links.make_store(tmp_path, pairs[:400], features, ends=("user", "item"), **held_out), tmp_path / "run"
    test = links.train_run(store, run, "--hidden", 8, "--max-steps", 3, "--embedding-dim", 4)[-1]["test"]
    np.savetxt(tmp_path / "pairs.csv", pairs[400:], "%d", ",")
    logits = predict_array(run, "--pairs", tmp_path / "pairs.csv", "--logits")[:, 0]
    del test["protocol"]
    assert test == pytest.approx(links.ranking_metrics(logits[:100], logits[100:]), abs=1e-5)
    assert predict_array(run, "--table").shape == (50, 4)
    assert predict_array(run, "--table", "--type", "item").shape == (30, 4)


def test_a_typed_run_exports_the_types_that_have_rows(tmp_path):
    widths = {"author": 0, "paper": 12, "venue": 0}
    store = typed_graphs.make_store(tmp_path, "--fill-features", "none", n_papers=60, widths=widths)
    run, out = tmp_path / "run", ["--out", tmp_path / "out.csv", "--table"]
    make_run(store, run, "--model", "rsage", "--fanout", -1, "--embedding-dim", 3, "--norm", "none")
    rows = {name: predict_array(run, "--table", "--type", name) for name in ("author", "venue")}
    rows["paper"] = np.load(tmp_path / "paper.npy")
    w = read_weights(run / "weights.safetensors")[0]
    logits = 0
    for src, name in ("author", "writes"), ("paper", "cites"), ("venue", "hosts"):
        prefix = f"convs.0.convs.<{src}___{name}___paper>."
        ends = np.load(tmp_path / f"{name}.npy")
        a = np.zeros((60, len(rows[src])))
        a[ends[1], ends[0]] = 1
        a = np.maximum(a, a.T) if src == "paper" else a
        mean = a @ rows[src] / np.maximum(a.sum(1, keepdims=True), 1)
        logits += mean @ w[prefix + "lin_l.weight"].T + w[prefix + "lin_l.bias"]
        logits += rows["paper"] @ w[prefix + "lin_r.weight"].T
    np.testing.assert_allclose(predict_array(run, "--logits"), logits, atol=1e-5)
    assert "choose one, as in --type author" in failure("gnn-predict", run, *out, status=2)
    assert "learned no rows for 'paper'" in failure("gnn-predict", run, *out, "--type", "paper", status=2)


def test_another_store_needs_the_run_s_nodes(run, tmp_path):
    relabelled = make_store(tmp_path, BARE | {"labels": (BARE["labels"] + 1) % 4})
    assert np.array_equal(predict_array(run, "--store", relabelled), predict_array(run))
    other = make_store(tmp_path, BARE | {"edges": BARE["edges"][::-1]}, name="other")
    for what in [], ["--exact"], ["--table"]:
        said = failure("gnn-predict", run, "--out", tmp_path / "out.npy", "--store", other, *what)
        assert "other: its nodes are not those that" in said


@pytest.mark.parametrize("what", [[], ["--exact"], ["--table"]])
def test_a_run_may_move_and_be_read_only_but_not_lose_its_rows(run, tmp_path, what):
    moved, out = shutil.copytree(run, tmp_path / "moved"), tmp_path / "out.npy"
    files = {path: path.read_bytes() for path in moved.iterdir()}
    for path in *files, moved:
        path.chmod(0o555)
    predict(moved, out, *what)
    for path in *files, moved:
        path.chmod(0o755)
    assert np.array_equal(np.load(out), predict_array(run, *what))
    assert files == {path: path.read_bytes() for path in moved.iterdir()}
    out.unlink()
    for spoil in (
        lambda p: p.write_bytes(files[p][::-1]),
        lambda p: p.write_bytes(files[p][:99]),
        lambda p: p.unlink(),
    ):
        for path in moved.glob("tables.*"):
            spoil(path)
        said = failure("gnn-predict", moved, "--out", out, "--force", *what)
        assert re.search(r"moved/tables\.\w+\.rows: .* needs the embeddings", said)
        assert not out.exists()


@pytest.mark.parametrize("what", [["--table"], ["--exact"], []])
def test_a_table_larger_than_the_budget_changes_no_byte(tmp_path, what):
    graph = make_graph(6000, 20000)
    run = tmp_path / "run"
    flags = ["--embedding-dim", 2048, "--embedding-optimizer", "adam", "--fanout", "2,2", "--max-steps", 2, "--no-eval"]
    make_run(make_store(tmp_path, graph), run, *flags)
    command = ["gnn-predict", run, "--devices", "cpu", "--split", "test", *what]
    least = int(re.search(r"--memory (\d+)M", failure(*command, "--out", tmp_path / "a.npy", "--memory", "1M"))[1])
    tight = summary(*command, "--out", tmp_path / "a.npy", "--memory", f"{least}M")
    summary(*command, "--out", tmp_path / "b.npy")
    assert SANITIZED or tight["peak_rss_bytes"] <= least << 20
    assert (tmp_path / "a.npy").read_bytes() == (tmp_path / "b.npy").read_bytes()


def test_the_table_refuses_what_does_not_apply(run, stores, tmp_path):
    out = ["--out", tmp_path / "out.npy", "--table"]
    for flags in ["--embeddings"], ["--exact"], ["--top", 3], ["--fanout", 2]:
        assert f"{flags[0]} does not apply" in failure("gnn-predict", run, *out, *flags, status=2)
    make_run(stores["featured"], tmp_path / "plain")
    assert "learned no rows" in failure("gnn-predict", tmp_path / "plain", *out, status=2)
