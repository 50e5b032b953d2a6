"""Bad input gives one message that names the file, the place and the cause, and leaves nothing behind."""

import io

import numpy as np
import pytest
from graphs import OGB_FILES, as_text, random_graph, refusal, write_npy, write_ogb, write_table
from programs import run, summary

GRAPH = random_graph()
UNLABELLED = np.flatnonzero(GRAPH["labels"] < 0)[0]


@pytest.mark.parametrize(
    "name, line, expected",
    [
        ("edges", "1,60", "line 3: node 60 is out of range: ids run from 0 to 59"),
        ("edges", "-2,1", "line 3: node -2 is negative"),
        ("edges", "1,4294967297", "line 3: node 4294967297 is out of range"),
        ("edges", "1,18446744073709551617", "line 3, column 2: '18446744073709551617' is too large"),
        ("edges", "1.5,2", "line 3, column 1: '1.5' is not a whole number"),
        ("edges", "1,2x", "line 3, column 2: '2x' is not a number"),
        ("edges", "1,2\x003", "line 3, column 2: '2?3' holds a NUL byte"),
        ("edges", '1,"2', "line 3, column 2: '\"2' has a quote that does not close"),
        ("edges", "1 2,3", "line 3, column 1: '1 2' is not a number"),
        ("edges", ",1", "line 3, column 1: '' is empty"),
        ("edges", "1,", "line 3, column 2: '' is empty"),
        ("valid", "#N/A", "line 3, column 1: '#N/A' is not a number"),
        ("edges", "1", "line 3: expected 2 values like the first row, found 1"),
        ("edges", "1,2,3", "line 3: expected 2 values like the first row, found 3"),
        ("edges", "", "has 399 rows, but 400 are expected"),
        ("edges", "1,2\n3,4", "line 401: more than the 400 rows"),
        pytest.param("edges", "1" * 3_000_000, "line 3: longer than the limit", id="endless line"),
        ("features", "1,2,nan,4,5", "line 3, column 3: 'nan' is not a finite number"),
        ("features", "1,2,3,4,-inf", "line 3, column 5: '-inf' is not a finite number"),
        ("features", "1e39,2,3,4,5", "line 3, column 1: '1e39' is too large for float32"),
        ("features", "1,2,3,4", "line 3: expected 5 values like the first row, found 4"),
        ("features", "", "has 59 rows, but 60 are expected"),
        ("features", "1,2,3,4,5\n1,2,3,4,5", "line 61: more than the 60 rows"),
        ("labels", "-2", "line 3: -2 is not a class"),
        ("labels", "2000000000", "line 3: 2000000000 is not a class"),
        ("labels", "physics", "line 3, column 1: 'physics' is not a number"),
        ("labels", "\n1", "a blank line counts"),
        ("train", "60", "line 3: node 60 is out of range"),
        ("train", f"{GRAPH['train'][0]}", f"line 3: node {GRAPH['train'][0]} is listed twice"),
        ("train", f"{UNLABELLED}", f"line 3: node {UNLABELLED} has no label"),
        ("test", f"{GRAPH['valid'][0]}", "valid.csv.gz; splits must not overlap"),
    ],
)
def test_a_bad_line(tmp_path, name, line, expected):
    source = write_ogb(tmp_path / "in", GRAPH)
    lines = as_text(GRAPH[name]).splitlines()
    path = write_table(source, OGB_FILES[name], "\r\n".join([*lines[:2], line, *lines[3:]]))
    message = refusal(source)
    assert message.startswith(f"gnn-ingest: {path}: ") and expected in message


