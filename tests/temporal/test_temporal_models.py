"""The temporal models' losses, gradients and scores against those that record_torch.py recorded, and their sizes."""

import json
import math

import numpy as np
import pytest
from model_cases import CASES, RECORDING, Stream, draw_weights
from programs import BUILD, SOURCE, events, summary
from training import losses, read_safetensors, simulator, write_safetensors

MEANS = np.load(RECORDING)
FACTS = json.loads(MEANS["facts"].item())
# By --devices: the simulator's settings.
DEVICES = {
    "cpu": None,
    "cpu,cpu,cpu": None,
    "cuda:0": {"checked": True},
    "cuda:0,cuda:1": {"order": "random", "devices": 2},
}
# Of the checkpoints that TGL ships, with the widths of their node and edge features.
WIDTHS = {"WIKI": (0, 172), "GDELT": (413, 182), "MAG": (768, 0)}
PARAMETERS = {
    "WIKI": {"TGN": 307_901, "JODIE": 78_301, "APAN": 135_701, "TGAT": 210_701, "DySAT": 430_201},
    "GDELT": {"TGN": 354_301, "JODIE": 120_701, "TGAT": 379_901},
    "MAG": {"TGN": 298_801, "TGAT": 449_101},
}


@pytest.fixture(scope="module")
def store_of(tmp_path_factory):
    stores = {}

    def ingest_once(stream):
        if stream not in stores:
            folder = tmp_path_factory.mktemp("stream")
            summary("gnn-ingest", *stream.write(folder))
            stores[stream] = folder / "store"
        return stores[stream]

    return ingest_once


@pytest.fixture
def train(store_of, tmp_path):
    """Trains a case from its recorded start, into tmp_path/run."""

    def run(name, devices, *flags):
        case, facts = CASES[name], FACTS[name]
        store = store_of(case.stream)
        if facts["numbering"]:
            assert case.stream.numbering(BUILD, store) == facts["numbering"], "the negatives differ, so record again"
        start = write_safetensors(
            tmp_path / "start", {t: draw_weights(t, shape) for t, shape in facts["shapes"].items()}
        )
        flags += "--out", tmp_path / "run", "--force", "--init", start, "--devices", devices, "--log-every", 1
        env = DEVICES[devices] and simulator(**DEVICES[devices])
        return events("gnn-train", store, *case.flags(), *flags, env=env)

    return run


def recorded_tensors(name, flat):
    shapes = FACTS[name]["shapes"]
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {tensor: part.reshape(shape) for (tensor, shape), part in zip(shapes.items(), parts, strict=True)}


def adam_means(run):
    tensors, _ = read_safetensors(run / "checkpoint.safetensors")
    return {name.removeprefix("_adam.mean."): t for name, t in tensors.items() if name.startswith("_adam.mean.")}


@pytest.mark.parametrize("devices", DEVICES)
@pytest.mark.parametrize("name", CASES)
def test_losses_and_gradients_match_pytorch(train, tmp_path, name, devices):
    """Adam's mean m holds the gradients: m[k] = 0.9 m[k - 1] + 0.1 g[k]."""
    for step, flat in zip(CASES[name].steps, MEANS[name], strict=True):
        run = train(name, devices, "--max-steps", step, "--no-eval")
        np.testing.assert_allclose(losses(run), FACTS[name]["losses"][:step], rtol=1e-5)
        means, expected = adam_means(tmp_path / "run"), recorded_tensors(name, flat)
        assert {t: mean.shape for t, mean in means.items()} == {t: mean.shape for t, mean in expected.items()}
        for tensor, mean in expected.items():
            # Terms that cancel leave rounding in proportion to the whole gradient.
            tolerance = 1e-4 * np.abs(mean).max() + 1e-6 * np.abs(flat).max()
            np.testing.assert_allclose(means[tensor], mean, rtol=0, atol=tolerance, err_msg=f"{tensor} at step {step}")
        if "rows" in FACTS[name]:
            rows = FACTS[name]["rows"][CASES[name].steps.index(step)]
            np.testing.assert_allclose(CASES[name].learned_rows(BUILD, tmp_path / "run"), rows, rtol=0, atol=1e-5)


@pytest.mark.parametrize("devices", DEVICES)
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.evaluates])
def test_validation_goes_on_from_training_and_the_test_replays(train, name, devices):
    run = train(name, devices, "--epochs", 1)
    np.testing.assert_allclose(losses(run), FACTS[name]["losses"], rtol=1e-5)
    for part in "valid", "test":
        expected = FACTS[name][part]
        assert {metric: run[-1][part][metric] for metric in expected} == pytest.approx(expected, rel=1e-5), part


@pytest.mark.parametrize("by", ["--model", "--config"])
@pytest.mark.parametrize(("data", "model"), [(data, model) for data in PARAMETERS for model in PARAMETERS[data]])
def test_parameter_counts_are_those_of_tgl(store_of, tmp_path, data, model, by):
    choice = model.lower() if by == "--model" else SOURCE / "tests" / "train" / "tgl" / f"{model}.yml"
    flags = "--out", tmp_path / "run", by, choice, "--devices", "cpu", "--batch-size", 2, "--max-steps", 1, "--no-eval"
    report = summary("gnn-train", store_of(Stream(*WIDTHS[data])), *flags)
    weights, _ = read_safetensors(tmp_path / "run" / "weights.safetensors")
    assert report["model"]["parameters"] == sum(t.size for t in weights.values()) == PARAMETERS[data][model]
