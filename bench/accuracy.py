#!/usr/bin/env python3
"""Compares test accuracy with PyTorch Geometric's, under the settings of peers/pyg_accuracy.py."""

import statistics
import sys
from pathlib import Path

from harness import Harness, make_parser

SHARED = "--fanout -1,-1 --normalize --weight-decay 5e-4 --epochs 200 --batch-size 100000 --devices cpu"
SETTINGS = {
    "gcn": "--hidden 16 --dropout 0.5 --input-dropout 0.5 --lr 0.01",
    "sage": "--hidden 16 --dropout 0.5 --input-dropout 0.5 --lr 0.01",
    "gat": "--hidden 64 --heads 8 --dropout 0.6 --input-dropout 0.6 --attention-dropout 0.6 --lr 0.005",
}
N_SEEDS = 5
MAX_GAP = 0.015


def percent(scores: list[float]) -> str:
    return f"{100 * statistics.mean(scores):.1f} +- {100 * statistics.stdev(scores):.1f}"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders in OGB's layout, with a split named public")
    args = parser.parse_args()
    h = Harness(args)
    worst = 0.0
    for folder in args.sets:
        store = h.work / f"{folder.name}.store"
        h.ours("gnn-ingest", folder, store, "--undirected", "--split", "public", "--force")
        for model, settings in SETTINGS.items():
            flags = ["--out", h.work / "run", "--force", "--model", model, *SHARED.split(), *settings.split()]
            ours = [h.ours("gnn-train", store, *flags, "--seed", seed)["test"]["accuracy"] for seed in range(N_SEEDS)]
            theirs = h.peer("pyg", "pyg_accuracy.py", folder, model, "--seeds", N_SEEDS)["test_accuracy"]
            print(f"{folder.name:10} {model:5} gnnstream {percent(ours)}   PyG {percent(theirs)}", flush=True)
            worst = max(worst, abs(statistics.mean(ours) - statistics.mean(theirs)))
    if worst > MAX_GAP:
        sys.exit(f"the means differ by up to {100 * worst:.1f} points")


if __name__ == "__main__":
    main()
