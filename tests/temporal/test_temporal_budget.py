"""Neither the memory budget nor a kill changes a temporal run's answer."""

import json
import random
import signal
import subprocess
import time

import numpy as np
import pytest
from programs import SANITIZED, command, failure, summary
from streams import NARROW, habits, store_of
from training import least_budget, train, train_events


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "steps", "valid", "test", "best_step")]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("events"), habits(4000, 3000, tick=20), "--undirected", edge_dims=5)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_node_memory_of_twice_the_budget_gives_the_same_answer(tmp_path):
    rng, n = np.random.default_rng(2), 20_000
    stream = np.column_stack([rng.integers(30_000, size=(n, 2)), np.sort(rng.integers(n // 9, size=n))])
    store = store_of(tmp_path, stream, "--undirected", edge_dims=400)
    flags = ["--model", "apan", *NARROW, "--fanout", 1, "--batch-size", 20, "--epochs", 1, "--threads", 2]
    budget = least_budget(store, *flags)
    start, *_, tight = train_events(store, *flags, "--memory", budget)
    assert start["plan"]["state_bytes"] > 2 * budget
    assert start["plan"]["host_cache_bytes"] < start["plan"]["feature_bytes"]
    assert tight["peak_rss_bytes"] <= budget
    assert answer(tight) == answer(train(store, *flags))


@pytest.mark.parametrize("model", ["tgn", "dysat"])
def test_threads_engines_and_caches_change_nothing(store, model):
    flags = ["--model", model, *NARROW, "--epochs", 2]
    expected = answer(train(store, *flags))
    for more in (["--threads", 1, "--io", "pread", "--host-cache", "5%"], ["--threads", 17, "--io", "mmap"]):
        assert answer(train(store, *flags, *more)) == expected


def start(store, run, *flags):
    line = command("gnn-train", store, "--out", run, "--json", "--resume", *flags)
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("model, devices", [("tgn", "cpu"), ("apan", "cpu,cpu")])
def test_kills_and_signals_change_nothing(store, tmp_path, model, devices):
    flags = ["--model", model, "--devices", devices, *NARROW, "--epochs", 8, "--eval-every", 23, "--chunks", 5]
    flags += ["--log-every", 1]
    whole = summary("gnn-train", store, "--out", tmp_path / "whole", *flags)
    rng, starts = random.Random(model), []
    for cut in range(12):
        with start(store, tmp_path / "cut", *flags, "--checkpoint-every", 0.003) as child:
            starts.append(json.loads(child.stdout.readline())["steps"])
            # Every other one falls in a validation, whose writes must not reach the checkpoint.
            step = (starts[-1] // 23 + 1) * 23 if cut % 2 else starts[-1] + rng.randrange(1, 30)
            next((line for line in child.stdout if json.loads(line).get("step", 0) >= step), None)
            time.sleep(rng.uniform(0, 0.003))
            child.send_signal(signal.SIGTERM if cut % 4 == 1 else signal.SIGKILL)
            child.communicate()
    assert starts[-1] > 0 and any(step % 23 for step in starts)
    assert answer(summary("gnn-train", store, "--out", tmp_path / "cut", *flags, "--resume")) == answer(whole)


def test_a_run_taken_further_needs_no_flags(store, tmp_path):
    flags = ["--devices", "cpu", *NARROW]
    summary("gnn-train", store, "--out", tmp_path, *flags, "--max-steps", 70)
    further = summary("gnn-train", store, "--out", tmp_path, "--devices", "cpu", "--resume", "--max-steps", 130)
    assert answer(further) == answer(train(store, *flags, "--max-steps", 130))


def test_lost_memory_is_an_error_and_a_replaced_runs_is_removed(store, tmp_path):
    flags = ["--out", tmp_path, "--devices", "cpu", *NARROW, "--no-eval"]
    summary("gnn-train", store, *flags, "--max-steps", 9)
    summary("gnn-train", store, *flags, "--max-steps", 9, "--force", "--model", "tgat")
    assert not list(tmp_path.glob("memory.*"))
    summary("gnn-train", store, *flags, "--max-steps", 9, "--force")
    for path in tmp_path.glob("memory.*"):
        path.unlink()
    assert "memory." in failure("gnn-train", store, *flags, "--max-steps", 20, "--resume")
