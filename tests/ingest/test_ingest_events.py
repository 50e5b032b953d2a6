"""Edges with times, weights, features, labels and splits, bipartite graphs, and held-out edges."""

import gzip
from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest
from graphs import refusal
from numpy.testing import assert_array_equal
from programs import data_set, run, summary
from relations import Store, assert_events, csr_pairs, tight_and_roomy, write_csv


def random_events(n, values, seed=0, nodes=300):
    rng = np.random.default_rng(seed)
    made = {
        "src": rng.integers(nodes, size=n) * 7 - 50,
        "dst": (nodes * rng.random(n) ** 3).astype(int) * 7 - 50,
        "time": rng.integers(-n // 8, n // 8, n) * 10**12 + 1,
        "weight": rng.integers(-40, 40, n) / 4,
        "label": rng.integers(-1, 3, n),
        "split": rng.integers(-1, 3, n),
        "features": rng.integers(-99, 99, (n, 3)) / 8,
    }
    return {name: made[name] for name in ("src", "dst", *values.split())}


def columns_of(events):
    return "--columns", ",".join(events).replace("features", "feature...")


def table(tmp_path, text, name="edges.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        ("time", ""),
        ("time weight label split features", "--undirected"),
        ("time features", "--bipartite --undirected"),
        ("weight", "--undirected"),
        ("split features", "--bipartite"),
        ("weight split", "--undirected"),
    ],
)
def test_random_events_match_the_model_at_any_budget(tmp_path, values, flags):
    events = random_events(130_000, values, seed=len(values))
    source = write_csv(tmp_path / "edges.csv", events)
    store, roomy = tight_and_roomy(source, tmp_path / "store", *columns_of(events), *flags.split())
    assert store.report["spilled_bytes"] > roomy["spilled_bytes"]
    assert_events(store, "edge", events, "--undirected" in flags)
    pairs = np.stack([events["src"], events["dst"]], 1)
    distinct = np.unique(np.sort(pairs) if flags == "--undirected" else pairs, axis=0)
    assert (store.report["duplicates"], store.report["merged_duplicates"]) == (len(pairs) - len(distinct), 0)


def test_the_order_of_rows_with_distinct_times_does_not_matter(tmp_path):
    events = random_events(5000, "weight features") | {"time": np.arange(5000)}
    shuffled = {name: values[np.random.default_rng(1).permutation(5000)] for name, values in events.items()}
    sources = write_csv(tmp_path / "a.csv", events), write_csv(tmp_path / "b.csv", shuffled)
    a, b = (Store(source, tmp_path / "store", *columns_of(events)).report for source in sources)
    assert a["fingerprint"] == b["fingerprint"]


@pytest.mark.parametrize("by", ["time", "split"])
def test_later_edges_do_not_shape_the_numbering(tmp_path, by):
    def numbering(changed):
        events = random_events(1000, "", nodes=40)
        events[by] = np.arange(1000) if by == "time" else np.repeat([0, 1, 2], [700, 150, 150])
        events["src"][changed] = events["src"][0]
        return Store(write_csv(tmp_path / "edges.csv", events), tmp_path / "store").types["node"]["ids"].tolist()

    assert numbering(slice(0)) == numbering(slice(700, None)) != numbering(slice(400, 700))


def test_features_come_from_a_file_with_a_row_for_each_edge(tmp_path):
    events = random_events(500, "time")
    source, features = write_csv(tmp_path / "edges.csv", events), random_events(501, "features")["features"]
    flags = "--edge-features", tmp_path / "features.npy"
    for n in (499, 501):
        np.save(flags[1], features[:n])
        assert f"has {n} rows, but 500 are expected" in refusal(source, *flags)
        np.savetxt(tmp_path / "features.txt", features[:n])
        assert "features.txt" in refusal(source, "--edge-features", tmp_path / "features.txt")
    np.save(flags[1], features[:500])
    store = Store(source, tmp_path / "store", *flags, "--dtype", "f16")
    assert store.relations["edge"]["features"].dtype == np.float16
    assert_events(store, "edge", events | {"features": features[:500]})


def stored_times(tmp_path, texts):
    source = table(tmp_path, "src,dst,time\n" + "".join(f"0,1,{text}\n" for text in texts))
    stored = Store(source, tmp_path / "store").relations["edge"]
    return [Decimal(time).scaleb(-stored["time_digits"]) for time in stored["edge_times"].tolist()], stored[
        "time_digits"
    ]


@pytest.mark.parametrize(
    ("texts", "digits"),
    [
        (["9223372036854775807", "-9223372036854775808", "0", "1700000001", "1700000000"], 0),
        (["36.0", "1.50e3", "+7", "2.000000000000000000000000", "0e99"], 0),
        (["1700000000.123456789", "1700000000.12345679", "-.5", "3.", "25e-3"], 9),
    ],
)
def test_numbers_are_kept_exactly(tmp_path, texts, digits):
    assert stored_times(tmp_path, texts) == (sorted(map(Decimal, texts)), digits)


