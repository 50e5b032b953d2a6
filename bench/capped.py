#!/usr/bin/env python3
"""Runs a command from a cold page cache, under a memory cap that counts page cache. Needs root and cgroup v1."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def evict(folder: Path) -> None:
    """Pages cached from outside the group would not be charged to it."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def memory_cap(mib: int) -> Iterator[Callable[[], object]]:
    """Yields what a child process calls to come under the cap."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next((path for _, controllers, path in lines if "memory" in controllers.split(",")), None)
    if own is None:
        sys.exit("there is no cgroup v1 memory controller")
    group = Path("/sys/fs/cgroup/memory" + own) / f"capped-{os.getpid()}"
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(mib << 20))
        yield lambda: (group / "cgroup.procs").write_text("0")
    finally:
        group.rmdir()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, required=True)
    parser.add_argument("--evict", type=Path, help="a folder whose files leave the page cache first")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if args.evict:
        evict(args.evict)
    with memory_cap(args.mib) as enter:
        status = subprocess.run(args.command, preexec_fn=enter).returncode
    sys.exit(status if status >= 0 else f"killed by signal {-status}")


if __name__ == "__main__":
    main()
