"""Tiny inputs, and the commands that are run on them under faults."""

import gzip
import re
import shutil

import numpy as np
from programs import BUILD, SOURCE
from sweep import NO_FAULT, Scenario
from training import generate, simulator
from typed_graphs import write_graph

N_NODES, N_EVENTS = 40, 120
STEPS = ["--threads", 2, "--memory", "1G", "--hidden", 8, "--batch-size", 16]
STATIC = ["--fanout", "3,2"]
UNCACHED = ["--host-cache", 0, "--io"]
TEMPORAL = ["--time-dim", 4, "--state-time-dim", 4, "--fanout", 2, "--batch-size", 48]

INGESTS = {
    "text": "edges.csv.gz --features features.csv --labels labels.csv --undirected",
    "arrays": "graph.npz --undirected --dtype f16",
    "torch": "graph.pt",
    "masks": "masks/ --split 1",
    "shards": "shards/",
    "ogb": "ogbn-plain/",
    "jodie": "jodie.csv --bipartite",
    "held-out": "graph.npz --undirected --holdout 0.6,0.2,0.2",
    "typed": "typed/schema.yml --undirected",
    "temporal": "events.csv --undirected --edge-features marks.npy --timed-labels timed.csv",
    "clicks": "clicks.csv --label clicked --numeric price --categorical user,item",
}
# The store, and the flags.
TRAININGS = {
    "nodes": ("arrays", *STATIC, *UNCACHED, "uring"),
    "nodes-pread": ("text", *STATIC, "--model", "gat", *UNCACHED, "pread"),
    "typed": ("typed", *STATIC, "--model", "rgat"),
    "links": ("held-out", *STATIC, "--task", "link", "--batch-size", 64),
    "temporal": ("temporal", *TEMPORAL, "--task", "link"),
    "embeddings": ("arrays", *STATIC, "--embedding-dim", 4, *UNCACHED, "uring"),
    "clicks": ("clicks", "--embedding-dim", 4, "--batch-size", 48),
    "split": ("arrays", "--config", SOURCE / "tests/faults/options.yml", "--devices", "cpu,cpu", "--parallel", "split"),
}
ON_GPUS = {
    "nodes": ("nodes", "cuda:0,cuda:1", "--gpu-cache", "25%", "--sampler", "gpu"),
    "split": ("split", "cuda:0,cuda:1", "--collective", "copy"),
    "typed": ("typed", "cuda:0"),
    "links": ("links", "cuda:0"),
    "temporal": ("temporal", "cuda:0,cuda:1"),
    "embeddings": ("embeddings", "cuda:0"),
    "clicks": ("clicks", "cuda:0"),
}
# The training, and the flags.
PREDICTIONS = {
    "sampled": ("nodes-pread", "--out out.csv --nodes {}/nodes.csv --host-cache 0"),
    "exact": ("nodes", "--out out.npy --exact"),
    "typed": ("typed", "--out out.csv"),
    "links": ("links", "--out out.csv --top 3"),
    "temporal": ("temporal", "--out out.csv --pairs {}/pairs.csv"),
    "embeddings": ("embeddings", "--out out.npy --table"),
    "clicks": ("clicks", "--out out.csv --rows {}/clicks.csv"),
}
LOADS = {
    "node": ("text", "--kind node --fanout 3,2 --split train --shuffle"),
    "link": ("held-out", "--kind link --fanout 2 --split train --negatives 1"),
    "subgraph": ("typed", "--kind subgraph --fanout 2,2 --type paper --edges induced"),
    "temporal": ("temporal", "--kind temporal --fanout 2 --negatives 1"),
}
NAMES = [f"ingest-{name}" for name in INGESTS] + ["ingest-new", "verify"]
NAMES += [f"{how}-{name}" for how in ("train", "resume") for name in TRAININGS]
NAMES += ["replace-embeddings", "labels-temporal"] + [f"predict-{name}" for name in PREDICTIONS]
NAMES += [f"load-{name}" for name in LOADS]
NAMES += [f"gpu-{name}" for name in ON_GPUS] + ["gpu_predict-sampled", "gpu_predict-exact"]
SLOW_NAMES = [f"tight-{name}" for name in ("ingest", "train", "tables", "exact")]


