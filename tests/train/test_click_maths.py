"""Ten steps of Wide & Deep, against values that record_clicks.py took from PyTorch."""

import numpy as np
import pytest
from click_cases import EPOCHS, FLAGS, OPTIMIZERS, RATE, VALUES, WIDTH, make_case_store
from clicks import read_model
from programs import events
from training import losses, simulator


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_case_store(tmp_path_factory.mktemp("clicks"))


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu,cpu", "cuda:0", "cuda:0,cuda:1,cuda:2"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_steps_match_pytorch(store, tmp_path, optimizer, devices):
    flags = [*FLAGS, "--epochs", EPOCHS, "--lr", RATE, "--log-every", 1, "--devices", devices]
    flags += ["--embedding-optimizer", optimizer, "--optimizer", "adam" if optimizer == "adam" else "auto"]
    env = simulator("random", checked=True, devices=3) if "cuda" in devices else None
    run = events("gnn-train", store, "--out", tmp_path, *flags, env=env)
    assert run[0]["plan"]["pinned_batches"] > 2
    recorded = np.load(VALUES)
    np.testing.assert_allclose(losses(run), recorded[f"{optimizer}/losses"], rtol=1e-5)
    for name, ours in read_model(tmp_path, WIDTH).items():
        unused = 4 if name in ("deep", "wide") else 0  # the rows of unknown values
        np.testing.assert_allclose(ours[unused:], recorded[f"{optimizer}/{name}"][unused:], atol=1e-5, err_msg=name)
