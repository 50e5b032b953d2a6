"""The run folder: checkpoints, exact resume, and what survives a failure."""

import json
import os
import random
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from programs import command, events, failure, summary
from training import generate, losses, read_safetensors, simulator, train, write_safetensors

FLAGS = ["--devices", "cpu", "--hidden", 16, "--fanout", "4,3", "--batch-size", 32, "--lr", 0.02, "--seed", 3]
EPOCH_STEPS = 19


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 3000)


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "steps", "valid", "test", "best_step", "ended_by")]


def curves(run):
    """The metrics without what depends on time and on where a run was cut."""
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    steps = [e for e in lines if e["event"] == "step"]
    return steps, [(e["steps"], e["valid"], e["lr"]) for e in lines if e["event"] in ("epoch", "valid")]


def start(store, run, *flags, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command("gnn-train", store, "--out", run, "--json", *flags), **pipes, **options)


def read_until_step(child, step):
    """Returns the step that the run began at."""
    first = json.loads(child.stdout.readline())["steps"]
    for line in child.stdout:
        if json.loads(line).get("step", 0) >= step:
            break
    return first


def contents(run):
    return {path.name: path.read_bytes() for path in run.iterdir()}


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_twenty_kills_change_nothing(store, tmp_path, devices):
    flags = [*FLAGS, "--devices", devices, "--epochs", 60, "--eval-every", 13, "--lr-schedule", "plateau"]
    flags += ["--log-every", 1]
    whole = summary("gnn-train", store, "--out", tmp_path / "whole", *flags)
    rng, starts = random.Random(devices), []
    for kill in range(20):
        budget = rng.choice([[], ["--host-cache", "10%"], ["--threads", 1, "--io", "pread"]])
        with start(store, tmp_path / "cut", *flags, *budget, "--resume", "--checkpoint-every", 0.003) as child:
            if kill % 5:  # The others fall in the start-up.
                starts.append(read_until_step(child, (starts[-1] if starts else 0) + rng.randrange(1, 30)))
            time.sleep(rng.uniform(0, 0.01))
            child.kill()
    assert starts[-1] > 0 and any(step % EPOCH_STEPS and step % 13 for step in starts)
    assert answer(summary("gnn-train", store, "--out", tmp_path / "cut", *flags, "--resume")) == answer(whole)
    assert curves(tmp_path / "cut") == curves(tmp_path / "whole")
    best = [read_safetensors(tmp_path / run / "weights.safetensors")[0] for run in ("whole", "cut")]
    assert all(np.array_equal(best[0][name], best[1][name]) for name in best[0])


@pytest.mark.parametrize("number, on_gpus", [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGTERM, True)])
def test_a_signal_saves_every_step_that_was_reported(store, tmp_path, number, on_gpus):
    env = simulator("random", devices=2) if on_gpus else {}
    flags = [*FLAGS, "--devices", "auto" if on_gpus else "cpu", "--no-eval", "--batch-size", 2, "--log-every", 1]
    with start(store, tmp_path, *flags, "--epochs", 10**6, env=os.environ | env) as child:
        read_until_step(child, 5)
        child.send_signal(number)
        step = max([5, *(json.loads(line).get("step", 0) for line in child.stdout)])
        assert f"after step {step}; add --resume" in child.stderr.read()
    assert child.returncode == 128 + number
    rest = events("gnn-train", store, "--out", tmp_path, *flags, "--resume", "--max-steps", step + 4, env=env)
    assert rest[0]["steps"] == step
    assert rest[-1]["weights_hash"] == train(store, *flags, "--max-steps", step + 4, env=env)["weights_hash"]


def test_a_run_taken_further_needs_no_flags_and_ends_as_a_longer_one(store, tmp_path):
    flags = [*FLAGS, "--model", "gat", "--lr-schedule", "plateau", "--lr-every", 1]
    summary("gnn-train", store, "--out", tmp_path, *flags, "--max-steps", 25)
    resume = ["gnn-train", store, "--out", tmp_path, "--resume", "--devices", "cpu"]
    longer = summary(*resume, "--epochs", 6)
    assert answer(longer) == answer(train(store, *flags, "--epochs", 6))
    again = events(*resume, "--log-every", 1)
    assert not losses(again) and answer(again[-1]) == answer(longer)


