"""The simulator catches each planted bug for the right reason, and passes the same program without the bug."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ["GNN_BUILD"]) / "tests"
BUILDS = os.environ["GNN_SIM_BUILDS"].split(",")
ORDERS = ["forward", "reverse", "random"]
WRONG = "wrong result"
POISONED = "use-after-poison"


def caught_by(plain, **others):
    """What each build must print. None: that build cannot see the bug. By default all do as the plain one."""
    return {"plain": plain, "sanitized": plain, "checked": plain, "threads": plain} | others


EXPECTED = {
    "missing_barrier": caught_by(WRONG, checked="race|uninitialised"),
    "missing_warp_barrier": caught_by(WRONG, checked="race|uninitialised"),
    "divergent_barrier": caught_by("divergent barrier"),
    "shuffle_with_exited_lane": caught_by("lane that has exited"),
    "empty_grid": caught_by("invalid grid"),
    "missing_memset": caught_by(WRONG, checked="uninitialised"),
    "plain_add": caught_by(None, checked="race"),
    "insert_without_cas": caught_by(None, checked="race"),
    "host_pointer_in_struct": caught_by(None, checked="host pointer"),
    "write_out_of_bounds": caught_by("out of bounds", sanitized=POISONED),
    "unused_read_out_of_bounds": caught_by(None, sanitized=POISONED, checked="out of bounds"),
    "misaligned_vector": caught_by("misaligned", threads=None),
    "shared_memory_of_earlier_block": caught_by(WRONG, checked="uninitialised"),
    "host_dereference": caught_by("host touched device memory"),
    "host_pointer_argument": caught_by("host pointer"),
    "use_after_free": caught_by("use after free"),
    "leak": caught_by("leak of 1 device allocation"),
    "thread_without_device": caught_by("not called cudaSetDevice"),
    "memory_of_other_device": caught_by("memory of device 1"),
    "stream_of_other_device": caught_by("stream of device 1"),
    "event_of_other_device": caught_by("event of device 1"),
    "compute_before_upload": caught_by(WRONG, checked="race"),
    "upload_over_input_in_use": caught_by(WRONG, checked="race"),
    "pinned_buffer_reused_early": caught_by(WRONG),
    "read_before_sync": caught_by(WRONG),
    "gemm_leading_dimension": caught_by("leading dimension"),
    "gemm_overrun": caught_by("out of bounds"),
    "gemm_without_stream": caught_by("default stream"),
    "peer_argument_without_access": caught_by("memory of device 1 is used on device 0"),
    "peer_access_enabled_late": caught_by("memory of device 1 is used on device 0"),
    "lingering_peer_error": caught_by(WRONG),
    "peer_copy_before_kernel": caught_by(WRONG, checked="race"),
    "overwrite_before_every_reader": caught_by(None, checked="race"),
    "free_under_a_peer": caught_by("use after free", checked="use after free|race"),
    "pinned_result_read_early": caught_by(WRONG),
    "timing_without_timed_event": caught_by("without timing"),
    "host_race_between_calls": caught_by(None, threads="data race"),
    "counts_differ": caught_by("counts differ"),
    "types_differ": caught_by("types or operations differ"),
    "rank_skips_a_call": caught_by("deadlock: a wait"),
    "collective_on_other_stream": caught_by("stream of device 3"),
    "collective_on_other_memory": caught_by("memory of device 3"),
    "ungrouped_calls": caught_by("outside one group"),
    "allocation_in_flight": caught_by("cudaMalloc: NCCL work is in flight"),
    "free_in_flight": caught_by("cudaFreeHost: NCCL work is in flight"),
    "leaked_communicator": caught_by("leak of 1 NCCL communicator"),
    "use_after_abort": caught_by("aborted communicator"),
    "two_ranks_on_one_gpu": caught_by(WRONG),
    "sum_before_kernel": caught_by(WRONG, checked="race"),
    "kernel_before_sum": caught_by(WRONG, checked="race"),
    "sum_read_on_other_rank": caught_by(WRONG, checked="race"),
}

# Without the checker, a race shows only in the orders that lose it.
LOSING_ORDERS = {
    "missing_barrier": ["reverse"],
    "missing_warp_barrier": ["reverse"],
    "compute_before_upload": ["forward", "reverse"],
    "upload_over_input_in_use": ["forward", "reverse"],
    "peer_copy_before_kernel": ["forward", "reverse"],
    "sum_before_kernel": ["forward"],
    "kernel_before_sum": ["reverse"],
    "sum_read_on_other_rank": ["forward"],
}

# Programs that are right only if they see the effect of these settings.
EFFECTS = {
    "refused_nccl": {"NCCL": "refuse"},
    "failed_allocation": {"FAIL": "alloc:1:5"},
    "failed_kernel": {"FAIL": "kernel:1:2"},
    "failed_collective": {"FAIL": "nccl:1:2"},
    "wedged_kernel": {"FAIL": "wedge:1:2", "PATIENCE": "1"},
}


def run(build, order, *arguments, **settings):
    settings |= {"ORDER": order, "DEVICES": "4"}
    env = os.environ | {f"GNN_SIM_{name}": value for name, value in settings.items()}
    command = [PROGRAMS / f"planted-{build}", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)


def test_every_scenario_has_an_expectation():
    assert run(BUILDS[0], "forward").stdout.split() == [*EXPECTED, "peer_table", *EFFECTS, "counted_work"]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("scenario", EXPECTED)
def test_correct_program_passes(scenario, build):
    for order in ORDERS:
        result = run(build, order, scenario, "control")
        assert (result.returncode, result.stderr) == (0, ""), order


@pytest.mark.parametrize(("scenario", "build"), [(s, b) for s in EXPECTED for b in BUILDS if EXPECTED[s][b]])
def test_planted_bug_is_caught(scenario, build):
    for order in ORDERS if build == "checked" else LOSING_ORDERS.get(scenario, ORDERS):
        result = run(build, order, scenario, "bug", PATIENCE="1")
        assert result.returncode != 0, order
        assert any(reason in result.stderr for reason in EXPECTED[scenario][build].split("|")), (order, result.stderr)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("scenario", EFFECTS)
def test_failure_happens_only_when_asked_for(scenario, build):
    for order in ORDERS:
        result = run(build, order, scenario, "control", **EFFECTS[scenario])
        assert (result.returncode, result.stderr) == (0, ""), order
    assert run(build, "forward", scenario, "control").returncode != 0


@pytest.mark.parametrize(
    ("settings", "table"),
    [({}, "0111 1011 1101 1110"), ({"PEERS": "pairs"}, "0100 1000 0001 0010"), ({"PEERS": "none"}, "0000 " * 4)],
)
def test_peers_follow_the_setting(settings, table):
    result = run(BUILDS[0], "forward", "peer_table", "control", **settings)
    assert (result.returncode, result.stdout.split()) == (0, table.split())


def test_counts_are_written_for_each_device(tmp_path):
    path = tmp_path / "counts.json"
    assert run(BUILDS[0], "forward", "counted_work", "control", COUNTS=str(path)).returncode == 0
    every_rank = {"kernels": 1, "allocations": 3, "nccl_calls": 2, "nccl_bytes": 1024, "device_to_host_bytes": 512}
    extra = {
        "memsets": 4,
        "cublas_calls": 5,
        "host_to_device_bytes": 10,
        "device_to_device_bytes": 20,
        "peer_copy_bytes": 30,
    }
    idle = every_rank | dict.fromkeys(extra, 0)
    with_rig = idle | {"allocations": 6, "host_to_device_bytes": 512}
    assert json.loads(path.read_text()) == {"devices": [with_rig, every_rank | extra, idle, idle]}


@pytest.mark.parametrize("setting", ["FAIL=kernel:1", "FAIL=melt:0:1", "FAIL=alloc:4:1", "FAIL=nccl:0:0", "PEERS=some"])
def test_bad_setting_is_a_finding(setting):
    name, value = setting.split("=")
    result = run(BUILDS[0], "forward", "leak", "control", **{name: value})
    assert result.returncode == 70
    assert f"GNN_SIM_{name}" in result.stderr
