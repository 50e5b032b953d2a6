"""What the comparisons share: our programs, the peers' environments with their tuning, and the graphs.

As a script, it prints the path of the interpreter that has PyG, which it installs if need be.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
PACKAGES = {
    "pyg": "python=3.11 pytorch=2.7.1=cpu_mkl* mkl=2024.2.2 pytorch_geometric=2.7.0 pyg-lib=0.4.0"
    " pytorch_sparse=0.6.18 pytorch_scatter=2.1.2=cpu* numpy=2.4.6 scikit-learn=1.9.1"
    " pandas=3.0.6 pyarrow=23.0.0 safetensors=0.8.0 pytest=9.1.1",
    "dgl": "python=3.11 pytorch=2.3.1=cpu_mkl* mkl=2023.2.0 dgl=2.3.0=py311* torchdata=0.7.1 numpy=1.26.4"
    " pandas=3.0.6 pydantic=2.14.1 pyyaml=6.0.3",
}
# MKL keeps its best kernels for Intel's CPUs unless this function of its own is overridden.
MKL_ON_ANY_CPU = "int mkl_serv_intel_cpu_true(void) { return 1; }"
# Freed tensors are kept, and not faulted in again for each batch.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}

Report = dict[str, Any]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    build = BENCH.parent / "build"
    parser.add_argument("--bin", type=Path, default=build / "bin", help="where our programs are")
    parser.add_argument("--work", type=Path, default=build / "compare", help="for graphs, stores and runs")
    parser.add_argument("--envs", type=Path, default=build / "peers", help="holds pyg/ and dgl/, made if missing")
    return parser


def json_lines(
    command: list[str], env: dict[str, str] | None = None, in_child: Callable[[], object] | None = None
) -> list[Report]:
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, preexec_fn=in_child)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed with status {result.returncode}:\n{result.stderr}")
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


class Harness:
    def __init__(self, args: argparse.Namespace) -> None:
        self.bin: Path = args.bin.resolve()
        self.work: Path = args.work.resolve()
        self.envs: Path = args.envs.resolve()
        self.work.mkdir(parents=True, exist_ok=True)

    def our_command(self, program: str, *args: object) -> list[str]:
        return [str(self.bin / program), *map(str, args), "--json"]

    def ours(self, program: str, *args: object) -> Report:
        return json_lines(self.our_command(program, *args))[-1]

    def python(self, peer: str) -> Path:
        """The peer's interpreter, installed from conda-forge on first use."""
        python = self.envs / peer / "bin" / "python"
        if not python.exists():
            conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            if not conda:
                sys.exit(f"{python} is missing, and there is no micromamba, mamba or conda to install it with")
            create = [conda, "create", "-y", "-p", str(self.envs / peer), "-c", "conda-forge", "--override-channels"]
            subprocess.run(create + PACKAGES[peer].split(), check=True, stdout=sys.stderr)
        return python

    def peer_command(self, peer: str, script: str, *args: object) -> list[str]:
        return [str(self.python(peer)), "-B", str(BENCH / "peers" / script), *map(str, args)]

    def peer_env(self) -> dict[str, str]:
        preload = self.work / "mkl_on_any_cpu.so"
        if not preload.exists():
            compile_it = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", str(preload)]
            subprocess.run(compile_it, input=MKL_ON_ANY_CPU, text=True, check=True)
        return {"LD_PRELOAD": str(preload), "DGLBACKEND": "pytorch"}

    def peer(self, peer: str, script: str, *args: object) -> Report:
        return json_lines(self.peer_command(peer, script, *args), self.peer_env() | KEEP_FREED_MEMORY)[-1]

    def graph(self, preset: str) -> Path:
        """The .npy files that we and the peers both start from."""
        folder = self.work / preset
        if not folder.exists():
            draft = folder.with_suffix(".partial")
            json_lines(self.peer_command("pyg", "make_graph.py", preset, draft))
            draft.rename(folder)
        return folder

    def prepare(self, peer: str, graph: Path) -> None:
        if not (graph / f"{peer}_prepare.json").exists():
            json_lines(self.peer_command(peer, f"{peer}_sage.py", graph, "--prepare"), self.peer_env())


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), "unknown CPU")
    return f"{len(os.sched_getaffinity(0))} CPUs, {model}, load {os.getloadavg()[0]:.2f}"


if __name__ == "__main__":
    print(Harness(make_parser(__doc__).parse_args()).python("pyg"))
