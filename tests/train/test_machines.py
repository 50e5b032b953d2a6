"""Several processes under Open MPI's mpirun, on this machine, against one process."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import clicks
import numpy as np
import pytest
import typed_graphs
from programs import BUILD, SANITIZED, command, events, summary
from training import generate, losses, read_safetensors, simulator

pytestmark = pytest.mark.skipif(
    not shutil.which("mpirun") or not (BUILD / "lib" / "libgnn-mpi.so").exists(), reason="built without MPI"
)

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", "300"]
SETTINGS = {
    "OMPI_MCA_pml": "ob1",  # Looking for faster networks takes longer than a test.
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",  # By default, a failed job has 1 s between SIGTERM and SIGKILL.
    "LSAN_OPTIONS": "detect_leaks=0",
}
# Open MPI leaks from components that it has unloaded. Only whole stacks, which are slow, tell those leaks from ours.
SUPPRESSIONS = Path(__file__).with_name("mpi_leaks.txt")
FIND_LEAKS = {"LSAN_OPTIONS": f"suppressions={SUPPRESSIONS}:fast_unwind_on_malloc=0:malloc_context_size=60"}
GRAPH = ["--hidden", 8, "--fanout", "4,3", "--batch-size", 24, "--lr", 0.02]
CLICKS = ["--hidden", 16, "--embedding-dim", 4, "--batch-size", 50, "--lr", 0.05]
CPU = ["--devices", "cpu", "--threads", 1]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    new = tmp_path_factory.mktemp
    return {
        "plain": [generate(new("plain") / "store", 400, dims=6), *GRAPH],
        "typed": [typed_graphs.make_store(new("typed")), *GRAPH],
        "clicks": [clicks.make_store(new("clicks"), clicks.make_rows(1000), "--min-count", 2), *CLICKS],
    }


def launch(*processes, env=None):
    """Starts a job with one gnn-train for each list of arguments."""
    line = [word for args in processes for word in (":", "-n", "1", *command("gnn-train", *args, "--json"))]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(MPIRUN + line[1:], env=os.environ | SETTINGS | (env or {}), text=True, **pipes)


def job_events(*processes, env=None):
    job = launch(*processes, env=env)
    out, errors = job.communicate()
    assert job.returncode == 0, errors
    return [json.loads(line) for line in out.splitlines()]


def refusal(*processes, status, env=None):
    """The job's one error message, without mpirun's remarks."""
    job = launch(*processes, env=env)
    _, errors = job.communicate()
    ours = [line for line in errors.splitlines() if line.startswith("gnn-train: ") and ": note: " not in line]
    assert (job.returncode, len(ours)) == (status, 1), errors
    assert "Sanitizer" not in errors
    return ours[0]


def answer(last):
    return {key: last[key] for key in ("weights_hash", "valid", "test", "loss", "steps", "best_step")}


def first_gradient(run):
    """After one step, it stands in Adam's mean, or squared in Adagrad's sum."""
    tensors, _ = read_safetensors(run / "checkpoint.safetensors")
    state = np.concatenate([t.ravel() for name, t in tensors.items() if name.startswith("_adam.mean.")])
    if not state.any():
        state = np.sqrt(np.concatenate([t.ravel() for name, t in tensors.items() if name.startswith("_adam.")]))
    return state


def expect_agreement(flags, folder, mode, devices=CPU, n=2, env=None):
    """Gives the job's start event. Its later steps are resumed, which also sends the state to each process."""
    flags = [*flags, "--weight-decay", 0, "--log-every", 1]
    one = ["gnn-train", *flags, *CPU, "--out", folder / "one"]
    each = [*flags, *devices, "--parallel", mode, "--out", folder / "all"]
    alone, joint = events(*one, "--max-steps", 1), job_events(*[[*each, "--max-steps", 1]] * n, env=env)
    n_ranks = joint[0]["ranks"]
    gradient, shared = first_gradient(folder / "one"), first_gradient(folder / "all")
    assert np.linalg.norm(shared - gradient) < 1e-5 * np.linalg.norm(gradient)

    alone += events(*one, "--max-steps", 10, "--resume")
    joint += job_events(*[[*each, "--max-steps", 10, "--resume"]] * n, env=env)
    assert len(losses(joint)) == 10 and joint[0]["processes"] == n
    np.testing.assert_allclose(losses(joint), losses(alone), atol=1e-3)

    # Batch norm's running means follow rounding noise in the biases before it, so scores need as many devices.
    twin = summary(*one, "--max-steps", 10, "--force", "--parallel", mode, "--devices", ",".join(["cpu"] * n_ranks))
    for part in "valid", "test":
        assert joint[-1][part] == pytest.approx(twin[part], abs=1e-3)
    return joint[0]


