"""Small streams of events for the tests of temporal models."""

import numpy as np
from training import ingest

MODELS = ["tgn", "jodie", "apan", "tgat", "dysat"]
NARROW = ["--hidden", 8, "--time-dim", 4, "--state-time-dim", 4, "--fanout", 3, "--batch-size", 50]


def habits(n_events, n_nodes, seed=0, tick=3):
    """Sources return to a few partners, so there is something to learn. About `tick` events share each time."""
    rng = np.random.default_rng(seed)
    src = rng.integers(n_nodes, size=n_events)
    dst = (src % 7 + rng.integers(3, size=n_events) * 7) % n_nodes
    return np.column_stack([src, dst, 1_700_000_000 + np.sort(rng.integers(n_events // tick, size=n_events))])


def store_of(folder, events, *flags, edge_dims=0):
    folder.mkdir(exist_ok=True)
    np.savetxt(folder / "events.csv", events, "%d", ",", header="src,dst,time", comments="")
    if edge_dims:
        np.save(folder / "edge.npy", np.random.default_rng(1).random((len(events), edge_dims), np.float32))
        flags = [*flags, "--edge-features", folder / "edge.npy"]
    return ingest(folder / "events.csv", folder / "store", *flags)
