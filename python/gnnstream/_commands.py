"""The programs as functions. A keyword is a flag, so batch_size=512 is --batch-size 512, and None is its default."""

from pathlib import Path

from ._inputs import Inputs
from ._invoke import Event, OnEvent, PathLike, invoke
from ._native import library


def info(store: PathLike, **options: object) -> Event:
    """What a store holds, as gnn-info shows it."""
    return invoke(library.gnn_invoke_info, [store], options)


def train(store: PathLike, out: PathLike, *, on_event: OnEvent = None, **options: object) -> Event:
    """Trains into the run folder `out`, as gnn-train does, and returns the summary.

    `on_event` gets each object that --json would print. If it raises, or on Ctrl-C, a checkpoint is saved first.
    """
    return invoke(library.gnn_invoke_train, [store], {"out": out, **options}, on_event)


def predict(run: PathLike, out: PathLike, *, on_event: OnEvent = None, **options: object) -> Event:
    """Writes a run's predictions to a .csv or .npy file, as gnn-predict does, and returns the summary.

    `nodes`, `pairs` and `rows` may be paths, Parquet included, arrays, tensors or frames.
    """
    with Inputs(str(options.get("scratch") or Path(out).absolute().parent), {"out": out, **options}) as inputs:
        inputs.stage_options("nodes", "pairs", "rows")
        if inputs.tables.keys() & {"nodes", "pairs"}:
            inputs.options["header"] = "yes"
        return inputs.invoke(library.gnn_invoke_predict, [run], on_event)
