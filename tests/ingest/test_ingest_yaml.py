"""The two layouts that list their files in YAML: the user's schema, and GraphBolt's metadata."""

import json

import layout_graphs as g
import numpy as np
import pytest
from graphs import refusal
from layouts import PLAIN, assert_holds, assert_papers, assert_typed, load, rows, table, without_held_out, write


def as_yaml(value, rng, indent=""):
    """In a style drawn at random: blocks or flow, quotes, comments, and any order of keys."""
    if isinstance(value, str):
        return " " + rng.choice([value, f"'{value}'", json.dumps(value)])
    if not isinstance(value, dict | list) or not value or (indent and rng.random() < 0.3):
        return " " + json.dumps(value)
    heads = (
        [(f"{key}:", value[key]) for key in rng.permutation(list(value))]
        if isinstance(value, dict)
        else [("-", item) for item in value]
    )
    deeper = indent + " " * rng.integers(1, 5)
    return "".join(
        rng.choice(["\n", "\n\n", " # a: b\n"]) + indent + head + as_yaml(item, rng, deeper) for head, item in heads
    )


def write_typed(folder):
    files = {f"{name}.npy": nodes for name, nodes in g.NODES.items()}
    files |= {f"{name}-labels.npy": g.LABELS[nodes] for name, nodes in g.NODES.items()}
    files |= {"cites.npy": g.EDGES.T, "writes.csv": table("", *g.TYPED_EDGES[g.RELATIONS[1]].T)}
    files |= {"affiliated_with.npy": g.TYPED_EDGES[g.RELATIONS[2]].T, "edge-feat.npy": g.EDGE_FEATURES}
    return write(folder, files | {"data/feat.npy": g.FEATURES, "labels.npy": g.LABELS})


@pytest.mark.parametrize("seed", range(8))
def test_a_schema_in_any_style(tmp_path, seed):
    nodes = [{"name": name, "count": n} for name, n in g.COUNTS.items()]
    nodes[0] |= {"features": "data/feat.npy", "labels": "labels.npy"} | {name: f"{name}.npy" for name in g.SPLITS}
    relations = [{"name": name, "src": src, "dst": dst, "edges": f"{name}.npy"} for src, name, dst in g.RELATIONS]
    relations[1] |= {"edges": {"file": "writes.csv", "header": False}, "features": "edge-feat.npy", "times": None}
    text = as_yaml({"nodes": nodes, "relations": relations}, np.random.default_rng(seed))
    graph = load(write(write_typed(tmp_path), {"schema.yml": text}) / "schema.yml", tmp_path / "store")
    assert_typed(graph)
    assert_papers(graph["paper"])
    assert graph[g.RELATIONS[1]]["featured"] == rows(g.TYPED_EDGES[g.RELATIONS[1]], g.EDGE_FEATURES)


SHOP = """\
nodes:
  - name: user
    features: {file: users.csv, columns: "id=name,feature=age"}
  - name: item
relations:
  - name: buys
    src: user
    dst: item
    edges: {file: orders.csv, columns: "dst,src,time"}
    test: {edges: later.csv}
  - {name: knows, src: user, dst: user, edges: friends.csv, undirected: true}
"""
SHOP_FILES = {
    "users.csv": "name,age\ncy,50\nann,30\nbob,40\n",
    "orders.csv": "item,user,when\n70,bob,5\n900,ann,3\n",
    "later.csv": "from,to\ncy,70\n",
    "friends.csv": "from,to\nann,cy\n",
}


