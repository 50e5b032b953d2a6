"""Records what scikit-learn makes of awkward predictions, for test_metrics.c.

Run it in an environment with scikit-learn: python tests/train/record_sklearn.py
"""

import json
from pathlib import Path

import numpy as np
import sklearn
from scipy.special import expit, softmax
from sklearn import metrics


def mean(values):
    return float(np.mean(values)) if len(values) else None


def known_columns(y, outputs):
    """scikit-learn has no missing values, so it sees each column without its own."""
    return [(a[~np.isnan(a)], b[~np.isnan(a)]) for a, b in zip(y.T, outputs.T, strict=True) if not np.isnan(a).all()]


def ranking(columns):
    varied = [(y, p) for y, p in columns if y.min() < y.max()]
    return {
        "auc": mean([metrics.roc_auc_score(*column) for column in varied]),
        "ap": mean([metrics.average_precision_score(*column) for column in varied]),
    }


def score_classes(y, logits):
    p, classes = softmax(logits, axis=1), range(logits.shape[1])
    score = {
        "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        "logloss": metrics.log_loss(y, p, labels=classes),
        "f1": metrics.f1_score(y, p.argmax(1), average="macro"),
    }
    if len(classes) == 2:
        return score | ranking([(y, p[:, 1])])
    score |= ranking([((y == k) * 1, p[:, k]) for k in classes])
    if len(set(y)) == len(classes):
        score["auc"] = metrics.roc_auc_score(y, p, multi_class="ovr")
    return score


def score_multilabel(y, logits):
    p, known = expit(logits), ~np.isnan(y)
    # A missing label becomes a true negative, which neither spoils a node's match nor changes an F1.
    truth, guess = (y == 1)[:, known.any(0)], (known & (p > 0.5))[:, known.any(0)]
    has_f1 = truth.any() or guess.any()
    return ranking(known_columns(y, p)) | {
        "accuracy": metrics.accuracy_score(truth, guess),
        "logloss": metrics.log_loss(y[known], p[known], labels=[0, 1]),
        "f1": metrics.f1_score(truth, guess, average="macro", zero_division=0) if has_f1 else None,
        "micro_f1": metrics.f1_score(truth, guess, average="micro") if has_f1 else None,
    }


def score_regression(y, outputs):
    columns = known_columns(y, outputs) if np.isnan(y).any() else [(y, outputs)]
    return {
        "rmse": mean([metrics.root_mean_squared_error(*column) for column in columns]),
        "mae": mean([metrics.mean_absolute_error(*column) for column in columns]),
        "r2": mean([metrics.r2_score(a, b) for a, b in columns if a.min() < a.max()]),
    }


SCORERS = {"classes": score_classes, "multilabel": score_multilabel, "regression": score_regression}


def listed(array):
    return [None if np.isnan(value) else value for value in np.ravel(array).tolist()]


def by_class(kind, y, logits):
    if kind == "regression":
        return None
    if kind == "classes":
        truth, guess = y, logits.argmax(1)
    else:
        truth, guess = y == 1, ~np.isnan(y) & (logits > 0)
    table = metrics.precision_recall_fscore_support(truth, guess, labels=range(logits.shape[1]), zero_division=np.nan)
    return [
        {"name": str(k), "support": int(table[3][k])}
        | dict(zip(["precision", "recall", "f1"], listed([part[k] for part in table[:3]]), strict=True))
        for k in np.argsort(-table[3], kind="stable")[:100]
    ]


def without(rng, y, share):
    """The first column stays whole, as every node needs a label."""
    return np.where((rng.random(y.shape) < share) & (np.arange(y.shape[1]) > 0), np.nan, y)


def class_cases(rng):
    y = (rng.random(300) < 0.2) * 1
    yield "two classes, heavy ties", y, rng.integers(-2, 3, (300, 2)) / 2 + np.eye(2)[y] / 2
    yield "two classes, few ties", y[:90], rng.integers(-(2**20), 2**20, (90, 2)) / 2**18
    yield "two classes, probabilities that round to 1 in a float", y[:60], rng.integers(0, 6, (60, 2)) + [0.0, 22.0]
    yield "one score for all", y[:40], np.zeros((40, 2))
    yield "one of two classes", np.ones(9, int), rng.integers(-2, 3, (9, 2)) / 2
    yield "one node", np.array([0]), np.array([[0.5, 0.25]])
    rows, picks = rng.integers(-200, 200, (12, 5)) / 64, rng.integers(0, 12, 150)
    yield "five classes, heavy ties", np.where(rng.random(150) < 0.5, picks % 5, rows[picks].argmax(1)), rows[picks]
    yield "absent classes", picks[:50] % 3, rows[picks[:50]] - [0, 0, 9, 0, 9]
    rows = rng.integers(-9, 9, (3, 103)) * 1.0
    yield "more classes than are listed", rng.integers(90, 103, 8), rows[rng.integers(0, 3, 8)]


def multilabel_cases(rng):
    y = (rng.random((80, 6)) < [0.5, 0.1, 0.8, 0, 1, 0]) * 1.0
    logits = rng.integers(-3, 3, y.shape) / 2 + y - [0, 0, 0, 0, 0, 4]
    yield "labels, heavy ties", y[:, :3], logits[:, :3]
    yield "labels with one value", y, logits
    yield "missing labels", without(rng, y, [0, 0.3, 1, 0.3, 0.3, 0.3]), logits
    yield "no positives", np.zeros((5, 2)), -np.ones((5, 2))
    yield "signed zeros", y[:20, :2], rng.choice([0.0, -0.0, 1.0, -1.0], (20, 2))


def regression_cases(rng):
    y = rng.integers(-64, 64, (50, 3)) / 8 * [1, 32, 0]
    outputs = y + rng.integers(-16, 16, y.shape) / 8
    yield "one target", y[:, :1], outputs[:, :1]
    yield "two targets", y[:, :2], outputs[:, :2]
    yield "missing and constant targets", without(rng, y, 0.3), outputs
    yield "a target that is never known", without(rng, y, [0, 1, 0]), outputs
    yield "a mean that dwarfs the deviation", y[:, :1] + 2**20, outputs[:, :1] + 2**20
    yield "one value", y[:1, :1], outputs[:1, :1]


def main():
    rng = np.random.default_rng(0)
    cases = [
        {"name": name, "kind": kind, "width": outputs.shape[1], "labels": listed(y), "outputs": listed(outputs)}
        | {"score": SCORERS[kind](y, outputs), "classes": by_class(kind, y, outputs)}
        for kind, make in zip(SCORERS, [class_cases, multilabel_cases, regression_cases], strict=True)
        for name, y, outputs in make(rng)
    ]
    recording = {"recorded_with": f"scikit-learn {sklearn.__version__}", "cases": cases}
    text = json.dumps(recording, separators=(",", ":"), allow_nan=False)
    Path(__file__).with_name("sklearn_values.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
