"""gnn-bench cache on the CPU."""

import os

import numpy as np
import pytest
from programs import failure, run
from sweeps import POLICIES, SVG, Sweep
from train.training import generate, ingest, train

NODES, ROW_BYTES = 2000, 24 * 4
FLAGS = ["--model", "gcn", "--hidden", 8, "--fanout", "4,3", "--batch-size", 32, "--seed", 5, "--threads", 2]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", NODES)


@pytest.fixture(scope="module")
def wide_store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("wide") / "store", 12000, dims=1024)


@pytest.fixture(scope="module")
def sweep(store, tmp_path_factory):
    return Sweep(store, tmp_path_factory.mktemp("sweep") / "new" / "folder", *FLAGS)


def test_the_default_sizes_run_from_no_hits_to_all(sweep):
    sizes = [NODES * ROW_BYTES * percent // 100 for percent in (0, 5, 10, 25, 50, 100)]
    assert [point["host_cache_bytes"] for point in sweep.runs] == sizes
    rates = [point["host_hit_rate"] for point in sweep.runs]
    assert rates == sorted(set(rates)) and (rates[0], rates[-1]) == (0, 1)
    for point in sweep.runs:
        assert point["miss_bytes"] == (point["rows"] - point["host_hits"]) * ROW_BYTES
        assert point["gpu_cache_bytes"] is None and point["gpu_hit_rate"] is None
        assert point["limit"] == max(["sample", "read", "compute"], key=lambda stage: point[f"{stage}_seconds"])
        assert point["seeds_per_s"] > 0


def test_disk_reads_leave_out_the_filling_of_the_cache(wide_store, tmp_path):
    (full,) = Sweep(wide_store, tmp_path, *FLAGS, "--host-cache", "100%", "--max-steps", 2).runs
    assert 0 <= full["disk_read_bytes"] < full["host_cache_bytes"] / 2


def test_a_point_is_the_run_that_gnn_train_makes(store, sweep):
    alone = train(store, *FLAGS, "--host-cache", "25%", "--max-steps", 20, "--no-eval")
    assert alone["epochs"] > 1
    assert sweep.runs[3]["host_hit_rate"] == alone["hit_rate"]["host"]
    assert all(sweep.events[-1][key] == alone[key] for key in ("loss", "weights_hash"))


def test_replays_repeat_the_runs_and_are_bounded(sweep):
    sweep.check_replays()
    assert len({sweep.replays_of(policy)[2]["host_hits"] for policy in ("ours", "lru", "belady")}) == 3


def test_replays_of_a_trace_that_is_known(tmp_path):
    """Node u points at all nodes below it. Each batch is node 30 and its 9 sources; 5 nodes elsewhere point at more."""
    edges = [(u, v) for u in range(40) for v in range(u)] + [(u, v) for u in range(40, 45) for v in range(45, 100)]
    arrays = {"edges": np.array(edges), "features": np.ones((100, 4), "f4"), "labels": np.arange(100) % 2}
    (tmp_path / "graph").mkdir()
    for name, array in {**arrays, "train": np.array([30])}.items():
        np.save(tmp_path / "graph" / name, array)
    store = ingest(tmp_path / "graph", tmp_path / "store")
    known = Sweep(store, tmp_path, "--fanout", -1, "--max-steps", 3, "--host-cache", "5%,8%,20%")
    assert known.of_kind("trace") == [{"event": "trace", "rows": 30, "distinct_rows": 10}]
    assert [replay["host_hits"] for replay in known.replays_of("degree")] == [0, 9, 30]
    assert [replay["host_hits"] for replay in known.replays_of("belady")] == [15, 24, 30]


def test_the_csv_holds_the_events(sweep):
    for line, event in zip(sweep.csv, sweep.runs + sweep.replays, strict=True):
        assert list(line) == list(event)
        for key, value in event.items():
            if isinstance(value, float):
                assert float(line[key]) == value
            else:
                assert line[key] == ("" if value is None else str(value).lower())


def test_the_plot_draws_the_hit_rates(sweep):
    assert {"Host cache (% of the features)", "Hit rate, all caches (%)", "measured run"} <= set(sweep.labels)
    assert [label for label in sweep.labels if label in "SRC"] == [point["limit"][0].upper() for point in sweep.runs]
    lines = [line.get("points").split() for line in sweep.svg.iter(f"{SVG}polyline")]
    assert [len(line) for line in lines] == [6] * 7
    for line, points in zip(lines[:5], [*map(sweep.replays_of, POLICIES), sweep.runs], strict=True):
        x, y = np.array([pair.split(",") for pair in line], float).T
        assert x / x[-1] == pytest.approx([0, 0.05, 0.1, 0.25, 0.5, 1])
        assert 1 - y / y[0] == pytest.approx([point["host_hit_rate"] for point in points], abs=1e-3)


def test_the_table_tells_runs_from_replays(store, tmp_path):
    flags = ["--out", tmp_path, "--devices", "cpu", *FLAGS, "--host-cache", "100%,3K", "--gpu-cache", "5%"]
    result = run("gnn-bench", "cache", store, *flags)
    assert result.returncode == 0 and "--gpu-cache is ignored" in result.stderr
    lines = [line.split() for line in result.stdout.splitlines() if line.startswith(("run", "replay"))]
    assert [line[:2] for line in lines] == [["run", "ours"]] * 2 + [["replay", policy] for policy in POLICIES] * 2
    assert lines[0][3:5] == ["3.0", "KiB"] and lines[1][6] == "100.0%"
    assert sorted(os.listdir(tmp_path)) == ["cache.csv", "cache.svg"]


def test_sizes_from_a_config_file(store, tmp_path):
    (tmp_path / "sweep.yml").write_text("host-cache: [0, 50%]\nmax-steps: 2\nhidden: 8\n")
    short = Sweep(store, tmp_path, "--config", tmp_path / "sweep.yml")
    assert short.events[0]["steps"] == 2
    assert [point["host_cache_bytes"] for point in short.runs] == [0, NODES * ROW_BYTES // 2]


@pytest.mark.parametrize(
    "name, shown",
    [("=1+1,\"<b>&amp;'é%s", "=1+1,\"<b>&amp;'é%s"), ("a\x01\nb", "a??b"), ("a\udcffb", "a?b"), ("a\uffffb", "a???b")],
)
def test_the_path_of_a_store_stays_text(store, tmp_path, name, shown):
    (tmp_path / name).symlink_to(store)
    odd = Sweep(name, tmp_path / "out", *FLAGS, "--host-cache", 0, "--max-steps", 1, cwd=tmp_path)
    assert odd.labels[0] == f"Cache sweep of {shown}"
    assert all(cell == "" or cell[0].isalnum() for line in odd.csv for cell in line.values())


def test_a_size_that_memory_cannot_hold_does_not_end_the_sweep(wide_store, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")  # Or freed memory would count against later runs.
    store = wide_store
    flags = [*FLAGS, "--max-steps", 2, "--devices", "cpu"]
    needs = failure(
        "gnn-train", store, "--out", tmp_path, *flags, "--no-eval", "--host-cache", "100%", "--memory", "1M"
    )
    memory = int(needs.split("--memory ")[1].split("M")[0]) - 20
    tight = Sweep(store, tmp_path, *flags, "--host-cache", "0,100%", "--memory", f"{memory}M")
    small, large = tight.runs
    assert small["fits"] and not large["fits"] and "--memory" in large["problem"]
    assert large["host_cache_bytes"] == 12000 * 4096 and large["host_hit_rate"] is None and large["limit"] is None
    assert [line["fits"] for line in tight.csv] == ["true", "false"] + ["true"] * 4
    tight.check_replays()
    flags += ["--out", tmp_path, "--host-cache", "100%", "--memory", f"{memory}M"]
    assert "no cache size fits" in refusal(store, *flags, status=1)


def refusal(*args, status):
    result = run("gnn-bench", "cache", *args)
    assert result.returncode == status, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--host-cache", "5%,,10%"], 2, "--host-cache: expected a size"),
        (["--gpu-cache", "101%"], 2, "--gpu-cache: expected a size"),
        (["--host-cache", ",".join(["0"] * 33)], 2, "at most 32"),
        (["--io", "mmap"], 2, "no host cache"),
        (["--epochs", 2], 2, "unknown option"),
        (["--model", "none"], 2, "--model"),
        (["--memory", "1M"], 1, "the replays need --memory"),
    ],
)
def test_a_refused_sweep_writes_nothing(store, tmp_path, flags, status, message):
    assert message in refusal(store, "--out", tmp_path / "out", *flags, status=status)
    assert not os.listdir(tmp_path)


def test_the_folder_is_required(store):
    assert "--out DIR is required" in refusal(store, status=2)
