"""The generator of graphs in MAG240M's layout."""

import subprocess
import sys

import numpy as np
import pytest
from graphs import least_memory
from programs import SOURCE, summary


def test_it_has_the_real_proportions_and_labels_that_neighbours_tell(tmp_path):
    folder = tmp_path / "mag"
    script = SOURCE / "bench" / "generate_mag240m.py"
    subprocess.run([sys.executable, script, folder, "--papers", "12175", "--labelled", "0.5"], check=True)
    ingest = "gnn-ingest", folder, tmp_path / "store", "--undirected", "--dtype", "f16"
    report = summary(*ingest, "--memory", least_memory(*ingest))
    assert [(entry["nodes"], entry["feature_dim"]) for entry in report["types"]] == [
        (12175, 768),
        (12238, 768),
        (3, 768),
    ]
    assert [entry["listed_edges"] for entry in report["relations"]] == pytest.approx([129_775, 38_602, 4459], rel=1e-3)
    assert (report["classes"], report["train_nodes"], report["valid_nodes"]) == (153, 4843, 604)

    x, y = (np.load(folder / f"processed/paper/node_{name}.npy") for name in ("feat", "label"))
    assert x.dtype == np.float16
    train, valid = np.split(np.flatnonzero(y >= 0), [5000])
    centroids = np.stack([x[train[y[train] == label]].mean(0, "f") for label in range(153)])
    src, dst = np.load(folder / "processed/paper___cites___paper/edge_index.npy")
    own, cited = x[valid].astype("f"), np.stack([x[dst[src == paper]].mean(0, "f") for paper in valid])
    alone, together = (np.mean((rows @ centroids.T).argmax(1) == y[valid]) for rows in (own, own + 4 * cited))
    assert 0.02 < alone < together - 0.02
