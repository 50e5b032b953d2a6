"""Compressed features through the programs, and the golden store that has them, which must always open."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from programs import failure, run, summary


def golden_rows():
    rows = np.zeros((11, 200), np.float32)
    for node in range(11):
        rows[node, [node, 17 * node + 20]] = node + 0.5, -1
    return rows


@pytest.fixture
def golden(tmp_path):
    (tmp_path / "data.mdb").write_bytes(gzip.decompress((Path(__file__).parent / "golden-1-zstd.mdb.gz").read_bytes()))
    return tmp_path


def compression(found):
    return {array["name"]: array["compression"] for array in found["schema"]["arrays"] if "compression" in array}


def test_golden_store_has_its_rows(golden):
    found = summary("gnn-info", golden, "--verify")
    assert found["fingerprint"] == "9a5fc9190cb1ea1a"
    assert compression(found) == {"features": {"codec": "zstd", "stored_bytes": 201, "raw_bytes": 8800}}
    for node, row in enumerate(golden_rows()):
        assert summary("gnn-info", golden, "--node", node)["node"]["features"] == row.tolist()
    assert "f32  11 x 200, zstd: 201 B stored of " in run("gnn-info", golden).stdout


def test_damaged_frame_gets_one_message(golden):
    file = golden / "data.mdb"
    data = bytearray(file.read_bytes())
    data[data.index(b"\x28\xb5\x2f\xfd") + 14] ^= 1  # inside the first frame
    file.write_bytes(data)
    assert "rows 0 to 3 of type/0/features do not decompress" in failure("gnn-info", golden, "--verify")


def ingest(folder, features):
    random, n = np.random.default_rng(1), len(features)
    source = folder / "source"
    source.mkdir(parents=True)
    np.save(source / "edges.npy", random.integers(0, n, (2, 5 * n)))
    np.save(source / "features.npy", features)
    np.save(source / "labels.npy", random.integers(0, 3, n))
    return folder / "store", summary("gnn-ingest", source, folder / "store", "--split", "0.2,0.05,0.05")


def test_every_engine_and_cache_trains_the_same_weights(tmp_path):
    random = np.random.default_rng(2)
    features = random.random((5000, 300), np.float32) * (random.random((5000, 300)) < 0.04)
    store, found = ingest(tmp_path, features)
    assert compression(found)["features"]["stored_bytes"] < features.nbytes / 3
    flags = ["--devices", "cpu", "--hidden", 8, "--fanout", "4,3", "--batch-size", 200, "--epochs", 1]
    answers = set()
    for io in "auto", "pread", "mmap":
        for cache in "0", "30%", "100%":
            out = tmp_path / f"{io}-{cache}"
            last = summary("gnn-train", store, "--out", out, *flags, "--io", io, "--host-cache", cache)
            assert (last["hit_rate"]["host"] == 1) == (cache == "100%")
            answers.add((last["weights_hash"], last["loss"], last["test"]["accuracy"]))
    assert len(answers) == 1


def test_dense_features_stay_raw(tmp_path):
    _, found = ingest(tmp_path, np.random.default_rng(3).random((500, 300), np.float32))
    assert compression(found) == {}
