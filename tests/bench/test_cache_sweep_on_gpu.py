"""gnn-bench cache on the simulator: two tiers, and never a time."""

import pytest
from sweeps import TIMES, Sweep
from train.training import generate, simulator

FLAGS = ["--hidden", 8, "--fanout", "3,2", "--batch-size", 12, "--max-steps", 5]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 200, dims=10)


def test_each_gpu_size_runs_with_each_host_size(store, tmp_path):
    sweep = Sweep(store, tmp_path, *FLAGS, "--host-cache", "0,25%,100%", device="cuda:0", env=simulator())
    runs = {(run["gpu_cache_bytes"] // 40, run["host_cache_bytes"] // 40): run for run in sweep.runs}
    assert list(runs) == [(gpu, host) for gpu in (0, 10, 50) for host in (0, 50, 200 - gpu)]
    assert runs[50, 0]["gpu_hits"] == runs[0, 50]["host_hits"] > runs[10, 0]["gpu_hits"] > 0
    assert runs[10, 190]["gpu_hits"] + runs[10, 190]["host_hits"] == runs[10, 190]["rows"]
    sweep.check_replays()

    assert all(run[key] is None for run in sweep.runs for key in TIMES)
    assert all(line[key] == "" for line in sweep.csv for key in TIMES)
    assert sweep.labels.count("Speed is not measured on a simulated GPU") == 3


def test_the_plot_follows_the_gpu_cache_when_only_that_varies(store, tmp_path):
    flags = [*FLAGS, "--host-cache", 0, "--gpu-cache", "0,1K,100%"]
    sweep = Sweep(store, tmp_path, *flags, device="auto", env=simulator())
    assert [run["gpu_cache_bytes"] for run in sweep.runs] == [0, 1000, 8000]
    assert sweep.labels.count("GPU cache (% of the features)") == 2
