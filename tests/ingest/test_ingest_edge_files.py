"""An edge file as the source: the user's ids, made-up features and labels, and text parsed on several threads."""

import gzip
import struct

import numpy as np
import pytest
from graphs import SPLITS, as_text, assert_ingests_as, ingest, least_memory, random_graph, refusal, under_user_ids
from programs import run, summary

GRAPH = random_graph()
EXTREMES = np.iinfo(np.int64)
SPARSE = GRAPH["edges"] * 10**15 + 7
RANDOM = ["--random-features", 8, "--random-labels", 3]


def write_edges(path, edges):
    lines = "".join(f"{src}\t{dst}\r\n" for src, dst in edges.tolist())
    path.write_bytes(f"# Nodes: 3 Edges: 5\r\n# FromNodeId\tToNodeId\r\n{lines}".encode())
    return path


def assert_keeps_ids(edges, source, store, *flags):
    return assert_ingests_as({"edges": edges}, source, store, *flags, user_ids=np.unique(edges))[0]


ID_SETS = {
    "dense": lambda rng, n: np.arange(n),
    "from one": lambda rng, n: np.arange(n) + 1,
    "gaps": lambda rng, n: np.cumsum(rng.integers(1, 4, n)) - 1000,
    "hashes": lambda rng, n: rng.integers(EXTREMES.min, EXTREMES.max, n),
    "clusters": lambda rng, n: np.arange(n) + (rng.integers(3, size=n) << 61),
    "extremes": lambda rng, n: np.array([EXTREMES.min, EXTREMES.max, EXTREMES.max - 1, 0, -1, 2**53 + 1]),
    "one": lambda rng, n: np.array([5]),
}


@pytest.mark.parametrize("kind", ID_SETS)
@pytest.mark.parametrize("flags", [["--threads", 1], ["--undirected", "--threads", 4]], ids=["directed", "undirected"])
def test_ids_come_back(tmp_path, kind, flags):
    rng = np.random.default_rng(1)
    ids = ID_SETS[kind](rng, 20_000)
    edges = np.stack([rng.choice(ids, 80_000), np.resize(ids, 80_000)], 1)
    assert_keeps_ids(edges, write_edges(tmp_path / "edges.txt", edges), tmp_path / "store", *flags)


def zstd_frame(data):
    """A valid frame of raw blocks, since Python has no compressor."""
    starts = range(0, len(data), 1000)
    blocks = (data[start : start + 1000] for start in starts)
    headers = ((min(1000, len(data) - start) << 3 | (start == starts[-1])).to_bytes(3, "little") for start in starts)
    return struct.pack("<IBB", 0xFD2FB528, 0, 0) + b"".join(map(bytes.__add__, headers, blocks))


@pytest.mark.parametrize("suffix, pack", [("gz", gzip.compress), ("zst", zstd_frame)])
def test_packed_files_whole_and_cut(tmp_path, suffix, pack):
    source, whole = tmp_path / f"edges.txt.{suffix}", pack(write_edges(tmp_path / "plain", SPARSE).read_bytes())
    for length in (0, 7, len(whole) // 2, len(whole) - 1):
        source.write_bytes(whole[:length])
        assert "cut short" in refusal(source)
    source.write_bytes(whole)
    assert_keeps_ids(SPARSE, source, tmp_path / "store")


def test_a_damaged_second_gzip_member_is_not_the_end(tmp_path):
    source, member = tmp_path / "edges.txt.gz", gzip.compress(b"1 2\n")
    for rest, expected in (member[:1], "cut short"), (b"x" + member[1:], "corrupt"):
        source.write_bytes(member + rest)
        assert expected in refusal(source)


def test_an_array_as_the_edge_file(tmp_path):
    np.save(tmp_path / "pairs.npy", SPARSE.T.copy())
    assert_keeps_ids(SPARSE, tmp_path / "pairs.npy", tmp_path / "store")


def test_splits_and_errors_use_the_users_ids(tmp_path):
    source, train, ids = write_edges(tmp_path / "edges.txt", SPARSE), tmp_path / "train.txt", np.unique(SPARSE)
    for lines, expected in ([ids[3], 4], "line 2: node 4 is in no edge"), (ids[[3, 3]], f"{ids[3]} is listed twice"):
        train.write_text(as_text(lines))
        assert expected in refusal(source, *RANDOM, "--train", train)
    np.save(tmp_path / "mask.npy", np.ones(len(ids), bool))
    assert "give a list of ids" in refusal(source, *RANDOM, "--train", tmp_path / "mask.npy")

    train.write_text(as_text(ids[::-5]))
    _, arrays = ingest(source, tmp_path / "store", *RANDOM, "--train", train)
    np.testing.assert_array_equal(under_user_ids(arrays, ids)["train"], np.sort(ids[::-5]))
    node = run("gnn-info", tmp_path / "store", "--node", SPARSE[0, 1]).stdout
    assert str(SPARSE[0, 0]) in node


def test_row_i_of_a_table_is_node_i(tmp_path):
    source, features = tmp_path / "edges.txt", tmp_path / "features.csv"
    features.write_text(as_text(GRAPH["features"]))
    write_edges(source, np.array([[1, 2], [2, 60]]))
    message = refusal(source, "--features", features)
    assert "line 4: node 60 is out of range" in message and "row i is node i" in message
    assert "for a graph that has none" in refusal(source, "--features", features, *RANDOM, status=2)
    graph = {name: GRAPH[name] for name in ("edges", "features")}
    assert_ingests_as(graph, write_edges(source, GRAPH["edges"]), tmp_path / "store", "--features", features)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("1 2 0.5\n", "3 values, but an edge is a source and a destination; choose the columns"),
        ("1\n2\n", "1 value, but"),
        ("# nothing\n", "holds no edges"),
        ("1 2\n3 9007199254740993.0\n", "line 2, column 2: '9007199254740993.0' is too large"),
        ("1.2e+07 2\n3 1.23457E+11\n", "line 2, column 2: '1.23457E+11' looks rounded"),
        ("1 2\n" * 20 + "3 4x\n", "line 21, column 2: '4x' is not a number; if the ids are text, add --ids text"),
        ("1 2\n3 #N/A\n", "line 2, column 2: '#N/A' is not a number"),
    ],
)
def test_a_bad_edge_file(tmp_path, text, expected):
    (tmp_path / "edges.txt").write_text(text)
    assert expected in refusal(tmp_path / "edges.txt")


