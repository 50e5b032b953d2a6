"""Records what PyTorch Geometric's layers compute for typed_cases.py, under gnn-train's names for the tensors.

Run it in an environment with torch and torch_geometric: python tests/train/record_typed_pyg.py
"""

import json

import torch
import torch.nn.functional as F
import torch_geometric
import typed_cases as cases
from torch import nn
from torch_geometric.nn import GATConv, HeteroConv, HGTConv, SAGEConv

EDGES = {relation: torch.tensor(pairs, dtype=torch.long).view(-1, 2).T for relation, pairs in cases.EDGES.items()}


def widen(nodes):
    """Those nodes of each type and their in-neighbours. A type that could be reached has a key, even without nodes."""
    more = {kind: set(some) for kind, some in nodes.items()}
    for (src, _, dst), pairs in cases.EDGES.items():
        if dst in nodes:
            more.setdefault(src, set()).update(u for u, v in pairs if v in nodes[dst])
    return {kind: sorted(more[kind]) for kind in cases.COUNTS if kind in more}


class Network:
    """Runs on the whole graph. Batch norm takes its statistics from the rows that a batch of the seeds would hold."""

    def __init__(self, options):
        self.options = options
        self.parts = {}  # a name of ours: the tensor that holds it, and the view that finds it there
        self.modules = nn.ModuleList()
        hidden, n_layers = options["hidden"], options["fanout"].count(",") + 1
        self.rows = [{"paper": cases.SEEDS}]
        for _ in range(n_layers):
            self.rows.insert(0, widen(self.rows[0]))
        widths, self.inputs, self.layers = cases.WIDTHS, {}, []
        if options["input-layer"] == "on":
            self.inputs = {k: self.add(f"inputs.{k}", nn.Linear(widths[k], hidden, bias=False)) for k in self.rows[0]}
            widths = dict.fromkeys(widths, hidden)
        for layer, made in enumerate(self.rows[1:]):
            is_hidden = layer + 1 < n_layers or options["head"] != "none"
            width, heads = (hidden, options.get("heads")) if is_hidden else (cases.N_CLASSES, 1)
            relations = [r for r in EDGES if r[2] in made]
            conv = getattr(self, options["model"])(f"convs.{layer}", relations, widths, width, heads)
            alone = [k for k in made if all(r[2] != k for r in relations)]
            lins = {k: self.add(f"lins.{layer}.{k}", nn.Linear(widths[k], width)) for k in alone}
            groups = {"": list(made)} if options.get("share-weights") == "on" else {f".{k}": [k] for k in made}
            norms = [(kinds, self.norm(f"norms.{layer}{name}")) for name, kinds in groups.items() if is_hidden]
            self.layers.append((conv, lins, norms))
            widths = dict.fromkeys(widths, hidden)
        self.head = nn.Identity()
        if options["head"] == "linear":
            self.head = self.add("classifier", nn.Linear(hidden, cases.N_CLASSES))
        if options["head"] == "mlp":
            first, last = nn.Linear(hidden, hidden), nn.Linear(hidden, cases.N_CLASSES)
            self.head = nn.Sequential(self.add("mlp.0", first), self.norm("mlp.1"), nn.ReLU(), self.add("mlp.4", last))

    def add(self, prefix, module):
        self.modules.append(module)
        for name, tensor in module.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                self.parts[f"{prefix}.{name}"] = tensor, lambda whole: whole
        return module

    def norm(self, name):
        kinds = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
        return self.add(name, kinds[self.options["norm"]](self.options["hidden"]))

    def summed(self, prefix, convs):
        for relation, conv in convs.items():
            self.add(f"{prefix}.convs.<{'___'.join(relation)}>", conv)
        hetero = HeteroConv(convs)
        return lambda x: hetero(x, EDGES)

    def rsage(self, prefix, relations, widths, width, _):
        return self.summed(prefix, {r: SAGEConv((widths[r[0]], widths[r[2]]), width) for r in relations})

    def rgat(self, prefix, relations, widths, width, heads):
        shared = self.options["share-weights"] == "on"

        def gat(n_src, n_dst):
            inputs = n_src if shared and n_src == n_dst else (n_src, n_dst)
            return GATConv(inputs, width // heads, heads, add_self_loops=False, residual=not shared)

        conv = self.summed(prefix, {r: gat(widths[r[0]], widths[r[2]]) for r in relations})
        if not shared:
            return conv
        skips = {}
        for kind in cases.COUNTS:
            if widths[kind] not in skips and any(r[2] == kind for r in relations):
                skips[widths[kind]] = self.add(f"{prefix}.skips.{kind}", nn.Linear(widths[kind], width))
        return lambda x: {kind: rows + skips[widths[kind]](x[kind]) for kind, rows in conv(x).items()}

    def hgt(self, prefix, relations, widths, width, heads):
        """HGTConv packs a type's three maps into one tensor, and all relations' matrices."""
        kinds = [k for k in cases.COUNTS if any(k in r for r in relations)]
        conv = HGTConv({k: widths[k] for k in kinds}, width, (kinds, relations), heads)
        self.modules.append(conv)
        for kind in kinds:
            sends, receives = (any(r[end] == kind for r in relations) for end in (0, 2))
            for i, (letter, is_used) in enumerate({"k": sends, "q": receives, "v": sends}.items()):
                for name, tensor in conv.kqv_lin.lins[kind].named_parameters() if is_used else ():
                    self.parts[f"{prefix}.{letter}_lin.lins.{kind}.{name}"] = tensor, lambda t, i=i: t.chunk(3)[i]
            if receives:
                self.add(f"{prefix}.out_lin.lins.{kind}", conv.out_lin.lins[kind])
            if receives and widths[kind] == width:
                self.parts[f"{prefix}.skip.{kind}"] = conv.skip[kind], lambda whole: whole
        for i, relation in enumerate(relations):
            own = f"{prefix}.convs.<{'___'.join(relation)}>"
            self.parts[f"{own}.p_rel"] = conv.p_rel["__".join(relation)], lambda whole: whole
            for name in ("k_rel", "v_rel"):
                self.parts[f"{own}.{name}"] = getattr(conv, name).weight, lambda t, i=i: t[i :: len(relations)]
        return lambda x: conv({k: x[k] for k in kinds}, {r: EDGES[r] for r in relations})

    def __call__(self, training):
        self.modules.train(training)
        x = {kind: torch.tensor(cases.features(kind)) for kind in self.rows[0]}
        x |= {kind: lin(x[kind]) for kind, lin in self.inputs.items()}
        for (conv, lins, norms), rows in zip(self.layers, self.rows[1:], strict=True):
            h = conv(x) | {kind: lin(x[kind]) for kind, lin in lins.items()}
            for kinds, norm in norms:
                chosen = [torch.tensor(rows[k]) if training else torch.arange(cases.COUNTS[k]) for k in kinds]
                normed = norm(torch.cat([h[k][some] for k, some in zip(kinds, chosen, strict=True)]))
                for kind, some, part in zip(kinds, chosen, normed.split([len(c) for c in chosen]), strict=True):
                    h[kind] = getattr(F, self.options["activation"])(h[kind].index_put((some,), part))
                    if "residual" in self.options and h[kind].shape == x[kind].shape:
                        h[kind] = h[kind] + x[kind]
            x = h
        return self.head(x["paper"][cases.SEEDS] if training else x["paper"])


def listed(values):
    return [float(f"{value:.8g}") for value in values.flatten().tolist()]


def record(options):
    network = Network(cases.DEFAULTS[options["model"]] | options)
    tensors = {}
    for name, (tensor, view) in network.parts.items():
        part = view(tensor.data)
        shape = part.flatten(0, 1).shape if name.endswith(("k_rel", "v_rel")) else part.shape
        part.copy_(torch.tensor(cases.start_value(name, shape)).view_as(part))
        tensors[name] = {"shape": list(shape)}
    loss = F.cross_entropy(network(training=True), torch.tensor(cases.LABELS[cases.SEEDS]))
    loss.backward()
    for name, (tensor, view) in network.parts.items():
        key, values = ("gradient", tensor.grad) if tensor.requires_grad else ("after", tensor)
        tensors[name][key] = listed(cases.digest(name, view(values).numpy()))
    return {"loss": loss.item(), "logits": listed(network(training=False)), "tensors": tensors}


def main():
    torch.set_default_dtype(torch.float64)
    recording = {"recorded_with": f"torch {torch.__version__}, torch_geometric {torch_geometric.__version__}"}
    recording |= {name: record(options) for name, options in cases.CASES.items()}
    cases.RECORDING.write_text(json.dumps(recording, allow_nan=False, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
