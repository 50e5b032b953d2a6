"""What the layouts' tests share: the fixtures, and any store read back as lists under the source's own ids."""

import shutil
import subprocess
from pathlib import Path

import layout_graphs as g
import numpy as np
from graphs import DTYPES, SPLITS, texts
from programs import BUILD, summary

FIXTURES = Path(__file__).resolve().parent / "layout_fixtures"
PLAIN = ("node", "edge", "node")


def fixture(name, folder):
    """A copy that a test may change."""
    return shutil.copytree(FIXTURES / name, folder, dirs_exist_ok=True)


def arrays_of(store, schema, kind, owner):
    specs = [spec for spec in schema["arrays"] if (spec["of"], spec["owner"]) == (kind, owner)]
    command = [BUILD / "tests" / "dump_store", store, *(f"{kind}/{owner}/{spec['name']}" for spec in specs)]
    data, arrays, offset = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout, {}, 0
    for spec in specs:
        array = np.frombuffer(data, DTYPES[spec["dtype"]], spec["rows"] * spec["width"], offset)
        arrays[spec["name"]] = array.reshape(-1, spec["width"]) if spec["width"] > 1 else array
        offset += array.nbytes
    return arrays


def read_type(arrays):
    ids = np.array(texts(arrays, "id"))[arrays["ids"]] if "id_ends" in arrays else arrays["ids"]
    found = {name: arrays[name][arrays["by_id"]] for name in ("features", "labels") if name in arrays}
    found |= {name: np.sort(ids[arrays[name]]) for name in SPLITS if name in arrays}
    return ids, found | {"ids": ids[arrays["by_id"]]}


def read_relation(arrays, src, dst):
    ends = src[arrays["sources"]].tolist(), np.repeat(dst, np.diff(arrays["offsets"])).tolist()
    found = dict(arrays, edges=sorted(zip(*ends, strict=True)))
    for name, by_edge in (("weighted", arrays.get("weights")), ("timed", arrays.get("times"))):
        if by_edge is not None:
            found[name] = sorted(zip(*ends, by_edge.tolist(), strict=True))
    if "edge_ids" in arrays and "features" in arrays:
        found["featured"] = sorted(zip(*ends, arrays["features"][arrays["edge_ids"]].tolist(), strict=True))
    for split in ("valid", "test"):
        for name in {f"{split}_edges", f"{split}_negatives"} & arrays.keys():
            found[name] = np.stack([src[arrays[name][:, 0]], dst[arrays[name][:, 1]]], 1)
        if (name := f"{split}_negative_dsts") in arrays:
            found[name] = dst[arrays[name]]
    return found


def load(source, store, *flags):
    """A dict of the types by name, and of the relations by (src, name, dst)."""
    assert summary("gnn-ingest", source, store, "--force", "--dry-run", *flags)["dry_run"]
    schema = summary("gnn-ingest", source, store, "--force", *flags)["schema"]
    names, graph, ids = [entry["name"] for entry in schema["types"]], {}, {}
    for i, name in enumerate(names):
        ids[name], graph[name] = read_type(arrays_of(store, schema, "type", i))
    for i, entry in enumerate(schema["relations"]):
        src, dst = names[entry["src_type"]], names[entry["dst_type"]]
        graph[src, entry["name"], dst] = read_relation(arrays_of(store, schema, "relation", i), ids[src], ids[dst])
    return graph


def rows(edges, *values):
    """Sorted, as read_relation has them."""
    return sorted(zip(*(np.asarray(column).tolist() for column in (*np.asarray(edges).T, *values)), strict=True))


def mirrored(edges):
    return sorted({*rows(edges), *rows(edges[:, ::-1])})


def without_held_out():
    """The edges, less those that would give a held-out one away."""
    held = mirrored(np.concatenate(list(g.HELD_OUT.values())))
    return [edge for edge in rows(g.EDGES) if edge not in held]


def assert_holds(found, **expected):
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, name)


def assert_papers(found, **changes):
    assert_holds(found, **{"ids": np.arange(g.N), "features": g.FEATURES, "labels": g.LABELS} | changes)
    assert_holds(found, **{name: np.sort(nodes) for name, nodes in g.NODES.items()})


def assert_typed(graph):
    assert {name: len(found["ids"]) for name, found in graph.items() if isinstance(name, str)} == g.COUNTS
    assert {name: found["edges"] for name, found in graph.items() if isinstance(name, tuple)} == {
        relation: rows(edges) for relation, edges in g.TYPED_EDGES.items()
    }


def write(folder, files):
    """Texts as they are, and arrays as .npy."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content)
        else:
            np.save(folder / name, content)
    return folder


def table(header, *columns):
    lines = [",".join(map(str, row)) for row in zip(*(np.asarray(column).tolist() for column in columns), strict=True)]
    return "".join(f"{line}\n" for line in [header] * bool(header) + lines)
