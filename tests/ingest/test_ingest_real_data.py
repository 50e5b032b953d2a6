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