def test_resuming_on_other_devices(store, tmp_path):
    flags = ["gnn-train", store, "--out", tmp_path / "moved", *FLAGS, "--log-every", 1, "--resume"]
    seen = losses(events(*flags, "--max-steps", 3))
    seen += losses(events(*flags, "--max-steps", 7, "--devices", "auto", env=simulator(devices=3)))
    seen += losses(events(*flags, "--max-steps", 10, "--devices", "cpu,cpu"))
    stayed = events("gnn-train", store, "--out", tmp_path / "stayed", *FLAGS, "--log-every", 1, "--max-steps", 10)
    assert seen == pytest.approx(losses(stayed), abs=1e-4)


def test_the_recorded_options_repeat_the_run(store, tmp_path):
    run = tmp_path / 'a "run": #1'
    first = summary("gnn-train", store, "--out", run, "--hidden", 8, "--fanout", "-1,2", "--scratch", run / "x: y")
    second = summary("gnn-train", store, "--out", tmp_path / "b", "--config", run / "options.yml")
    assert answer(first) == answer(second)
    assert (run / "options.yml").read_text() == (tmp_path / "b" / "options.yml").read_text()
    about = json.loads((run / "run.json").read_text())
    assert about["store_fingerprint"] == summary("gnn-info", store)["fingerprint"] and about["run_version"] == 1


def test_options_in_a_second_yaml_document_are_not_lost(store, tmp_path):
    config = tmp_path / "joined.yml"
    config.write_text("---\nmax-steps: 1\n---\n")
    assert train(store, *FLAGS, "--config", config)["steps"] == 1
    config.write_text("---\nmax-steps: 1\n---\nhidden: 3\n")
    message = failure("gnn-train", store, "--out", tmp_path / "run", "--config", config, status=2)
    assert "line 4: expected one document" in message


@pytest.fixture
def run(store, tmp_path):
    summary("gnn-train", store, "--out", tmp_path / "run", *FLAGS, "--epochs", 2)
    return tmp_path / "run"


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--hidden", 32], "--hidden 16"),
        (["--normalize"], "--normalize at its"),
        (["--seed", 0], "--seed 3"),
        (["--no-eval"], "--no-eval at its"),  # No later weights could become the best.
    ],
)
def test_resuming_with_another_model_is_refused(store, run, flags, words):
    before = contents(run)
    assert words in failure("gnn-train", store, "--out", run, "--resume", *flags, status=2)
    assert contents(run) == before


def test_a_default_that_is_spelled_out_counts_as_given(store, tmp_path):
    resume = ["gnn-train", store, "--out", tmp_path, "--resume", "--devices", "cpu", "--hidden", 8]
    summary(*resume, "--lr-schedule", "step", "--max-steps", 1)
    assert "--lr-schedule step" in failure(*resume, "--lr-schedule", "constant", status=2)
    assert summary(*resume, "--seed", 0, "--max-steps", 2)["steps"] == 2


@pytest.mark.parametrize("flags", [[], ["--init", "ignored.safetensors"]])
def test_the_recorded_options_keep_init_over_a_resume(store, run, tmp_path, flags):
    tuned = ["gnn-train", store, "--out", tmp_path / "b", *FLAGS]
    summary(*tuned, "--init", run / "weights.safetensors", "--epochs", 1)
    resumed = summary(*tuned, "--resume", *flags, "--epochs", 2)
    assert answer(train(store, "--config", tmp_path / "b" / "options.yml")) == answer(resumed)


def test_a_store_that_does_not_match(run, tmp_path):
    before = contents(run)
    assert "does not match" in failure("gnn-train", generate(tmp_path / "other", 2999), "--out", run, "--resume")
    assert contents(run) == before