def test_a_schema_of_keyed_tables(tmp_path):
    graph = load(write(tmp_path, SHOP_FILES | {"shop.yaml": SHOP}) / "shop.yaml", tmp_path / "store")
    assert_holds(graph["user"], ids=["ann", "bob", "cy"], features=[30, 40, 50])
    assert_holds(graph["item"], ids=[70, 900])
    assert graph["user", "buys", "item"]["timed"] == [("ann", 900, 3), ("bob", 70, 5)]
    assert graph["user", "buys", "item"]["test_edges"].tolist() == [["cy", "70"]]
    assert graph["user", "knows", "user"]["edges"] == [("ann", "cy"), ("cy", "ann")]


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("features:", "feature:", "line 3: 'feature' is not one of name|count"),
        ("relations:", "edges:", "line 5: 'edges' is not one of nodes|relations"),
        ("file: orders", "path: orders", "line 9: 'path' is not one of"),
        ("name: item", "name: user", "line 4: 'user' is listed twice"),
        ("name: item", "{name: item, count: -1}", "line 4: '-1' is not a count"),
        ("name: item", "{name: item, name: other}", "line 4: 'name' is given twice"),
        ("name: item", "name: [item]", "line 4: expected a single value"),
        ("name: item", 'name: "it\\0em"', "line 4: a text holds NUL"),
        ("name: item", "name: \x01", "line 4: control characters"),
        ("name: item", "name: *item", "line 4: found undefined alias"),
        ("- name: item", "- item", "line 4: expected entries"),
        ("dst: item", "dst: items", "line 8: the type 'items' is not among the nodes"),
        ("    src: user\n", "", "line 6: 'src' is missing"),
        ("friends.csv", "foes.csv", "line 11: there is no file"),
        ("friends.csv", "x" * 5000, "line 11: the path is too long"),
        ("true", "maybe", "line 11: 'maybe' is not one of false|true"),
        ("true}", "true}\n---\na: b", "line 12: a second document"),
        ("name: item", "name: " + "[" * 5000, "line 4: nested past the limit"),
        ("name: item", "name: [&a [x]" + ", *a" * 65 + "]", "line 4: past the limit of 64 aliases"),
        ("- name: item", "- &a {name: item, features: *a}", "line 4: 'name' is not one of file"),
        ("name: item", "name: item #" + "x" * 2**18, "longer than the limit"),
        (SHOP, "", "line 1: expected lines of"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_in_a_schema(tmp_path, old, new, expected):
    source = write(tmp_path, SHOP_FILES | {"shop.yml": SHOP.replace(old, new)}) / "shop.yml"
    assert f"shop.yml: {expected}" in refusal(source)


def numpy_file(name, path, **more):
    return {"name": name, "format": "numpy", "path": f"{path}.npy", "in_memory": True} | more


@pytest.mark.parametrize("seed", range(8))
def test_graphbolt_nodes_in_any_style(tmp_path, seed):
    edges = [{"type": ":".join(r), "format": "numpy", "path": f"{r[1]}.npy"} for r in g.RELATIONS]
    edges[1] |= {"format": "csv", "path": "writes.csv"}
    task = {"name": "node_classification", "num_classes": 3}
    for name, key in zip(g.SPLITS, ("train_set", "validation_set", "test_set"), strict=True):
        task[key] = [{"type": "paper", "data": [numpy_file("seeds", name), numpy_file("labels", f"{name}-labels")]}]
    metadata = {
        "dataset_name": "small",
        "graph": {"nodes": [{"type": name, "num": n} for name, n in g.COUNTS.items()], "edges": edges},
        "feature_data": [
            numpy_file("feat", "data/feat", domain="node", type="paper"),
            numpy_file("year", "labels", domain="node", type="paper"),
            numpy_file("feat", "edge-feat", domain="edge", type="author:writes:paper"),
        ],
        "tasks": [task],
    }
    source = write(write_typed(tmp_path / "in"), {"metadata.yaml": as_yaml(metadata, np.random.default_rng(seed))})
    graph = load(source, tmp_path / "store")
    assert_typed(graph)
    assert_papers(graph["paper"])
    assert graph[g.RELATIONS[1]]["featured"] == rows(g.TYPED_EDGES[g.RELATIONS[1]], g.EDGE_FEATURES)


LINKS = """\
graph:
  nodes: [{num: 12, type: null}]
  edges: [{format: numpy, path: edges.npy}]
tasks:
  - name: links
    train_set: [{data: [{name: seeds, format: numpy, path: train.npy}]}]
    validation_set:
      - data: [{name: seeds, format: numpy, path: valid.npy}, {name: labels, format: numpy, path: labels.npy}]
    test_set:
      - data: [{name: node_pairs, format: numpy, path: test.npy}, {name: negative_dsts, format: numpy, path: n.npy}]
  - name: other
"""


def write_links(folder, text, labels=(0, 1, 0, 0, 1, 1, 0, 0)):
    seeds, is_edge = np.zeros((8, 2), int), np.array([0, 1, 0, 0, 1, 1, 0, 0], bool)
    seeds[is_edge], seeds[~is_edge] = g.HELD_OUT["valid"], g.SHARED_NEGATIVES["valid"]
    files = {"edges.npy": g.EDGES.T, "train.npy": g.EDGES, "valid.npy": seeds, "labels.npy": np.array(labels, "f4")}
    return write(
        folder, files | {"test.npy": g.HELD_OUT["test"], "n.npy": g.OWN_NEGATIVES["test"], "metadata.yaml": text}
    )


def test_graphbolt_links(tmp_path):
    source = write_links(tmp_path / "in", LINKS)
    assert "several tasks (links, other); choose one with --split" in refusal(source, status=2)
    found = load(source, tmp_path / "store", "--split", "links")[PLAIN]
    assert found["edges"] == without_held_out()
    assert_holds(found, valid_edges=g.HELD_OUT["valid"], valid_negatives=g.SHARED_NEGATIVES["valid"])
    assert_holds(found, test_edges=g.HELD_OUT["test"], test_negative_dsts=g.OWN_NEGATIVES["test"])
    assert "labels.npy: index 7: a pair's label is 0 or 1" in refusal(
        write_links(source, LINKS, [1] * 7 + [2]), "--split", "links"
    )
    assert "but 8 are expected" in refusal(write_links(source, LINKS, [1] * 7), "--split", "links")


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("graph:", "graph_topology:", "line 2: this is a preprocessed copy"),
        ("num: 12", "num: many", "line 2: 'many' is not a count"),
        ("edges.npy", "../in/edges.npy", "line 3: '../in/edges.npy' leads out of"),
        ("edges.npy", "/edges.npy", "line 3: '/edges.npy' leads out of"),
        ("edges.npy", "absent.npy", "line 3: there is no file"),
        ("numpy, path: edges", "csv, path: edges", "line 3: 'edges.npy' does not end as its format requires"),
        ("numpy, path: edges", "parquet, path: edges", "line 3: 'parquet' is not one of"),
        ("edges.npy", "edges.npy, type: 'node:to:item'", "line 3: the type 'item' is not among graph.nodes"),
        ("edges.npy", "edges.npy, type: cites", "line 3: 'cites' is not a relation's name"),
        ("name: node_pairs", "name: pairs", "line 10: 'pairs' is not one of"),
        ("name: node_pairs", "name: indexes", "line 10: the set has no seeds"),
    ],
)
def test_faults_in_graphbolt_metadata(tmp_path, old, new, expected):
    source = write_links(tmp_path / "in", LINKS.replace(old, new))
    assert f"metadata.yaml: {expected}" in refusal(source, "--split", "links")
