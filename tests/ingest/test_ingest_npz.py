"""Arrays in zip archives: OGB's binary layout, and one .npz as a data set."""

import zipfile

import numpy as np
import pytest
from graphs import assert_ingests_as, random_graph, refusal, write_ogb_binary
from programs import run

GRAPH = random_graph()
LONG = random_graph(nodes=3000, edges=300_000, dim=100)
SAVERS = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


@SAVERS
@pytest.mark.parametrize("threads", [1, 3])
def test_ogb_binary_over_several_batches(tmp_path, save, threads):
    source = write_ogb_binary(tmp_path / "in", LONG, save)
    assert_ingests_as(LONG, source, tmp_path / "store", "--threads", threads)


@SAVERS
def test_zip64_records(tmp_path, monkeypatch, save):
    """With its limit lowered, zipfile writes the sizes and offsets of small members as it does past 4 GiB."""
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    source = write_ogb_binary(tmp_path / "in", GRAPH, save)
    data = (source / "raw/data.npz").read_bytes()
    assert b"PK\x06\x06" in data and b"\xff" * 8 in data[data.index(b"PK\x01\x02") :]
    assert_ingests_as(GRAPH, source, tmp_path / "store")


@SAVERS
@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray])
def test_one_npz_in_either_order(tmp_path, save, arrange):
    save(tmp_path / "in.npz", **{name: arrange(array) for name, array in LONG.items()})
    assert_ingests_as(LONG, tmp_path / "in.npz", tmp_path / "store")


def test_arrays_by_name_and_unused_ones(tmp_path):
    archive, store = tmp_path / "in.npz", tmp_path / "store"
    np.savez_compressed(archive, edges=GRAPH["edges"], z=GRAPH["features"], größe=[1])
    assert f"{archive}:z is not used" in run("gnn-ingest", archive, store).stderr
    graph = {name: GRAPH[name] for name in ("edges", "features")}
    assert_ingests_as(graph, archive, store, "--features", f"{archive}:z")
    assert "no array named 'y'" in refusal(archive, "--features", f"{archive}:y")
    assert f"{archive}:NAME" in refusal(archive, "--features", archive, status=2)


def test_missing_arrays(tmp_path):
    source = write_ogb_binary(tmp_path / "in", GRAPH)
    np.savez(source / "raw/node-label.npz", y=GRAPH["labels"])
    assert "node-label.npz: holds no array named 'node_label'" in refusal(source)
    np.savez(source / "raw/data.npz", edge_index=GRAPH["edges"])
    assert "data.npz: holds no array named 'num_nodes_list'" in refusal(source)
    assert "holds no array named 'edges'" in refusal(source / "raw/node-label.npz")


@SAVERS
def test_a_cut_archive(tmp_path, save):
    source = write_ogb_binary(tmp_path / "in", GRAPH, save)
    path = source / "raw/data.npz"
    whole = path.read_bytes()
    for length in (0, 3, len(whole) // 2, len(whole) - 30, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert f"{path}: the zip data is cut short or corrupt" in refusal(source)


@SAVERS
@pytest.mark.parametrize("key", ["edge_index", "node_feat", "node_label", "num_nodes_list"])
def test_a_wrong_crc(tmp_path, save, key):
    source = write_ogb_binary(tmp_path / "in", LONG, save)
    path = source / ("raw/node-label.npz" if key == "node_label" else "raw/data.npz")
    with zipfile.ZipFile(path) as archive:
        crc = archive.getinfo(f"{key}.npy").CRC
    path.write_bytes(path.read_bytes().replace(crc.to_bytes(4, "little"), (crc ^ 1).to_bytes(4, "little")))
    assert f"{path}:{key}: the zip data is cut short or corrupt" in refusal(source)


@SAVERS
def test_no_flipped_bit_changes_the_store(tmp_path, save):
    source, store = write_ogb_binary(tmp_path / "in", GRAPH, save), tmp_path / "store"
    path, rng = source / "raw/data.npz", np.random.default_rng(0)
    whole = path.read_bytes()
    n_refused = 0
    for at in [*rng.integers(len(whole), size=40), *range(len(whole) - 270, len(whole), 3)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        result = run("gnn-ingest", source, store, "--force")
        n_refused += result.returncode == 1
        if result.returncode != 1:
            assert_ingests_as(GRAPH, source, store)
    assert n_refused >= 35


def test_the_arrays_before_one_are_not_unpacked(tmp_path):
    archive = tmp_path / "in.npz"
    np.savez_compressed(archive, unused=LONG["features"], **GRAPH)
    whole = archive.read_bytes()
    archive.write_bytes(whole[:100] + b"\xff" * 1000 + whole[1100:])
    assert_ingests_as(GRAPH, archive, tmp_path / "store")
