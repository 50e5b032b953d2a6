"""gnn-train on several CPU ranks and simulated GPUs, as a user sees it. test_ranks.c compares the gradients."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, SANITIZED, command, failure, run, summary
from training import generate, ingest, least_budget, losses, simulator, train, train_events

FLAGS = ["--hidden", 8, "--fanout", "3,2", "--batch-size", 24, "--max-steps", 10, "--log-every", 1, "--lr", 0.02]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 400, dims=12)


def on_gpus(store, n, *flags, **settings):
    return train_events(store, *FLAGS, *flags, device="auto", env=simulator(devices=n, **settings))


def test_auto_takes_every_gpu_and_all_score_together(store):
    gpus, cpu = on_gpus(store, 3), train_events(store, *FLAGS)
    assert [gpus[0][key] for key in ("ranks", "collective", "sampler")] == [3, "nccl", "gpu"]
    assert losses(gpus) == pytest.approx(losses(cpu), abs=1e-4)
    for split in "valid", "test":
        assert gpus[-1][split] == pytest.approx(cpu[-1][split], abs=1e-4)


def test_caches_peers_and_samplers_never_change_the_weights(store):
    ways = [("0", "cpu", "all"), ("10%", "gpu", "all"), ("10%", "pinned", "pairs"), ("10%", "cpu", "none")]
    runs = [on_gpus(store, 4, "--gpu-cache", c, "--sampler", s, peers=peers) for c, s, peers in ways]
    assert len({r[-1]["weights_hash"] for r in runs}) == 1
    assert [r[0]["plan"]["gpu_shards"] for r in runs] == [4, 4, 2, 1]
    none, four, two, one = (r[-1]["hit_rate"] for r in runs)
    assert 0 == none["gpu"] < one["gpu"] < two["gpu"] < four["gpu"] < 1
    assert 0 == one["peer"] < two["peer"] < four["peer"] < four["gpu"]
    for plan in (r[0]["plan"] for r in runs):  # The host holds the other rows, and none of the same.
        assert plan["gpu_cache_bytes"] + plan["host_cache_bytes"] == plan["feature_bytes"]


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_compact_rows_from_every_tier(tmp_path, dtype):
    summary("gnn-bench", "generate", "--store", tmp_path / "s", "--nodes", 300, "--dims", 24, "--dtype", dtype)
    gpus = on_gpus(tmp_path / "s", 2, "--gpu-cache", "15%", checked=True)
    assert losses(gpus) == pytest.approx(losses(train_events(tmp_path / "s", *FLAGS)), abs=1e-4)
    assert 0 < gpus[-1]["hit_rate"]["peer"] < gpus[-1]["hit_rate"]["gpu"] < 1


@pytest.mark.parametrize("devices", ["cpu,cpu,cpu,cpu", "cuda:0,cuda:1,cuda:2,cuda:3"])
@pytest.mark.parametrize("n_seeds, n_edges", [(4097, 9000), (3, 9000), (50, 1)])
def test_awkward_epochs(tmp_path, devices, n_seeds, n_edges):
    rng = np.random.default_rng(0)
    arrays = {
        "edges": rng.integers(0 if n_edges > 1 else 4100, 4200, (2, n_edges)),
        "features": rng.normal(size=(4200, 4)).astype(np.float32),
        "labels": rng.integers(0, 3, 4200),
        "train": np.arange(n_seeds),
        "valid": np.arange(4100, 4102),
    }
    np.savez(tmp_path / "graph.npz", **arrays)
    store = ingest(tmp_path / "graph.npz", tmp_path / "store")
    flags = ["--hidden", 4, "--fanout", "2,2", "--batch-size", 1024, "--epochs", 2, "--log-every", 1]
    four = train_events(store, *flags, device=devices, env=simulator(devices=4) if "cuda" in devices else None)
    one = train_events(store, *flags)
    assert len(losses(four)) == (10 if n_seeds == 4097 else 2) and losses(four) == pytest.approx(losses(one), abs=1e-4)
    assert four[-1]["valid"] == pytest.approx(one[-1]["valid"], abs=1e-4)


@pytest.fixture(scope="module")
def big_store():
    """Beside the build, since $TMPDIR may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield generate(Path(folder) / "store", 300_000, dims=512)


