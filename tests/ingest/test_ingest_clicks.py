"""Rows of clicks, against a plain Python conversion."""

import csv
import gzip
import json
import subprocess
from collections import Counter

import numpy as np
import pytest
from graphs import DTYPES, SPLITS, least_memory, refusal, texts
from programs import BUILD, data_set, failure, run, summary

FIELDS = [f"C{i}" for i in range(1, 27)]
TABLE = "--label", "bought", "--numeric", "price,age", "--categorical", "city,brand"
NAMINGS = (
    ("sampled_labels", "sampled_dense_feats", "sampled_sparse_feats"),
    ("criteo_kaggle_labels", "criteo_kaggle_dense", "criteo_kaggle_sparse_continuous"),
)


def read(store):
    """Verifies the store, and returns the arrays of its examples, with the ids of its categories as `names`."""
    specs = summary("gnn-info", store)["schema"]["arrays"]
    command = [BUILD / "tests" / "dump_store", store, *(f"type/{s['owner']}/{s['name']}" for s in specs)]
    data, types, offset = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout, ({}, {}), 0
    for spec in specs:
        array = np.frombuffer(data, DTYPES[spec["dtype"]], spec["rows"] * spec["width"], offset)
        is_table = spec["name"] in ("features", "categories")
        types[spec["owner"]][spec["name"]] = array.reshape(-1, spec["width"]) if is_table else array
        offset += array.nbytes
    for arrays in types:
        listed = texts(arrays, "id") if "id_ends" in arrays else None
        arrays["ids"] = [listed[i] for i in arrays["ids"].tolist()] if listed else arrays["ids"].tolist()
    return types[0] | {"names": types[1]["ids"]}


def ingest(source, store, *flags, **options):
    return summary("gnn-ingest", source, store, "--force", *flags, **options), read(store)


def dictionary(fields, training, least=1):
    counts = Counter(f"{field}={value}" for row in training for field, value in zip(fields, row, strict=True))
    return fields + sorted(
        (key for key in counts if counts[key] >= least), key=lambda key: (-counts[key], key.encode())
    )


def assert_categories(found, fields, rows, names):
    assert found["names"] == names
    nodes = {name: node for node, name in enumerate(names)}
    expected = [[nodes.get(f"{fields[f]}={value}", f) for f, value in enumerate(row)] for row in rows]
    np.testing.assert_array_equal(found["categories"], expected)


def logarithms(rows):
    return np.log1p([[max(int(x or 0), 0) for x in row[1:14]] for row in rows])


def assert_criteo(found, rows, n_train, least=1):
    hashes = [row[14:] for row in rows]
    assert_categories(found, FIELDS, hashes, dictionary(FIELDS, hashes[:n_train], least))
    np.testing.assert_allclose(found["features"], logarithms(rows), rtol=2e-7)
    assert found["labels"].tolist() == [int(row[0]) for row in rows]
    assert found["ids"] == list(range(len(rows)))


