"""Reads typed and temporal stores back under the user's ids, and says with NumPy what a relation should hold.

A relation is a dict of arrays with a row for each listed edge: src, dst, and any of time, weight, label, features and
split (0, 1 or 2, or -1 for none).
"""

import subprocess

import numpy as np
from graphs import DTYPES, SPLITS, least_memory, texts
from numpy.testing import assert_array_equal
from programs import BUILD, summary

BY_ID = {"time": "edge_times", "weight": "edge_weights", "label": "labels", "features": "features"}


class Store:
    """A verified store: `types` and `relations` are dicts by name of a schema's entry and its arrays."""

    def __init__(self, source, path, *flags):
        self.report = summary("gnn-ingest", source, path, "--force", *flags)
        schema = self.report["schema"]
        owners = {kind: [dict(entry) for entry in schema[f"{kind}s"]] for kind in ("type", "relation")}
        names = [f"{spec['of']}/{spec['owner']}/{spec['name']}" for spec in schema["arrays"]]
        data = subprocess.run([BUILD / "tests" / "dump_store", path, *names], stdout=subprocess.PIPE, check=True).stdout
        offset = 0
        for spec in schema["arrays"]:
            array = np.frombuffer(data, DTYPES[spec["dtype"]], spec["rows"] * spec["width"], offset)
            offset += array.nbytes
            is_table = spec["width"] > 1 or spec["name"] == "features"
            owners[spec["of"]][spec["owner"]][spec["name"]] = array.reshape(-1, spec["width"]) if is_table else array
        for entry in owners["type"]:
            if "id_ends" in entry:
                entry["ids"] = np.array(texts(entry, "id"))[entry["ids"]]
        for entry in owners["relation"]:
            entry["src_ids"], entry["dst_ids"] = (owners["type"][entry[end]]["ids"] for end in ("src_type", "dst_type"))
        self.types, self.relations = ({entry["name"]: entry for entry in owners[kind]} for kind in owners)


def tight_and_roomy(source, path, *flags):
    """The store at the least budget, which must be the one that plenty of memory and other threads give."""
    least = least_memory("gnn-ingest", source, path, "--force", *flags)
    store = Store(source, path, *flags, "--memory", least, "--threads", 1)
    roomy = summary("gnn-ingest", source, path, "--force", *flags, "--memory", "1G", "--threads", 3)
    assert roomy["fingerprint"] == store.report["fingerprint"]
    return store, roomy


def csr_ends(stored):
    return stored["src_ids"][stored["sources"]], np.repeat(stored["dst_ids"], np.diff(stored["offsets"]))


def csr_pairs(stored):
    return sorted(zip(*(ends.tolist() for ends in csr_ends(stored)), strict=True))


def in_id_order(relation):
    order = np.argsort(relation["time"], kind="stable") if "time" in relation else slice(None)
    return {name: values[order] for name, values in relation.items()}


def numbers(ids, wanted):
    by_id = np.argsort(ids)
    return by_id[np.searchsorted(ids[by_id], wanted)]


def assert_csr(stored, events, src, dst, mirrored):
    src, dst = numbers(stored["src_ids"], src), numbers(stored["dst_ids"], dst)
    ids = np.arange(len(src))
    if "split" in events and "time" not in events:
        ids = ids[events["split"] <= 0]
    back = ids[src[ids] != dst[ids]] if mirrored else ids[:0]
    ids, src, dst = np.r_[ids, back], np.r_[src[ids], dst[back]], np.r_[dst[ids], src[back]]
    order = np.lexsort((ids, dst) if "time" in events else (ids, src, dst))
    assert_array_equal(stored["edge_ids"], ids[order])
    assert_array_equal(stored["sources"], src[order])
    assert_array_equal(np.diff(stored["offsets"]), np.bincount(dst, minlength=len(stored["dst_ids"])))
    for name in ("time", "weight"):
        assert (f"{name}s" in stored) == (name in events)
        if name in events:
            assert_array_equal(stored[f"{name}s"], events[name][ids[order]])


def assert_events(store, name, relation, undirected=False):
    stored, events = store.relations[name], in_id_order(relation)
    assert_array_equal(stored["src_ids"][stored["edge_src"]], events["src"])
    assert_array_equal(stored["dst_ids"][stored["edge_dst"]], events["dst"])
    for value, array in BY_ID.items():
        assert (array in stored) == (value in events)
        if value in events:
            assert_array_equal(stored[array], events[value])
    for i, split in enumerate(SPLITS):
        assert_array_equal(stored.get(split, []), np.flatnonzero(events.get("split", -1) == i))
    one_type = stored["src_type"] == stored["dst_type"]
    assert_csr(stored, events, events["src"], events["dst"], undirected and one_type)
    assert (f"rev_{name}" in store.relations) == (undirected and not one_type)
    if undirected and not one_type:
        reverse = store.relations[f"rev_{name}"]
        assert list(store.relations)[reverse["reverse_of"]] == name
        assert_csr(reverse, events, events["dst"], events["src"], False)


def write_csv(path, columns):
    """Columns by name; a table gives one for each of its own."""
    flat = {}
    for name, values in columns.items():
        flat |= {name: values} if np.ndim(values) == 1 else {f"f{i}": column for i, column in enumerate(values.T)}
    rows = zip(*(np.asarray(values).tolist() for values in flat.values()), strict=True)
    path.write_text(",".join(flat) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path