def test_any_damage_to_a_checkpoint_is_found_and_the_previous_one_serves(store, run):
    path, rng = run / "checkpoint.safetensors", random.Random(1)
    good, resume = path.read_bytes(), ["gnn-train", store, "--out", run, "--resume", "--devices", "cpu", "--epochs", 3]
    flipped = [(at, 1 << rng.randrange(8)) for at in [*range(0, 70, 3), *rng.sample(range(len(good)), 20)]]
    damaged = [good[:at] + bytes([good[at] ^ bit]) + good[at + 1 :] for at, bit in flipped]
    for bad in [b"", good[:5], good[:900], good[:-1], good + b"\0", *damaged]:
        path.write_bytes(bad)
        before, message = contents(run), failure(*resume)
        assert f"{path}: the file is damaged" in message and "previous.safetensors" in message
        assert contents(run) == before
    path.unlink()
    rest = events(*resume)
    assert rest[0]["steps"] == EPOCH_STEPS and answer(rest[-1]) == answer(train(store, *FLAGS, "--epochs", 3))


@pytest.mark.parametrize("limit", [100, 3000, 12000])
def test_a_full_disk_leaves_the_last_checkpoint(store, run, limit):
    before, resume = contents(run), ["gnn-train", store, "--out", run, "--resume", "--devices", "cpu", "--epochs", 3]
    message = failure(*resume, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert str(run) in message and "cannot write" in message
    after = contents(run)
    assert set(after) <= set(before)
    assert all(after[name] == before[name] for name in ("checkpoint.safetensors", "weights.safetensors"))
    assert answer(summary(*resume)) == answer(train(store, *FLAGS, "--epochs", 3))


def test_divergence_leaves_the_last_finite_checkpoint(store, tmp_path):
    assert "NaN" in failure(
        "gnn-train", store, "--out", tmp_path, *FLAGS, "--no-eval", "--batch-size", 999, "--lr", 1e30
    )
    assert all(np.isfinite(array).all() for array in read_safetensors(tmp_path / "checkpoint.safetensors")[0].values())
    assert not (tmp_path / "summary.json").exists()


def test_nothing_of_the_users_is_overwritten_unasked(store, run, tmp_path):
    for name in "checkpoint.safetensors", "previous.safetensors":
        (run / name).unlink()
    (tmp_path / "report.html").write_text("mine")
    for folder in run, tmp_path:
        for flags in [], ["--resume"]:
            assert "--force" in failure("gnn-train", store, "--out", folder, *FLAGS, *flags)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(store, tmp_path):
    with start(store, tmp_path, *FLAGS, "--epochs", 10**6) as child:
        child.stdout.readline()
        message = failure("gnn-train", store, "--out", tmp_path, "--resume")
        child.kill()
    assert "another gnn-train" in message


@pytest.mark.parametrize("dtype", [None, np.float32, np.float16])
def test_init_starts_from_the_weights(store, run, tmp_path, dtype):
    path = run / "weights.safetensors"
    weights = read_safetensors(path)[0]
    if dtype:
        weights = {name: array.astype(dtype) for name, array in reversed(weights.items())}
        path = write_safetensors(tmp_path / "theirs.safetensors", weights)
    summary("gnn-train", store, "--out", tmp_path / "b", *FLAGS, "--init", path, "--lr", 0, "--max-steps", 1)
    kept = read_safetensors(tmp_path / "b" / "weights.safetensors")[0]
    assert all(np.array_equal(kept[name], weights[name]) for name in kept)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"convs.1.lin_l.bias": None}, "no tensor convs.1.lin_l.bias"),
        ({"convs.1.lin_l.bias": np.zeros(9, np.float32)}, "has shape [9], but this model and store need [4]"),
        ({"convs.1.lin_l.bias": np.zeros(4)}, "of type F64"),
        ({"convs.1.lin_l.bias": np.full(4, np.nan, np.float32)}, "NaN"),
        ({"convs.2.lin_l.bias": np.zeros(4, np.float32)}, "no place for convs.2.lin_l.bias"),
    ],
)
def test_init_refuses_weights_that_do_not_fit(store, run, tmp_path, change, words):
    weights = read_safetensors(run / "weights.safetensors")[0] | change
    path = write_safetensors(tmp_path / "w.safetensors", {n: a for n, a in weights.items() if a is not None})
    assert words in failure("gnn-train", store, "--out", tmp_path / "b", *FLAGS, "--init", path)
