"""--parallel split and --full-graph, against one device."""

import numpy as np
import pytest
from programs import SANITIZED, data_set, events, failure, summary
from training import generate, ingest, least_budget, losses, read_safetensors, simulator, train, train_events
from typed_graphs import make_store

FLAGS = ["--hidden", 8, "--fanout", "4,3", "--batch-size", 24, "--lr", 0.02]
TYPED_NODES = 450 + 300 + 9


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("plain") / "store", 400, dims=6)


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("typed"))


def devices(kind, n):
    if kind == "cpu":
        return ["--devices", ",".join(["cpu"] * n)], None
    return ["--devices", "auto", "--gpu-cache", "15%"], simulator("random", checked=n == 3, devices=n)


def first_steps(store, run, *flags, n_steps=10, env=None):
    """The first step's gradient, as a tenth of it stands in Adam's mean, and the losses."""
    flags = ["gnn-train", store, "--out", run, *flags, "--weight-decay", 0, "--no-eval", "--log-every", 1]
    first = events(*flags, "--max-steps", 1, "--force", env=env)
    tensors, _ = read_safetensors(run / "checkpoint.safetensors")
    gradient = np.concatenate([t.ravel() for name, t in tensors.items() if name.startswith("_adam.mean.")])
    return gradient, losses(first + events(*flags, "--max-steps", n_steps, "--resume", env=env)), first[0]


def expect_agreement(store, folder, flags, kind, n, split=("--parallel", "split"), n_steps=10):
    several, env = devices(kind, n)
    gradient, loss, _ = first_steps(store, folder / "one", *flags, "--devices", "cpu", n_steps=n_steps)
    shared, shared_loss, start = first_steps(store, folder / "all", *flags, *several, *split, n_steps=n_steps, env=env)
    assert (start["parallel"], start["ranks"], len(loss)) == ("split", n, n_steps)
    assert np.linalg.norm(shared - gradient) < 1e-5 * np.linalg.norm(gradient)
    np.testing.assert_allclose(shared_loss, loss, atol=1e-3)


CASES = [("rgat", kind, n) for kind in ("cpu", "gpu") for n in (2, 3, 4)] + [("hgt", "cpu", 2), ("rsage", "cpu", 3)]


@pytest.mark.parametrize(("model", "kind", "n"), [c for c in CASES if not SANITIZED or c[1] == "cpu" or c[2] == 2])
def test_typed_models_follow_one_device(typed, tmp_path, model, kind, n):
    expect_agreement(typed, tmp_path, [*FLAGS, "--model", model], kind, n)


MAPS = {
    "one is empty": lambda n_nodes, n: np.arange(n_nodes) % (n - 1) + 1,
    "one has all": lambda n_nodes, n: np.zeros(n_nodes, np.int8),
    "ranges": lambda n_nodes, n: np.arange(n_nodes) * n // n_nodes,
}
MAP_CASES = [
    ("sage", "one is empty", "cpu", 3),
    ("sage", "one has all", "gpu", 2),
    ("sage", "ranges", "cpu", 4),
    ("gat", "one is empty", "gpu", 4),
    ("gat", "one has all", "cpu", 2),
    ("rgat", "one is empty", "cpu", 4),
    ("rgat", "one is empty", "gpu", 2),
    ("rgat", "ranges", "cpu", 3),
]


@pytest.mark.parametrize(("model", "name", "kind", "n"), MAP_CASES)
def test_any_map_follows_one_device(plain, typed, tmp_path, model, name, kind, n):
    store, n_nodes = (typed, TYPED_NODES) if model == "rgat" else (plain, 400)
    np.save(tmp_path / "map.npy", MAPS[name](n_nodes, n))
    expect_agreement(store, tmp_path, [*FLAGS, "--model", model], kind, n, split=["--partition", tmp_path / "map.npy"])


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--task", "link", "--model", "gcn", "--no-features", "--embedding-dim", 4],
        ["--embedding-dim", 4, "--sampling", "labor", "--normalize", "--input-dropout", 0.2],
    ],
)
def test_links_and_embeddings_follow_one_device(plain, tmp_path, flags, kind):
    expect_agreement(plain, tmp_path, [*FLAGS, *flags], kind, 2)


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_the_full_graph_follows_one_device(typed, tmp_path, kind):
    expect_agreement(typed, tmp_path, ["--model", "rgat", "--hidden", 8, "--full-graph"], kind, 2, split=[], n_steps=4)


