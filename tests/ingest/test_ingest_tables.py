"""Tables as people have them: quotes, text ids, columns in any order, and files keyed by id."""

import csv
import io
import random

import numpy as np
import pytest
from graphs import as_words, ingest, least_memory
from programs import run, summary
from tables import read, refused, write

ODD = ["a,b", 'say "hi"', "<script>", "=1+1", "Zoë", "名前", "two\nlines", "cr\r\nlf", " pad ", "007", "7", "a;b|c"]
ODD += ['"', ",", "NaN", "-1", "tab\there", "x" * 4096]
BLANKS = " pad ", "tab\there"  # Without quotes, these are padding or separators.


def as_csv(rows, **options):
    file = io.StringIO()
    csv.writer(file, **options).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", ",\t; ")
@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_any_text_survives_over_many_windows(tmp_path, delimiter, quoting):
    rng = random.Random(1)
    ids = [name for name in ODD[:-1] if quoting == csv.QUOTE_ALL or name not in BLANKS] + [
        f"n\n{i}" for i in range(500)
    ]
    edges = [("p", "q"), (ODD[-1], "q"), *((rng.choice(ids), rng.choice(ids)) for _ in range(70_000))]
    text = as_csv([("source", "target"), *edges], delimiter=delimiter, quoting=quoting)
    found = read(tmp_path, text, "--threads", 3)
    assert found["edges"] == sorted(edges) and found["text_ids"]
    assert f"line {len(text.splitlines()) + 1}: expected 2 values" in refused(tmp_path, text + "lonely\n")


def test_odd_ids_and_names_in_every_file_and_in_gnn_info(tmp_path):
    names = [name for name in ODD if name not in ("NaN", "-1")]
    labels = dict(zip(ODD, names * 2, strict=False))
    edges = list(zip(ODD, ODD[1:], strict=False))
    tables = {"features": [("id", "x"), *((name, i) for i, name in enumerate(ODD))]}
    tables |= {"labels": [("id", "label"), *labels.items()], "train": [[ODD[0]], [ODD[6]]]}
    tables = {name: as_csv(rows, quoting=csv.QUOTE_ALL) for name, rows in tables.items()}
    found = read(tmp_path, as_csv(edges, quoting=csv.QUOTE_ALL), **tables)
    assert (found["edges"], found["labels"]) == (sorted(edges), labels)
    assert found["features"] == {name: [i] for i, name in enumerate(ODD)}
    assert found["splits"] == {ODD[0]: "train", ODD[6]: "train"}
    shown = summary("gnn-info", tmp_path / "store", "--node", ODD[1])
    assert (shown["node"]["id"], shown["node"]["label"]) == (ODD[1], labels[ODD[1]])
    assert shown["node"]["neighbors"][0]["ids"] == [ODD[0]]
    assert shown["schema"]["types"][0]["label_names"] == sorted(names, key=str.encode)
    assert '"two\\nlines"' in run("gnn-info", tmp_path / "store").stdout