@pytest.mark.parametrize("mode", ["data", "split"])
@pytest.mark.parametrize(
    ("store", "flags"),
    [
        ("plain", ["--model", "sage"]),
        ("plain", ["--model", "gat"]),
        ("typed", ["--model", "rgat"]),
        ("plain", ["--task", "link", "--model", "gcn", "--no-features", "--embedding-dim", 4]),
    ],
    ids=["sage", "gat", "rgat", "links of embeddings"],
)
def test_two_processes_follow_one(stores, tmp_path, store, flags, mode):
    if (store, mode) == ("typed", "data"):
        flags = [*flags, "--norm", "layer"]  # Batch norm counts a node on each device that reaches it.
    start = expect_agreement([*stores[store], *flags], tmp_path, mode)
    assert (start["parallel"], start["ranks"]) == (mode, 2)


def test_clicks_follow_one_process(stores, tmp_path):
    expect_agreement(stores["clicks"], tmp_path, "data")


def test_three_processes_of_two_devices_and_one_owns_nothing(stores, tmp_path):
    np.save(tmp_path / "map.npy", np.array([0, 1, 4, 5])[np.arange(400) % 4])
    flags = [*stores["plain"], "--embedding-dim", 4, "--partition", tmp_path / "map.npy"]
    devices = ["--devices", "cpu,cpu", "--threads", 2]
    assert expect_agreement(flags, tmp_path, "split", devices, n=3, env=FIND_LEAKS)["ranks"] == 6


@pytest.mark.parametrize(("store", "mode"), [("typed", "split"), ("plain", "data")])
def test_the_full_graph_follows_one_process(stores, tmp_path, store, mode):
    expect_agreement([stores[store][0], "--hidden", 8, "--full-graph"], tmp_path, mode)


@pytest.mark.parametrize(("mode", "collective"), [("data", "auto"), ("split", "copy")])
def test_simulated_gpus_follow_one_process(stores, tmp_path, mode, collective):
    """The simulator's NCCL cannot join processes, so `auto` falls back on copies."""
    devices = ["--devices", "auto", "--gpu-cache", "15%", "--collective", collective]
    env = simulator("random", checked=True, devices=2)
    start = expect_agreement([*stores["plain"], "--embedding-dim", 4], tmp_path, mode, devices, env=env)
    assert (start["ranks"], start["collective"]) == (4, "copy")


def test_nccl_gets_the_first_process_id_and_its_failure_ends_all(stores, tmp_path):
    flags = [*stores["plain"], "--collective", "nccl", "--out", tmp_path]
    message = refusal(flags, flags, status=1, env=simulator(devices=2))
    assert message == "gnn-train: NCCL cannot connect the GPUs: a system call failed"


@pytest.mark.parametrize("store", ["plain", "typed", "clicks"])
def test_the_first_process_alone_writes_and_prints(stores, tmp_path, store):
    """The other has its own copy of the store, folder and budget. Both must test the best epoch's tables."""
    path, *flags = stores[store]
    flags += ["--embedding-dim", 4, "--epochs", 12, "--lr", 0.1]
    copy = (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / "copy")
    joint = job_events(
        [path, *flags, *CPU, "--out", tmp_path / "first"],
        [copy, *flags, *CPU, "--out", tmp_path / "second", "--host-cache", "10%"],
    )
    alone = events("gnn-train", path, *flags, "--devices", "cpu,cpu", "--out", tmp_path / "alone")
    assert [event["event"] for event in joint] == [event["event"] for event in alone]
    assert answer(joint[-1]) == answer(alone[-1]) and joint[-1]["best_step"] < joint[-1]["steps"]
    assert len(os.listdir(tmp_path / "first")) == len(os.listdir(tmp_path / "alone"))
    assert not list(tmp_path.glob("second/*"))


