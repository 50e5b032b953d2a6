"""Classifying nodes over time, from a link run's frozen model."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import SANITIZED, SOURCE, events, failure, run, summary
from streams import NARROW, habits, store_of
from training import generate, ingest, least_budget, losses, read_safetensors, simulator, train, train_events

N_EVENTS, N_USERS, N_ITEMS = 3000, 40, 10
rng = np.random.default_rng(4)
SRC, DST = rng.integers(N_USERS, size=N_EVENTS), N_USERS + rng.integers(N_ITEMS, size=N_EVENTS)
TIMES = 1_700_000_000 + np.sort(rng.integers(N_EVENTS // 3, size=N_EVENTS))
MARKS = rng.integers(2, size=N_EVENTS)  # each event's feature
# The mark of the source's last event before this time.
EARLIER = np.array([np.r_[0, MARKS[(node == SRC) & (time > TIMES)]][-1] for node, time in zip(SRC, TIMES, strict=True)])
LINKS = [*NARROW, "--hidden", 16, "--fanout", 1, "--devices", "cpu"]


def table(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%d", ",", header=header, comments="")
    return path


def labelled(folder, labels=None, timed=None, marks=(MARKS, 1 - MARKS)):
    """The one stream, with a label on each event, or with the columns of timed labels, or with neither."""
    folder.mkdir(exist_ok=True)
    np.save(folder / "marks.npy", 4 * np.column_stack(marks).astype("f4") - 2)
    flags = ["--undirected", "--edge-features", folder / "marks.npy"]
    if timed:
        header = ",".join(["node", "time", "label", "split"][: len(timed)])
        flags += ["--timed-labels", table(folder / "labels.csv", header, *timed)]
    columns = {"src": SRC, "dst": DST, "time": TIMES} | ({} if labels is None else {"label": labels})
    return ingest(table(folder / "events.csv", ",".join(columns), *columns.values()), folder / "store", *flags)


def learn_links(store, out, *flags):
    summary("gnn-train", store, "--out", out, *LINKS, "--max-steps", 10, "--no-eval", *flags)
    return out


def predict(folder, model, nodes, times, *flags):
    rows = table(folder / "rows.csv", "node,time", nodes, times)
    summary("gnn-predict", model, "--nodes", rows, "--out", folder / "out.npy", "--devices", "cpu", "--force", *flags)
    return np.load(folder / "out.npy")


def answer(last):
    return [last[key] for key in ("weights_hash", "loss", "steps", "valid", "test", "best_step")]


def supports(last):
    return {int(row["name"]): row["support"] for row in last["test_classes"]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return labelled(tmp_path_factory.mktemp("earlier"), EARLIER)


@pytest.fixture(scope="module")
def links(store):
    return learn_links(store, store.parent / "links")


def test_labels_that_follow_from_the_past_are_learned(store, links):
    start, *_, last = train_events(store, "--from", links)
    assert start["metric"] == "auc" and last["test"]["auc"] > 0.95
    assert last["model"]["parameters"] == 17 * 100 + 101 * 2
    # Rows of one time stay together, in the later part.
    assert start["train_labels"] == np.sum(TIMES[N_EVENTS * 70 // 100] > TIMES)
    assert supports(last) == dict(enumerate(np.bincount(EARLIER[TIMES[N_EVENTS * 85 // 100] <= TIMES])))


@pytest.mark.parametrize("model", ["tgn", "jodie", "apan", "tgat"])
def test_the_event_at_a_labels_own_time_is_unseen(tmp_path, model):
    assert abs(np.corrcoef(MARKS[-450:], EARLIER[-450:])[0, 1]) < 0.06  # The past says nothing, even by chance.
    store = labelled(tmp_path, MARKS)
    links = learn_links(store, tmp_path / "links", "--model", model, "--strategy", "recent", "--batch-size", 5)
    flags = ["--from", links, "--epochs", 20, "--lr", 0.01]
    assert abs(train(store, *flags)["test"]["auc"] - 0.5) < 0.08  # three deviations, for 450 rows
    if model in ("tgn", "tgat"):
        later = labelled(tmp_path / "later", timed=(SRC, TIMES + 1, MARKS))
        assert train(later, *flags)["test"]["auc"] > 0.95


def logits_of(w, x):
    hidden = np.maximum(x @ w["fc1.weight"].T + w["fc1.bias"], 0)
    return hidden, hidden @ w["fc2.weight"].T + w["fc2.bias"]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


def adam_losses(w, x, y, class_weights, n_steps):
    w, share = {name: value.astype("f8") for name, value in w.items()}, class_weights[y] / class_weights[y].sum()
    mean, square = dict.fromkeys(w, 0), dict.fromkeys(w, 0)
    for step in range(1, n_steps + 1):
        hidden, logits = logits_of(w, x)
        p = softmax(logits)
        yield -share @ np.log(p[np.arange(len(y)), y])
        outer = (p - np.eye(p.shape[1])[y]) * share[:, None]
        inner = outer @ w["fc2.weight"] * (hidden > 0)
        grads = {"fc1.weight": inner.T @ x, "fc1.bias": inner.sum(0)}
        grads |= {"fc2.weight": outer.T @ hidden, "fc2.bias": outer.sum(0)}
        for name, g in grads.items():
            mean[name], square[name] = 0.9 * mean[name] + 0.1 * g, 0.999 * square[name] + 0.001 * g * g
            w[name] -= 1e-3 * mean[name] / (1 - 0.9**step) / (np.sqrt(square[name] / (1 - 0.999**step)) + 1e-8)


@pytest.mark.parametrize(
    "shares, metric", [([0.95, 0.05], "auc"), ([0.6, 0.4], "auc"), ([0.9, 0.05, 0.05], "accuracy")]
)
def test_steps_and_scores_match_numpy(tmp_path, links, shares, metric):
    """On another store than the link run's, whose labels are in no order and have a split of their own."""
    draw, n = np.random.default_rng(1), 600
    nodes, times = draw.integers(N_USERS + N_ITEMS, size=n), draw.integers(TIMES[0] - 9, TIMES[-1] + 9, size=n)
    y, parts = draw.choice(len(shares), n, p=shares), draw.integers(3, size=n)
    store = labelled(tmp_path, EARLIER, (nodes, times, y, parts))
    x = predict(tmp_path, links, nodes, times, "--embeddings", "--store", store).astype("f8")
    flags = ["gnn-train", store, "--from", links, "--devices", "cpu", "--hidden", 7, "--log-every", 1]
    summary(*flags, "--out", tmp_path / "start", "--lr", 0, "--max-steps", 1)
    log = events(*flags, "--out", tmp_path / "run", "--max-steps", 8)
    first, best = (read_safetensors(tmp_path / name / "weights.safetensors")[0] for name in ("start", "run"))

    counts = np.bincount(y[parts == 0])
    class_weights = 1 / counts if shares == [0.95, 0.05] else np.ones(len(counts))
    first = {name: value for name, value in first.items() if name.startswith("fc")}
    assert_allclose(losses(log), list(adam_losses(first, x[parts == 0], y[parts == 0], class_weights, 8)), rtol=1e-5)
    p = softmax(logits_of(best, x)[1])
    assert log[-1]["metric"] == metric
    for part, name in [(1, "valid"), (2, "test")]:
        assert log[-1][name]["logloss"] == pytest.approx(-np.log(p[parts == part, y[parts == part]]).mean(), rel=1e-5)
    assert_allclose(predict(tmp_path, tmp_path / "run", nodes, times), p, atol=1e-5)


