"""Holds the table of docs/combinations.md to the programs. GNN_ALL_COMBINATIONS=1 tries the whole product."""

import functools
import itertools
import os
import re

import clicks
import numpy as np
import pytest
import typed_graphs
from numpy.testing import assert_allclose
from programs import SANITIZED, SOURCE, events, failure, run
from training import ingest, losses, simulator

PAGE = (SOURCE / "docs" / "combinations.md").read_text()
HEADER, _, *ROWS = (line.strip("| ").split(" | ") for line in PAGE.splitlines() if line.startswith("|"))
TABLE = {re.match(r"\[(.*)\]", row[0])[1]: dict(zip(HEADER, row, strict=True)) for row in ROWS}
REASONS = dict(re.findall(r'^(\d)\. "(.*?)"', PAGE, re.M))

EVERY = bool(os.environ.get("GNN_ALL_COMBINATIONS"))
DEVICES = ["cpu", "cpu,cpu", "cuda:0", "cuda:0,cuda:1"]
MODES = {"data": "--parallel data", "split": "--parallel split", "full": "--full-graph"}
DTYPES = ["f32", "f16", "bf16"]
BUDGETS = ["ample"] if SANITIZED else ["ample", "least"]

STATIC = ["--hidden", 8]
TEMPORAL = ["--hidden", 8, "--time-dim", 4, "--state-time-dim", 4]
PAIRS = ["--pairs", "pairs.csv"]
# The input, the flags of gnn-ingest, those of gnn-train, and those of gnn-predict.
TASKS = {
    "Nodes": ("plain", [], STATIC, []),
    "Learned embeddings": ("plain", [], [*STATIC, "--embedding-dim", 4], []),
    "Typed nodes": ("typed/schema.yml", [], STATIC, []),
    "Links": ("plain", ["--holdout", "0.8,0.1,0.1"], STATIC, PAIRS),
    "Typed links": ("typed/schema.yml", [], [*STATIC, "--task", "link", "--relation", "writes"], PAIRS),
    "Events, with node memory": ("events.csv", [], TEMPORAL, PAIRS),
    "Events, without": ("events.csv", [], TEMPORAL, PAIRS),
    "Labels over time": ("events.csv", [], STATIC, ["--nodes", "nodes.csv"]),
    "Clicks": ("clicks.csv", [], [*STATIC, "--embedding-dim", 4], []),
}
INPUTS = {
    "events.csv": ["--undirected", "--features", "plain/features.npy", "--edge-features", "edge.npy"],
    "clicks.csv": ["--label", "clicked", "--categorical", "c0..c2", "--numeric", "n0..n1", "--scaling", "none"],
}
N_NODES, N_EDGES, N_STEPS = 60, 180, 3


def quarters(values):
    """Exact in every dtype, so that the store's makes no difference."""
    return (np.round(values * 4) / 4).astype(np.float32)


