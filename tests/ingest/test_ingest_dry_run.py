"""--dry-run tells what a real run then does."""

import gzip

import numpy as np
import pytest
from graphs import random_graph, write_npy, write_ogb, write_ogb_binary
from programs import run, summary
from tables import write


def dry_run(source, folder, *flags, **options):
    before = sorted(folder.rglob("*"))
    report = summary("gnn-ingest", source, folder / "store", "--dry-run", *flags, **options)
    assert sorted(folder.rglob("*")) == before
    return report


def test_files_and_columns_are_described(tmp_path):
    tables = {"features": "id\tage\tbig\nann\t1.5\tTrue\nzed\t2\tFalse\n", "labels": "ann cat\nbob dog\n"}
    source, flags = write(tmp_path, "# made today\nto;note;from\nann;x;bob\nbob;y;cy\n", tables)
    flags += ["--no-header", "labels"]
    report = dry_run(source, tmp_path, *flags)
    found = [(f["role"], f["separator"], f["header_line"], f["rows"], f["rows_exact"]) for f in report["files"]]
    assert found == [
        ("edges", "semicolon", 2, 2, True),
        ("features", "tab", 1, 2, True),
        ("labels", "space", None, 2, True),
    ]
    assert [[tuple(column.values()) for column in file["columns"]] for file in report["files"]] == [
        [("to", "dst", "text", "ann"), ("note", None, None, "x"), ("from", "src", "text", "bob")],
        [("id", "id", "text", "ann"), ("age", "feature", "number", "1.5"), ("big", "feature", "boolean", "True")],
        [(None, "id", "text", "ann"), (None, "label", "text", "cat")],
    ]
    assert (report["nodes"], report["nodes_exact"]) == (4, True)
    text = run("gnn-ingest", source, tmp_path / "store", "--dry-run", *flags).stdout
    assert "text, separated by semicolon, a header on line 2, 2 rows" in text
    assert "4 nodes, 2 listed edges" in text


def test_bare_numbers_are_found_to_be_ids(tmp_path):
    source, flags = write(tmp_path, "5 6\n", {"labels": "5 0\n7 1\n"})
    report = dry_run(source, tmp_path, *flags)
    assert [column["role"] for column in report["files"][1]["columns"]] == ["id", "label"]
    assert report["nodes"] == 3


@pytest.mark.parametrize("layout", [write_npy, write_ogb, write_ogb_binary])
def test_a_layout_is_counted(tmp_path, layout):
    report = dry_run(layout(tmp_path / "graph", random_graph()), tmp_path)
    assert (report["nodes"], report["listed_edges"], report["edges_exact"]) == (60, 400, True)
    assert [file["rows"] for file in report["files"]] == [400, 60, 60, 12, 6, 18]


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1)])
def test_a_large_file_is_estimated_from_its_start(tmp_path, pack):
    edges = np.random.default_rng(0).integers(50_000, size=(600_000, 2))
    text = "".join(f"{u},{v}\n" for u, v in edges.tolist()).encode()
    source, _ = write(tmp_path, pack(text + b"a fault that is not reached\n"), {})
    report = dry_run(source, tmp_path, "--random-features", 64)
    assert not report["edges_exact"]
    assert report["listed_edges"] == pytest.approx(len(edges), rel=0.05)
    assert report["nodes"] == pytest.approx(50_000, rel=0.05)
    source.write_bytes(text)
    real = summary("gnn-ingest", source, tmp_path / "store", "--random-features", 64)
    assert report["disk_bytes"] == pytest.approx(real["peak_disk_bytes"], rel=0.3)


def test_pipes_and_communities(tmp_path):
    (tmp_path / "groups").write_text("1 2\n")
    assert dry_run("-", tmp_path, input="1,2\n3,4\n")["listed_edges"] == 2
    report = dry_run("-", tmp_path, "--communities", tmp_path / "groups", input="1,2\n" * 5_000_000)
    assert (report["listed_edges"], report["disk_bytes"]) == (None, None)
    assert report["files"][1]["format"] == "communities"


def test_the_values_of_events(tmp_path):
    source, _ = write(tmp_path, "src,dst,weight,time\n1,2,0.5,2024-01-02\n", {})
    found = [(column["role"], column["type"]) for column in dry_run(source, tmp_path)["files"][0]["columns"]]
    assert found == [("src", "integer"), ("dst", "integer"), ("weight", "number"), ("time", "text")]