def test_a_run_stands_alone(tmp_path, store, links):
    copy = shutil.copytree(links, tmp_path / "links")
    flags = ["gnn-train", store, "--devices", "cpu", "--batch-size", 300, "--dropout", 0.3]
    whole = summary(*flags, "--from", copy, "--out", tmp_path / "whole", "--max-steps", 20)
    summary(*flags, "--from", copy, "--out", tmp_path / "cut", "--max-steps", 9)
    learn_links(store, copy, "--seed", 1, "--force")
    assert answer(summary(*flags, "--from", copy, "--out", tmp_path / "other", "--max-steps", 20)) != answer(whole)
    summary(*flags, "--from", copy, "--out", tmp_path / "cut", "--max-steps", 16, "--resume")
    shutil.rmtree(copy)
    resumed = summary("gnn-train", store, "--devices", "cpu", "--out", tmp_path / "cut", "--max-steps", 20, "--resume")
    assert answer(resumed) == answer(whole)
    again = summary(*flags, "--from", tmp_path / "cut", "--out", tmp_path / "again", "--max-steps", 20)
    assert answer(again) == answer(whole)

    kept = read_safetensors(tmp_path / "cut" / "weights.safetensors")[0]
    for name, tensor in read_safetensors(links / "weights.safetensors")[0].items():
        assert_array_equal(kept["_encoder." + name], tensor)
    x = predict(tmp_path, links, SRC, TIMES, "--embeddings")
    assert_array_equal(predict(tmp_path, tmp_path / "cut", SRC, TIMES, "--embeddings"), x)
    assert_allclose(predict(tmp_path, tmp_path / "cut", SRC, TIMES, "--logits"), logits_of(kept, x)[1], atol=1e-5)
    summary("gnn-predict", tmp_path / "cut", "--nodes", tmp_path / "rows.csv", "--out", tmp_path / "p.csv", "--last")
    assert (tmp_path / "p.csv").read_text().startswith(f"id,time,label,probability,p_0,p_1\n{SRC[0]},{TIMES[0]},")
    pairs = ["--pairs", tmp_path / "rows.csv", "--out", tmp_path / "q.csv"]
    assert "predicts the labels of nodes" in failure("gnn-predict", tmp_path / "cut", *pairs, status=2)


