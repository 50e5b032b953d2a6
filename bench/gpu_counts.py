"""Counts what a training step asks of each GPU, by cache size and number of GPUs, and prints a Markdown table.

The counts follow from the batches and the plan, not from the hardware, so the simulator serves as well as GPUs do.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

COLUMNS = {
    "Launches": "launches",
    "Waits": "waits",
    "Sampling launches": "sampling_launches",
    "Sampling waits": "sampling_waits",
    "MB to GPU": "upload_bytes",
    "MB from GPU": "download_bytes",
    "MB from peers": "peer_bytes",
    "MB in NCCL": "collective_bytes",
}


def train(args: argparse.Namespace, flags: list[str], n_gpus: int, cache: str) -> Any:
    devices = ",".join(f"cuda:{i}" for i in range(n_gpus))
    with tempfile.TemporaryDirectory() as run:
        command = [args.bin / "gnn-train", args.store, "--out", run, "--devices", devices, "--gpu-cache", cache]
        command += ["--max-steps", str(args.steps), "--no-eval", "--json", *flags]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to gnn-train.")
    parser.add_argument("store")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--gpus", default="1,2,4")
    parser.add_argument("--caches", default="0,10%,25%")
    parser.add_argument("--steps", type=int, default=4)
    args, flags = parser.parse_known_args()
    header = ["GPUs", "Cache each", "Sampler", "GPU hits", *COLUMNS]
    print_row(header)
    print_row(["---"] * len(header))
    for n_gpus in args.gpus.split(","):
        for cache in args.caches.split(","):
            last = train(args, flags, int(n_gpus), cache)
            step = last["gpu_step"]
            counts = [f"{step[k] / 1e6:.1f}" if k.endswith("bytes") else f"{step[k]:g}" for k in COLUMNS.values()]
            print_row([n_gpus, cache, last["sampler"], f"{last['hit_rate']['gpu']:.0%}", *counts])


if __name__ == "__main__":
    main()
