"""What the tests of gnn-train share."""

import tempfile

import pytest
from programs import BUILD, events, summary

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


def simulator(order="forward", checked=False):
    """The environment that gives gnn-train a simulated GPU."""
    plain, checker = (BUILD / "tests" / f"libgnn-cuda-{build}.so" for build in ("sim", "check"))
    if not plain.exists():
        pytest.skip("built without the CUDA toolkit")
    # A sanitized build has no race checker, and runs the same cases under its sanitizers.
    return {"GNN_CUDA_PLUGIN": str(checker if checked and checker.exists() else plain), "GNN_SIM_ORDER": order}