@pytest.mark.parametrize(
    "text, flags, edges",
    [
        ("target,weight,source\n2,0.5,1\n", [], "1>2"),
        ("To;From\nb;a\n", [], "a>b"),
        ("u,i,ts\n1,2,9\n", [], "1>2"),
        ("dst_id\tsrc_id\n2\t1\n", [], "1>2"),
        ("i,j\n1,2\n", [], "1>2"),
        ("1 2 x\n", ["--columns", "dst,src,_"], "2>1"),
        ("1,2,3,4\n", ["--columns", "_...,src,dst"], "3>4"),
        ("when,buyer,seller\nnow,a,b\n", ["--columns", "src=seller,dst=buyer"], "b>a"),
        ("1,2,3\n", ["--columns", "src=-1,dst=1"], "3>1"),
        ("alice bob\nbob carol\n", [], "alice>bob bob>carol"),
        ("a,b\nc,d\n", ["--no-header", "edges"], "a>b c>d"),
        ("a,b\nc,d\n", ["--header", "all"], "c>d"),
        ("0,1\n5,6\n", ["--header", "edges"], "5>6"),
        ("a,b,w\nc,d,1\n", ["--columns", "src,dst,_"], "c>d"),
        ("\ufeff# note\r\n\r\nsrc,dst\r\n a , b \r\n,\r\n# more, or less\r\n", [], "a>b"),
        ('src,dst\n"#a",5" disk\n', [], '#a>5" disk'),
        ("src,dst\n#a,b\n", ["--comments", "no"], "#a>b"),
        ("src,dst\n#a,b\nc,d\n", ["--comments", "yes"], "c>d"),
        ("a,b\tc\nc\ta,b\n", [], "a,b>c c>a,b"),
        ("a|b,c\nc,a|b\n", ["--separator", "comma"], "a|b>c c>a|b"),
        ("007,7\n7,8\n", [], "007>7 7>8"),
        ("007,8\n", [], "7>8"),
        ("007,8\n", ["--ids", "text"], "007>8"),
        ("a,b\n1,18446744073709551617\n1,18446744073709551616\n", [], "1>18446744073709551616 1>18446744073709551617"),
        ("0704.0001,0704.00010\n", ["--ids", "text"], "0704.0001>0704.00010"),
    ],
)
def test_edge_tables(tmp_path, text, flags, edges):
    assert " ".join(map(">".join, read(tmp_path, text, *flags)["edges"])) == edges


@pytest.mark.parametrize(
    "text, expected",
    [
        ("a,b\nc,d\n", "may be a header or a row; add --header edges or --no-header edges"),
        ("a,b\nc,d\na,b\ne,f\n", "may be a header or a row"),
        ("src,dst\na,b\nsrc,dst\nc,d\n", "line 3: looks like a second header"),
        ("My graph\nsource,target\n1,2\n", "line 2: looks like a second header"),
        ("src,dst\na,b\n#c,d\n", "line 3: '#c,d' may be a comment or a row; add --comments"),
        ('1,"2,000"\n3,"2,000"\n', "if the ids are text, add --ids text"),
        ("a|b,c\nc,a|b\n", "choose with --separator"),
        ("src,dst\na,b\nc,\n", "line 3: an id is empty"),
        ('src,dst\na,b\n"c,d\ne,f\n', "line 3, column 1: '\"c' has a quote that does not close"),
        ('src,dst\na,b\n"c"d,e\n', "line 3, column 1"),
        pytest.param('a,b\nb,c\n"c,d\n' + "e,f\n" * 10**6, "line 3: longer than the limit", id="open quote"),
        pytest.param(f"src,dst\na,{'b' * 4097}\n", "is longer than the limit of 4096 bytes", id="long id"),
        ("src,dst\na,Zoë\n".encode("latin-1"), "line 2, column 2: 'Zo?' is not UTF-8"),
        ("1,2\n".encode("utf-16"), "is UTF-16; save it as UTF-8"),
        ("1,2\n".encode("utf-16-be"), "as UTF-16 and binary files do"),
    ],
)
def test_unclear_or_bad_edges(tmp_path, text, expected):
    assert expected in refused(tmp_path, text)


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--columns", "src,dst"], "lists 2 columns, but"),
        (["--columns", "src,dst,colour"], "'colour' is not one of src, dst"),
        (["--columns", "src,src,dst"], "2 columns of src"),
        (["--columns", "src=a,dst=z"], "'z' is not among the 3 columns"),
        (["--columns", "src=1,dst=a"], "column 1 is picked twice"),
        (["--header", "edge"], "'edge' is not one of edges"),
        (["--columns", "src,dst,_", "--label-kind", "regression"], "need --labels"),
    ],
)
def test_wrong_flags(tmp_path, flags, expected):
    assert expected in refused(tmp_path, "a,b,c\n1,2,3\n", *flags, status=2)


