"""The benchmarks' layouts, read back under their own ids."""

import layout_graphs as g
import numpy as np
import pytest
from graphs import as_text, refusal, write_table
from layouts import (
    FIXTURES,
    PLAIN,
    assert_holds,
    assert_papers,
    assert_typed,
    fixture,
    load,
    mirrored,
    rows,
    table,
    without_held_out,
    write,
)
from programs import run


def test_ogb_binary_with_a_split_dict(tmp_path):
    graph = load(FIXTURES / "ogbn-plain", tmp_path / "store")
    assert_papers(graph["node"])
    assert graph[PLAIN]["featured"] == rows(g.EDGES, g.EDGE_FEATURES)


def test_ogb_typed_binary(tmp_path):
    graph = load(FIXTURES / "ogbn-typed", tmp_path / "store")
    assert_typed(graph)
    assert_papers(graph["paper"])
    assert_holds(graph["author"], features=g.AUTHOR_FEATURES)
    assert graph[g.RELATIONS[1]]["featured"] == rows(g.TYPED_EDGES[g.RELATIONS[1]], g.EDGE_FEATURES)


def write_ogb_text(folder, **tables):
    for name, array in ({"edge": g.EDGES, "num-node-list": [g.N], "num-edge-list": [len(g.EDGES)]} | tables).items():
        write_table(folder, f"raw/{name}", as_text(array))
    return folder


def write_ogb_typed_text(folder):
    write_table(folder, "raw/num-node-dict", table(",".join(g.COUNTS), *([n] for n in g.COUNTS.values())))
    write_table(folder, "raw/triplet-type-list", as_text(g.RELATIONS))
    for relation, edges in g.TYPED_EDGES.items():
        for name, array in {"edge": edges, "num-edge-list": [len(edges)], "edge-feat": g.EDGE_FEATURES}.items():
            write_table(folder, f"raw/relations/{'___'.join(relation)}/{name}", as_text(array))
    write_table(folder, "raw/node-feat/paper/node-feat", as_text(g.FEATURES))
    write_table(folder, "raw/node-feat/paper/node_year", as_text(g.LABELS))
    write_table(folder, "raw/node-label/paper/node-label", as_text(g.FLOAT_LABELS))
    for name, nodes in g.NODES.items():
        write_table(folder, f"split/time/paper/{name}", as_text(nodes))
    return folder


def test_ogb_typed_text(tmp_path):
    source = write_ogb_typed_text(tmp_path / "in")
    assert "node_year.csv.gz is not used" in run("gnn-ingest", source, tmp_path / "store").stderr
    graph = load(source, tmp_path / "store")
    assert_typed(graph)
    assert_papers(graph["paper"])
    assert graph[g.RELATIONS[2]]["featured"] == rows(g.TYPED_EDGES[g.RELATIONS[2]], g.EDGE_FEATURES)


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("num-node-dict", "paper,author,institution\n", "one row of counts"),
        ("num-node-dict", "", "one row of counts"),
        ("num-node-dict", "paper,author,institution\n12,7,x\n", "line 2"),
        ("num-node-dict", "paper,paper\n12,7\n", "listed twice"),
        ("triplet-type-list", "paper,cites,paper\npaper,in,venue\n", "line 2: relation 'in' joins a node type"),
        ("triplet-type-list", "paper,reads,paper\n", "paper___reads___paper/edge.csv.gz is missing"),
        ("triplet-type-list", "paper,cites\n", "expected lines like"),
    ],
)
def test_ogb_typed_text_with_a_fault(tmp_path, name, text, expected):
    write_table(write_ogb_typed_text(tmp_path / "in"), f"raw/{name}", text)
    assert expected in refusal(tmp_path / "in")


def assert_held_out(found, kind, negatives):
    for name, edges in g.HELD_OUT.items():
        assert_holds(found, **{f"{name}_edges": edges, f"{name}_{kind}": negatives[name]})


def test_ogb_links_in_a_split_dict(tmp_path):
    found = load(FIXTURES / "ogbl-plain", tmp_path / "store")[PLAIN]
    assert found["edges"] == without_held_out()
    assert_held_out(found, "negatives", g.SHARED_NEGATIVES)


def test_ogb_links_with_their_own_negatives(tmp_path):
    source = write_ogb_text(tmp_path / "citation-v2")
    fixture("citation-split", source / "split/time")
    found = load(source, tmp_path / "store")[PLAIN]
    assert found["edges"] == without_held_out()
    assert_held_out(found, "negative_dsts", g.OWN_NEGATIVES)


