"""The run that record_clicks.py repeats in PyTorch, and test_click_maths.py in gnn-train."""

from pathlib import Path

import numpy as np
from clicks import make_rows, make_store

VALUES = Path(__file__).with_name("click_values.npz")
OPTIMIZERS = ["adagrad", "row-adagrad", "adam"]
N, WIDTH, BATCH, EPOCHS, RATE, L2 = 50, 3, 12, 2, 0.05, 0.002  # A last batch of 2 leaves one of 3 devices idle.
FLAGS = ["--embedding-dim", WIDTH, "--hidden", 6, "--dropout", 0, "--batch-size", BATCH, "--embedding-l2", L2]

# The last field has a value for each example, and the others repeat within and between batches.
LABELS, NUMBERS, VALUES_OF_FIELDS = make_rows(N, sizes=(3, 12, 30))
ROWS = LABELS, NUMBERS, np.c_[VALUES_OF_FIELDS, np.arange(N)]


def make_case_store(folder):
    return make_store(folder, ROWS, "--split", "1,0,0")
