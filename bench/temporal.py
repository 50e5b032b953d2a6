#!/usr/bin/env python3
"""Measures the temporal models: speed beside PyTorch Geometric's TGN, accuracy, and speed under a memory cap."""

import statistics
import sys
from pathlib import Path

from harness import Harness, Report, machine, make_parser
from out_of_core import cold

MODELS = ["tgn", "jodie", "apan", "tgat", "dysat"]
BATCH_SIZE = 200  # the peer's
CAP_MIB = 1024


def ingest(h: Harness, events: Path, *flags: object) -> Path:
    store = h.work / f"{events.stem}.store"
    columns = ["--columns", "src,dst,time"] if events.suffix == ".txt" else []
    h.ours("gnn-ingest", events, store, "--force", *columns, *flags)
    return store


def training(h: Harness, store: Path, *flags: object) -> list[object]:
    return [store, "--out", h.work / "run", "--force", "--devices", "cpu", *flags]


def race(h: Harness, events: Path, rounds: int) -> None:
    """The peer sees both directions of an event, so we do too."""
    ours = training(h, ingest(h, events, "--undirected"), "--model", "tgn", "--batch-size", BATCH_SIZE, "--epochs", 3)
    seconds: dict[str, list[float]] = {"gnnstream": [], "pyg": []}
    for _ in range(rounds):
        last = h.ours("gnn-train", *ours)
        peer = h.peer("pyg", "pyg_tgn.py", events, "--epochs", 3, "--batch-size", BATCH_SIZE)
        seconds["gnnstream"].append(last["train_seconds"] / 3)
        seconds["pyg"].append(peer["median_train_s_per_epoch"])
    print(f"Test AP after 3 epochs, as a mean over batches: {last['test']['batch_ap']:.3f}; PyG {peer['test_ap']:.3f}")
    for name, values in seconds.items():
        print(f"  {name:10} {statistics.median(values):.3f} s an epoch ({min(values):.3f} to {max(values):.3f})")
    print(f"  {statistics.median(seconds['pyg']) / statistics.median(seconds['gnnstream']):.1f} times as fast")


def score(h: Harness, store: Path, model: str, n_seeds: int, epochs: int | None) -> None:
    flags = training(h, store, "--model", model, *(["--epochs", epochs] if epochs else []))
    runs = [h.ours("gnn-train", *flags, "--seed", seed) for seed in range(n_seeds)]
    values = [r["test"]["ap"] for r in runs]
    valid = statistics.mean(r["valid"]["ap"] for r in runs)
    print(
        f"{model:6} AP {statistics.mean(values):.3f} ({min(values):.3f} to {max(values):.3f}), EdgeBank"
        f" {runs[0]['test']['edgebank']['ap']:.3f}, validation {valid:.3f}",
        flush=True,
    )


def under_cap(h: Harness, store: Path, *flags: object) -> None:
    """One epoch of each; the uncapped run has everything in memory before its clock starts."""
    flags = ("--model", "tgn", "--batch-size", 600, "--epochs", 1, "--no-eval", *flags)
    free = h.ours("gnn-train", *training(h, store, *flags))
    command = h.our_command("gnn-train", *training(h, store, *flags, "--memory", f"{CAP_MIB}M"))
    capped = cold(command, store, CAP_MIB)[-1]
    reports: dict[str, Report] = {"uncapped": free, f"{CAP_MIB} MiB": capped}
    for name, r in reports.items():
        print(
            f"{name:9} {r['seeds_per_s']:,.0f} events/s, waiting {r['stage_seconds']['wait'] / r['train_seconds']:.1%},"
            f" feature hits {r['hit_rate']['host']:.1%}, peak RSS {r['peak_rss_bytes'] >> 20} MiB, {r['weights_hash']}"
        )
    print(f"Capped speed is {capped['seeds_per_s'] / free['seeds_per_s']:.2f} of uncapped")
    if capped["weights_hash"] != free["weights_hash"]:
        sys.exit("the weights differ")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("what", choices=["speed", "accuracy", "capped"])
    parser.add_argument("path", type=Path, help="a file of events; for capped, a store")
    parser.add_argument("--rounds", type=int, default=3, help="or seeds")
    parser.add_argument("--epochs", type=int, help="for accuracy; by default until validation stops improving")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    args, flags = parser.parse_known_args()  # The rest go to gnn-ingest for accuracy, and to gnn-train for capped.
    h = Harness(args)
    print(machine(), flush=True)
    if args.what == "speed":
        race(h, args.path.resolve(), args.rounds)
    elif args.what == "capped":
        under_cap(h, args.path, *flags)
    else:
        store = ingest(h, args.path, *flags)
        for model in args.models:
            score(h, store, model, args.rounds, args.epochs)


if __name__ == "__main__":
    main()
