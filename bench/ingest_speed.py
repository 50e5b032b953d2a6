"""Times gnn-ingest against pandas' read_csv plus SciPy's CSR build, in turns, on one CSV of random edges.

Run it with a Python that has pandas and SciPy. The file is in the page cache for both. Our time is the whole program's,
up to a store that is on the disk. The peer's leaves out Python's start and its imports, and it saves nothing.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from harness import BENCH, Report, json_lines

CHUNK_EDGES = 1_000_000


def write_edges(path: Path, n_edges: int, n_nodes: int) -> int:
    """Uniform and unsorted. Returns the sum of the ids."""
    rng, total = np.random.default_rng(0), 0
    with path.open("w") as file:
        file.write("src,dst\n")
        for done in range(0, n_edges, CHUNK_EDGES):
            ids = rng.integers(n_nodes, size=2 * min(CHUNK_EDGES, n_edges - done))
            file.write("%d,%d\n" * (len(ids) // 2) % tuple(ids.tolist()))
            total += int(ids.sum())
    return total


def ours(folder: Path, program: str, *args: object) -> Report:
    return json_lines([str(folder / program), *map(str, args), "--json"])[-1]


def peer(path: Path) -> Report:
    """With the narrowest types, which pandas and SciPy are fastest with."""
    table = pd.read_csv(path, dtype=np.int32)
    src, dst = table["src"].to_numpy(), table["dst"].to_numpy()
    n_nodes = int(max(src.max(), dst.max())) + 1
    matrix = scipy.sparse.csr_array((np.ones(len(src), np.int8), (dst, src)), shape=(n_nodes, n_nodes))
    return {"edges": int(matrix.data.sum(dtype=np.int64))}


def clocks() -> tuple[float, float]:
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return time.perf_counter(), sum(u.ru_utime + u.ru_stime for u in used)


def measure(contestants: dict[str, Callable[[], Report]], n_edges: int, n_rounds: int) -> Report:
    times: dict[str, list[list[float]]] = {name: [] for name in contestants}
    for _ in range(n_rounds):
        for name, work in contestants.items():
            before = clocks()
            if work()["edges"] != n_edges:
                sys.exit(f"{name} did not find {n_edges} edges")
            times[name].append([end - start for start, end in zip(before, clocks(), strict=True)])
    return {
        name: dict(zip(("wall_seconds", "cpu_seconds"), np.median(rounds, 0).round(2).tolist(), strict=True))
        for name, rounds in times.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BENCH.parent / "build/bin", help="where our programs are")
    parser.add_argument("--work", type=Path, default=BENCH.parent / "build", help="needs 25 bytes an edge")
    parser.add_argument("--edges", type=int, default=50_000_000)
    parser.add_argument("--degree", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3, help="of which the medians are reported")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        path = Path(work) / "edges.csv"
        total = write_edges(path, args.edges, args.edges // args.degree)
        passes = [ours(args.bin, "gnn-bench", "parse", path) for _ in range(args.rounds)]
        if any(found["sum_of_ids"] != total for found in passes):
            sys.exit("the ids were misread")
        ingest = partial(ours, args.bin, "gnn-ingest", path, Path(work) / "store", "--force")
        contestants: dict[str, Callable[[], Report]] = {
            "gnn-ingest": ingest,
            "gnn-ingest --threads 1": partial(ingest, "--threads", 1),
            f"pandas {pd.__version__} + scipy {scipy.__version__}": partial(peer, path),
        }
        rate = statistics.median(found["megabytes_per_cpu_second"] for found in passes)
        report = {"edges": args.edges, "file_bytes": path.stat().st_size, "parse_megabytes_per_cpu_second": round(rate)}
        print(json.dumps(report | measure(contestants, args.edges, args.rounds), indent=2))


if __name__ == "__main__":
    main()
