"""A generated typed graph, whose types differ in width, and in which a paper's class shows only in its authors."""

import numpy as np
from training import ingest

WIDTHS = {"author": 7, "paper": 12, "venue": 3}
N_CLASSES = 3


def write_graph(folder, n_papers=300, widths=WIDTHS, labelled=("paper",)):
    """Returns the schema's path and the papers' classes. Papers are neither the first type nor the last."""
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(1)
    counts = {"author": n_papers * 3 // 2 // N_CLASSES * N_CLASSES, "paper": n_papers, "venue": 9}
    classes = {name: np.arange(n) % N_CLASSES for name, n in counts.items()}
    classes["paper"] = rng.integers(0, N_CLASSES, n_papers)
    text = "nodes:\n"
    for name, n in counts.items():
        text += f"  - name: {name}\n    count: {n}\n"
        if widths[name]:
            features = rng.standard_normal((n, widths[name]), dtype=np.float32)
            features[np.arange(n), classes[name]] += 3 * (name == "author")
            np.save(folder / f"{name}.npy", features)
            text += f"    features: {name}.npy\n"
        if name in labelled:
            np.save(folder / f"{name}_labels.npy", classes[name])
            text += f"    labels: {name}_labels.npy\n"
    papers = np.repeat(np.arange(n_papers), 3)
    authors = rng.integers(0, counts["author"] // N_CLASSES, len(papers)) * N_CLASSES + classes["paper"][papers]
    relations = {
        "writes": ("author", "paper", authors, papers),
        "cites": ("paper", "paper", rng.integers(0, n_papers, len(papers)), papers),
        "hosts": ("venue", "paper", rng.integers(0, counts["venue"], n_papers), np.arange(n_papers)),
        "bans": ("venue", "author", papers[:0], papers[:0]),
    }
    text += "relations:\n"
    for name, (src, dst, *ends) in relations.items():
        np.save(folder / f"{name}.npy", np.stack(ends))
        text += f"  - {{name: {name}, src: {src}, dst: {dst}, edges: {name}.npy}}\n"
    (folder / "schema.yml").write_text(text)
    return folder / "schema.yml", classes["paper"]


def make_store(folder, *flags, **shape):
    return ingest(write_graph(folder, **shape)[0], folder / "store", "--undirected", *flags)