def test_four_gpus_on_a_store_four_times_the_budget(big_store):
    budget = sum(f.stat().st_size for f in big_store.iterdir()) // 4
    flags = [*FLAGS, "--no-eval", "--threads", 2]
    limits = ["--gpu-cache", "4M", *(["--host-cache", "8M"] if SANITIZED else ["--memory", budget])]
    gpus = train_events(big_store, *flags, *limits, device="auto", env=simulator("random", devices=4))
    assert losses(gpus) == pytest.approx(losses(train_events(big_store, *flags, "--host-cache", 0)), abs=1e-4)
    hits = gpus[-1]["hit_rate"]
    assert 0 < hits["peer"] < hits["gpu"] and 0 < hits["host"] < 1 - hits["gpu"]
    options = [str(word).removeprefix("--") for word in ["store", big_store, "threads", 2, *limits]]
    gradients = subprocess.run(
        [BUILD / "tests" / "test_ranks", "auto", *options], env=os.environ | simulator(devices=4)
    )
    assert gradients.returncode == 0


def test_a_larger_cache_takes_no_more_allocations_to_fill(big_store, tmp_path):
    def allocations(cache):
        flags = ["--no-eval", "--max-steps", 1, "--host-cache", 0, "--sampler", "cpu", "--gpu-cache", cache]
        on_gpus(big_store, 2, *flags, counts=tmp_path / "counts")
        return sum(device["allocations"] for device in json.loads((tmp_path / "counts").read_text())["devices"])

    assert allocations("48M") <= allocations("12M")


def test_cpu_ranks_keep_the_budget(big_store):
    flags = ["--hidden", 32, "--fanout", "8,5", "--batch-size", 512, "--max-steps", 6, "--no-eval"]
    least = least_budget(big_store, *flags, device="cpu,cpu,cpu")
    tight, roomy = (train(big_store, *flags, "--memory", m, device="cpu,cpu,cpu") for m in (least, 2 * least))
    assert tight["weights_hash"] == roomy["weights_hash"]
    assert SANITIZED or (tight["peak_rss_bytes"] <= least and roomy["peak_rss_bytes"] <= 2 * least)


def test_a_step_is_lean_by_the_simulators_own_count(store, tmp_path):
    def totals(steps):
        flags = ["--fanout", "3,2,2", "--batch-size", 2, "--max-steps", steps, "--no-eval", "--sampler", "cpu"]
        last = on_gpus(store, 2, *flags, "--gpu-cache", "10%", counts=tmp_path / "counts")[-1]
        seen = json.loads((tmp_path / "counts").read_text())["devices"]
        ours = {key: 2 * steps * value for key, value in last["gpu_step"].items()}
        return ours, {key: sum(device[key] for device in seen) for key in seen[0]}

    (ours_before, seen_before), (ours_after, seen_after) = totals(10), totals(40)
    ours = {key: (ours_after[key] - ours_before[key]) / 60 for key in ours_after}
    seen = {key: (seen_after[key] - seen_before[key]) / 60 for key in seen_after}
    launches = seen["kernels"] + seen["memsets"] + seen["cublas_calls"] + seen["nccl_calls"]
    assert ours["launches"] == pytest.approx(launches) and launches <= 40
    assert ours["waits"] == pytest.approx(1) and seen["allocations"] == 0
    assert ours["upload_bytes"] == pytest.approx(seen["host_to_device_bytes"])
    assert ours["download_bytes"] == pytest.approx(seen["device_to_host_bytes"])
    assert ours["collective_bytes"] == pytest.approx(seen["nccl_bytes"])


def test_only_labels_and_seeds_cross_when_the_gpus_hold_everything(store):
    step = on_gpus(store, 2, "--gpu-cache", "60%")[-1]["gpu_step"]
    assert step["upload_bytes"] < 512 and step["peer_bytes"] > 0 and step["sampling_waits"] == 1


