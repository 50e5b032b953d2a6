#!/usr/bin/env python3
"""Writes a synthetic graph in the files and proportions of OGB-LSC's MAG240M, in pieces. Needs only NumPy.

Every paper and author has a class. Most edges stay within one, and each feature's sign leans one way for each class, so
a paper's own features say something about its label and its neighbours say more.
"""

import argparse
import math
import pickle
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

NODES = {"paper": 121_751_666, "author": 122_383_112, "institution": 25_721}
EDGES = {
    ("paper", "cites", "paper"): 1_297_748_926,
    ("author", "writes", "paper"): 386_022_720,
    ("author", "affiliated_with", "institution"): 44_592_586,
}
SPLITS = {"train": 1_112_392, "valid": 138_949, "test-whole": 146_818}
YEARS = {"train": 2018, "valid": 2019, "test-whole": 2020}
CLASSES, DIM = 153, 768
WITHIN_CLASS = 0.6  # of the edges to papers
LEAN = 0.05  # how far the chance of a sign is from a half
PIECE_VALUES = 1 << 19
SCATTER = 2**31 - 1  # a prime, so multiplying by it permutes any smaller range


@contextmanager
def npy_file(path: Path, dtype: str, shape: tuple[int, ...]) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        header = str({"descr": dtype, "fortran_order": False, "shape": shape}).ljust(117) + "\n"  # data starts at 128
        file.write(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode())
        yield file


def save_dict(path: Path, entries: dict[str, Any]) -> None:
    """As torch.save does for a dict without tensors."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickle.dumps(entries, protocol=2))
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")


def pieces(n: int, step: int) -> Iterator[NDArray[np.int64]]:
    return (np.arange(first, min(first + step, n)) for first in range(0, n, step))


def popular(rng: np.random.Generator, n_nodes: int, n: int) -> NDArray[np.int64]:
    """Draws by a power law of exponent 2.5, with the hubs scattered over the ids."""
    ranks: NDArray[np.int64] = (rng.random(n) ** 3 * n_nodes).astype(np.int64)
    return ranks * SCATTER % n_nodes


def write_edges(folder: Path, relation: tuple[str, str, str], counts: dict[str, int], rng: np.random.Generator) -> None:
    """A (2, E) array in order of source. A node's class is its id modulo CLASSES."""
    n_src, n_dst = counts[relation[0]], counts[relation[2]]
    n_edges = round(EDGES[relation] * n_src / NODES[relation[0]])
    with npy_file(folder / "___".join(relation) / "edge_index.npy", "<i8", (2, n_edges)) as file:
        start = file.tell()
        for nodes in pieces(n_src, PIECE_VALUES // 8):
            first, end = (n_edges * int(node) // n_src for node in (nodes[0], nodes[-1] + 1))
            once = nodes if end - first >= len(nodes) else nodes[:0]
            src = np.sort(np.concatenate([once, rng.choice(nodes, end - first - len(once))]))
            dst = popular(rng, n_dst, len(src))
            if relation[2] == "paper":
                alike = dst - dst % CLASSES + src % CLASSES
                dst = np.where((rng.random(len(src)) < WITHIN_CLASS) & (alike < n_dst), alike, dst)
            for row, ends in enumerate((src, dst)):
                file.seek(start + 8 * (row * n_edges + first))
                file.write(ends.data)


def write_features(folder: Path, n_papers: int, rng: np.random.Generator) -> None:
    """Made as bits, as NumPy's float16 is slow: the sign is the carry of noise plus a lean, and sizes are 0.5 to 2."""
    leans = ((0.5 + rng.choice([-LEAN, LEAN], (CLASSES, DIM))) * 0x8000).astype(np.uint16)
    with npy_file(folder / "node_feat.npy", "<f2", (n_papers, DIM)) as file:
        for papers in pieces(n_papers, PIECE_VALUES // DIM):
            noise = rng.integers(2**64, size=(len(papers), DIM // 4), dtype=np.uint64).view(np.uint16)
            file.write((((noise >> 1) + leans[papers % CLASSES]) & 0x87FF | 0x3800).data)


def write_labels(root: Path, n_papers: int, labelled: float, rng: np.random.Generator) -> None:
    """NaN is a paper without a label, and -1 one whose label is hidden."""
    sizes = [max(int(n_papers * labelled * size / sum(SPLITS.values())), 1) for size in SPLITS.values()]
    chosen = np.split(rng.choice(n_papers, sum(sizes), replace=False), np.cumsum(sizes)[:-1])
    splits = {name: np.sort(papers) for name, papers in zip(SPLITS, chosen, strict=True)}
    labels, years = np.full(n_papers, np.nan, np.float32), rng.integers(1970, 2021, n_papers)
    for name, papers in splits.items():
        labels[papers] = -1 if name == "test-whole" else papers % CLASSES
        years[papers] = YEARS[name]
    np.save(root / "processed/paper/node_label.npy", labels)
    np.save(root / "processed/paper/node_year.npy", years)
    test = splits["test-whole"]
    is_dev = np.arange(len(test)) % 5 < 3
    save_dict(root / "split_dict.pt", splits | {"test-dev": test[is_dev], "test-challenge": test[~is_dev]})


def generate(root: Path, n_papers: int, labelled: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    counts = {name: max(round(n * n_papers / NODES["paper"]), 1) for name, n in NODES.items()}
    for relation in EDGES:
        write_edges(root / "processed", relation, counts, rng)
    write_features(root / "processed/paper", n_papers, rng)
    write_labels(root, n_papers, labelled, rng)
    save_dict(root / "meta.pt", counts | {"num_classes": CLASSES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="to create")
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--papers", type=int, help=f"the real graph has {NODES['paper']}")
    size.add_argument("--feature-gib", type=float, help="as many papers as have this much in features")
    real_share = sum(SPLITS.values()) / NODES["paper"]
    parser.add_argument("--labelled", type=float, default=real_share, help="share of papers in a split (%(default).4f)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    n_papers = math.ceil(args.feature_gib * 2**30 / (2 * DIM)) if args.papers is None else args.papers
    if not CLASSES <= n_papers < 2 * 10**9 or not 0 < args.labelled <= 1:
        parser.error(f"needs from {CLASSES} to 2 billion papers, and --labelled above 0 and at most 1")
    if args.folder.exists():
        parser.error(f"{args.folder} exists")
    args.folder.mkdir(parents=True)
    try:
        generate(args.folder, n_papers, args.labelled, args.seed)
    except BaseException:
        shutil.rmtree(args.folder)
        raise


if __name__ == "__main__":
    main()
