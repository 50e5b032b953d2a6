"""gnn-bench parallel: its counts against a single device's, a ring's, and training's own."""

import itertools
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from programs import events, failure
from sweeps import SVG
from train.training import generate, ingest, simulator, train

ONE_CASE = ["--batch-size", 24, "--fanout", "3,2,2", "--hidden", 8, "--seed", 5]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 600, dims=10)


def counts(store, *flags):
    return [event for event in events("gnn-bench", "parallel", store, *flags) if event["event"] == "count"]


@pytest.mark.parametrize("sampling", ["uniform", "labor"])
def test_split_mode_repeats_nothing_and_data_mode_does(store, sampling):
    lists = ["--devices", "1,2,5", "--batch-size", "3,40", "--fanout", "6,4;6,4,3"]
    found = counts(store, *lists, "--sampling", sampling)
    cases = itertools.groupby(found, lambda c: (c["devices"], c["batch_size"], c["depth"]))
    cases = {case: list(group) for case, group in cases}
    assert list(cases) == list(itertools.product([1, 2, 5], [3, 40], [2, 3]))
    for (devices, *rest), (data, *splits) in cases.items():
        single = cases[(1, *rest)][0]
        assert (data["mode"], data["partitioner"], data["exchanged_bytes"]) == ("data", None, 0)
        assert [split["partitioner"] for split in splits] == ["random", "frequency", "metis"]
        for key in ("rows", "edges"):
            assert data[f"repeated_{key}"] == data[key] - single[key]
            assert all(split[key] == single[key] and split[f"repeated_{key}"] == 0 for split in splits)
        assert (data["repeated_rows"] > 0) == (devices > 1)
        assert all((split["exchanged_bytes"] > 0) == (devices > 1) for split in splits)
    assert cases[5, 40, 3][0]["repeated_edges"] > 0


def test_a_ring_in_two_arcs_exchanges_the_rows_at_their_ends(tmp_path):
    nodes = np.arange(12)
    arrays = {"edges": np.stack([nodes, (nodes + 1) % 12]), "features": np.ones((12, 5), "f4"), "labels": nodes % 3}
    (tmp_path / "ring").mkdir()
    for name, array in (arrays | {"train": nodes}).items():
        np.save(tmp_path / "ring" / f"{name}.npy", array)
    np.save(tmp_path / "map.npy", (nodes >= 9).astype("i1"))
    ring = ingest(tmp_path / "ring", tmp_path / "store", "--undirected")
    flags = [
        "--devices",
        2,
        "--batch-size",
        12,
        "--fanout",
        "-1,-1",
        "--batches",
        1,
        "--partition",
        tmp_path / "map.npy",
    ]
    narrow, wide = (counts(ring, *flags, "--partitioner", "random", "--hidden", width)[-1] for width in (4, 7))
    assert [narrow[key] for key in ("partitioner", "rows", "edges")] == ["file", 12, 48]
    assert narrow["row_imbalance"] == narrow["edge_imbalance"] == 0.5
    # Four rows cross before each layer. The others are the outputs of seeds that fell to the other device.
    n_outputs = narrow["exchanged_rows"] - 8
    assert 3 <= n_outputs <= 9
    for count, hidden in ((narrow, 4), (wide, 7)):
        assert count["exchanged_bytes"] == 4 * (4 * 5 + 2 * 4 * hidden + 2 * n_outputs * 3)


@pytest.mark.parametrize("model", ["sage", "gcn", "gat"])
def test_training_hands_its_collective_the_counted_bytes(store, tmp_path, model):
    flags = [*ONE_CASE, "--model", model]
    np.save(tmp_path / "map.npy", np.arange(600) % 3)
    by_map = ["--partition", tmp_path / "map.npy"]
    split = counts(store, *flags, "--devices", 3, "--batches", 2, *by_map)[-1]
    flags += ["--max-steps", 2, "--no-eval", "--sampler", "cpu"]
    on_gpus = {"device": "cuda:0,cuda:1,cuda:2", "env": simulator(devices=3)}
    runs = [train(store, *flags, *mode, **on_gpus) for mode in (["--parallel", "data"], by_map)]
    # Both modes sum the same gradients.
    summed, with_rows = (run["gpu_step"]["collective_bytes"] for run in runs)
    assert (with_rows - summed) * 3 * 2 == pytest.approx(split["exchanged_bytes"], abs=0.5)


def test_the_plot_has_a_row_for_each_list(store, tmp_path):
    counts(store, "--devices", "4,2,3", "--batch-size", 20, "--fanout", "3;3,3", "--out", tmp_path / "plots")
    svg = ElementTree.parse(tmp_path / "plots" / "parallel.svg").getroot()
    labels = [text.text for text in svg.iter(f"{SVG}text")]
    assert [labels.count(name) for name in ("Devices", "Batch size", "Layers")] == [4, 0, 4]
    assert {"Batch size: 20. Layers: 1", "Devices: 4. Batch size: 20", "data", "split: random"} <= set(labels)
    lines = [[tuple(map(float, p.split(","))) for p in e.get("points").split()] for e in svg.iter(f"{SVG}polyline")]
    (xs, data_rows), (_, split_rows) = (zip(*line, strict=True) for line in lines[:2])
    assert xs[0] < xs[1] < xs[2]
    assert split_rows[0] == split_rows[2] > data_rows[0] > data_rows[2]  # y grows downwards


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--devices", "cuda:0"], "--devices"),
        (["--devices", "2,65"], "64"),
        (["--devices", "2,3,2"], "2 is given twice"),
        (["--batch-size", "1,2,3,4,5,6,7,8,9"], "at most 8"),
        (["--fanout", "3,3;5,5"], "a depth of 2 is given twice"),
        (["--fanout", "3;"], "--fanout"),
        (["--partitioner", "best"], "random"),
        (["--partition", "map.npy"], "--devices N"),
        (["--model", "rgat"], "sage, gcn or gat"),
    ],
)
def test_bad_lists_are_refused(store, flags, message):
    assert message in failure("gnn-bench", "parallel", store, *flags, status=2)
