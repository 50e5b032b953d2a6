"""The small graphs that the layouts' fixtures hold. RandomState draws the same in every version of NumPy."""

import numpy as np

SPLITS = ("train", "valid", "test")
COUNTS = {"paper": 12, "author": 7, "institution": 3}
RELATIONS = [("paper", "cites", "paper"), ("author", "writes", "paper"), ("author", "affiliated_with", "institution")]
N = COUNTS["paper"]
rng = np.random.RandomState(0)


def values(*shape):
    """Exact in float16."""
    return (rng.randint(-400, 400, shape) / 8).astype(np.float32)


def pairs(n, n_src=N, n_dst=N):
    """The last node of each type is isolated, so only a declared count finds it."""
    return np.stack([rng.randint(n_src - 1, size=n), rng.randint(n_dst - 1, size=n)], 1)


TYPED_EDGES = {(src, name, dst): pairs(20, COUNTS[src], COUNTS[dst]) for src, name, dst in RELATIONS}
EDGES = TYPED_EDGES[RELATIONS[0]]
FEATURES, AUTHOR_FEATURES, EDGE_FEATURES = values(N, 3), values(COUNTS["author"], 2), values(len(EDGES), 2)
NODES = dict(zip(SPLITS, np.split(rng.permutation(N)[:9], [4, 6]), strict=True))
LABELS = np.full(N, -1)
LABELS[np.concatenate(list(NODES.values()))] = np.arange(9) % 3
FLOAT_LABELS = np.where(LABELS < 0, np.nan, LABELS).astype(np.float32)
HELD_OUT = {"valid": pairs(3), "test": pairs(4)}
SHARED_NEGATIVES = {"valid": pairs(5), "test": pairs(6)}
OWN_NEGATIVES = {name: rng.randint(N, size=(len(edges), 5)) for name, edges in HELD_OUT.items()}
TIMES = np.sort(rng.randint(1_700_000_000, 1_700_000_050, len(EDGES)))
ROLLS = np.repeat([0, 1, 2], [11, 4, 5])


def mask(nodes):
    return np.isin(np.arange(N), nodes)
