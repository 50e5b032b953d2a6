"""train, predict and info from Python give what the programs give, and fail as Python code expects."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from programs import summary

import gnnstream


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("a graph"), np.random.default_rng(0)
    labels = rng.integers(4, size=600)
    np.save(folder / "edges.npy", rng.integers(600, size=(5000, 2)))
    np.save(folder / "features.npy", (np.eye(4)[labels] + rng.normal(size=(600, 4)) / 2).astype("f4"))
    np.save(folder / "labels.npy", labels)
    assert gnnstream.ingest(folder, folder / "store", undirected=True, split=[0.6, 0.2, 0.2])["nodes"] == 600
    return folder / "store"


def test_keywords_are_the_programs_flags(store, tmp_path):
    seen = []
    options = dict(fanout=np.array([3, -1]), batch_size=np.int64(64), lr=1e-2, epochs=2, no_eval=False, heads=None)
    ours = gnnstream.train(store, tmp_path / "py", on_event=seen.append, **options)
    flags = ["--fanout", "3,-1", "--batch-size", "64", "--lr", "0.01", "--epochs", "2"]
    theirs = summary("gnn-train", store, "--out", tmp_path / "cli", *flags)
    assert (ours["weights_hash"], ours["test"]) == (theirs["weights_hash"], theirs["test"])
    assert [event["event"] for event in seen] == ["start", "epoch", "epoch", "summary"]

    gnnstream.predict(tmp_path / "py", tmp_path / "py.csv", exact=True)
    summary("gnn-predict", tmp_path / "cli", "--out", tmp_path / "cli.csv", "--exact")
    assert (tmp_path / "py.csv").read_bytes() == (tmp_path / "cli.csv").read_bytes()
    assert gnnstream.info(store, verify=True)["verified"]


def test_a_path_may_start_with_a_dash(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(store, "--store")
    assert gnnstream.info("--store")["nodes"] == 600


@pytest.mark.parametrize(
    "options, kinds, words",
    [
        (dict(batchsize=3), (gnnstream.UsageError, ValueError), "batch-size"),
        (dict(model="a\0b"), (gnnstream.UsageError,), "NUL"),
        (dict(memory="1M"), (gnnstream.BudgetError, MemoryError), "--memory"),
        (dict(devices="cuda:63"), (gnnstream.DeviceError,), "GPU"),
    ],
)
def test_failures_are_exceptions_and_print_nothing(store, tmp_path, capfd, options, kinds, words):
    with pytest.raises(gnnstream.Error, match=words) as caught:
        gnnstream.train(store, tmp_path / "run", **options)
    assert all(isinstance(caught.value, kind) for kind in kinds)
    assert capfd.readouterr() == ("", "")


def test_notes_are_logged(store, tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "gnnstream"):
        gnnstream.ingest(store.parent, tmp_path / "store")
    assert "split" in caplog.text


def test_an_exception_in_on_event_stops_training_where_it_can_resume(store, tmp_path):
    def refuse(event):
        if event["event"] == "epoch":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gnnstream.train(store, tmp_path / "cut", on_event=refuse, epochs=10**6, patience=10**6)
    assert (tmp_path / "cut" / "checkpoint.safetensors").exists()
    assert [thread.name for thread in threading.enumerate()] == ["MainThread"]


def test_ctrl_c_saves_a_checkpoint(store, tmp_path):
    script = """
import sys, gnnstream
gnnstream.train(*sys.argv[1:], epochs=10**6, patience=10**6, on_event=lambda e: print(e["event"], flush=True))
"""
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    handled = dict(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with subprocess.Popen([sys.executable, "-c", script, store, tmp_path], **pipes, **handled) as child:
        assert [child.stdout.readline(), child.stdout.readline()] == ["start\n", "epoch\n"]
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=300)[1]
    assert gnnstream.train(store, tmp_path, resume=True, epochs=1)["steps"] > 0


def test_signals_for_the_callers_handlers_leave_the_products_alone(store, tmp_path):
    script = """
import signal, sys, gnnstream
signal.signal(signal.SIGALRM, lambda *_: None)
def storm(event):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])  # so that the library's threads get them
    signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
print(gnnstream.train(*sys.argv[1:], hidden=512, fanout=[5, 5, 5], epochs=8, on_event=storm)["weights_hash"])
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    calm = gnnstream.train(store, tmp_path / "calm", hidden=512, fanout=[5, 5, 5], epochs=8)["weights_hash"]
    assert subprocess.check_output([sys.executable, "-c", script, store, tmp_path / "run"], text=True).strip() == calm


def test_other_threads_run_meanwhile(tmp_path):
    """Ingest reads a pipe that only another Python thread can fill."""
    os.mkfifo(tmp_path / "edges")

    def fill():
        with open(tmp_path / "edges", "w") as pipe:
            time.sleep(0.2)
            pipe.write("0,1\n1,2\n")

    threading.Thread(target=fill, daemon=True).start()
    assert gnnstream.ingest(tmp_path / "edges", tmp_path / "store")["edges"] == 2
