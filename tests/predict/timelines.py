"""What the tests of gnn-predict on temporal runs share."""

import numpy as np
from predicting import predict_array
from programs import SOURCE, summary

MODELS = ["tgn", "jodie", "apan", "tgat", "dysat"]
CONFIGS = ["TGN", "APAN"]  # TGL's updater encodes the query's time, and its APAN has the shipped sizes
START, BATCH = 1_700_000_000, 10
NARROW = ["--hidden", 8, "--time-dim", 4, "--state-time-dim", 4]


def stream(n_events, n_nodes, tick=3, seed=0):
    """Rows of src, dst, time and a feature. About `tick` of them share each time."""
    rng = np.random.default_rng(seed)
    times = START + np.sort(rng.integers(n_events // tick, size=n_events))
    return np.column_stack([rng.integers(n_nodes, size=(n_events, 2)), times, rng.integers(-3, 4, size=n_events)])


def table(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows]), encoding="utf-8")
    return path


def store_of(path, events, *flags):
    source = table(path.with_suffix(".csv"), "src,dst,time,mark", events)
    summary("gnn-ingest", source, path, "--columns", "src,dst,time,feature", "--undirected", "--force", *flags)
    return path


def learn(store, run, model, *flags):
    """Returns the trainer's summary."""
    line = ["gnn-train", store, "--out", run, "--devices", "cpu", "--batch-size", BATCH, "--max-steps", 4, "--force"]
    if model in CONFIGS:
        return summary(*line, "--config", SOURCE / "tests" / "train" / "tgl" / f"{model}.yml", *flags)
    layers = {"tgat": ["--fanout", "12,2"], "dysat": ["--fanout", "3,2", "--duration", 8]}.get(model, ["--fanout", 3])
    return summary(*line, "--model", model, *NARROW, *layers, "--lr", 0.01, *flags)


def logits(run, pairs, *flags, **options):
    path = table(run.parent / "pairs.csv", "src,dst,time", pairs)
    return predict_array(run, "--pairs", path, "--logits", *flags, **options)[:, 0]


def embeddings(run, nodes, *flags, **options):
    return predict_array(
        run, "--nodes", table(run.parent / "nodes.csv", "id,time", nodes), "--embeddings", *flags, **options
    )
