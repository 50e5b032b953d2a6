"""When a run validates, cuts its learning rate and stops."""

import numpy as np
import pytest
from programs import events, failure, summary
from training import generate, read_safetensors, simulator, train, train_events

FLAGS = ["--hidden", 16, "--fanout", "4,3", "--batch-size", 100, "--lr", 0.02]
EPOCH_STEPS = 6


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 3000)


def validations(run):
    return [event for event in run if event["event"] in ("epoch", "valid") and event["valid"]]


def test_validating_every_few_steps_changes_no_weight(store):
    often = train_events(store, *FLAGS, "--max-steps", 15, "--eval-every", 4)
    assert [event["steps"] for event in validations(often)] == [4, 8, 12, 15]
    assert [event["steps"] for event in often if event["event"] == "epoch"] == [6, 12, 15]
    assert often[-1]["weights_hash"] == train(store, *FLAGS, "--max-steps", 15)["weights_hash"]


@pytest.mark.parametrize("metric, best", [("accuracy", max), ("logloss", min)])
def test_the_metric_picks_the_weights_that_are_tested(store, metric, best):
    run = train_events(store, *FLAGS, "--lr", 0.3, "--epochs", 12, "--metric", metric)
    chosen = best(validations(run), key=lambda event: event["valid"][metric])
    assert [run[-1]["best_step"], run[-1]["valid"]] == [chosen["steps"], chosen["valid"]]
    cut = train(store, *FLAGS, "--lr", 0.3, "--max-steps", chosen["steps"], "--eval-every", 10**6)
    assert cut["test"] == run[-1]["test"]


def test_a_step_schedule_scales_the_updates(store, tmp_path):
    def weights_after(steps, *flags):
        run = events(
            "gnn-train", store, "--out", tmp_path, "--force", *FLAGS, "--no-eval", "--max-steps", steps, *flags
        )
        return run, read_safetensors(tmp_path / "weights.safetensors")[0]["convs.0.lin_l.weight"]

    schedule = ["--lr-schedule", "step", "--lr-every", 2, "--lr-factor", 0.25]
    before = weights_after(2 * EPOCH_STEPS)[1]
    plain, (run, cut) = weights_after(2 * EPOCH_STEPS + 1)[1], weights_after(2 * EPOCH_STEPS + 1, *schedule)
    assert [event["lr"] for event in run if event["event"] == "epoch"] == [0.02, 0.02, 0.005]
    np.testing.assert_allclose(cut - before, (plain - before) / 4, atol=2e-7)


def test_a_plateau_cuts_the_rate_and_patience_ends_the_run(store):
    run = train_events(store, *FLAGS, "--lr-schedule", "plateau", "--lr-every", 2, "--patience", 7)
    rate, best, stale = 0.02, -1, 0
    for event in validations(run):
        assert event["lr"] == pytest.approx(rate) and stale < 7
        stale = 0 if event["valid"]["accuracy"] > best else stale + 1
        best = max(best, event["valid"]["accuracy"])
        rate /= 2 if stale and stale % 2 == 0 else 1
    assert stale == 7 and run[-1]["ended_by"] == "patience" and run[-1]["stopped_early"]


@pytest.mark.parametrize("metric, target, sign", [("accuracy", 0.6, 1), ("logloss", 1.0, -1)])
def test_a_target_ends_the_run(store, metric, target, sign):
    run = train_events(store, *FLAGS, "--metric", metric, "--target", target, "--eval-every", 2)
    reached = [sign * event["valid"][metric] >= sign * target for event in validations(run)]
    assert reached[-1] and len(reached) > 1 and not any(reached[:-1]) and run[-1]["ended_by"] == "target"


@pytest.mark.parametrize("on_gpus", [False, True])
def test_a_time_limit_ends_with_a_result_that_can_be_taken_further(store, tmp_path, on_gpus):
    env, flags = simulator(devices=2) if on_gpus else None, [*FLAGS, "--devices", "auto" if on_gpus else "cpu"]
    command = ["gnn-train", store, "--out", tmp_path, "--resume", *flags, "--epochs", 1]
    cut = summary(*command, "--time-limit", "0.000001s", env=env)
    assert [cut["ended_by"], cut["steps"]] == ["time-limit", 1] and cut["test"]
    assert summary(*command, env=env)["weights_hash"] == train(store, *flags, "--epochs", 1, env=env)["weights_hash"]


@pytest.mark.parametrize("on_gpus", [False, True])
def test_evaluation_has_its_own_fanout(store, tmp_path, on_gpus):
    flags = [*FLAGS, "--max-steps", 3, "--devices", "auto" if on_gpus else "cpu"]
    env = simulator(devices=2) if on_gpus else None
    own = summary("gnn-train", store, "--out", tmp_path, *flags, "--eval-fanout", "-1,7", env=env)
    plain = train(store, *flags, env=env)
    assert own["weights_hash"] == plain["weights_hash"] and own["test"] != plain["test"]
    frozen = ["--init", tmp_path / "weights.safetensors", "--lr", 0, "--max-steps", 1]
    assert own["test"] == pytest.approx(train(store, *FLAGS, *frozen, "--fanout", "-1,7")["test"], abs=1e-5)


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--eval-fanout", "5"], "each of the 2 layers"),
        (["--target", 0.9, "--no-eval"], "needs validation"),
        (["--lr-factor", 0.1], "need --lr-schedule"),
        (["--time-limit", "2 days"], "such as 90s"),
        (["--metric", "speed"], "--metric"),
    ],
)
def test_options_that_cannot_work(store, tmp_path, flags, words):
    assert words in failure("gnn-train", store, "--out", tmp_path, *FLAGS, *flags, status=2)
