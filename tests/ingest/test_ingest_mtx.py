"""Matrix Market files, spelled at random within the format, and broken on purpose."""

import gzip

import numpy as np
import pytest
from graphs import refusal
from layouts import PLAIN, assert_holds, load, rows


@pytest.mark.parametrize("seed", range(24))
def test_any_spelling_gives_the_matrix(tmp_path, seed):
    rng = np.random.default_rng(seed)
    field, shape = ("pattern", "real", "integer")[seed % 3], ("general", "symmetric", "wide", "tall")[seed % 4]
    n_rows, n_columns = {"wide": (6, 9), "tall": (9, 6)}.get(shape, (7, 7))
    matrix = (
        rng.integers(-9, 9, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.4) / (1 + 3 * (field == "real"))
    )
    listed = np.tril(matrix) if shape == "symmetric" else matrix
    if shape == "symmetric":
        matrix = listed + np.tril(listed, -1).T

    def line(*words):
        return rng.choice([" ", "  ", "\t"]).join(map(str, words))

    words = "%%MatrixMarket", "matrix", "coordinate", field, "symmetric" if shape == "symmetric" else "general"
    lines = [line(*(rng.choice([word, word.upper(), word.lower()]) for word in words))]
    lines += ["% 1 2, or 3;", "%", ""][: rng.integers(4)] + [line(n_rows, n_columns, np.count_nonzero(listed))]
    spell, blank = {"pattern": "", "real": "{:.3e}", "integer": "{:.0f}"}[field], rng.choice([" ", "  ", "\t"])
    entries = rng.permutation(np.argwhere(listed))
    lines += [blank.join([str(i + 1), str(j + 1), *spell.format(listed[i, j]).split()]) for i, j in entries]
    text = rng.choice(["\n", "\r\n"]).join(lines).encode()
    source = tmp_path / rng.choice(["a.mtx", "a.mtx.gz"])
    source.write_bytes(gzip.compress(text) if source.suffix == ".gz" else text)

    graph, relation = load(source, tmp_path / "store"), PLAIN if n_rows == n_columns else ("row", "edge", "column")
    assert_holds(graph[relation[0]], ids=np.arange(n_rows) + 1)
    assert_holds(graph[relation[2]], ids=np.arange(n_columns) + 1)
    assert graph[relation]["edges"] == rows(np.argwhere(matrix) + 1)
    if field != "pattern":
        assert graph[relation]["weighted"] == rows(np.argwhere(matrix) + 1, matrix[matrix != 0])


@pytest.mark.parametrize(
    "banner, rest, expected",
    [
        ("array real general", "1 1\n1\n", "line 1: expected coordinate in the banner, not 'array'"),
        ("coordinate complex general", "1 1 1\n1 1 0 1\n", "not 'complex'"),
        ("coordinate real skew-symmetric", "2 2 1\n2 1 1\n", "not 'skew-symmetric'"),
        ("coordinate pattern", "2 2 1\n2 1\n", "expected general|symmetric"),
        ("coordinate pattern general too", "2 2 1\n2 1\n", "expected no more"),
        ("coordinate pattern general", "", "line 2: expected the numbers of rows"),
        ("coordinate pattern general", "%\n2 2\n2 1\n", "line 3: expected the numbers of rows"),
        ("coordinate pattern general", "2 -2 1\n2 1\n", "line 2: expected the numbers of rows"),
        ("coordinate pattern general", f"2 {2**40} 1\n2 1\n", "line 2: past the limit"),
        ("coordinate pattern symmetric", "2 3 1\n2 1\n", "line 2: a symmetric matrix must be square"),
        ("coordinate pattern general", "2 2 2\n2 1\n", "but 2 are expected"),
        ("coordinate pattern general", "2 2 1\n2 1\n1 1\n", "line 4: more than the 1 rows"),
        ("coordinate pattern general", "2 2 2\n2 1\n0 1\n", "line 4"),
        ("coordinate pattern general", "3 2 2\n2 1\n1 3\n", "line 4"),
    ],
)
def test_faults(tmp_path, banner, rest, expected):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix {banner}\n{rest}")
    assert expected in refusal(tmp_path / "a.mtx")


def test_the_sizes_of_a_renamed_file_are_no_edge(tmp_path):
    (tmp_path / "graph.txt").write_text("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 0.5\n")
    assert "--format mtx" in refusal(tmp_path / "graph.txt", "--columns", "src,dst,weight")
