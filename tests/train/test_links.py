"""Link prediction on static graphs: no leaks, one answer, typed graphs, and what users are told."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from links import list_pairs, make_store, noise, random_pairs, train_run
from programs import BUILD, SANITIZED, failure, run, summary
from training import ingest, least_budget, losses, simulator, train, train_events

SMALL = ["--hidden", 16, "--fanout", "4,3", "--batch-size", 64, "--log-every", 1]
PAIRS = random_pairs(300, 1500)


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "valid", "test")]


def held_out_store(folder, held):
    half = len(held) // 2
    return make_store(
        folder, PAIRS[:1100], {"node": noise(300)}, "--undirected", valid_edges=held[:half], test_edges=held[half:]
    )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return held_out_store(tmp_path_factory.mktemp("links"), PAIRS[1100:1300])


@pytest.fixture(scope="module", params=["bipartite", "typed"])
def shop(request, tmp_path_factory):
    """Users buy the items of their own group, which the features hint at."""
    rng = np.random.default_rng(0)
    pairs = rng.permutation([(u, i) for u in range(120) for i in range(u % 6, 90, 6)])[:1000]
    hints = {"item": np.eye(7)[np.arange(90) % 6], "user": np.eye(9)[np.arange(120) % 6]}
    features = {name: (x + 0.3 * noise(*x.shape)).astype(np.float32) for name, x in hints.items()}
    others = []
    if request.param == "typed":
        features["brand"] = noise(10)
        others = [
            ("makes", "brand", "item", np.c_[np.arange(90) % 10, np.arange(90)]),
            ("knows", "user", "user", random_pairs(120, 99)),
        ]
    held = {"valid_edges": pairs[800:900], "test_edges": pairs[900:]}
    folder = tmp_path_factory.mktemp("shop")
    return make_store(
        folder, pairs[:800], features, "--undirected", ends=("user", "item"), others=others, **held
    ), pairs[:800]


@pytest.mark.parametrize("listing", ["once", "both ways", "both ways, and directed"])
def test_a_random_graph_cannot_be_predicted(tmp_path, listing):
    pairs = random_pairs(8000, 25_000)
    np.save(tmp_path / "edges.npy", pairs if listing == "once" else np.r_[pairs, pairs[:, ::-1]])
    np.save(tmp_path / "features.npy", noise(8000, 32))
    flags = ["--holdout", "0.58,0.01,0.41", *([] if "directed" in listing else ["--undirected"])]
    store = ingest(tmp_path, tmp_path / "store", *flags)
    test = train(store, "--hidden", 32, "--fanout", "-1", "--lr", 0.02, "--batch-size", 1024, "--max-steps", 30)["test"]
    assert test["positives"] >= 10_000
    assert test["auc"] == pytest.approx(0.5, abs=0.02)


def test_the_same_model_recognises_edges_that_do_carry_messages(tmp_path):
    """So a leak would show in the test above."""
    pairs = random_pairs(2000, 4000)
    store = make_store(tmp_path, pairs, {"node": noise(2000, 32)}, "--undirected")
    flags = ["--hidden", 32, "--fanout", "-1", "--lr", 0.02, "--batch-size", 1024, "--max-steps", 40]
    assert train(store, *flags, "--keep-targets")["loss"] < 0.55 < train(store, *flags)["loss"]


@pytest.mark.parametrize("ends", [("node", "node"), ("user", "item")])
@pytest.mark.parametrize("flags", [["--holdout", "0.8,0,0.2", "--holdout-relation", "links"], ["--undirected"]])
def test_a_listed_transpose_gives_no_edge_away(tmp_path, ends, flags):
    pairs = random_pairs(2000, 4000)
    features = {name: noise(2000, 32, seed) for seed, name in enumerate(ends)}
    others = [("linked_by", *ends[::-1], pairs[::-1, ::-1])]
    store = make_store(tmp_path, pairs, features, *flags, ends=ends, others=others)
    flags = [
        "--relation",
        "links",
        "--hidden",
        32,
        "--fanout",
        "-1",
        "--lr",
        0.02,
        "--batch-size",
        1024,
        "--max-steps",
        40,
    ]
    last = train(store, *flags)
    assert train(store, *flags, "--keep-targets")["loss"] < 0.65 < last["loss"]
    assert not last["test"] or last["test"]["auc"] == pytest.approx(0.5, abs=0.06)  # of 800 pairs


def test_held_out_edges_change_no_training_step(store, tmp_path):
    other = held_out_store(tmp_path, PAIRS[1300:])
    runs = [train_events(s, *SMALL, "--epochs", 2, "--check-negatives") for s in (store, other)]
    assert losses(runs[0]) == losses(runs[1])
    assert runs[0][-1]["weights_hash"] == runs[1][-1]["weights_hash"]
    assert runs[0][-1]["test"] != runs[1][-1]["test"]


def test_threads_caches_and_resuming_give_the_same_answer(store, tmp_path):
    flags = [
        *SMALL,
        "--scorer",
        "mlp",
        "--check-negatives",
        "--train-negatives",
        2,
        "--eval-negatives",
        3,
        "--metric",
        "hits@3",
    ]
    first = train(store, *flags, "--max-steps", 30)
    for way in (["--threads", 1, "--host-cache", 0], ["--threads", 3, "--io", "mmap"]):
        assert answer(train(store, *flags, "--max-steps", 30, *way)) == answer(first)
    train_run(store, tmp_path, *flags, "--max-steps", 11)
    assert answer(
        summary("gnn-train", store, "--out", tmp_path, "--devices", "cpu", "--resume", "--max-steps", 30)
    ) == answer(first)
    assert "--scorer mlp" in failure("gnn-train", store, "--out", tmp_path, "--resume", "--scorer", "dot", status=2)


def test_the_least_budget_is_kept_and_gives_the_same_answer():
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        store = Path(folder) / "store"
        np.save(store.parent / "edges.npy", np.random.default_rng(0).integers(40_000, size=(1_000_000, 2)))
        np.save(store.parent / "features.npy", noise(40_000, 200))
        ingest(store.parent, store, "--undirected", "--holdout", "0.999,0.0005,0.0005")
        flags = [*SMALL, "--max-steps", 6, "--check-negatives"]
        least = least_budget(store, *flags)
        tight = train_events(store, *flags, "--memory", least)
        assert answer(tight[-1]) == answer(train(store, *flags))
        assert SANITIZED or tight[-1]["peak_rss_bytes"] <= least
        assert SANITIZED or tight[0]["plan"]["host_cache_bytes"] < tight[0]["plan"]["feature_bytes"]


def assert_agree(store, flags, device):
    env = simulator("random", devices=2) if "cuda" in device else {}
    one, other = train_events(store, *flags), train_events(store, *flags, device=device, env=env)
    assert losses(other) == pytest.approx(losses(one), rel=1e-4)
    assert other[-1]["test"]["logloss"] == pytest.approx(one[-1]["test"]["logloss"], rel=1e-4)


@pytest.mark.parametrize(("model", "device"), [("gcn", "cpu,cpu,cpu"), ("gat", "cpu,cpu"), ("sage", "cuda:0,cuda:1")])
def test_devices_agree(store, model, device):
    assert_agree(store, [*SMALL, "--model", model, "--max-steps", 3], device)


@pytest.mark.parametrize("device", ["cpu,cpu,cpu", "cuda:0,cuda:1"])
def test_batches_and_shares_may_be_empty(tmp_path, device):
    store = make_store(tmp_path, PAIRS[:30], {"node": noise(300)}, "--undirected", test_edges=PAIRS[30:33])
    assert len(np.unique(list_pairs(store, "--batch-size", 1)[:, 0])) < 30
    assert_agree(store, [*SMALL, "--batch-size", 1, "--epochs", 1], device)


def test_typed_links_are_learned(shop):
    store, edges = shop
    rows = list_pairs(store, "--negatives", "binary", "--train-negatives", 3)
    assert sorted(map(tuple, rows[rows[:, 3] == 1, 1:3])) == sorted(map(tuple, edges))
    assert list(rows[rows[:, 3] == 0, 1:3].max(0)) == [119, 89]
    events = train_events(store, *SMALL, "--lr", 0.02, "--epochs", 5)
    assert (events[0]["model"]["name"], events[0]["relation"]) == ("rsage", "links")
    assert events[-1]["test"]["auc"] > 0.85  # A sixth of the negatives are as good as edges.


@pytest.mark.parametrize("device", ["cpu,cpu,cpu", "cuda:0,cuda:1"])
def test_devices_agree_on_typed_links(shop, device):
    assert_agree(shop[0], [*SMALL, "--scorer", "mlp", "--max-steps", 3], device)


def test_without_held_out_edges_embeddings_are_trained_unscored(tmp_path):
    others = [("cites", "node", "node", PAIRS[500:900])]
    store = make_store(tmp_path, PAIRS[:500], {"node": noise(300)}, others=others)
    assert "--relation, one of cites, links" in failure("gnn-train", store, "--out", tmp_path / "run", status=2)
    events = train_events(store, *SMALL, "--relation", "cites", "--max-steps", 2)
    assert (events[0]["train_edges"], events[-1]["valid"], events[-1]["test"]) == (400, None, None)


def test_relations_that_share_a_name_are_told_apart_by_their_types(tmp_path):
    features, others = {"a": noise(300), "b": noise(300)}, [("links", "b", "b", PAIRS[600:])]
    store = make_store(
        tmp_path, PAIRS[:500], features, "--undirected", ends=("a", "b"), others=others, test_edges=PAIRS[500:600]
    )
    out = tmp_path / "run"
    assert "one of b:links:b, a:links:b" in failure("gnn-train", store, "--out", out, "--relation", "links", status=2)
    assert train_events(store, *SMALL, "--max-steps", 1, "--relation", "b:links:b")[0]["train_edges"] == 900
    assert train_run(store, out, *SMALL, "--max-steps", 1)[0]["relation"] == "a:links:b"
    assert summary("gnn-train", store, "--out", out, "--devices", "cpu", "--resume", "--max-steps", 2)["steps"] == 2
    summary("gnn-predict", out, "--out", tmp_path / "top.csv", "--devices", "cpu", "--top", 1)
    assert len((tmp_path / "top.csv").read_text().splitlines()) == 301


def test_filled_features_hold_no_held_out_edge(tmp_path):
    np.save(tmp_path / "items.npy", noise(3000, 32))
    np.save(tmp_path / "rates.npy", np.random.default_rng(0).integers(3000, size=(25_000, 2)))
    (tmp_path / "schema.yml").write_text(
        "nodes: [{name: user, count: 3000}, {name: item, features: items.npy}]\n"
        "relations: [{name: rates, src: user, dst: item, edges: rates.npy}]\n"
    )
    store = ingest(tmp_path / "schema.yml", tmp_path / "store", "--undirected", "--holdout", "0.58,0,0.42")
    flags = ["--hidden", 32, "--fanout", "-1", "--lr", 0.02, "--batch-size", 1024, "--max-steps", 40]
    result = run("gnn-train", store, "--out", tmp_path / "run", "--devices", "cpu", "--json", *flags)
    last = json.loads(result.stdout.splitlines()[-1])
    assert "means over the training edges" in result.stdout + result.stderr
    assert last["loss"] < 0.6  # The model does find the edges that are in the means.
    assert last["test"]["positives"] >= 10_000
    assert last["test"]["auc"] == pytest.approx(0.5, abs=0.02)


def test_the_text_and_the_page_give_the_protocol(store, tmp_path):
    text = run(
        "gnn-train", store, "--out", tmp_path, "--devices", "cpu", *SMALL, "--epochs", 1, "--eval-negatives", 10
    ).stdout
    for shown in (text, (tmp_path / "report.html").read_text()):
        assert "each against 10 unchecked negatives" in shown
        assert "hits@10" in shown
    assert "1100 training edges" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric", "accuracy"], "auc|ap|logloss|mrr|hits@1|"),
        (["--metric", "hits@10"], "raise --eval-negatives"),
        (["--negatives", "all"], "binary or triplet"),
        (["--relation", "cites"], "no relation 'cites', only links"),
        (["--class-weights", "balanced"], "does not apply to links"),
        (["--task", "node", "--keep-targets"], "--keep-targets does not apply"),
        (["--sampler", "gpu"], "for links"),
    ],
)
def test_wrong_usage_is_explained(store, tmp_path, flags, message):
    assert message in failure("gnn-train", store, "--out", tmp_path, "--devices", "cpu", *flags, status=2)


def test_a_static_model_is_refused_the_links_of_events(tmp_path):
    (tmp_path / "events.csv").write_text("src,dst,time\n" + "".join(f"{a},{b},{t}\n" for t, (a, b) in enumerate(PAIRS)))
    store = ingest(tmp_path / "events.csv", tmp_path / "store", "--random-features", 4)
    command = ["gnn-train", store, "--out", tmp_path / "run", "--task", "link"]
    assert "from later ones" in failure(*command, "--model", "sage", status=2)
    assert "--scorer does not apply" in failure(*command, "--scorer", "mlp", status=2)


def test_ignoring_times_gives_the_scores_of_the_same_edges_without_them(tmp_path):
    np.save(tmp_path / "later.npy", PAIRS[1000:1200])
    np.save(tmp_path / "never.npy", PAIRS[1200:])
    np.save(tmp_path / "events.npy", np.c_[PAIRS[:1000], np.arange(1000)])
    flags = ["--undirected", "--random-features", 4, "--test-edges", tmp_path / "later.npy"]
    flags += ["--test-negatives", tmp_path / "never.npy", "--columns"]
    timed = ingest(tmp_path / "events.npy", tmp_path / "timed", *flags, "src,dst,time")
    bare = ingest(tmp_path / "events.npy", tmp_path / "bare", *flags, "src,dst,_")
    frozen = "--fanout", "-1,-1", "--lr", 0, "--max-steps", 1
    assert train(timed, *frozen, "--ignore-times")["test"] == pytest.approx(train(bare, *frozen)["test"], rel=1e-4)
    command = "gnn-train", timed, "--out", tmp_path / "run"
    assert "--ignore-times" in failure(*command, "--model", "sage", status=2)
    assert "in order of time" in failure(*command, "--ignore-times", "--check-negatives", status=2)


def test_a_run_resumes_with_the_relation_as_it_was_spelt(store, tmp_path):
    command = "gnn-train", store, "--out", tmp_path, "--devices", "cpu", *SMALL, "--relation", "node:links:node"
    assert [summary(*command, "--resume", "--max-steps", n)["steps"] for n in (1, 2)] == [1, 2]
