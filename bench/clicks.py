#!/usr/bin/env python3
"""Wide & Deep: its scores, its speed beside PyTorch, and its speed with a table far beyond a memory cap."""

import argparse
import shutil
import statistics
from pathlib import Path

from harness import Harness, Report, json_lines, machine, make_parser
from out_of_core import cold

# The settings of peers/torch_embedding.py.
PEER_FLAGS = "--embedding-dim 16 --hidden 256 --dropout 0.5 --optimizer adagrad --lr 0.01 --embedding-l2 1e-5"


def describe(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"


def ingest(h: Harness, data: Path) -> Path:
    store = h.work / "criteo.store"
    h.ours("gnn-ingest", data, store, "--format", "criteo", "--force")
    return store


def train_command(h: Harness, store: Path, *flags: object) -> list[str]:
    return h.our_command("gnn-train", store, "--out", h.work / "clicks.run", "--force", "--devices", "cpu", *flags)


def like_peer(batch_size: int) -> list[object]:
    return [*PEER_FLAGS.split(), "--epochs", 5, "--batch-size", batch_size]


def run_peer(h: Harness, args: argparse.Namespace, batch_size: int) -> Report:
    flags = ["--batch-size", batch_size, "--seeds", args.seeds]
    return h.peer("pyg", "torch_embedding.py", "wide-deep", args.data.resolve(), *flags)


def accuracy(h: Harness, args: argparse.Namespace) -> None:
    store = ingest(h, args.data)
    for name, flags in {"PyTorch's settings": like_peer(128), "no flags": []}.items():
        tests = [json_lines(train_command(h, store, *flags, "--seed", s))[-1]["test"] for s in range(args.seeds)]
        auc, loss = (describe([test[key] for test in tests]) for key in ("auc", "logloss"))
        print(f"{name:20} AUC {auc}, log-loss {loss}", flush=True)
    if args.peer:
        peer = run_peer(h, args, 128)
        auc, loss = (describe(peer[key]["each"]) for key in ("test_auc", "test_log_loss"))
        print(f"{'PyTorch':20} AUC {auc}, log-loss {loss}")


def speed(h: Harness, args: argparse.Namespace) -> None:
    store = ingest(h, args.data)
    print(f"Examples/s, the median of {args.seeds} runs; {machine()}")
    for batch_size in (128, 1024):
        command = train_command(h, store, *like_peer(batch_size))
        ours = statistics.median(json_lines(command)[-1]["seeds_per_s"] for _ in range(args.seeds))
        peer = statistics.median(run_peer(h, args, batch_size)["train_examples_per_s"]["each"])
        print(f"batch {batch_size:4}: gnnstream {ours:,.0f}, PyTorch {peer:,.0f}, {ours / peer:.1f}x", flush=True)


def report(name: str, events: list[Report]) -> Report:
    table, r = events[0]["plan"]["embeddings"], events[-1]
    print(
        f"{name}: {table['rows']:,} rows in {table['bytes'] >> 20:,} MiB, {table['cache_bytes'] / table['bytes']:.0%}"
        f" cached; {r['seeds_per_s']:,.0f} examples/s, waiting {r['stage_seconds']['wait'] / r['train_seconds']:.0%};"
        f" read {r['disk_read_bytes'] >> 20:,} MiB, peak RSS {r['peak_rss_bytes'] >> 20:,} MiB,"
        f" {r['wall_seconds']:.0f} s in all; weights {r['weights_hash']}",
        flush=True,
    )
    return r


def capped(h: Harness, args: argparse.Namespace) -> None:
    store, run = h.work / f"clicks-{args.examples}.store", h.work / "clicks.run"
    if not store.exists():
        h.ours("gnn-bench", "generate", "--preset", "clicks", "--rows", args.examples, "--store", store)
    command = train_command(h, store, "--epochs", 1, "--batch-size", args.batch_size, "--no-eval")
    print(f"One epoch, batch {args.batch_size}; {machine()}")
    free = report("uncapped", json_lines(command))
    shutil.rmtree(run)
    events = cold([*command, "--memory", f"{args.cap_mib}M"], store, args.cap_mib)
    held = report(f"under {args.cap_mib} MiB", events)
    shutil.rmtree(run)
    times = events[0]["plan"]["embeddings"]["bytes"] / (args.cap_mib << 20)
    print(f"A table of {times:.1f} times the cap keeps {held['seeds_per_s'] / free['seeds_per_s']:.0%} of the speed")
    if held["weights_hash"] != free["weights_hash"]:
        raise SystemExit("the two runs have different weights")


def main() -> None:
    modes = {"accuracy": accuracy, "speed": speed, "capped": capped}
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("mode", choices=modes)
    add("data", type=Path, nargs="?", help="accuracy, speed: rows in the format of Criteo's train.txt")
    add("--seeds", type=int, default=5, help="accuracy, speed: runs of each setting")
    add("--peer", action="store_true", help="accuracy: run PyTorch too")
    add("--examples", type=int, default=6_000_000, help="capped: in the generated store")
    add("--batch-size", type=int, default=1024, help="capped")
    add("--cap-mib", type=int, default=1024, help="capped: for training")
    args = parser.parse_args()
    if args.mode != "capped" and not args.data:
        parser.error(f"{args.mode} needs a file of rows")
    modes[args.mode](Harness(args), args)


if __name__ == "__main__":
    main()
