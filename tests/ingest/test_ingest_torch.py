"""PyTorch's files: fixtures that PyTorch wrote, and seeded ones from Python's own pickler."""

import collections
import fractions
import json
import pickle
import struct
import zipfile

import numpy as np
import pytest
from arrays import FIXTURES, STORAGES, Tensor, assert_reads_as, dump, error, random_index, write_pickle, write_pt
from graphs import assert_ingests_as, least_memory, random_graph, refusal
from programs import SANITIZED, summary

EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
PROTOCOLS = pytest.mark.parametrize("protocol", [2, 3, 4, 5])
ITEMS = np.arange(12.0)


def by_name(path, values):
    return {f"{path}:{key}" if key else path: value for key, value in values.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_fixture_holds_what_its_writer_says(name):
    assert_reads_as(by_name(FIXTURES / name, EXPECTED[name]))
    if not name.endswith(".npy"):
        assert dump("keys", FIXTURES / name)[0]["values"] == list(EXPECTED[name])


@pytest.mark.parametrize("name", ["types.pt", "views.pt"])
def test_zip64_records(tmp_path, monkeypatch, name):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    with zipfile.ZipFile(FIXTURES / name) as original, zipfile.ZipFile(tmp_path / name, "w") as copy:
        for member in original.namelist():
            copy.writestr(member, original.read(member))
    assert b"\xff" * 8 in (tmp_path / name).read_bytes().split(b"PK\1\2")[1]
    assert_reads_as(by_name(tmp_path / name, EXPECTED[name]))


def test_a_dict_as_a_data_set_and_a_tensor_as_edges(tmp_path):
    graph = {name: np.array(values) for name, values in EXPECTED["graph.pt"].items()}
    graph |= {"edges": graph["edges"].T, "train": np.flatnonzero(graph["train"])}
    assert_ingests_as(graph, FIXTURES / "graph.pt", tmp_path / "store")
    for name in "tensor.pt", "graph.pt:edges":
        assert_ingests_as({"edges": graph["edges"]}, FIXTURES / name, tmp_path / "store")


def test_integers_and_wrong_keys():
    meta = FIXTURES / "meta.pt"
    found = dump("integer", f"{meta}:paper", f"{meta}:edges", f"{FIXTURES}/numpy1-protocol2.pt:count")
    assert [result["values"] for result in found] == [[121_751_666], [2**31 + 5], [2**40]]
    assert "'mag' is not a whole number" in error(f"{meta}:name", "integer")
    assert error(meta).endswith(f"choose one, as in {meta}:NAME; it has paper, edges, below, share, name")
    assert "no array named 'model'; it has author___writes___paper/index," in error(f"{FIXTURES}/nested.pt:model")
    assert "is one array, with no keys" in error(f"{FIXTURES}/tensor.pt:x")


def test_a_list_of_names_as_labels(tmp_path):
    graph = {name: random_graph()[name] for name in ("edges", "labels")}
    names = [None if label < 0 else f"class {label}" for label in graph["labels"]]
    path = write_pt(tmp_path / "in.pt", {"edges": graph["edges"], "labels": names, "train": [0]})
    assert_ingests_as(graph | {"train": np.array([0])}, path, tmp_path / "store")


@pytest.mark.parametrize("seed", range(8))
def test_any_view_of_any_storage(tmp_path, seed):
    rng, path, tensors, expected = np.random.default_rng(seed), tmp_path / "in.pt", {}, {}
    for key in map(str, range(60)):
        storage = rng.integers(-100, 100, 400).astype(rng.choice(list(STORAGES)))
        shape = rng.integers(1, 6, rng.integers(1, 4))
        strides = rng.integers(30, size=len(shape))
        offset = int(rng.integers(400 - (shape - 1) @ strides))
        tensor = tensors[key] = Tensor(storage, offset, tuple(shape.tolist()), tuple(strides.tolist()))
        index, text = random_index(rng, shape.tolist())
        expected[f"{path}:{key}{text}"] = tensor.values()[index].tolist()
    method = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED][seed // 4]
    write_pt(path, tensors, 2 + seed % 4, rng.choice(["little", "big"]), compress_type=method)
    assert_reads_as(expected)


def test_views_larger_than_a_batch(tmp_path):
    storage = np.arange(1_200_000, dtype="f4")
    layouts = [
        ((3000, 100), (1, 3000)),
        ((3000, 50), (400, 2)),
        ((4000, 3), (70, 300_000)),
        ((2, 4), (400_000, 100_000)),
    ]
    tensors = {str(i): Tensor(storage, 7, *layout) for i, layout in enumerate(layouts)}
    path = write_pt(tmp_path / "in.pt", tensors)
    assert_reads_as(by_name(path, {key: tensor.values() for key, tensor in tensors.items()}), "float")


@PROTOCOLS
def test_any_nesting_of_numpy_arrays_and_lists(tmp_path, protocol):
    rng, path, expected = np.random.default_rng(protocol), tmp_path / "in.pt", {}
    words = ["drug", "größe", "", "x" * 300]

    def leaf():
        n = int(rng.choice([1, 2, 5, 1001, 2500]))
        kind = rng.integers(4)
        if kind == 0:
            return [words[i] if i < len(words) else f"id {i}" for i in rng.integers(2 * len(words), size=n)]
        if kind == 1:
            return (rng.integers(-(2**63), 2**63 - 1, n) >> rng.integers(64, size=n)).tolist()
        dtype = rng.choice(["<", ">"]) + rng.choice([*STORAGES, "u2", "u4", "u8"])
        return rng.integers(-999, 999, (n, rng.integers(1, 5))).astype(dtype, order=rng.choice(["C", "F"]))

    def tree(key, depth):
        if depth == 3 or depth and rng.random() < 0.3:
            value = leaf()
            index, text = random_index(rng, np.shape(value))
            expected[key[:-1]] = np.array(value, object).tolist()
            expected[key[:-1] + text] = np.array(np.array(value, object)[index], object).tolist()
            return value
        items = [tree(f"{key}{i}/", depth + 1) for i in range(4)]
        kind = [dict, collections.OrderedDict, list, tuple][rng.integers(4)]
        return kind(enumerate(items) if issubclass(kind, dict) else items)

    write_pt(path, tree(f"{path}:", 0), protocol)
    assert_reads_as(expected)


@PROTOCOLS
def test_a_graph_larger_than_a_batch(tmp_path, protocol):
    graph = random_graph(nodes=3000, edges=300_000, dim=100)
    saved = graph | {"edges": graph["edges"].T.copy(), "features": np.asfortranarray(graph["features"])}
    assert_ingests_as(graph, write_pt(tmp_path / "in.pt", saved, protocol), tmp_path / "store")


def test_a_long_list_is_not_held_to_the_limit_on_values(tmp_path):
    names = [f"node {i:020}" for i in range(100_000)]
    assert_reads_as({write_pt(tmp_path / "in.pt", names): names})


def test_pickled_data_is_not_loaded(tmp_path):
    if SANITIZED:
        pytest.skip("the sanitizer has memory of its own")
    features = np.full((25_000, 1000), -1.5, "f4")
    path = write_pt(tmp_path / "in.pt", {"edges": np.array([[0, 1]]), "features": features})
    budget_mib = int(least_memory("gnn-ingest", path, tmp_path / "store")[:-1])
    report = summary("gnn-ingest", path, tmp_path / "store", "--memory", f"{budget_mib}M")
    assert (report["nodes"], report["feature_dim"]) == features.shape
    assert report["peak_rss_bytes"] <= (budget_mib - 48) << 20 < features.nbytes


@pytest.mark.parametrize(
    "name, expected",
    [
        ("module", "refers to torch.nn.modules.linear.Linear, which is refused"),
        ("sparse", "refers to torch._utils._rebuild_sparse_tensor, which is refused"),
        ("negated", "a negated view"),
    ],
)
def test_what_pytorch_saves_but_is_no_plain_array(name, expected):
    assert expected in error(FIXTURES / f"refused-{name}.pt")


@PROTOCOLS
def test_a_call_is_refused_by_name_and_not_made(tmp_path, protocol):
    class Creates:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    assert "io.open, which is refused" in refusal(write_pt(tmp_path / "in.pt", {"edges": Creates()}, protocol))
    assert "fractions.Fraction" in error(write_pt(tmp_path / "in.pt", fractions.Fraction(1, 2), protocol))


def nested(depth, width):
    value = ()
    for _ in range(depth):
        value = (value,) * width
    return value


def cycle():
    value = {}
    value["x"] = value
    return value


@pytest.mark.parametrize(
    "value, expected",
    [
        (Tensor(ITEMS, 1, (3, 4), (4, 1)), "(3, 4) reaches outside its storage"),
        (Tensor(ITEMS, -1, (2,), (1,)), "reaches outside"),
        (Tensor(ITEMS, 0, (5, 5), (2**62, 2**62)), "reaches outside"),
        (Tensor(ITEMS, 0, (2**40, 2), (0, 1)), "repeats its storage past the limit"),
        (Tensor(ITEMS, 5, (2,), (-1,)), "malformed"),
        (Tensor(ITEMS, 0, (2, 2), (1,)), "malformed"),
        (Tensor(ITEMS, 0, (1,) * 9, (1,) * 9), "more than 8 dimensions"),
        (Tensor(ITEMS, 0, (2, 2, 3), (6, 3, 1)), "not (2, 2, 3); an index such as [0]"),
        (np.array(["ab"]), "the type '<U2' is not an integer, float or bool"),
        (np.zeros(2, complex), "the type '<c16'"),
        ({1, 2}, "(EMPTY_SET) is refused"),
        ([1, 2**64], "index 1: the integer is too large"),
        (["x" * 5000], "a string of 5000 bytes is past the limit of 4096"),
        (["a\0b"], "is not UTF-8"),
        ({"x" * 1024: 1}, "past the limit of 1023"),
        (dict.fromkeys(range(70_000)), "past the limit of 65536 values"),
        (nested(40, 1), "past the limit of 32 levels"),
        (nested(20, 4), "131072 keys"),
        (cycle(), "past the limit of 32 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value(tmp_path, value, expected):
    assert expected in error(write_pt(tmp_path / "in.pt", value, 4))


@pytest.mark.parametrize(
    "data, expected",
    [
        (b"\x80\x04\x8e" + struct.pack("<Q", 2**63), "ends early"),
        (b"\x80\x02" + b"(" * 70_000, "past the limit of 65536 values"),
        (b"\x80\x02c" + b"x" * 300, "past the limit of 255 bytes"),
        (b"\x80\x02j\xff\xff\xff\xff.", "byte 48: the pickle is corrupt"),
        (b"\x80\x02K\x01K\x02.", "the pickle is corrupt"),
        (b"\x80\x06N.", "protocol 6 is unknown"),
        (pickle.dumps(1, 0), "opcode 0x49 (not of protocols 2 to 5) is refused"),
        (pickle.dumps(np.zeros(77, "u1"), 3).replace(b"KM", b"KN"), "declares (78,) values of 1 bytes"),
        (pickle.dumps(np.full(77, 200, "u1"), 2).replace(b"KM", b"KN"), "it has the wrong length"),
        (pickle.dumps(np.full(78, 200, "u1"), 2).replace(b"KN", b"KM"), "its data has 156 bytes"),
        (pickle.dumps(np.full(4, 200, "u1"), 2).replace(b"\xc3", b"\xc4"), "a character stands for no byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pickle(tmp_path, data, expected):
    assert expected in error(write_pickle(tmp_path / "in.pt", data))


def test_other_files_named_pt(tmp_path):
    path = tmp_path / "in.pt"
    path.write_bytes(pickle.dumps([1]))
    assert refusal(path).endswith("not a file that torch.save wrote")
    with path.open("wb") as file:
        np.savez(file, x=[1])
    assert "expected one data.pkl" in refusal(path)


@pytest.mark.parametrize("name, key", [("graph.pt", "features"), ("numpy2-protocol2.pt", "train/edge")])
def test_no_changed_byte_changes_the_values(tmp_path, name, key):
    whole, rng = (FIXTURES / name).read_bytes(), np.random.default_rng(0)
    for at in range(len(whole)):
        (tmp_path / f"{at}.pt").write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
    sound, *results = dump(
        "text", f"{FIXTURES / name}:{key}", *(f"{tmp_path}/{at}.pt:{key}" for at in range(len(whole)))
    )
    assert "error" not in sound and all("error" in found or found == sound for found in results)


@pytest.mark.parametrize("name", ["tensor.pt", "nested-old.pt", "numpy1-protocol5-old.pt"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    whole = (FIXTURES / name).read_bytes()
    for length in range(len(whole)):
        (tmp_path / f"{length}.pt").write_bytes(whole[:length])
    assert all("error" in found for found in dump("keys", *tmp_path.iterdir()))
