"""What a temporal run learns and reports, and what it refuses."""

import numpy as np
import pytest
from programs import SOURCE, data_set, events, failure, run, summary
from streams import MODELS, NARROW, habits, store_of
from training import generate, ingest, losses, simulator, train, train_events


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("events"), habits(3000, 200), "--undirected", edge_dims=3)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns(store, model):
    # Only the ages of their latest events tell nodes apart, and those need more than a few frequencies.
    wide = ["--hidden", 16, "--time-dim", 32, "--state-time-dim", 32, "--fanout", 3, "--batch-size", 50]
    last = train(store, "--model", model, *wide, "--strategy", "recent", "--epochs", 3, "--lr", 0.003)
    assert last["test"]["ap"] > 0.75
    assert last["test"]["positives"] == last["valid"]["positives"] == 450


@pytest.mark.parametrize("model", ["tgn", "apan", "tgat"])
def test_random_destinations_cannot_be_predicted(tmp_path, model):
    rng, n = np.random.default_rng(5), 66_667
    stream = np.column_stack([rng.integers(300, size=(n, 2)), np.sort(rng.integers(n // 40, size=n))])
    flags = ["--model", model, *NARROW, "--batch-size", 500, "--epochs", 1, "--lr", 0.01]
    test = train(store_of(tmp_path, stream, "--undirected"), *flags)["test"]
    assert test["positives"] >= 10_000
    assert test["ap"] == pytest.approx(0.5, abs=0.02)
    assert test["edgebank"]["ap"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("model", MODELS)
def test_events_of_one_instant_know_nothing_of_each_other(tmp_path, model):
    stream = habits(400, 20)
    stream[:, 2] = -5
    last = train(store_of(tmp_path, stream, "--undirected"), "--model", model, *NARROW, "--epochs", 2)
    assert last["valid"]["ap"] == last["test"]["ap"] == last["test"]["edgebank"]["ap"] == 0.5


def test_events_get_tgn_without_flags_and_the_protocol_is_printed(store, tmp_path):
    text = run("gnn-train", store, "--out", tmp_path, "--devices", "cpu", "--max-steps", 2).stdout
    assert all(words in text for words in ("Training tgn", "EdgeBank", "Protocol: ", "70/15/15"))
    assert "EdgeBank ap" in (tmp_path / "report.html").read_text()


def test_more_negatives_change_the_test_alone(store):
    one, many = (train(store, *NARROW, "--epochs", 1, "--eval-negatives", k) for k in (1, 200))
    assert (one["weights_hash"], one["valid"]) == (many["weights_hash"], many["valid"])
    assert many["test"]["positives"] == 450
    assert many["test"]["mrr"] < one["test"]["mrr"]
    assert many["test"]["auc"] == pytest.approx(one["test"]["auc"], abs=0.04)


def test_validating_within_an_epoch_leaves_training_alone(store):
    plain, often = (train_events(store, *NARROW, "--epochs", 2, *more) for more in ([], ["--eval-every", 7]))
    assert plain[-1]["weights_hash"] == often[-1]["weights_hash"]
    assert [e["valid"] for e in plain if e["event"] == "epoch"] == [e["valid"] for e in often if e["event"] == "epoch"]


def test_chunks_move_the_batches_of_each_epoch(store):
    ends = [e["steps"] for e in train_events(store, *NARROW, "--chunks", 2, "--epochs", 8) if e["event"] == "epoch"]
    assert set(np.diff([0, *ends])) == {42, 43}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("devices", ["cpu,cpu,cpu", "auto"])
def test_devices_agree_with_dropout_on(store, model, devices):
    env = simulator("random", devices=2) if devices == "auto" else {}
    flags = ["--model", model, *NARROW, "--batch-size", 20, "--max-steps", 6, "--log-every", 1, "--no-eval"]
    flags += ["--lr", 1e-5]
    expected = losses(train_events(store, *flags))
    assert losses(train_events(store, *flags, device=devices, env=env)) == pytest.approx(expected, rel=1e-4)


def test_a_share_may_be_empty(store):
    flags = [*NARROW, "--batch-size", 2, "--max-steps", 9, "--log-every", 1, "--no-eval", "--lr", 1e-5]
    assert losses(train_events(store, *flags, device="cpu,cpu,cpu")) == pytest.approx(
        losses(train_events(store, *flags)), rel=1e-4
    )


@pytest.mark.parametrize("name", ["TGN", "JODIE", "APAN", "TGAT", "DySAT"])
def test_a_tgl_folder_and_config_work_unchanged(tmp_path, name):
    rows = [f"{i},{u},{v},{t}.0,{(i >= 1300) + (i >= 1400)}" for i, (u, v, t) in enumerate(habits(1450, 60))]
    (tmp_path / "DATA").mkdir()
    (tmp_path / "DATA" / "edges.csv").write_text("\n".join([",src,dst,time,ext_roll", *rows]))
    flags = ["--config", SOURCE / "tests" / "train" / "tgl" / f"{name}.yml", "--epochs", 1]
    last = train(ingest(tmp_path / "DATA", tmp_path / "store"), *flags, device="cpu,cpu")
    assert last["steps"] == 2  # Its batch of 600 is for each device.
    assert (last["valid"]["positives"], last["test"]["positives"]) == (100, 50)


def test_a_run_repeats_from_its_options(store, tmp_path):
    first = summary("gnn-train", store, "--out", tmp_path, "--model", "dysat", *NARROW, "--max-steps", 5)
    again = events("gnn-train", store, "--out", tmp_path / "again", "--config", tmp_path / "options.yml")[-1]
    assert again["weights_hash"] == first["weights_hash"]


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--fanout", -1], "cannot take all"),
        (["--normalize"], "--normalize does not apply to --model tgn"),
        (["--mailbox", 2], "--updater transformer"),
        (["--model", "jodie", "--updater", "none"], "needs an --updater"),
        (["--model", "dysat", "--duration", 0], "--duration above 0"),
        (["--duration", 0.5], "not a multiple of 1"),
        (["--chunks", 7], "must divide"),
        (["--metric", "accuracy"], "ap|auc|mrr"),
        (["--model", "tgn", "--task", "node"], "--from RUN"),
        (["--fanout", "1000,1000"], "past the limit"),
        (["--model", "sage", "--updater", "gru"], "--updater does not apply to --model sage"),
    ],
)
def test_options_that_cannot_work_are_refused(store, tmp_path, flags, words):
    assert words in failure("gnn-train", store, "--out", tmp_path, *flags, status=2)


def test_a_store_without_times_is_refused(tmp_path):
    static = generate(tmp_path / "store", 500)
    assert "time" in failure("gnn-train", static, "--out", tmp_path / "run", "--model", "tgn")


def test_tgn_reaches_the_peers_on_uci(tmp_path):
    store = ingest(data_set("uci") / "CollegeMsg.txt", tmp_path / "store", "--columns", "src,dst,time")
    assert train(store, "--epochs", 2)["test"]["ap"] >= 0.82
