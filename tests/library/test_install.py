"""An installed prefix, after it has been moved: its programs, its library, and C programs built against it."""

import re

import pytest
from installing import events, output, source_in
from programs import BUILD, SOURCE


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


def symbols(prefix, which):
    listing = output("nm", "--dynamic", which, "--format=just-symbols", prefix / "lib" / "libgnnstream.so")
    return {name.partition("@")[0] for name in listing.split()}


def test_the_library_exports_its_header_and_nothing_else(prefix):
    declared = re.findall(r"^\w[^(\n]*\b(gnn_\w+)\(", (prefix / "include" / "gnnstream.h").read_text(), re.M)
    assert symbols(prefix, "--defined-only") == set(declared)


def test_the_library_cannot_print_or_exit(prefix):
    forbidden = ["stdout", "stderr", "printf", "__printf_chk", "puts", "putchar", "perror", "exit", "_exit", "signal"]
    assert not symbols(prefix, "--undefined-only") & set(forbidden)


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_header_stands_alone(prefix, language, standard):
    flags = ["-x", language, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    assert output("cc", *flags, prefix / "include" / "gnnstream.h") == ""


def test_the_programs_use_the_library_beside_them_and_need_no_cuda_or_mpi(prefix):
    for name in "ingest", "info", "train", "predict":
        needed = output("ldd", prefix / "bin" / f"gnn-{name}")
        assert f"{prefix}/bin/../lib/libgnnstream.so" in needed
        assert not re.search(r"libcu|libnccl|libmpi", needed)


def test_the_plugins_are_installed_and_the_simulator_is_not(prefix):
    built = {path.name for path in (BUILD / "lib").glob("libgnn-*")}
    assert {path.name for path in prefix.rglob("libgnn-*")} == built
    assert not any("sim" in name for name in built)


def test_the_programs_train(prefix, tmp_path):
    output(prefix / "bin" / "gnn-ingest", source_in(tmp_path), tmp_path / "store", "--undirected")
    train = [prefix / "bin" / "gnn-train", tmp_path / "store", "--out", tmp_path / "run", "--epochs", 20, "--json"]
    assert events(*train)[-1]["test"]["accuracy"] > 0.7


def through_pkg_config(prefix, folder):
    flags = output("pkg-config", "--cflags", "--libs", "gnnstream", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()
    output("cc", SOURCE / "examples" / "embed.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", folder / "embed")


def through_cmake(prefix, folder):
    output("cmake", "-S", SOURCE / "examples", "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", folder)


@pytest.mark.parametrize("build", [through_pkg_config, through_cmake])
def test_the_c_example(prefix, tmp_path, build):
    build(prefix, tmp_path)
    seen = events(tmp_path / "embed", source_in(tmp_path), tmp_path / "store", tmp_path / "run", tmp_path / "out.csv")
    loaded = next(event for event in seen if event["event"] == "loaded")
    assert loaded["batches"] == -(-2708 // 256) and loaded["rows"] > 2708
    assert next(event for event in seen if "weights_hash" in event)["test"]["accuracy"] > 0.7
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + 2708
