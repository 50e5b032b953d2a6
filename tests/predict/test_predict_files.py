"""The files that gnn-predict reads and writes."""

import csv
import gzip

import numpy as np
import pytest
from predicting import make_graph, make_run, make_store, predict, predict_array, predict_table, read_csv
from programs import failure, run, summary

GRAPH = make_graph()
HOSTILE = ["=1+1", "+a", "-a", "@SUM(A1)", "'x", " =2", "\t=3", "a,b", 'say "hi"', "two\nlines", "<script>", "a;=4"]
IDS = [*HOSTILE, "-5", "007", "#tag", "New York", "Zürich", "node", "node 1", *(f"n{i}" for i in range(281))]
LABELS = ["=cmd()", 'a,"b"', "<script>alert(1)</script>", "-x\ny"]


def unmarked(field):
    return field.removeprefix("'")


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return path


def train_on_tables(folder, ids):
    write_csv(folder / "edges.csv", [["src", "dst"], *([ids[u], ids[v]] for u, v in GRAPH["edges"].T)])
    write_csv(
        folder / "x.csv",
        [["id", *"abcdefgh"], *([i, *x] for i, x in zip(ids, GRAPH["features"].tolist(), strict=True))],
    )
    write_csv(folder / "y.csv", [["id", "label"], *([i, LABELS[y]] for i, y in zip(ids, GRAPH["labels"], strict=True))])
    files = ["--features", folder / "x.csv", "--labels", folder / "y.csv"]
    summary("gnn-ingest", folder / "edges.csv", folder / "store", *files)
    return make_run(folder / "store", folder / "run")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    make_run(make_store(folder, GRAPH), folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worded")
    return folder / "run", train_on_tables(folder, IDS)


def test_hostile_ids_and_labels_stay_text_and_can_be_recovered(worded):
    folder, trained = worded
    header, rows = predict_table(folder)
    assert [unmarked(row[0]) for row in rows] == sorted(IDS, key=str.encode)
    assert header[3:] == [f"p_{name}" for name in sorted(LABELS)]
    texts = {*header, *(field for row in rows for field in row[:2])}
    assert [text for text in texts if text[0] in "=+-@ \t"] == ["-5"]
    assert {"'=1+1", "''x", "'=cmd()", "<script>", "two\nlines"} <= texts
    assert '\n"a;=4",' in (folder / "out.csv").read_text()

    truth = {i: LABELS[y] for i, y in zip(IDS, GRAPH["labels"], strict=True)}
    hits = [unmarked(row[1]) == truth[unmarked(row[0])] for row in predict_table(folder, "--split", "test")[1]]
    assert np.mean(hits) == pytest.approx(trained["test"]["accuracy"], abs=1e-8)
    predict(folder, folder / "all.npy")
    assert read_csv(folder / "all.ids.csv") == [["id"], *([row[0]] for row in rows)]


@pytest.mark.parametrize("header", [None, ["id"], ["why", "node_id"]])
def test_listed_text_ids_keep_their_order(worded, tmp_path, header):
    wanted = [*IDS[16::-1], "a,b", "=1+1"]
    rows = [["x", i] if header and len(header) > 1 else [i] for i in wanted]
    path = write_csv(tmp_path / "ids.csv", [header, *rows] if header else rows)
    everything = {row[0]: row for row in predict_table(worded[0], "--exact", "--top", 1)[1]}
    listed = predict_table(worded[0], "--exact", "--top", 1, "--nodes", path)[1]
    assert [unmarked(row[0]) for row in listed] == wanted
    assert [float(row[2]) for row in listed] == pytest.approx(
        [float(everything[row[0]][2]) for row in listed], abs=1e-5
    )


def test_a_line_is_one_text_id_and_a_header_is_never_guessed(worded, tmp_path):
    def ids(text, *flags):
        (tmp_path / "ids.txt").write_text(text)
        return [row[0] for row in predict_table(worded[0], "--nodes", tmp_path / "ids.txt", *flags)[1]]

    def refusal(text):
        (tmp_path / "ids.txt").write_text(text)
        return failure("gnn-predict", worded[0], "--out", tmp_path / "o.csv", "--nodes", tmp_path / "ids.txt")

    assert ids("New York\nNew York\n") == ["New York"] * 2
    assert ids("node 1\nnode 1\n") == ["node 1"] * 2
    assert ids("#tag\na,b\n007\n") == ["#tag", "a,b", "007"]
    assert "line 1" in refusal("paper\nn1\n") and "--header yes" in refusal("paper\nn1\n")
    assert ids("paper\nn1\n", "--header", "yes") == ["n1"]
    assert "'node' may be a header or a node" in refusal("node\nn1\n")
    assert ids("node\nn1\n", "--header", "no") == ["node", "n1"]
    assert "line 3" in refusal("n1\nn2\n7\n")


def test_sparse_and_negative_integer_ids_stay_numbers(tmp_path):
    ids = [(i - 150) * 10**15 - 5 for i in range(300)]
    train_on_tables(tmp_path, ids[::-1])
    predict(tmp_path / "run", tmp_path / "out.csv", "--embeddings")
    assert [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()] == ["id", *map(str, ids)]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.txt", b"9\n2\n9\n299"),
        ("b.csv", b"paper\r\n9\r\n2\r\n\r\n9\r\n299\r\n"),
        ("c.csv", b'score,id\n0.5,9\n1,"2"\n1,9\n2,299\n'),
        ("d.tsv.gz", gzip.compress(b"# wanted\n9\t1\n2\t1\n9\t1\n299\t0\n")),
    ],
)
def test_listed_integer_ids_in_any_table(plain, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    last = predict(plain, tmp_path / "out.npy", "--nodes", tmp_path / name)[-1]
    assert (last["rows"], last["nodes"], last["ids"]) == (4, 3, str(tmp_path / "out.ids.csv"))
    assert read_csv(last["ids"]) == [["id"], ["9"], ["2"], ["9"], ["299"]]
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), predict_array(plain)[[9, 2, 9, 299]], atol=1e-5)


