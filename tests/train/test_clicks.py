"""Wide & Deep as a user runs it: its scores, its one answer, its budget and its errors."""

import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from clicks import categories_of, logits_of, make_rows, make_store, read_model
from programs import SANITIZED, command, data_set, events, failure, run, summary
from training import generate, ingest, least_budget, losses, simulator, train, train_events

ROWS = make_rows(4000)
SMALL = ["--hidden", 16, "--embedding-dim", 4, "--batch-size", 50, "--lr", 0.05]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("clicks"), ROWS, "--min-count", 2)


def answer(last):
    return {key: last[key] for key in ("weights_hash", "valid", "test", "loss", "steps", "best_step")}


def test_no_flags_learn_and_report(store, tmp_path):
    result = run("gnn-train", store, "--out", tmp_path, "--devices", "cpu")
    assert result.returncode == 0, result.stderr
    assert "4000 examples" in result.stdout and "nan" not in result.stdout
    last = json.loads((tmp_path / "summary.json").read_text())
    assert last["metric"] == "auc" and last["test"]["auc"] > 0.85
    page = "".join(ElementTree.parse(tmp_path / "report.html").getroot().itertext())
    assert "Training examples3200" in page and "--fanout" not in page

    labels, numbers, _ = (x[-400:] for x in ROWS)
    logits = logits_of(read_model(tmp_path, 16, "weights"), numbers, categories_of(store, 3)[-400:])
    assert last["test"]["logloss"] == pytest.approx(np.logaddexp(0, logits * (1 - 2 * labels)).mean(), rel=1e-5)
    assert last["test"]["auc"] == pytest.approx((logits[labels == 1, None] > logits[labels == 0]).mean(), abs=1e-4)


@pytest.mark.parametrize("optimizer", ["adagrad", "row-adagrad", "adam"])
def test_caches_threads_and_engines_change_nothing(store, optimizer):
    flags = [*SMALL, "--epochs", 2, "--embedding-optimizer", optimizer]
    start, *_, whole = train_events(store, *flags)
    assert start["plan"]["embeddings"]["cache_bytes"] == start["plan"]["embeddings"]["bytes"]
    assert whole["hit_rate"]["host"] == 1
    for more in (["--host-cache", "5%", "--threads", 3], ["--host-cache", "50%", "--io", "pread", "--threads", 1]):
        start, *_, last = train_events(store, *flags, *more)
        assert start["plan"]["embeddings"]["cache_bytes"] <= 0.51 * start["plan"]["embeddings"]["bytes"]
        assert last["hit_rate"]["host"] == 0 and answer(last) == answer(whole)
    assert answer(train(store, *flags, "--io", "mmap")) == answer(whole)
    assert train(store, *flags, "--embedding-lr", 0)["weights_hash"] != whole["weights_hash"]


def test_kills_change_nothing(store, tmp_path):
    flags = [*SMALL, "--devices", "cpu", "--epochs", 20, "--eval-every", 150, "--log-every", 1]
    whole = summary("gnn-train", store, "--out", tmp_path / "whole", *flags)
    assert whole["best_step"] < whole["steps"]
    resumed_at = []
    for kill, step in enumerate(range(90, 700, 130)):
        more = ["--resume", "--json", "--host-cache", "5%" if kill % 2 else "100%", "--checkpoint-every", "0.002s"]
        line = command("gnn-train", store, "--out", tmp_path / "run", *flags, *more)
        # A small pipe keeps the run from getting far ahead of its kill.
        with subprocess.Popen(
            line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0, pipesize=4096
        ) as child:
            resumed_at.append(json.loads(child.stdout.readline())["steps"])
            assert any(json.loads(line).get("step", 0) >= step for line in child.stdout)
            child.kill()
    assert 0 < resumed_at[-1] < whole["steps"]
    assert answer(summary("gnn-train", store, "--out", tmp_path / "run", "--devices", "cpu", "--resume")) == answer(
        whole
    )


@pytest.mark.parametrize("devices", ["cpu,cpu,cpu", "cuda:0,cuda:1"])
def test_dropout_follows_the_example_to_any_device(store, devices):
    flags = [*SMALL, "--max-steps", 4, "--log-every", 1, "--class-weights", 2]
    env = simulator("random", checked=True, devices=2) if "cuda" in devices else None
    one, several = train_events(store, *flags), train_events(store, *flags, device=devices, env=env)
    np.testing.assert_allclose(losses(several), losses(one), rtol=1e-4)
    assert several[-1]["test"]["logloss"] == pytest.approx(one[-1]["test"]["logloss"], rel=1e-4)
    for other in (["--dropout", 0], ["--class-weights", 1]):
        assert losses(train_events(store, *flags, *other))[0] != pytest.approx(losses(one)[0], rel=1e-4)


