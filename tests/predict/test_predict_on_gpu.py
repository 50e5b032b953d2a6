"""gnn-predict on the simulator."""

import numpy as np
import pytest
from predicting import MODELS, make_graph, make_run, make_store, predict, predict_array, simulator
from programs import failure


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("graph"), make_graph(100, 300))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_gpus, order, column", [(1, "reverse", "--logits"), (3, "random", "--embeddings")])
@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_gpus_follow_the_cpu_under_the_race_checker(store, tmp_path, model, n_gpus, order, column, mode):
    make_run(store, tmp_path, "--model", model, "--layer-norm", "--residual")
    flags = ["--mode", mode, column]
    caching = ["--gpu-cache", "20%", "--sampler", "cpu" if model == "gcn" else "gpu"] if mode == "sampled" else []
    env = simulator(order, checked=True, devices=n_gpus)
    start = predict(tmp_path, tmp_path / "gpu.npy", *flags, *caching, "--devices", "auto", env=env)[0]
    assert start["ranks"] == n_gpus and not start["device"].startswith("CPU")
    np.testing.assert_allclose(np.load(tmp_path / "gpu.npy"), predict_array(tmp_path, *flags), rtol=0, atol=1e-4)


def test_exact_mode_shares_many_batches_among_three_gpus(tmp_path):
    store = make_store(tmp_path, make_graph(70_000, 70_000, dims=2))
    make_run(store, run := tmp_path / "run", "--model", "gat", "--hidden", 4, "--fanout", "2,2", "--max-steps", 1)
    on_gpus = predict_array(run, "--exact", "--devices", "auto", env=simulator("random", devices=3))
    np.testing.assert_allclose(on_gpus, predict_array(run, "--exact"), rtol=0, atol=1e-5)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_a_gpu_that_fails(store, tmp_path, mode):
    make_run(store, run := tmp_path / "run")
    flags = ["--out", tmp_path / "p.csv", "--mode", mode, "--devices", "auto"]
    assert "cuda:0" in failure("gnn-predict", run, *flags, env=simulator(devices=3, fail="kernel:0:4"))
    assert not (tmp_path / "p.csv").exists()
