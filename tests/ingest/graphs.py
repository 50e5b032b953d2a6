"""Writes graphs as users have them, reads stores back, and says with NumPy what a store should hold.

A graph is a dict of arrays under the names of a .npy folder, with its edges as (E, 2).
"""

import gzip
import re
import subprocess

import numpy as np
from programs import BUILD, failure, summary

SPLITS = ("train", "valid", "test")
OGB_FILES = {"edges": "raw/edge", "features": "raw/node-feat", "labels": "raw/node-label"}
OGB_FILES |= {name: f"split/time/{name}" for name in SPLITS}
DTYPES = {"u8": "u1", "f32": "<f4", "f16": "<f2", "bf16": "<u2", "i32": "<i4", "u32": "<u4", "i64": "<i8"}


def random_graph(nodes=60, edges=400, dim=5, seed=0):
    """Skewed, with repeats, self-loops, isolated last nodes and unlabelled nodes."""
    rng = np.random.default_rng(seed)
    order, tenth = rng.permutation(nodes), nodes // 10
    labels = rng.integers(4, size=nodes)
    labels[order[6 * tenth :: 2]] = -1
    return {
        "edges": rng.permutation(nodes - 2)[(rng.random((edges, 2)) ** 2 * (nodes - 2)).astype(np.int64)],
        "features": (rng.integers(-400, 400, (nodes, dim)) / 8).astype(np.float32),
        "labels": labels,
        "train": order[: 2 * tenth],
        "valid": order[2 * tenth : 3 * tenth],
        "test": order[3 * tenth : 6 * tenth],
    }


def write_npy(folder, graph):
    folder.mkdir(exist_ok=True)
    for name, array in graph.items():
        np.save(folder / f"{name}.npy", array)
    return folder


def as_text(array):
    return "".join(",".join(map(str, np.atleast_1d(row).tolist())) + "\n" for row in array)


def write_table(folder, name, text):
    path = folder / f"{name}.csv.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()))
    return path


def write_ogb(folder, graph):
    for name, array in graph.items():
        write_table(folder, OGB_FILES[name], as_text(array))
    write_table(folder, "raw/num-node-list", f"{len(graph['labels'])}\n")
    write_table(folder, "raw/num-edge-list", f"{len(graph['edges'])}\n")
    return folder


def write_ogb_binary(folder, graph, save=np.savez_compressed):
    """Arrays as OGB's writer shapes them: edges as two rows, and a column of float labels with NaN for none."""
    for name in SPLITS:
        write_table(folder, OGB_FILES[name], as_text(graph[name]))
    (folder / "raw").mkdir(exist_ok=True)
    labels = np.where(graph["labels"] < 0, np.nan, graph["labels"]).astype(np.float32)[:, None]
    arrays = {"node_feat": graph["features"], "edge_index": graph["edges"].T.copy()}
    save(folder / "raw/data.npz", **arrays, num_nodes_list=[len(labels)], num_edges_list=[len(graph["edges"])])
    save(folder / "raw/node-label.npz", node_label=labels)
    return folder


def read_store(store, report):
    """Verifies the store, and returns its arrays as they are, in internal numbers."""
    specs = report["schema"]["arrays"]
    command = [BUILD / "tests" / "dump_store", store, *(spec["name"] for spec in specs)]
    data = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    arrays, offset = {}, 0
    for spec in specs:
        array = np.frombuffer(data, DTYPES[spec["dtype"]], spec["rows"] * spec["width"], offset)
        arrays[spec["name"]] = array.reshape(-1, spec["width"]) if spec["name"] in ("features", "targets") else array
        offset += array.nbytes
    return arrays


def sorted_edges(edges):
    return edges[np.lexsort(edges.T)]


def under_user_ids(arrays, user_ids=None):
    ids, by_id = arrays["ids"], arrays["by_id"]
    np.testing.assert_array_equal(ids[by_id], np.arange(len(ids)) if user_ids is None else user_ids)
    graph = {"edges": sorted_edges(np.stack([ids[arrays["sources"]], np.repeat(ids, np.diff(arrays["offsets"]))], 1))}
    graph |= {name: arrays[name][by_id] for name in ("features", "labels") if name in arrays}
    return graph | {name: np.sort(ids[arrays[name]]) for name in SPLITS if name in arrays}


def texts(arrays, kind):
    data, ends = arrays[f"{kind}_text"].tobytes(), arrays[f"{kind}_ends"].tolist()
    return [data[start:end].decode() for start, end in zip([0, *ends], ends, strict=False)]


def as_words(arrays):
    """The store in the user's words: sorted edges, and dicts by id of features, labels or targets, and splits."""
    listed = texts(arrays, "id") if "id_ends" in arrays else None
    ids = [listed[rank] if listed else str(rank) for rank in arrays["ids"].tolist()]
    dsts = np.repeat(np.arange(len(ids)), np.diff(arrays["offsets"]))
    graph = {
        "ids": sorted(ids),
        "edges": sorted((ids[u], ids[v]) for u, v in zip(arrays["sources"], dsts, strict=True)),
    }
    graph |= {
        name: dict(zip(ids, arrays[name].tolist(), strict=True)) for name in ("features", "targets") if name in arrays
    }
    graph["names"] = names = texts(arrays, "label") if "label_ends" in arrays else None
    labels = zip(ids, arrays["labels"].tolist(), strict=True) if "labels" in arrays else ()
    graph["labels"] = {node: names[label] if names else label for node, label in labels if label >= 0}
    return graph | {"splits": {ids[node]: name for name in SPLITS for node in arrays.get(name, ())}}


def stored_edges(edges, undirected):
    if not undirected:
        return sorted_edges(edges)
    both = sorted_edges(np.concatenate([edges, edges[:, ::-1]]))
    return both[np.append(True, (both[1:] != both[:-1]).any(1))[: len(both)]]


def ingest(source, store, *flags):
    report = summary("gnn-ingest", source, store, "--force", *flags)
    return report, read_store(store, report)


def assert_ingests_as(graph, source, store, *flags, user_ids=None):
    report, arrays = ingest(source, store, *flags)
    expected = graph | {"edges": stored_edges(graph["edges"], "--undirected" in flags)}
    expected |= {name: np.sort(graph[name]) for name in SPLITS if name in graph}
    found = under_user_ids(arrays, user_ids)
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, name)
    assert report["edges"] == len(expected["edges"])
    return report, arrays


def refusal(source, *flags, status=1):
    """The message of a run that must fail and leave nothing behind."""
    before = sorted(source.parent.iterdir())
    message = failure("gnn-ingest", source, source.parent / "store", *flags, status=status)
    assert sorted(source.parent.iterdir()) == before
    return message


def least_memory(program, *args):
    """The budget that a program names when it is given too little."""
    return re.search(r"--memory (\d+M) works", failure(program, *args, "--memory", "1M"))[1]