def test_ogb_collab_is_mirrored_with_weights_and_years(tmp_path):
    edges = g.EDGES[g.EDGES[:, 0] != g.EDGES[:, 1]]
    weights, years = np.arange(1, len(edges) + 1), 2000 + np.arange(len(edges))[::-1]
    tables = {"edge": edges, "num-edge-list": [len(edges)], "edge_weight": weights, "edge_year": years}
    source = write_ogb_text(tmp_path / "collab", **tables)
    fixture("collab-split", source / "split/time")
    found, both = load(source, tmp_path / "store")[PLAIN], np.concatenate([edges, edges[:, ::-1]])
    assert found["weighted"] == rows(both, np.tile(weights, 2))
    assert found["timed"] == rows(both, np.tile(years, 2))
    assert_held_out(found, "negatives", g.SHARED_NEGATIVES)


@pytest.mark.parametrize(
    "name, n_nodes, scheme, sign",
    [
        ("products", g.N, "sales_ranking", "ogbn-products, by its name"),
        ("ogbn_proteins", g.N, "species", "ogbn-proteins, by its name"),
        ("renamed", 132_534, "species", "ogbn-proteins, by its number of nodes"),
        ("products", g.N, "mine", None),
        ("arxiv", g.N, "time", None),
    ],
)
def test_reverse_edges_are_added_to_known_sets_only(tmp_path, name, n_nodes, scheme, sign):
    source = write_ogb_text(tmp_path / name, **{"num-node-list": [n_nodes], "node-label": np.arange(n_nodes) % 2})
    for split, nodes in g.NODES.items():
        write_table(source, f"split/{scheme}/{split}", as_text(nodes))
    notes = run("gnn-ingest", source, tmp_path / "store").stderr
    assert sign in notes if sign else "OGB's loader" not in notes
    assert load(source, tmp_path / "store")[PLAIN]["edges"] == (mirrored if sign else rows)(g.EDGES)


def test_mag240m(tmp_path):
    graph = load(FIXTURES / "mag240m", tmp_path / "store", "--dtype", "f16")
    assert_typed(graph)
    assert_holds(graph["paper"], features=g.FEATURES, labels=np.where(g.mask(g.NODES["test"]), -1, g.LABELS))
    assert_holds(graph["paper"], train=np.sort(g.NODES["train"]), valid=np.sort(g.NODES["valid"]))
    assert not len(graph["paper"].get("test", ()))
    graph = load(FIXTURES / "mag240m", tmp_path / "store", "--undirected")
    assert graph[g.RELATIONS[0]]["edges"] == mirrored(g.EDGES)
    assert graph["paper", "rev_writes", "author"]["edges"] == sorted(set(rows(g.TYPED_EDGES[g.RELATIONS[1]][:, ::-1])))


@pytest.mark.parametrize("typed, bare", [(False, False), (True, False), (True, True)])
def test_igb(tmp_path, typed, bare):
    counts, relations = (g.COUNTS, g.RELATIONS) if typed else ({"paper": g.N}, g.RELATIONS[:1])
    features = {name: np.arange(n * 1024, dtype="f4").reshape(n, 1024) for name, n in counts.items()}
    labels = {"19": np.arange(g.N, dtype="f4") % 5, "2K": np.arange(g.N, dtype="f4")}
    files = {f"{name}/node_feat.npy": array for name, array in features.items()}
    files |= {f"paper/node_label_{name}.npy": array for name, array in labels.items()}
    edges = {f"{'__'.join(relation)}/edge_index.npy": g.TYPED_EDGES[relation] for relation in relations}
    root = write(tmp_path / "large/processed", files | edges)
    for name in files:
        if bare and not name.startswith("institution"):
            files[name].tofile(root / name)
    assert "--igb-classes 19 or" in refusal(root, status=2)
    graph = load(root.parent, tmp_path / "store", "--igb-classes", "2983")
    for name, array in features.items():
        assert_holds(graph[name], features=array)
    assert [graph[relation]["edges"] for relation in relations] == [rows(g.TYPED_EDGES[r]) for r in relations]
    assert_holds(graph["paper"], labels=labels["2K"])
    assert sorted(np.concatenate([graph["paper"][name] for name in g.SPLITS])) == list(range(g.N))
    (root / "paper/node_label_2K.npy").unlink()
    assert_holds(load(root, tmp_path / "store")["paper"], labels=labels["19"])


