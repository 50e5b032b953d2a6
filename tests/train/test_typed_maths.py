"""Holds the relational models' loss, gradients, running statistics and outputs to PyTorch Geometric's."""

import json

import numpy as np
import pytest
import typed_cases as cases
from programs import summary
from training import ingest, read_safetensors, simulator, write_safetensors

RECORDED = json.loads(cases.RECORDING.read_text())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    np.save(folder / "labels.npy", cases.LABELS)
    np.save(folder / "train.npy", cases.SEEDS)
    text = "nodes:\n"
    for kind, count in cases.COUNTS.items():
        np.save(folder / f"{kind}.npy", cases.features(kind).astype(np.float32))
        task = ", labels: labels.npy, train: train.npy" if kind == "paper" else ""
        text += f"  - {{name: {kind}, count: {count}, features: {kind}.npy{task}}}\n"
    text += "relations:\n"
    for (src, name, dst), pairs in cases.EDGES.items():
        np.save(folder / f"{name}.npy", np.array(pairs, np.int64).reshape(-1, 2).T.copy())
        text += f"  - {{name: {name}, src: {src}, dst: {dst}, edges: {name}.npy}}\n"
    (folder / "schema.yml").write_text(text)
    return ingest(folder / "schema.yml", folder / "store")


def expect_close(name, got, wanted, floor):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=floor + 2e-5 * np.abs(wanted).max(), err_msg=name)


SEVEN = ",".join(["cpu"] * 7)  # One more than there are seeds.
WAYS = [(name, device) for name in cases.CASES for device in ("cpu", "cuda:0")]
WAYS += [("rsage", SEVEN), ("rgat_wide_apart", SEVEN), ("hgt", SEVEN), ("rgat_one_layer", SEVEN)]
WAYS += [("hgt", "cuda:0,cuda:1,cuda:2"), ("rgat_one_layer", "cuda:0,cuda:1,cuda:2")]


@pytest.mark.parametrize(("name", "device"), WAYS)
def test_a_step_and_the_predictions_after_it(store, tmp_path, name, device):
    expected, run = RECORDED[name], tmp_path / "run"
    start = {key: cases.start_value(key, t["shape"]).astype(np.float32) for key, t in expected["tensors"].items()}
    flags = [f"--{option}" if value is True else f"--{option}={value}" for option, value in cases.CASES[name].items()]
    flags += ["--init", write_safetensors(tmp_path / "start.safetensors", start), "--dropout", 0, "--weight-decay", 0]
    env = simulator("random", devices=3) if "cuda" in device else {}
    flags += ["--lr", 0, "--max-steps", 1, "--no-eval"]
    last = summary("gnn-train", store, "--out", run, "--devices", device, *flags, env=env)
    assert last["loss"] == pytest.approx(expected["loss"], rel=1e-5)

    state = read_safetensors(run / "checkpoint.safetensors")[0]
    assert {key for key in state if not key.startswith("_")} == set(start)
    for key, tensor in expected["tensors"].items():
        if "after" in tensor:
            expect_close(key, cases.digest(key, state[key]), tensor["after"], 1e-7)
        else:  # After one step, Adam's mean is a tenth of the gradient.
            expect_close(key, cases.digest(key, 10 * state[f"_adam.mean.{key}"]), tensor["gradient"], 1e-6)

    summary("gnn-predict", run, "--out", tmp_path / "p.npy", "--logits", "--devices", device, env=env)
    expect_close("logits", np.load(tmp_path / "p.npy").ravel(), expected["logits"], 0)