@pytest.mark.parametrize(
    "table, text, expected",
    [
        ("raw/num-node-list", "0\n", "gives 0 nodes"),
        ("raw/num-node-list", "1e15\n", "gives 1000000000000000 nodes"),
        ("raw/num-node-list", "4000000000\n", "but 4000000000 are expected"),
        ("raw/num-node-list", "30\n30\n", "expected one count"),
        ("raw/num-node-list", "", "expected one count"),
        ("raw/num-edge-list", "-1\n", "expected one count"),
        ("raw/num-edge-list", f"{10**17}\n", f"but {10**17} are expected"),
        ("raw/edge", "target,origin\n" + "0,1\n" * 400, "destination first"),
        ("raw/edge", "0,1,2\n" * 400, "3 values, but an edge is"),
        ("raw/node-feat", "", "has 0 rows"),
        ("raw/node-feat", ",a,b\n" + "0,1,2\n" * 60, "line 3: node 0 is listed twice, first at line 2"),
        ("raw/node-feat", "paper_id,a,b\n" + "0,1,2\n" * 60, "line 3: node 0 is listed twice, first at line 2"),
        ("raw/node-feat", '"NodeID",a,b\n' + "0,1,2\n" * 60, "line 3: node 0 is listed twice, first at line 2"),
        ("raw/node-feat", "0,5;1,5\n" * 60, "'0,5' is not a number"),
        ("raw/node-feat", "a,b,c\n" + "0,1,\n" * 60, "line 2, column 3: '' is empty"),
        ("raw/node-label", "None\n" + "1\n" * 60, "line 1, column 1: 'None' is not a number"),
        ("split/time/valid", "\uff11\uff12\n3\n", "line 1: '\uff11\uff12' is not a number in ASCII digits"),
        ("split/time/valid", "'12\n3\n", "line 1: ''12' is not a number in ASCII digits"),
        ("raw/node-label", "0,2\n" * 60, "has 2 columns of labels, but a node has one class"),
        ("raw/node-label", "nan\n" * 60, "no node has a label"),
        ("split/time/valid", "#DIV/0!\n", "line 1, column 1: '#DIV/0!' is not a number"),
        ("split/time/valid", "n/a\n", "line 1, column 1: 'n/a' is not a finite number"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table(tmp_path, table, text, expected):
    source = write_ogb(tmp_path / "in", GRAPH)
    path = write_table(source, table, text)
    message = refusal(source)
    assert str(path) in message and expected in message


@pytest.mark.parametrize("table", ["raw/edge", "raw/num-node-list", "raw/num-edge-list", "split/time/valid"])
def test_a_missing_table(tmp_path, table):
    source = write_ogb(tmp_path / "in", GRAPH)
    (source / f"{table}.csv.gz").unlink()
    assert f"{table}.csv.gz is missing" in refusal(source)


@pytest.mark.parametrize("name", ["edges", "features", "labels", "test"])
def test_damaged_gzip(tmp_path, name):
    source = write_ogb(tmp_path / "in", random_graph(nodes=20_000, edges=80_000))
    path = source / f"{OGB_FILES[name]}.csv.gz"
    whole = path.read_bytes()
    for length in (0, 5, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert f"{path}: the gzip data is cut short" in refusal(source)
    path.write_bytes(whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:])
    assert f"{path}: the gzip data is corrupt" in refusal(source)


def changed(name, index, value, dtype=None):
    array = GRAPH[name].astype(dtype or GRAPH[name].dtype)
    array[index] = value
    return array


def npy_header(shape, descr="<i8"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


@pytest.mark.parametrize(
    "name, content, expected",
    [
        ("edges", changed("edges", (7, 1), 60).T.copy(), "index 7: node 60 is out of range"),
        ("edges", changed("edges", (7, 0), -1), "index 7: node -1 is negative"),
        ("edges", changed("edges", (7, 0), 0.5, "f4"), "index 7: 0.5 is not a whole number"),
        ("edges", changed("edges", (7, 0), 2**63, "u8"), "index 7: 9.22337204e+18 is too large"),
        ("edges", np.zeros((3, 5), int), "5 values, but an edge is"),
        ("edges", np.zeros((3, 2), bool), "booleans"),
        ("features", changed("features", (9, 2), np.nan), "index 9: nan is not a finite number"),
        ("features", np.asfortranarray(changed("features", (9, 2), np.inf, "f2")), "index 9: inf is not a finite"),
        ("features", changed("features", (9, 2), 1e300, "f8"), "index 9: 1e+300 is too large for float32"),
        ("features", np.zeros((60, 2, 2)), "not (60, 2, 2)"),
        ("features", np.zeros((60, 0)), "no values"),
        ("features", np.zeros(60, complex), "'<c16' is not an integer, float or bool"),
        ("labels", np.array(["a"] * 60), "is not an integer, float or bool"),
        ("labels", np.array([None] * 60), "'|O' is not an integer, float or bool"),
        ("labels", np.zeros(60, "i4,i4"), "is not an integer, float or bool"),
        ("labels", GRAPH["labels"][:59], "has 59 rows, but 60 are expected"),
        ("labels", changed("labels", 4, np.inf, "f8"), "index 4: inf is not a finite number"),
        ("labels", 2 * np.eye(60), "or add --label-kind regression"),
        ("train", np.zeros(59, bool), "has 59 rows, but 60 are expected"),
        ("train", np.ones(60, bool), f"index {UNLABELLED}: node {UNLABELLED} has no label"),
        ("train", np.zeros((60, 10), bool), "one mask"),
        ("edges", b"", "not a .npy file"),
        ("edges", b"0,1\n1,2\n2,3\n3,4\n", "not a .npy file"),
        ("edges", npy_header((2, 9))[:40], "ends early"),
        ("edges", npy_header((2, 9)) + bytes(143), "143 bytes follow"),
        ("edges", npy_header((2, 9)) + bytes(145), "145 bytes follow"),
        ("edges", npy_header((2, 2**60)), "0 bytes follow"),
        ("edges", npy_header((2, 10**30)), "0 bytes follow"),
        ("edges", npy_header((2, -1)), "not (2, -1)"),
        ("edges", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "past the limit"),
        ("edges", b"\x93NUMPY\x01\x00\x02\x00{}", "malformed"),
        ("features", npy_header((0, 10**12)), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array(tmp_path, name, content, expected):
    source = write_npy(tmp_path / "in", GRAPH)
    path = source / f"{name}.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.save(path, content)
    message = refusal(source)
    assert message.startswith(f"gnn-ingest: {path}: ") and expected in message


def test_any_damage_to_an_npy_header_is_survived(tmp_path):
    source, rng = write_npy(tmp_path / "in", GRAPH), np.random.default_rng(0)
    whole = (source / "edges.npy").read_bytes()
    for at in range(6, 76):
        (source / "edges.npy").write_bytes(whole[:at] + bytes([rng.choice(list(b"\0'(),9\xff"))]) + whole[at + 1 :])
        result = run("gnn-ingest", source, tmp_path / "store", "--force", "--undirected")
        assert (result.returncode, result.stderr.count("\n")) in [(0, 0), (1, 1)], result.stderr


@pytest.mark.parametrize(
    "largest, expected", [(4_000_000_000, "too little for the 4000000001 nodes"), (2**40, "limit")]
)
def test_an_absurd_id_that_would_set_the_node_count(tmp_path, largest, expected):
    source = write_npy(tmp_path / "in", {"edges": np.array([[0, largest]])})
    assert expected in refusal(source, "--memory", "1G")


def test_a_source_that_is_no_data_set(tmp_path):
    source = tmp_path / "in"
    assert "No such file" in refusal(source)
    source.mkdir()
    assert "not a data set" in refusal(source)
    assert "edges.npy is missing" in refusal(source, "--format", "npy")
    write_npy(source, GRAPH)
    assert "not a regular file" in refusal(source, "--format", "edges")
    assert "absent.csv: cannot open" in refusal(source, "--labels", "absent.csv")
    assert "not a regular file" in refusal(source, "--labels", source)
    write_ogb(source, GRAPH)
    assert "--format" in refusal(source, status=2)


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--split", "0.6,0.2"], "three shares"),
        (["--split", "60,20,20"], "three shares"),
        (["--split", "0.6,-0.2,nan"], "three shares"),
        (["--split", "public"], "no split named 'public'; it has time"),
        (["--split", "0.6,0.2,0.2", "--train", "train.csv"], "excludes"),
        (["--undirectd"], "did you mean --undirected"),
    ],
)
def test_wrong_usage(tmp_path, flags, expected):
    assert expected in refusal(write_ogb(tmp_path / "in", GRAPH), *flags, status=2)


def test_a_header_of_column_numbers_does_not_shift_the_nodes(tmp_path):
    source = write_npy(tmp_path / "in", {"edges": GRAPH["edges"]})
    table = tmp_path / "features.csv"
    table.write_text("0,1,2,3,4\n" + as_text(GRAPH["features"]))
    assert "line 1: 0,1,2,... may be a header" in refusal(source, "--features", table)
    table.write_text("node_degree,a,b,c,d\n" + as_text(GRAPH["features"]))
    assert summary("gnn-ingest", source, tmp_path / "store", "--features", table)["nodes"] == 60


def test_likely_mistakes_get_a_note(tmp_path):
    arrays = {"edges": GRAPH["edges"], "labels": np.resize([-1, 1], 60), "val": np.arange(3)}
    notes = run("gnn-ingest", write_npy(tmp_path / "in", arrays), tmp_path / "store").stderr
    assert "every labelled node has class 1" in notes and "val.npy is not used" in notes
    assert "edges.npy is not used" not in notes
