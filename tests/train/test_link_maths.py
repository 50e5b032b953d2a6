"""A static link run's pairs, loss, gradients and scores, against NumPy."""

import numpy as np
import pytest
from links import (
    TEST,
    adjacency,
    embed,
    list_pairs,
    make_store,
    noise,
    random_pairs,
    ranking_metrics,
    score,
    train_run,
    weights_of,
)
from training import losses, read_safetensors, simulator

N = 40
PAIRS, X = random_pairs(N, 190), noise(N)
EDGES, HELD = PAIRS[:150], PAIRS[150:]
MODEL = ["--hidden", 4, "--fanout", "-1,-1", "--dropout", 0, "--log-every", 1]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    ways = {
        "undirected": (EDGES, "--undirected"),
        "directed": (EDGES,),
        "listed both ways": (np.r_[EDGES, EDGES[:, ::-1], HELD[:, ::-1]],),
    }
    return {
        name: make_store(tmp_path_factory.mktemp("links"), edges, {"node": X}, *flags, test_edges=HELD)
        for name, (edges, *flags) in ways.items()
    }


def as_set(pairs):
    return sorted(map(tuple, pairs))


@pytest.mark.parametrize(
    ("kind", "options", "device"),
    [
        ("undirected", [], "cpu"),
        ("undirected", ["--keep-targets", "true"], "cpu"),
        ("undirected", ["--scorer", "mlp", "--negatives", "binary"], "cpu,cpu,cpu"),
        ("directed", ["--scorer", "mlp", "--train-negatives", 3], "cpu"),
        ("listed both ways", [], "cpu,cpu"),
        ("undirected", [], "cuda:0,cuda:1"),
        ("directed", ["--scorer", "mlp"], "cuda:0"),
    ],
)
def test_a_step_has_the_loss_and_gradients_of_a_graph_without_its_targets(stores, tmp_path, kind, options, device):
    store, options = stores[kind], ["--batch-size", 30, *options]
    env = simulator("random", checked=True, devices=2) if "cuda" in device else {}
    flags = [*MODEL, *(o for o in options if o != "true"), "--max-steps", 1, "--lr", 0, "--no-eval"]
    run = train_run(store, tmp_path, *flags, device=device, env=env)
    rows = list_pairs(store, *options)
    _, src, dst, label = rows[rows[:, 0] == 0].T
    a = adjacency(N, EDGES, kind != "directed")
    if "--keep-targets" not in options:
        a[src[label == 1], dst[label == 1]] = a[dst[label == 1], src[label == 1]] = 0
    w = weights_of(tmp_path)

    def loss():
        z = embed(w, a, X)
        return np.logaddexp(0, score(w, z[src], z[dst]) * (1 - 2 * label)).mean()

    assert losses(run) == [pytest.approx(loss(), rel=1e-5)]
    state = read_safetensors(tmp_path / "checkpoint.safetensors")[0]
    for name, values in w.items():
        expected = np.zeros_like(values)
        for at in np.ndindex(values.shape):
            for sign in (1, -1):
                values[at] += sign * 1e-6
                expected[at] += sign * loss() / 2e-6
                values[at] -= sign * 1e-6
        assert np.abs(expected).max() > 0
        # After one step, Adam's mean is a tenth of the gradient.
        np.testing.assert_allclose(10 * state[f"_adam.mean.{name}"], expected, rtol=1e-3, atol=1e-6)


def test_an_epoch_has_each_pair_once_whatever_the_shares(stores):
    for kind, tidy in (("undirected", np.sort), ("directed", np.asarray)):
        first, shared, second = (
            list_pairs(stores[kind], "--batch-size", 16, epoch=epoch, shares=shares)
            for epoch, shares in ((0, 1), (0, 5), (1, 1))
        )
        assert np.array_equal(first, shared)
        assert not np.array_equal(first, second)
        for rows in (first, second):
            assert as_set(tidy(rows[rows[:, 3] == 1, 1:3])) == as_set(tidy(EDGES))


def test_negatives_keep_an_end_or_neither_and_are_uniform(stores):
    for way in ("triplet", "binary"):
        rows = list_pairs(stores["directed"], "--negatives", way, "--train-negatives", 40).reshape(len(EDGES), 41, 4)
        kept = (rows[:, 1:, 1] == rows[:, :1, 1]).mean()
        assert kept == 1 if way == "triplet" else kept < 2 / N
        for end in (2,) if way == "triplet" else (1, 2):
            counts = np.bincount(rows[:, 1:, end].ravel(), minlength=N)
            assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 80  # 39 degrees of freedom


def test_negatives_are_checked_against_training_edges_only(stores):
    def share_among(edges, *options):
        _, src, dst, label = list_pairs(stores["undirected"], "--train-negatives", 30, *options).T
        return adjacency(N, edges, True)[dst, src][label == 0].mean()

    assert share_among(EDGES) > 0.15
    assert share_among(EDGES, "--check-negatives", "true") < 0.005
    assert share_among(HELD, "--check-negatives", "true") > share_among(HELD) > 0.03


@pytest.mark.parametrize(("rivals", "device"), [("drawn", "cpu"), ("own", "cpu,cpu"), ("shared", "cpu,cpu,cpu")])
def test_scores_are_those_of_ogb(tmp_path, rivals, device):
    rng = np.random.default_rng(3)
    own, shared = rng.integers(N, size=(len(HELD), 12)), np.r_[rng.integers(N, size=(60, 2)), HELD[:5]]
    own[:5, 0] = HELD[:5, 1]  # Both have ties.
    stored = {"drawn": {}, "own": {"test_negative_dsts": own}, "shared": {"test_negatives": shared}}[rivals]
    store = make_store(tmp_path, EDGES, {"node": X}, "--undirected", test_edges=HELD, **stored)
    options = ["--batch-size", 25, *(["--eval-negatives", 20] if rivals == "drawn" else [])]
    test = train_run(store, tmp_path / "run", *MODEL, *options, "--max-steps", 3, device=device)[-1]["test"]
    w = weights_of(tmp_path / "run")
    z = embed(w, adjacency(N, EDGES, True), X)
    positives = score(w, z[HELD[:, 0]], z[HELD[:, 1]])
    if rivals == "drawn":
        pairs = list_pairs(store, *options, part=TEST)[:, 1:3].reshape(len(HELD), 21, 2)
        assert as_set(pairs[:, 0]) == as_set(HELD)
        keeps = (pairs == pairs[:, :1]).all(1)
        assert (keeps.sum(1) == 1).all()
        assert keeps.any(0).all()
        logits = score(w, z[pairs[..., 0]], z[pairs[..., 1]])
        positives, negatives = logits[:, 0], logits[:, 1:]
    else:
        negatives = score(w, z[HELD[:, :1]], z[own]) if rivals == "own" else score(w, z[shared[:, 0]], z[shared[:, 1]])
    assert {"drawn": "20 unchecked", "own": "own 12", "shared": "all 65"}[rivals] in test.pop("protocol")
    assert test == pytest.approx(ranking_metrics(positives, negatives), abs=1e-5)
