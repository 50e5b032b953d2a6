"""The graph and the models that record_typed_pyg.py gives to PyG, and test_typed_maths.py to gnn-train."""

import zlib
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("typed_pyg_values.json")
COUNTS = {"author": 7, "paper": 10, "venue": 3, "tag": 4}
WIDTHS = {"author": 5, "paper": 4, "venue": 4, "tag": 3}
# All one-way. It has a hub, a loop, a repeated edge and an empty relation. Nothing reaches paper 9, or any tag.
EDGES = {
    ("author", "writes", "paper"): [(0, 0), (1, 0), (2, 1), (2, 2), (3, 2), (3, 2), (4, 5), (5, 7), (6, 8), (1, 3)],
    ("paper", "cites", "paper"): [*((u, 0) for u in range(1, 10)), (3, 3), (4, 3), (0, 1), (8, 5), (6, 7), (9, 6)],
    ("venue", "hosts", "paper"): [(0, 0), (0, 1), (1, 2), (1, 4), (2, 4), (2, 7)],
    ("tag", "marks", "paper"): [(0, 2), (1, 2), (2, 3), (3, 6)],
    ("paper", "thanks", "author"): [(0, 1), (5, 1), (9, 2), (2, 4), (7, 6), (8, 6)],
    ("venue", "bans", "author"): [],
    ("author", "chairs", "venue"): [(6, 0), (5, 0), (0, 2)],
}
N_CLASSES = 3
LABELS = np.arange(COUNTS["paper"]) % N_CLASSES
SEEDS = [0, 2, 3, 5, 7, 9]

DEFAULTS = {
    "rsage": {"activation": "relu", "input-layer": "off", "norm": "none", "head": "none"},
    "rgat": {"activation": "elu", "input-layer": "off", "norm": "batch", "head": "mlp", "share-weights": "on"},
    "hgt": {"activation": "relu", "input-layer": "on", "norm": "layer", "head": "linear"},
}
SMALL = {"hidden": 6, "fanout": "-1,-1"}
HEADED = SMALL | {"heads": 2}
WIDE = HEADED | {"hidden": 64}  # R-GAT then sums before it projects.
APART = {"share-weights": "off", "input-layer": "on", "norm": "none", "head": "linear", "activation": "relu"}
FRAMED = {"input-layer": "on", "norm": "batch", "head": "mlp"}
HEADLESS = {"head": "none", "norm": "layer", "residual": True, "hidden": 4}
CASES = {
    "rsage": SMALL | {"model": "rsage"},
    "rsage_deep_framed": SMALL | {"model": "rsage", "fanout": "-1,-1,-1"} | FRAMED,
    "rgat": HEADED | {"model": "rgat"},
    "rgat_wide": WIDE | {"model": "rgat"},
    "rgat_apart": HEADED | {"model": "rgat"} | APART,
    "rgat_wide_apart": WIDE | {"model": "rgat"} | APART,
    "rgat_headless": HEADED | {"model": "rgat"} | HEADLESS,
    "rgat_one_layer": WIDE | {"model": "rgat", "fanout": "-1"},  # Batch norm then meets no node on two ranks.
    "hgt": HEADED | {"model": "hgt"},
    "hgt_bare": HEADED
    | {"model": "hgt", "hidden": 4, "fanout": "-1,-1,-1", "input-layer": "off", "norm": "none", "head": "none"},
}
MAX_RECORDED = 24


def noise(name, shape):
    """Sixty-fourths below 1, the same in any NumPy."""
    return np.random.RandomState(zlib.crc32(name.encode())).randint(-63, 64, shape) / 64


def features(kind):
    return noise(kind, (COUNTS[kind], WIDTHS[kind]))


def start_value(name, shape):
    if name.endswith("running_var"):
        return 1 + noise(name, shape) / 2
    return noise(name, shape) / (4 if shape[-1] > 8 else 1)


def digest(name, values):
    """A small tensor's values, or a larger one's random projections, in which every value counts."""
    flat = np.ravel(values)
    if len(flat) <= MAX_RECORDED:
        return flat
    return np.where(noise(name, (MAX_RECORDED // 2, len(flat))) < 0, -1, 1) @ flat / np.sqrt(len(flat))
