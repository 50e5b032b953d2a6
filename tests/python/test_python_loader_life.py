"""Batches outlive their loader, threads end with their iterator, and misuse gets a clear error."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from loading import plain_graph

import gnnstream
from gnnstream import _loading


@pytest.fixture(scope="module")
def g(tmp_path_factory):
    return plain_graph(tmp_path_factory.mktemp("plain"))


@pytest.fixture
def make(g):
    return partial(gnnstream.NeighborLoader, g.store, [3, 3], batch_size=10, threads=2, output="numpy")


def threads_fall_to(count):
    """A joined thread stays listed for a moment."""
    deadline = time.monotonic() + 10
    while len(os.listdir("/proc/self/task")) > count and time.monotonic() < deadline:
        time.sleep(0.01)
    return len(os.listdir("/proc/self/task")) <= count


def test_views_outlive_their_batch_and_loader(g, make):
    with make() as loader:
        kept = [(batch["x"][1:], batch["n_id"][1:]) for batch in loader]
        for batch in loader:
            batch["x"][:] = 0
    with pytest.raises(gnnstream.UsageError, match="closed"):
        next(iter(loader))
    del loader, batch
    gc.collect()
    assert len(kept) == 30 and all(np.array_equal(x, g.x[ids]) for x, ids in kept)


def test_features_are_not_copied_and_kept_labels_do_not_hold_them(make):
    kept = [(batch["x"].ctypes.data, batch["x"].flags.owndata, batch["y"]) for batch in make(threads=1)]
    assert not any(owns for _, owns, _ in kept) and len({address for address, _, _ in kept}) <= 8


@pytest.mark.parametrize("io", ["auto", "pread"])
def test_an_abandoned_iterator_leaves_no_thread_or_file(make, io):
    threads, files = len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
    loader = make(io=io)
    for _ in range(3):
        batches = iter(loader)
        next(batches)
        assert len(os.listdir("/proc/self/task")) > threads
        del batches
        assert threads_fall_to(threads)
    del loader
    assert len(os.listdir("/proc/self/fd")) <= files


def test_a_newer_iterator_ends_the_older(make):
    loader = make()
    older, newer = iter(loader), iter(loader)
    next(older), next(newer)
    with pytest.raises(gnnstream.UsageError, match="newer iterator"):
        next(older)
    assert len(list(newer)) == len(loader) - 1
    assert len(list(zip(make(), make(), strict=True))) == 30


def test_fork_and_pickle_are_refused(g, make):
    loader = make()
    batches = iter(loader)
    batch = next(batches)
    with pytest.raises(TypeError, match="make one in each process"):
        pickle.dumps(loader)
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(gnnstream.UsageError, match="fork"):
                next(batches)
            loader.close()
            assert np.array_equal(batch["x"], g.x[batch["n_id"]]) and len(list(make())) == 30
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0 and len(list(batches)) == 29


def test_ctrl_c_ends_the_wait_for_a_batch(g):
    loader = gnnstream.SubgraphLoader(g.store, [-1] * 3, np.zeros(3000, int), batch_size=3000, output="numpy")
    threads = len(os.listdir("/proc/self/task"))
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            list(loader)
    assert threads_fall_to(threads)


def test_a_script_may_exit_in_the_middle_of_an_epoch(g):
    script = "import gnnstream, sys; i = iter(gnnstream.NeighborLoader(sys.argv[1], [3], output='numpy')); b = next(i)"
    done = subprocess.run([sys.executable, "-c", script, g.store], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_store_is_not_closed_under_a_loader_that_is_opening(make, monkeypatch):
    """As when a second Ctrl-C ends the wait for the first to take effect."""
    started, order = threading.Event(), []

    def slow_open(*_):
        started.set()
        time.sleep(0.2)
        order.append("opened")
        return 0

    def impatient(function, operands, options):
        if operands:
            return invoke(function, operands, options)
        threading.Thread(target=function, args=(None, None)).start()
        started.wait()
        raise KeyboardInterrupt

    invoke, close = _loading.invoke, _loading.library.gnn_store_close
    gc.collect()
    monkeypatch.setattr(_loading, "invoke", impatient)
    monkeypatch.setattr(_loading.library, "gnn_loader_open", slow_open)
    monkeypatch.setattr(_loading.library, "gnn_store_close", lambda store: (order.append("closed"), close(store)))
    with pytest.raises(KeyboardInterrupt):
        make()
    assert order[:2] == ["opened", "closed"]


@pytest.mark.parametrize("is_there, advice", [(False, "pip install"), (True, "install-packages.sh")])
def test_an_import_without_the_library_says_what_to_do(tmp_path, is_there, advice):
    if is_there:
        (tmp_path / "lib").mkdir()
        (tmp_path / "lib" / "libgnnstream.so").write_text("no library")
    env = os.environ | {"GNN_PREFIX": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", "import gnnstream"], capture_output=True, text=True, env=env)
    last = done.stderr.splitlines()[-1]
    assert last.startswith("ImportError") and str(tmp_path) in last and advice in last
