import os
import re
import resource
import shutil

import numpy as np
import pytest
from programs import failure, run, summary
from training import generate, ingest, train


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 2000)


def refusal(store, tmp_path, *flags, **options):
    """The message of a run that must fail and leave no results."""
    message = failure("gnn-train", store, "--out", tmp_path / "run", *flags, **options)
    assert not list(tmp_path.glob("run/*"))
    return message


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--epoch 3", "did you mean --epochs"),
        ("--frobnicate", "unknown option --frobnicate"),
        ("-x", "unknown option -x"),
        ("extra", "unexpected argument 'extra'"),
        ("--epochs", "--epochs needs a value"),
        ("--epochs 0", "--epochs: expected a whole number"),
        ("--hidden 1.5", "--hidden: expected a whole number"),
        ("--dropout 1", "--dropout: expected a number from 0"),
        ("--lr nan", "--lr: expected a number"),
        ("--fanout 5,,5", "--fanout: expected"),
        ("--fanout 5,-2", "--fanout: expected"),
        ("--fanout 1,1,1,1,1,1,1,1,1", "at most 8 layers"),
        ("--model mlp", "sage|gcn|gat"),
        ("--model gat --hidden 10 --heads 4", "multiple of --heads"),
        ("--heads 4", "do not apply to --model sage"),
        ("--io fast", "auto|uring|pread|mmap"),
        ("--devices tpu", "--devices: expected"),
        ("--memory lots", "--memory: expected a size"),
    ],
)
def test_wrong_usage_exits_with_2(store, tmp_path, flags, expected):
    assert expected in refusal(store, tmp_path, *flags.split(), status=2)


def test_the_store_and_the_run_folder_are_required(store):
    assert "expected STORE" in failure("gnn-train", status=2)
    assert "--out RUN is required" in failure("gnn-train", store, status=2)


def test_a_bad_config_file_is_blamed_by_line(store, tmp_path):
    config = tmp_path / "run.yml"
    for text, expected in [("lr: 0.1\nhiden: 3\n", "line 2: unknown option"), ("lr: [1\n", "line 2"), ("- a", "name:")]:
        config.write_text(text)
        message = refusal(store, tmp_path, "--config", config, status=2)
        assert str(config) in message and expected in message


def test_a_missing_store(tmp_path):
    assert "nowhere" in refusal(tmp_path / "nowhere", tmp_path)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_store(store, tmp_path, share):
    data = shutil.copytree(store, tmp_path / "cut") / "data.mdb"
    data.chmod(0o644)
    os.truncate(data, int(data.stat().st_size * share))
    assert str(data.parent) in refusal(data.parent, tmp_path)


def test_a_store_without_labels(tmp_path):
    np.save(tmp_path / "edges.npy", np.array([[0, 1, 2], [1, 2, 0]]))
    np.save(tmp_path / "features.npy", np.ones((3, 2), "f4"))
    assert "has no labels" in refusal(ingest(tmp_path, tmp_path / "store"), tmp_path, "--task", "node")


def test_an_absent_gpu(store, tmp_path):
    assert "GPU" in refusal(store, tmp_path, "--devices", "cuda:99")
    nowhere = {"GNN_CUDA_PLUGIN": str(tmp_path / "absent.so")}
    assert "absent.so" in refusal(store, tmp_path, "--devices", "cuda:0", env=nowhere)
    assert train(store, "--max-steps", 1, "--no-eval", device="auto", env=nowhere)["device"].startswith("CPU")


@pytest.mark.parametrize("flags", [[], ["--no-eval", "--batch-size", 16], ["--model", "gat"], ["--max-steps", 1]])
def test_a_loss_that_turns_nan(store, tmp_path, flags):
    assert re.search(r"NaN.* step \d+.*--lr", refusal(store, tmp_path, "--devices", "cpu", "--lr", 1e30, *flags))


def test_a_small_budget_names_one_that_works(store, tmp_path):
    flags = ["--devices", "cpu", "--epochs", 1]
    enough = re.search(r"--memory (\d+M)", refusal(store, tmp_path, *flags, "--memory", "1M"))[1]
    assert train(store, *flags, "--memory", enough)["weights_hash"] == train(store, *flags)["weights_hash"]


def test_a_run_is_replaced_only_by_force(store, tmp_path):
    flags = ["gnn-train", store, "--out", tmp_path, "--max-steps", 1, "--hidden", 4]
    summary(*flags)
    before = (tmp_path / "weights.safetensors").read_bytes()
    assert "--force" in failure(*flags, "--seed", 1)
    failure(*flags, "--force", "--lr", 1e30)
    assert (tmp_path / "weights.safetensors").read_bytes() == before
    summary(*flags, "--seed", 1, "--force")
    assert (tmp_path / "weights.safetensors").read_bytes() != before


def test_a_full_disk_leaves_the_earlier_run_whole(store, tmp_path):
    flags = ["gnn-train", store, "--out", tmp_path, "--max-steps", 1, "--force"]
    summary(*flags, "--hidden", 4)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "cannot write" in failure(*flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_run_folder_that_is_a_file(store, tmp_path):
    (tmp_path / "run").write_text("mine")
    assert "cannot create the folder" in failure("gnn-train", store, "--out", tmp_path / "run")
    assert (tmp_path / "run").read_text() == "mine"


def test_times_and_weights_are_not_ignored_silently(tmp_path):
    (tmp_path / "events.csv").write_text("src,dst,time,weight\n" + "".join(f"{i},{i + 1},{i},2\n" for i in range(20)))
    store = ingest(tmp_path / "events.csv", tmp_path / "store", "--random-features", 4, "--random-labels", 2)
    result = run("gnn-train", store, "--out", tmp_path / "run", "--devices", "cpu", "--max-steps", 1)
    assert result.returncode == 0 and "edges' times" in result.stderr and "edges' weights" in result.stderr