@pytest.mark.skipif(SANITIZED, reason="the small graph takes the same paths")
def test_full_graph_rgat_on_acm(tmp_path):
    store = ingest(data_set("acm"), tmp_path / "store", "--undirected")
    expect_agreement(store, tmp_path, ["--model", "rgat", "--hidden", 32, "--full-graph"], "cpu", 4, split=[])


def test_links_of_the_full_graph(plain, tmp_path):
    flags = ["--task", "link", "--hidden", 8, "--full-graph"]
    assert "add --keep-targets" in failure("gnn-train", plain, "--out", tmp_path, *flags, status=2)
    expect_agreement(plain, tmp_path, [*flags, "--keep-targets"], "cpu", 2, split=[], n_steps=3)
    assert train(plain, *flags, "--keep-targets", "--epochs", 2)["steps"] == 2


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "valid", "test")]


def test_the_full_graph_is_one_batch_of_all_neighbours(plain, tmp_path):
    flags = ["--hidden", 8, "--epochs", 5, "--host-cache", "30%"]
    full = train(plain, *flags, "--full-graph")
    assert answer(full) == answer(train(plain, *flags, "--fanout", "-1,-1", "--batch-size", 400))
    flags = ["gnn-train", plain, "--hidden", 8, "--full-graph", "--devices", "cpu,cpu", "--parallel", "data"]
    summary(*flags, "--out", tmp_path / "cut", "--epochs", 2)
    resumed = summary(*flags, "--out", tmp_path / "cut", "--epochs", 5, "--resume")
    assert answer(resumed) == answer(summary(*flags, "--out", tmp_path / "whole", "--epochs", 5))
    assert summary("gnn-predict", tmp_path / "cut", "--out", tmp_path / "all.csv", "--split", "all")["rows"] == 400


def test_no_cache_or_transport_changes_a_bit_of_an_exchange(plain):
    flags = [*FLAGS, "--parallel", "split", "--epochs", 1, "--collective", "copy"]
    env = simulator("reverse", devices=3)
    runs = [
        train(plain, *flags, "--gpu-cache", gpu, "--host-cache", host, device="auto", env=env)
        for gpu, host in [(0, 0), ("10%", "20%"), ("100%", 0)]
    ]
    assert answer(runs[0]) == answer(runs[1]) == answer(runs[2])
    assert [run["hit_rate"]["peer"] for run in runs] == [0, 0, 0]
    assert runs[0]["hit_rate"]["gpu"] == 0 < runs[1]["hit_rate"]["gpu"] < runs[2]["hit_rate"]["gpu"] == 1


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_the_least_budget_holds(tmp_path):
    store = generate(tmp_path / "store", 100_000, dims=128)
    flags = ["--parallel", "split", "--hidden", 64, "--fanout", "10,10,5", "--max-steps", 4, "--no-eval"]
    budget = least_budget(store, *flags, device="cpu,cpu,cpu")
    tight = train(store, *flags, "--memory", budget, device="cpu,cpu,cpu")
    assert tight["peak_rss_bytes"] <= budget
    assert tight["weights_hash"] == train(store, *flags, device="cpu,cpu,cpu")["weights_hash"]


@pytest.mark.parametrize("fault", ["kernel:1:60", "nccl:2:3"])
def test_a_failure_in_an_exchange_stops_all(plain, tmp_path, fault):
    flags = [*FLAGS, "--parallel", "split", "--devices", "auto"]
    assert "cuda:" in failure(
        "gnn-train", plain, "--out", tmp_path, *flags, env=simulator("random", devices=3, fail=fault)
    )


def test_what_cannot_be_split_is_refused(plain, tmp_path):
    for flags, cause in [
        (["--model", "tgn", "--parallel", "split"], "for the static models"),
        (["--parallel", "data", "--partition", "map.npy"], "--partition is for --parallel split"),
        (["--full-graph", "--fanout", "5,5"], "takes all seeds and neighbours"),
        (["--full-graph", "--batch-size", 10], "takes all seeds and neighbours"),
    ]:
        assert cause in failure("gnn-train", plain, "--out", tmp_path, *flags, status=2)
    assert train_events(plain, *FLAGS, "--parallel", "split", "--max-steps", 1)[0]["parallel"] == "data"
