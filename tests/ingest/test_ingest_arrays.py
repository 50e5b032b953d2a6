"""Arrays by name: NumPy's files, headerless ones, indices, and damaged archives."""

import io
import struct
import zipfile

import numpy as np
import pytest
from arrays import assert_reads_as, dump, error, random_index
from graphs import SPLITS, assert_ingests_as, random_graph, refusal, write_npy

GRAPH = random_graph()
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SAVERS = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


def random_array(rng, dtype, shape):
    """From random bits, so that every byte of an item matters."""
    if dtype == "?":
        return rng.random(shape) < 0.5
    array = np.frombuffer(rng.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize), dtype).reshape(shape)
    return np.where(np.isfinite(array), array, np.ones(1, dtype)).reshape(shape)


@pytest.mark.parametrize("dtype", TYPES)
def test_any_part_of_any_array_is_as_numpy_has_it(tmp_path, dtype):
    rng, arrays, expected = np.random.default_rng(TYPES.index(dtype)), {}, {}
    for key in map(str, range(24)):
        array = random_array(rng, dtype, tuple(rng.integers(1, 7, rng.integers(4))))
        array = arrays[key] = array.astype(rng.choice(["<", ">"]) + dtype, order=rng.choice(["C", "F"]))
        np.save(tmp_path / f"{key}.npy", array)
        for name in f"{key}.npy", f"stored.npz:{key}", f"deflated.npz:{key}":
            index, text = random_index(rng, array.shape)
            expected[f"{tmp_path}/{name}{text if index else ''}"] = array[index].tolist()
            if array.ndim <= 2:
                expected[f"{tmp_path}/{name}"] = array.tolist()
    np.savez(tmp_path / "stored.npz", **arrays)
    np.savez_compressed(tmp_path / "deflated.npz", **arrays)
    assert_reads_as(expected)


@SAVERS
@pytest.mark.parametrize("order", "CF")
def test_parts_of_arrays_larger_than_a_batch(tmp_path, save, order):
    array = np.arange(3 * 270_000, dtype=">f4").reshape((3, -1), order=order)
    save(tmp_path / "in.npz", wide=array, tall=array.T)
    parts = {"wide[1]": array[1], "wide[:,5:9]": array[:, 5:9], "wide[:,-1]": array[:, -1]}
    parts |= {"tall[:,2]": array[2], "tall[200000:,1:]": array.T[200000:, 1:], "tall[-9:]": array.T[-9:]}
    assert_reads_as({f"{tmp_path}/in.npz:{name}": part for name, part in parts.items()}, "float")
    assert "past the limit of 262144; an index such as [0]" in error(f"{tmp_path}/in.npz:wide")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis, spelling", [(0, "[%d]"), (1, "[:,%d]")])
def test_one_of_several_splits(tmp_path, order, axis, spelling):
    source = write_npy(tmp_path / "in", {name: GRAPH[name] for name in ("edges", "features", "labels")})
    masks = {name: np.stack([np.isin(np.arange(60) + k - 3, GRAPH[name]) for k in range(10)], axis) for name in SPLITS}
    path = tmp_path / "masks.npz"
    np.savez_compressed(path, **{name: np.array(mask, order=order) for name, mask in masks.items()})
    flags = [word for name in SPLITS for word in (f"--{name}", f"{path}:{name}{spelling % 3}")]
    assert_ingests_as(GRAPH, source, tmp_path / "store", *flags)
    assert f"choose one, as in '{path}:train{spelling % 0}'" in refusal(source, "--train", f"{path}:train")


def test_padding_is_left_out(tmp_path):
    source = write_npy(tmp_path / "in", GRAPH | {"features": np.pad(GRAPH["features"], ((1, 0), (0, 0)))})
    assert_ingests_as(GRAPH, source, tmp_path / "store", "--features", source / "features.npy[1:]")
    np.save(source / "events.npy", np.vstack([GRAPH["edges"].T, np.arange(400)]))
    flags = "--features", source / "features.npy[1:]"
    graph = {name: GRAPH[name] for name in ("edges", "features")}
    assert_ingests_as(graph, source / "events.npy[:2]", tmp_path / "store", *flags)


@pytest.mark.parametrize(
    "index, expected",
    [(index, "is out of range for") for index in ("[4]", "[-5]", "[:5]", "[3:2]", "[:,3]", f"[{10**30}]")]
    + [(index, "is not like [3], [:,3] or [1:10] for") for index in ("[]", "[::2]", "[1,]", "[-]", "[1 2]")]
    + [("[0,0,0]", "has too many parts for")],
)
def test_a_bad_index(tmp_path, index, expected):
    np.save(tmp_path / "x.npy", np.zeros((4, 3)))
    assert error(f"{tmp_path}/x.npy{index}") == f"{tmp_path}/x.npy{index}: the index {expected} the shape (4, 3)"


def test_raw_arrays_of_every_type(tmp_path):
    rng, expected = np.random.default_rng(0), {}
    for dtype in TYPES:
        array = random_array(rng, dtype, (9, int(rng.integers(1, 5))))
        array.tofile(tmp_path / dtype)
        name, (index, text) = f"{tmp_path}/{dtype}:{array.dtype}x{array.shape[1]}", random_index(rng, array.shape)
        expected |= {name: array.tolist(), name + text: array[index].tolist()}
    (tmp_path / "b").write_bytes(struct.pack("<2H", 0x3FC0, 0xC120))
    assert_reads_as(expected | {f"{tmp_path}/b:bfloat16x2": [[1.5, -10.0]]})