@pytest.mark.parametrize("flags", [[], ["--collective", "copy", "--sampler", "cpu"]])
@pytest.mark.parametrize(
    "fault, words",
    [
        ("kernel:2:150", "cuda:2"),
        ("kernel:0:90", "cuda:0"),
        ("alloc:1:12", "out of"),
        ("wedge:2:1", "did not answer"),
        ("wedge:1:150", "did not answer"),
    ],
)
def test_one_gpus_failure_stops_all_with_one_message(store, tmp_path, fault, words, flags):
    env = simulator("random", devices=4, fail=fault)
    if "wedge" in fault:  # What a lost GPU holds is abandoned on purpose, since freeing it would block.
        env |= {"GNN_GPU_TIMEOUT": "2", "ASAN_OPTIONS": "detect_leaks=0"}
    assert words in failure("gnn-train", store, "--out", tmp_path, *FLAGS, *flags, env=env)
    assert not (tmp_path / "summary.json").exists()


@pytest.mark.parametrize("kernel", [2, 3, *range(60, 160, 10)])
def test_a_dead_gpu_is_named_while_others_allocate(store, tmp_path, kernel):
    env = simulator("random", devices=3, fail=f"kernel:1:{kernel}", seed=kernel) | {"GNN_GPU_TIMEOUT": "30"}
    message = failure("gnn-train", store, "--out", tmp_path, *FLAGS, "--gpu-cache", "10%", env=env)
    assert "cuda:1: " in message and "illegal address" in message


@pytest.mark.parametrize("sampler", ["cpu", "gpu"])
def test_running_out_of_memory_between_steps(store, tmp_path, sampler):
    on_gpus(store, 3, "--sampler", sampler, "--no-eval", counts=tmp_path / "counts")
    last = json.loads((tmp_path / "counts").read_text())["devices"][2]["allocations"]
    flags = ["--out", tmp_path, *FLAGS, "--sampler", sampler, "--no-eval"]
    assert "cuda:2: out of" in failure("gnn-train", store, *flags, env=simulator(devices=3, fail=f"alloc:2:{last}"))


def test_a_failure_inside_nccl(store, tmp_path):
    assert "NCCL on cuda:1" in failure(
        "gnn-train", store, "--out", tmp_path, *FLAGS, env=simulator(devices=3, fail="nccl:1:5")
    )


@pytest.mark.parametrize("devices", ["cpu,cpu,cpu", "auto"])
def test_a_read_error_stops_all_with_one_message(store, tmp_path, devices):
    copy = shutil.copytree(store, tmp_path / "store")
    flags = ["--out", tmp_path / "run", "--devices", devices, *FLAGS, "--max-steps", 10**9, "--json"]
    flags += ["--host-cache", 0, "--gpu-cache", 0]
    env = os.environ | (simulator(devices=3) if devices == "auto" else {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("gnn-train", copy, *flags), env=env, text=True, **pipes) as child:
        while '"step"' not in child.stdout.readline():
            assert child.poll() is None
        os.truncate(copy / "data.mdb", 16384)
        errors = [line for line in child.communicate()[1].splitlines() if "note: " not in line]
    assert child.returncode == 1 and len(errors) == 1 and str(copy) in errors[0]


def test_without_nccl_copies_serve_unless_it_was_asked_for(store, tmp_path):
    flags = ["gnn-train", store, "--out", tmp_path, "--force", *FLAGS]
    for env in (
        simulator(devices=2, nccl="refuse"),
        simulator(devices=2, nccl="unconnected"),
        simulator(devices=2) | {"GNN_NCCL_LIBRARY": str(tmp_path / "no.so")},
    ):
        result = run(*flags, env=env)
        assert result.returncode == 0 and "through copies" in result.stderr and "collective copy" in result.stdout
        assert "NCCL" in failure(*flags, "--collective", "nccl", env=env)


@pytest.mark.parametrize(
    "flags, status, words",
    [
        (["--devices", "cpu,cuda:0"], 2, "either GPUs or the CPU"),
        (["--devices", "cuda:0,"], 2, "expected auto, or a list"),
        (["--devices", ",".join(["cpu"] * 17)], 2, "at most 16"),
        (["--devices", "cuda:0,cuda:2"], 1, "no GPU cuda:2"),
        (["--devices", "cuda:1,cuda:1", "--collective", "nccl"], 2, "a different GPU"),
    ],
)
def test_wrong_devices(store, tmp_path, flags, status, words):
    assert words in failure("gnn-train", store, "--out", tmp_path, *flags, status=status, env=simulator(devices=2))
