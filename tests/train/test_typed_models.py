"""R-GAT and HGT, end to end. test_typed_data.py does the same for relational GraphSAGE."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, SANITIZED, failure, summary
from training import least_budget, losses, read_safetensors, simulator, train, train_events
from typed_graphs import make_store, write_graph

MODELS = {
    "rgat": ["--model", "rgat", "--hidden", 8, "--heads", 2],
    "wide_rgat": ["--model", "rgat", "--hidden", 64, "--heads", 2],  # Its backward pass reads the caches' rows again.
    "hgt": ["--model", "hgt", "--hidden", 8, "--heads", 2],
}
FLAGS = ["--fanout", "3,2", "--batch-size", 24, "--lr", 0.01, "--attention-dropout", 0.1, "--log-every", 1]
MIB = 1 << 20


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("typed"), "--dtype", "f16")


@pytest.fixture(scope="module")
def large():
    """About 40 MiB, and beside the build, since $TMPDIR may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield make_store(Path(folder), n_papers=8_000, widths={"author": 600, "paper": 301, "venue": 50})


@pytest.fixture(params=MODELS)
def flags(request):
    return [*MODELS[request.param], *FLAGS]


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "valid", "test")]


def test_it_learns_from_neighbours_and_predicts_what_it_evaluated(store, flags, tmp_path):
    last = summary(
        "gnn-train", store, "--out", tmp_path / "run", "--devices", "cpu", *flags, "--epochs", 10, "--dropout", 0.1
    )
    assert last["test"]["accuracy"] > 0.9
    line = ["gnn-predict", tmp_path / "run", "--out", tmp_path / "p.npy", "--devices", "cpu", "--force"]
    summary(*line, "--split", "test", "--batch-size", 7)
    classes = write_graph(tmp_path / "again")[1][np.loadtxt(tmp_path / "p.ids.csv", int, skiprows=1)]
    scores = np.load(tmp_path / "p.npy")
    assert np.mean(scores.argmax(1) == classes) == pytest.approx(last["test"]["accuracy"])
    assert -np.log(scores[np.arange(len(classes)), classes]).mean() == pytest.approx(last["test"]["logloss"], abs=1e-5)
    summary(*line, "--embeddings")
    assert np.load(tmp_path / "p.npy").shape == (300, flags[3])


def test_a_resumed_run_ends_as_an_unbroken_one(store, flags, tmp_path):
    def checkpoint(run, *more):
        last = summary("gnn-train", store, "--out", tmp_path / run, "--devices", "cpu", *more)
        state = read_safetensors(tmp_path / run / "checkpoint.safetensors")[0]
        return answer(last), {name: values.tolist() for name, values in state.items()}

    n_steps = 16  # Two epochs.
    whole = checkpoint("whole", *flags, "--max-steps", n_steps)
    checkpoint("parts", *flags, "--max-steps", n_steps // 2)
    assert checkpoint("parts", "--resume", "--max-steps", n_steps, "--threads", 1) == whole
    assert "hgt" in flags or 0 not in whole[1]["norms.0.running_mean"]


def test_every_budget_is_kept_and_threads_change_nothing(large, flags):
    flags += ["--fanout", "4,3", "--batch-size", 400, "--max-steps", 6, "--no-eval"]
    in_memory, least = train(large, *flags, "--threads", 3), least_budget(large, *flags, "--threads", 1)
    for budget, way in [(least, []), (least + 12 * MIB, ["--scratch", large.parent, "--host-cache", 0])]:
        last = train(large, *flags, "--threads", 1, "--memory", budget, *way)
        assert answer(last) == answer(in_memory)
        assert last["hit_rate"]["host"] < 1
        assert SANITIZED or last["peak_rss_bytes"] <= budget


def test_ranks_agree_with_one_but_for_batch_norm(store, flags):
    flags += ["--max-steps", 6, "--layer-norm", "--no-eval"]
    one, three = (losses(train_events(store, *flags, device=device)) for device in ("cpu", "cpu,cpu,cpu"))
    assert three == pytest.approx(one, abs=1e-4)


@pytest.mark.parametrize("n_ranks", [1, 2])
def test_gpus_agree_with_as_many_cpu_ranks(store, flags, n_ranks):
    flags += ["--max-steps", 2, "--batch-size", 3, "--no-eval", "--host-cache", "30%"]
    env = simulator("random", checked=True, devices=n_ranks)
    gpus = train_events(store, *flags, "--gpu-cache", "15%", device="auto", env=env)
    cpus = train_events(store, *flags, device=",".join(["cpu"] * n_ranks))
    assert losses(gpus) == pytest.approx(losses(cpus), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "gat"], "use rsage, rgat or hgt"),
        (["--model", "hgt", "--share-weights", "on"], "--share-weights does not apply to --model hgt"),
        (["--model", "rgat", "--norm", "batch", "--layer-norm"], "choose one of"),
        (["--model", "rgat", "--self-loops", "on"], "--self-loops does not apply"),
    ],
)
def test_options_that_do_not_fit_are_refused(store, tmp_path, options, message):
    assert message in failure("gnn-train", store, "--out", tmp_path, "--devices", "cpu", *options, status=2)


def test_it_learns_links_between_two_types(flags, tmp_path):
    held_out = make_store(tmp_path, "--holdout", "0.8,0.1,0.1", "--holdout-relation", "author:writes:paper")
    last = train(held_out, *flags, "--relation", "writes", "--batch-size", 90, "--epochs", 12, "--dropout", 0)
    assert last["test"]["auc"] > 0.65  # Classes alone allow 0.83.
