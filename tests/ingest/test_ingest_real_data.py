"""Real data sets, read back under their own ids and compared with NumPy's reading of the same files."""

import csv

import numpy as np
import pytest
from graphs import OGB_FILES, as_words, assert_ingests_as, ingest, least_memory
from programs import data_set


@pytest.mark.parametrize("name, n_nodes, n_edges", [("cora", 2708, 10_556), ("pubmed", 19_717, 88_648)])
def test_read_back_with_and_without_spilling(tmp_path, name, n_nodes, n_edges):
    source, store = data_set(name), tmp_path / "store"
    graph = {}
    for role, table in OGB_FILES.items():
        values = np.loadtxt(source / f"{table.replace('time', 'public')}.csv.gz", delimiter=",")
        graph[role] = values.astype(np.float32 if role == "features" else np.int64)
    roomy, _ = assert_ingests_as(graph, source, store, "--undirected")
    assert (roomy["nodes"], roomy["edges"]) == (n_nodes, n_edges)
    least = least_memory("gnn-ingest", source, store)
    tight, _ = assert_ingests_as(graph, source, store, "--undirected", "--memory", least)
    assert tight["spilled_bytes"] > graph["features"].nbytes
    assert tight["fingerprint"] == roomy["fingerprint"]


@pytest.mark.parametrize(
    "name, file, n_nodes, n_listed, n_loops, flags",
    [
        ("ca-hepph", "ca-HepPh.txt.gz", 12_008, 237_010, 32, ["--undirected"]),
        ("email-eu-core", "email-Eu-core.txt", 1005, 25_571, 642, []),
    ],
)
def test_snap_edge_files(tmp_path, name, file, n_nodes, n_listed, n_loops, flags):
    source = data_set(name) / file
    edges = np.loadtxt(source, np.int64)
    report, _ = assert_ingests_as({"edges": edges}, source, tmp_path / "store", *flags, user_ids=np.unique(edges))
    assert [report[key] for key in ("nodes", "listed_edges", "edges", "self_loops")] == [
        n_nodes,
        n_listed,
        n_listed,
        n_loops,
    ]


def test_arrays_picked_from_an_npz(tmp_path):
    archive = data_set("squirrel-filtered") / "squirrel_filtered.npz"
    arrays = np.load(archive)
    graph = {"edges": arrays["edges"], "features": arrays["node_features"]}
    assert_ingests_as(
        graph, f"{archive}:edges", tmp_path / "store", "--features", f"{archive}:node_features", "--undirected"
    )


def rows_of(path, delimiter):
    return list(csv.reader(path.read_text().splitlines(), delimiter=delimiter))


def test_ids_features_and_class_names_in_one_file(tmp_path):
    cites, content = (data_set("cora-linqs") / f"cora.{name}" for name in ("cites", "content"))
    flags = "--columns", "dst,src", "--features", content, "--feature-columns", "id,feature...,label"
    report, arrays = ingest(cites, tmp_path / "store", *flags)
    found, papers = as_words(arrays), rows_of(content, "\t")
    assert [report[key] for key in ("nodes", "edges", "feature_dim", "classes")] == [2708, 5429, 1433, 7]
    assert found["edges"] == sorted((citing, cited) for cited, citing in rows_of(cites, "\t"))
    assert found["features"] == {row[0]: list(map(float, row[1:-1])) for row in papers}
    assert found["labels"] == {row[0]: row[-1] for row in papers}
    assert found["names"] == sorted({row[-1] for row in papers})


def test_labels_keyed_without_a_header(tmp_path):
    edges, labels = (data_set("email-eu-core") / f"email-Eu-core{end}.txt" for end in ("", "-department-labels"))
    report, arrays = ingest(edges, tmp_path / "store", "--labels", labels)
    found = as_words(arrays)
    assert [report[key] for key in ("nodes", "edges", "classes")] == [1005, 25_571, 42]
    assert found["edges"] == sorted(map(tuple, rows_of(edges, " ")))
    assert found["labels"] == {node: int(department) for node, department in rows_of(labels, " ")}


def test_labels_picked_by_name(tmp_path):
    edges, table = (data_set("twitch-engb") / f"ENGB_{name}.csv" for name in ("edges", "target"))
    flags = "--labels", table, "--label-columns", "id=new_id,label=mature"
    report, arrays = ingest(edges, tmp_path / "store", *flags)
    found = as_words(arrays)
    assert (report["nodes"], report["edges"], found["names"]) == (7126, 35_324, ["False", "True"])
    assert found["edges"] == sorted(map(tuple, rows_of(edges, ",")[1:]))
    assert found["labels"] == {row[5]: row[2] for row in rows_of(table, ",")[1:]}
