"""The programs among other processes, other users, tight limits and awkward paths."""

import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from programs import BUILD, SANITIZED, command, failure, run, summary
from samples import MACHINE, make_store, predicting, training
from training import generate

FLAGS = ["--hidden", 8, "--fanout", "3,2", "--batch-size", 16, *MACHINE]
LONG = [*FLAGS, "--epochs", 3, "--log-every", 1]
ENGINES = ["auto", "pread", "mmap"]
NOBODY = 65534
LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 3000)


@pytest.fixture(scope="module")
def weights(original):
    return summary("gnn-train", original, "--out", original.with_name("run"), *LONG)["weights_hash"]


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "store")


def start(store, out, *flags):
    """A run that is past its first checkpoint, and cannot end before finish(), as its output fills the pipe."""
    line = command("gnn-train", store, "--out", out, "--json", *LONG, "--host-cache", 0, *flags)
    child = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, pipesize=4096)
    while not (out / "checkpoint.safetensors").exists():
        assert child.stdout.readline(), child.stderr.read()
    return child


def finish(child):
    assert child.poll() is None
    output, errors = child.communicate(timeout=300)
    assert child.returncode == 0, errors
    return json.loads(output.splitlines()[-1])["weights_hash"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_outlives_the_replacement_and_deletion_of_its_store(store, weights, tmp_path, engine):
    make_store(tmp_path, "plain")
    with start(store, tmp_path / "a", "--io", engine) as replaced:
        summary("gnn-ingest", tmp_path / "plain.input", store, "--force", "--split", "0.6,0.2,0.2")
        assert finish(replaced) == weights
    assert "does not match" in failure("gnn-train", store, "--out", tmp_path / "a", "--resume")
    assert "store" in failure("gnn-predict", tmp_path / "a", "--out", tmp_path / "a.csv")
    shutil.rmtree(store)
    with start(generate(store, 3000), tmp_path / "b", "--io", engine) as deleted:
        shutil.rmtree(store)
        assert finish(deleted) == weights


@pytest.mark.parametrize("engine", ENGINES)
def test_a_store_truncated_under_a_run_ends_it_cleanly(store, original, weights, tmp_path, engine):
    with start(store, tmp_path / "run", "--io", engine) as child:
        os.truncate(store / "data.mdb", 8192)
        errors = child.communicate(timeout=300)[1].decode()
    assert child.returncode == 1 and "store" in errors.splitlines()[-1], errors
    assert summary("gnn-train", original, "--out", tmp_path / "run", "--resume", *MACHINE)["weights_hash"] == weights


def test_two_runs_share_a_store_but_not_a_folder(store, weights, tmp_path):
    with start(store, tmp_path / "a") as first, start(store, tmp_path / "b", "--io", "mmap") as second:
        for flag in "--resume", "--force":
            assert "another gnn-train" in failure("gnn-train", store, "--out", tmp_path / "a", flag)
        summary("gnn-predict", tmp_path / "a", "--out", tmp_path / "meanwhile.csv", *MACHINE)
        assert [finish(first), finish(second)] == [weights, weights]


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_ingest_is_refused_until_the_first_ends(tmp_path, killed):
    edges = "".join(f"{k},{k + 1}\n" for k in range(200_000)).encode()
    (tmp_path / "few.csv").write_text("0,1\n")
    second = ["gnn-ingest", tmp_path / "few.csv", tmp_path / "store", "--force"]
    line = command("gnn-ingest", "-", tmp_path / "store")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as first:
        first.stdin.write(edges)  # More than a pipe holds, so the first is reading.
        first.stdin.flush()
        assert "another" in failure(*second)
        if killed:
            first.kill()
    assert first.returncode == (-signal.SIGKILL if killed else 0)
    assert killed or summary("gnn-info", tmp_path / "store", "--verify")["edges"] == 200_000
    assert summary(*second)["edges"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["few.csv", "store"]


@pytest.fixture
def as_user():
    """A folder, and a way to call summary() or failure() there as a plain user, who may not reach the build."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        who = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        shutil.copytree(BUILD / "lib", folder / "lib", symlinks=True)
        shutil.copytree(BUILD / "bin", folder / "bin")

        def call(how, program, *args, **options):
            return how(program, *args, executable=folder / "bin" / program, cwd=folder, **who, **options)

        yield folder, call


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


@pytest.mark.parametrize("locked_bytes", [0, 64 << 10])
def test_a_plain_user_with_little_locked_memory_and_a_read_only_store(as_user, original, weights, locked_bytes):
    folder, call = as_user
    shelf, low = folder / "shelf", limit(resource.RLIMIT_MEMLOCK, locked_bytes)
    shutil.copytree(original, shelf / "store")
    for path in shelf / "store" / "data.mdb", shelf / "store", shelf:
        path.chmod(0o555)
    assert call(summary, "gnn-info", "shelf/store", "--verify", **low)["verified"]
    last = call(summary, "gnn-train", "shelf/store", "--out", "run", *LONG, "--host-cache", 0, **low)
    assert last["weights_hash"] == weights
    (folder / "run").chmod(0o555)
    assert call(summary, "gnn-predict", "run", "--out", "out.csv", "--exact", **low)["rows"] == 3000
    call(summary, "gnn-partition", "shelf/store", "--parts", 2, "--out", "parts.npy", "--batches", 2, **low)

    (folder / "few.csv").write_text("0,1\n")
    assert call(summary, "gnn-ingest", "few.csv", "mine", **low)["edges"] == 1
    for words in (
        ["gnn-ingest", "few.csv", "shelf/store", "--force"],
        ["gnn-train", "shelf/store", "--out", "shelf/run", *FLAGS],
        ["gnn-train", "shelf/store", "--out", "run", "--resume", "--epochs", 4],
        ["gnn-predict", "run", "--out", "shelf/out.csv"],
    ):
        assert "Permission denied" in call(failure, *words)
    assert [path.name for path in shelf.rglob("*")] == ["store", "data.mdb"]
    assert (shelf / "store" / "data.mdb").read_bytes() == (original / "data.mdb").read_bytes()
    (shelf / "store" / "data.mdb").chmod(0)
    assert "Permission denied" in call(failure, "gnn-info", "shelf/store")


def test_a_read_only_run_with_ledgers_predicts(as_user):
    folder, call = as_user
    make_store(folder, "temporal")
    call(summary, "gnn-train", *training("temporal"), "--out", "temporal.run", "--epochs", 1)
    for path in *(folder / "temporal.run").iterdir(), folder / "temporal.run":
        path.chmod(0o555)
    assert call(summary, "gnn-predict", *predicting("temporal"))["rows"] == 16


@pytest.mark.parametrize("name", ["plain", "temporal"])
def test_too_few_file_descriptors_are_named(tmp_path, name):
    """Each limit in turn, so that each descriptor is once the one too many."""
    arguments = make_store(tmp_path, name)
    store, source = tmp_path / f"{name}.store", tmp_path / f"{name}.input"
    train = [*training(name), "--out", f"{name}.run", "--force", "--epochs", 2]
    for program, words, folder, key in (
        ("gnn-ingest", [*arguments, "--force", "--threads", 1], source, "edges"),
        ("gnn-info", [store, "--verify"], tmp_path, "fingerprint"),
        ("gnn-train", train, tmp_path, "weights_hash"),
        ("gnn-predict", predicting(name), tmp_path, "rows"),
    ):
        right = summary(program, *words, cwd=folder)[key]
        # The sanitizers need descriptors of their own to report with.
        for n in range(8 if SANITIZED else 4, 33):
            done = run(program, *words, "--json", cwd=folder, **limit(resource.RLIMIT_NOFILE, n))
            if not done.returncode:
                break
            assert done.returncode == 1 and "Too many open files" in done.stderr.splitlines()[-1], (n, done.stderr)
        assert done.returncode == 0 and json.loads(done.stdout.splitlines()[-1])[key] == right


@pytest.mark.parametrize("word", ["""a b 'c' "d" \\ $e #f %s: é 図 [1]*""", LATIN_1])
def test_awkward_paths_pass_through_every_program(tmp_path, word):
    folder = tmp_path / word
    folder.mkdir()
    store, out, parts = (folder / f"{word}{suffix}" for suffix in (".store", ".run", ".npy"))
    options = {"errors": "replace"}
    first, _, *flags = make_store(folder, "texts")
    names = [folder / "texts.input" / flag if flag.endswith(".csv") else flag for flag in [first, *flags]]
    summary("gnn-ingest", names[0], store, *names[1:], **options)
    assert (
        summary("gnn-info", store, "--verify", **options)["fingerprint"]
        == (summary("gnn-info", folder / "texts.store")["fingerprint"])
    )
    summary("gnn-partition", store, "--parts", 2, "--out", parts, "--batches", 2, **options)
    split = ["--devices", "cpu,cpu", "--parallel", "split", "--partition", parts]
    summary("gnn-train", store, "--out", out, *FLAGS, "--epochs", 1, *split, **options)
    summary("gnn-train", store, "--out", out, "--resume", "--epochs", 2, *split, **options)
    init = ["--init", out / "weights.safetensors", "--epochs", 1]
    last = summary("gnn-train", store, "--out", folder / "next", *FLAGS, *init, **options)
    repeat = ["gnn-train", store, "--out", folder / "again", "--config", folder / "next" / "options.yml"]
    predict = ["gnn-predict", out, *MACHINE]
    if word == LATIN_1:  # A run cannot record such a path, and must not carry on as if it had none.
        assert "caf?.run/weights.safetensors" in failure(*repeat, **options)
        assert "give --store" in failure(*predict, "--out", folder / "none.csv", **options)
        predict += ["--store", store]
    else:
        assert summary(*repeat)["weights_hash"] == last["weights_hash"]
    for suffix in ".csv", ".out.npy":
        assert summary(*predict, "--out", folder / f"{word}{suffix}", **options)["rows"] == 40
        assert (folder / f"{word}{suffix}").exists()
    summary("gnn-bench", "generate", "--store", folder / f"{word}.made", "--nodes", 200, "--dims", 4, **options)
    assert summary("gnn-info", folder / f"{word}.made", "--verify", **options)["nodes"] == 200
