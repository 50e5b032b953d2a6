"""What the tests of installed copies share."""

import json
import os
import subprocess

import numpy as np
from programs import DATA

# Nothing may lead an installed copy back to the checkout.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("GNN_", "PYTHON", "LD_"))}


def output(*command, **env):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd="/", env=CLEAN | env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def events(*command, **env):
    return [json.loads(line) for line in output(*command, **env).splitlines()]


def source_in(folder):
    """Cora if it is at hand, or else a graph as easy. Either trains to an accuracy above 0.7."""
    if (DATA / "cora").exists():
        return (DATA / "cora").resolve()
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=2708)
    features = (np.eye(4)[labels] + rng.normal(size=(2708, 4)) / 4).astype("f4")
    np.savez(folder / "graph.npz", edges=rng.integers(2708, size=(5000, 2)), features=features, labels=labels)
    return folder / "graph.npz"
