"""The streams, models and weights that record_torch.py and test_temporal_models.py share. It needs only NumPy."""

import json
import subprocess
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("torch_values.npz")
N_EVENTS, N_TRAINING, N_BEFORE_TEST = 200, 140, 170  # 70/15/15; neither bound is a multiple of the batch size
BATCH_SIZE, SEED, FIRST_TIME = 8, 5, 1_700_000_000
N_NODES, N_SOURCES = 11, 6  # of a bipartite stream's nodes, the first N_SOURCES are sources
# Runs of equal times: over one boundary between batches, over three, up to one, and over the ends of both splits.
TIES = [(6, 11), (14, 35), (38, 48), (133, 147), (166, 178)]

WIDTHS = {"hidden": 6, "time_dim": 5, "state_time_dim": 7}
DEFAULTS = {"fanout": "10", "strategy": "recent", "prop_time": "off", "snapshots": 1, "duration": 0, "heads": 2}
DEFAULTS |= {"encoder": "attention", "updater": "none", "state_time": "query", "state_heads": 2, "mailbox": 1}
DEFAULTS |= {"deliver": "self", "mail": "last", "add_features": "on", "frequency_steps": "relative"}
DEFAULTS |= {"embedding_dim": 0, "no_features": False}
PRESETS = {
    "tgn": {"updater": "gru", "state_time": "mail"},
    "jodie": {"updater": "rnn", "encoder": "jodie"},
    "apan": {"updater": "transformer", "mailbox": 10, "deliver": "neighbors", "encoder": "identity"},
    "tgat": {"fanout": "10,10", "strategy": "uniform"},
    "dysat": {"fanout": "10,10", "strategy": "uniform", "prop_time": "on", "snapshots": 3, "time_dim": 0},
}


def generator(name):
    """Unlike default_rng, RandomState draws the same in every version of NumPy."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def draw_weights(name, shape):
    """No parameter keeps its initial value, as a 0 or a 1 would hide a term. Biases keep most ReLUs open."""
    values = generator(name).uniform(-0.6, 0.6, shape)
    return (values + name.endswith("norm.weight") + 0.4 * name.endswith("out.bias")).astype(np.float32)


@dataclass(frozen=True)
class Stream:
    node_width: int = 0
    edge_width: int = 2
    undirected: bool = True
    bipartite: bool = False
    ties: bool = False  # between batches; within a batch there are always some
    tick: float = 1

    def events(self):
        """Sources, destinations and times since the first. There are hubs, repeated pairs and self-loops."""
        rng = generator("events")
        ranges = [(0, N_SOURCES), (N_SOURCES, N_NODES)] if self.bipartite else [(0, N_NODES)] * 2
        src, dst = (low + ((high - low) * rng.rand(N_EVENTS) ** 1.7).astype(int) for low, high in ranges)
        gaps = rng.randint(0, 4, N_EVENTS)
        gaps[::BATCH_SIZE] += 1
        for first, end in TIES if self.ties else []:
            gaps[first], gaps[first + 1 : end], gaps[end] = 1, 0, 2
        return src, dst, (np.cumsum(gaps) - gaps[0]) * self.tick

    def stored_time(self, time):
        """A store counts in the last decimal place that its times need."""
        places = len(f"{self.tick:g}".partition(".")[2])
        return round((FIRST_TIME + time) * 10**places)

    def edge_features(self):
        return draw_weights("edge features", (N_EVENTS, self.edge_width))

    def node_features(self):
        """In a bipartite stream only the sources have any."""
        features = draw_weights("node features", (N_NODES, self.node_width))
        features[N_SOURCES if self.bipartite else N_NODES :] = 0
        return features

    def write(self, folder):
        """Returns the arguments of gnn-ingest, which will make folder/store."""
        src, dst, times = self.events()
        rows = zip(src, dst - N_SOURCES * self.bipartite, FIRST_TIME + times, strict=True)
        (folder / "events.csv").write_text("src,dst,time\n" + "".join(f"{u},{v},{t}\n" for u, v, t in rows))
        arguments = [folder / "events.csv", folder / "store"]
        arguments += ["--undirected"] * self.undirected + ["--bipartite"] * self.bipartite
        own_features = self.node_features()[: N_SOURCES if self.bipartite else N_NODES]
        for flag, features in ("features", own_features), ("edge-features", self.edge_features()):
            if features.size:
                np.save(folder / f"{flag}.npy", features)
                arguments += [f"--{flag}", folder / f"{flag}.npy"]
        return arguments

    def numbering(self, build, store):
        """Our nodes in the store's own order, in which `--negatives all` draws them."""
        arrays = [f"type/{i}/ids" for i in range(1 + self.bipartite)]
        dump = subprocess.run([build / "tests" / "dump_store", store, *arrays], capture_output=True, check=True)
        ids = np.frombuffer(dump.stdout, "<i8")
        return (ids + N_SOURCES * (self.bipartite & (np.arange(N_NODES) >= N_SOURCES))).tolist()


@dataclass(frozen=True)
class Case:
    model: str
    stream: Stream
    options: dict = field(default_factory=dict)  # flags, with _ for -
    steps: tuple = (8,)  # after which Adam's mean gradient is compared
    evaluates: bool = False

    def given(self):
        widths = {name: width for name, width in WIDTHS.items() if name not in PRESETS[self.model]}
        return widths | {"lr": 0, "negatives": "destinations"} | self.options

    def flags(self):
        given = self.given() | {"model": self.model, "batch_size": BATCH_SIZE, "seed": SEED}
        given |= {"dropout": 0, "attention_dropout": 0, "weight_decay": 0}
        words = [word for name, value in given.items() for word in ("--" + name.replace("_", "-"), value)]
        return [word for word in words if word is not True]

    def learned_rows(self, build, run):
        """Those of a run's latest checkpoint, by our nodes."""
        types = json.loads((run / "run.json").read_text())["embedded_types"]
        for name in types:
            command = [build / "bin" / "gnn-predict", run, "--table", "--last", "--devices", "cpu", "--type", name]
            subprocess.run([*command, "--force", "--out", run / f"{name}.npy"], capture_output=True, check=True)
        return np.vstack([np.load(run / f"{name}.npy") for name in types])

    def settings(self):
        """Every option's value, as the documentation gives them."""
        return DEFAULTS | {"state_dim": self.given()["hidden"]} | PRESETS[self.model] | self.given()


