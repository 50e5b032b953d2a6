"""Stores and runs that earlier versions wrote must open, predict and resume. record_fixtures.py makes the archives."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from programs import SOURCE, events, summary
from samples import make_store, read_prediction, training

ARCHIVES = sorted(Path(__file__).parent.glob("format-*-run-*.tar.xz"))


def unpack(archive, folder):
    subprocess.run(["tar", "-xJf", archive, "-C", folder], check=True)
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def expected(request, tmp_path):
    return unpack(request.param, tmp_path)


def test_stores_verify(expected, tmp_path):
    for name, facts in expected["stores"].items():
        info = summary("gnn-info", tmp_path / f"{name}.store", "--verify")
        assert info["verified"] and {key: info[key] for key in facts} == facts


def test_runs_predict(expected, tmp_path):
    for name, run in expected["runs"].items():
        summary("gnn-predict", *run["predict"], cwd=tmp_path)
        header, rows = read_prediction(tmp_path)
        assert header == run["prediction"][0], name
        assert rows and rows == [pytest.approx(row, abs=1e-4) for row in run["prediction"][1]], name


def test_runs_resume(expected, tmp_path):
    for name, run in expected["runs"].items():
        first, *_, last = events("gnn-train", *run["resume"], cwd=tmp_path)
        assert 0 < first["steps"] < last["steps"] == run["steps"], name
        assert last["loss"] == pytest.approx(run["loss"], abs=1e-3), name


def test_the_present_versions_have_an_archive_with_every_kind_of_array(tmp_path):
    make_store(tmp_path, "plain")
    run_version = summary("gnn-train", *training("plain"), "--out", "new", "--epochs", 1, cwd=tmp_path)["run_version"]
    format_version = summary("gnn-info", tmp_path / "plain.store")["format_version"]
    archive = Path(__file__).with_name(f"format-{format_version}-run-{run_version}.tar.xz")
    assert archive in ARCHIVES, "run record_fixtures.py"

    # A format may gain optional arrays, so every archive of it counts.
    arrays = []
    for archive in Path(__file__).parent.glob(f"format-{format_version}-run-*.tar.xz"):
        for name in unpack(archive, tmp_path)["stores"]:
            arrays += summary("gnn-info", tmp_path / f"{name}.store")["schema"]["arrays"]
    named = (SOURCE / "store" / "schema.h").read_text().partition("Names with a fixed meaning")[2]
    assert {array["name"] for array in arrays} == set(re.findall(r'#define GNN_\w+ +"(\w+)"', named))
    assert {array["dtype"] for array in arrays} == {"f32", "f16", "bf16", "u8", "i32", "u32", "i64"}
    assert any("compression" in array for array in arrays) and any(array["synthetic"] for array in arrays)
