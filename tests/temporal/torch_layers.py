"""The temporal models' layers in PyTorch, for one query at a time, with nothing merged or moved.

Each layer's `export` gives its parameters under the names and shapes that gnn-train has for them.
"""

import torch
import torch.nn.functional as F
from torch import nn


def within(prefix, tensors):
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def whole(prefix, module):
    return within(prefix, dict(module.named_parameters()))


def by_part(weight, widths):
    """The columns of a layer over concatenated inputs; an absent part has no tensor."""
    return {
        name: part for name, part in zip(widths, weight.split(list(widths.values()), 1), strict=True) if part.numel()
    }


def with_bias(linear):
    return torch.cat([linear.weight, linear.bias[:, None]], 1)


def attend(query, keys, values, heads):
    """One query (d) over keys and values (n, d)."""
    if not len(keys):
        return torch.zeros_like(query)
    slices = zip(query.chunk(heads), keys.chunk(heads, 1), values.chunk(heads, 1), strict=True)
    return torch.cat([torch.softmax(F.leaky_relu(k @ q, 0.2), 0) @ v for q, k, v in slices])


class TimeEncoding(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.frequency, self.phase = nn.Parameter(torch.empty(width)), nn.Parameter(torch.empty(width))

    def forward(self, age):
        return torch.cos(self.frequency * torch.tensor(age, dtype=torch.float32).item() + self.phase)

    def export(self):
        return whole("time", self) if len(self.phase) else {}


class Attention(nn.Module):
    def __init__(self, d_in, d_edge, d_time, d, heads):
        super().__init__()
        self.d_in, self.d_time, self.d, self.heads = d_in, d_time, d, heads
        self.time = TimeEncoding(d_time)
        self.query = nn.Linear(d_in + d_time, d) if d_in + d_time else None
        self.key, self.value = (nn.Linear(d_in + d_edge + d_time, d) for _ in range(2))
        self.out, self.norm = nn.Linear(d + d_in, d), nn.LayerNorm(d)

    def forward(self, h, neighbors):
        """A neighbour is its embedding, the event's features and the event's age."""
        query = self.query(torch.cat([h, self.time(0)])) if self.query else torch.ones(self.d)
        rows = [torch.cat([other, edge, self.time(age)]) for other, edge, age in neighbors]
        x = torch.stack(rows) if rows else torch.zeros(0, self.key.in_features)
        summary = attend(query, self.key(x), self.value(x), self.heads)
        return self.norm(F.relu(self.out(torch.cat([summary, h]))))

    def export(self):
        tensors = self.time.export() | whole("norm", self.norm)
        if self.query:
            parts = by_part(self.query.weight, {"weight": self.d_in, "time_weight": self.d_time})
            tensors |= within("query", parts | {"bias": self.query.bias})
        parts = by_part(self.out.weight, {"weight": self.d, "self_weight": self.d_in})
        tensors |= within("out", parts | {"bias": self.out.bias})
        return tensors | {"key.weight": with_bias(self.key), "value.weight": with_bias(self.value)}


class CellUpdater(nn.Module):
    def __init__(self, cell, d_mail, d_time, d):
        super().__init__()
        self.widths = {"weight": d_mail, "time_weight": d_time}
        self.time, self.cell = TimeEncoding(d_time), cell(d_mail + d_time, d)

    def forward(self, state, mails, ages):
        (mail,), (age,) = mails, ages
        return self.cell(torch.cat([mail, self.time(age)]), state)

    def export(self):
        mail = within("mail", by_part(self.cell.weight_ih, self.widths) | {"bias": self.cell.bias_ih})
        return self.time.export() | mail | {"state.weight": self.cell.weight_hh, "state.bias": self.cell.bias_hh}


class TransformerUpdater(nn.Module):
    def __init__(self, d_mail, d_time, d, heads):
        super().__init__()
        self.heads, self.time = heads, TimeEncoding(d_time)
        self.query, self.norm, self.out = nn.Linear(d, d), nn.LayerNorm(d), nn.Linear(d, d)
        self.key, self.value = (nn.Linear(d_mail + d_time, d) for _ in range(2))

    def forward(self, state, mails, ages):
        y = torch.stack([torch.cat([mail, self.time(age)]) for mail, age in zip(mails, ages, strict=True)])
        return F.relu(self.out(self.norm(state + attend(self.query(state), self.key(y), self.value(y), self.heads))))

    def export(self):
        tensors = self.time.export() | whole("query", self.query) | whole("norm", self.norm) | whole("out", self.out)
        return tensors | {"key.weight": with_bias(self.key), "value.weight": with_bias(self.value)}


class Combiner(nn.RNNCell):
    def combine(self, oldest_first):
        state = torch.zeros(self.hidden_size)
        for embedding in oldest_first:
            state = self(embedding, state)
        return state

    def export(self):
        inputs = {"input.weight": self.weight_ih, "input.bias": self.bias_ih}
        return inputs | {"state.weight": self.weight_hh, "state.bias": self.bias_hh}


class Predictor(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.src, self.dst, self.out = nn.Linear(d, d), nn.Linear(d, d), nn.Linear(d, 1)

    def forward(self, src, dst):
        return self.out(F.relu(self.src(src) + self.dst(dst)))[0]


def make_updater(o, d_edge):
    sizes = 2 * o.state_dim + d_edge, o.state_time_dim, o.state_dim
    if o.updater == "transformer":
        return TransformerUpdater(*sizes, o.state_heads)
    return None if o.updater == "none" else CellUpdater({"gru": nn.GRUCell, "rnn": nn.RNNCell}[o.updater], *sizes)


class Layers(nn.Module):
    """All that a model learns. A part that it lacks is None."""

    def __init__(self, o, d_node, d_edge):
        super().__init__()
        self.updater = make_updater(o, d_edge)
        self.features = None
        if self.updater and d_node:
            self.features = nn.Identity() if d_node == o.state_dim else nn.Linear(d_node, o.state_dim)
        n_layers = len(o.fanout.split(",")) if o.encoder == "attention" else 0
        inputs = [o.state_dim if self.updater else d_node] + [o.hidden] * n_layers
        self.attention = nn.ModuleList(
            nn.ModuleList(Attention(d_in, d_edge, o.time_dim, o.hidden, o.heads) for _ in range(o.snapshots))
            for d_in in inputs[:n_layers]
        )
        self.norm = None if n_layers else nn.LayerNorm(o.hidden)
        self.projection = nn.Linear(1, o.hidden) if o.encoder == "jodie" else None
        self.combiner = Combiner(o.hidden, o.hidden) if o.snapshots > 1 else None
        self.predictor = Predictor(o.hidden)

    def export(self):
        tensors = {}
        for name in "features", "norm", "projection", "predictor":
            tensors |= whole(name, getattr(self, name)) if getattr(self, name) else {}
        for name in "updater", "combiner":
            tensors |= within(name, getattr(self, name).export()) if getattr(self, name) else {}
        for layer, snapshots in enumerate(self.attention):
            for snapshot, attention in enumerate(snapshots):
                tensors |= within(f"attention.{layer}.{snapshot}", attention.export())
        return tensors
