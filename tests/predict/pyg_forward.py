"""Loads a run's weights into PyTorch Geometric: pyg_forward.py WEIGHTS GRAPH.npz LOGITS.npy"""

import json
import sys

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.utils import add_self_loops, remove_self_loops


class Network(torch.nn.Module):
    def __init__(self, about):
        super().__init__()
        self.options = options = about["options"]
        hidden, n_hidden, loops = int(options["hidden"]), options["fanout"].count(","), options["self-loops"] == "on"
        make = {
            "sage": lambda d, o, heads: SAGEConv(d, o),
            "gcn": lambda d, o, heads: GCNConv(d, o, add_self_loops=loops),
            "gat": lambda d, o, heads: GATConv(d, o // heads, heads=heads, add_self_loops=loops),
        }[options["model"]]
        widths = [about["features"], *[hidden] * n_hidden, about["task"]["outputs"]]
        heads = [*[int(options["heads"])] * n_hidden, 1]
        self.convs = torch.nn.ModuleList(map(make, widths, widths[1:], heads))
        norm = torch.nn.LayerNorm if "layer-norm" in options else torch.nn.Identity
        self.norms = torch.nn.ModuleList(norm(hidden) for _ in range(n_hidden))

    def forward(self, x, edges):
        if "normalize" in self.options:
            x = F.normalize(x, p=1)
        if self.options["model"] == "sage" and self.options["self-loops"] == "on":
            edges = add_self_loops(remove_self_loops(edges)[0], num_nodes=len(x))[0]
        for conv, norm in zip(self.convs[:-1], self.norms, strict=True):
            h = getattr(F, self.options["activation"])(norm(conv(x, edges)))
            x = x + h if "residual" in self.options and x.shape == h.shape else h
        return self.convs[-1](x, edges)


def main(weights, graph, out):
    with safe_open(weights, "pt") as file:
        network = Network(json.loads(file.metadata()["gnnstream"]))
    network.load_state_dict(load_file(weights), strict=True)
    arrays = np.load(graph)
    with torch.no_grad():
        np.save(out, network.eval()(torch.tensor(arrays["features"]), torch.tensor(arrays["edges"])).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
