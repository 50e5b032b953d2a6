"""Classes by number or name, several 0/1 labels, and numbers to regress on."""

import numpy as np
import pytest
from graphs import ingest, random_graph, write_npy, write_ogb
from programs import summary
from tables import read, refused

EDGES = "0 1\n1 2\n"
NAN = float("nan")


@pytest.mark.parametrize(
    "text, flags, expected",
    [
        ("b\na\nb\n", [], ["b", "a", "b"]),
        ("class\nDeep Learning\n\nTheory\n", [], ["Deep Learning", None, "Theory"]),
        ("Theory\nDeep Learning\nTheory\n", [], ["Theory", "Deep Learning", "Theory"]),
        ("id,y\n2,z\n1,NaN\n0,-1\n", [], [None, None, "z"]),
        ("0,\n1,\n2,z\n", [], [None, None, "z"]),
        ("0\t\n2\tz\n", [], [None, None, "z"]),
        ("node,dept\n2,NA\n1,EU\n", [], [None, "EU", None]),
        ("node,dept\n2,NA\n1,EU\n", ["--label-kind", "classes"], [None, "EU", "NA"]),
        ("True\nFalse\nTrue\n", [], ["True", "False", "True"]),
        ("2 3.0\n1 1\n", [], [None, 1, 3]),
        ("100000\n-7\n0.5\n", ["--label-kind", "classes"], ["100000", "-7", "0.5"]),
        ("3\n1\n-1\n", ["--label-kind", "classes"], [3, 1, None]),
        ("id,age,label\n2,50,a\n", [], [None, None, "a"]),
    ],
)
def test_classes(tmp_path, text, flags, expected):
    found = read(tmp_path, EDGES, *flags, labels=text)
    assert [found["labels"].get(node) for node in "012"] == expected
    assert found["label_kind"] == "classes" and found["splits"].keys() == found["labels"].keys()
    if found["names"]:
        assert found["names"] == sorted(set(expected) - {None})


@pytest.mark.parametrize(
    "text, flags, kind, names, expected",
    [
        ("0,1\n,\n1,-1\n", [], "multilabel", None, [[0, 1], [NAN, NAN], [1, NAN]]),
        ('id,"a,b",=c\n2,True,False\n0,,1\n', [], "multilabel", ["a,b", "=c"], [[NAN, 1], [NAN, NAN], [1, 0]]),
        ("2 0 1\n1 1 1\n", [], "multilabel", None, [[NAN, NAN], [1, 1], [0, 1]]),
        ("0\n1\n1\n", ["--label-kind", "multilabel"], "multilabel", None, [[0], [1], [1]]),
        ("price\n0.5\n\n-1\n", [], "regression", ["price"], [[0.5], [NAN], [-1]]),
        ("0.5,2\n1,NA\n3,4\n", [], "regression", None, [[0.5, 2], [1, NAN], [3, 4]]),
        ("id,age\n1,70000\n", ["--label-kind", "regression"], "regression", ["age"], [[NAN], [70000], [NAN]]),
    ],
)
def test_targets(tmp_path, text, flags, kind, names, expected):
    found = read(tmp_path, EDGES, *flags, labels=text)
    np.testing.assert_array_equal([found["targets"][node] for node in "012"], expected)
    assert (found["label_kind"], found["names"], found["classes"]) == (kind, names, 0)
    assert sorted(found["splits"]) == [str(node) for node in np.flatnonzero(~np.isnan(expected).all(1))]
    shown = summary("gnn-info", tmp_path / "store", "--node", 2)["node"]["label"]
    assert shown == {names[i] if names else str(i): None if np.isnan(x) else x for i, x in enumerate(expected[2])}


@pytest.mark.parametrize("write", [write_npy, write_ogb])
def test_a_layouts_own_labels_with_several_columns(tmp_path, write):
    graph = random_graph() | {"labels": np.random.default_rng(0).integers(2, size=(60, 7))}
    report, arrays = ingest(write(tmp_path / "in", graph), tmp_path / "store", "--dtype", "f16")
    assert report["schema"]["types"][0]["label_kind"] == "multilabel" and arrays["targets"].dtype == np.float32
    np.testing.assert_array_equal(arrays["targets"][arrays["by_id"]], graph["labels"])


@pytest.mark.parametrize(
    "text, flags, status, expected",
    [
        ("a\nb\nc\n", [], 1, "add --header labels or --no-header labels"),
        ("1\n2\nother\n", [], 1, "line 3, column 1: 'other' is not a number; --label-kind classes"),
        ("1\n2\n70000\n", [], 1, "line 3: 70000 is not a class"),
        ("2,0.5\n1,0.25\n", [], 1, "may be ids or a target; add --label-columns"),
        ("id,a,b\n1,2,3\n", [], 1, "choose it with --label-columns, or add --label-kind regression"),
        ("id,a,new_id\n1,2,3\n", [], 1, "several may be the node's id"),
        ("id,a,b\n1,2,3\n", ["--label-columns", "label=a"], 2, "picks no id, but column 1"),
        ("id,a,b\n1,2,1\n", ["--label-kind", "multilabel"], 1, "line 2: 2 is not 0 or 1"),
        ("id,a,a\n1,0,1\n", [], 1, "column 3: 'a' names two targets"),
        ("0.5\ninf\n1\n", [], 1, "line 2, column 1: 'inf' is not a finite number"),
        ("id,y\n1,café\n".encode("cp1252"), [], 1, "line 2, column 2: 'caf?' is not UTF-8"),
    ],
)
def test_unclear_or_bad_labels(tmp_path, text, flags, status, expected):
    assert expected in refused(tmp_path, EDGES, *flags, labels=text, status=status)