def test_events_without_a_label_and_a_validation_of_one_class(tmp_path, links):
    labels = np.where(np.arange(N_EVENTS) % 3, -1, np.where(np.arange(N_EVENTS) < 2000, MARKS, 0))
    store = labelled(tmp_path, labels)
    result = run("gnn-train", store, "--from", links, "--out", tmp_path / "run", "--epochs", 1, "--devices", "cpu")
    assert f"{np.sum(labels[TIMES[2100] > TIMES] >= 0)} training labels" in result.stdout
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["metric"] == "logloss"
    line = ["gnn-train", store, "--from", links, "--out", tmp_path / "auc", "--metric", "auc"]
    assert "auc is undefined" in failure(*line, status=2)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_the_least_budget_gives_the_same_answer(tmp_path):
    """With more rows than are read, or asked about, at a time."""
    draw, n = np.random.default_rng(2), 540_000
    store = labelled(tmp_path, timed=(draw.integers(N_USERS, size=n), draw.choice(TIMES, n), draw.integers(3, size=n)))
    links = learn_links(store, tmp_path / "links", "--model", "jodie", "--batch-size", 1000)
    flags = ["--from", links, "--hidden", 8, "--batch-size", 100_000, "--epochs", 1, "--threads", 2]
    budget, in_memory = least_budget(store, *flags), least_budget(store, *flags, "--scratch", "none")
    start, *_, tight = train_events(store, *flags, "--memory", budget)
    assert start["plan"]["scratch_bytes"] == n * 16 * 4 and tight["peak_rss_bytes"] <= budget < in_memory
    start, *_, roomy = train_events(store, *flags, "--memory", in_memory)
    assert start["plan"]["scratch_bytes"] == 0 and roomy["peak_rss_bytes"] <= in_memory
    assert answer(tight) == answer(roomy)


@pytest.mark.parametrize("devices", ["cpu,cpu,cpu", "cuda:0,cuda:1"])
def test_several_devices_agree_with_one(store, links, devices):
    # An epoch's last batch has one row, which leaves some shares empty.
    n_train = np.sum(TIMES[2100] > TIMES)
    flags = ["--from", links, "--batch-size", n_train - 1, "--epochs", 3, "--log-every", 1]
    flags += ["--class-weights", "1,3", "--dropout", 0.2]
    one = train_events(store, *flags)
    several = train_events(store, *flags, device=devices, env=simulator(devices=2) if "cuda" in devices else {})
    assert len(losses(one)) == 6 and several[-1]["ranks"] > 1
    assert_allclose(losses(several), losses(one), rtol=1e-4)
    assert several[-1]["test"]["logloss"] == pytest.approx(one[-1]["test"]["logloss"], rel=1e-4)
    assert losses(train_events(store, *flags, "--dropout", 0))[0] != losses(one)[0]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--model", "tgn"], "--model does not apply with --from"),
        (["--mailbox", 2], "--mailbox does not apply with --from"),
        (["--task", "link"], "--from classifies nodes"),
        (["--metric", "mrr"], "--metric: expected one of accuracy|"),
        (["--class-weights", "1,2,3"], "a number for each of the 2 classes"),
    ],
)
def test_wrong_usage(tmp_path, store, links, flags, message):
    assert message in failure("gnn-train", store, "--from", links, "--out", tmp_path, *flags, status=2)
    assert not list(tmp_path.iterdir())


