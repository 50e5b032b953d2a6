"""Tiny stores and runs, from generated data, that between them have every kind of array and file of the formats."""

import csv
import re

import numpy as np
from clicks import make_rows, write_rows
from programs import events, summary

MACHINE = ["--devices", "cpu", "--threads", 1]
EPOCHS = 2
N_NODES = 40


def write_csv(path, header, *columns):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *zip(*columns, strict=True)]))
    return path.name


def write_array(path, array):
    np.save(path, array)
    return path.name


def normal(rng, *shape):
    return rng.normal(size=shape).round(1).astype(np.float32)


def plain(folder, rng):
    """Raw features, self-loops and three splits."""
    edges = np.c_[rng.integers(0, N_NODES, (2, 120)), [3, 3]]
    write_array(folder / "edges.npy", edges)
    write_array(folder / "features.npy", normal(rng, N_NODES, 5))
    write_array(folder / "labels.npy", rng.integers(0, 3, N_NODES))
    return [".", "--undirected", "--split", "0.6,0.2,0.2"]


def texts(folder, rng):
    """Text ids, named classes, and features sparse enough to be compressed."""
    ids = np.array([f"nœud {k}" for k in range(N_NODES)])
    features = np.eye(96, dtype=int)[rng.integers(0, 96, N_NODES)]
    edges = write_csv(folder / "edges.csv", "src,dst", *ids[rng.integers(0, N_NODES, (2, 120))])
    header = ",".join(["id", *(f"f{k}" for k in range(96))])
    flags = ["--features", write_csv(folder / "features.csv", header, ids, *features.T)]
    flags += ["--labels", write_csv(folder / "labels.csv", "id,label", ids, rng.choice(["ash", "elm"], N_NODES))]
    return [edges, *flags, "--undirected", "--split", "0.6,0.2,0.2"]


def typed(folder, rng):
    """Targets of both kinds, filled features, weights, and reverse and mirrored relations."""
    knows = rng.integers(0, N_NODES, (2, 60))
    write_array(folder / "users.npy", normal(rng, N_NODES, 4))
    write_array(folder / "tags.npy", rng.integers(0, 2, (N_NODES, 3)))
    write_array(folder / "prices.npy", normal(rng, 12, 2) + 0.05)
    write_csv(
        folder / "buys.csv", "src,dst,weight", rng.integers(0, 12, 80), rng.integers(0, N_NODES, 80), range(1, 81)
    )
    write_array(folder / "follows.npy", knows)
    write_array(folder / "leads.npy", knows[::-1])
    (folder / "schema.yml").write_text(f"""
nodes:
  - {{name: user, count: {N_NODES}, features: users.npy, labels: tags.npy}}
  - {{name: item, count: 12, labels: prices.npy}}
relations:
  - {{name: sold_to, src: item, dst: user, edges: buys.csv, undirected: true}}
  - {{name: follows, src: user, dst: user, edges: follows.npy}}
  - {{name: leads, src: user, dst: user, edges: leads.npy}}
""")
    return ["schema.yml", "--dtype", "bf16", "--split", "0.6,0.2,0.2"]


def held_out(folder, rng, own_negatives):
    schema = f"nodes:\n  - {{name: node, count: {N_NODES}}}\nrelations:\n  - name: link\n    src: node\n    dst: node\n"
    schema += f"    edges: {write_array(folder / 'edges.npy', rng.integers(0, N_NODES, (2, 100)))}\n"
    for split in "valid", "test":
        edges = write_array(folder / f"{split}.npy", rng.integers(0, N_NODES, (9, 2)))
        key, shape = ("negative_dsts", (9, 4)) if own_negatives else ("negatives", (14, 2))
        others = write_array(folder / f"{split}-others.npy", rng.integers(0, N_NODES, shape))
        schema += f"    {split}: {{edges: {edges}, {key}: {others}}}\n"
    (folder / "schema.yml").write_text(schema)
    return ["schema.yml", "--undirected"]


