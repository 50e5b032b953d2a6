import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from programs import command, run, summary
from training import MODELS, generate, ingest, losses, train, train_events

SMALL = ["--hidden", 32, "--fanout", "6,4", "--batch-size", 256]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "a store", 6000)


@pytest.mark.parametrize("model", MODELS)
def test_neighbours_raise_the_accuracy(store, model):
    flags = ["--model", model, "--hidden", 32, "--batch-size", 128, "--epochs", 6, "--lr", 0.01]
    alone = train(store, *flags, "--fanout", "0,0")["test"]["accuracy"]
    assert train(store, *flags, "--fanout", "10,10")["test"]["accuracy"] > alone + 0.1


@pytest.mark.parametrize("model", MODELS)
def test_weights_depend_on_the_seed_and_not_on_threads_engine_or_cache(store, model):
    flags = [*SMALL, "--model", model, "--epochs", 2, "--input-dropout", 0.1 * (model == "gat")]
    expected = train(store, *flags, "--threads", 1)
    ways = [
        ["--threads", 2, "--io", "mmap"],
        ["--threads", 3, "--io", "pread", "--host-cache", 0],
        ["--threads", 19, "--io", "auto", "--host-cache", "10%"],
    ]
    for way in ways:
        got = train(store, *flags, *way)
        assert [got[key] for key in ("weights_hash", "loss", "valid", "test")] == [
            expected[key] for key in ("weights_hash", "loss", "valid", "test")
        ], way
    assert train(store, *flags, "--no-eval")["weights_hash"] == expected["weights_hash"]
    assert train(store, *flags, "--seed", 1)["weights_hash"] != expected["weights_hash"]


@pytest.mark.parametrize("flag", ["--dropout", "--input-dropout", "--attention-dropout"])
def test_dropout_acts_in_training_only(store, flag):
    flags = [*SMALL, "--model", "gat", "--lr", 0, "--max-steps", 1, "--dropout", 0]
    plain, dropped = train(store, *flags), train(store, *flags, flag, 0.5)
    assert plain["loss"] != dropped["loss"]
    assert plain["valid"] == dropped["valid"]


def test_each_epoch_visits_every_seed_once_in_a_new_order(store):
    still = ["--hidden", 8, "--fanout", "-1", "--lr", 0, "--dropout", 0, "--no-eval", "--log-every", 1, "--epochs", 2]
    whole = train(store, *still, "--batch-size", 10**6)["loss"]
    run = train_events(store, *still, "--batch-size", 500)
    assert [event["loss"] for event in run if event["event"] == "epoch"] == pytest.approx([whole] * 2, rel=1e-5)
    assert len(set(losses(run))) == 6


def test_the_test_score_is_that_of_the_best_validation_epoch(store):
    flags = [*SMALL, "--lr", 0.05]
    run = train_events(store, *flags, "--epochs", 100, "--patience", 3)
    scores = [event["valid"]["accuracy"] for event in run if event["event"] == "epoch"]
    best = int(np.argmax(scores)) + 1
    assert (run[-1]["best_epoch"], run[-1]["epochs"], run[-1]["stopped_early"]) == (best, best + 3, True)
    cut = train(store, *flags, "--epochs", best)
    assert (cut["valid"], cut["test"]) == (run[-1]["valid"], run[-1]["test"])
    assert cut["weights_hash"] != run[-1]["weights_hash"]


def test_the_summary_reports_what_was_measured_and_null_for_the_rest(store):
    run = train_events(store, *SMALL, "--max-steps", 7, "--no-eval", "--host-cache", "25%")
    last = run[-1]
    assert [event["event"] for event in run] == ["start", "epoch", "epoch", "summary"]
    assert set(run[1]["stage_seconds"]) == {"sample", "read", "compute", "wait"}
    assert (last["steps"], last["valid"], last["test"], last["hit_rate"]["gpu"]) == (7, None, None, None)
    assert 0.25 < last["hit_rate"]["host"] < 1  # More than its share, as the hot rows come first.
    assert last["seeds_per_s"] * last["train_seconds"] == pytest.approx(run[0]["train_nodes"] + 2 * 256)
    assert last["wall_seconds"] > last["train_seconds"] and last["peak_rss_bytes"] > 0


