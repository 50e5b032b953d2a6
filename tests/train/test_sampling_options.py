"""--sampling, --labor-batches and --relation-fanout, through the programs."""

import numpy as np
import pytest
from programs import failure, run, summary

N = 600
TRAIN = ("--fanout", "4,4", "--hidden", 16, "--batch-size", 64, "--devices", "cpu")


def ingest(folder, weigh):
    """Only its neighbours tell a node's class: those of its own class, a quarter of them, which `weigh` can favour."""
    rng = np.random.default_rng(0)
    labels = np.arange(N) % 4
    src, dst = rng.integers(N, size=(2, 30 * N))
    rows = np.c_[src, dst, weigh(labels[src] == labels[dst])] if weigh else np.c_[src, dst]
    np.savetxt(folder / "edges.csv", rows, fmt="%g", delimiter=",")
    np.save(folder / "x.npy", (np.eye(4)[labels] + rng.normal(size=(N, 4))).astype(np.float32))
    np.save(folder / "y.npy", labels)
    columns = "src,dst,weight" if weigh else "src,dst"
    files = ("--features", folder / "x.npy", "--labels", folder / "y.npy", "--columns", columns)
    summary("gnn-ingest", folder / "edges.csv", folder / "store", *files, "--split", "0.5,0.1,0.4")
    return folder / "store"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return ingest(tmp_path_factory.mktemp("weighted"), lambda alike: np.where(alike, 100, 0.5))


def test_weights_steer_training_to_the_useful_edges(store, tmp_path):
    def accuracy(method):
        options = ("--sampling", method, "--epochs", 12, "--lr", 0.02)
        return summary("gnn-train", store, "--out", tmp_path / method, *TRAIN, *options)["test"]["accuracy"]

    assert accuracy("weighted") > accuracy("uniform") + 0.2


@pytest.mark.parametrize("method", [("weighted",), ("labor", "--labor-batches", 3)])
def test_a_run_is_the_same_on_any_threads_and_across_resume(store, tmp_path, method):
    options = (*TRAIN, "--sampling", *method, "--relation-fanout", "edge=3,5")
    whole = summary("gnn-train", store, "--out", tmp_path / "a", *options, "--max-steps", 8, "--threads", 1)
    summary("gnn-train", store, "--out", tmp_path / "b", *options, "--max-steps", 2, "--threads", 3)
    rest = ("--resume", "--max-steps", 8, "--devices", "cpu")
    assert "--sampling" in failure(
        "gnn-train",
        store,
        "--out",
        tmp_path / "b",
        *rest,
        "--relation-fanout",
        "edge=3,5",
        "--sampling",
        "labor" if method[0] == "weighted" else "weighted",
        status=2,
    )
    resumed = summary("gnn-train", store, "--out", tmp_path / "b", *rest, "--io", "mmap")
    assert resumed["weights_hash"] == whole["weights_hash"]
    summary("gnn-predict", tmp_path / "b", "--out", tmp_path / "p.csv", "--devices", "cpu")
    assert len((tmp_path / "p.csv").read_text().splitlines()) == N + 1


def test_labor_draws_the_same_on_several_devices(store, tmp_path):
    options = (*TRAIN[:-2], "--sampling", "labor", "--labor-batches", 4, "--max-steps", 3, "--no-eval")
    one, three = (
        summary("gnn-train", store, "--out", tmp_path / devices, *options, "--devices", devices)["loss"]
        for devices in ("cpu", "cpu,cpu,cpu")
    )
    assert three == pytest.approx(one, rel=1e-5)


def test_options_that_cannot_apply_are_refused(store, tmp_path):
    def refusal(where, *options, status=2):
        return failure("gnn-train", where, "--out", tmp_path / "run", *TRAIN, *options, status=status)

    assert "needs --sampling labor" in refusal(store, "--labor-batches", 4)
    assert "node:edge:node" in refusal(store, "--relation-fanout", "cites=1,1")
    for name, weigh, cause in (
        ("negative", lambda alike: alike - 0.5, "weight -0.5"),
        ("none", None, "no edge weights"),
    ):
        (tmp_path / name).mkdir()
        assert cause in refusal(ingest(tmp_path / name, weigh), "--sampling", "weighted", status=1)


def test_ignored_weights_are_noted(store, tmp_path):
    for method in ("uniform", "weighted"):
        result = run("gnn-train", store, "--out", tmp_path / method, *TRAIN, "--sampling", method, "--max-steps", 1)
        assert result.returncode == 0 and ("weights are ignored" in result.stderr) == (method == "uniform")


def test_the_benchmark_runs_every_mode(store):
    def counts(*options):
        found = summary("gnn-bench", "sample", store, "--fanout", "3,3", "--batch-size", 20, "--batches", 70, *options)
        assert found["batches"] == 70
        return found["mean_nodes"], found["mean_edges"]

    layered, labor = counts(), counts("--sampling", "labor")
    merged, induced = counts("--mode", "merged", "--threads", 1), counts("--mode", "induced", "--threads", 2)
    assert labor[0] < 0.7 * layered[0]
    assert merged[0] == induced[0] < layered[0] and merged[1] < layered[1] < induced[1]


def test_dependent_batches_share_more_rows(store):
    def measure(batches, *options):
        return summary(
            "gnn-bench",
            "sample",
            store,
            "--fanout",
            "2,2",
            "--batch-size",
            30,
            "--batches",
            batches,
            "--distinct",
            *options,
        )

    one = measure(1)
    assert one["distinct_nodes"] == one["mean_nodes"]
    assert measure(200)["distinct_nodes"] == N
    apart, together = (measure(5, "--sampling", "labor", "--labor-batches", k)["distinct_nodes"] for k in (1, 64))
    assert together < 0.8 * apart
