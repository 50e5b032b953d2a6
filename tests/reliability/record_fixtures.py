"""Adds the archive of stores and runs for the present format and run version, with what the programs make of them.

    PYTHONPATH=tests:tests/train python3 tests/reliability/record_fixtures.py

An archive stands for the files that users already have, so it is never recorded again.
"""

import json
import shutil
import tarfile
from pathlib import Path

from programs import summary
from samples import RUNS, STORES, make_all, predicting, read_prediction, resuming

# A run records its store's full path, so the folder has a name that tells nothing of the machine.
FOLDER = Path("/tmp/gnnstream-fixtures")


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def record(made, used):
    expected = {"stores": {}, "runs": {}}
    for name in STORES:
        info = summary("gnn-info", f"{name}.store", cwd=used)
        expected["stores"][name] = {key: info[key] for key in ("nodes", "edges", "fingerprint")}
    for name in RUNS:
        summary("gnn-predict", *predicting(name), cwd=used)
        last = summary("gnn-train", *resuming(name), cwd=used)
        expected["runs"][name] = {"predict": predicting(name), "prediction": read_prediction(used)}
        expected["runs"][name] |= {"resume": resuming(name), "steps": last["steps"], "loss": last["loss"]}
    (made / "expected.json").write_text(json.dumps(expected))
    path = Path(__file__).with_name(f"format-{info['format_version']}-run-{last['run_version']}.tar.xz")
    with tarfile.open(path, "x:xz") as archive:
        for member in sorted(made.iterdir()):
            if member.suffix != ".input":
                archive.add(member, member.name, filter=anonymous)


if __name__ == "__main__":
    FOLDER.mkdir()
    try:
        make_all(FOLDER)
        record(FOLDER, shutil.copytree(FOLDER, FOLDER / "copy.input"))
    finally:
        shutil.rmtree(FOLDER)
