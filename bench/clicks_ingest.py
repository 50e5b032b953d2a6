#!/usr/bin/env python3
"""Times gnn-ingest under a memory cap, on made-up text of Criteo's form and size."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BENCH = Path(__file__).resolve().parent
NUMBERS, FIELDS, STEP = 13, 26, 100_000


def cells(values: NDArray[Any], base: int, digits: int) -> NDArray[np.uint8]:
    """Each value of each row as a tab and its digits."""
    text = np.full((*values.shape, 1 + digits), ord("\t"), np.uint8)
    for place in range(digits):
        text[..., digits - place] = np.frombuffer(b"0123456789abcdef", np.uint8)[values // base**place % base]
    return text.reshape(len(values), -1)


def write_rows(path: Path, rows: int, values: int) -> None:
    """A field meets its share of new values evenly, and otherwise repeats its k-th with a chance near 1 / k."""
    rng, rate = np.random.default_rng(0), min(values / FIELDS / rows, 1)
    with path.open("wb") as file:
        for first in range(0, rows, STEP):
            met = np.ceil(np.arange(first, min(first + STEP, rows) + 1) * rate)[:, None]
            repeats = met[1:] ** rng.random((len(met) - 1, FIELDS))
            ranks = np.where(met[1:] > met[:-1], met[1:], repeats).astype(np.uint32)
            labels = cells(rng.integers(2, size=(len(ranks), 1)), 10, 1)[:, 1:]
            numbers = cells(rng.integers(100, size=(len(ranks), NUMBERS), dtype=np.uint8), 10, 2)
            hashes = cells(ranks * np.uint32(0x9E3779B1), 16, 8)
            file.write(np.hstack([labels, numbers, hashes, np.full_like(labels, ord("\n"))]).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=45_840_617)
    parser.add_argument("--values", type=int, default=33_762_579, help="distinct, over all fields")
    parser.add_argument("--mib", type=int, default=1024, help="the cap")
    parser.add_argument("--work", type=Path, help="a folder with room for 0.7 KiB a row")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        source = Path(work) / "train.txt"
        write_rows(source, args.rows, args.values)
        ingest = [args.build / "bin" / "gnn-ingest", source, Path(work) / "store", "--memory", f"{args.mib}M"]
        subprocess.run([sys.executable, BENCH / "capped.py", "--mib", str(args.mib), "--", *ingest], check=True)


if __name__ == "__main__":
    main()
