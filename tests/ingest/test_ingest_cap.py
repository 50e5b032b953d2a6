"""A build under a real memory cap, which counts the page cache."""

import json
import subprocess
import sys

import numpy as np
import pytest
from graphs import least_memory, write_npy
from programs import SANITIZED, SOURCE, command, summary


def capped(mib, *words):
    args = sys.executable, SOURCE / "bench" / "capped.py", "--mib", str(mib), "--", *words
    return subprocess.run(args, capture_output=True, text=True, timeout=900)


@pytest.fixture(params=["generate", "ingest"])
def build(request, tmp_path):
    """A command whose features alone exceed its least budget."""
    if SANITIZED:
        pytest.skip("the sanitizer's own memory would pass the cap")
    if capped(64, "true").returncode:
        pytest.skip("not allowed to create a memory cgroup")
    store, n_nodes, n_dims = tmp_path / "store", 50_000, 1024
    if request.param == "generate":
        return "gnn-bench", "generate", "--store", store, "--force", "--nodes", n_nodes, "--dims", n_dims
    source = write_npy(tmp_path / "in", {"edges": np.random.default_rng(0).integers(n_nodes, size=(200_000, 2))})
    return "gnn-ingest", source, store, "--force", "--random-features", n_dims


def test_a_budget_above_the_cap_is_lowered_to_it(build):
    mib = int(least_memory(*build).removesuffix("M"))
    result = capped(mib, *command(*build, "--memory", "8G", "--json"))
    assert result.returncode == 0, result.stderr
    assert result.stderr.count(f"keeping to its limit of {mib} MiB") == 1
    assert json.loads(result.stdout.splitlines()[-1])["fingerprint"] == summary(*build)["fingerprint"]
