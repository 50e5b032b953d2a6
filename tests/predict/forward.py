"""The three models over a whole graph, from their papers, in NumPy and double precision."""

import math

import numpy as np
from predicting import read_weights


def add_up(values, dst, n):
    """By bincount, since np.add.at is many times slower before NumPy 1.25."""
    columns = values.reshape(len(values), math.prod(values.shape[1:])).T
    return np.stack([np.bincount(dst, column, n) for column in columns], 1).reshape(n, *values.shape[1:])


def sage(w, x, src, dst):
    mean = add_up(x[src], dst, len(x)) / np.maximum(np.bincount(dst, minlength=len(x)), 1)[:, None]
    return mean @ w["lin_l.weight"].T + w["lin_l.bias"] + x @ w["lin_r.weight"].T


def gcn(w, x, src, dst):
    degree = np.maximum(np.bincount(dst, minlength=len(x)), 1)
    z = x @ w["lin.weight"].T
    return add_up(z[src] / np.sqrt(degree[src] * degree[dst])[:, None], dst, len(x)) + w["bias"]


def gat(w, x, src, dst):
    z = (x @ w["lin.weight"].T).reshape(len(x), *w["att_src"].shape[1:])
    score = (z * w["att_src"]).sum(2)[src] + (z * w["att_dst"]).sum(2)[dst]
    weight = np.exp(np.where(score > 0, score, 0.2 * score))
    weight /= add_up(weight, dst, len(x))[dst]
    return add_up(z[src] * weight[:, :, None], dst, len(x)).reshape(len(x), -1) + w["bias"]


def forward(path, graph, learned=None):
    """Every layer's output, the last being the logits. `learned` has each node's row of the run's table."""
    tensors, options = read_weights(path)
    x, (src, dst) = graph["features"].astype(float), graph["edges"]
    if options["self-loops"] == "on":
        src, dst = (np.append(end[src != dst], np.arange(len(x))) for end in (src, dst))
    if "normalize" in options:
        x /= np.abs(x).sum(1, keepdims=True)
    x = x if learned is None else np.hstack([x, learned])
    convolve, outputs = {"sage": sage, "gcn": gcn, "gat": gat}[options["model"]], []
    n_layers = options["fanout"].count(",") + 1
    for i in range(n_layers):
        own = {name.split(".", 2)[2]: w for name, w in tensors.items() if name.startswith(f"convs.{i}.")}
        h = convolve(own, x, src, dst)
        if i + 1 < n_layers:
            if "layer-norm" in options:
                h = (h - h.mean(1, keepdims=True)) / np.sqrt(h.var(1, keepdims=True) + 1e-5)
                h = h * tensors[f"norms.{i}.weight"] + tensors[f"norms.{i}.bias"]
            h = np.where(h > 0, h, np.expm1(np.minimum(h, 0)) if options["activation"] == "elu" else 0)
            h = h + x if "residual" in options and h.shape == x.shape else h
        outputs.append(x := h)
    return outputs
