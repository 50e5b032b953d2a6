"""Runs torch_layers.py over a stream, as slowly as it is defined: sampling, memory, mail and negatives.

Times count from the first event's. Nothing is cached, so a node's state is computed again for every query.
"""

import math
from collections import defaultdict, namedtuple
from types import SimpleNamespace

import torch
from model_cases import N_EVENTS, N_NODES, N_TRAINING, SEED
from torch_layers import Layers

FOR_SAMPLING, FOR_EVALUATION, FOR_NEGATIVES = 3, 4, 8  # of base/random.h

Event = namedtuple("Event", "id src dst time")
Neighbor = namedtuple("Neighbor", "event node time")
Mail = namedtuple("Mail", "content time age")  # the age is since the receiver's memory was written


def fold(key, *parts):
    for part in parts:
        key = (key + (part + 1) * 0x9E3779B97F4A7C15) % 2**64
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
        key ^= key >> 31
    return key


def pick(bits, pool):
    return pool[bits * len(pool) >> 64]


class Writes:
    """What some events do to memory, in their order."""

    def __init__(self):
        self.mails, self.states = defaultdict(list), {}


class Memory:
    def __init__(self, o, d_edge):
        self.keeps = o.mail
        self.states, self.times = [torch.zeros(o.state_dim)] * N_NODES, [0] * N_NODES
        self.mailboxes = [[Mail(torch.zeros(2 * o.state_dim + d_edge), 0, 0)] * o.mailbox] * N_NODES
        self.held, self.held_time = Writes(), -math.inf

    def apply(self, writes):
        for node, mails in writes.mails.items():
            mean = Mail(*(sum(values) / len(mails) for values in zip(*mails, strict=True)))
            self.mailboxes[node] = [*self.mailboxes[node][1:], mean if self.keeps == "mean" else mails[-1]]
        for node, (state, time) in writes.states.items():
            self.states[node], self.times[node] = state, time

    def write(self, mails, states, next_time):
        """Writes at the time of the next batch's first event are held until that time has passed."""
        ended, now = Writes(), Writes()
        if next_time > self.held_time:
            ended, self.held, self.held_time = self.held, Writes(), next_time
        for node, mail in mails:
            (self.held if mail.time == next_time else now).mails[node].append(mail)
        for node, state, time in states:
            (self.held if time == next_time else now).states[node] = state, time
        self.apply(ended)
        self.apply(now)


