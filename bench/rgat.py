#!/usr/bin/env python3
"""Trains OGB's R-GAT on a graph in MAG240M's layout: in memory beside PyTorch Geometric, or under a memory cap."""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

from compare import race
from generate_mag240m import CLASSES
from harness import BENCH, Harness, json_lines, machine, make_parser
from out_of_core import cold

# OGB's settings, which peers/pyg_rgat.py spells as gnn-train does.
WORK = "--fanout 25,15 --batch-size 1024 --hidden 1024 --heads 4 --dropout 0.5 --lr 0.001"
OURS = f"--model rgat {WORK} --weight-decay 0 --devices cpu"
INGEST = ["--undirected", "--dtype", "f16", "--force"]
MIN_ACCURACY = 5 / CLASSES


def generate(folder: Path, *flags: object) -> Path:
    if not folder.exists():
        json_lines([sys.executable, str(BENCH / "generate_mag240m.py"), str(folder), *map(str, flags)])
    return folder


def in_memory(h: Harness, args: argparse.Namespace) -> None:
    graph = generate(h.work / f"mag-{args.papers}", "--papers", args.papers, "--labelled", 0.1)
    store = graph.with_suffix(".store")
    stored = h.ours("gnn-ingest", graph, store, *INGEST)
    print(f"{stored['nodes']:,} nodes and {stored['edges']:,} edges, in memory; {machine()}")
    flags = ["--out", h.work / "run", "--force", *OURS.split(), "--no-eval", "--max-steps", args.steps]
    peer = partial(h.peer, "pyg", "pyg_rgat.py", graph, *WORK.split(), "--batches", args.peer_steps)
    race("R-GAT", {"gnnstream": partial(h.ours, "gnn-train", store, *flags), "pyg": peer}, args.rounds)


def capped(h: Harness, args: argparse.Namespace) -> None:
    graph, store, cap = h.work / "mag-capped", h.work / "mag-capped.store", f"{args.cap_mib}M"
    shutil.rmtree(graph, ignore_errors=True)
    try:
        generate(graph, "--feature-gib", args.feature_gib)
        r = cold(h.our_command("gnn-ingest", graph, store, *INGEST, "--memory", cap), graph, args.cap_mib)[-1]
        print(f"{r['nodes']:,} nodes and {r['edges']:,} edges, under {args.cap_mib} MiB; {machine()}")
        print(f"ingest: {r['wall_seconds']:.0f} s, peak RSS {r['peak_rss_bytes'] >> 20} MiB", flush=True)
        shutil.rmtree(graph)
        flags = ["--out", h.work / "run", "--force", *OURS.split(), "--max-steps", args.steps, "--memory", cap]
        flags += ["--batch-size", args.batch_size]
        start, *_, r = cold(h.our_command("gnn-train", store, *flags), store, args.cap_mib)
    finally:
        for folder in (graph, store):
            shutil.rmtree(folder, ignore_errors=True)
    print(
        f"training on {start['plan']['feature_bytes'] / 2**30:.1f} GiB of features, the filled ones included:"
        f" {r['seeds_per_s']:,.0f} seeds/s over {r['steps']} steps, host hits {r['hit_rate']['host']:.0%},"
        f" waiting {r['stage_seconds']['wait'] / r['train_seconds']:.0%}, peak RSS {r['peak_rss_bytes'] >> 20} MiB,"
        f" validation accuracy {r['valid']['accuracy']:.3f}"
    )
    if r["valid"]["accuracy"] < MIN_ACCURACY:
        sys.exit("that is too near chance: a wrong answer's speed is not worth measuring")


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("mode", choices=["memory", "capped"])
    add("--steps", type=int, default=40, help="of each of our runs")
    add("--papers", type=int, default=1_000_000, help="memory: the graph's size")
    add("--peer-steps", type=int, default=4, help="memory: timed in each of the peer's runs, after two that are not")
    add("--rounds", type=int, default=3, help="memory: runs of each side")
    add("--feature-gib", type=float, default=8, help="capped: of the papers alone; the disk needs about 5 times this")
    add("--cap-mib", type=int, default=2048, help="capped: for ingest and for training")
    add("--batch-size", type=int, default=512, help="capped: a step of OGB's 1,024 takes nearly 2 GiB by itself")
    args = parser.parse_args()
    (in_memory if args.mode == "memory" else capped)(Harness(args), args)


if __name__ == "__main__":
    main()
