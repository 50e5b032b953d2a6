"""The whole trainer on the simulator: the feed's stages and fences, and the device's cache."""

import pytest
from programs import failure
from training import MODELS, generate, losses, simulator, train_events

FLAGS = ["--hidden", 8, "--fanout", "3,2", "--batch-size", 12, "--epochs", 2, "--log-every", 1, "--lr", 0.02]
WAYS = [("forward", "0%"), ("reverse", "20%"), ("random", "100%")]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 200, dims=10)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("order, cache", WAYS)
def test_a_gpu_follows_the_cpu_under_the_race_checker(store, model, order, cache):
    flags = [*FLAGS, "--model", model, "--host-cache", "30%"]
    if model == "gat":
        flags += ["--input-dropout", 0.2, "--attention-dropout", 0.3]
    gpu = train_events(store, *flags, "--gpu-cache", cache, device="cuda:0", env=simulator(order, checked=True))
    cpu = train_events(store, *flags)
    assert len(losses(gpu)) == 8 and losses(gpu) == pytest.approx(losses(cpu), abs=1e-4)
    assert gpu[-1]["test"] == pytest.approx(cpu[-1]["test"], abs=1e-4)
    hits = gpu[-1]["hit_rate"]["gpu"]
    assert {"0%": hits == 0, "20%": 0.2 < hits < 1, "100%": hits == 1}[cache]


def test_auto_takes_the_gpu_and_caches_what_fits(store):
    last = train_events(store, *FLAGS, device="auto", env=simulator())[-1]
    assert not last["device"].startswith("CPU") and last["hit_rate"] == {"gpu": 1, "peer": 0, "host": 0}
    assert last["train_seconds"] is None and last["seeds_per_s"] is None  # A simulator's time is never reported.


def test_a_loss_that_turns_nan(store, tmp_path):
    flags = ["--out", tmp_path, "--devices", "cuda:0", *FLAGS, "--lr", 1e30]
    assert "NaN" in failure("gnn-train", store, *flags, env=simulator())
