"""The simulator catches each planted bug for the right reason, and passes the same program without the bug."""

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
    return {"plain": plain, "sanitized": plain, "checked": plain} | others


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
    "misaligned_vector": caught_by("misaligned"),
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
}

# Without the checker, a race shows only in the orders that lose it.
LOSING_ORDERS = {
    "missing_barrier": ["reverse"],
    "missing_warp_barrier": ["reverse"],
    "compute_before_upload": ["forward", "reverse"],
    "upload_over_input_in_use": ["forward", "reverse"],
}


def run(build, order, *arguments):
    env = os.environ | {"GNN_SIM_ORDER": order, "GNN_SIM_DEVICES": "2"}
    command = [PROGRAMS / f"planted-{build}", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)


def test_every_scenario_has_an_expectation():
    assert run(BUILDS[0], "forward").stdout.split() == list(EXPECTED)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("scenario", EXPECTED)
def test_correct_program_passes(scenario, build):
    for order in ORDERS:
        result = run(build, order, scenario, "control")
        assert (result.returncode, result.stderr) == (0, ""), order


@pytest.mark.parametrize(("scenario", "build"), [(s, b) for s in EXPECTED for b in BUILDS if EXPECTED[s][b]])
def test_planted_bug_is_caught(scenario, build):
    for order in ORDERS if build == "checked" else LOSING_ORDERS.get(scenario, ORDERS):
        result = run(build, order, scenario, "bug")
        assert result.returncode != 0, order
        assert any(reason in result.stderr for reason in EXPECTED[scenario][build].split("|")), (order, result.stderr)
