"""Reads arrays by name through dump_array, and writes .pt files without PyTorch."""

import collections
import io
import json
import pickle
import subprocess
import sys
import types
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from programs import BUILD

FIXTURES = Path(__file__).parent / "fixtures"
STORAGES = {"f8": "Double", "f4": "Float", "f2": "Half", "i8": "Long", "i4": "Int", "i2": "Short", "i1": "Char"}
STORAGES |= {"u1": "Byte", "b1": "Bool"}


def dump(mode, *names):
    command = [BUILD / "tests" / "dump_array", mode, *names]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    return [json.loads(line.decode(errors="replace")) for line in output.splitlines()]


def error(name, mode="text"):
    return dump(mode, name)[0]["error"]


def spell(value):
    return value if isinstance(value, str) else f"{value:.17g}" if isinstance(value, float) else str(int(value))


def assert_reads_as(expected, mode="text"):
    """Compares each name's rows with an array or with nested lists. As text, every value is exact."""
    for (name, values), found in zip(expected.items(), dump(mode, *expected), strict=True):
        assert "error" not in found, found["error"]
        array = np.array(values, object if mode == "text" else np.float32, ndmin=1)
        flat = array.ravel().tolist()
        assert found["values"] == (list(map(spell, flat)) if mode == "text" else flat), name
        assert found["shape"] == [len(array), array.size // len(array) if flat else found["shape"][1]], name
        if flat and mode == "text":
            assert found["boolean"] == all(isinstance(value, bool) for value in flat), name


def random_index(rng, shape):
    """An index as NumPy takes it and as a name spells it, which leaves at most two sizes and no empty row."""
    parts, texts = [], []
    for dim, size in enumerate(shape):
        first, last = sorted(rng.integers(size, size=2).tolist())
        if dim < len(shape) - 2 or rng.random() < 0.3:
            parts.append(first - size * (rng.random() < 0.3))
            texts.append(str(parts[-1]))
        else:
            start, stop = rng.choice([None, first, first - size]), rng.choice([None, last + 1])
            parts.append(slice(start, stop))
            texts.append(f"{'' if start is None else start}:{'' if stop is None else stop}")
    return tuple(parts), f"[{','.join(texts)}]"


@dataclass
class Tensor:
    """The offset and the strides count items of `storage`."""

    storage: np.ndarray
    offset: int
    shape: tuple
    strides: tuple

    def values(self):
        strides = [stride * self.storage.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(self.storage[self.offset :], self.shape, strides)

    def __reduce__(self):
        arguments = Storage(self.storage), self.offset, self.shape, self.strides, False, collections.OrderedDict()
        return sys.modules["torch._utils"]._rebuild_tensor_v2, arguments


@dataclass
class Storage:
    items: np.ndarray


def stand_in(module, *names):
    result = types.ModuleType(module)
    vars(result).update({name: type(name, (), {"__module__": module}) for name in names})
    return result


def write_pickle(path, data, members=None, **options):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", data)
        for name, content in (members or {}).items():
            archive.writestr(f"archive/{name}", content, **options)
    return path


def write_pt(path, value, protocol=2, byte_order="little", **options):
    """As torch.save does, with Python's own pickler."""
    torch = stand_in("torch", *(f"{name}Storage" for name in STORAGES.values()))
    members, file = {"byteorder": byte_order}, io.BytesIO()

    def persistent_id(storage):
        if not isinstance(storage, Storage):
            return None
        key, items = str(len(members)), storage.items
        members[f"data/{key}"] = (items if byte_order == "little" else items.byteswap()).tobytes()
        return "storage", getattr(torch, f"{STORAGES[items.dtype.str[1:]]}Storage"), key, "cuda:0", len(items)

    pickler = type("Pickler", (pickle.Pickler,), {"persistent_id": staticmethod(persistent_id)})(file, protocol)
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": stand_in("torch._utils", "_rebuild_tensor_v2")}):
        pickler.dump(value)
    return write_pickle(path, file.getvalue(), members, **options)
