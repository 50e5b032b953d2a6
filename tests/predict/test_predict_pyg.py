"""Exported weights give our exact logits in PyTorch Geometric itself."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from predicting import VARIANTS, make_graph, make_run, make_store, predict_array, variant_name

PYTHON = os.environ.get("GNN_PYG_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="set GNN_PYG_PYTHON to a Python with torch_geometric and safetensors")
@pytest.mark.parametrize("flags", VARIANTS, ids=variant_name)
def test_pyg_gives_our_logits(tmp_path, flags):
    graph, run = make_graph(), tmp_path / "run"
    make_run(make_store(tmp_path, graph), run, *flags)
    np.savez(tmp_path / "graph.npz", **graph)
    files = [run / "weights.safetensors", tmp_path / "graph.npz", tmp_path / "pyg.npy"]
    subprocess.run([PYTHON, Path(__file__).with_name("pyg_forward.py"), *files], check=True, timeout=600)
    np.testing.assert_allclose(predict_array(run, "--exact", "--logits"), np.load(files[2]), rtol=0, atol=1e-4)
