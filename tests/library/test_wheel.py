"""A wheel of the checkout, in a virtual environment that has nothing else but NumPy."""

import json
import re

import pytest
from installing import events, output, source_in
from programs import SOURCE

SCRIPT = """
import json, sys, gnnstream
source, store, run = sys.argv[1:]
gnnstream.ingest(source, store, undirected=True)
seeds = sum(batch["batch_size"] for batch in gnnstream.NeighborLoader(store, [5, 5], batch_size=500))
print(json.dumps([gnnstream.__file__, seeds, gnnstream.train(store, run, epochs=20)]))
"""


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output("/usr/bin/python3", "-m", "venv", folder / "an env")
    pip = [folder / "an env" / "bin" / "python", "-m", "pip"]
    # The CUDA plugin takes minutes to compile, and test_install.py covers where it goes.
    output(*pip, "wheel", "--no-deps", "--wheel-dir", folder, SOURCE, CMAKE_ARGS="-DGNN_CUDA=OFF")
    output(*pip, "install", *folder.glob("*.whl"))
    return folder / "an env" / "bin"


def test_numpy_is_the_only_dependency(scripts):
    installed = {package["name"] for package in json.loads(output(scripts / "pip", "list", "--format=json"))}
    assert installed - {"pip", "setuptools"} == {"gnnstream", "numpy"}


def test_the_package_and_the_programs_train_alike(scripts, tmp_path):
    store = tmp_path / "store"
    path, seeds, ours = events(scripts / "python", "-c", SCRIPT, source_in(tmp_path), store, tmp_path / "py")[0]
    assert path.startswith(str(scripts.parent))
    assert seeds == 2708 and ours["test"]["accuracy"] > 0.7
    theirs = events(scripts / "gnn-train", store, "--out", tmp_path / "cli", "--epochs", 20, "--json")[-1]
    assert theirs["weights_hash"] == ours["weights_hash"]


def test_the_wheel_holds_the_product_and_no_path_of_its_build(scripts):
    (prefix,) = scripts.parent.glob("lib/python*/site-packages/gnnstream/prefix")
    programs, libraries = list(prefix.glob("bin/*")), list(prefix.glob("lib/*.so*"))
    assert {path.name for path in programs} == {path.name for path in scripts.glob("gnn-*")}
    assert {path.name for path in libraries} - {"libgnn-mpi.so"} == {"libgnnstream.so"}
    for path in programs + libraries:
        assert re.findall(r"PATH\).*\[(.*)\]", output("readelf", "-d", path)) == ["$ORIGIN/../lib"]