def test_dates_agree_with_python_in_any_local_zone(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "XYZ-9")
    days = np.datetime64("0001-01-02") + np.random.default_rng(0).integers(3_600_000, size=2000)
    ends = ["", "T23:59", " 01:02:03", "T12:00:00Z", "T00:00:01.250+05:30", "T07:08:09-08:00"]
    texts = [f"{day}{ends[i % len(ends)]}" for i, day in enumerate([*days, "2000-02-29", "1969-12-31"])]
    epoch = datetime.fromisoformat("1970-01-01T00:00+00:00")
    parsed = (datetime.fromisoformat(text.replace("Z", "+00:00")) for text in texts)
    spans = [time.replace(tzinfo=time.tzinfo or epoch.tzinfo) - epoch for time in parsed]
    expected = [span.days * 86400 + span.seconds + Decimal(span.microseconds).scaleb(-6) for span in spans]
    assert stored_times(tmp_path, texts) == (sorted(expected), 2)


def test_a_header_above_words_and_dates_is_not_in_doubt(tmp_path):
    store = Store(table(tmp_path, "sender,date,receiver\nann,1970-01-03,bob\nbob,1970-01-02,cy\n"), tmp_path / "store")
    events = {"src": ["ann", "bob"], "dst": ["bob", "cy"], "time": [2 * 86400, 86400]}
    assert_events(store, "edge", {name: np.array(values) for name, values in events.items()})


def test_an_array_of_floats_gives_its_shortest_decimals(tmp_path):
    np.save(tmp_path / "edges.npy", [[0, 1, 0.1], [1, 2, 1289241911.72836], [2, 0, 5]])
    stored = Store(tmp_path / "edges.npy", tmp_path / "store", "--columns", "src,dst,time").relations["edge"]
    assert (stored["edge_times"].tolist(), stored["time_digits"]) == ([10000, 500000, 128924191172836], 5)