def read_safetensors(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    del header["__metadata__"]
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in header.items()
    }


def test_the_saved_weights_give_the_reported_score_in_numpy(tmp_path):
    rng = np.random.default_rng(0)
    n, labels = 300, np.arange(300) % 3
    edges, x = rng.integers(n, size=(2, 900)), (rng.normal(size=(n, 7)) + np.eye(7)[labels]).astype("f4")
    parts = dict(zip(("train", "valid", "test"), rng.permutation(n).reshape(3, -1), strict=True))
    for name, array in {"edges": edges, "features": x, "labels": labels, **parts}.items():
        np.save(tmp_path / f"{name}.npy", array)
    store, out = ingest(tmp_path, tmp_path / "store"), tmp_path / "runs" / "first"
    result = summary("gnn-train", store, "--out", out, "--devices", "cpu", "--fanout", "-1,-1", "--batch-size", 32)
    assert json.loads((out / "summary.json").read_text())["test"] == result["test"]

    weights, adjacency = read_safetensors(out / "weights.safetensors"), np.zeros((n, n))
    np.add.at(adjacency, (edges[1], edges[0]), 1)
    adjacency /= np.maximum(adjacency.sum(1, keepdims=True), 1)
    for layer in range(2):
        nbr, bias, own = (weights[f"convs.{layer}.lin_{name}"] for name in ("l.weight", "l.bias", "r.weight"))
        x = np.maximum(x, 0) if layer else x
        x = adjacency @ x @ nbr.T + x @ own.T + bias
    test = parts["test"]
    assert result["test"]["accuracy"] == pytest.approx(np.mean(x[test].argmax(1) == labels[test]))
    log_loss = np.mean(np.log(np.exp(x[test]).sum(1)) - x[test, labels[test]])
    assert result["test"]["logloss"] == pytest.approx(log_loss, rel=1e-5)


def test_flags_override_a_config_file(store, tmp_path):
    config = tmp_path / "run.yml"
    config.write_text("model: gcn\nfanout: [6, 4]\nbatch_size: 256\nhidden: 64\nmax-steps: 2\nno-eval: true\n")
    expected = train(store, *SMALL, "--model", "gcn", "--max-steps", 2)["weights_hash"]
    assert train(store, "--hidden=32", "--config", config)["weights_hash"] == expected


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_stops_the_run(store, tmp_path):
    screen, terminal = pty.openpty()
    flags = ["--out", tmp_path, "--devices", "cpu", "--batch-size", 1, "--epochs", 10**6]
    with subprocess.Popen(command("gnn-train", store, *flags), stdout=subprocess.DEVNULL, stderr=terminal) as child:
        os.close(terminal)
        shown = b""
        while b"ETA" not in shown:
            shown += os.read(screen, 1024)
        child.send_signal(signal.SIGINT)
    os.close(screen)
    assert b"epoch" in shown and child.returncode == 128 + signal.SIGINT
    assert (tmp_path / "checkpoint.safetensors").exists() and not (tmp_path / "summary.json").exists()


def test_a_pipe_gets_plain_lines(store, tmp_path):
    result = run("gnn-train", store, "--out", tmp_path, *SMALL, "--epochs", 1)
    assert "Test accuracy 0." in result.stdout and "\r" not in result.stdout + result.stderr


def test_the_sampling_benchmark_counts_the_edges_it_samples(store):
    info = summary("gnn-bench", "sample", store, "--fanout", "1", "--batch-size", 100, "--batches", 30)
    assert info["batches"] == 30 and 95 < info["mean_edges"] <= 100 < info["mean_nodes"] <= 200