def write_spara(folder, edges, n_nodes=g.N):
    offsets = np.append(0, np.cumsum(np.bincount(edges[:, 1], minlength=n_nodes)))
    return write(folder, {"indptr_xsym.npy": offsets, "indices_xsym.npy": edges[np.argsort(edges[:, 1]), 0]})


def test_spara(tmp_path):
    files = {f"{name}_idx.npy": nodes for name, nodes in g.NODES.items()}
    source = write(write_spara(tmp_path / "in", g.EDGES), files | {"feat.npy": g.FEATURES, "label.npy": g.LABELS})
    graph = load(source, tmp_path / "store")
    assert_papers(graph["node"])
    assert graph[PLAIN]["edges"] == rows(g.EDGES)
    write(source, {"indptr_sym.npy": [0, 0, 1] + [1] * (g.N - 2), "indices_sym.npy": [5]})
    assert "give one of them as the source" in refusal(source, status=2)
    assert load(source / "indptr_sym.npy", tmp_path / "store")[PLAIN]["edges"] == [(5, 1)]


def test_spara_over_many_reads(tmp_path):
    edges = np.random.default_rng(0).integers(5, 99_000, size=(200_000, 2))
    graph = load(write_spara(tmp_path / "in", edges, 100_000), tmp_path / "store")
    assert (len(graph["node"]["ids"]), graph[PLAIN]["edges"]) == (100_000, rows(edges))


@pytest.mark.parametrize(
    "offsets, at", [([1, 2, 3], 0), ([0, 2, 1, 3], 2), ([0, 1, 2], 2), ([0, 4, 3], 1), ([0, 3, 2], 2)]
)
def test_spara_with_bad_offsets(tmp_path, offsets, at):
    source = write(tmp_path / "in", {"indptr_sym.npy": offsets, "indices_sym.npy": [0, 1, 1]})
    assert f"indptr_sym.npy: index {at}: {offsets[at]} is out of place" in refusal(source)


def test_the_dict_of_a_pyg_graph(tmp_path):
    graph = load(FIXTURES / "pyg.pt", tmp_path / "store")
    assert_papers(graph["node"])
    assert graph[PLAIN]["edges"] == rows(g.EDGES)


@pytest.mark.parametrize("axis, dtype", [(0, bool), (1, bool), (1, np.uint8)])
def test_masks_with_several_splits(tmp_path, axis, dtype):
    source, masks = tmp_path / "in.npz", {name: g.mask(nodes) for name, nodes in g.NODES.items()}
    stacked = {name: np.stack([~masks[name], masks[name], ~masks[name]], axis).astype(dtype) for name in masks}
    arrays = {"train_mask": stacked["train"], "val_mask": stacked["valid"], "test_mask": masks["test"]}
    np.savez(source, edge_index=g.EDGES.T, x=g.FEATURES, y=g.LABELS, edge_attr=g.EDGE_FEATURES, **arrays)
    for flags in [], ["--split", "3"], ["--split", "first"]:
        assert "holds 3 splits; choose with --split 0 to --split 2" in refusal(source, *flags, status=2)
    graph = load(source, tmp_path / "store", "--split", "1")
    assert_papers(graph["node"])
    assert graph[PLAIN]["featured"] == rows(g.EDGES, g.EDGE_FEATURES)


def test_two_arrays_for_one_role(tmp_path):
    source = tmp_path / "in.npz"
    np.savez(source, edges=g.EDGES, x=-g.FEATURES, feat=g.FEATURES)
    assert "choose with --features" in refusal(source, status=2)
    assert_holds(load(source, tmp_path / "store", "--features", f"{source}:feat")["node"], features=g.FEATURES)


def test_a_folder_in_two_layouts(tmp_path):
    source = write(write_spara(tmp_path / "in", g.EDGES), {"edges.npy": g.EDGES[:5]})
    assert "--format npy or --format spara" in refusal(source, status=2)
    assert load(source, tmp_path / "store", "--format", "spara")[PLAIN]["edges"] == rows(g.EDGES)


@pytest.mark.parametrize(
    "name", ["ogb", "npy", "mag240m", "igb", "graphbolt", "tgl", "jodie", "dyglib", "tgb", "spara", "mtx", "schema"]
)
def test_a_source_that_is_not_in_the_named_layout(tmp_path, name):
    write(tmp_path, {"folder/other": "", "x": "?\n"})
    for source in tmp_path / "folder", tmp_path / "x":
        result = run("gnn-ingest", source, tmp_path / "store", "--format", name)
        assert result.returncode in (1, 2) and str(source) in result.stderr.splitlines()[-1]
