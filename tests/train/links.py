"""Small graphs for link prediction, and its maths in NumPy."""

import subprocess

import numpy as np
from programs import BUILD, events
from training import ingest, read_safetensors

TRAIN, VALID, TEST = range(3)


def random_pairs(n_nodes, n_pairs, seed=0):
    """Distinct as undirected pairs, without loops, and in random directions."""
    rng = np.random.default_rng(seed)
    pairs = rng.integers(n_nodes, size=(3 * n_pairs, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs[np.sort(np.unique(np.sort(pairs), axis=0, return_index=True)[1])][:n_pairs]


def make_store(folder, edges, features, *flags, ends=("node", "node"), others=(), **held_out):
    """`features` is an array for each type; `held_out` has arrays such as test_edges or valid_negative_dsts."""
    folder.mkdir(parents=True, exist_ok=True)

    def saved(name, array):
        np.save(folder / f"{name}.npy", array)
        return f"{name}.npy"

    lines = ["nodes:"]
    lines += [f"  - {{name: {n}, count: {len(x)}, features: {saved(n, x)}}}" for n, x in features.items()]
    lines += ["relations:"]
    lines += [f"  - {{name: {n}, src: {a}, dst: {b}, edges: {saved(a + n + b, e)}}}" for n, a, b, e in others]
    lines += ["  - name: links", f"    src: {ends[0]}", f"    dst: {ends[1]}", f"    edges: {saved('links', edges)}"]
    for part in ("valid", "test"):
        files = [f"{n.removeprefix(part + '_')}: {saved(n, a)}" for n, a in held_out.items() if n.startswith(part)]
        lines += [f"    {part}: {{{', '.join(files)}}}"] if files else []
    (folder / "schema.yml").write_text("\n".join(lines) + "\n")
    return ingest(folder / "schema.yml", folder / "store", *flags)


def noise(n, width=5, seed=1):
    return np.random.default_rng(seed).normal(size=(n, width)).astype(np.float32)


def list_pairs(store, *options, epoch=0, part=TRAIN, shares=1):
    """Rows of batch, src, dst and label."""
    command = map(str, [BUILD / "tests" / "list_pairs", store, epoch, part, shares, *options])
    text = subprocess.run(list(command), capture_output=True, text=True, check=True).stdout
    return np.array(text.split(), int).reshape(-1, 4)


def train_run(store, run, *flags, device="cpu", **options):
    return events("gnn-train", store, "--out", run, "--devices", device, "--force", *flags, **options)


def weights_of(run):
    return {name: w.astype(np.float64) for name, w in read_safetensors(run / "weights.safetensors")[0].items()}


def adjacency(n_nodes, edges, undirected):
    a = np.zeros((n_nodes, n_nodes))
    a[edges[:, 1], edges[:, 0]] = 1
    return np.maximum(a, a.T) if undirected else a


def embed(w, a, x):
    """Two layers of GraphSAGE over all neighbours."""
    mean = a / np.maximum(a.sum(1, keepdims=True), 1)
    for k in range(2):
        x = np.maximum(x, 0) if k else x
        x = mean @ x @ w[f"convs.{k}.lin_l.weight"].T + w[f"convs.{k}.lin_l.bias"] + x @ w[f"convs.{k}.lin_r.weight"].T
    return x


def score(w, src, dst):
    if "scorer.out.weight" not in w:
        return (src * dst).sum(-1)
    hidden = (src * dst) @ w["scorer.product.weight"].T + w["scorer.product.bias"]
    if "scorer.src.weight" in w:
        hidden = hidden + src @ w["scorer.src.weight"].T + dst @ w["scorer.dst.weight"].T
    return np.maximum(hidden, 0) @ w["scorer.out.weight"][0] + w["scorer.out.bias"][0]


def ranking_metrics(positives, negatives):
    """OGB's evaluator: `negatives` has a row for each positive, or is one list that all share."""
    p = positives[:, None]
    ranks = 1 + ((negatives > p).sum(1) + (negatives >= p).sum(1)) / 2
    flat = np.sort(negatives.ravel())
    result = {
        "mrr": (1 / ranks).mean(),
        "auc": ((flat < p).mean() + (flat <= p).mean()) / 2,
        "ap": np.mean((positives >= p).sum(1) / ((positives >= p).sum(1) + (flat >= p).sum(1))),
        "logloss": (np.logaddexp(0, -positives).mean() + np.logaddexp(0, flat).mean()) / 2,
        "positives": len(positives),
        "negatives": flat.size,
    }
    for k in (1, 3, 10, 20, 50, 100):
        if negatives.ndim == 1:
            result[f"hits@{k}"] = 1 if len(flat) < k else (positives > flat[-k]).mean()
        elif k <= negatives.shape[1]:
            result[f"hits@{k}"] = (ranks <= k).mean()
    return result
