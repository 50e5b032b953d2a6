"""Records what a plain PyTorch implementation of the temporal models computes, for test_temporal_models.py.

Run it in an environment with torch and scikit-learn: python tests/temporal/record_torch.py BUILD_DIR [CASE...]
The build serves only to learn how a store numbers its nodes, and where learned rows start.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from model_cases import BATCH_SIZE, CASES, N_BEFORE_TEST, N_EVENTS, N_NODES, N_TRAINING, RECORDING, draw_weights
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch_replay import Replay


def numbering_of(stream, build):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([build / "bin" / "gnn-ingest", *stream.write(Path(folder))], capture_output=True, check=True)
        return stream.numbering(build, Path(folder) / "store")


def starting_rows(case, build):
    if not case.settings()["embedding_dim"]:
        return np.zeros((N_NODES, 0))
    with tempfile.TemporaryDirectory() as name:
        folder, flags = Path(name), [*case.flags(), "--embedding-lr", 0, "--max-steps", 1, "--devices", "cpu"]
        for program, *words in (
            ["gnn-ingest", *case.stream.write(folder)],
            ["gnn-train", folder / "store", "--out", folder / "run", *flags],
        ):
            subprocess.run([build / "bin" / program, *map(str, words)], capture_output=True, check=True)
        return case.learned_rows(build, folder / "run")


def update_rows(replay, loss, squares):
    """Adagrad by row, on those that the step looked up."""
    rows = sorted(replay.looked_up)
    penalty = replay.o.embedding_l2 * replay.learned[rows].square().sum()
    gradient = torch.autograd.grad(loss + penalty, replay.learned, retain_graph=True)[0]
    squares += gradient.square().mean(1, keepdim=True)
    return replay.learned.detach() - replay.o.embedding_lr * gradient / (squares.sqrt() + 1e-10)


def load_weights(layers):
    """Returns the exported tensors' shapes, and where each of their elements is among torch's parameters."""
    flat = torch.arange(len(parameters_to_vector(layers.parameters()))).double()
    vector_to_parameters(flat.clone(), layers.parameters())
    exported = layers.export()
    places = torch.cat([tensor.flatten() for tensor in exported.values()]).long()
    assert sorted(places.tolist()) == flat.tolist(), "every parameter is exported once"
    shapes = {name: list(tensor.shape) for name, tensor in exported.items()}
    flat[places] = torch.cat([torch.tensor(draw_weights(*item)).flatten() for item in shapes.items()]).double()
    vector_to_parameters(flat, layers.parameters())
    return shapes, places


def batches(first, end):
    return itertools.pairwise([first, *range(first - first % BATCH_SIZE + BATCH_SIZE, end, BATCH_SIZE), end])


def link_loss(logits):
    return -F.logsigmoid(logits[:, 0]).mean() - F.logsigmoid(-logits[:, 1:]).mean()


def train(replay, end):
    """Yields each step's loss, and Adam's mean gradient and the learned rows after it."""
    parameters = list(replay.layers.parameters())
    optimizer = torch.optim.Adam(parameters, lr=replay.o.lr)
    squares = torch.zeros(N_NODES, 1)
    for step, batch in enumerate(batches(0, end)):
        replay.step, replay.looked_up = step, set()
        logits = torch.stack([replay.logits(event, 1) for event in replay.events[slice(*batch)]])
        loss = link_loss(logits)
        replay.remember(*batch)
        if replay.o.embedding_dim:
            replay.learned = update_rows(replay, loss, squares).requires_grad_()
        for p, gradient in zip(parameters, torch.autograd.grad(loss, parameters, materialize_grads=True), strict=True):
            p.grad = gradient.contiguous()
        frequencies = [(p, p.detach().clone()) for name, p in replay.layers.named_parameters() if "frequency" in name]
        optimizer.step()
        for p, before in frequencies if replay.o.frequency_steps == "relative" else []:
            p.data = before + (p.data - before) * before.abs()
        yield (
            loss.item(),
            parameters_to_vector(optimizer.state[p]["exp_avg"] for p in parameters),
            replay.learned.tolist(),
        )


@torch.no_grad()
def evaluate(replay, start, first_scored, end, n_negatives):
    replay.step, rows = None, []
    for first, stop in batches(start, end):
        rows += [replay.logits(e, n_negatives) for e in replay.events[max(first, first_scored) : stop]]
        replay.remember(first, stop)
    logits = torch.stack(rows)
    gaps = (logits[:, :1] - logits.flatten()).abs()
    assert gaps[gaps > 0].min() > 2e-6, "rounding could change a positive's rank"
    labels = torch.zeros_like(logits)
    labels[:, 0] = 1
    return {
        "ap": average_precision_score(labels.flatten(), logits.flatten()),
        "auc": roc_auc_score(labels.flatten(), logits.flatten()),
        "logloss": link_loss(logits).item() / 2,  # positives and negatives weigh the same, however many there are
    }


def record(case, build):
    numbering = numbering_of(case.stream, build) if case.given()["negatives"] == "all" else None
    replay = Replay(case, numbering, starting_rows(case, build))
    shapes, places = load_weights(replay.layers)
    losses, means, rows = zip(
        *train(replay, N_TRAINING if case.evaluates else max(case.steps) * BATCH_SIZE), strict=True
    )
    facts = {"numbering": numbering, "shapes": shapes, "losses": losses}
    if replay.o.embedding_dim:
        facts["rows"] = [rows[step - 1] for step in case.steps]
    if case.evaluates:
        facts["valid"] = evaluate(replay, N_TRAINING, N_TRAINING, N_BEFORE_TEST, 1)
        replay.forget()
        facts["test"] = evaluate(replay, 0, N_BEFORE_TEST, N_EVENTS, case.given().get("eval_negatives", 1))
    return facts, np.stack([means[step - 1][places].float().numpy() for step in case.steps])


def main():
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    means = dict(np.load(RECORDING)) if sys.argv[2:] else {"facts": np.array(b"{}")}
    facts = json.loads(means.pop("facts").item()) | {"recorded_with": f"torch {torch.__version__}"}
    for name in sys.argv[2:] or CASES:
        print(name, flush=True)
        facts[name], means[name] = record(CASES[name], Path(sys.argv[1]))
    np.savez_compressed(RECORDING, facts=json.dumps(facts).encode(), **means)


if __name__ == "__main__":
    main()
