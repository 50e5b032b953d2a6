"""Runs the built programs as a user would, and finds what some tests need."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GNN_BUILD", SOURCE / "build"))
DATA = Path(os.environ.get("GNN_DATA", SOURCE.parent / "shared" / "data"))
# The sanitizer's own memory is not ours to budget.
SANITIZED = re.search(r"GNN_SANITIZE\w*:BOOL=ON", (BUILD / "CMakeCache.txt").read_text())


def command(program, *args):
    return [str(BUILD / "bin" / program), *map(str, args)]


def run(program, *args, env=None, **options):
    merged = os.environ | (env or {})
    return subprocess.run(command(program, *args), capture_output=True, text=True, env=merged, timeout=900, **options)


def events(program, *args, **options):
    """The JSON lines of a run that must succeed."""
    result = run(program, *args, "--json", **options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def summary(program, *args, **options):
    last = events(program, *args, **options)[-1]
    assert last["event"] == "summary"
    return last


def failure(program, *args, status=1, **options):
    """The one error message of a run that must fail."""
    result = run(program, *args, **options)
    assert result.returncode == status, result.stderr
    errors = [line for line in result.stderr.splitlines() if not line.startswith(f"{program}: note: ")]
    assert len(errors) == 1, result.stderr
    return errors[0]


def data_set(name):
    """A real data set; these are not ours to ship."""
    if not (DATA / name).exists():
        pytest.skip(f"no {name} in {DATA}; set GNN_DATA")
    return DATA / name
