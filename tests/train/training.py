"""What the tests of gnn-train share."""

import json
import re
import tempfile

import numpy as np
import pytest
from programs import BUILD, events, failure, summary

MODELS = ["sage", "gcn", "gat"]


def generate(store, nodes, dims=24):
    summary("gnn-bench", "generate", "--store", store, "--nodes", nodes, "--dims", dims, "--classes", 4)
    return store


def ingest(source, store, *flags):
    summary("gnn-ingest", source, store, *flags)
    return store


def train_events(store, *flags, device="cpu", **options):
    with tempfile.TemporaryDirectory() as run:
        return events("gnn-train", store, "--out", run, "--devices", device, *flags, **options)


def train(store, *flags, **options):
    return train_events(store, *flags, **options)[-1]


def losses(run):
    return [event["loss"] for event in run if event["event"] == "step"]


def simulator(order="forward", checked=False, **settings):
    """The environment that gives gnn-train simulated GPUs; devices=4 sets GNN_SIM_DEVICES."""
    plain, checker = (BUILD / "tests" / f"libgnn-cuda-{build}.so" for build in ("sim", "check"))
    if not plain.exists():
        pytest.skip("built without the CUDA toolkit or nccl.h")
    return {
        # A sanitized build has no race checker, and runs the same cases under its sanitizers.
        "GNN_CUDA_PLUGIN": str(checker if checked and checker.exists() else plain),
        "GNN_NCCL_LIBRARY": str(BUILD / "tests" / "libgnn-simulator.so"),
        "GNN_SIM_ORDER": order,
        **{f"GNN_SIM_{name.upper()}": str(value) for name, value in settings.items()},
    }


def least_budget(store, *flags, device="cpu", **options):
    flags = ["--out", store.parent / "run", "--devices", device, *flags, "--memory", "1M"]
    return int(re.search(r"--memory (\d+)M", failure("gnn-train", store, *flags, **options))[1]) << 20


def read_safetensors(path):
    """The tensors and the metadata of a float32 file, by the format's own description."""
    raw = path.read_bytes()
    length = int.from_bytes(raw[:8], "little")
    header, data = json.loads(raw[8 : 8 + length]), raw[8 + length :]
    metadata = header.pop("__metadata__", {})
    tensors = {n: np.frombuffer(data[slice(*t["data_offsets"])], "<f4").reshape(t["shape"]) for n, t in header.items()}
    return tensors, metadata


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        kind = {"float16": "F16", "float32": "F32", "float64": "F64"}[array.dtype.name]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path
