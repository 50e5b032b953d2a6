"""Random typed graphs, given by a schema, against a NumPy model."""

import json

import numpy as np
import pytest
from graphs import refusal
from numpy.testing import assert_array_equal
from relations import Store, assert_events, csr_pairs, tight_and_roomy, write_csv


def write_schema(folder, nodes, relations):
    (folder / "graph.yml").write_text(json.dumps({"nodes": nodes, "relations": relations}))
    return folder / "graph.yml"


def pairs_of(edges):
    return list(zip(edges["src"].tolist(), edges["dst"].tolist(), strict=True))


@pytest.mark.parametrize(("seed", "undirected"), [(0, False), (1, True)])
def test_a_random_typed_graph_matches_the_model_at_any_budget(tmp_path, seed, undirected):
    rng = np.random.default_rng(seed)
    ids = {
        "user": np.char.add("u", np.arange(3000).astype(str)),
        "item": np.arange(1, 20_001),
        "tag": np.unique(rng.integers(-(2**62), 2**62, 50)),
    }

    def edges(src, dst, n):
        return {"src": rng.choice(ids[src], n), "dst": ids[dst][(len(ids[dst]) * rng.random(n) ** 2).astype(int)]}

    buys, knows, has = edges("user", "item", 60_000), edges("user", "user", 90_000), edges("item", "tag", 5000)
    tested, negatives = edges("user", "item", 40), rng.choice(ids["item"], (40, 5))
    values = {
        "time": rng.integers(9000, size=60_000),
        "weight": rng.random(60_000, "f"),
        "features": rng.random((60_000, 2), "f"),
    }
    tables = {"user": rng.integers(99, size=(3000, 3)), "item": rng.random((20_000, 40), "f")}
    labels = rng.integers(4, size=3000)
    users = {"id": ids["user"], "features": tables["user"], "label": labels}
    for name, columns in {"buys": buys, "knows": knows, "has": has, "tested": tested, "users": users}.items():
        write_csv(tmp_path / f"{name}.csv", columns)
    write_csv(tmp_path / "none.csv", edges("tag", "tag", 0))
    for name, array in {**values, "items": tables["item"], "negatives": negatives}.items():
        np.save(tmp_path / f"{name}.npy", array)
    nodes = [
        {"name": "item", "count": 20_000, "first_id": 1, "features": "items.npy"},
        {"name": "user", "features": {"file": "users.csv", "columns": "id,feature...,label"}},
        {"name": "tag"},
    ]
    ends = {"buys": ("user", "item"), "none": ("tag", "tag"), "knows": ("user", "user"), "has": ("item", "tag")}
    relations = [{"name": name, "src": src, "dst": dst, "edges": f"{name}.csv"} for name, (src, dst) in ends.items()]
    relations[0] |= {"times": "time.npy", "weights": "weight.npy", "features": "features.npy"}
    relations[0] |= {"test": {"edges": "tested.csv", "negative_dsts": "negatives.npy"}}
    flags = ["--undirected"] * undirected
    store, _ = tight_and_roomy(write_schema(tmp_path, nodes, relations), tmp_path / "store", *flags)

    assert_events(store, "buys", buys | values, undirected)
    stored = store.relations["buys"]
    assert_array_equal(stored["src_ids"][stored["test_edges"][:, 0]], tested["src"])
    assert_array_equal(stored["dst_ids"][stored["test_edges"][:, 1]], tested["dst"])
    assert_array_equal(stored["dst_ids"][stored["test_negative_dsts"]], negatives)
    both_ways = {*pairs_of(knows), *(pair[::-1] for pair in pairs_of(knows))}
    assert csr_pairs(store.relations["knows"]) == sorted(both_ways if undirected else pairs_of(knows))
    assert csr_pairs(store.relations["has"]) == sorted(set(pairs_of(has)) if undirected else pairs_of(has))
    assert csr_pairs(store.relations["none"]) == []
    if undirected:
        assert csr_pairs(store.relations["rev_has"]) == sorted({pair[::-1] for pair in pairs_of(has)})
    for name, features in tables.items():
        nodes, order = store.types[name], np.argsort(ids[name])
        assert_array_equal(nodes["ids"][nodes["by_id"]], ids[name][order])
        assert_array_equal(nodes["features"][nodes["by_id"]], features[order])
    assert_array_equal(store.types["user"]["labels"][store.types["user"]["by_id"]], labels[np.argsort(ids["user"])])
    item, user, tag = store.report["types"]
    assert item["isolated_nodes"] == 20_000 - len({*buys["dst"], *has["src"]}) > 0
    assert (item["train_nodes"], user["train_nodes"], tag["features_from"]) == (0, 1800, "item")
    duplicates = {entry["name"]: entry["duplicates"] for entry in store.report["relations"]}
    assert (duplicates["buys"], duplicates["has"]) == (
        60_000 - len(set(pairs_of(buys))),
        5000 - len(set(pairs_of(has))),
    )


def test_what_training_reaches_through_another_type_comes_first(tmp_path):
    files = {"writes": "8,0\n7,1\n7,2\n", "employs": "0,7\n0,6\n1,8\n", "labels": "0\n1\n0\n", "train": "0\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    nodes = [{"name": "paper", "labels": "labels", "train": "train"}, {"name": "author"}, {"name": "lab"}]
    relations = [
        {"name": "writes", "src": "author", "dst": "paper", "edges": "writes"},
        {"name": "employs", "src": "lab", "dst": "author", "edges": "employs"},
    ]
    types = Store(write_schema(tmp_path, nodes, relations), tmp_path / "store").types
    assert (types["author"]["ids"].tolist(), types["lab"]["ids"].tolist()) == ([8, 7, 6], [1, 0])


def test_an_id_out_of_range_names_its_type(tmp_path):
    (tmp_path / "edges").write_text("4,1\n0,2\n")
    nodes = [{"name": "user", "count": 5}, {"name": "item", "count": 2}]
    schema = write_schema(tmp_path, nodes, [{"name": "buys", "src": "user", "dst": "item", "edges": "edges"}])
    assert "line 2: item 2 is out of range: ids run from 0 to 1" in refusal(schema)


def test_a_message_names_the_schema_where_no_flag_reaches(tmp_path):
    (tmp_path / "edges.csv").write_text("0,1,2\n")
    (tmp_path / "items.csv").write_text("price,id\n0.5,1\n")
    relation = {"name": "buys", "src": "user", "dst": "item", "edges": "edges.csv"}
    nodes = [{"name": "user"}, {"name": "item"}]
    schema = write_schema(tmp_path, nodes, [relation, relation | {"name": "views"}])
    assert "as in a schema's columns: src,dst,_" in refusal(schema)
    nodes[1]["features"] = "items.csv"
    schema = write_schema(tmp_path, nodes, [relation | {"edges": {"file": "edges.csv", "columns": "src,dst,_"}}])
    assert "add a schema's columns: feature...,id" in refusal(schema)
