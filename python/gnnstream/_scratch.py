"""The files that carry Python objects to the library, and the user's names for them."""

import itertools
import os
import re
import shutil
import tempfile
from pathlib import Path

from ._invoke import PathLike


def row_at(table: Path, line: int) -> str:
    """Which row of a table starts on this line. A quoted value may span several."""
    row, quotes = -1, 0
    with table.open("rb") as file:
        for text in itertools.islice(file, line - 1):
            quotes += text.count(b'"')
            row += quotes % 2 == 0
    return f"row {row}" if row >= 0 else "the header"


class Scratch:
    """A hidden folder, which is made when the first file is asked for and goes with the `with` block."""

    def __init__(self, within: PathLike) -> None:
        self.within = Path(os.path.abspath(within))
        self.folder: str | None = None
        self.names: dict[str, str] = {}

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        if self.folder:
            try:
                shutil.rmtree(self.folder)
            finally:  # A second Ctrl-C may have cut that short.
                shutil.rmtree(self.folder, ignore_errors=True)

    def path(self, name: str, suffix: str) -> Path:
        """A new path, which messages will call `name`."""
        if not self.folder:
            parent = next(folder for folder in (self.within, *self.within.parents) if folder.is_dir())
            self.folder = tempfile.mkdtemp(prefix=".gnnstream-", dir=parent)
        path = Path(self.folder, f"{len(self.names)}{suffix}")
        self.names[str(path)] = name
        return path

    def reword(self, message: str) -> str:
        """Puts arguments in place of paths, and rows in place of lines."""
        for path, name in self.names.items():
            if path not in message:
                continue
            if path.endswith(".csv"):
                message = self.count_rows(message, path)
            message = re.sub(re.escape(path) + r"(: line \d+)?", name.replace("\\", r"\\"), message)
        return message

    def count_rows(self, message: str, path: str) -> str:
        # What follows a path is about that file, up to the next one.
        before, _, rest = message.partition(path)
        about, next_path, after = rest.partition(str(self.folder))
        about = re.sub(r"(?<!')\bline (\d+)", lambda found: row_at(Path(path), int(found[1])), about)
        return before + path + about + next_path + after
