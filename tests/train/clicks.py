"""What the tests of Wide & Deep share: rows, stores, a reader of a run's tables, and the model in NumPy."""

import json
import subprocess

import numpy as np
from programs import BUILD, summary
from training import read_safetensors


def make_rows(n, sizes=(7, 50, 4000), n_numbers=2, seed=0):
    """(labels, numbers, values), where the labels follow from the others, with noise."""
    rng = np.random.default_rng(seed)
    values = np.stack([(size * rng.random(n) ** 3).astype(int) for size in sizes], axis=1)
    numbers = rng.normal(size=(n, n_numbers)).round(3)
    logits = 2 * np.cos(2 * values[:, :2]).sum(1) + numbers.sum(1)
    return (rng.logistic(size=n) < logits).astype(int), numbers, values


def write_rows(path, labels, numbers, values):
    """Without labels, the file has no such column."""
    columns = {f"n{k}": x for k, x in enumerate(numbers.T)} | {f"c{k}": x for k, x in enumerate(values.T)}
    columns |= {} if labels is None else {"clicked": labels}
    lines = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def make_store(folder, rows, *flags):
    _, numbers, values = rows
    flags = ["--label", "clicked", "--categorical", f"c0..c{values.shape[1] - 1}", *flags]
    flags += ["--numeric", f"n0..n{numbers.shape[1] - 1}", "--scaling", "none"] if numbers.size else []
    summary("gnn-ingest", write_rows(folder / "rows.csv", *rows), folder / "store", *flags)
    return folder / "store"


def categories_of(store, n_fields):
    dump = subprocess.run([BUILD / "tests" / "dump_store", store, "categories"], capture_output=True, check=True)
    return np.frombuffer(dump.stdout, "<u4").reshape(-1, n_fields).astype(int)


def read_model(run, width, name="checkpoint"):
    """The weights, with "deep" and "wide" read as docs/ledger.md says. A row that no step used is NaN."""
    weights, metadata = read_safetensors(run / f"{name}.safetensors")
    version = json.loads(metadata["gnnstream"])["tables"]
    data = (run / f"tables.{version['file']}.rows").read_bytes()
    size, first, count = version["row_bytes"] + 8, version["first"], version["count"]
    table = np.full((version["rows"], width + 1), np.nan)
    while count:
        records = np.frombuffer(data, "<f4", count * size // 4, first * size).reshape(count, -1)
        listed = np.frombuffer(data, "<i8", 3 + count, (first + count) * size)
        for row, record in zip(listed[:2:-1], records[::-1], strict=True):
            if np.isnan(table[row, 0]):
                table[row] = record[: width + 1]
        first, count = listed[:2]
    dense = {key: value.astype(float) for key, value in weights.items() if key.startswith("fc")}
    return dense | {"deep": table[:, :width], "wide": table[:, width:]}


def logits_of(m, numbers, categories):
    h = m["deep"][categories].reshape(len(categories), -1) @ m["fc1.weight"].T + m["fc1.bias"]
    h = np.maximum(0, h + numbers @ m["fc1.number_weight"].T if numbers.size else h)
    h = np.maximum(0, h @ m["fc2.weight"].T + m["fc2.bias"])
    return (h @ m["fc3.weight"].T + m["fc3.bias"] + m["wide"][categories].sum(1))[:, 0]