class Replay:
    def __init__(self, case, numbering, learned):
        stream, self.o = case.stream, SimpleNamespace(**case.settings())
        self.events = [
            Event(i, int(u), int(v), float(t)) for i, (u, v, t) in enumerate(zip(*stream.events(), strict=True))
        ]
        self.edge_features = torch.tensor(stream.edge_features()).double()
        adds = self.o.updater in ("gru", "rnn") and self.o.add_features == "on"
        reads = (adds or self.o.updater == "none") and not self.o.no_features
        self.node_features = torch.tensor(stream.node_features()[:, : stream.node_width * reads]).double()
        self.learned, self.looked_up = torch.tensor(learned).double().requires_grad_(), set()
        self.stream, self.numbering = stream, numbering
        self.step = None  # of the first epoch, from 0; None in evaluation
        self.fanouts = [int(k) for k in self.o.fanout.split(",")]
        self.layers = Layers(self.o, self.node_features.shape[1] + self.o.embedding_dim, stream.edge_width)
        self.forget()

    def forget(self):
        self.memory = Memory(self.o, self.edge_features.shape[1])

    def negative(self, event, k):
        training = self.step is not None
        destinations = dict.fromkeys(e.dst for e in self.events[: N_TRAINING if training else N_EVENTS])
        pool = self.numbering if self.o.negatives == "all" else list(destinations)
        return pick(fold(0, SEED, FOR_NEGATIVES, 0 if training else -1, event.id, k), pool)

    def sample(self, node, time, hop, snapshot):
        end = time - snapshot * self.o.duration
        start = end - self.o.duration if self.o.duration else -math.inf
        candidates = [
            Neighbor(e.id, e.src if e.dst == node else e.dst, e.time)
            for e in self.events
            if start <= e.time < end and (e.dst == node or self.stream.undirected and e.src == node)
        ]
        if self.o.strategy == "recent" or len(candidates) <= self.fanouts[hop]:
            return candidates[-self.fanouts[hop] :]
        key = fold(0, SEED, FOR_EVALUATION) if self.step is None else fold(0, SEED, FOR_SAMPLING, 0, self.step)
        key = fold(key, snapshot, hop, self.stream.stored_time(time), len(candidates), candidates[-1].event)
        return [pick(fold(key, draw), candidates) for draw in range(self.fanouts[hop])]

    def updated_state(self, node, time):
        mails = self.memory.mailboxes[node]
        if self.o.state_time == "mail":
            ages = [mail.age for mail in mails]
        elif self.o.updater == "transformer":
            ages = [time - mail.time for mail in mails]
        else:
            ages = [time - self.memory.times[node]]
        return self.layers.updater(self.memory.states[node], [mail.content for mail in mails], ages)

    def input(self, node, time):
        self.looked_up.add(node)
        own = torch.cat([self.node_features[node], self.learned[node]])
        if not self.layers.updater:
            return own
        state = self.updated_state(node, time)
        return state + self.layers.features(own) if self.layers.features else state

    def attended(self, node, time, hop, snapshot):
        """The output of the layer that this hop feeds."""
        if hop == len(self.fanouts):
            return self.input(node, time)
        neighbors = []
        for n in self.sample(node, time, hop, snapshot):
            h = self.attended(n.node, time if self.o.prop_time == "on" else n.time, hop + 1, snapshot)
            neighbors.append((h, self.edge_features[n.event], time - n.time))
        return self.layers.attention[-1 - hop][snapshot](self.attended(node, time, hop + 1, snapshot), neighbors)

    def embed(self, node, time):
        if self.o.encoder == "attention":
            oldest_first = [self.attended(node, time, 0, s) for s in reversed(range(self.o.snapshots))]
            return self.layers.combiner.combine(oldest_first) if self.layers.combiner else oldest_first[0]
        h = self.layers.norm(self.input(node, time))
        if self.o.encoder == "identity":
            return h
        elapsed = torch.tensor([(time - self.memory.times[node]) / (time + 1)], dtype=torch.float32)
        return h * (1 + self.layers.projection(elapsed.double()))

    def logits(self, event, n_negatives):
        """The event's own, then its negatives'."""
        src = self.embed(event.src, event.time)
        others = [event.dst] + [self.negative(event, k) for k in range(n_negatives)]
        return torch.stack([self.layers.predictor(src, self.embed(dst, event.time)) for dst in others])

    def deliveries(self, event, src_state, dst_state):
        edge = self.edge_features[event.id]
        own = [
            (event.src, torch.cat([src_state, dst_state, edge])),
            (event.dst, torch.cat([dst_state, src_state, edge])),
        ]
        senders = own if self.o.deliver == "neighbors" else []
        forwarded = [(n.node, content) for end, content in senders for n in self.sample(end, event.time, 0, 0)]
        return [
            (node, Mail(content, event.time, event.time - self.memory.times[node])) for node, content in forwarded + own
        ]

    @torch.no_grad()
    def remember(self, first, end):
        """Call it after the batch's logits, and before the weights change."""
        if not self.layers.updater:
            return
        mails, states = [], []
        for e in self.events[first:end]:
            src_state, dst_state = self.updated_state(e.src, e.time), self.updated_state(e.dst, e.time)
            mails += self.deliveries(e, src_state, dst_state)
            states += [(e.src, src_state, e.time), (e.dst, dst_state, e.time)]
        self.memory.write(mails, states, self.events[end].time if end < N_EVENTS else math.inf)
