"""gnn-info, on the golden store of format 1. It holds the graph of shop.c, and must always open."""

import gzip
import struct
from pathlib import Path

import pytest
from programs import failure, run, summary


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "golden store"
    folder.mkdir()
    (folder / "data.mdb").write_bytes(gzip.decompress((Path(__file__).parent / "golden-1.mdb.gz").read_bytes()))
    return folder


def test_golden_store_verifies_with_known_contents(store):
    found = summary("gnn-info", store, "--verify")
    assert (found["nodes"], found["edges"], found["format_version"], found["verified"]) == (5, 9, 1, True)
    assert found["fingerprint"] == "262d6a9b10219e45"
    assert found["schema"]["types"] == [
        {"name": "user", "nodes": 3, "classes": 2},
        {"name": "item", "nodes": 2, "classes": 0},
    ]


def test_node_is_shown_under_the_users_ids(store):
    assert summary("gnn-info", store, "--node", 5000000000)["node"] == {
        "id": 5000000000,
        "type": "user",
        "label": 1,
        "splits": ["train"],
        "features": [0.5, -1],
        "neighbors": [{"relation": "knows", "type": "user", "ids": [-7, 42, 5000000000]}],
    }
    assert summary("gnn-info", store, "--node", -7)["node"]["label"] == 0
    unlabelled = summary("gnn-info", store, "--node", 42)["node"]
    assert (unlabelled["label"], unlabelled["splits"]) == (None, [])


def test_typed_node_has_times_and_weights(store):
    item = summary("gnn-info", store, "--node", 42, "--type", "item")["node"]
    assert item["features"] == [1]
    values = {"times": [1, 2.5, 4], "weights": [1, 0.5, 2], "features": [[1], [0], [-1]]}
    assert item["neighbors"] == [{"relation": "buys", "type": "user", "ids": [42, 5000000000, 42], **values}]


def test_text_is_for_people(store):
    text = run("gnn-info", store, "--verify").stdout
    for part in ("5 nodes, 9 edges", "relation buys: user -> item, 4 edges", "f16  2 x 1, synthetic", "verified"):
        assert part in text
    assert "ids       -7 42 5000000000" in run("gnn-info", store, "--node", 5000000000).stdout


def test_mistakes_get_one_message(store):
    assert "no node of type 'user' has the id 9" in failure("gnn-info", store, "--node", 9)
    assert "no node type is named 'shop'" in failure("gnn-info", store, "--node", 9, "--type", "shop")
    assert "--node needs a 64-bit integer" in failure("gnn-info", store, "--node", "9x", status=2)
    assert "--type needs --node" in failure("gnn-info", store, "--type", "item", status=2)
    assert "No such file" in failure("gnn-info", store / "absent")
    assert "not a store" in failure("gnn-info", store.parent)


def test_changed_value_is_found_by_verify(store):
    file = store / "data.mdb"
    file.write_bytes(file.read_bytes().replace(struct.pack("<2f", 4, 5.25), struct.pack("<2f", 4, 5.5)))
    assert not summary("gnn-info", store)["verified"]
    assert "rows 0 to 2 of type/0/features fail their checksum" in failure("gnn-info", store, "--verify")