@pytest.mark.parametrize(
    "flags, skipped, first", [([], 3, "p_0"), (["--logits"], 3, "logit_0"), (["--embeddings"], 1, "e_0")]
)
def test_a_csv_has_the_bits_of_the_array(plain, flags, skipped, first):
    header, rows = predict_table(plain, *flags)
    assert header[skipped] == first
    assert np.array_equal(np.array(rows, float)[:, skipped:].astype(np.float32), predict_array(plain, *flags))


def test_many_classes_are_cut_to_the_best(tmp_path):
    make_run(make_store(tmp_path, make_graph(classes=1000)), folder := tmp_path / "run")
    header, rows = predict_table(folder)
    assert header[:5] == ["id", "label", "probability", "label_2", "probability_2"] and len(header) == 11
    best = np.argsort(-predict_array(folder, "--logits"), axis=1, kind="stable")[:, :5]
    assert np.array_equal(np.array(rows, float)[:, 1::2], best)
    assert np.array_equal(np.array(rows, np.float32)[:, 2::2], np.take_along_axis(predict_array(folder), best, 1))
    assert [len(predict_table(folder, "--top", k)[0]) for k in (1, "all", 5000)] == [3, 1003, 2001]


def test_the_report_for_people(plain, tmp_path):
    result = run("gnn-predict", plain, "--out", tmp_path / "new" / "p.npy", "--exact", "--devices", "cpu")
    lines = result.stdout.splitlines()
    assert lines[0].startswith("Predicting 300 nodes with sage") and lines[3].startswith("layer 3  nodes 300")
    assert lines[4].startswith("Wrote 300 rows to") and "p.ids.csv" in lines[4]