@pytest.mark.parametrize("a, b, c, d", ["0123", ("10", "-5", "70000000000", "8"), ("ann", "bob", "cy", "dee")])
def test_keyed_files_in_any_order(tmp_path, a, b, c, d):
    edges, features = f"src,dst\n{a},{b}\n{b},{c}\n", f"node_id,0,1\n{d},1,True\n{a},2.5,false\n"
    labels, splits = f"label,id\nx,{c}\n,{a}\ny,{d}\n", f"{d},train\n{c},Val\n{a},\n"
    found = read(tmp_path, edges, features=features, labels=labels, split_file=splits)
    assert found["features"] == {a: [2.5, 0], b: [0, 0], c: [0, 0], d: [1, 1]}
    assert (found["nodes"], found["nodes_without_features"]) == (4, 2)
    assert (found["labels"], found["splits"]) == ({c: "x", d: "y"}, {d: "train", c: "valid"})
    twice = f"line 4: node {d} is listed twice, first at line 2"
    assert twice in refused(tmp_path, edges, features=f"{features}{d},0,0\n")
    assert f"line 5: node {c} is listed twice, first at line 2" in refused(tmp_path, edges, labels=f"{labels}y,{c}\n")
    assert f"line 1: node {a} has no label" in refused(tmp_path, edges, labels=labels, split_file=f"{a},test\n")
    assert "'later' is not train" in refused(tmp_path, edges, labels=labels, split_file=f"{c},test\n{d},later\n")
    assert "line 2: node 99 is" in refused(tmp_path, edges, labels=labels, train=f"{c}\n99\n")


@pytest.mark.parametrize(
    "columns",
    [
        "_,id,feature...,label,split",
        "id=2,feature=3-4,label=-2,split=6",
        "id=who,feature=p..q,label=kind,split=part",
        "split=part,label=kind,feature=p,q,id=who",
    ],
)
def test_one_file_for_everything(tmp_path, columns):
    table = 'note,who,p,q,kind,part\n"a, b",5,1,2,x,test\n,3,3,4,y,train\n'
    found = read(tmp_path, "3 5\n", "--feature-columns", columns, features=table)
    assert (found["features"], found["labels"]) == ({"5": [1, 2], "3": [3, 4]}, {"5": "x", "3": "y"})
    assert found["splits"] == {"5": "test", "3": "train"}


def test_keyed_and_by_row_files_together(tmp_path):
    found = read(tmp_path, "0 1\n", features="1\n2\n3\n", labels="2 7\n0 4\n", split_file="train\n\ntest\n")
    assert (found["labels"], found["splits"]) == ({"2": 7, "0": 4}, {"0": "train", "2": "test"})
    assert "node 3 is out of range" in refused(tmp_path, "0 1\n", features="1\n2\n3\n", labels="3 7\n")
    assert "give a list of ids" in refused(tmp_path, "5 9\n", labels="5 7\n9 8\n", split_file="train\ntest\n")


def test_a_header_under_a_title_is_no_node(tmp_path):
    assert "line 2: looks like a second header" in refused(tmp_path, "a,b\nb,c\n", labels="Roles\nid,label\na,x\n")


def test_a_first_column_that_looks_like_ids_is_refused(tmp_path):
    text = "user,a\n2,0.5\n0,0.25\n1,1\n"
    for flags in [], ["--header", "features"]:
        assert "looks like ids; add --feature-columns" in refused(tmp_path, "0 1\n", *flags, features=text)
    assert read(tmp_path, "0 1\n", "--feature-columns", "feature...", features=text)["feature_dim"] == 2


def test_pandas_header_of_two_features_is_no_node(tmp_path):
    assert "may be a header" in refused(tmp_path, "0 1\n", features="0,1\n0.5,1.5\n2.5,3.5\n")


@pytest.mark.parametrize("text", [",a\n0,0.5\n", "src,dst,a\n0,1,0.5\n"])
def test_an_index_or_an_end_is_no_feature_of_an_edge(tmp_path, text):
    assert "seems to be no feature" in refused(tmp_path, "0 1\n", edge_features=text)


def test_random_features_fill_the_types_without_any(tmp_path):
    source, flags = write(tmp_path, "0 1\n", {"features": "0.5,1.5\n"})
    report = summary("gnn-ingest", source, tmp_path / "store", *flags, "--bipartite", "--random-features", 3)
    assert [kind["feature_dim"] for kind in report["types"]] == [2, 3]


