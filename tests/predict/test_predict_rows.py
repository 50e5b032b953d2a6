"""Files of pairs and of nodes with times: as people save them, and when they are wrong."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from predicting import make_graph, make_run, make_store, predict_array, predict_table
from programs import failure, run, summary
from timelines import START, embeddings, learn, logits, store_of, stream, table

EVENTS = stream(200, 20)
ROWS = [(3, 14, START + 40), (7, 2, START + 5), (3, 14, START + 61), (0, 0, START - 1)]
NAMES = ["=cmd", "a b", "né", "007", "-", *(f"user{i}" for i in range(15))]


def trained(folder, events, *flags):
    learn(store_of(folder / "store", events, *flags), folder / "run", "tgn", "--no-eval")
    return folder / "run"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("numbers"), EVENTS)


@pytest.fixture(scope="module")
def expected(model):
    return logits(model, ROWS)


def text_of(header, form, end="\n"):
    return header + "".join(form.format(u=u, v=v, t=t, i=i) + end for i, (u, v, t) in enumerate(ROWS))


FILES = {
    "bare": (text_of("", "{u},{v},{t}"), []),
    "snap": (text_of("# pairs to score\n", "{u} {v} {t}"), []),
    "excel": (text_of("\ufeffSource;Target;Timestamp\r\n", "{u};{v};{t}", "\r\n") + ";;\r\n", []),
    "tabs": (text_of("time\tdst\tsrc\n", "{t}\t{v}\t{u}").rstrip(), []),
    "quoted": (text_of('"src","dst","time"\n', '"{u}","{v}","{t}"') + "\n\n", []),
    "padded": (text_of("src, dst, time\n", "{u}, {v}, {t}"), []),
    "pandas": (text_of(",src,dst,time,ext_roll\n", "{i},{u},{v},{t}.0,2"), []),
    "jodie": (text_of("u,i,ts,label\n", "{u},{v},{t},0"), []),
    "notes": (text_of("src,dst,note,time\n", '{u},{v},"a, b",{t}'), []),
    "columns": (text_of("", "{t},x,{v},{u}"), ["--columns", "time,_,dst,src"]),
    "named": (text_of("a,b,c\n", "{v},{t},{u}"), ["--columns", "src=c,dst=a,time=b"]),
}


@pytest.mark.parametrize("name", FILES)
def test_pairs_as_people_save_them(model, expected, tmp_path, name):
    text, flags = FILES[name]
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    assert_array_equal(predict_array(model, "--pairs", tmp_path / "pairs.txt", "--logits", *flags)[:, 0], expected)


def test_pairs_in_arrays_or_packed(model, expected, tmp_path):
    text = text_of("src,dst,time\n", "{u},{v},{t}")
    np.save(tmp_path / "integers.npy", ROWS)
    np.save(tmp_path / "floats.npy", np.float64(ROWS))
    (tmp_path / "pairs.csv.gz").write_bytes(gzip.compress(text.encode()))
    for path in tmp_path.iterdir():
        assert_array_equal(predict_array(model, "--pairs", path, "--logits")[:, 0], expected, path.name)
    assert (model / "out.ids.csv").read_text() == text


@pytest.mark.parametrize(
    "header, form", [("", "{u} {t}"), ("ts;node\n", "{t};{u}"), (",node,time,label,ext_roll\n", "{i},{u},{t}.0,1,0")]
)
def test_nodes_as_people_save_them(model, tmp_path, header, form):
    (tmp_path / "nodes.txt").write_text(text_of(header, form))
    found = predict_array(model, "--nodes", tmp_path / "nodes.txt", "--embeddings")
    assert_array_equal(found, embeddings(model, [(u, t) for u, _, t in ROWS]))


def test_text_ids_and_dates(model, expected, tmp_path):
    def spelled(rows):
        return [(NAMES[u], NAMES[v], np.datetime64(int(t), "s"), *rest) for u, v, t, *rest in rows]

    flags = ["--store", store_of(tmp_path / "store", spelled(EVENTS))]
    pairs = table(tmp_path / "pairs.csv", "src,dst,time", spelled(ROWS))
    rows = predict_table(model, "--pairs", pairs, "--logits", *flags)[1]
    assert rows[0][:3] == ["007", "user9", "2023-11-14T22:14:00"] and rows[3][:2] == ["'=cmd", "'=cmd"]
    assert_array_equal(np.float32([row[3] for row in rows]), expected)
    (tmp_path / "nodes.txt").write_text("a b\nné\n")
    found = predict_array(
        model, "--nodes", tmp_path / "nodes.txt", "--embeddings", "--time", "2023-11-14 22:14", *flags
    )
    assert_array_equal(found, embeddings(model, [(1, START + 40), (2, START + 40)]))
    table(pairs, "src,dst,time", [("né", "nobody", START)])
    message = failure("gnn-predict", model, "--pairs", pairs, "--out", tmp_path / "out.csv", *flags)
    assert "pairs.csv: line 2" in message and "no node with the id 'nobody'" in message


def test_two_types_have_their_own_ids(model, tmp_path):
    events = EVENTS % [20, 5, 2**40, 2**40]
    two = ["--store", store_of(tmp_path / "two", events, "--bipartite")]
    one = ["--store", store_of(tmp_path / "one", events + np.array([0, 100, 0, 0]))]
    assert_allclose(logits(model, [(3, 3, START + 50)], *two), logits(model, [(3, 103, START + 50)], *one), atol=1e-6)
    of_one = predict_array(model, "--embeddings", *one)
    assert_allclose(predict_array(model, "--embeddings", *two), of_one[:20], atol=1e-5)
    assert_allclose(predict_array(model, "--embeddings", "--type", "dst", *two), of_one[20:], atol=1e-5)
    line = ["gnn-predict", model, "--out", tmp_path / "out.csv", *two]
    assert "no dst with the id '14'" in failure(*line, "--pairs", table(tmp_path / "p.csv", "src,dst,time", ROWS))
    assert "no type 'item', only src and dst" in failure(*line, "--embeddings", "--type", "item", status=2)


def test_an_empty_time_takes_the_one_given(model, expected, tmp_path):
    pairs = table(tmp_path / "pairs.csv", "src,dst,time", [(3, 14, ""), *ROWS[1:]])
    rows = predict_table(model, "--pairs", pairs, "--logits", "--time", START + 40)[1]
    assert rows[0][2] == str(START + 40)
    assert_array_equal(np.float32([row[3] for row in rows]), expected)


@pytest.mark.parametrize("time, is_doubted", [(START * 1000, True), (START // 86400, True), (START + 999, False)])
def test_times_in_another_unit_are_doubted(model, tmp_path, time, is_doubted):
    result = run("gnn-predict", model, "--embeddings", "--time", time, "--out", tmp_path / "e.npy", "--devices", "cpu")
    assert result.returncode == 0 and ("is the unit the same?" in result.stderr) == is_doubted


def test_snapshots_are_fitted_to_a_store_with_coarser_times(tmp_path):
    store = store_of(tmp_path / "fine", [(u, v, t + 0.25, mark) for u, v, t, mark in EVENTS])
    learn(store, tmp_path / "run", "dysat", "--duration", 2.25, "--no-eval")
    line = ["--embeddings", "--out", tmp_path / "e.npy", "--devices", "cpu"]
    result = run("gnn-predict", tmp_path / "run", *line, "--store", store_of(tmp_path / "coarse", EVENTS))
    assert result.returncode == 0 and "snapshots last 2 in place of the run's 2.25" in result.stderr


@pytest.mark.parametrize(
    "text, words",
    [
        ("src,dst,time\n1,2,5\n1,99,5\n", ["line 3", "no node with the id '99'"]),
        ("src,dst,time\n1,2,5\nx,2,5\n", ["line 3", "'x'"]),
        ("src,dst,time\n1,2,5\n1,2,soon\n", ["line 3", "'soon'"]),
        ("src,dst,time\n1,2,5\n1,2,nan\n", ["line 3", "'nan'"]),
        ("src,dst,time\n1,2,5\n1,2,01/02/2024\n", ["line 3", "'01/02/2024'"]),
        ("src,dst,time\n1,2,5\n1,2,1e30\n", ["line 3", "64 bits"]),
        ("src,dst,time\n1,2,5\n1,2,\n", ["line 3", "the time is missing"]),
        ("src,dst,time\n1,2,5\n1,2\n", ["line 3"]),
        ("src,dst,moment\n1,2,5\n", ["--columns"]),
        ("1,2,5,7\n1,2,5,7\n", ["--columns"]),
        ("1\n2\n", []),
        ("src,dst,time\n", ["no ids"]),
        ("", []),
    ],
)
def test_bad_pairs_are_named_and_nothing_is_written(model, tmp_path, text, words):
    (pairs := tmp_path / "pairs.csv").write_text(text)
    message = failure("gnn-predict", model, "--pairs", pairs, "--out", tmp_path / "out.csv")
    assert all(word in message for word in [str(pairs), *words]), message
    assert list(tmp_path.iterdir()) == [pairs]


@pytest.mark.parametrize(
    "flags, words",
    [
        ([], "give --pairs to score, or --embeddings"),
        (["--embeddings", "--time", "noon"], "--time: 'noon'"),
        (["--embeddings", "--split", "test"], "splits are of events"),
        (["--embeddings", "--exact"], "always samples"),
        (["--embeddings", "--fanout", 3], "samples as its run did"),
        (["--pairs", "p.csv", "--embeddings"], "give one"),
        (["--pairs", "p.csv", "--top", 1], "no labels to rank"),
    ],
)
def test_wrong_usage(model, tmp_path, flags, words):
    assert words in failure("gnn-predict", model, "--out", tmp_path / "out.csv", *flags, status=2)


def test_runs_and_stores_that_do_not_fit(model, tmp_path):
    static, out = make_store(tmp_path, make_graph(50, 100)), ["--out", tmp_path / "out.csv"]
    make_run(static, tmp_path / "sage")
    assert "only to temporal runs" in failure("gnn-predict", tmp_path / "sage", *out, "--time", 5, status=2)
    assert "not links" in failure("gnn-predict", tmp_path / "sage", *out, "--pairs", "p.csv", status=2)
    assert "no times" in failure("gnn-predict", model, *out, "--embeddings", "--store", static)
    summary(
        "gnn-ingest", table(tmp_path / "bare.csv", "src,dst,time", EVENTS[:, :3]), tmp_path / "bare", "--undirected"
    )
    message = failure("gnn-predict", model, *out, "--embeddings", "--store", tmp_path / "bare")
    assert "its events have 0 features" in message and "trained on 1" in message
