"""A build and its disk: how much it takes, and what is left when the disk fills up or the program is stopped."""

import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from graphs import least_memory, random_graph, write_npy
from programs import command, failure, run, summary

SHAPE = "--nodes", 100_000, "--edges", 3_000_000, "--dims", 100  # a store of about 64 MiB
TINY = "--nodes", 100


def generate(store, *flags):
    return "gnn-bench", "generate", "--store", store, "--force", *flags


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    """Flags with which every step spills."""
    return *SHAPE, "--memory", least_memory(*generate(tmp_path_factory.mktemp("least") / "store", *SHAPE))


@pytest.fixture
def small_disk(tmp_path):
    def mount(mib):
        if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder]).returncode:
            pytest.skip("not allowed to mount a tmpfs")
        return folder

    folder = tmp_path / "disk"
    folder.mkdir()
    yield mount
    if folder.is_mount():
        subprocess.run(["umount", folder], check=True)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_peak_is_close_to_the_store(tmp_path, tight):
    report = summary(*generate(tmp_path / "store", *tight))
    assert report["spilled_bytes"] > report["store_bytes"]
    assert report["store_bytes"] <= report["peak_disk_bytes"] < 1.3 * report["store_bytes"]


def test_the_peak_counts_temporary_files(tmp_path):
    """Repeats lie in different runs, so they take up space until the merge, and none in the store."""
    edges = np.tile(np.random.default_rng(0).integers(100_000, size=(300_000, 2)), (10, 1))
    args = "gnn-ingest", write_npy(tmp_path / "in", {"edges": edges}), tmp_path / "store", "--undirected"
    report = summary(*args, "--memory", least_memory(*args))
    assert 1.5 * report["store_bytes"] < report["peak_disk_bytes"] < 3 * len(edges)


def test_the_reported_peak_is_enough(tmp_path, small_disk, tight):
    first = summary(*generate(tmp_path / "store", *tight))
    disk = small_disk((first["peak_disk_bytes"] >> 20) + 5)  # It is measured between writes of up to 4 MiB.
    assert summary(*generate(disk / "store", *tight))["fingerprint"] == first["fingerprint"]


def test_a_store_that_cannot_fit_is_refused_before_any_work(tmp_path):
    shape = "--nodes", 1 << 30, "--dims", 4096, "--memory", "20G"
    message = failure(*generate(tmp_path / "store", *shape))
    assert re.search(
        r"store: needs about .* of disk space, and at least 16.* TiB, but its file system has .* free", message
    )
    assert not any(tmp_path.iterdir())


def test_undirected_edges_are_refused_once_they_are_counted(small_disk):
    disk = small_disk(16)
    result = run(*generate(disk / "store", *SHAPE, "--dims", 1, "--memory", "1G"))
    note, error = result.stderr.splitlines()
    assert "may need" in note and "needs about" in error and "has 16" in error
    assert result.returncode == 1 and not any(disk.iterdir())


def test_duplicates_that_will_merge_are_not_refused(tmp_path, small_disk):
    source = write_npy(tmp_path / "in", random_graph(edges=1_000_000))
    report = summary("gnn-ingest", source, small_disk(2) / "store", "--undirected", "--memory", "1G")
    assert report["listed_edges"] * 4 > 2 << 20 > report["peak_disk_bytes"]


@pytest.mark.parametrize("mib", [30, 45, 60])
def test_a_full_disk_leaves_the_older_store(small_disk, mib):
    disk = small_disk(mib)
    summary(*generate(disk / "store", *TINY))
    before = contents(disk)
    result = run(*generate(disk / "store", *SHAPE, "--memory", "1G"))
    note, error = result.stderr.splitlines()
    assert result.returncode == 1 and "may need" in note and "the disk is full" in error
    assert contents(disk) == before


@pytest.mark.parametrize(
    "mib, where", [(1, "spill"), (10, "spill"), (20, "the store"), (30, "spill"), (50, "the store")]
)
def test_a_failed_write_leaves_the_older_store(tmp_path, tight, mib, where):
    summary(*generate(tmp_path / "store", *TINY))
    before = contents(tmp_path)
    message = failure(
        *generate(tmp_path / "store", *tight),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (mib << 20,) * 2),
    )
    assert where in message and "cannot write" in message
    assert contents(tmp_path) == before


def stop_after_writing(args, mib, signal_number):
    """Sends the signal once the program has written that much, to the store and to spills together."""
    with subprocess.Popen(command(*args), stderr=subprocess.PIPE, text=True) as process:
        while int(re.search(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1]) < mib << 20:
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal_number)
        return process.stderr.read(), process.wait()


at_every_stage = pytest.mark.parametrize("mib", [1, 15, 35, 60, 95, 125])


@at_every_stage
@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_leaves_no_new_store_and_the_next_run_tidies_up(tmp_path, tight, mib, replacing):
    store = tmp_path / "store"
    if replacing:
        summary(*generate(store, *TINY))
    before = contents(tmp_path)
    assert stop_after_writing(generate(store, *tight), mib, signal.SIGKILL)[1] == -signal.SIGKILL
    after = contents(tmp_path)
    assert after.items() > before.items() and store.exists() == replacing
    for path in after.keys() - before.keys():
        assert run("gnn-info", path).returncode == 1
    summary(*generate(store, *TINY))
    assert list(tmp_path.iterdir()) == [store]


@at_every_stage
def test_an_interrupt_leaves_nothing(tmp_path, tight, mib):
    message, status = stop_after_writing(generate(tmp_path / "store", *tight), mib, signal.SIGINT)
    assert "interrupted" in message and status == 128 + signal.SIGINT
    assert not any(tmp_path.iterdir())
