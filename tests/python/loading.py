"""Small graphs for the loaders' tests, kept as plain arrays beside their stores, and a brute-force reference."""

from types import SimpleNamespace

import numpy as np

import gnnstream


def plain_graph(folder, n=300, m=1200, width=6, **options):
    """Directed, with distinct edges and ids from 0."""
    rng = np.random.default_rng(0)
    edges = np.unique(np.c_[rng.integers(n, size=m), rng.integers(n, size=m)], axis=0)
    x, y, order = rng.normal(size=(n, width)).astype("f4"), rng.integers(5, size=n), rng.permutation(n)
    splits = {"train": order[: n // 2], "valid": order[n // 2 : n * 2 // 3], "test": order[n * 2 // 3 : -10]}
    folder.mkdir(exist_ok=True)
    for name, values in {"edges": edges, "features": x, "labels": y, **splits}.items():
        np.save(folder / f"{name}.npy", values)
    gnnstream.ingest(folder, folder / "store", **options)
    return SimpleNamespace(store=folder / "store", n=n, edges=edges, x=x, y=y, **splits)


def event_graph(folder, name=lambda node: 7 * node + 3, step=1, m=400, **options):
    """Events in order of time, many at equal times, with a weight and two features each."""
    rng = np.random.default_rng(1)
    src, dst = ([name(node) for node in rng.integers(n, size=m).tolist()] for n in (30, 20))
    t = np.sort(rng.integers(m // 3, size=m)) * step
    weight, msg = rng.integers(4, size=m).astype("f4"), rng.integers(99, size=(m, 2)).astype("f4")
    folder.mkdir(exist_ok=True)
    rows = zip(src, dst, t, weight, *msg.T, strict=True)
    (folder / "events.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
    gnnstream.ingest(folder / "events.csv", folder / "store", columns="src,dst,time,weight,feature,feature", **options)
    src, dst = np.array(src), np.array(dst)
    return SimpleNamespace(store=folder / "store", src=src, dst=dst, t=t, weight=weight, msg=msg)


def pairs_of(src_ids, dst_ids, index):
    return list(zip(src_ids[index[0]].tolist(), dst_ids[index[1]].tolist(), strict=True))


def edges_of(batch):
    return pairs_of(batch["n_id"], batch["n_id"], batch["edge_index"])


def neighbourhood(edges, seeds, hops, hidden=()):
    """The nodes first reached at each hop, the edges that reach them, and all edges among them."""
    hidden = {*hidden, *((v, u) for u, v in hidden)}
    edges = [edge for edge in map(tuple, edges.tolist()) if edge not in hidden]
    levels, drawn, seen = [set(seeds)], [], set(seeds)
    for _ in range(hops):
        drawn.append(sorted(edge for edge in edges if edge[1] in levels[-1]))
        levels.append({u for u, _ in drawn[-1]} - seen)
        seen |= levels[-1]
    return levels, drawn, sorted((u, v) for u, v in edges if u in seen and v in seen)
