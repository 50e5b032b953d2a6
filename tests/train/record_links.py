"""Records what scikit-learn and SciPy make of scored links, for test_link_scores.c.

Run it in an environment with scikit-learn: python tests/train/record_links.py
"""

import json
from pathlib import Path

import numpy as np
import sklearn
from scipy.special import log_expit
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

# name, positives, negatives of each, batch size, distinct noises, a positive's lead, and the unit of both
CASES = [
    ("heavy ties", 500, 1, 64, 5, 1, 0.5),
    ("several negatives", 300, 7, 50, 41, 9, 0.125),
    ("one score for all", 20, 3, 6, 1, 0, 1.0),
    ("one link", 1, 1, 1, 9, 1, 1.0),
    ("huge logits", 40, 2, 7, 9, 2, 2.0**100),
    ("just under a million distinct scores", 300_000, 4, 100_000, 900_001, 100_000, 2.0**-18),
    ("millions of distinct scores", 600_000, 4, 500_000, 2**23, 2**21, 2.0**-20),
]


def logits_of(n, k, spread, lead, unit):
    """The test makes the same numbers, all exact in a float."""
    i = np.arange(n * (k + 1), dtype=np.uint64).reshape(n, k + 1)
    noise = ((i * i * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)).astype(np.int64) % spread
    return (noise - spread // 2 + lead * (np.arange(k + 1) == 0)) * unit


def ranking(logits):
    y = np.broadcast_to(np.arange(logits.shape[1]) == 0, logits.shape).ravel()
    return average_precision_score(y, logits.ravel()), roc_auc_score(y, logits.ravel())


def record(name, n, k, batch, spread, lead, unit):
    logits = logits_of(n, k, spread, lead, unit)
    ap, auc = ranking(logits)
    batch_ap, batch_auc = np.mean([ranking(logits[i : i + batch]) for i in range(0, n, batch)], axis=0)
    score = {"ap": ap, "auc": auc, "batch_ap": batch_ap, "batch_auc": batch_auc, "positives": n}
    score["mrr"] = np.mean(1 / rankdata(-logits, axis=1)[:, 0])
    score["logloss"] = -(log_expit(logits[:, 0]).mean() + log_expit(-logits[:, 1:]).mean()) / 2
    shape = [n, k, batch, spread, lead, unit]
    return {"name": name, "shape": shape, "distinct": len(np.unique(logits)), "score": score}


if __name__ == "__main__":
    recording = {"recorded_with": f"scikit-learn {sklearn.__version__}", "cases": [record(*case) for case in CASES]}
    Path(__file__).with_name("link_values.json").write_text(json.dumps(recording, separators=(",", ":")) + "\n")