def criteo_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    numbers, hashes = rng.integers(-3, 2000, (n, 13)).tolist(), (rng.zipf(1.3, (n, 26)) * 2654435761 % 2**32).tolist()
    return [
        [
            str(i * 7 % 5 // 4),
            *(str(x) * (x % 5 > 0) for x in numbers[i]),
            *(f"{x:08x}" * (x % 7 > 0) for x in hashes[i]),
        ]
        for i in range(n)
    ]


def write_tabs(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def write_csv(path, rows, columns=None, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore", **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def orders(n, seed=0):
    rng = np.random.default_rng(seed)
    cities = ["Köln", "Paris, TX", 'the "Hub"', "", "two\nlines", "NA", "007", "7", "a=b", *map(str, range(100, 160))]
    return [
        {
            "order": f"o{i * 37 % 1009}",
            "city": cities[min(rng.zipf(1.4), len(cities)) - 1],
            "price": "" if i % 9 == 4 else f"{rng.lognormal(3 + 12 * (i > 0.9 * n), 1):.2f}",
            "note": "x",
            "bought": str(rng.integers(2)),
            "age": "NA" if i % 13 == 5 else str(rng.integers(-5, 90)),
            "brand": f"b{rng.zipf(1.5)}" * (i % 6 > 0),
        }
        for i in range(n)
    ]


def standardized(rows, training):
    def logs(rows):
        x = np.array([[row[c].replace("NA", "") or "nan" for c in ("price", "age")] for row in rows], "f4").astype("f8")
        return np.sign(x) * np.log1p(abs(x))

    return np.nan_to_num(np.clip((logs(rows) - np.nanmean(logs(training), 0)) / np.nanstd(logs(training), 0), -10, 10))


def pairs(rows):
    return [(row["city"], row["brand"]) for row in rows]


def write_arrays(folder, naming=NAMINGS[0], n=200):
    rng = np.random.default_rng(0)
    dense = np.where(rng.random((n, 13)) < 0.1, np.nan, rng.normal(size=(n, 13)))
    arrays = rng.integers(2, size=n), dense, rng.zipf(1.5, (n, 26)) - 2 + 1000 * np.arange(26)
    folder.mkdir(exist_ok=True)
    for name, array in zip(naming, arrays, strict=True):
        np.save(folder / name, array)
    return arrays


@pytest.mark.parametrize(
    ("flags", "sizes", "least"),
    [
        ([], (244, 30, 31), 1),
        (["--format", "criteo", "--min-count", 3], (244, 30, 31), 3),
        (["--split", "0.6,0,0.2"], (183, 0, 61), 1),
    ],
)
def test_criteos_text(tmp_path, flags, sizes, least):
    rows = criteo_rows(305)
    report, found = ingest(write_tabs(tmp_path / "day_0", rows), tmp_path / "store", *flags)
    assert_criteo(found, rows, sizes[0], least)
    assert tuple(len(found.get(name, ())) for name in SPLITS) == sizes
    assert [row for name in SPLITS for row in found.get(name, ())] == list(range(sum(sizes)))
    assert report["clicks"]["clicked_rows"] == found["labels"].sum()
    assert report["clicks"]["unknown_cells"] == (found["categories"] < 26).sum()
    assert (report["edges"], report["format_version"]) == (0, 1)


def test_the_real_sample(tmp_path):
    source = data_set("criteo") / "train-10k.txt"
    rows = [line.split("\t") for line in source.read_text().splitlines()]
    assert_criteo(ingest(source, tmp_path / "store")[1], rows, 8000)


def test_every_way_to_give_criteos_text_makes_one_store(tmp_path):
    rows = [[*row[:-1], ""] for row in criteo_rows(40)]  # The empty last cell must not pass for a stray tab.
    text = write_tabs(tmp_path / "train.txt", rows).read_text()
    (tmp_path / "saved.gz").write_bytes(gzip.compress(("\ufeff" + text.replace("\n", "\r\n")).encode()))
    header = ",".join(["Label", *(f"I{i}" for i in range(1, 14)), *FIELDS])
    (tmp_path / "named.csv").write_text(header + "\n" + text.replace("\t", ","))
    (tmp_path / "quoted.csv").write_text("".join('"' + '";"'.join(row) + '"\n' for row in rows))
    write_tabs(tmp_path / "day_0", rows[:15])
    write_tabs(tmp_path / "day_1", rows[15:])
    report, found = ingest(tmp_path, tmp_path / "store")
    assert_criteo(found, rows, 32)
    named = [(source, "--format", "criteo") for source in (tmp_path / "named.csv", tmp_path / "day_*", "-")]
    for source, *flags in [(tmp_path / "saved.gz",), (tmp_path / "quoted.csv",), *named]:
        assert ingest(source, tmp_path / "store", *flags, input=text)[0]["fingerprint"] == report["fingerprint"]


def test_a_fraction_among_criteos_counts_needs_a_scaling(tmp_path):
    rows = criteo_rows(10)
    rows[6][5] = "1.382"
    source = write_tabs(tmp_path / "in", rows)
    assert "line 7: 1.382 in column I5 is not whole" in refusal(source)
    assert ingest(source, tmp_path / "store", "--scaling", "none")[1]["features"][6, 4] == np.float32(1.382)


def test_kaggles_test_rows_are_read_like_its_training_rows(tmp_path):
    known, new = criteo_rows(100), criteo_rows(30, seed=1)
    new[0][1] = new[0][-1] = ""
    _, like = ingest(write_tabs(tmp_path / "train.txt", known), tmp_path / "store")
    for rows in new, new[:1]:
        source = write_tabs(tmp_path / "test.txt", [row[1:] for row in rows])
        _, found = ingest(source, tmp_path / "new", "--like", tmp_path / "store")
        assert_categories(found, FIELDS, [row[14:] for row in rows], like["names"])
        np.testing.assert_allclose(found["features"], logarithms(rows), rtol=2e-7)
        assert not found.keys() & {"labels", *SPLITS}
    assert "no label; to score them, add --like STORE" in failure("gnn-ingest", source, tmp_path / "other")


@pytest.mark.parametrize("naming", NAMINGS)
def test_three_arrays(tmp_path, naming):
    labels, dense, sparse = write_arrays(tmp_path / "in", naming)
    fields = [f"sparse{i}" for i in range(26)]
    _, found = ingest(tmp_path / "in", tmp_path / "store")
    np.testing.assert_array_equal(found["labels"], labels)
    (tmp_path / "in" / f"{naming[0]}.npy").unlink()
    assert f"{naming[0]}.npy is missing" in refusal(tmp_path / "in", "--force")
    for arrays in found, ingest(tmp_path / "in", tmp_path / "new", "--like", tmp_path / "store")[1]:
        assert_categories(arrays, fields, sparse, dictionary(fields, sparse[:160]))
        np.testing.assert_array_equal(arrays["features"], np.nan_to_num(dense).astype("f4"))


def test_faults_in_the_arrays(tmp_path):
    source = tmp_path / "in"
    _, dense, _ = write_arrays(source)
    dense[17, 4] = 1e6
    np.save(source / "sampled_dense_feats", dense)
    assert "index 17: 1000000 in column 'dense4' is too large for f16" in refusal(source, "--dtype", "f16")
    dense[17, 4] = -np.inf
    np.save(source / "sampled_dense_feats", dense)
    assert refusal(source).endswith("sampled_dense_feats.npy: index 17: -inf is not a finite number, at [17, 4]")
    np.save(source / "sampled_dense_feats", dense[1:])
    assert "has 199 rows, but 200 are expected" in refusal(source)


@pytest.mark.parametrize("saved", [{}, {"delimiter": ";", "encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}])
def test_a_table_is_scaled_and_numbered_by_its_training_rows(tmp_path, saved):
    rows = orders(400)
    _, found = ingest(write_csv(tmp_path / "in.csv", rows, **saved), tmp_path / "store", *TABLE, "--id", "order")
    assert_categories(found, ["city", "brand"], pairs(rows), dictionary(["city", "brand"], pairs(rows[:320])))
    np.testing.assert_allclose(found["features"], standardized(rows, rows[:320]), atol=1e-6)
    assert found["features"].max() == 10
    assert found["labels"].tolist() == [int(row["bought"]) for row in rows]
    assert found["ids"] == [row["order"] for row in rows]
    node = summary("gnn-info", tmp_path / "store", "--node", rows[7]["order"])["node"]
    assert node["categories"] == [f"city={rows[7]['city']}", f"brand={rows[7]['brand']}"]


def test_ranges_other_scalings_and_no_numbers(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("y,x,a,b,c\ntrue,-2,p,q,\nfalse,3,p,r,\nTRUE,,s,q,\n")
    flags = "--label", "y", "--categorical", "a..c", "--split", "1,0,0"
    _, found = ingest(source, tmp_path / "store", *flags)
    assert found["names"] == ["a", "b", "c", "c=", "a=p", "b=q", "a=s", "b=r"]
    assert found["labels"].tolist() == [1, 0, 1] and "features" not in found
    for scaling, expected in ("none", [-2, 3, 0]), ("log", [0, np.log(4), 0]):
        _, found = ingest(source, tmp_path / "store", *flags, "--numeric", "x", "--scaling", scaling, "--dtype", "f16")
        np.testing.assert_array_equal(found["features"][:, 0], np.array(expected, "f2"))


@pytest.mark.parametrize("more", [[], ["bought"], ["order", "note"]])
def test_new_rows_take_the_stores_categories_and_scaling(tmp_path, more):
    known, new = orders(200), orders(90, seed=5)
    if not more:
        new[3] = dict.fromkeys(new[3], "")
    _, like = ingest(write_csv(tmp_path / "in.csv", known), tmp_path / "store", *TABLE, "--id", "order")
    source = write_csv(tmp_path / "new.csv", new, ["brand", "age", *more, "price", "city"])
    source.write_text(source.read_text().replace("city", "City", 1))
    _, found = ingest(source, tmp_path / "new", "--like", tmp_path / "store")
    assert_categories(found, ["city", "brand"], pairs(new), like["names"])
    assert (found["categories"] < 2).any()
    np.testing.assert_allclose(found["features"], standardized(new, known[:160]), atol=1e-6)
    assert found["ids"] == ([row["order"] for row in new] if "order" in more else list(range(90)))
    assert list(found.get("labels", ())) == [int(row["bought"]) for row in new if "bought" in more]
    assert len(found.get("test", ())) == 90 * ("bought" in more)


def test_what_new_rows_may_and_may_not_lack(tmp_path):
    rows, like = orders(50), ("--like", tmp_path / "like")
    ingest(write_csv(tmp_path / "in.csv", rows), tmp_path / "like", *TABLE)
    assert "no column named 'age' (numeric)" in refusal(write_csv(tmp_path / "in.csv", rows, ["city", "price"]), *like)
    rows = [row | {"brand": row["brand"].upper() + "!"} for row in rows]
    rows[4]["bought"] = ""
    notes = run("gnn-ingest", write_csv(tmp_path / "in.csv", rows), tmp_path / "new", *like).stderr
    assert "1 rows have no label" in notes and "every value of column 'brand' is unknown" in notes
    assert "labels" not in read(tmp_path / "new")


def test_memory_and_threads_leave_no_trace(tmp_path):
    """The least budget takes several runs of the dictionary."""
    values = np.random.default_rng(0).integers(10**5, size=(45_000, 8)) ** 2
    source, fields = tmp_path / "in.csv", list("abcdefgh")
    np.savetxt(source, np.c_[values[:, 0] % 2, values], "%d", ",", header="y," + ",".join(fields), comments="")
    args = source, tmp_path / "store", "--label", "y", "--categorical", "a..h", "--force"
    tight, found = ingest(*args, "--memory", least_memory("gnn-ingest", *args), "--threads", 1)
    roomy = summary("gnn-ingest", *args, "--threads", 3)
    assert tight["fingerprint"] == roomy["fingerprint"] and tight["spilled_bytes"] > roomy["spilled_bytes"]
    assert_categories(found, fields, values.tolist(), dictionary(fields, values[:36_000].tolist()))
    _, again = ingest(source, tmp_path / "new", "--like", tmp_path / "store")
    np.testing.assert_array_equal(again["categories"], found["categories"])


@pytest.mark.parametrize(
    ("text", "flags", "status", "message"),
    [
        ("y,x,c\n1,2,a\n2,2,a\n", [], 1, "line 3: the label 2 is not 0 or 1"),
        ("y,x,c\n1,2,a\n,2,a\n", [], 1, "line 3: the label is missing"),
        ("y,x,c\n1,2,a\n0,inf,a\n", [], 1, "line 3, column 2: 'inf' is not a finite number"),
        ("y,x,c\n1,2,a\n0,$3,a\n", [], 1, "line 3, column 2: '$3' is not a number"),
        ("y,x,c\n1,2,a\n0,3\n", [], 1, "line 3: expected 3 values"),
        ("y,x,c\n1,2,a,b\n0,3,a,b\n", [], 1, "line 2: has 4 values, but the header on line 1 names 3"),
        ("y,x,d\n1,2,a\n", [], 1, "no column named 'c' (categorical); it has 'y', 'x', 'd'"),
        ("y,x,c,c\n1,2,a,b\n", [], 1, "2 columns are named 'c'"),
        ("y,x,c\n", [], 1, "has no rows"),
        ("", [], 1, "has no rows"),
        ("y,x,c\n1,2,a\n", [], 1, "none of its 1 rows for training"),
        ("y,x,c\n1,2," + "a" * 4095 + "\n", [], 1, "longer than the limit of 4096 bytes"),
        ("y,x,c,k\n1,2,a,p\n1,2,a,q\n0,1,b,p\n", ["--id", "k"], 1, "line 4: an earlier row has the id 'p' too"),
        ("y,x,c,k\n1,2,a,p\n1,2,a,\n", ["--id", "k"], 1, "line 3: the id is empty"),
        ("y,x,c,c=a\n1,2,a,p\n", ["--categorical", "c,c=a"], 1, "rename column 'c'"),
        ("y,x,c\n1,2,a\n", ["--categorical", "c,y"], 2, "column 'y' is named twice"),
        ("y,x,c\n1,2,a\n", ["--split", "time"], 2, "expected three shares"),
        ("y,x,c\n1,2,a\n", ["--undirected"], 2, "--undirected is for graphs"),
        ("1\t2\ta\n", ["--format", "criteo"], 1, "line 1: has 3 values, but Criteo's rows have 40"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(tmp_path, text, flags, status, message):
    (tmp_path / "in.csv").write_text(text)
    usual = "--label", "y", "--numeric", "x", "--categorical", "c"
    assert message in refusal(tmp_path / "in.csv", *usual, *flags, status=status)


def test_a_dry_run_shows_the_columns_and_writes_nothing(tmp_path):
    source = write_csv(tmp_path / "in.csv", orders(20))
    shown = run("gnn-ingest", source, tmp_path / "store", *TABLE, "--dry-run").stdout
    assert 'numeric     2: "price" "age", scaling standard' in shown
    assert list(tmp_path.iterdir()) == [source]


def test_generated_clicks_follow_zipfs_law_and_can_be_learnt(tmp_path):
    per_field, n = 1000, 60_000
    args = "generate", "--store", tmp_path / "store", "--force", "--rows", n, "--categories", 26 * (per_field + 1)
    other = summary("gnn-bench", *args, "--seed", 1)
    reports = [summary("gnn-bench", *args, "--preset", "clicks", "--threads", threads) for threads in (1, 3)]
    assert reports[0]["fingerprint"] == reports[1]["fingerprint"] != other["fingerprint"]
    found = read(tmp_path / "store")
    nodes, labels = found["categories"], found["labels"]
    assert len(found["names"]) == 26 * (per_field + 1) and found["features"].shape == (n, 13)
    assert (nodes % 26 == np.arange(26)).all() and nodes.min() >= 26
    assert json.loads(found["columns"].tobytes())["categorical"] == FIELDS

    law = np.arange(1, per_field + 1) ** -1.1
    expected = nodes.size * law / law.sum()
    chi_squared = ((np.bincount(nodes.ravel() // 26 - 1) - expected) ** 2 / expected).sum()
    assert abs(chi_squared - per_field) < 4 * np.sqrt(2 * per_field)

    train, test = found["train"], found["test"]
    lifts = np.bincount(nodes[train].ravel(), np.repeat(labels[train] - labels[train].mean(), 26), len(found["names"]))
    scores = (lifts / (20 + np.bincount(nodes[train].ravel(), minlength=len(lifts))))[nodes[test]].sum(1)
    assert (scores[labels[test] == 1][:, None] > scores[labels[test] == 0]).mean() > 0.7
    source = write_tabs(tmp_path / "in", criteo_rows(5))
    assert "is generated" in failure("gnn-ingest", source, tmp_path / "new", "--like", tmp_path / "store")
