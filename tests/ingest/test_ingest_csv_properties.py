"""Seeded tables that Python's csv module writes and reads back, against our reading of the same bytes."""

import csv
import io
import random

import numpy as np
import pytest
from tables import read, refused

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
PIECES = ["a", "b", "7", "é", "猫", " ", ",", ";", "|", "\t", '"', '""', "\n", "\r\n", "\r", "#", "%", "\\", "'"]


def word(rng):
    """Blanks at the ends of an unquoted field are ours to drop, so there are none."""
    return "w" + "".join(rng.choices(PIECES, k=rng.randrange(6))) + rng.choice('z"')


def save(rng, rows, separator):
    lines, quoting = [], rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    for row in rows:
        csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        lines.append(out.getvalue().removesuffix("\r\n"))
    ending = rng.choice(["\n", "\r\n", "\r"])
    text = ending.join(lines) + ending * rng.randrange(3)
    oracle = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) if row]
    return rng.choice(["", "\ufeff"]) + text, oracle[1:]


@pytest.mark.parametrize("seed", range(24))
def test_any_text_survives(tmp_path, seed):
    rng = random.Random(seed)
    separator, names = rng.choice(list(SEPARATORS)), [word(rng) for _ in range(200)]
    n_rows = 40_000 if seed < 3 else rng.choice([1, 2, 30, 900])  # The largest span several windows.
    rows = [[rng.choice(names), rng.choice(["", 3, *names[:9]]), rng.choice(names)] for _ in range(n_rows)]
    text, oracle = save(rng, [["src", "note", "dst"], *rows], separator)
    graph = read(tmp_path, text, *(["--separator", SEPARATORS[separator]] if seed % 2 else []))
    assert graph["edges"] == sorted((src, dst) for src, _, dst in oracle)


@pytest.mark.parametrize("seed", range(12))
def test_any_number_survives(tmp_path, seed):
    rng = random.Random(seed)
    ids = sorted({rng.randrange(10 ** rng.randint(1, 19)) % 2**63 for _ in range(400)})
    edges = [rng.choices(ids, k=2) for _ in range(60_000 if seed < 2 else 500)]
    forms = ["{:.3f}", "{:.12f}", "{!r}", "{:.18e}", "{:g}", "{:+.0f}"]
    rows = [[i, *(rng.choice(forms).format(rng.gauss(0, 10.0 ** rng.randint(-9, 9))) for _ in "xy")] for i in ids]
    edge_text, edge_oracle = save(rng, [["src", "dst"], *edges], rng.choice(list(SEPARATORS)))
    node_text, node_oracle = save(rng, [["id", "x", "y"], *rows], rng.choice(list(SEPARATORS)))
    graph = read(tmp_path, edge_text, features=node_text)
    assert graph["edges"] == sorted(map(tuple, edge_oracle))
    assert graph["features"] == {i: [np.float32(float(x)), np.float32(float(y))] for i, x, y in node_oracle}


@pytest.mark.parametrize("seed", range(12))
def test_a_bad_row_is_found_on_its_line(tmp_path, seed):
    rng = random.Random(seed)
    lines = [f"{rng.randrange(10**9)},{rng.randrange(99)}" for _ in range(rng.choice([50, 50_000]))]
    at = rng.randrange(2, len(lines))
    lines[at] = ["7", "7,8,9", "7,", ",8", "7,8.5", '7,"8'][seed % 6]
    assert f"edges.csv: line {at + 1}" in refused(tmp_path, rng.choice(["\n", "\r\n"]).join(lines))


def test_a_mark_in_a_skipped_column_drops_no_row(tmp_path):
    text = "tag,src,dst\na,1,2\n#b,3,4\n"
    assert "line 3: '#b,3,4' may be a comment or a row" in refused(tmp_path, text)
    assert read(tmp_path, text, "--comments", "no")["edges"] == [("1", "2"), ("3", "4")]


@pytest.mark.parametrize(
    "text", ['"to" "from"\n"1" 6 5\n"2" 7 6\n', "\ufeffsep=;\r\n5;6\r\n6;7", "sep=|\nu|v\n5|6\n6|7\n"]
)
def test_edges_as_r_and_excel_have_them(tmp_path, text):
    assert read(tmp_path, text)["edges"] == [("5", "6"), ("6", "7")]


def test_the_row_names_of_r_are_ids(tmp_path):
    graph = read(tmp_path, "5 6\n", features='"x" "y"\n"6" 1 2\n"5" 3 4\n')
    assert graph["features"] == {"5": [3, 4], "6": [1, 2]}


@pytest.mark.parametrize("mark", ["\u00a0", "\u202f", "'"])
def test_grouped_digits_are_not_text_ids(tmp_path, mark):
    assert "line 2, column 1" in refused(tmp_path, f"src;dst\n1{mark}250;1{mark}040\n")


def test_limits_are_refused_at_once(tmp_path):
    assert "line 1: rows of 300001 values are past the limit" in refused(tmp_path, "1," * 300_000 + "1\n")
    assert "line 1: longer than the limit" in refused(tmp_path, "x" * 3_000_000)
    assert "line 3: longer than the limit" in refused(tmp_path, 'u,v\n1,2\n"' + "1,2\n" * 900_000)


def test_the_advice_on_an_index_before_the_ids_works(tmp_path):
    text = ",id,x\n0,6,1\n1,5,2\n"
    flags = refused(tmp_path, "5 6\n", features=text).split()[-2:]
    assert read(tmp_path, "5 6\n", *flags, features=text)["features"] == {"5": [2], "6": [1]}
