"""gnn-partition, on graphs whose best map is known."""

import gzip
import re

import numpy as np
import pytest
from programs import SANITIZED, failure, run, summary
from training import generate, ingest, train
from typed_graphs import make_store

N, PARTS = 2000, 4
FLAGS = ["--parts", PARTS, "--fanout", "5,5", "--batch-size", 64]
GROUP = np.random.default_rng(0).permutation(N) % PARTS


def planted(folder, *flags, training=None):
    """Four groups, scattered over the ids, with 2% of the edges between them."""
    rng = np.random.default_rng(1)
    members = np.stack([np.flatnonzero(part == GROUP) for part in range(PARTS)])
    dst = np.repeat(np.arange(N), 8)
    src = np.where(
        rng.random(len(dst)) < 0.02,
        rng.integers(N, size=len(dst)),
        members[GROUP[dst], rng.integers(N // PARTS, size=len(dst))],
    )
    arrays = {"edges": np.stack([src, dst], 1), "features": rng.random((N, 3), np.float32), "labels": GROUP}
    arrays["train"] = np.arange(0, N, 2) if training is None else training
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return ingest(folder, folder / "store", *flags)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("planted"), "--undirected")


def make_map(store, out, *flags):
    return summary("gnn-partition", store, "--out", out, *FLAGS, *flags), np.load(out)


@pytest.mark.parametrize("flags", [[], ["--undirected"]])
def test_the_weighted_map_finds_the_groups_under_the_users_ids(tmp_path, flags):
    report, owners = make_map(planted(tmp_path, *flags), tmp_path / "new folder" / "map.npy")
    assert (owners.dtype, owners.shape) == (np.int8, (N,))
    overlap = np.array([np.bincount(owners[part == GROUP], minlength=PARTS) for part in range(PARTS)])
    assert sorted(overlap.argmax(1)) == list(range(PARTS)) and overlap.max(1).sum() > 0.93 * N
    assert report["nodes"] == np.bincount(owners).tolist()
    assert report["training_nodes"] == np.bincount(owners[::2]).tolist()
    assert report["map"]["rows_exchanged"] < 0.2 * report["random"]["rows_exchanged"]
    assert report["random"]["cut"] == pytest.approx(1 - 1 / PARTS, abs=0.03)


@pytest.mark.parametrize("method", ["metis", "frequency", "random"])
def test_a_map_follows_from_the_seed_and_reads_back(store, tmp_path, method):
    report, owners = make_map(store, tmp_path / "a.npy", "--method", method)
    assert np.array_equal(owners, make_map(store, tmp_path / "b.npy", "--method", method, "--io", "pread")[1])
    assert not np.array_equal(owners, make_map(store, tmp_path / "b.npy", "--method", method, "--seed", 1)[1])
    assert np.bincount(owners).min() > 0.7 * N / PARTS
    assert summary("gnn-partition", store, "--map", tmp_path / "a.npy", *FLAGS)["map"] == report["map"]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "<i4", "<i8"])
def test_the_cut_of_a_given_map(store, tmp_path, dtype):
    np.save(tmp_path / "map.npy", GROUP.astype(dtype))
    src, dst = np.load(store.parent / "edges.npy").T
    report = summary("gnn-partition", store, "--map", tmp_path / "map.npy", *FLAGS)
    assert report["map"]["cut"] == pytest.approx((GROUP[src] != GROUP[dst]).mean(), abs=0.005)


def test_training_nodes_can_be_balanced(tmp_path):
    store = planted(tmp_path, "--undirected", training=np.flatnonzero((GROUP == 0) | (np.arange(N) % 9 == 0)))
    counts = make_map(store, tmp_path / "map.npy", "--balance-train")[0]["training_nodes"]
    assert max(counts) < 1.1 * np.mean(counts)


def test_a_typed_map_trains(tmp_path):
    store = make_store(tmp_path)
    result = run("gnn-partition", store, "--parts", 2, "--out", tmp_path / "map.npy")
    assert result.returncode == 0 and "sampled edges cut" in result.stdout
    last = train(store, "--partition", tmp_path / "map.npy", "--hidden", 8, "--max-steps", 2, device="cpu,cpu")
    assert last["parallel"] == "split"


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (GROUP[1:], "the map has 1999 entries"),
        (GROUP.astype(float), "a map holds integers"),
        (np.zeros(N, [("part", "i4")]), "a map holds integers, and this array holds records"),
        (np.full(N, 2**63, "u8"), f"entry 0 is part {2**63}"),
        (GROUP.reshape(2, -1), "a map is a vector"),
        (np.where(np.arange(N) == 7, -1, GROUP), "entry 7 is part -1"),
        (np.where(np.arange(N) == 9, 4, GROUP), "entry 9 is part 4"),
    ],
)
def test_a_bad_map_is_named(store, tmp_path, array, cause):
    np.save(path := tmp_path / "map.npy", array)
    assert f"{path}: {cause}" in failure("gnn-partition", store, "--map", path, *FLAGS)
    flags = ["--out", tmp_path / "run", "--devices", "cpu,cpu,cpu,cpu", "--partition", path]
    assert f"{path}: {cause}" in failure("gnn-train", store, *flags)


def test_a_damaged_or_packed_map_is_named(store, tmp_path):
    np.save(path := tmp_path / "map.npy", GROUP)
    np.savez(tmp_path / "map.npz", GROUP)
    whole = path.read_bytes()
    for content, cause in [
        (b"", "this is no .npy file"),
        (b"0\n1\n" * 1000, "this is no .npy file"),
        (whole[:-8], "the file is cut short after 1999 of its 2000"),
        (gzip.compress(whole), "this is a gzip file"),
        ((tmp_path / "map.npz").read_bytes(), "this is a zip or .npz archive"),
    ]:
        path.write_bytes(content)
        assert f"{path}: {cause}" in failure("gnn-partition", store, "--map", path, *FLAGS)


def test_a_folder_is_no_place_for_the_map(store, tmp_path):
    for out in store, f"{tmp_path}/new/":
        assert "is a folder" in failure("gnn-partition", store, "--out", out, *FLAGS, status=2)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_the_least_budget_holds(tmp_path):
    flags = [generate(tmp_path / "store", 100_000, dims=1), "--parts", 4, "--out", tmp_path / "map.npy", "--batches", 8]
    least = int(re.search(r"--memory (\d+)M", failure("gnn-partition", *flags, "--memory", "1M"))[1])
    for mib in least, 2 * least:
        assert summary("gnn-partition", *flags, "--memory", f"{mib}M")["peak_rss_bytes"] <= mib << 20
