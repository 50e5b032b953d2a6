"""A GPU that cannot be opened gives one sentence and leaks nothing, which the simulator checks at exit."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["GNN_BUILD"])


def refusal(plugin, **settings):
    env = os.environ | {"GNN_CUDA_PLUGIN": str(BUILD / plugin), "GNN_REQUIRE_GPU": "1"} | settings
    command = [BUILD / "tests/test_conformance", "cuda:0"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (1, "")
    [line] = result.stdout.splitlines()
    return line


def test_no_device():
    assert refusal("tests/libgnn-cuda-sim.so", GNN_SIM_DEVICES="0") == "no GPU: the driver sees no NVIDIA device"


@pytest.mark.parametrize("mib", ["0", "3"], ids=["at the first allocation", "at the second"])
def test_full_device(mib):
    message = refusal("tests/libgnn-cuda-sim.so", GNN_SIM_MEMORY_MIB=mib)
    assert message == "cuda:0: starting the GPU failed: out of memory"


def test_real_runtime_without_a_gpu():
    assert refusal("lib/libgnn-cuda.so", CUDA_VISIBLE_DEVICES="").startswith("no GPU: ")
