"""Ingests tables given as text: the edges, and any others by their flag."""

from graphs import as_words, ingest, refusal


def write(folder, edges, tables):
    flags = []
    for name, text in {"edges": edges, **tables}.items():
        (folder / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        flags += [f"--{name.replace('_', '-')}", folder / f"{name}.csv"]
    return flags[1], flags[2:]


def read(folder, edges, *flags, **tables):
    source, files = write(folder, edges, tables)
    report, arrays = ingest(source, folder / "store", *files, *flags)
    return report | as_words(arrays)


def refused(folder, edges, *flags, status=1, **tables):
    source, files = write(folder, edges, tables)
    return refusal(source, *files, *flags, "--force", status=status)