def test_processes_that_differ_are_refused(stores, tmp_path):
    store, *flags = stores["plain"]
    flags += [*CPU, "--out", tmp_path / "run"]
    for second, status, cause in [
        ([generate(tmp_path / "other", 401, dims=6), *flags], 1, "the store's fingerprint is"),
        ([store, *flags, "--lr", 0.5], 2, "--lr is 0.5, but 0.02 in process 0"),
        ([store, *flags, "--devices", "cpu,cpu"], 1, "the number of devices is 2, but 1 in process 0"),
        ([store, *flags, "--partition", "map.npy"], 1, "the parallel mode is split, but data in process 0"),
        ([store, *flags, "--lr", "fast"], 2, "--lr"),
        ([store, *flags, "--memory", "1M"], 1, "--memory"),
        ([tmp_path / "missing", *flags], 1, "missing"),
    ]:
        message = refusal([store, *flags], second, status=status)
        assert message.startswith("gnn-train: process 1 on ") and cause in message
    assert not list(tmp_path.glob("run/*"))


def test_node_memory_is_refused(stores, tmp_path):
    flags = [stores["plain"][0], "--model", "tgn", *CPU, "--out", tmp_path]
    assert "node memory is one table on one host" in refusal(flags, flags, status=2)


def test_processes_can_be_kept_apart(stores, tmp_path):
    runs = [[*stores["plain"], *CPU, "--max-steps", 2, "--seed", k, "--out", tmp_path / str(k)] for k in (0, 1)]
    joint = job_events(*runs, env={"GNN_MPI_PLUGIN": "none"})
    assert [event["processes"] for event in joint if event["event"] == "start"] == [1, 1]
    assert len(list(tmp_path.glob("*/summary.json"))) == 2


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's memory is not ours to budget")
def test_the_least_budget_holds(tmp_path):
    store = generate(tmp_path / "store", 50_000, dims=64)
    flags = [store, *CPU, "--out", tmp_path / "run", "--parallel", "split", "--embedding-dim", 32, "--max-steps", 3]
    flags += ["--hidden", 32, "--fanout", "10,5", "--no-eval", "--memory"]
    least = int(refusal(*[[*flags, "1M"]] * 2, status=1).split("--memory ")[-1].split("M")[0]) << 20
    assert job_events(*[[*flags, least]] * 2)[-1]["peak_rss_bytes"] <= least


def signal_process(job, index, step, number):
    """Signals one of the job's processes, once the job has reported that step."""
    assert any(json.loads(line).get("step", 0) >= step for line in job.stdout)
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    mark = f"\0OMPI_COMM_WORLD_RANK={index}\0".encode()
    (pid,) = (pid for pid in children if mark in b"\0" + Path(f"/proc/{pid}/environ").read_bytes())
    os.kill(int(pid), number)
    return job.communicate(timeout=20)[1]


@pytest.mark.parametrize(("victim", "number"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGTERM)])
def test_a_kill_ends_the_job_and_any_number_of_processes_resume_it(stores, tmp_path, victim, number):
    flags = [*stores["plain"], "--embedding-dim", 4, "--log-every", 1, "--threads", 1, "--parallel", "split"]
    run = [*flags, "--devices", "cpu", "--out", tmp_path / "run"]
    job = launch(*[[*run, "--epochs", 10**6]] * 2, env={"OMPI_MCA_odls_base_sigkill_timeout": str(victim)})
    errors = signal_process(job, victim, 20, number)
    assert job.returncode == 128 + number, errors
    assert ("add --resume" in errors) == (number == signal.SIGTERM)

    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    start = events("gnn-train", *run, "--out", tmp_path / "copy", "--resume", "--max-steps", 1)[0]["steps"]
    assert start > 0
    more = ["--max-steps", start + 10]
    whole = events("gnn-train", *flags, *more, "--devices", "cpu,cpu", "--out", tmp_path / "whole")
    alone = events("gnn-train", *run, *more, "--resume", "--out", tmp_path / "copy")
    np.testing.assert_allclose(losses(alone), losses(whole)[start:], atol=1e-3)
    joint = job_events(*[[*run, *more, "--resume"]] * (2 + victim))
    np.testing.assert_allclose(losses(joint), losses(whole)[start:], atol=1e-3)
    assert victim or answer(joint[-1]) == answer(whole[-1])