def test_a_npy_file_without_a_header(tmp_path):
    source = write_npy(tmp_path / "in", GRAPH)
    path = source / "features.npy"
    assert "has a .npy header" in refusal(source, "--features", f"{path}:float32x5", status=2)
    GRAPH["features"].tofile(path)
    assert f"as in {path}:float32x128" in refusal(source)
    assert "1200 bytes are not a whole number of rows of 28" in refusal(source, "--features", f"{path}:float32x7")
    for width in 0, 10**30:
        assert "expected a width from 1" in refusal(source, "--features", f"{path}:float32x{width}", status=2)
    assert_ingests_as(GRAPH, source, tmp_path / "store", "--features", f"{path}:float32x5")
    GRAPH["edges"].astype("u4").tofile(tmp_path / "edges.bin")
    flags = "--features", f"{path}:float32x5"
    graph = {name: GRAPH[name] for name in ("edges", "features")}
    assert_ingests_as(graph, tmp_path / "edges.bin:uint32x2", tmp_path / "store", *flags)


def test_keys_and_integers(tmp_path):
    path = tmp_path / "in.npz"
    np.savez(path, **{"n": 2**40, "a:b/c": [7, 8], "half": 0.5})
    assert dump("keys", path)[0]["values"] == ["n", "a:b/c", "half"]
    assert [found["values"] for found in dump("integer", f"{path}:n", f"{path}:a:b/c[1]")] == [[2**40], [8]]
    assert "expected a single number" in error(f"{path}:a:b/c", "integer")
    assert "0.5 is not a whole number" in error(f"{path}:half", "integer")
    assert error(f"{path}:m").endswith("holds no array named 'm'; it has n, a:b/c, half")


@SAVERS
@pytest.mark.parametrize("zip64", [False, True])
def test_no_damage_to_an_archive_changes_its_keys_or_values(tmp_path, monkeypatch, save, zip64):
    """Every byte is changed in turn, and the file is cut at every length."""
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    file, rng = io.BytesIO(), np.random.default_rng(0)
    save(file, edges=np.arange(8, dtype="u1").reshape(4, 2), valid=np.arange(3, dtype="u1"))
    whole = file.getvalue()
    copies = [whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :] for at in range(len(whole))]
    paths = [tmp_path / f"{i}.npz" for i in range(2 * len(whole))]
    for path, content in zip(paths, copies + [whole[:at] for at in range(len(whole))], strict=True):
        path.write_bytes(content)
    for mode, part, values in ("keys", "", ["edges", "valid"]), ("text", ":edges[1]", ["2", "3"]):
        results = dump(mode, *(f"{path}{part}" for path in paths))
        assert all("error" in found or found["values"] == values for found in results)
        assert all("error" in found for found in results[len(whole) :])


@pytest.mark.parametrize("find", [bytes.index, bytes.rindex])
def test_a_damaged_name_in_either_place(tmp_path, find):
    path = tmp_path / "in.npz"
    np.savez(path, **GRAPH)
    whole = path.read_bytes()
    at = find(whole, b"valid.npy")
    path.write_bytes(whole[:at] + b"w" + whole[at + 1 :])
    assert "a member's name differs" in refusal(path)


@SAVERS
@pytest.mark.parametrize("part", ["[:1]", "[:,0]", "[-1]", "[:0]"])
def test_the_crc_covers_what_an_index_leaves_out(tmp_path, save, part):
    path = tmp_path / "in.npz"
    save(path, x=np.random.default_rng(0).random((5000, 8)))
    whole = bytearray(path.read_bytes())
    whole[len(whole) // 2] ^= 1
    path.write_bytes(whole)
    assert "the zip data is cut short or corrupt" in error(f"{path}:x{part}")


def write_members(path, *names, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name in names:
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, [1])
    return path


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_archives_past_the_limits(tmp_path, monkeypatch):
    path = tmp_path / "in.npz"
    assert "holds several arrays named 'x'" in error(f"{write_members(path, 'x.npy', 'x.npy')}:x")
    assert "name of 1024 bytes is past the limit" in error(write_members(path, "x" * 1024), "keys")
    assert "neither stored nor deflated" in error(write_members(path, "x", compression=zipfile.ZIP_BZIP2), "keys")
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    whole = write_members(path, "x.npy", compression=zipfile.ZIP_DEFLATED).read_bytes()
    huge, size_at, count_at = struct.pack("<Q", 2**50), whole.rindex(b"x.npy") + 9, whole.index(b"PK\6\6") + 32
    for at, expected in (size_at, "declares more than the file can hold"), (count_at, "members are past the limit"):
        path.write_bytes(whole[:at] + huge + whole[at + 8 :])
        assert expected in error(f"{path}:x")
    np.save(tmp_path / "x.npy", np.zeros((1,) * 9))
    assert "a shape of up to 8 sizes" in error(tmp_path / "x.npy")