def write_inputs(folder):
    rng = np.random.default_rng(0)
    edges = np.column_stack([rng.integers(N_NODES, size=N_EDGES), np.arange(N_EDGES) % N_NODES])
    (folder / "plain").mkdir()
    np.save(folder / "plain" / "edges.npy", edges)
    np.save(folder / "plain" / "features.npy", quarters(rng.normal(size=(N_NODES, 5))))
    np.save(folder / "plain" / "labels.npy", np.arange(N_NODES) % 3)
    typed_graphs.write_graph(folder / "typed", n_papers=N_NODES)
    for name in typed_graphs.WIDTHS:
        np.save(folder / "typed" / f"{name}.npy", quarters(np.load(folder / "typed" / f"{name}.npy")))
    stream = np.column_stack([edges, np.arange(N_EDGES) // 2, rng.integers(2, size=N_EDGES)])
    np.savetxt(folder / "events.csv", stream, "%d", ",", header="src,dst,time,label", comments="")
    np.save(folder / "edge.npy", quarters(rng.normal(size=(N_EDGES, 3))))
    labels, numbers, values = clicks.make_rows(N_EDGES)
    clicks.write_rows(folder / "clicks.csv", labels, quarters(numbers), values)
    np.savetxt(folder / "pairs.csv", edges[:9], "%d", ",", header="src,dst", comments="")
    np.savetxt(folder / "nodes.csv", stream[-9:, 1:3], "%d", ",", header="node,time", comments="")


@pytest.fixture(scope="module", autouse=True)
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield


@functools.cache
def store_of(source, dtype, *flags):
    name = "-".join([source, dtype, *flags]).replace("/", "-")
    return ingest(source, name, "--dtype", dtype, *INPUTS.get(source, ["--undirected"]), *flags)


def models_of(task):
    return re.findall(r"`(.*?)`", TABLE[task]["Models"])


def demand(task, column):
    """The flags that a cell of the table asks for, and its words of refusal or None."""
    cell = TABLE[task].get(f"`{column}`", "yes")
    flags, note = re.fullmatch(r"yes|with `(.*)`|no \((\d)\)", cell).groups()
    return flags.split() if flags else [], note and REASONS[note]


def training(task, model, dtype, mode):
    source, ingest_flags, flags, _ = TASKS[task]
    flags = [*flags, *MODES[mode].split(), *demand(task, MODES[mode])[0], "--max-steps", N_STEPS, "--log-every", 1]
    flags += ["--from", reference("Events, without", model, "data")[0]] if "over time" in task else ["--model", model]
    if mode != "full":
        flags += ["--batch-size", 16, *([] if source in INPUTS else ["--fanout", "3,2"])]
    return ["gnn-train", store_of(source, dtype, *ingest_flags), *flags]


def prediction(task, folder):
    return ["gnn-predict", folder, "--last", "--logits", "--out", f"{folder}/out.npy", "--force", *TASKS[task][3]]


def machine(devices):
    return simulator("random", devices=2) if "cuda" in devices else None


def work(line, devices, budget):
    line, env = [*line, "--devices", devices], machine(devices)
    if budget == "ample":
        return events(*line, env=env)
    least = int(re.search(r"--memory (\d+)M", failure(*line, "--memory", "1M", env=env))[1])
    log = events(*line, "--memory", f"{least}M", env=env)
    assert env or log[-1]["peak_rss_bytes"] <= least << 20  # A simulated GPU's memory is the host's.
    return log


def refuse(line, devices, reason):
    result = run(*line, "--devices", devices, "--json", env=machine(devices))
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert reason in result.stderr


def train_and_predict(task, model, dtype, mode, devices, budget, folder, *flags):
    log = work([*training(task, model, dtype, mode), "--out", folder, *flags], devices, budget)
    assert (log[0]["ranks"], len(losses(log))) == (len(devices.split(",")), N_STEPS)
    work(prediction(task, folder), devices, budget)
    return log, np.load(f"{folder}/out.npy")


@functools.cache
def reference(task, model, mode):
    folder = f"{task} {model} {mode}"
    log, logits = train_and_predict(task, model, "f32", mode, "cpu", "ample", folder)
    assert np.ptp(logits) > 0
    return folder, losses(log), logits


def expect_reference(task, model, mode, folder, log, logits):
    _, expected_losses, expected_logits = reference(task, model, "full" if mode == "full" else "data")
    # Batch norm counts a node on each device that reaches it.
    counts_twice = model == "rgat" and log[0]["ranks"] > 1 and mode == "data"
    assert_allclose(losses(log), expected_losses, rtol=0.2 if counts_twice else 1e-4)
    if model == "rgat":  # A bias before batch norm has only rounding as its gradient, and Adam makes whole steps of it.
        work(prediction(task, folder), "cpu", "ample")
        expected_logits = np.load(folder / "out.npy")
    assert_allclose(logits, expected_logits, atol=1e-3)


def pairwise(cases):
    """Picks greedily, until each pair of values that meets in some case has met."""
    pairs = {case: set(itertools.combinations(enumerate(case), 2)) for case in cases}
    unmet = set().union(*pairs.values())
    while unmet:
        case = max(cases, key=lambda case: len(pairs[case] & unmet))
        unmet -= pairs[case]
        yield case


def choose_cases():
    cases = list(itertools.product(TABLE, DEVICES, MODES, DTYPES, BUDGETS))
    if EVERY:
        return [(task, model, *rest) for task, *rest in cases for model in models_of(task)]
    refused = [case for case in cases if demand(case[0], MODES[case[2]])[1]]
    # A refusal tries nothing else, so it must not count as a meeting.
    cases = [*pairwise([c for c in cases if c not in refused]), *{(c[0], c[2]): c for c in refused}.values()]
    turns = {task: itertools.cycle(models_of(task)) for task in TABLE}
    return [(task, next(turns[task]), *rest) for task, *rest in cases]


def settings(devices):
    return list(itertools.product(devices, DTYPES, BUDGETS))[0 if EVERY else -1 :]


def test_the_table_has_every_task_and_model():
    listed = re.search(r"sage\|[\w|-]+", run("gnn-train", "--help").stdout)[0]
    assert {model for task in TABLE for model in models_of(task)} == set(listed.split("|"))
    assert list(TABLE) == list(TASKS)
    assert HEADER[2:] == ["`--parallel split`", "`--full-graph`", "`--sampler gpu`", "`gnn-predict --exact`"]


@pytest.mark.parametrize(("task", "model", "devices", "mode", "dtype", "budget"), choose_cases())
def test_a_combination_works_or_is_refused(tmp_path, task, model, devices, mode, dtype, budget):
    if reason := demand(task, MODES[mode])[1]:
        return refuse([*training(task, model, dtype, mode), "--out", tmp_path], devices, reason)
    log, logits = train_and_predict(task, model, dtype, mode, devices, budget, tmp_path)
    is_shared = "," in devices
    assert log[0]["parallel"] == ("split" if is_shared and mode != "data" and task != "Clicks" else "data")
    return expect_reference(task, model, mode, tmp_path, log, logits)


@pytest.mark.parametrize("task", TABLE)
def test_sampling_on_gpus(tmp_path, task):
    model, flags = models_of(task)[0], ["--sampler", "gpu"]
    if reason := demand(task, "--sampler gpu")[1]:
        return refuse([*training(task, model, "f32", "data"), "--out", tmp_path, *flags], "cuda:0", reason)
    for devices, dtype, budget in settings(DEVICES[2:]):
        log, logits = train_and_predict(task, model, dtype, "data", devices, budget, tmp_path, "--force", *flags)
        assert log[0]["sampler"] == "gpu"
        expect_reference(task, model, "data", tmp_path, log, logits)
    return None


@pytest.mark.parametrize("task", TABLE)
def test_exact_prediction(task):
    model = models_of(task)[-1]
    if reason := demand(task, "gnn-predict --exact")[1]:
        return refuse([*prediction(task, reference(task, model, "data")[0]), "--exact"], "cpu", reason)
    folder, _, logits = reference(task, model, "full")
    for devices, dtype, budget in settings(DEVICES):
        store = store_of(TASKS[task][0], dtype, *TASKS[task][1])
        assert work([*prediction(task, folder), "--exact", "--store", store], devices, budget)[0]["mode"] == "exact"
        assert_allclose(np.load(f"{folder}/out.npy"), logits, atol=1e-4)
    return None
