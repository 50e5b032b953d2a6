"""What gnn-predict computes from a temporal run, on any machine."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from predicting import SANITIZED, predict, predict_array, predict_table, read_weights, simulator
from programs import failure
from timelines import BATCH, CONFIGS, MODELS, START, embeddings, learn, logits, store_of, stream, table

N_NODES = 30
EVENTS = stream(400, N_NODES, tick=7)
# A row has no place among the events of its time, so in the test's range no batch starts among those.
EVENTS[330:, 2] += np.arange(70) // BATCH
PAIRS = np.random.default_rng(1).integers([0, 0, START - 3], [N_NODES, N_NODES, EVENTS[-1, 2] + 9], size=(90, 3))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("events") / "store", EVENTS)


@pytest.fixture(scope="module", params=MODELS + CONFIGS[:1])
def trained(request, store, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param) / "run"
    return path, learn(store, path, request.param, "--negatives", "destinations", "--seed", 3)


@pytest.fixture
def run(trained):
    return trained[0]


def fold(key, part):
    """base/random.h's."""
    x = (key + (part + 1) * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def test_scores_are_those_of_the_trainers_test(trained):
    run, last = trained
    pool, key = list(dict.fromkeys(EVENTS[:, 1])), fold(fold(fold(0, 3), 8), -1)
    tested = range(len(EVENTS) - last["test"]["positives"], len(EVENTS))
    negatives = [(EVENTS[i, 0], pool[fold(fold(key, i), 0) * len(pool) >> 64], EVENTS[i, 2]) for i in tested]
    true, false = np.split(logits(run, [*EVENTS[tested, :3], *negatives]).astype("f8"), 2)
    logloss = np.mean(np.logaddexp(0, np.r_[-true, false]))
    assert logloss == pytest.approx(last["test"]["logloss"], rel=1e-6)


def test_a_score_is_the_predictor_on_two_embeddings(run):
    w = read_weights(run / "weights.safetensors")[0]

    def linear(name, x):
        return x @ w[f"predictor.{name}.weight"].T + w[f"predictor.{name}.bias"]

    src, dst = (embeddings(run, PAIRS[:, [end, 2]]) for end in (0, 1))
    expected = linear("out", np.maximum(linear("src", src) + linear("dst", dst), 0))[:, 0]
    assert_allclose(logits(run, PAIRS), expected, atol=1e-5)
    header, rows = predict_table(run, "--pairs", run.parent / "pairs.csv")
    assert header == ["src", "dst", "time", "score"]
    assert [list(map(int, row[:3])) for row in rows] == PAIRS.tolist()
    assert_allclose([float(row[3]) for row in rows], 1 / (1 + np.exp(-expected)), atol=1e-5)


def test_rows_keep_their_order_and_repeats_and_need_no_company(run):
    expected, picks = logits(run, PAIRS), np.random.default_rng(2).permutation(np.arange(200) % len(PAIRS))
    assert_array_equal(
        logits(run, PAIRS[picks], "--threads", 3, "--io", "pread", "--host-cache", "5%"), expected[picks]
    )
    assert_allclose(logits(run, PAIRS[::17]), expected[::17], atol=1e-5)


def test_rows_without_times_are_after_the_last_event_or_at_the_time_given(run):
    after = EVENTS[-1, 2] + 1
    header, rows = predict_table(run, "--embeddings")
    assert header[:3] == ["id", "time", "e_0"] and [row[:2] for row in rows] == [
        [f"{i}", f"{after}"] for i in range(30)
    ]
    assert_array_equal(np.float32(rows)[:, 2:], embeddings(run, [(i, after) for i in range(N_NODES)]))
    untimed = table(run.parent / "untimed.csv", "src,dst", PAIRS[:, :2])
    expected = logits(run, [(u, v, START + 20) for u, v, _ in PAIRS])
    assert_array_equal(predict_array(run, "--pairs", untimed, "--time", START + 20, "--logits")[:, 0], expected)


@pytest.mark.parametrize("devices, order", [("cpu,cpu,cpu", None), ("cuda:0", "reverse"), ("cuda:0,cuda:1", "random")])
def test_devices_agree(run, devices, order):
    env = simulator(order, checked=len(devices) < 9, devices=2) if order else {}
    pairs = PAIRS[PAIRS[:, 2] < START + 9]
    assert_allclose(logits(run, pairs, "--devices", devices, env=env), logits(run, pairs), atol=1e-4)
    on_devices = embeddings(run, pairs[:, 1:], "--devices", devices, env=env)
    assert_allclose(on_devices, embeddings(run, pairs[:, 1:]), atol=1e-4)


def test_the_run_is_left_as_it_was_and_its_weights_are_enough(store, tmp_path):
    def contents():
        return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in run.iterdir()}

    learn(store, run := tmp_path / "run", "tgn", "--no-eval")
    before, flags = contents(), ["--pairs", table(tmp_path / "pairs.csv", "src,dst,time", PAIRS)]
    assert any(name.startswith("memory.") for name in before)
    (out := tmp_path / "out").mkdir()
    predict(run, out / "best.csv", *flags)
    predict(run, out / "last.csv", *flags, "--last")
    assert contents() == before
    shutil.copy(run / "weights.safetensors", tmp_path)
    predict(tmp_path, out / "copy.csv", *flags)
    assert len({path.read_bytes() for path in out.iterdir()}) == 1 and len(list(out.iterdir())) == 3


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_the_least_budget_gives_the_same_bits(tmp_path):
    """With node memory beyond the budget, and more rows than are asked about at a time."""
    events, rng = stream(8000, 40_000, tick=9), np.random.default_rng(3)
    store = store_of(tmp_path / "store", events)
    flags = ["--mailbox", 256, "--batch-size", 10, "--fanout", 1, "--no-eval", "--state-time-dim", 0]
    learn(store, run := tmp_path / "run", "apan", *flags)
    pairs = np.column_stack([rng.choice(events[:, 0], (3000, 2)), rng.choice(events[:, 2], 3000)])
    np.save(tmp_path / "pairs.npy", pairs)
    check_least_budget(
        run, tmp_path, "--pairs", tmp_path / "pairs.npy", most=np.unique(events[:, :2]).size * 256 * 17 * 4
    )
    learn(store, run, "jodie", "--batch-size", 2000, "--hidden", 32, "--no-eval")
    np.save(tmp_path / "nodes.npy", np.column_stack([rng.choice(events[:, end], 150_000) for end in (0, 2)]))
    check_least_budget(run, tmp_path, "--nodes", tmp_path / "nodes.npy", "--embeddings")


def check_least_budget(run, folder, *flags, most=1 << 40):
    flags = [*flags, "--threads", 2]
    message = failure("gnn-predict", run, "--out", folder / "no.npy", "--devices", "cpu", *flags, "--memory", "1M")
    budget = int(re.search(r"--memory (\d+)M", message)[1]) << 20
    assert predict(run, folder / "tight.npy", *flags, "--memory", budget)[-1]["peak_rss_bytes"] <= budget < most
    assert_array_equal(np.load(folder / "tight.npy"), predict_array(run, *flags))