def write_inputs(folder):
    def table(name, header, *columns):
        text = "".join(",".join(map(str, row)) + "\n" for row in [[header], *zip(*columns, strict=True)]).encode()
        (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    rng = np.random.default_rng(0)
    ids = np.array([f"n{i}" for i in range(N_NODES)])
    src, dst = rng.integers(N_NODES, size=(2, N_EVENTS))
    features, labels = rng.random((N_NODES, 4), np.float32), rng.integers(3, size=N_NODES)
    times, marks = np.sort(rng.integers(1000, size=N_EVENTS)), rng.integers(2, size=N_EVENTS)
    table("edges.csv.gz", "src,dst", ids[src], ids[dst])
    table("features.csv", "id,a,b,c,d", ids, *features.T)
    table("labels.csv", "id,label", ids, np.array(["red", "green", "blue"])[labels])
    table("nodes.csv", "id", ids[::3])
    table("events.csv", "src,dst,time", src, dst, times)
    table("timed.csv", "node,time,label", src, times, marks)
    table("pairs.csv", "src,dst,time", src[::9], dst[::9], times[::9])
    table("clicks.csv", "clicked,price,user,item", marks, times, ids[src], dst % 7)
    np.save(folder / "marks.npy", rng.random((N_EVENTS, 2), np.float32))
    np.savez_compressed(folder / "graph.npz", edges=np.stack([src, dst]), features=features, labels=labels)
    shutil.copy(SOURCE / "tests/ingest/fixtures/graph.pt", folder)
    shutil.copytree(SOURCE / "tests/ingest/layout_fixtures/ogbn-plain", folder / "ogbn-plain")
    header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"
    table("jodie.csv", header, src, dst, times, marks, marks, src % 3)
    (folder / "shards").mkdir()
    for k in range(2):
        table(f"shards/part-{k}.csv", "src,dst", src[k::2], dst[k::2])
    (folder / "masks").mkdir()
    masks = np.arange(2 * N_NODES).reshape(-1, 2) % 3 == 0
    for name, array in {"edges": np.stack([src, dst]), "y": labels, "train_mask": masks, "test_mask": ~masks}.items():
        np.save(folder / "masks" / name, array)
    write_graph(folder / "typed", n_papers=30, widths={"author": 4, "paper": 0, "venue": 3})


class Scenarios:
    def __init__(self, folder, host):
        self.folder, self.host = folder, host
        write_inputs(folder)

    def ingest(self, name, store="store"):
        words = [
            self.folder / w if w.endswith(("csv", "gz", "npy", "npz", "pt", "yml", "/")) else w
            for w in INGESTS[name].split()
        ]
        return ["gnn-ingest", *words, store, "--threads", 2, "--memory", "1G"]

    def store(self, name):
        path = self.folder / f"{name}.store"
        if not path.exists():
            self.host.succeed(self.ingest(name, path), NO_FAULT)
        return path

    def train(self, name, *more, out="run"):
        store, *flags = TRAININGS[name]
        return ["gnn-train", self.store(store), "--out", out, "--devices", "cpu", "--epochs", 2, *STEPS, *flags, *more]

    def run(self, name):
        path = self.folder / f"{name}.run"
        if not path.exists():
            self.host.succeed(self.train(name, out=path), NO_FAULT)
        return path

    def predict(self, name, device):
        training, flags = PREDICTIONS[name]
        flags = [word.format(self.folder) for word in flags.split()]
        return ["gnn-predict", self.run(training), "--devices", device, "--threads", 2, "--memory", "1G", *flags]

    def tight(self, name):
        """A command on a larger graph, in so little memory that it needs scratch files."""
        source, store, run = (self.folder / f"large{suffix}" for suffix in (".npy", ".store", ".run"))
        train = ["gnn-train", store, "--devices", "cpu", "--fanout", "8,5", "--hidden", 8, "--batch-size", 96]
        train += ["--no-eval", "--max-steps", 8, "--out"]
        scratch = ["--scratch", BUILD / "tests"]  # since $TMPDIR may be in memory
        spooling = ["--host-cache", 0, "--max-steps", 24]
        if not store.exists():
            np.save(source, np.random.default_rng(0).integers(20_000, size=(2, 400_000), dtype=np.int32))
            generate(store, 20_000, dims=40)
            generate(self.folder / "huge.store", 100_000, dims=260)
            self.host.succeed([*train, run, "--hidden", 128, "--fanout", "2,2,2"], NO_FAULT)
        command, spare_mib = {
            "ingest": (["gnn-ingest", source, "store", "--undirected"], 1),
            "train": (["gnn-train", self.folder / "huge.store", *train[2:], "run", *spooling, *scratch], 8),
            "tables": ([*train, "run", "--no-features", "--embedding-dim", 128, "--batch-size", 400], 1),
            "exact": (["gnn-predict", run, "--out", "out.npy", "--exact", "--devices", "cpu", *scratch], 1),
        }[name]
        command += ["--threads", 2, "--memory"]
        self.host.restore({})
        (refusal,) = self.host.run([*command, "1M"], NO_FAULT).errors
        return [*command, f"{int(re.search(r'--memory ([0-9]+)M', refusal)[1]) + spare_mib}M"]

    def make(self, title):
        how, _, name = title.partition("-")
        if title == "ingest-new":
            return Scenario(self.ingest("arrays"))
        if how == "ingest":
            return Scenario([*self.ingest(name), "--force"], [[*self.ingest("arrays"), "--dtype", "bf16"]])
        if how == "verify":
            return Scenario(["gnn-info", self.store("temporal"), "--verify"])
        if how == "train":
            return Scenario(self.train(name))
        if how == "resume":
            return Scenario(self.train(name, "--resume"), [self.train(name, "--epochs", 1)])
        if how == "replace":
            return Scenario(self.train(name, "--force"), [self.train(name, "--seed", 1)])
        if how == "labels":
            flags = ["--from", self.run(name), "--out", "run", "--devices", "cpu", "--epochs", 2]
            return Scenario(["gnn-train", self.store(name), *flags, *STEPS, "--batch-size", 48])
        if how == "predict":
            return Scenario(self.predict(name, "cpu"))
        if how == "load":
            store, flags = LOADS[name]
            return Scenario(["load", self.store(store), *flags.split(), "--batch-size", 16, "--threads", 2])
        if how == "tight":
            return Scenario(self.tight(name))
        on_gpus = {"env": simulator(devices=2), "kinds": ("alloc", "cuda", "kernel", "nccl")}
        if how == "gpu_predict":
            return Scenario(self.predict(name, "cuda:0"), **on_gpus)
        training, devices, *flags = ON_GPUS[name]
        return Scenario(self.train(training, "--devices", devices, *flags, "--max-steps", 2), **on_gpus)
