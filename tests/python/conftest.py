import itertools

import numpy as np
import pytest

import gnnstream


@pytest.fixture
def build(tmp_path):
    """Ingests into a new store, and gives its fingerprint. No scratch folder may be left, even by a failure."""
    numbers = itertools.count()

    def build(source, **options):
        build.store = tmp_path / f"store{next(numbers)}"
        try:
            build.summary = gnnstream.ingest(source, build.store, **options)
        finally:
            assert not list(tmp_path.glob(".*"))
        return gnnstream.info(build.store)["fingerprint"]

    def from_files(options=None, **arrays):
        path = tmp_path / f"arrays{next(numbers)}.npz"
        np.savez(path, **arrays)
        return build(path, **(options or {}))

    build.from_files = from_files
    return build
