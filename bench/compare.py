#!/usr/bin/env python3
"""Times gnnstream, DGL and PyTorch Geometric in turn on one graph in memory, and prints the ratios."""

import statistics
import sys
from collections.abc import Callable
from functools import partial

from harness import Harness, Report, machine, make_parser

# The work that peers/sage_common.py gives the peers.
SAMPLING = ["--fanout", "15,10,5", "--batch-size", "1024"]
MODEL = ["--model", "sage", "--hidden", "256", "--dropout", "0.5", "--lr", "0.003", "--weight-decay", "0"]
# Each peer's fastest settings.
TUNING = {"dgl": ["--loader", "classic", "--fused"], "pyg": ["--byte-dropout"]}
MIN_ACCURACY = 0.5  # after one epoch; features alone give about 0.25


def race(title: str, runners: dict[str, Callable[[], Report]], rounds: int) -> None:
    """Takes turns, so that a change in the machine's speed meets everyone alike."""
    speeds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            speeds[name].append(run()["seeds_per_s"])
    medians = {name: statistics.median(values) for name, values in speeds.items()}
    print(f"\n{title}: seeds/s, median (range) of {rounds}")
    for name, values in speeds.items():
        print(f"  {name:10} {medians[name]:9,.0f} ({min(values):,.0f} to {max(values):,.0f})")
    best = max(medians.keys() - {"gnnstream"}, key=lambda peer: medians[peer])
    print(
        f"  gnnstream is {medians['gnnstream'] / medians[best]:.2f} times as fast as {best}, the faster peer",
        flush=True,
    )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--graph", choices=["small", "medium", "large"], default="medium")
    parser.add_argument("--batches", type=int, default=40, help="timed in each training run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    h = Harness(args)
    graph, store = h.graph(args.graph), h.work / f"{args.graph}.store"
    for peer in TUNING:
        h.prepare(peer, graph)
    h.ours("gnn-ingest", graph, store, "--undirected", "--force")

    train = partial(
        h.ours, "gnn-train", store, "--out", h.work / "run", "--force", "--devices", "cpu", *SAMPLING, *MODEL
    )
    accuracy = train("--epochs", 1)["test"]["accuracy"]
    print(f"{args.graph}, in memory; {machine()}\ngnnstream's test accuracy after one epoch: {accuracy:.3f}")
    if accuracy < MIN_ACCURACY:
        sys.exit("that is too low: a wrong answer's speed is not worth measuring")

    def peers(*flags: object) -> dict[str, Callable[[], Report]]:
        return {peer: partial(h.peer, peer, f"{peer}_sage.py", graph, *TUNING[peer], *flags) for peer in TUNING}

    ours = partial(train, "--no-eval", "--max-steps", args.batches)
    race("Training", {"gnnstream": ours, **peers("--batches", args.batches)}, args.rounds)
    ours = partial(h.ours, "gnn-bench", "sample", store, *SAMPLING, "--batches", 10 * args.batches)
    race("Sampling alone", {"gnnstream": ours, **peers("--sample-only", "--batches", 2 * args.batches)}, args.rounds)


if __name__ == "__main__":
    main()
