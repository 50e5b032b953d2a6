"""Real data sets, read back under their own ids and compared with NumPy's reading of the same files."""

import numpy as np
import pytest
from graphs import OGB_FILES, assert_ingests_as, least_memory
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
