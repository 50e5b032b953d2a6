"""Every real graph, with one command each: its published counts, and its contents against NumPy's reading."""

import numpy as np
import pytest
from layouts import PLAIN, assert_holds, load, mirrored, rows
from programs import data_set

SPLITS = ("train", "valid", "test")


def read_csv(path, dtype=np.int64):
    return np.loadtxt(path, dtype, delimiter=",")


def assert_ogb_type(found, features, labels, split, counts):
    expected = {name: np.sort(read_csv(split / f"{name}.csv.gz")) for name in SPLITS}
    assert_holds(found, features=read_csv(features, float).astype("f4"), labels=read_csv(labels), **expected)
    assert [*found["features"].shape, found["labels"].max() + 1, *(len(found[name]) for name in SPLITS)] == counts


OGB = {
    "cora": (5278, "public", [2708, 1433, 7, 140, 500, 1000]),
    "pubmed": (44_324, "public", [19_717, 500, 3, 60, 500, 1000]),
    "amazon-photo": (119_081, "perclass20", [7650, 745, 8, 160, 240, 7250]),
}


@pytest.mark.parametrize("name", OGB)
def test_ogb(tmp_path, name):
    source, (n_edges, scheme, counts) = data_set(name), OGB[name]
    graph, raw = load(source, tmp_path / "store", "--undirected"), source / "raw"
    assert_ogb_type(
        graph["node"], raw / "node-feat.csv.gz", raw / "node-label.csv.gz", source / "split" / scheme, counts
    )
    assert graph[PLAIN]["edges"] == mirrored(read_csv(raw / "edge.csv.gz"))
    assert len(graph[PLAIN]["edges"]) == 2 * n_edges


def test_acm(tmp_path):
    source = data_set("acm")
    graph = load(source, tmp_path / "store")
    tables = (source / f"raw/node-{name}/paper/node-{name}.csv.gz" for name in ("feat", "label"))
    assert_ogb_type(graph["paper"], *tables, source / "split/heco60/paper", [4019, 1902, 3, 180, 1000, 1000])
    assert [len(graph[name]["ids"]) for name in ("author", "subject")] == [7167, 60]
    for relation, n in (("author", "writes", "paper"), 13_407), (("paper", "has_subject", "subject"), 4019):
        edges = read_csv(source / f"raw/relations/{'___'.join(relation)}/edge.csv.gz")
        assert (graph[relation]["edges"], len(edges)) == (rows(edges), n)


@pytest.mark.parametrize("k", [0, 9])
def test_squirrel(tmp_path, k):
    source = data_set("squirrel-filtered") / "squirrel_filtered.npz"
    graph, arrays = load(source, tmp_path / "store", "--undirected", "--split", k), np.load(source)
    splits = {name: np.flatnonzero(arrays[f"{name.replace('valid', 'val')}_masks"][k]) for name in SPLITS}
    assert_holds(graph["node"], features=arrays["node_features"], labels=arrays["node_labels"], **splits)
    assert graph[PLAIN]["edges"] == mirrored(arrays["edges"])
    assert (graph["node"]["features"].shape, len(graph[PLAIN]["edges"])) == ((2223, 2089), 2 * 46_998)
    assert k or [len(graph["node"][name]) for name in SPLITS] == [1053, 718, 452]


# The file, its flags, how NumPy reads it, and the counts of nodes and rows. Their tables are compared in other tests.
EDGE_FILES = {
    "cora-linqs": ("cora.cites", [], {}, 2708, 5429),
    "twitch-engb": ("ENGB_edges.csv", [], {"delimiter": ",", "skiprows": 1}, 7126, 35_324),
    "ca-hepph": ("ca-HepPh.txt.gz", [], {}, 12_008, 237_010),
    "email-eu-core": ("email-Eu-core.txt", [], {}, 1005, 25_571),
    "uci": ("CollegeMsg.txt.gz", ["--columns", "src,dst,time"], {}, 1899, 59_835),
    "wikipedia": (
        "wikipedia.csv",
        ["--columns", "src,dst,time,label"],
        {"delimiter": ",", "skiprows": 1},
        9227,
        157_474,
    ),
    "bitcoin-otc": (
        "soc-sign-bitcoinotc.csv.gz",
        ["--columns", "src,dst,weight,time"],
        {"delimiter": ","},
        5881,
        35_592,
    ),
}


@pytest.mark.parametrize("name", EDGE_FILES)
def test_edge_files(tmp_path, name):
    file, flags, options, n_nodes, n_rows = EDGE_FILES[name]
    source = data_set(name) / file
    graph, edges = load(source, tmp_path / "store", *flags), np.loadtxt(source, np.int64, usecols=(0, 1), **options)
    assert (len(graph["node"]["ids"]), len(graph[PLAIN]["edges"])) == (n_nodes, n_rows)
    assert graph[PLAIN]["edges"] == rows(edges)
