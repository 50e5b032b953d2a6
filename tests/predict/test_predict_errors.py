"""Every failure is one clear line, and leaves the output's folder as it was."""

import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from predicting import make_graph, make_run, make_store, predict
from programs import command, failure

GRAPH = make_graph()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    make_run(make_store(folder, GRAPH), folder / "run")
    return folder / "run"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(run, out, *flags, name="p.csv", **options):
    before = contents(out)
    message = failure("gnn-predict", run, "--out", out / name, "--devices", "cpu", *flags, **options)
    assert contents(out) == before
    return message


@pytest.mark.parametrize(
    "flags, name, expected",
    [
        ([], "p.txt", ".csv or .npy"),
        (["--nodes", "x", "--split", "test"], "p.csv", "--nodes and --split"),
        (["--header", "yes"], "p.csv", "--nodes"),
        (["--embeddings", "--logits"], "p.csv", "give one"),
        (["--exact", "--fanout", "2,2,2"], "p.csv", "--fanout applies only"),
        (["--fanout", "2,2"], "p.csv", "each of the 3 layers"),
        (["--top", "0"], "p.csv", "--top"),
        (["--top", "2"], "p.npy", "--top applies only"),
        (["--scratch", "none"], "p.csv", "--scratch"),
    ],
)
def test_wrong_usage(run, out, flags, name, expected):
    assert expected in refusal(run, out, *flags, name=name, status=2)


def test_out_is_required_and_embeddings_need_a_hidden_layer(run, out, tmp_path):
    assert "--out is required" in failure("gnn-predict", run, status=2)
    make_run(run.parent / "store", tmp_path / "flat", "--fanout", 3)
    assert "one layer" in refusal(tmp_path / "flat", out, "--embeddings", status=2)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("id\n1\n2\n\n300\n-1\n", ["ids.csv: line 5:", "'300'"]),
        ("1\nseven\n", ["ids.csv: line 2", "seven"]),
        ("1\n" * 70_000 + "-3\n", ["line 70001:", "'-3'"]),
        ("", ["lists no ids"]),
        ("id\n", ["lists no ids"]),
    ],
    ids=["unknown", "word", "late", "empty", "header"],
)
def test_bad_lists(run, out, tmp_path, text, expected):
    (tmp_path / "ids.csv").write_text(text)
    message = refusal(run, out, "--nodes", tmp_path / "ids.csv")
    assert all(part in message for part in expected), message


def test_bad_arrays(run, out, tmp_path):
    for array, expected in ([1, 999], "index 1"), ([True] * 300, "mask"), ([[1, 2]] * 3, "one column"):
        np.save(tmp_path / "ids.npy", array)
        assert expected in refusal(run, out, "--nodes", tmp_path / "ids.npy")
    assert "absent.txt" in refusal(run, out, "--nodes", tmp_path / "absent.txt")


def test_a_missing_or_damaged_run(run, out, tmp_path):
    assert "weights.safetensors" in refusal(tmp_path, out)
    damaged = bytearray((run / "weights.safetensors").read_bytes())
    damaged[-9] ^= 1
    (tmp_path / "weights.safetensors").write_bytes(damaged)
    assert "damaged" in refusal(tmp_path, out)
    assert "checkpoint.safetensors" in refusal(tmp_path, out, "--last")


def test_stores_that_do_not_fit(out, tmp_path):
    store = make_store(tmp_path, GRAPH)
    make_run(store, run := tmp_path / "run")
    bare = {"edges": GRAPH["edges"][:, 1:], "features": GRAPH["features"]}
    make_store(tmp_path, bare, "--force")
    assert "does not match the run" in refusal(run, out)
    assert "no valid nodes" in refusal(run, out, "--store", store, "--split", "valid")
    make_store(tmp_path, make_graph(dims=9), "--force")
    assert "have 9 features" in refusal(run, out, "--store", store)
    make_store(tmp_path, {"edges": GRAPH["edges"]}, "--force")
    assert "no features" in refusal(run, out, "--store", store)
    make_store(tmp_path, bare | {"features": np.sign(GRAPH["features"]) * np.float32(3e38)}, "--force")
    for mode in "sampled", "exact":
        assert "NaN or infinite" in refusal(run, out, "--store", store, "--mode", mode)
    shutil.rmtree(store)
    assert "--store" in refusal(run, out)


@pytest.mark.parametrize("existing, name", [("p.csv", "p.csv"), ("p.npy", "p.npy"), ("p.ids.csv", "p.npy")])
def test_only_force_replaces_a_file(run, out, existing, name):
    (out / existing).write_text("mine")
    assert f"{existing}: exists; add --force" in refusal(run, out, name=name)
    predict(run, out / name)
    assert (out / existing).stat().st_size > 300


def file_limit(n_bytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, n_bytes))}


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    store = make_store(folder, make_graph(40_000, 200_000))
    make_run(store, folder / "run", "--hidden", 128, "--max-steps", 1, "--no-eval")
    return folder / "run"


@pytest.mark.parametrize("name", ["p.csv", "p.npy"])
def test_a_full_disk_keeps_the_old_result(run, out, name):
    predict(run, out / name, "--split", "test")
    assert f"{name}: cannot write" in refusal(run, out, "--force", name=name, **file_limit(3000))


def test_a_full_scratch_disk(slow, out):
    assert "another --scratch" in refusal(slow, out, "--embeddings", **file_limit(1 << 20))


@pytest.mark.parametrize("mode, n_events", [("sampled", 1), ("exact", 1), ("exact", 3)])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_nothing(slow, out, mode, n_events, number):
    """After both hidden layers, it is writing."""
    (out / "p.csv").write_text("mine")
    flags = ["--out", out / "p.csv", "--force", "--embeddings", "--mode", mode, "--devices", "cpu", "--json"]
    with subprocess.Popen(command("gnn-predict", slow, *flags, "--threads", 1), stdout=subprocess.PIPE) as child:
        assert all(child.stdout.readline() for _ in range(n_events))
        child.send_signal(number)
    assert child.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert contents(out) == {"p.csv": b"mine"}