def links(folder, rng):
    """No features, and held-out edges with shared negatives."""
    return held_out(folder, rng, own_negatives=False)


def ranked(folder, rng):
    """Synthetic features, and held-out edges with their own negatives."""
    return [*held_out(folder, rng, own_negatives=True), "--random-features", 4, "--dtype", "f16"]


def temporal(folder, rng):
    """Events with every value that they can have, and labels that change."""
    n, splits = 90, np.repeat(["train", "valid", "test"], [60, 15, 15])
    times = np.cumsum(rng.integers(0, 4, n)) / 2
    columns = [*rng.integers(0, 16, (2, n)), times, rng.integers(1, 5, n), rng.integers(0, 2, n), splits]
    flags = [write_csv(folder / "events.csv", "src,dst,time,weight,label,split", *columns), "--undirected"]
    flags += ["--edge-features", write_array(folder / "values.npy", normal(rng, n, 2))]
    columns = [rng.integers(0, 16, n), times, rng.integers(0, 2, n), splits]
    return [*flags, "--timed-labels", write_csv(folder / "labels.csv", "node,time,label,split", *columns)]


def clicks(folder, rng):
    write_rows(folder / "rows.csv", *make_rows(100, sizes=(5, 20), seed=rng))
    return ["rows.csv", "--label", "clicked", "--categorical", "c0,c1", "--numeric", "n0,n1"]


STORES = {make.__name__: make for make in (plain, texts, typed, links, ranked, temporal, clicks)}
STATIC = "--hidden 4 --fanout 3,2"
# A run's store, its flags for gnn-train, and those for gnn-predict. A run follows any that it names.
RUNS = {
    "plain": ("plain", f"--model gcn {STATIC}", ""),
    "texts": ("texts", f"--model sage {STATIC}", ""),
    "typed": ("typed", f"--model rsage {STATIC} --embedding-dim 2 --embedding-types item --type user", ""),
    "links": ("links", f"--task link {STATIC} --embedding-dim 3", "--embeddings"),
    "ranked": ("ranked", f"--task link --model gat --heads 2 {STATIC}", "--embeddings"),
    "temporal": ("temporal", "--model tgn --hidden 4 --time-dim 2 --fanout 3 --embedding-dim 2", "--embeddings"),
    "classes": ("temporal", "--from temporal.run --hidden 4", ""),
    "clicks": ("clicks", "--hidden 4 --embedding-dim 2", ""),
}


def make_store(folder, name, seed=0):
    """Writes the input to folder/NAME.input, and returns the arguments with which gnn-ingest read it from there."""
    source = folder / f"{name}.input"
    source.mkdir(exist_ok=True)
    first, *flags = STORES[name](source, np.random.default_rng(seed))
    arguments = [first, f"../{name}.store", *flags]
    summary("gnn-ingest", *arguments, cwd=source)
    return arguments


def training(name):
    """The arguments of gnn-train, from the folder of the samples, but for --out and the run's length."""
    store, flags, _ = RUNS[name]
    return [f"{store}.store", *flags.split(), "--batch-size", 16, "--lr", 0.01, *MACHINE]


def resuming(name):
    return [f"{RUNS[name][0]}.store", "--out", f"{name}.run", "--resume", "--epochs", EPOCHS + 1, *MACHINE]


def predicting(name):
    store, _, flags = RUNS[name]
    return [f"{name}.run", "--store", f"{store}.store", "--out", "out.csv", "--force", *flags.split(), *MACHINE]


def make_all(folder):
    for name in STORES:
        make_store(folder, name)
    for name in RUNS:
        events("gnn-train", *training(name), "--out", f"{name}.run", "--epochs", EPOCHS, cwd=folder)
    return folder


def read_prediction(folder):
    """The header, and the rows with every number as a float."""
    header, *rows = csv.reader((folder / "out.csv").read_text(encoding="utf-8").splitlines())
    return header, [[float(x) if re.fullmatch(r"[-+.e\d]+", x) else x for x in row] for row in rows]