PLAIN, FEATURED, BARE, TIED = Stream(), Stream(node_width=3), Stream(edge_width=0), Stream(ties=True)
DIRECTED = Stream(node_width=6, undirected=False)
EACH_STEP = (1, 2, 3, 8)
UNEVEN = {"heads": 3, "state_heads": 2, "state_dim": 4}  # so that no width can stand in for another
QUERY, FORWARD, MEAN = {"state_time": "query"}, {"deliver": "neighbors", "fanout": "3"}, {"mail": "mean"}
# Adagrad alone would hide a gradient's scale, so it competes with a penalty.
LEARNED = {"embedding_dim": 2, "embedding_optimizer": "row-adagrad", "embedding_lr": 0.1, "embedding_l2": 0.001}
CASES = {
    "tgn": Case("tgn", FEATURED, {"negatives": "all"}, EACH_STEP, evaluates=True),
    "jodie": Case("jodie", FEATURED, {}, EACH_STEP),
    "apan": Case("apan", FEATURED, {}, EACH_STEP),
    "tgat": Case("tgat", FEATURED, {}, EACH_STEP),
    "dysat": Case("dysat", FEATURED, {"duration": 5}, EACH_STEP),
    "tgn_query": Case("tgn", FEATURED, QUERY, EACH_STEP),
    "tgn_uneven": Case("tgn", FEATURED, UNEVEN),
    "tgn_query_uneven": Case("tgn", Stream(tick=0.25), UNEVEN | QUERY),
    "tgn_learning": Case("tgn", PLAIN, {"lr": 0.01}),
    "tgn_learning_absolute": Case("tgn", PLAIN, {"lr": 0.01, "frequency_steps": "absolute"}),
    "tgn_directed": Case("tgn", DIRECTED, {"fanout": "3"}),
    "tgn_bare": Case("tgn", BARE),
    "tgn_timeless": Case("tgn", FEATURED, {"time_dim": 0, "state_time_dim": 0, "add_features": "off"}),
    "tgn_bipartite": Case("tgn", Stream(node_width=3, bipartite=True)),
    "tgn_bipartite_directed": Case("tgn", Stream(bipartite=True, undirected=False), {"negatives": "all"}),
    "tgn_two_layers": Case("tgn", FEATURED, UNEVEN | {"fanout": "3,2"}),
    "tgn_query_two_layers": Case("tgn", DIRECTED, QUERY | {"fanout": "2,3", "prop_time": "on"}),
    "tgn_snapshots": Case("tgn", PLAIN, QUERY | FORWARD | {"snapshots": 2, "duration": 9}),
    "tgn_mean": Case("tgn", PLAIN, MEAN),
    "tgn_forwarded": Case("tgn", PLAIN, FORWARD | {"fanout": "3,2"}),
    "tgn_forwarded_mean": Case("tgn", PLAIN, FORWARD | MEAN | {"strategy": "uniform"}),
    "tgn_ties": Case("tgn", TIED, evaluates=True),
    "tgn_query_ties": Case("tgn", TIED, QUERY),
    "tgn_forwarded_mean_ties": Case("tgn", TIED, FORWARD | MEAN),
    "jodie_bare": Case("jodie", Stream(edge_width=0, tick=0.25)),
    "jodie_mail_ties": Case("jodie", Stream(node_width=6, bipartite=True, ties=True), {"state_time": "mail"}),
    "apan_directed": Case("apan", DIRECTED, {"mailbox": 2, "state_heads": 1, "state_time_dim": 3}),
    "apan_ties": Case("apan", TIED, {"mailbox": 3, "eval_negatives": 3}, evaluates=True),
    "apan_mean_ties": Case("apan", TIED, MEAN | {"mailbox": 3}),
    "apan_mail_attention": Case("apan", BARE, UNEVEN | {"mailbox": 2, "state_time": "mail", "encoder": "attention"}),
    "tgat_bare": Case("tgat", BARE, {"fanout": "3,2"}, evaluates=True),
    "tgat_recent_ties": Case("tgat", Stream(ties=True), {"strategy": "recent", "fanout": "3,2", "duration": 7}),
    "dysat_edges_only": Case("dysat", Stream(tick=0.25), {"duration": 4.5, "snapshots": 2, "fanout": "2,3"}),
    "dysat_bare": Case("dysat", BARE, {"duration": 5}),
    "tgn_learned": Case("tgn", FEATURED, LEARNED | {"embedding_dim": 4, "fanout": "3"}, evaluates=True),
    "tgn_query_learned": Case("tgn", TIED, LEARNED | QUERY | {"embedding_dim": 6, "fanout": "2,2"}),
    "jodie_learned": Case("jodie", Stream(node_width=3, bipartite=True), LEARNED),
    "apan_learned": Case("apan", FEATURED, LEARNED),
    "tgat_learned": Case("tgat", FEATURED, LEARNED | {"fanout": "2,2"}),
    "dysat_learned": Case("dysat", FEATURED, LEARNED | {"duration": 5, "fanout": "2", "no_features": True}),
}
