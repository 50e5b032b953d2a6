"""--dtype: every rounding decision of the two 16-bit types, and values that they cannot hold."""

import numpy as np
import pytest
from graphs import ingest, least_memory, random_graph, under_user_ids, write_npy, write_ogb
from programs import failure

both_types = pytest.mark.parametrize("dtype", ["f16", "bf16"])


def finite_values(dtype):
    """Those that are not negative, in the order of their bits."""
    if dtype == "f16":
        return np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)
    return (np.arange(0x7F80, dtype=np.uint32) << 16).view(np.float32).astype(np.float64)


def first_overflow(dtype):
    before, last = finite_values(dtype)[-2:]
    return np.float32(last + (last - before) / 2)


def rounded_bits(values, dtype):
    if dtype == "f16":
        return values.astype(np.float16).view(np.uint16)
    grid, size = finite_values(dtype), np.abs(values)  # NumPy has no bf16, so the nearest is looked up.
    above = np.clip(np.searchsorted(grid, size), 1, len(grid) - 1)
    up, down = grid[above] - size, size - grid[above - 1]
    return np.where((up < down) | (up == down) & (above % 2 == 0), above, above - 1) | np.signbit(values) << 15


def hard_cases(dtype):
    grid = finite_values(dtype)
    ties = ((grid[1:] + grid[:-1]) / 2).astype(np.float32)
    below = np.nextafter(np.append(ties, first_overflow(dtype)), np.float32(0))
    values = np.concatenate([grid.astype(np.float32), ties, below, np.nextafter(ties, np.float32(np.inf))])
    return np.concatenate([values, -values])


@both_types
@pytest.mark.parametrize("tight", [False, True])
def test_features_are_rounded_to_nearest_even(tmp_path, dtype, tight):
    graph = random_graph(nodes=40_000)
    graph["features"] = np.resize(hard_cases(dtype), (40_000, 37))
    source, store = write_npy(tmp_path / "in", graph), tmp_path / "store"
    memory = least_memory("gnn-ingest", source, store, "--dtype", dtype) if tight else "1G"
    report, arrays = ingest(source, store, "--dtype", dtype, "--memory", memory)
    found = under_user_ids(arrays)["features"].view(np.uint16)
    np.testing.assert_array_equal(found, rounded_bits(graph["features"], dtype))
    assert report["spilled_bytes"] == tight * 40_000 * (4 + 2 * 37)


@both_types
@pytest.mark.parametrize("row, column", [(0, 0), (31_234, 20), (39_999, 36)])
def test_an_overflow_is_refused_with_its_place(tmp_path, dtype, row, column):
    graph = random_graph(nodes=40_000, dim=37)
    graph["features"][row, column] = -first_overflow(dtype)
    source, store = write_npy(tmp_path / "in", graph), tmp_path / "store"
    for memory in ("1G", least_memory("gnn-ingest", source, store, "--dtype", dtype)):
        message = failure("gnn-ingest", source, store, "--dtype", dtype, "--memory", memory)
        assert f"features.npy: index {row}: " in message
        assert f"column {column + 1} of 37, is too large for {dtype}" in message
    assert list(tmp_path.iterdir()) == [source]


def test_an_overflow_in_text_is_refused_with_its_line(tmp_path):
    graph = random_graph()
    graph["features"][11, 2] = 70_000
    message = failure("gnn-ingest", write_ogb(tmp_path / "in", graph), tmp_path / "store", "--dtype", "f16")
    assert "node-feat.csv.gz: line 12: 70000, in column 3 of 5" in message and "--dtype bf16" in message
