#!/usr/bin/env python3
"""Times gnn-train and the same GraphSAGE in plain PyTorch on one GPU. This Python needs only torch and numpy."""

import argparse
import math
import sys
from pathlib import Path

from harness import Harness, Report, json_lines, make_parser

PRESETS = ("small", "medium", "large")
# Both sides take these flags.
WORK = {"fanout": "15,10,5", "batch-size": 1024, "hidden": 256, "dropout": 0.5, "lr": 0.003, "weight-decay": 0.0}
# The two draw different weights, samples and dropout, so their losses agree only roughly.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.15, 0.03


class ThisPython(Harness):
    """A GPU host may be unable to install anything."""

    def python(self, peer: str) -> Path:
        return Path(sys.executable)


def parse_arguments() -> argparse.Namespace:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--graph", default="medium", help=f"{', '.join(PRESETS)}, or a folder like those of make_graph.py")
    add("--device", default="cuda:0", help="cuda:N or cpu")
    add("--precision", choices=["fp32", "tf32", "bf16"], default="fp32", help="of matrix products on a GPU")
    add("--epochs", type=int, default=5, help="timed, after one that warms up")
    for name, default in WORK.items():
        add(f"--{name}", dest=name, type=type(default), default=default, help=f"default {default}")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    if args.graph not in PRESETS and not Path(args.graph).is_dir():
        parser.error(f"--graph: {args.graph} is neither a preset nor a folder")
    return args


def outcome(events: list[Report], n_seeds: int) -> tuple[float, float]:
    """Seeds/s after the first epoch, which is NaN on the simulator, and the last epoch's mean loss."""
    timed = [event for event in events if event["event"] == "epoch"][1:]
    seconds = sum(epoch["train_seconds"] or math.nan for epoch in timed)
    return n_seeds * len(timed) / seconds, timed[-1]["loss"]


def main() -> None:
    args = parse_arguments()
    h = ThisPython(args)
    graph = h.graph(args.graph) if args.graph in PRESETS else Path(args.graph).resolve()
    store = h.work / f"{graph.name}.store"
    h.ours("gnn-ingest", graph, store, "--undirected", "--force")

    flags = [word for name in (*WORK, "precision") for word in (f"--{name}", vars(args)[name])]
    flags += ["--epochs", args.epochs + 1]
    run = ["--out", h.work / "run", "--force", "--model", "sage", "--no-eval", "--devices", args.device]
    ours = json_lines(h.our_command("gnn-train", store, *run, *flags))
    theirs = json_lines(h.peer_command("torch", "torch_sage.py", graph, "--device", args.device, *flags))
    start = ours[0]
    if start["edges"] != theirs[0]["edges"]:
        sys.exit(f"the graphs differ: gnnstream has {start['edges']} edges and PyTorch {theirs[0]['edges']}")

    (our_speed, our_loss), (their_speed, their_loss) = (outcome(run, start["train_nodes"]) for run in (ours, theirs))
    print(f"{graph.name} on {start['device']}, {args.precision}, PyTorch {theirs[0]['torch']}")
    print(f"Seeds/s over {args.epochs} epochs after the first, and the last one's mean loss:")
    print(f"  gnnstream {our_speed:12,.0f} seeds/s  loss {our_loss:.4f}")
    print(f"  PyTorch   {their_speed:12,.0f} seeds/s  loss {their_loss:.4f}")
    if not math.isclose(our_loss, their_loss, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE):
        sys.exit("the losses disagree: a wrong answer's speed is not worth comparing")
    print(f"gnnstream is {our_speed / their_speed:.2f} times as fast as PyTorch")


if __name__ == "__main__":
    main()
