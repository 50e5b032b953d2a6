#!/usr/bin/env python3
"""Learned embeddings: a GCN's accuracy without features, or training with a table beyond a memory cap."""

import argparse
import shutil
import statistics
from pathlib import Path

from compare import MODEL, SAMPLING
from harness import Harness, machine, make_parser
from out_of_core import cold

# The settings of peers/torch_embedding.py.
PEER_FLAGS = "--embedding-dim 128 --hidden 64 --fanout -1,-1 --lr 0.01 --weight-decay 0 --epochs 200"
WAYS = {
    "Adam": f"{PEER_FLAGS} --embedding-optimizer adam",
    "Adagrad": f"{PEER_FLAGS} --optimizer adagrad --embedding-optimizer adagrad",
    "defaults": "",
}


def accuracy(h: Harness, args: argparse.Namespace) -> None:
    store = h.work / f"{args.data.name}.store"
    h.ours("gnn-ingest", args.data, store, "--undirected", "--force")
    train = [store, "--out", h.work / "run", "--force", "--model", "gcn", "--no-features"]
    for name, flags in WAYS.items():
        runs = [h.ours("gnn-train", *train, *flags.split(), "--seed", seed) for seed in range(args.seeds)]
        scores = [100 * r["test"]["accuracy"] for r in runs]
        print(f"{name:10} {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}")


def capped(h: Harness, args: argparse.Namespace) -> None:
    store, run = h.work / "large.generated.store", h.work / "run"
    if not store.exists():
        h.ours("gnn-bench", "generate", "--preset", "large", "--store", store)
    train = [store, "--out", run, "--force", "--devices", "cpu", *SAMPLING, *MODEL, "--embedding-dim", 128, "--no-eval"]
    train += ["--max-steps", args.steps, "--memory", f"{args.cap_mib}M"]
    print(f"Under {args.cap_mib} MiB; {machine()}")
    for flags in args.flags:
        start, *_, r = cold(h.our_command("gnn-train", *train, *flags.split()), store, args.cap_mib)
        table = start["plan"]["embeddings"]
        print(
            f"{flags}: a table of {table['bytes'] / 2**30:.1f} GiB, {table['cache_bytes'] / table['bytes']:.0%} cached,"
            f" {r['seeds_per_s']:,.0f} seeds/s, waiting {r['stage_seconds']['wait'] / r['train_seconds']:.0%},"
            f" peak RSS {r['peak_rss_bytes'] >> 20} MiB, {r['wall_seconds']:.0f} s in all, loss {r['loss']:.3f}",
            flush=True,
        )
        shutil.rmtree(run)


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("mode", choices=["accuracy", "capped"])
    add("data", type=Path, nargs="?", help="accuracy: a labelled graph in OGB's layout")
    add("--seeds", type=int, default=5, help="accuracy: runs of each setting")
    add("--steps", type=int, default=20, help="capped: of each run")
    add("--cap-mib", type=int, default=4096, help="capped: for training")
    add("--flags", action="append", help="capped: more flags for one run, as --flags='...'; may repeat")
    args = parser.parse_args()
    if args.mode == "accuracy" and not args.data:
        parser.error("accuracy needs a data set")
    args.flags = args.flags or ["--embedding-optimizer adagrad"]
    (accuracy if args.mode == "accuracy" else capped)(Harness(args), args)


if __name__ == "__main__":
    main()
