"""Holds the folders' #include lines to the table in docs/architecture.md: check_folders.py FILE..."""

import re
import sys
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

PAGE = Path("docs/architecture.md")


def read_table() -> dict[str, set[str]]:
    """Each folder, and those that its row says it uses."""
    rows = re.findall(r"^\| `(\S+/)` \|[^|]*\|([^|]*)\|", PAGE.read_text(), re.M)
    return {folder: set(re.findall(r"`(\S+/)`", uses)) for folder, uses in rows}


def find_faults(files: list[str]) -> Iterator[str]:
    uses = read_table()
    reach: dict[str, set[str]] = {}
    for folder in TopologicalSorter(uses).static_order():  # It raises on a cycle.
        reach[folder] = {folder}.union(*(reach[used] for used in uses[folder]))

    def folder_of(path: str) -> str:
        return max((folder for folder in uses if path.startswith(folder)), key=len, default="")

    met = set()
    for file in files:
        if not (own := folder_of(file)):
            yield f"{file}: its folder has no row in {PAGE}"
            continue
        for number, line in enumerate(Path(file).read_text().splitlines(), 1):
            if include := re.match(r'\s*#\s*include "(.*)"', line):
                used = folder_of(include[1])
                met.add((own, used))
                if used not in reach[own]:
                    yield f"{file}:{number}: {PAGE} does not let {own} use {include[1]}"
    for folder in sorted({own for own, _ in met}):
        for used in sorted(uses[folder]):
            if (folder, used) not in met:
                yield f"{PAGE}: {folder} includes nothing of {used}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(sys.argv[1:])) or None)
