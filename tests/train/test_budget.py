"""A budget changes how a run reads, and never what it computes."""

import re
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from programs import BUILD, SANITIZED, command, summary
from training import least_budget, train, train_events

FLAGS = ["--hidden", 16, "--fanout", "8,5", "--batch-size", 128, "--epochs", 2]
MIB = 1 << 20


@pytest.fixture(scope="module")
def store():
    """About 145 MiB, and beside the build, since $TMPDIR may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        shape = ["--nodes", 120_000, "--edges", 3_000_000, "--dims", 260, "--classes", 5]
        summary("gnn-bench", "generate", "--preset", "large", "--store", Path(folder) / "store", *shape)
        yield Path(folder) / "store"


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "valid", "test")]


@pytest.mark.parametrize("model", ["sage", "gcn", "gat"])
def test_every_budget_and_cache_gives_the_same_answer(store, model):
    flags = [*FLAGS, "--model", model]
    in_memory = train(store, *flags)
    assert in_memory["hit_rate"]["host"] == 1
    least = least_budget(store, *flags)
    ways = [
        (least, []),
        (least + 14 * MIB, ["--scratch", store.parent]),
        (least + 14 * MIB, ["--scratch", store.parent, "--io", "pread", "--host-cache", 0]),
        (least + 60 * MIB, ["--scratch", "none"]),
        (least + 200 * MIB, ["--host-cache", 0]),
        (least + 200 * MIB, ["--host-cache", "64K"]),  # A batch has some 5 MiB of rows.
    ]
    for budget, way in ways:
        last = train(store, *flags, "--memory", budget, *way)
        assert answer(last) == answer(in_memory), way
        assert last["hit_rate"]["host"] < 1
        assert SANITIZED or last["peak_rss_bytes"] <= budget


def test_the_plan_fits_and_a_window_reads_less_than_single_batches(store):
    flags = [*FLAGS, "--no-eval", "--host-cache", 0, "--scratch", "none"]
    least = least_budget(store, *flags)
    tight, roomy = (train_events(store, *flags, "--memory", budget) for budget in (least, least + 150 * MIB))
    for plan in tight[0]["plan"], roomy[0]["plan"]:
        parts = ("working_bytes", "window_bytes", "adjacency_cache_bytes", "host_cache_bytes")
        assert sum(plan[part] for part in parts) <= plan["memory_bytes"]
    assert roomy[0]["plan"]["window_batches"] > tight[0]["plan"]["window_batches"]
    assert roomy[-1]["disk_read_bytes"] < tight[-1]["disk_read_bytes"]


def test_the_least_budget_does_not_grow_with_edges(store):
    denser = store.parent / "denser"
    shape = ["--nodes", 120_000, "--edges", 12_000_000, "--dims", 4, "--classes", 5]
    summary("gnn-bench", "generate", "--preset", "large", "--store", denser, *shape)
    assert SANITIZED or least_budget(denser, *FLAGS) <= least_budget(store, *FLAGS)


def peak_bytes(*args):
    """Also of a run that fails."""
    script = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    result = subprocess.run([sys.executable, "-c", script, *command(*args)], capture_output=True, text=True)
    return int(result.stdout.split()[-1]) * 1024, result.stderr


@pytest.mark.parametrize("fanout", ["30,30,30", "-1,-1,-1,-1"])
def test_planning_for_huge_batches_keeps_the_budget_too(store, fanout):
    flags = ["--devices", "cpu", "--hidden", 8, "--fanout", fanout, "--batch-size", 4096, "--max-steps", 1, "--force"]
    peak, refusal = peak_bytes("gnn-train", store, "--out", store.parent / "huge", *flags, "--memory", "80M")
    assert SANITIZED or peak <= 80 * MIB
    advised = int(re.search(r"--memory (\d+)M", refusal)[1]) * MIB
    last = train(store, *flags, "--no-eval", "--memory", advised)
    assert SANITIZED or last["peak_rss_bytes"] <= advised


def test_scratch_files_keep_to_the_limit_on_open_files(store):
    flags = [*FLAGS, "--batch-size", 16, "--no-eval", "--host-cache", 0, "--scratch", store.parent]
    flags += ["--memory", least_budget(store, *flags) + 14 * MIB]
    limited = train(store, *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert answer(limited) == answer(train(store, *flags))


def test_ctrl_c_stops_a_run_that_waits_for_the_disk_and_leaves_no_scratch(store):
    run = store.parent / "stopped"
    flags = [*FLAGS, "--devices", "cpu", "--host-cache", 0, "--epochs", 10**6, "--json"]
    with subprocess.Popen(command("gnn-train", store, "--out", run, *flags), stdout=subprocess.PIPE) as child:
        assert b'"start"' in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        child.communicate()
    assert child.returncode == 128 + signal.SIGINT
    assert all(path.suffix in (".safetensors", ".json", ".jsonl", ".yml", ".html") for path in run.iterdir())
