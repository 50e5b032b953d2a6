"""Records ten steps of Wide & Deep in PyTorch, with each sparse optimizer, for test_click_maths.py.

gnn-train supplies only the starting values and the batches. Run it in an environment with PyTorch and pytest:
PYTHONPATH=tests python tests/train/record_clicks.py
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from click_cases import BATCH, EPOCHS, FLAGS, L2, LABELS, NUMBERS, OPTIMIZERS, RATE, VALUES, WIDTH, N, make_case_store
from clicks import categories_of, read_model
from programs import summary


def find_start_and_batches(store, categories):
    """A step's examples are those whose own rows it changes. An epoch at rate 0 leaves all as they began."""
    run, flags = store.parent / "run", [*FLAGS, "--devices", "cpu", "--force"]
    summary("gnn-train", store, "--out", run, *flags, "--lr", 0, "--epochs", 1)
    start = before = read_model(run, WIDTH)
    batches = []
    for step in range(1, EPOCHS * -(-N // BATCH) + 1):
        summary("gnn-train", store, "--out", run, *flags, "--max-steps", step)
        after = read_model(run, WIDTH)
        after["wide"] = np.where(np.isnan(after["wide"]), start["wide"], after["wide"])
        batches.append(np.flatnonzero((after["wide"] != before["wide"])[categories[:, -1], 0]))
        before = after
    return {name: np.nan_to_num(value) for name, value in start.items()}, batches


class RowAdagrad(torch.optim.Adagrad):
    """PyTorch has none. Its Adagrad is given each row's root mean square as the gradient, which sums the state."""

    def __init__(self, tables, lr):
        self.tables, self.lr = tables, lr
        self.shadows = [torch.zeros(len(table), 1, dtype=table.dtype) for table in tables]
        super().__init__(self.shadows, lr=lr)

    @torch.no_grad()
    def step(self):
        for table, shadow in zip(self.tables, self.shadows, strict=True):
            shadow.grad = table.grad.to_dense().square().mean(1, keepdim=True).sqrt()
        super().step()
        for table, shadow in zip(self.tables, self.shadows, strict=True):
            table -= self.lr * table.grad.to_dense() / (self.state[shadow]["sum"].sqrt() + 1e-10)


def train(start, batches, categories, optimizer):
    m = {name: torch.tensor(value, requires_grad=True) for name, value in start.items()}
    sparse = {"adagrad": torch.optim.Adagrad, "row-adagrad": RowAdagrad, "adam": torch.optim.SparseAdam}[optimizer]
    dense = torch.optim.Adam if optimizer == "adam" else torch.optim.Adagrad
    optimizers = [sparse([m["deep"], m["wide"]], lr=RATE), dense([m[k] for k in m if k.startswith("fc")], lr=RATE)]
    losses = []
    for batch in batches:
        for value in m.values():
            value.grad = None
        ids = torch.tensor(categories[batch])
        deep, wide = (F.embedding(ids, m[name], sparse=True).flatten(1) for name in ("deep", "wide"))
        h = torch.cat([deep, torch.tensor(NUMBERS[batch])], dim=1)
        h = F.linear(h, torch.cat([m["fc1.weight"], m["fc1.number_weight"]], dim=1), m["fc1.bias"]).relu()
        h = F.linear(h, m["fc2.weight"], m["fc2.bias"]).relu()
        logits = wide.sum(1) + F.linear(h, m["fc3.weight"], m["fc3.bias"])[:, 0]
        loss = F.binary_cross_entropy_with_logits(logits, torch.tensor(LABELS[batch]).double())
        (loss + L2 * (deep.square().sum() + wide.square().sum())).backward()
        for each in optimizers:
            each.step()
        losses.append(loss.item())
    return {name: value.detach().numpy() for name, value in m.items()} | {"losses": np.array(losses)}


def main():
    with tempfile.TemporaryDirectory() as folder:
        store = make_case_store(Path(folder))
        categories = categories_of(store, 4)
        start, batches = find_start_and_batches(store, categories)
    assert sorted(np.concatenate(batches)) == sorted([*range(N)] * EPOCHS)
    for one, following in zip(batches, batches[1:], strict=False):
        assert np.intersect1d(categories[one], categories[following]).size
    values = {f"{o}/{k}": v for o in OPTIMIZERS for k, v in train(start, batches, categories, o).items()}
    np.savez_compressed(VALUES, torch=torch.__version__, **{k: v.astype(np.float32) for k, v in values.items()})


if __name__ == "__main__":
    main()
