"""Stores from pandas, Arrow and Parquet are those from files."""

import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_graph import TEXTS, E, N, graph

import gnnstream
from gnnstream import _tables

G = graph()
EDGES = pd.DataFrame(dict(src=G.edges[0], dst=G.edges[1]))


@pytest.fixture(params=["pandas", "arrow", "parquet"])
def form(request, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(_tables, "BLOCK_CELLS", 256)

    def parquet(frame):
        path = tmp_path_factory.mktemp("parquet") / "table.parquet"
        frame.to_parquet(path, row_group_size=47)
        return path

    return dict(pandas=lambda frame: frame, arrow=pa.Table.from_pandas, parquet=parquet)[request.param]


def write_csv(path, *rows):
    with open(path, "w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def test_floats_are_exact_by_row_or_keyed(build, form):
    expected = build(G.edges, features=G.x, labels=G.y)
    wide, lists = pd.DataFrame(G.x), pd.DataFrame(dict(embedding=list(G.x)))
    labels = form(pd.DataFrame(dict(kind=G.y)))
    for x in wide, lists, wide.astype("Float32"):
        assert build(form(EDGES), features=form(x), labels=labels) == expected
    for x in wide, lists:
        for keyed in x.rename_axis("user"), x.rename_axis("node_id").reset_index().rename(columns=str):
            for order in keyed[::-1], keyed.sample(frac=1, random_state=0):
                assert build(form(EDGES), features=form(order), labels=labels) == expected


@pytest.mark.parametrize("first", [2**24 + 1, 2**53 + 1, "text"])
def test_large_ids_and_floats_beside_texts_are_exact(build, form, tmp_path, first):
    ids = np.array([f"n{i}" for i in range(N)]) if first == "text" else np.arange(N) + first
    edges = write_csv(tmp_path / "e.csv", ["src", "dst"], *ids[G.edges.T].tolist())
    rows = ([id_, *row] for id_, row in zip(ids.tolist(), G.x.tolist(), strict=True))
    features = write_csv(tmp_path / "x.csv", ["id", *"abcde"], *rows)
    frame = form(pd.DataFrame(G.x, index=pd.Index(ids, name="id")))
    for options in {}, dict(ids="text"):
        assert build(edges, features=frame, **options) == build(edges, features=features, **options)


def test_edges_with_values_and_a_leftover_index(build, form):
    frame = pd.DataFrame(dict(b=G.edges[1], w=G.weight, a=G.edges[0], t=G.time), index=np.arange(E) * 2)
    expected = build.from_files(edges=G.edges, edge_weight=G.weight, edge_time=G.time, x=G.x)
    assert build(form(frame), columns="src=a,dst=b,weight=w,time=t", features=G.x) == expected
    frame.columns = ["target", "weight", "source", "time"]
    assert build(form(frame.set_index("time")), features=G.x) == expected


def test_unnamed_columns_are_no_edge(build, form):
    held = pd.DataFrame(G.edges.T[:2])
    expected = build(G.edges, test_edges=list(map(tuple, G.edges.T[:2].tolist())))
    assert build(form(pd.DataFrame(G.edges.T)), test_edges=form(held)) == expected


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_dates(build, form, tmp_path, zone):
    nanoseconds = G.time * 10**9 + np.arange(E) // 100 * 123456789
    dates = pd.to_datetime(nanoseconds)
    dates = dates.tz_localize("UTC").tz_convert(zone) if zone else dates
    rows = zip(*G.edges, (f"{t // 10**9}.{t % 10**9:09}" for t in nanoseconds), strict=True)
    assert build(form(EDGES.assign(time=dates))) == build(write_csv(tmp_path / "e.csv", ["src", "dst", "time"], *rows))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("ids", [TEXTS, ["007", "08", "1", "2", "3"]])
def test_texts(build, form, tmp_path, dtype, ids):
    n = len(ids)
    names = (["NA", "a,b", "#c"] * n)[:n]
    edges = pd.DataFrame(dict(a=ids, b=ids[1:] + ids[:1])).astype(dtype)
    features = pd.DataFrame(dict(name=edges.a, f=np.arange(n) / 2))
    labels = pd.DataFrame(dict(kind=[*names[:-1], None]), index=ids).astype(dtype)
    ours = build(form(edges), features=form(features), labels=form(labels), train=form(edges[["a"]][:2]))
    assert build.summary["labelled_nodes"] == n - 1
    assert [gnnstream.info(build.store, node=id_)["node"]["id"] for id_ in ids] == ids
    assert ours == build(
        write_csv(tmp_path / "e.csv", ["src", "dst"], *edges.to_numpy()),
        features=write_csv(tmp_path / "x.csv", ["id", "f"], *features.to_numpy()),
        labels=write_csv(tmp_path / "y.csv", ["id", "label"], *zip(ids[:-1], names, strict=False)),
        train=write_csv(tmp_path / "t.csv", ["id"], ids[:1], ids[1:2]),
        ids="text",
        label_kind="classes",
    )


@pytest.mark.parametrize("dtype", ["Int64", "float64", "category"])
def test_missing_labels(build, form, dtype):
    y = np.where(np.arange(N) % 59 == 0, -1, G.y)
    labels = pd.DataFrame(dict(y=y)).where(y[:, None] >= 0).astype(dtype)
    assert build(G.edges, labels=form(labels)) == build(G.edges, labels=y)


@pytest.mark.parametrize("role", ["source", "labels", "train", "test_edges", "split_file"])
def test_one_table_of_texts_among_files_makes_the_ids_texts(build, form, tmp_path, role):
    frames = dict(
        source=pd.DataFrame(dict(src=["007", "08"], dst=["08", "09"])),
        labels=pd.DataFrame(dict(id=["007", "08"], y=[0, 1])),
        train=pd.DataFrame(dict(id=["007"])),
        test_edges=pd.DataFrame(dict(src=["007"], dst=["09"])),
        split_file=pd.DataFrame(dict(id=["007"], split=["train"])),
    )
    for name in "source", "labels":
        frames[name].to_csv(tmp_path / name, index=False)
    files = dict(source=tmp_path / "source", labels=tmp_path / "labels") | {role: form(frames[role])}
    build(**files, label_columns="id,label")
    assert build.summary["text_ids"]


def test_a_column_as_a_mask(build, form):
    masks = {name: form(pd.DataFrame({name: mask})) for name, mask in G.masks.items()}
    assert build(G.edges, labels=G.y, **masks) == build(G.edges, labels=G.y, **G.masks)


def test_nested_columns_are_left_out(build, form, caplog):
    assert build(form(EDGES.assign(tags=[["a"], []] * (E // 2), more=[dict(a=1)] * E))) == build(G.edges)
    assert "tags, more" in caplog.text


def test_whole_floats_are_the_same_categories_as_integers(build, form):
    rows = pd.DataFrame(dict(y=G.time % 2, shop=pd.array([7, None, 123456789012] * (E // 3)), new=G.time % 3 == 0))
    options = dict(label="y", categorical="shop,new")
    assert build(form(rows.astype(dict(shop="f8"))), **options) == build(rows, **options)


def test_series_and_indexes(build):
    nodes = pd.DataFrame(dict(y=G.y, **G.masks)).sample(frac=1, random_state=0)
    splits = dict(train=nodes.train, valid=nodes.index[nodes.valid], test=nodes.index.to_series()[nodes.test])
    assert build(EDGES, labels=nodes.y, **splits) == build(G.edges, labels=G.y, **G.masks)
    parts = pd.Series(["train", "valid", "test"] * (N // 3))
    assert build(EDGES, labels=G.y, split_file=parts) == build(G.edges, labels=G.y, **G.masks)


def test_tables_beside_files_and_their_options(build, form, tmp_path):
    np.savetxt(tmp_path / "e.tsv", G.edges.T, "%d", "\t")
    features = form(pd.DataFrame(G.x).rename_axis("id"))
    ours = build(tmp_path / "e.tsv", features=features, separator="tab", no_header="all")
    assert ours == build(G.edges, features=G.x)


@pytest.mark.parametrize(
    "role, frame, words",
    [
        ("source", EDGES.where(EDGES.index.to_series() != 200, axis=0), "row 200"),
        ("source", pd.DataFrame(dict(a=["x\ny", "b", None], b=["c", "d", "e"])), "row 2"),
        ("features", pd.DataFrame(G.x).where(G.x != G.x[9, 1]), "9"),
        ("features", pd.DataFrame(G.x).sample(frac=1, random_state=0), "rename_axis"),
        ("features", pd.DataFrame(dict(v=[[1.0, 2.0], [1.0, 2.0], [3.0]])), "row 2: column 'v'"),
        ("features", pd.DataFrame(dict(v=[[1.0, 2.0], None])), "row 1: column 'v'"),
        ("features", pd.DataFrame(dict(id=[1, 2, 1], v=5)), "row 2.*row 0|row 0.*row 2"),
        ("source", EDGES[[]], "no columns"),
    ],
)
def test_errors_name_the_argument_and_the_row(build, form, role, frame, words):
    value = form(frame)
    with pytest.raises(gnnstream.InputError, match=words) as caught:
        build(**{"source": G.edges, role: value})
    assert str(caught.value).startswith(str(value) if hasattr(value, "suffix") else role)


def test_parts_in_natural_order_and_partitions(build, tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x" / "_SUCCESS").touch()
    for i in range(12):
        rows = pa.FixedSizeListArray.from_arrays(G.x[5 * i : 5 * i + 5].ravel(), 5)
        pq.write_table(pa.table(dict(x=rows)), tmp_path / "x" / f"part-{i}.parquet")
    expected = build(G.edges, features=G.x)
    assert build(G.edges, features=tmp_path / "x") == build(G.edges, features=f"{tmp_path}/x/part-*") == expected

    events = EDGES.assign(time=np.arange(E) // 25)
    events.to_parquet(tmp_path / "days", partition_cols=["time"])
    assert build(tmp_path / "days") == build(events)

    EDGES.to_parquet(tmp_path / "x" / "part-12.parquet")
    with pytest.raises(gnnstream.InputError, match="part-12.parquet does not have the columns"):
        build(G.edges, features=tmp_path / "x")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "x" / "part-1.parquet").read_bytes()[:-9])
    with pytest.raises(gnnstream.InputError, match="cut.parquet: "):
        build(tmp_path / "cut.parquet")


def test_a_row_group_is_not_loaded_whole(build, tmp_path, monkeypatch):
    monkeypatch.setattr(_tables, "BLOCK_CELLS", 1 << 16)
    x = np.random.default_rng(0).random((100000, 64), "f4")
    pq.write_table(pa.table(dict(x=pa.FixedSizeListArray.from_arrays(x.ravel(), 64))), tmp_path / "x.parquet")
    held, blocks = [], gnnstream._parquet.ArrowTable.blocks

    def watched(table):
        for block in blocks(table):
            held.append(pa.total_allocated_bytes())
            yield block

    monkeypatch.setattr(gnnstream._parquet.ArrowTable, "blocks", watched)
    assert build(G.edges, features=tmp_path / "x.parquet") == build(G.edges, features=x)
    assert max(held) < x.nbytes / 4


def test_clicks_and_new_rows(build, form, tmp_path):
    rows = pd.DataFrame(dict(bought=G.time % 2 == 0, price=G.weight.astype("f8"), city=(TEXTS * E)[:E]))
    rows.loc[::7, ["price", "city"]] = None
    rows.index = pd.Index([f"o{i}" for i in range(E)], name="order")
    rows.to_csv(tmp_path / "rows.csv", quoting=csv.QUOTE_ALL)
    options = dict(label="bought", numeric=["price"], categorical=["city"], id="order")
    assert build(tmp_path / "rows.csv", **options) == build(form(rows.astype(dict(city="category"))), **options)

    gnnstream.train(build.store, tmp_path / "run", epochs=1, hidden=8)
    gnnstream.predict(tmp_path / "run", tmp_path / "a.csv", rows=tmp_path / "rows.csv")
    gnnstream.predict(tmp_path / "run", tmp_path / "b.csv", rows=form(rows.drop(columns="bought")))
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_predict_takes_frames_with_dates(build, form, tmp_path):
    def predict(**options):
        gnnstream.predict(tmp_path / "run", tmp_path / "out.csv", force=True, **options)
        return pd.read_csv(tmp_path / "out.csv", dtype=str).drop(columns="time")

    events = EDGES.astype(str).map("0{}".format).assign(time=pd.to_datetime(G.time, unit="s"))
    build(events)
    gnnstream.train(build.store, tmp_path / "run", model="jodie", epochs=1)
    later = events[5:9]
    later.to_csv(tmp_path / "pairs.csv", index=False)
    expected = predict(pairs=tmp_path / "pairs.csv")
    assert list(expected.src) == list(later.src)
    assert predict(pairs=form(later[["time", "dst", "src"]])).equals(expected)
    assert predict(pairs=list(later.itertuples(index=False))).equals(expected)
    assert list(predict(nodes=later.src, embeddings=True).id) == list(later.src)