def test_the_memory_that_is_named_works(tmp_path):
    """With more ids than a small budget can collect, the count is an estimate, which must not be too low."""
    source, store, n = tmp_path / "edges.npy", tmp_path / "store", 2_400_000
    np.save(source, np.arange(n).reshape(2, -1) * 1001)
    message = refusal(source, "--memory", "1M")
    assert "(an estimate)" in message and n <= int(message.split(" nodes")[0].split()[-1]) <= 1.02 * n
    report = summary("gnn-ingest", source, store, "--memory", least_memory("gnn-ingest", source, store))
    assert report["nodes"] == n


def test_random_features_and_labels(tmp_path):
    edges, store = random_graph(nodes=3000, edges=40_000)["edges"] * 3, tmp_path / "store"
    source, flags = write_edges(tmp_path / "edges.txt", edges), [*RANDOM, "--split", "0.1,0.01,0.02"]
    report, arrays = ingest(source, store, *flags)
    assert {spec["name"] for spec in report["schema"]["arrays"] if spec["synthetic"]} == {"features", "labels"}
    assert run("gnn-info", store).stdout.count("synthetic") == 2
    n = report["nodes"]
    np.testing.assert_allclose([len(arrays[name]) for name in SPLITS], [0.1 * n, 0.01 * n, 0.02 * n], atol=1)
    np.testing.assert_allclose(np.bincount(arrays["labels"]), n / 3, rtol=0.1)
    np.testing.assert_allclose(np.cov(arrays["features"].T), np.eye(8) / 3, atol=0.03)

    write_edges(source, edges[::-1])
    assert ingest(source, store, *flags, "--threads", 3)[0]["fingerprint"] == report["fingerprint"]
    other = ingest(source, store, *flags, "--seed", 1)[1]
    assert not np.isin(other["features"], arrays["features"]).all(1).any()


@pytest.mark.parametrize("first, second", [("7,x", "7,60"), ("7,60", "7,x"), ("7", "7,x")])
@pytest.mark.parametrize("gap", [1, 5000, 200_000])
def test_the_first_error_is_reported_on_any_threads(tmp_path, first, second, gap):
    lines = ["1,2", "", "# 3,4", "50,59"] * 120_000
    lines[250_000], lines[250_000 + gap] = first, second
    (tmp_path / "edges.csv").write_text("\r\n".join(lines))
    np.save(tmp_path / "features.npy", GRAPH["features"])
    flags = ["--features", tmp_path / "features.npy", "--threads"]
    (message,) = {refusal(tmp_path / "edges.csv", *flags, threads) for threads in (1, 2, 7)}
    assert "edges.csv: line 250001" in message


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_densest_and_the_widest_lines(tmp_path, end):
    """A blank label is a cell for each byte, and a wide row spans several windows."""
    source, table, store = tmp_path / "edges.txt", tmp_path / "table.csv", tmp_path / "store"
    source.write_text("0 1\n")
    table.write_text(end * 600_000 + f"1{end}" * 5)
    _, arrays = ingest(source, store, "--labels", table, "--threads", 3)
    np.testing.assert_array_equal(under_user_ids(arrays)["labels"], [-1] * 600_000 + [1] * 5)
    features = np.random.default_rng(0).integers(10, size=(4, 2**18)) * [[1], [1111], [1], [1]]
    table.write_text(as_text(features).replace("\n", end))
    assert_ingests_as({"edges": np.array([[0, 1]]), "features": features}, source, store, "--features", table)


def test_the_header_that_pandas_gives_unnamed_columns_gets_a_note(tmp_path):
    def noted(text, *flags):
        (tmp_path / "edges.csv").write_text(text)
        result = run("gnn-ingest", tmp_path / "edges.csv", tmp_path / "store", "--force", *flags)
        assert result.returncode == 0, result.stderr
        return "line 1 is read as an edge from 0 to 1" in result.stderr

    assert noted("0,1\n5,6\n")
    assert noted("0,1,2\n5,6,7\n", "--columns", "src,dst,weight")
    assert not noted("0,1\n5,6\n", "--header", "edges")
    assert not noted("0,1\n5,6\n", "--no-header", "edges")
    assert not noted("0 1\n5 6\n")
    assert not noted("0,2\n5,6\n")