def test_arrays_with_a_column_of_ids(tmp_path):
    np.save(tmp_path / "edges.npy", np.array([[2**64 - 1, 5], [5, 9], [9, 5]], np.uint64))
    np.save(tmp_path / "features.npy", np.array([[0.5, 9], [1.5, 5]]))
    flags = "--features", tmp_path / "features.npy", "--feature-columns", "feature,id"
    found = as_words(ingest(tmp_path / "edges.npy", tmp_path / "store", *flags)[1])
    assert found["features"] == {"9": [0.5], "5": [1.5], str(2**64 - 1): [0]}


@pytest.mark.parametrize("spell", [lambda i: str(i * 1009), lambda i: f"{'user' * 20}{i}"], ids=["integer", "text"])
def test_the_least_memory_gives_the_same_store(tmp_path, spell):
    """Text ids fill several runs, and features and targets several buckets."""
    rng, n = np.random.default_rng(0), 250_000
    edges = "src,dst\n" + "".join(f"{spell(u)},{spell(v)}\n" for u, v in rng.integers(n, size=(n, 2)).tolist())
    listed = rng.permutation(n)[: n // 2].tolist()
    table = "".join(f"{spell(i)},{i},1,2,3,4,5,6,7\n" for i in listed)
    source, flags = write(tmp_path, edges, {"features": table})
    flags += ["--feature-columns", "id,feature...", "--labels", flags[1], "--label-columns", "id,label..."]
    flags += ["--label-kind", "regression"]
    least = least_memory("gnn-ingest", source, tmp_path / "store", *flags)
    tight, arrays = ingest(source, tmp_path / "store", *flags, "--memory", least, "--threads", 3)
    found = as_words(arrays)
    assert all(found["features"][spell(i)] == found["targets"][spell(i)] == [i, *range(1, 8)] for i in listed)
    absent = ~arrays["features"].any(1)
    assert absent.sum() == tight["nodes_without_features"] == tight["nodes"] - len(listed)
    assert np.isnan(arrays["targets"][absent]).all()
    assert ingest(source, tmp_path / "store", *flags, "--threads", 1)[0]["fingerprint"] == tight["fingerprint"]


@pytest.mark.parametrize(
    "header, id_at, columns",
    [
        ("a,id,b", 1, "id=2,feature=..1,3.."),
        ("a,b,paper_id", 2, "feature...,id"),
        ("# id a b", 0, "id,feature..."),
        ("\ufeff# id features", 0, "id,feature..."),
        ("# made today\r\n#a, node id, b\r", 1, "id=2,feature=..1,3.."),
    ],
)
def test_what_may_be_ids_is_not_read_as_a_feature(tmp_path, header, id_at, columns):
    rows = [[*values[:id_at], node, *values[id_at:]] for node, values in [(1, [5, 6]), (0, [7, 8])]]
    text = f"{header}\n{as_csv(rows)}"
    assert f"--feature-columns {columns} if it is" in refused(tmp_path, "0 1\n", features=text)
    assert read(tmp_path, "0 1\n", "--feature-columns", columns, features=text)["features"] == {
        "0": [7, 8],
        "1": [5, 6],
    }
    assert read(tmp_path, "0 1\n", "--feature-columns", "feature...", "--force", features=text)["feature_dim"] == 3


def test_a_comment_is_refused_only_if_it_contradicts_the_columns(tmp_path):
    assert "add --columns dst,src" in refused(tmp_path, "# target source\n0 1\n")
    assert "--label-columns label...,id" in refused(tmp_path, "0 1\n", labels="# label id\n0 1\n1 0\n")
    tables = {"features": "# node features, scaled, by row\n1 2\n3 4\n5 6\n", "labels": "# id label\n2 0\n0 1\n"}
    found = read(tmp_path, "# source target\n0 1\n", **tables)
    assert (found["feature_dim"], found["labelled_nodes"]) == (2, 2)