@pytest.mark.parametrize(
    ("column", "first", "second", "cause"),
    [
        ("time", "1", "9223372036854775808", "cannot be held exactly"),
        ("time", "1", "1e-19", "cannot be held exactly"),
        ("time", "0.0000000001", "1700000000", "10 decimal places"),
        ("time", "1", "", "is not a time"),
        ("time", "1", "nan", "is not a time"),
        ("time", "2020-01-01", "2023-02-29", "is not a time"),
        ("time", "2020-01-01", "2020-01-01T24:30", "is not a time"),
        ("time", "2020-01-01", "2020-01-01T10:00 CET", "is not a time"),
        ("time", "2020-01-01", "01/02/2020", "is not a time"),
        ("time", "2020-01-01", "2021", "unlike those before it"),
        ("weight", "1", "inf", "not a finite number"),
        ("weight", "1", "1e39", "too large for float32"),
        ("split", "train", "3", "is not train, valid, test"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(tmp_path, column, first, second, cause):
    message = refusal(table(tmp_path, f"src,dst,{column}\n0,1,{first}\n1,2,{second}\n"))
    assert "edges.csv: line 3" in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "advice"),
    [("1 2 3\n", "src,dst,time"), ("1,2,3,4\n", "src,dst,weight,time"), ("src,dst,ts,date\n1,2,3,4\n", "--columns")],
)
def test_unclear_columns_are_refused_with_the_flag(tmp_path, text, advice):
    assert advice in refusal(table(tmp_path, text))


@pytest.mark.parametrize("kinds", ["text integer", "integer text", "text text", "integer integer"])
def test_each_end_of_a_bipartite_graph_has_its_own_ids(tmp_path, kinds):
    edges = random_events(3000, "", nodes=60)
    for end, kind in zip(edges, kinds.split(), strict=True):
        edges[end] = np.char.add("n", edges[end].astype(str)) if kind == "text" else edges[end]
    store = Store(write_csv(tmp_path / "edges.csv", edges), tmp_path / "store", "--bipartite", "--undirected")
    pairs = sorted(set(zip(edges["src"].tolist(), edges["dst"].tolist(), strict=True)))
    assert csr_pairs(store.relations["edge"]) == pairs
    assert csr_pairs(store.relations["rev_edge"]) == sorted((dst, src) for src, dst in pairs)
    assert (store.report["merged_duplicates"], store.report["self_loops"]) == (3000 - len(pairs), 0)
    for end, ids in edges.items():
        assert sorted(store.types[end]["ids"]) == sorted(set(ids))
        degrees = np.diff(store.relations["edge" if end == "dst" else "rev_edge"]["offsets"])
        assert (np.diff(degrees) <= 0).all()


@pytest.mark.parametrize("flags", ["", "--undirected", "--bipartite"])
def test_held_out_edges_are_stored_apart_from_the_graph(tmp_path, flags):
    edges = random_events(100_000, "")
    names = "valid_edges", "test_edges", "valid_negatives", "test_negatives"
    held = {name: random_events(200, "", seed + 1, nodes=320) for seed, name in enumerate(names)}
    files = [f"--{name.replace('_', '-')}={write_csv(tmp_path / name, pairs)}" for name, pairs in held.items()]
    store, _ = tight_and_roomy(write_csv(tmp_path / "edges.csv", edges), tmp_path / "store", *files, *flags.split())
    stored, hidden = store.relations["edge"], set()
    for name, pairs in held.items():
        assert_array_equal(stored["src_ids"][stored[name][:, 0]], pairs["src"])
        assert_array_equal(stored["dst_ids"][stored[name][:, 1]], pairs["dst"])
        hidden |= set(zip(*pairs.values(), strict=True)) if name.endswith("edges") else set()
    hidden |= set() if flags == "--bipartite" else {(dst, src) for src, dst in hidden}
    kept = [pair for pair in zip(*edges.values(), strict=True) if pair not in hidden]
    assert store.report["withheld_edges"] == 100_000 - len(kept) > 0
    assert csr_pairs(stored) == sorted({*kept, *(pair[::-1] for pair in kept)} if flags == "--undirected" else kept)


def test_the_summary_counts_what_may_be_a_mistake(tmp_path):
    source = table(tmp_path, "0,1\n0,1\n1,0\n2,2\n5,1\n")
    flags = "--labels", table(tmp_path, "0\n1\n0\n1\n0\n1\n", "labels.txt"), "--split", "1,0,0", "--force"
    flags += "--features", table(tmp_path, "id,x\n0,1.5\n1,2.5\n", "features.csv")
    report = summary("gnn-ingest", source, tmp_path / "store", *flags)
    keys = "duplicates merged_duplicates self_loops isolated_nodes nodes_without_features train_nodes_without_in_edges"
    assert [report[key] for key in keys.split()] == [1, 0, 1, 2, 4, 3]
    text = run("gnn-ingest", source, tmp_path / "store", *flags).stdout
    for phrase in ("1 duplicates kept", "1 self-loops", "2 isolated", "4 nodes without", "3 training nodes have no"):
        assert phrase in text


def test_a_node_is_shown_with_the_values_of_its_edges(tmp_path):
    source = table(tmp_path, "ann,7,2.5,0.5,1,2\nbob,7,9,1,3,4\nann,8,1,-2,5,6\n")
    Store(source, tmp_path / "store", "--columns", "src,dst,time,weight,feature...", "--bipartite", "--undirected")
    (shown,) = summary("gnn-info", tmp_path / "store", "--node", "ann")["node"]["neighbors"]
    values = {"ids": [8, 7], "times": [1, 2.5], "weights": [-2, 0.5], "features": [[5, 6], [1, 2]]}
    assert shown == {"relation": "rev_edge", "type": "dst", **values}
    assert '"ann" "bob"' in run("gnn-info", tmp_path / "store", "--node", 7, "--type", "dst").stdout


def rows_of(path, separator=None):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    return [line.split(separator) for line in text.splitlines() if line[0].isdigit()]


def as_events(rows, names, digits=0):
    columns = dict(zip(names.split(","), zip(*rows, strict=True), strict=True))
    scales = {name: 10**digits if name == "time" else 1 for name in columns}
    return {name: np.array([int(Decimal(text) * scales[name]) for text in texts]) for name, texts in columns.items()}


def test_uci(tmp_path):
    source = data_set("uci") / "CollegeMsg.txt.gz"
    store = Store(source, tmp_path / "store", "--columns", "src,dst,time")
    assert [store.report[key] for key in ("nodes", "edges", "duplicates")] == [1899, 59835, 59835 - 20296]
    assert_events(store, "edge", as_events(rows_of(source), "src,dst,time"))


def test_bitcoin_otc(tmp_path):
    source = data_set("bitcoin-otc") / "soc-sign-bitcoinotc.csv.gz"
    store, rows = Store(source, tmp_path / "store", "--columns", "src,dst,weight,time"), rows_of(source, ",")
    digits = max(-Decimal(row[3]).normalize().as_tuple().exponent for row in rows)
    assert [store.report[key] for key in ("nodes", "edges", "duplicates")] == [5881, 35592, 0]
    assert store.relations["edge"]["time_digits"] == digits
    assert_events(store, "edge", as_events(rows, "src,dst,weight,time", digits))


@pytest.mark.parametrize(("flags", "nodes"), [([], [9227]), (["--bipartite", "--undirected"], [8227, 1000])])
def test_wikipedia(tmp_path, flags, nodes):
    source = data_set("wikipedia") / "wikipedia.csv"
    store = Store(source, tmp_path / "store", *flags)
    assert [entry["nodes"] for entry in store.report["types"]] == nodes
    assert (store.report["listed_edges"], store.report["duplicates"]) == (157474, 157474 - 18257)
    assert store.relations["edge"]["labels"].sum() == 217
    assert_events(store, "edge", as_events(rows_of(source, ","), "src,dst,time,label"), bool(flags))


def test_ca_hepph(tmp_path):
    source = data_set("ca-hepph") / "ca-HepPh.txt.gz"
    store = Store(source, tmp_path / "store", "--undirected")
    keys = "nodes", "listed_edges", "duplicates", "self_loops", "isolated_nodes"
    assert [store.report[key] for key in keys] == [12008, 237010, 118489, 32, 0]
    assert csr_pairs(store.relations["edge"]) == sorted((int(u), int(v)) for u, v in rows_of(source))
