import pytest
from programs import data_set
from training import ingest, losses, simulator, train_events


def test_a_gpu_follows_the_cpu_on_cora(tmp_path):
    env = simulator()
    store = ingest(data_set("cora"), tmp_path / "store", "--undirected")
    flags = ["--max-steps", 5, "--log-every", 1, "--no-eval"]
    gpu = losses(train_events(store, *flags, device="cuda:0", env=env))
    assert len(gpu) == 5 and gpu == pytest.approx(losses(train_events(store, *flags)), abs=1e-3)
