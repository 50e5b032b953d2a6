"""Writes fixtures/ with the real NumPy and PyTorch, and in expected.json what they say each array holds.

Run it under NumPy 2, and again under NumPy 1, which only adds the pickles that differ.
"""

import collections
import io
import json
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parent / "fixtures"
EXPECTED = FOLDER / "expected.json"
expected = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}


def leaves(value, path=()):
    is_flat = isinstance(value, list) and not any(isinstance(item, torch.Tensor) for item in value)
    if is_flat or not isinstance(value, dict | tuple | list):
        yield "/".join(path), value.tolist() if hasattr(value, "tolist") else value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*path, "___".join(key) if isinstance(key, tuple) else str(key)))


def save(name, value, readable=True, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    (FOLDER / name).write_bytes(file.getvalue())
    if readable:
        expected[name] = dict(leaves(value))


def typed_tensors(names):
    tensors = {}
    for name in names.split():
        dtype = getattr(torch, name)
        if dtype.is_floating_point:
            tensors[name] = torch.tensor([[0.1, -2.5], [torch.finfo(dtype).tiny / 2, 6e4]], dtype=dtype)
        else:
            ends = [False, True] if dtype == torch.bool else [torch.iinfo(dtype).min, torch.iinfo(dtype).max]
            tensors[name] = torch.tensor([ends, [1, 0]], dtype=dtype)
    return tensors


def views():
    x = torch.arange(30, dtype=torch.float32).reshape(5, 6)
    return {
        "transposed": x.T,
        "rows": x[2:4],
        "column": x[:, 3],
        "steps": x[1::2, 1::3],
        "transposed steps": x.T[1::2, ::2],
        "expanded": x[1].expand(3, 6),
        "windows": x[0].unfold(0, 3, 1),
        "scalar": x[2, 2],
        "empty": x[:0],
        "parameter": torch.nn.Parameter(x[:2]),
    }


def numpy_arrays():
    x = np.arange(-3, 9).reshape(4, 3) * 50
    frozen = x.astype("i2")
    frozen.flags.writeable = False
    return {
        "train": {"edge": x, "fortran": np.asfortranarray(x / 8, "f4"), "none": np.zeros(0, int)},
        "valid": {"big-endian": x.astype(">i4"), "steps": x[::2, ::2], "frozen": frozen, "mask": x[:, 0] > 0},
        "count": np.int64(2**40),
        "objects": np.array(["drug", "größe"], object),
    }


def graph():
    return {
        "edges": torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 0]]),
        "features": torch.arange(10, dtype=torch.bfloat16).reshape(2, 5).T,
        "labels": torch.tensor([0, 1, 0, 1, 1]),
        "train": torch.tensor([True, False, True, False, False]),
        "valid": np.array([1]),
        "test": [3, 4],
    }


def save_torch():
    types = "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 bool"
    old = {"_use_new_zipfile_serialization": False}
    save("types.pt", typed_tensors(types + " uint16 uint32 uint64"))
    save("types-old.pt", typed_tensors(types), **old)
    save("views.pt", views())
    save("views-old.pt", views(), pickle_protocol=4, **old)
    save("tensor.pt", graph()["edges"])
    save("graph.pt", graph())
    save("meta.pt", {"paper": 121_751_666, "edges": 2**31 + 5, "below": -(2**40), "share": 0.25, "name": "mag"})
    layer = torch.nn.Linear(2, 1)
    torch.nn.init.constant_(layer.weight, 0.5), torch.nn.init.zeros_(layer.bias)
    nested = {
        ("author", "writes", "paper"): collections.OrderedDict(index=torch.tensor([7])),
        3: (torch.ones(1), [torch.zeros(2), torch.ones(2)]),
        "types": ["drug", "protein", "drug", "größe", ""],
        "flags": [True, False],
        "a:b": [1, -70000, 2.5],
        "model": layer.state_dict(),
    }
    save("nested.pt", nested)
    save("nested-old.pt", nested, **old)
    save("refused-module.pt", {"x": torch.ones(1), "layer": layer}, readable=False)
    save("refused-sparse.pt", torch.eye(2).to_sparse(), readable=False)
    save("refused-negated.pt", torch.ones(2)._neg_view(), readable=False)
    torch.serialization.set_crc32_options(False)
    save("no-crc.pt", graph() | typed_tensors("uint16"))


def save_numpy():
    x = np.arange(12).reshape(4, 3)
    arrays = {"rows": x / 4, "fortran": np.asfortranarray(x, ">i2"), "pairs": x.reshape(2, 6), "mask": x[:, 0] > 2}
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
        expected[f"{name}.npy"] = {"": array.tolist()}
    for name, write in ("stored.npz", np.savez), ("deflated.npz", np.savez_compressed):
        write(FOLDER / name, **arrays)
        expected[name] = dict(leaves(arrays))


major = np.__version__[0]
for protocol in range(2, 6):
    save(f"numpy{major}-protocol{protocol}.pt", numpy_arrays(), pickle_protocol=protocol)
for protocol in 2, 5:
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": False}
    save(f"numpy{major}-protocol{protocol}-old.pt", numpy_arrays(), **options)
if major != "1":
    save_numpy()
    save_torch()
lines = (f"{json.dumps(name)}: {json.dumps(expected[name])}" for name in sorted(expected))
EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
