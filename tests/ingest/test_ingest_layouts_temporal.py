"""The layouts of temporal graphs."""

import layout_graphs as g
import numpy as np
import pytest
from graphs import refusal
from layouts import PLAIN, assert_holds, fixture, load, rows, table, write

BIPARTITE = ("user", "edge", "item")
STATES = np.arange(len(g.EDGES)) % 2
JODIE_HEADER = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"
JODIE = table(JODIE_HEADER, *g.EDGES.T, g.TIMES * 1.0, STATES, *g.EDGE_FEATURES.T)


def assert_events(found, edges=g.EDGES):
    assert found["timed"] == rows(edges, g.TIMES)
    assert found["featured"] == rows(edges, g.EDGE_FEATURES)


def test_tgl(tmp_path):
    events = table(",src,dst,time,int_roll,ext_roll", range(len(g.EDGES)), *g.EDGES.T, g.TIMES, STATES, g.ROLLS)
    graph = load(write(fixture("tgl", tmp_path / "in"), {"edges.csv": events}), tmp_path / "store")
    assert_events(graph[PLAIN])
    assert_holds(graph[PLAIN], **{name: np.flatnonzero(i == g.ROLLS) for i, name in enumerate(g.SPLITS)})
    assert_holds(graph["node"], features=g.FEATURES > 0)


def test_jodie(tmp_path):
    source = write(tmp_path, {"reddit.csv": JODIE}) / "reddit.csv"
    message = refusal(source, status=2)
    assert "--bipartite" in message
    graph = load(source, tmp_path / "store", "--bipartite")
    assert_events(graph[BIPARTITE])
    assert_holds(graph[BIPARTITE], labels=STATES)
    assert_holds(graph["item"], ids=np.unique(g.EDGES[:, 1]))
    assert_events(load(source, tmp_path / "store", *message.split()[-2:])[PLAIN])


def write_dyglib(folder, idx):
    events = table(",u,i,ts,label,idx", range(len(idx)), *g.EDGES.T + 1, g.TIMES * 1.0, STATES * 1.0, idx)
    padded = {"ml_uci.npy": g.EDGE_FEATURES, "ml_uci_node.npy": g.FEATURES}
    padded = {name: np.pad(array.astype("f8"), ((1, 0), (0, 0))) for name, array in padded.items()}
    return write(folder, padded | {"ml_uci.csv": events})


@pytest.mark.parametrize("file", ["", "ml_uci.csv"])
def test_dyglib(tmp_path, file):
    graph = load(write_dyglib(tmp_path / "in", np.arange(len(g.EDGES)) + 1) / file, tmp_path / "store")
    assert_events(graph[PLAIN], g.EDGES + 1)
    assert_holds(graph[PLAIN], labels=STATES)
    assert_holds(graph["node"], ids=np.arange(g.N) + 1, features=g.FEATURES)


def test_dyglib_with_events_out_of_their_features_order(tmp_path):
    assert "ml_uci.csv: line 4: idx is 4" in refusal(write_dyglib(tmp_path / "in", [1, 2, 4, 3, *range(5, 21)]))


def test_other_files_that_start_with_ml_are_edges(tmp_path):
    source = write(tmp_path, {"ml_100k.csv": table("", *g.EDGES.T)}) / "ml_100k.csv"
    assert load(source, tmp_path / "store")[PLAIN]["edges"] == rows(g.EDGES)


def test_tgb_wiki_is_bipartite(tmp_path):
    source = write(tmp_path / "in", {"tgbl-wiki_edgelist_v2.csv": JODIE})
    for path in source, source / "tgbl-wiki_edgelist_v2.csv":
        assert_events(load(path, tmp_path / "store")[BIPARTITE])


@pytest.mark.parametrize(
    "name, values, kind",
    [
        ("tgbl-coin_edgelist_v2", g.EDGE_FEATURES[:, 0], "weighted"),
        ("tgbn-trade_edgelist", g.EDGE_FEATURES[:, 0], "weighted"),
        ("tgbl-comment_edgelist", g.EDGE_FEATURES, "featured"),
        ("tgbl-flight_edgelist_v2", np.array([["DLH4", ""], ["", "A320"]] * 10), None),
        ("tkgl-smallpedia_edgelist", STATES, "labels"),
    ],
)
def test_tgb_columns_follow_from_the_name(tmp_path, name, values, kind):
    ends, columns = np.char.add("K", g.EDGES.astype(str)), values.reshape(len(values), -1).T
    header = ",".join(["day", "a", "b", "c", "d"][: 3 + len(columns)])
    source = write(tmp_path / "in", {f"{name}.csv": table(header, g.TIMES, *ends.T, *columns)})
    found = load(source, tmp_path / "store")[PLAIN]
    assert found["timed"] == rows(ends, g.TIMES)
    if kind == "labels":
        assert_holds(found, labels=values)
    elif kind:
        assert found[kind] == rows(ends, values)


def test_tgb_of_an_unknown_name(tmp_path):
    source = write(tmp_path / "in", {"tgbl-new_edgelist.csv": table("a,b,c", *g.EDGES.T, g.TIMES)})
    assert "--columns" in refusal(source, status=2)
    assert load(source, tmp_path / "store", "--columns", "src,dst,time")[PLAIN]["timed"] == rows(g.EDGES, g.TIMES)
