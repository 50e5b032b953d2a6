"""A budget changes how gnn-predict reads, and never what it writes."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from forward import forward
from predicting import MODELS, SANITIZED, make_graph, make_run, make_store, predict
from programs import BUILD, failure

MIB = 1 << 20
UNTRAINED = ["--max-steps", 1, "--no-eval"]


@pytest.fixture(scope="module")
def folder():
    """Beside the build, since $TMPDIR may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        yield Path(name)


@pytest.fixture(scope="module")
def store(folder):
    return make_store(folder, make_graph(60_000, 500_000, dims=64))


def tightest(run, out, *flags):
    message = failure("gnn-predict", run, "--out", out, "--force", "--devices", "cpu", *flags, "--memory", "1M")
    budget = int(re.search(r"--memory (\d+)M", message)[1]) * MIB
    reported = predict(run, out, *flags, "--memory", budget)
    assert SANITIZED or reported[-1]["peak_rss_bytes"] <= budget
    return budget, reported


def sweeps(reported):
    return [event["sweeps"] for event in reported if event["event"] == "layer"]


@pytest.mark.parametrize("model", MODELS)
def test_exact_results_do_not_depend_on_memory_threads_or_ranks(folder, store, model):
    make_run(store, run := folder / "run", *UNTRAINED, "--model", model, "--hidden", 256)
    out, flags = folder / "out.npy", ["--exact", "--embeddings"]
    assert sweeps(predict(run, out, *flags, "--memory", "2G")) == [1, 1]
    expected = out.read_bytes()
    budget, reported = tightest(run, out, *flags, "--threads", 1)
    assert out.read_bytes() == expected
    n_sweeps = sweeps(reported)[1]
    assert 1 < n_sweeps <= 10
    assert reported[2]["read_bytes"] < (n_sweeps + 4) * 60_000 * 264 * 4
    predict(run, out, *flags, "--memory", budget + 110 * MIB, "--threads", 3, "--devices", "cpu,cpu", "--io", "pread")
    assert out.read_bytes() == expected
    predict(run, out, "--embeddings", "--fanout", "-1,-1,-1", "--batch-size", 60_000)
    np.testing.assert_allclose(np.load(out).ravel(), np.frombuffer(expected[128:], np.float32), rtol=0, atol=1e-4)


def test_sampled_results_do_not_depend_on_memory(folder, store):
    make_run(store, run := folder / "run", *UNTRAINED, "--hidden", 256, "--batch-size", 512)
    out, flags = folder / "out.npy", ["--embeddings"]
    predict(run, out, *flags)
    expected = out.read_bytes()
    tightest(run, out, *flags)
    assert out.read_bytes() == expected


@pytest.fixture(scope="module")
def hubs(folder):
    """A store, the same with 40 MB of edges into node 11, and the latter's graph."""
    graph = make_graph(2000, 4000, dims=2, classes=2)
    sources = np.random.default_rng(0).integers(0, 2000, 10_000_000)
    hubbed = graph | {"edges": np.hstack([graph["edges"], [sources, np.full_like(sources, 11)]])}
    return make_store(folder, graph, name="plain"), make_store(folder, hubbed, name="hub"), hubbed


@pytest.mark.parametrize("model", MODELS)
def test_a_hub_with_more_edges_than_memory_holds(folder, hubs, model):
    plain, hub, graph = hubs
    make_run(plain, run := folder / "run", "--model", model, "--fanout", 2)
    out, flags = folder / "out.npy", ["--exact", "--logits", "--store", hub]
    without_hub = tightest(run, out, "--exact")[0]
    budget, reported = tightest(run, out, *flags)
    assert SANITIZED or (sweeps(reported)[0] > 1 and budget <= without_hub + 2 * MIB)
    tight = np.load(out)
    assert sweeps(predict(run, out, *flags, "--memory", "2G")) == [1] and np.array_equal(np.load(out), tight)
    expected = forward(run / "weights.safetensors", graph)[-1]
    np.testing.assert_allclose(np.delete(tight, 11, 0), np.delete(expected, 11, 0), rtol=0, atol=1e-4)
    np.testing.assert_allclose(tight[11], expected[11], rtol=0.02, atol=0.02)  # ten million terms in float32