def test_runs_and_stores_that_do_not_fit(tmp_path, store, links):
    def refusal(store, source=links):
        return failure("gnn-train", store, "--from", source, "--out", tmp_path / "run")

    static = generate(tmp_path / "static", 200)
    summary("gnn-train", static, "--out", tmp_path / "sage", "--max-steps", 1, "--hidden", 4, "--devices", "cpu")
    assert "nowhere/weights.safetensors: cannot open" in refusal(store, tmp_path / "nowhere")
    assert "needs the run of a temporal model" in refusal(store, tmp_path / "sage")
    assert "its edges have no times" in refusal(static)
    assert "its events have 3 features" in refusal(store_of(tmp_path / "wide", habits(99, 9), edge_dims=3))
    assert "no labels with times" in refusal(labelled(tmp_path / "bare"))
    assert "all its labels are of class 0" in refusal(labelled(tmp_path / "zero", 0 * MARKS))
    late = SRC[-9:], TIMES[-9:], MARKS[-9:]
    assert "none of its 9 labels is in the training split" in refusal(labelled(tmp_path / "late", timed=late))


def test_a_tgl_folder_with_labels(tmp_path):
    (data := tmp_path / "DATA").mkdir()
    rows, parts = np.arange(N_EVENTS), np.arange(N_EVENTS) // 1000
    table(data / "edges.csv", ",src,dst,time,ext_roll", rows, SRC, DST, TIMES, parts)
    table(data / "labels.csv", ",node,time,label,ext_roll", *(c[::5] for c in (rows, DST, TIMES, DST % 3, parts)))
    store, config = ingest(data, tmp_path / "store"), SOURCE / "tests" / "train" / "tgl" / "JODIE.yml"
    summary("gnn-train", store, "--out", tmp_path / "links", "--config", config, "--epochs", 1, "--devices", "cpu")
    last = summary("gnn-train", store, "--from", tmp_path / "links", "--out", tmp_path / "run", "--devices", "cpu")
    classes = predict(tmp_path, tmp_path / "run", DST[2000::5], TIMES[2000::5]).argmax(1)
    assert last["test"]["accuracy"] == pytest.approx(np.mean(classes == DST[2000::5] % 3))
    assert supports(last) == dict(enumerate(np.bincount(DST[2000::5] % 3)))


def test_prediction_on_gpus(tmp_path, store, links):
    summary("gnn-train", store, "--from", links, "--out", tmp_path / "run", "--epochs", 1, "--devices", "cpu")
    expected = predict(tmp_path, tmp_path / "run", SRC[:200], TIMES[:200])
    flags = ["--nodes", tmp_path / "rows.csv", "--out", tmp_path / "gpu.npy", "--devices", "cuda:0,cuda:1"]
    summary("gnn-predict", tmp_path / "run", *flags, env=simulator("random", devices=2))
    assert_allclose(np.load(tmp_path / "gpu.npy"), expected, atol=1e-5)


def test_labels_of_the_destinations_type(tmp_path):
    """Both types count their ids from 0."""
    items = DST - N_USERS
    table(tmp_path / "events.csv", "src,dst,time", SRC, items, TIMES)
    relation = "{name: buys, src: user, dst: item, edges: events.csv, undirected: true}"
    (tmp_path / "schema.yml").write_text(f"nodes: [{{name: item}}, {{name: user}}]\nrelations: [{relation}]\n")
    labels = table(tmp_path / "labels.csv", "node,time,label", items, TIMES, MARKS)
    store = ingest(tmp_path / "schema.yml", tmp_path / "store", "--timed-labels", labels)
    links = learn_links(store, tmp_path / "links")
    last = summary("gnn-train", store, "--from", links, "--out", tmp_path / "run", "--epochs", 1, "--devices", "cpu")
    tested = TIMES[N_EVENTS * 85 // 100] <= TIMES
    p = predict(tmp_path, tmp_path / "run", items[tested], TIMES[tested])
    assert last["test"]["logloss"] == pytest.approx(-np.log(p[np.arange(len(p)), MARKS[tested]]).mean(), rel=1e-5)
    assert not np.allclose(p, predict(tmp_path, tmp_path / "run", items[tested], TIMES[tested], "--type", "user"))
