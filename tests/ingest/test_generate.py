"""gnn-bench generate: the graph's shape, what can be learnt from it, and that only the seed decides it."""

import numpy as np
import pytest
from graphs import SPLITS, least_memory, read_store, under_user_ids
from programs import failure, summary


def generate(store, *flags):
    return summary("gnn-bench", "generate", "--store", store, "--force", *flags)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    report = generate(store)
    assert all(array["synthetic"] for array in report["schema"]["arrays"])
    return under_user_ids(read_store(store, report))


def test_degrees_follow_a_power_law_that_ids_do_not_show(demo):
    src, dst = demo["edges"].T
    degrees = np.bincount(dst, minlength=50_000)
    assert not np.any(src == dst)
    assert np.log10((degrees > 30).sum() / (degrees > 300).sum()) == pytest.approx(1.5, abs=0.2)
    assert abs(np.corrcoef(np.log1p(degrees), np.arange(50_000))[0, 1]) < 0.03
    assert np.mean(demo["labels"][1:] == demo["labels"][:-1]) == pytest.approx(0.1, abs=0.01)
    assert np.mean(demo["labels"][src] == demo["labels"][dst]) == pytest.approx(0.55 + 0.45 / 10, abs=0.03)
    assert [len(demo[name]) for name in SPLITS] == [10_000, 5000, 10_000]


def linear_accuracy(graph, inputs):
    weights = np.linalg.lstsq(inputs[graph["train"]], np.eye(10)[graph["labels"][graph["train"]]], rcond=None)[0]
    return np.mean((inputs[graph["test"]] @ weights).argmax(1) == graph["labels"][graph["test"]])


def test_neighbours_matter_to_accuracy(demo):
    src, dst = demo["edges"].T
    sums = np.stack([np.bincount(dst, column[src], 50_000) for column in demo["features"].T], 1)
    means = sums / np.maximum(np.bincount(dst, minlength=50_000), 1)[:, None]
    alone = linear_accuracy(demo, demo["features"])
    assert 0.3 < alone < linear_accuracy(demo, np.hstack([demo["features"], means])) - 0.25


def test_only_the_seed_decides_the_graph(tmp_path):
    store, shape = tmp_path / "store", ("--nodes", 9001, "--edges", 200_000, "--dims", 77, "--classes", 7)
    least = least_memory("gnn-bench", "generate", "--store", store, *shape)
    roomy, reseeded = generate(store, *shape, "--threads", 1), generate(store, *shape, "--seed", 1)
    tight = generate(store, *shape, "--threads", 3, "--memory", least)
    assert [roomy[key] for key in ("nodes", "listed_edges", "feature_dim", "classes")] == [9001, 200_000, 77, 7]
    assert tight["spilled_bytes"] > 0
    assert tight["fingerprint"] == roomy["fingerprint"] != reseeded["fingerprint"]


@pytest.mark.parametrize(
    "preset, degree, dims", [("products", 25, 100), ("papers100M", 14, 128), ("friendster", 27, 128)]
)
def test_a_preset_keeps_its_shape_when_scaled_down(tmp_path, preset, degree, dims):
    report = generate(tmp_path / "store", "--preset", preset, "--nodes", 10_000, "--dtype", "f16")
    assert (report["listed_edges"] // 10_000, report["feature_dim"]) == (degree, dims)
    assert min(report[f"{name}_nodes"] for name in SPLITS) > 0
    assert read_store(tmp_path / "store", report)["features"].dtype == np.float16


def test_the_smallest_graph(tmp_path):
    report = generate(tmp_path / "store", "--nodes", 4, "--classes", 2, "--dims", 1)
    assert sorted(read_store(tmp_path / "store", report)["labels"]) == [0, 0, 1, 1]


def test_wrong_usage(tmp_path):
    assert "expected a command" in failure("gnn-bench", "generat", status=2)
    assert "--store is required" in failure("gnn-bench", "generate", status=2)
    assert "twice the 10 classes" in failure(
        "gnn-bench", "generate", "--store", tmp_path / "s", "--nodes", 19, status=2
    )
