"""gnn-bench generate --events: the stream's shape, what can be learnt from it, and that only the seed decides it."""

import subprocess

import numpy as np
import pytest
from graphs import DTYPES, least_memory
from programs import BUILD, failure, summary

N_EVENTS, N_NODES = 200_000, 20_000


def generate(store, *flags):
    return summary("gnn-bench", "generate", "--store", store, "--force", *flags)


def shapes(report):
    return {(spec["of"], spec["name"]): (spec["rows"], spec["width"]) for spec in report["schema"]["arrays"]}


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    store = tmp_path_factory.mktemp("events") / "store"
    report = generate(store, "--events", N_EVENTS, "--nodes", N_NODES, "--edge-dims", 3)
    assert all(spec["synthetic"] for spec in report["schema"]["arrays"])
    assert report["schema"]["relations"][0]["undirected"]
    assert report["edges"] == 2 * N_EVENTS
    arrays = {}
    for spec in report["schema"]["arrays"]:
        if spec["name"] in ("edge_src", "edge_dst", "edge_times", "features"):
            command = [BUILD / "tests" / "dump_store", store, f"{spec['of']}/0/{spec['name']}"]
            data = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
            arrays[spec["name"]] = np.frombuffer(data, DTYPES[spec["dtype"]])
    return arrays


def test_times_are_unix_seconds_with_ties(stream):
    times = stream["edge_times"]
    assert times[0] == 1_700_000_000
    assert np.diff(times).min() == 0
    assert np.mean(np.diff(times) == 0) == pytest.approx(0.25, abs=0.05)
    assert len(stream["features"]) == 3 * N_EVENTS
    assert stream["features"].std() == pytest.approx(3**-0.5, abs=0.01)


@pytest.mark.parametrize("end", ["edge_src", "edge_dst"])
def test_activity_follows_a_power_law(stream, end):
    counts = np.bincount(stream[end])
    assert np.log10((counts > 30).sum() / (counts > 300).sum()) == pytest.approx(1.5, abs=0.3)


def test_the_past_tells_true_partners_from_random_ones(stream):
    src, dst = (stream[end].astype(np.int64) for end in ("edge_src", "edge_dst"))
    pairs, first_seen = np.unique(src * N_NODES + dst, return_index=True)
    assert 1 - len(pairs) / N_EVENTS == pytest.approx(0.6, abs=0.03)
    cut = N_EVENTS * 99 // 100
    negatives = np.random.default_rng(0).integers(N_NODES, size=N_EVENTS - cut)
    known = [np.isin(src[cut:] * N_NODES + other, pairs[first_seen < cut]).mean() for other in (dst[cut:], negatives)]
    assert known[0] > 0.4 > 0.02 > known[1]


def test_only_the_seed_decides_the_stream(tmp_path):
    store, shape = tmp_path / "store", ("--events", 50_000, "--edge-dims", 5, "--dims", 2)
    least = least_memory("gnn-bench", "generate", "--store", store, *shape)
    roomy, reseeded = generate(store, *shape, "--threads", 1), generate(store, *shape, "--seed", 1)
    tight = generate(store, *shape, "--threads", 3, "--memory", least)
    assert tight["fingerprint"] == roomy["fingerprint"] != reseeded["fingerprint"]
    assert shapes(roomy)["type", "features"] == (250, 2)


def test_the_preset_keeps_its_shape_when_scaled_down(tmp_path):
    arrays = shapes(generate(tmp_path / "store", "--preset", "events", "--nodes", 30))
    assert arrays["relation", "features"] == (6000, 64)
    assert ("type", "features") not in arrays


def test_the_smallest_stream(tmp_path):
    report = generate(tmp_path / "store", "--events", 1, "--nodes", 2, "--edge-dims", 0)
    assert (report["nodes"], report["edges"]) == (2, 2)
    assert ("relation", "features") not in shapes(report)


@pytest.mark.parametrize(
    "flags, text",
    [
        (("--edge-dims", 4), "--edge-dims needs --events"),
        (("--events", 9, "--classes", 3), "takes no --edges, --classes"),
        (("--preset", "events", "--edges", 3), "takes no --edges"),
        (("--events", 9, "--preset", "small"), "graph's --preset"),
    ],
)
def test_wrong_usage(tmp_path, flags, text):
    assert text in failure("gnn-bench", "generate", "--store", tmp_path / "store", *flags, status=2)
