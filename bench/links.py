#!/usr/bin/env python3
"""Measures the test AUC of static link prediction, at the settings of PyG's pyg_link.py and with no flags."""

import statistics
from pathlib import Path

from harness import Harness, make_parser

PEER_FLAGS = ["--hidden", "64", "--dropout", "0", "--lr", "0.01", "--epochs", "20", "--fanout", "-1,-1"]
PEER_BATCHES = 10


def describe(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "data", type=Path, help="a graph in OGB's layout, or an edge list, whose nodes then get embeddings"
    )
    parser.add_argument("--seeds", type=int, default=3, help="each has its own split")
    parser.add_argument("--peer", action="store_true", help="run PyG too")
    args = parser.parse_args()
    h = Harness(args)
    store = h.work / f"{args.data.name}.links.store"
    results: dict[str, list[float]] = {}
    for seed in range(args.seeds):
        split = ["--undirected", "--holdout", "0.85,0.05,0.10", "--seed", seed]
        n_pairs = h.ours("gnn-ingest", args.data, store, "--force", *split)["edges"] // 2
        alike = [*PEER_FLAGS, "--batch-size", str(-(-n_pairs // PEER_BATCHES))]
        if args.data.is_file():
            alike += ["--embedding-dim", "64", "--embedding-optimizer", "adam"]
        ways = {"PyG's settings, targets kept": [*alike, "--keep-targets"], "PyG's settings": alike, "no flags": []}
        for name, flags in ways.items():
            last = h.ours("gnn-train", store, "--out", h.work / "run", "--force", "--seed", seed, *flags)
            results.setdefault(name, []).append(last["test"]["auc"])
    print(f"Protocol: {last['test']['protocol']}")
    for name, values in results.items():
        print(f"{name:30} AUC {describe(values)}")
    for name, flags in {"PyG, targets kept": [], "PyG": ["--remove-targets"]}.items() if args.peer else ():
        peer = h.peer("pyg", "pyg_link.py", args.data.resolve(), "--seeds", args.seeds, *flags)
        print(f"{name:30} AUC {describe(peer['test_auc']['each'])}")


if __name__ == "__main__":
    main()
