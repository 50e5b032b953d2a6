"""gnn-bench kernels: its figures add up, the simulator gives none, and a wrong answer fails."""

import subprocess

import pytest
from programs import SOURCE, events, failure, run
from train.training import simulator

ROWS = 200  # enough for hubs on both sides
SMALL = ["kernels", "--rows", ROWS, "--repeats", 2]
FIGURES = ["seconds", "gb_per_s", "copy_gb_per_s", "ratio", "tflop_per_s"]

# A plugin that passes everything on to another, except for one kernel that does nothing.
IDLE_KERNEL = r"""
#include <dlfcn.h>
#include "nn/device.h"
static gnn_backend table;
static const gnn_backend *real;
static gnn_status idle(void) { return GNN_OK; }
static gnn_status open_device(int index, int n_threads, gnn_device **out, gnn_error *err)
{
    gnn_status rc = real->open(index, n_threads, out, err);
    if (!rc) (*out)->backend = &table;
    return rc;
}
const gnn_backend *gnn_plugin_backend(void)
{
    real = ((const gnn_backend *(*)(void))dlsym(dlopen(REAL, RTLD_NOW), GNN_PLUGIN_ENTRY))();
    table = *real;
    table.open = open_device;
    table.KERNEL = (void *)idle;
    return &table;
}
"""


def kernels(*flags, **options):
    *lines, summary = events("gnn-bench", *SMALL, *flags, **options)
    assert summary["verified"] == len(lines) == 19
    return {line["name"]: line for line in lines}


def test_rates_follow_from_bytes_and_seconds():
    results = kernels("--devices", "cpu")
    for name, line in results.items():
        assert line["gb_per_s"] == pytest.approx(line["bytes"] / line["seconds"] / 1e9)
        assert line["ratio"] == pytest.approx(line["gb_per_s"] / results["copy"]["gb_per_s"])
        assert (line["tflop_per_s"] is not None) == name.startswith("product")
    rows, addresses, indices, output = 4 * ROWS * 128 * 2, 4 * ROWS * 8, 6 * ROWS * 4, ROWS * 128 * 4
    assert results["scattered mean f16"]["bytes"] == rows + addresses + indices + output


def test_the_table_compares_each_kernel_with_the_copy():
    lines = run("gnn-bench", *SMALL, "--devices", "cpu").stdout.splitlines()
    assert "1.00 of the copy's" in lines[0] and all("GB/s" in line for line in lines[:-1])
    assert lines[-1].startswith("All 19 answers are correct on CPU")


def test_the_simulator_is_verified_but_never_timed():
    results = kernels("--devices", "cuda:0", env=simulator("random"))
    assert all(line[key] is None for line in results.values() for key in FIGURES)


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        ("copy", "copy"),
        ("forward[GNN_OP_neighbor_mean]", "scattered mean f32"),
        ("backward[GNN_OP_neighbor_mean]", "mean backward"),
        ("forward[GNN_OP_linear]", "product fp32"),
        ("adam", "adam"),
    ],
)
def test_a_wrong_answer_fails(tmp_path, kernel, name):
    plugin, real = tmp_path / "idle.so", simulator()["GNN_CUDA_PLUGIN"]
    build = [
        "cc",
        "-shared",
        "-fPIC",
        f"-I{SOURCE}",
        f'-DREAL="{real}"',
        f"-DKERNEL={kernel}",
        "-xc",
        "-",
        "-o",
        plugin,
    ]
    subprocess.run(build, input=IDLE_KERNEL, text=True, check=True)
    message = failure("gnn-bench", "kernels", "--rows", 3, "--devices", "cuda:0", env={"GNN_CUDA_PLUGIN": str(plugin)})
    assert f": {name}: wrong answer" in message
