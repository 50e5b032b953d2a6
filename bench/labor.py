#!/usr/bin/env python3
"""Compares LABOR with uniform sampling on a generated graph: rows, reads, speed and accuracy."""

import statistics
from pathlib import Path

from compare import MODEL, SAMPLING
from harness import Harness, machine, make_parser

WINDOW = 8
HEADINGS = ["Sampling", "Rows a batch", f"Rows in {WINDOW} batches", "Seeds/s in memory"]
HEADINGS += ["Read a step", "Seeds/s from disk", "Test accuracy"]


def measure(h: Harness, store: Path, method: list[str], memory: str, seeds: int) -> list[str]:
    """One epoch for each seed in memory, and one under the budget, whose reads include filling the caches."""
    rows = h.ours("gnn-bench", "sample", store, *SAMPLING, *method, "--batches", WINDOW, "--distinct")
    train = [store, "--out", h.work / "run", "--force", "--devices", "cpu", "--epochs", 1, *SAMPLING, *MODEL, *method]
    runs = [h.ours("gnn-train", *train, "--seed", seed) for seed in range(seeds)]
    tight = h.ours("gnn-train", *train, "--memory", memory, "--no-eval")
    accuracies = [100 * r["test"]["accuracy"] for r in runs]
    return [
        f"{rows['mean_nodes']:,.0f}",
        f"{rows['distinct_nodes']:,}",
        f"{statistics.median(r['seeds_per_s'] for r in runs):,.0f}",
        f"{tight['disk_read_bytes'] / tight['steps'] / 2**20:.0f} MiB",
        f"{tight['seeds_per_s']:,.0f}",
        f"{statistics.mean(accuracies):.1f}" + (f" ± {statistics.stdev(accuracies):.1f}" if seeds > 1 else ""),
    ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--nodes", type=int, default=3_000_000, help="of a graph in the proportions of `large`")
    parser.add_argument("--classes", type=int, default=16, help="few enough to learn in one epoch")
    parser.add_argument("--memory", default="1G", help="the budget of the runs from disk")
    parser.add_argument("--labor-batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    h = Harness(args)
    store = h.work / "labor.store"
    shape = ["--preset", "large", "--nodes", args.nodes, "--classes", args.classes]
    graph = h.ours("gnn-bench", "generate", "--store", store, "--force", *shape)
    print(f"{graph['nodes']:,} nodes, {graph['edges']:,} edges, --memory {args.memory}; {machine()}")
    methods = {"Uniform": ["--sampling", "uniform"]}
    methods |= {f"LABOR, K = {k}": ["--sampling", "labor", "--labor-batches", str(k)] for k in args.labor_batches}
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for name, method in methods.items():
        print("|", " | ".join([name, *measure(h, store, method, args.memory, args.seeds)]), "|", flush=True)


if __name__ == "__main__":
    main()
