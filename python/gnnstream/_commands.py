"""The programs as functions. A keyword is a flag, so batch_size=512 is --batch-size 512, and None is its default."""

from ._invoke import Event, OnEvent, PathLike, invoke
from ._native import library


def ingest(source: PathLike, store: PathLike, **options: object) -> Event:
    """Builds a store, as gnn-ingest does, and returns its summary."""
    return invoke(library.gnn_invoke_ingest, [source, store], options)


def info(store: PathLike, **options: object) -> Event:
    """What a store holds, as gnn-info shows it."""
    return invoke(library.gnn_invoke_info, [store], options)


def train(store: PathLike, out: PathLike, *, on_event: OnEvent = None, **options: object) -> Event:
    """Trains into the run folder `out`, as gnn-train does, and returns the summary.

    `on_event` gets each object that --json would print. If it raises, or on Ctrl-C, a checkpoint is saved first.
    """
    return invoke(library.gnn_invoke_train, [store], {"out": out, **options}, on_event)


def predict(run: PathLike, out: PathLike, *, on_event: OnEvent = None, **options: object) -> Event:
    """Writes a run's predictions to a .csv or .npy file, as gnn-predict does, and returns the summary."""
    return invoke(library.gnn_invoke_predict, [run], {"out": out, **options}, on_event)