def test_unknown_values_that_were_never_trained_add_nothing(tmp_path):
    _, numbers, _ = rows = make_rows(300)
    small, out = make_store(tmp_path, rows), tmp_path / "logits.npy"
    summary("gnn-train", small, "--out", tmp_path / "run", "--devices", "cpu", *SMALL, "--epochs", 1)
    summary("gnn-predict", tmp_path / "run", "--out", out, "--devices", "cpu", "--logits")
    model, categories = read_model(tmp_path / "run", 4), categories_of(small, 3)
    assert (categories < 3).any() and np.isnan(model["wide"][:3]).all()
    logits = logits_of({name: np.nan_to_num(x) for name, x in model.items()}, numbers, categories)
    np.testing.assert_allclose(np.load(out)[:, 0], logits, atol=1e-5)


def test_examples_need_no_numbers_and_may_be_narrow(tmp_path_factory):
    for n_numbers, flags in ((0, []), (3, ["--dtype", "f16"])):
        folder = tmp_path_factory.mktemp("narrow")
        labels, numbers, _ = rows = make_rows(999, sizes=(7, 9), n_numbers=n_numbers)
        small = make_store(folder, rows, *flags, "--split", "0.5,0,0.5")
        last = summary("gnn-train", small, "--out", folder / "run", "--devices", "cpu,cpu", *SMALL, "--batch-size", 33)
        logits = logits_of(read_model(folder / "run", 4), numbers.astype(np.float16), categories_of(small, 2))
        each = np.logaddexp(0, logits * (1 - 2 * labels))
        assert last["test"]["logloss"] == pytest.approx(each[499:].mean(), rel=0.01)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_an_epoch_beyond_the_budget_takes_each_example_once(tmp_path):
    """It has more than one pool of examples, and a short last block. The last field names the example."""
    n = 150_001
    labels, numbers, values = make_rows(n, sizes=(7, 50))
    large = make_store(tmp_path, (labels, numbers, np.c_[values, np.arange(n)]), "--split", "1,0,0")
    flags = ["--embedding-dim", 100, "--hidden", 4, "--batch-size", 1000, "--epochs", 1]
    budget = least_budget(large, *flags)
    start, *_, tight = events(
        "gnn-train", large, "--out", tmp_path / "run", "--devices", "cpu", *flags, "--memory", budget
    )
    assert tight["peak_rss_bytes"] <= budget < start["plan"]["embeddings"]["bytes"]
    assert tight["weights_hash"] == train(large, *flags)["weights_hash"]
    assert not np.isnan(read_model(tmp_path / "run", 0)["wide"][3:]).any()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "sage"], "needs --model wide-deep"),
        (["--model", "tgn"], "needs --model wide-deep"),
        (["--task", "link"], "and --task ctr"),
        (["--fanout", 3], "--fanout does not apply to --model wide-deep"),
        (["--gpu-cache", "1M"], "--gpu-cache does not apply"),
        (["--from", "x"], "--from does not apply"),
        (["--embedding-dim", 0], "--embedding-dim must be above 0"),
        (["--metric", "rmse"], "--metric: expected one of"),
    ],
)
def test_wrong_options(store, tmp_path, flags, message):
    assert message in failure("gnn-train", store, "--out", tmp_path, "--devices", "cpu", *flags, status=2)


def test_a_graph_is_refused(tmp_path):
    graph = generate(tmp_path / "graph", 200)
    for flags in (["--model", "wide-deep"], ["--task", "ctr"]):
        assert "holds a graph" in failure("gnn-train", graph, "--out", tmp_path / "run", *flags, status=2)


@pytest.mark.skipif(SANITIZED, reason="too slow")
def test_criteo_with_no_flags(tmp_path):
    """PyTorch reaches 0.762 and 0.459."""
    criteo = ingest(data_set("criteo") / "train-10k.txt", tmp_path / "store", "--format", "criteo")
    test = train(criteo)["test"]
    assert test["auc"] > 0.74 and test["logloss"] < 0.48
