"""Exported weights give our exact logits in PyTorch Geometric itself."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from predicting import VARIANTS, make_graph, make_run, make_store, predict_array, variant_name


@pytest.mark.parametrize("flags", VARIANTS, ids=variant_name)
def test_pyg_gives_our_logits(tmp_path, flags):
    graph, run = make_graph(), tmp_path / "run"
    make_run(make_store(tmp_path, graph), run, *flags)
    np.savez(tmp_path / "graph.npz", **graph)
    files = [run / "weights.safetensors", tmp_path / "graph.npz", tmp_path / "pyg.npy"]
    subprocess.run([sys.executable, Path(__file__).with_name("pyg_forward.py"), *files], check=True, timeout=600)
    np.testing.assert_allclose(predict_array(run, "--exact", "--logits"), np.load(files[2]), rtol=0, atol=1e-4)
