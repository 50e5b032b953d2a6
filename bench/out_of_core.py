#!/usr/bin/env python3
"""Ingests and trains on a graph under memory caps, from a cold cache, beside DGL and PyTorch Geometric."""

import sys
from pathlib import Path

from capped import evict, memory_cap
from compare import MODEL, SAMPLING
from harness import Harness, Report, json_lines, machine, make_parser

INGEST_CAP_MIB, CAP_MIB, LOW_CAP_MIB = 512, 2048, 1024
# The peers' fastest settings under a cap.
PEER_FLAGS = {"dgl": ["--mmap", "--scan"], "pyg": ["--mmap", "--scan", "--byte-dropout"]}


def cold(command: list[str], folder: Path, cap_mib: int, env: dict[str, str] | None = None) -> list[Report]:
    evict(folder)
    with memory_cap(cap_mib) as enter:
        return json_lines(command, env, enter)


def ingest(h: Harness, graph: Path, dtype: str) -> Path:
    store = h.work / f"{graph.name}-{dtype}.store"
    flags = ["--undirected", "--force", "--dtype", dtype, "--memory", f"{INGEST_CAP_MIB}M"]
    last = cold(h.our_command("gnn-ingest", graph, store, *flags), graph, INGEST_CAP_MIB)[-1]
    print(f"gnnstream ingest, {dtype}, {INGEST_CAP_MIB} MiB cap: {last['wall_seconds']:.1f} s", flush=True)
    return store


def train(h: Harness, store: Path, cap_mib: int, *flags: object) -> Report:
    """One epoch. Its speed counts the whole process, start-up included."""
    flags = (*SAMPLING, *MODEL, "--epochs", 1, "--memory", f"{cap_mib}M", "--devices", "cpu", *flags)
    start, *_, last = cold(
        h.our_command("gnn-train", store, "--out", h.work / "run", "--force", *flags), store, cap_mib
    )
    return last | {"plan": start["plan"], "speed": start["train_nodes"] / last["wall_seconds"]}


def time_epoch(h: Harness, store: Path, cap_mib: int, peer_speed: float) -> Report:
    r = train(h, store, cap_mib, "--no-eval")
    print(
        f"gnnstream {store.stem}, {cap_mib} MiB cap: {r['speed']:,.0f} seeds/s, {r['speed'] / peer_speed:.1f} times the"
        f" peer; waiting {r['stage_seconds']['wait'] / r['train_seconds']:.0%}, host hits {r['hit_rate']['host']:.0%},"
        f" {r['disk_read_bytes'] / r['steps'] / 2**20:.0f} MiB read a step, window {r['plan']['window_batches']},"
        f" peak RSS {r['peak_rss_bytes'] >> 20} MiB",
        flush=True,
    )
    return r


def time_peer(h: Harness, peer: str, graph: Path, batches: int) -> float:
    command = h.peer_command(peer, f"{peer}_sage.py", graph, *PEER_FLAGS[peer], "--warmup", 1, "--batches", batches)
    r = cold(command, graph, CAP_MIB, h.peer_env() | {"THP_MEM_ALLOC_ENABLE": "1"})[-1]
    print(
        f"{peer}, {CAP_MIB} MiB cap: {r['seeds_per_s']:.0f} seeds/s, {r['disk_mib_per_batch']} MiB read a step",
        flush=True,
    )
    return r["seeds_per_s"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--graph", choices=["medium", "large"], default="large")
    parser.add_argument("--peer-batches", type=int, default=4)
    args = parser.parse_args()
    h = Harness(args)
    graph = h.graph(args.graph)
    h.prepare("pyg", graph)
    print(f"{args.graph}; {machine()}")

    evict(graph)
    prepared = json_lines(h.peer_command("dgl", "dgl_sage.py", graph, "--prepare"), h.peer_env())[-1]
    print(f"dgl --prepare, no cap: {prepared['prepare_s']:.1f} s, {prepared['prepare_peak_rss_mib']} MiB", flush=True)
    full, half = ingest(h, graph, "f32"), ingest(h, graph, "f16")

    peer_speed = max(time_peer(h, peer, graph, args.peer_batches) for peer in PEER_FLAGS)
    runs = [time_epoch(h, full, cap, peer_speed) for cap in (CAP_MIB, LOW_CAP_MIB)]
    print(f"the lower cap runs at {runs[1]['speed'] / runs[0]['speed']:.2f} of the higher one's speed")
    time_epoch(h, half, CAP_MIB, peer_speed)

    tested = [train(h, store, CAP_MIB) for store in (full, half)]
    print("test accuracy under the cap: f32 {:.4f}, f16 {:.4f}".format(*(r["test"]["accuracy"] for r in tested)))
    uncapped = h.ours(
        "gnn-train",
        full,
        "--out",
        h.work / "run",
        "--force",
        *SAMPLING,
        *MODEL,
        "--epochs",
        1,
        "--devices",
        "cpu",
        "--no-eval",
    )
    print(f"gnnstream with everything in memory: {uncapped['seeds_per_s']:,.0f} seeds/s, start-up aside")
    if len({r["weights_hash"] for r in (*runs, tested[0], uncapped)}) != 1:
        sys.exit("the weights depend on the budget")
    print("the weights are the same under each cap and in memory")


if __name__ == "__main__":
    main()
