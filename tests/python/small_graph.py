"""A small graph, and texts that a CSV reader could mistake."""

from types import SimpleNamespace

import numpy as np

N, E = 60, 300
TEXTS = [
    "a,b",
    'say "hi"',
    "two\nlines",
    "#tag",
    "NA",
    "007",
    "7",
    " padded ",
    "é;ü\t|",
    "%x",
    "cr\r\nlf",
    "src",
    "1e3",
]


def graph():
    """The last five nodes are isolated. 7.038531e-26 is a float32 whose shortest digits do not survive a double."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(N, 5)) * 10.0 ** rng.integers(-20, 20, size=(N, 5))).astype("f4")
    x[0, 0] = np.array(0x15AE43FD, "u4").view("f4")
    part = np.arange(N) % 3
    return SimpleNamespace(
        edges=rng.integers(N - 5, size=(2, E)),
        x=x,
        y=rng.integers(4, size=N),
        masks=dict(train=part == 0, valid=part == 1, test=part == 2),
        attr=rng.normal(size=(E, 3)).astype("f4"),
        weight=rng.random(E).astype("f4"),
        time=rng.integers(10**9, size=E),
    )
