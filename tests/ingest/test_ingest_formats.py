"""The same graph, saved in many ways, gives the same contents."""

import gzip
import shutil

import numpy as np
import pytest
from graphs import OGB_FILES, SPLITS, as_text, assert_ingests_as, random_graph, write_npy, write_ogb, write_table
from programs import failure, run

GRAPH = random_graph()
POSITIVE = GRAPH | {"features": np.floor(abs(GRAPH["features"])), "labels": abs(GRAPH["labels"])}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g"])
def test_every_numeric_type(tmp_path, dtype, order):
    graph = POSITIVE if dtype[0] in "iu" else GRAPH
    source = write_npy(tmp_path / "in", {name: array.astype(order + dtype) for name, array in graph.items()})
    assert_ingests_as(graph, source, tmp_path / "store")


@pytest.mark.parametrize("dtype", ["i1", ">i2", "i4", "u4", "u8", "?"])
def test_features_at_the_ends_of_an_integer_type(tmp_path, dtype):
    ends = [0, 1] if dtype == "?" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    features = np.array([ends] * 60, dtype)
    source = write_npy(tmp_path / "in", GRAPH | {"features": features})
    assert_ingests_as(GRAPH | {"features": features.astype(np.float32)}, source, tmp_path / "store")


@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize("two_rows", [False, True])
def test_shapes_and_orders_over_several_batches(tmp_path, arrange, two_rows):
    graph = random_graph(nodes=3000, edges=140_000, dim=100)
    saved = {"edges": arrange(graph["edges"].T if two_rows else graph["edges"]), "features": arrange(graph["features"])}
    assert_ingests_as(graph, write_npy(tmp_path / "in", graph | saved), tmp_path / "store")


def test_two_edges_are_read_as_two_rows_with_a_note(tmp_path):
    source = write_npy(tmp_path / "in", {"edges": np.array([[0, 1], [2, 3]])})
    assert "(2, 2)" in run("gnn-ingest", source, tmp_path / "store").stderr
    assert_ingests_as({"edges": np.array([[0, 2], [1, 3]])}, source, tmp_path / "store")


def test_masks_nan_labels_and_newer_headers(tmp_path):
    saved = {name: np.isin(np.arange(60), GRAPH[name]) for name in SPLITS}
    saved["labels"] = np.where(GRAPH["labels"] < 0, np.nan, GRAPH["labels"]).astype(np.float16)[:, None]
    source = write_npy(tmp_path / "in", saved)
    for name, version in ("edges", (2, 0)), ("features", (3, 0)):
        with (source / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, GRAPH[name], version)
    assert_ingests_as(GRAPH, source, tmp_path / "store")


def test_ogb_as_it_unzips(tmp_path):
    source = write_ogb(tmp_path / "arxiv", GRAPH)
    (source / "RELEASE_v1.txt").write_text("This is the first release.\n")
    (source / "processed").mkdir()
    (source / "split" / ".DS_Store").touch()
    write_table(source, "mapping/nodeidx2paperid", "node idx,paper id\n0,9657784\n")
    write_table(source, "raw/node_year", "2013\n" * 60)
    assert_ingests_as(GRAPH, source, tmp_path / "store")
    for packed in source.glob("**/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    assert_ingests_as(GRAPH, source, tmp_path / "store", "--undirected", "--format", "ogb")


def test_several_schemes_need_a_choice(tmp_path):
    source, store = write_ogb(tmp_path / "in", GRAPH), tmp_path / "store"
    swapped = {"train": GRAPH["test"], "valid": GRAPH["valid"], "test": GRAPH["train"]}
    for name, ids in swapped.items():
        write_table(source, f"split/swapped/{name}", as_text(ids))
    message = failure("gnn-ingest", source, store, status=2)
    assert "swapped" in message and "time" in message and "--split" in message
    assert_ingests_as(GRAPH | swapped, source, store, "--split", "swapped")
    shutil.rmtree(source / "split")
    assert "at random" in run("gnn-ingest", source, store, "--force").stderr


def test_flags_supply_and_override_files(tmp_path):
    source = write_npy(tmp_path / "in", {"edges": GRAPH["edges"], "train": np.array([-1])})
    flags = []
    for name in ("features", "labels", *SPLITS):
        flags += [f"--{name}", write_table(tmp_path, name, as_text(GRAPH[name]))]
    assert_ingests_as(GRAPH, source, tmp_path / "store", *flags)


def test_an_empty_split_is_noted(tmp_path):
    source = write_ogb(tmp_path / "in", GRAPH | {"valid": []})
    assert "valid.csv.gz holds no nodes" in run("gnn-ingest", source, tmp_path / "store").stderr


def test_an_empty_last_column_is_noted(tmp_path):
    source = write_ogb(tmp_path / "in", GRAPH)
    write_table(source, "raw/node-feat", as_text(GRAPH["features"]).replace("\n", ",\n"))
    assert "the empty column 6 is left out" in run("gnn-ingest", source, tmp_path / "store").stderr


def each_field(text, change):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in text.splitlines())


SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text[:-1],
    "blank lines at the end": lambda text: text + "\n \n\r\n",
    "comments": lambda text: "# written, with care\n" + text.replace("\n", "\n# 1,2\n% 3,4\n", 1),
    "header": lambda text: each_field(text.split("\n")[0], lambda _: '"a value"') + text,
    "padding": lambda text: each_field(text, " {}\t ".format),
    "quotes": lambda text: each_field(text, '"{}"'.format),
    "decimals": lambda text: each_field(text, lambda field: f"{float(field):.3f}"),
    "exponents": lambda text: each_field(text, lambda field: f"{float(field):+.18e}"),
    "separator at the end": lambda text: text.replace("\n", ",\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", "; "),
    "spaces": lambda text: text.replace(",", "   ").replace("\n", " \n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it(tmp_path, spelling):
    source = write_ogb(tmp_path / "in", GRAPH)
    for name, table in OGB_FILES.items():
        write_table(source, table, SPELLINGS[spelling](as_text(GRAPH[name])))
    assert_ingests_as(GRAPH, source, tmp_path / "store")


@pytest.mark.parametrize("missing", ["", '""', "nan", "NaN", "NA", "-1.0"])
def test_ways_to_say_unlabelled(tmp_path, missing):
    labels = np.array([-1, -1, 2, 0, -1, 1, -1])
    graph = {"edges": np.array([[0, 1]]), "labels": labels, "train": [2], "valid": [3], "test": [5]}
    source = write_ogb(tmp_path / "in", graph)
    write_table(source, "raw/node-label", as_text(labels).replace("-1", missing))
    assert_ingests_as(graph, source, tmp_path / "store")


def test_long_text_with_blank_lines_is_parsed_exactly_as_numpy_does(tmp_path):
    graph, rng = random_graph(nodes=2000, edges=140_000), np.random.default_rng(2)
    values = rng.standard_normal((2000, 9)) * 10.0 ** rng.integers(-9, 18, (2000, 9))
    formats = ["{:.0f}", "{:.0f}.", "{:.2f}", "{:.6f}", "{:.9f}", "{:.14f}", "{:.25f}", "{:g}", "{:E}"]
    rows = [[form.format(value) for form, value in zip(formats, row, strict=True)] for row in values]
    graph["features"] = np.array(rows, np.float64).astype(np.float32)
    source = write_ogb(tmp_path / "in", graph)
    write_table(source, "raw/node-feat", "\r\n\r\n".join(map(",".join, rows)))
    halves = (as_text(half).replace("\n", "\r\n").encode() for half in np.split(graph["edges"], 2))
    (source / "raw/edge.csv.gz").write_bytes(b"".join(map(gzip.compress, halves)))
    assert_ingests_as(graph, source, tmp_path / "store")
