#!/usr/bin/env python3
"""Times our NeighborLoader beside PyTorch Geometric's: alone in memory, or under PyG's GraphSAGE and a memory cap."""

from functools import partial
from pathlib import Path

from compare import race
from harness import BENCH, KEEP_FREED_MEMORY, Harness, Report, json_lines, machine, make_parser
from out_of_core import CAP_MIB, PEER_FLAGS, cold

WARMUP = 6  # more batches than either loader has ready at the start


def our_env(h: Harness) -> dict[str, str]:
    return h.peer_env() | {"GNN_PREFIX": str(h.bin.parent), "PYTHONPATH": str(BENCH.parent / "python")}


def in_memory(h: Harness, graph: Path, store: Path, batches: int, rounds: int) -> None:
    flags = graph, "--no-model", "--warmup", WARMUP
    command = h.peer_command("pyg", "pyg_on_loader.py", *flags, "--store", store, "--batches", 5 * batches)
    runners = {"gnnstream": lambda: json_lines(command, our_env(h) | KEEP_FREED_MEMORY)[-1]}
    for workers in (0, 2):
        runners[f"pyg -j{workers}"] = partial(
            h.peer, "pyg", "pyg_sage.py", *flags, "--batches", batches, "--workers", workers
        )
    race("Sampling and gathering", runners, rounds)


def capped(h: Harness, graph: Path, store: Path, batches: int, rounds: int, memory: str | None) -> None:
    def run(script: str, folder: Path, *flags: object) -> Report:
        command = h.peer_command("pyg", script, graph, *flags)
        r = cold(command, folder, CAP_MIB, our_env(h) | {"THP_MEM_ALLOC_ENABLE": "1"})[-1]
        shown = ("seeds_per_s", "ms_per_batch", "disk_mib_per_batch", "peak_rss_mib", "plan", "open_seconds")
        print(script, {key: r[key] for key in shown if key in r}, flush=True)
        return r

    flags = ["--store", store, "--mmap", "--byte-dropout", *(["--memory", memory] if memory else [])]
    ours = partial(run, "pyg_on_loader.py", store, *flags, "--warmup", WARMUP, "--batches", 5 * batches)
    theirs = partial(run, "pyg_sage.py", graph, *PEER_FLAGS["pyg"], "--warmup", 1, "--batches", batches)
    race(f"PyG's GraphSAGE under a cap of {CAP_MIB} MiB", {"gnnstream": ours, "pyg": theirs}, rounds)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--capped", action="store_true", help="train under the cap; needs root and cgroup v1")
    parser.add_argument("--graph", choices=["small", "medium", "large"], help="medium, or with --capped large")
    parser.add_argument("--batches", type=int, help="timed for PyG (40, or with --capped 4); ours get 5 times as many")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory", help="our loader's budget under the cap; else it chooses")
    args = parser.parse_args()
    h = Harness(args)
    graph = h.graph(args.graph or ("large" if args.capped else "medium"))
    store = h.work / f"{graph.name}-loader.store"
    h.prepare("pyg", graph)
    h.ours("gnn-ingest", graph, store, "--undirected", "--force")
    print(f"{graph.name}; {machine()}", flush=True)
    if args.capped:
        capped(h, graph, store, args.batches or 4, args.rounds, args.memory)
    else:
        in_memory(h, graph, store, args.batches or 40, args.rounds)


if __name__ == "__main__":
    main()
