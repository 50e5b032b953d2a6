"""What all loaders share: PyG's common arguments, and the life of a gnn_loader and of its epochs."""

import importlib.util
import operator
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from ctypes import byref, c_void_p
from typing import Any, NoReturn, TypeVar

from ._batches import NumpyForm, PygForm, Schema
from ._errors import UsageError
from ._fields import Array, Column, Field, Minibatch
from ._invoke import Event, PathLike, invoke
from ._native import Failure, library

WAIT_SECONDS = 0.1  # Python handles Ctrl-C between waits.
PASSED_ON = ("shuffle", "drop_last", "seed", "memory", "threads", "io", "sampling")
# These tune PyG's worker processes and its copy of the graph, and change no batch.
IGNORED = {
    *("num_workers", "persistent_workers", "prefetch_factor", "multiprocessing_context", "worker_init_fn", "timeout"),
    *("in_order", "filter_per_worker", "is_sorted", "pin_memory", "pin_memory_device"),
}
NO_TIMES = "TemporalLoader samples by time"
NO_SAMPLER = "use shuffle, seed, rank and world_size"
# PyG's default for each, and what to do instead of changing it.
UNSUPPORTED = {
    "replace": (False, "edges are drawn without replacement"),
    "disjoint": (False, "SubgraphLoader gives each input a subgraph of its own"),
    "directed": (True, "use subgraph_type='induced'"),
    "time_attr": (None, NO_TIMES),
    "input_time": (None, NO_TIMES),
    "edge_label_time": (None, NO_TIMES),
    "temporal_strategy": ("uniform", NO_TIMES),
    "transform_sampler_output": (None, "use transform"),
    "collate_fn": (None, "use transform"),
    "neighbor_sampler": (None, "the store has its own"),
    "sampler": (None, NO_SAMPLER),
    "batch_sampler": (None, NO_SAMPLER),
}

Self = TypeVar("Self", bound="Loader")


def shard_of(rank: int | None, world_size: int | None) -> dict[str, object]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized() and world_size != 1:
        rank = distributed.get_rank() if rank is None else rank
        world_size = distributed.get_world_size() if world_size is None else world_size
    if rank is None and world_size not in (None, 1):
        raise UsageError("world_size needs a rank, unless torch.distributed is initialised")
    return {"rank": rank, "world_size": world_size}


def form_of(output: str) -> NumpyForm:
    if output not in ("auto", "pyg", "numpy"):
        raise UsageError(f"output: expected 'auto', 'pyg' or 'numpy', not {output!r}")
    wants_pyg = output == "pyg" or (output == "auto" and importlib.util.find_spec("torch_geometric"))
    return PygForm() if wants_pyg else NumpyForm()


class Handles:
    """A store and its loader. The lock keeps calls apart, as the collector may end an iterator on any thread."""

    def __init__(self) -> None:
        self.store, self.loader = c_void_p(), c_void_p()
        self.lock, self.pid = threading.RLock(), os.getpid()
        self.iterator: object = None  # stands for the one whose epoch is under way

    def check(self) -> None:
        if self.pid != os.getpid():
            raise UsageError("a loader does not survive a fork; make one in each process")
        if not self.loader:
            raise UsageError("the loader is closed")

    def stop(self, iterator: object) -> None:
        if self.pid == os.getpid():
            with self.lock:
                if self.iterator is iterator:
                    library.gnn_loader_stop(self.loader)

    def close(self) -> None:
        if self.pid == os.getpid():
            with self.lock:
                loader, store, self.loader, self.store = self.loader, self.store, c_void_p(), c_void_p()
                library.gnn_loader_close(loader)
                library.gnn_store_close(store)


class Loader:
    """Iterating it is an epoch. Each has its own order and draws, which follow from `seed` and its number."""

    def __init__(self, store: PathLike, batch_size: int, keywords: dict[str, Any]) -> None:
        if not isinstance(store, str | os.PathLike):
            raise UsageError(f"expected a store's path, not a {type(store).__name__}; gnnstream.ingest makes a store")
        self.store, self.batch_size = store, batch_size
        self.transform: Callable[[Any], Any] | None = keywords.pop("transform", None)
        self._form = form_of(keywords.pop("output", "auto"))
        self._options = {name: keywords.pop(name, None) for name in PASSED_ON} | {"batch_size": batch_size}
        self._options |= {name: bool(self._options[name]) for name in ("shuffle", "drop_last")}
        self._options |= shard_of(keywords.pop("rank", None), keywords.pop("world_size", None))
        if (generator := keywords.pop("generator", None)) is not None and self._options["seed"] is None:
            self._options["seed"] = generator.initial_seed() % 2**62
        for name, value in keywords.items():
            if name in UNSUPPORTED:
                default, advice = UNSUPPORTED[name]
                if value is not default and not (isinstance(value, str | int) and value == default):
                    raise UsageError(f"{name} is not supported: {advice}")
            elif name not in IGNORED:
                raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {name!r}")
        self._schema = Schema(invoke(library.gnn_invoke_info, [store], {})["schema"])
        # Ranks often seed PyTorch apart, and must share one order.
        is_free = self._options["seed"] is None and self._options["world_size"] in (None, 1)
        self._epoch: int | None = None if is_free else 0

    def _open(self, options: Mapping[str, object], inputs: list[tuple[Field, Array]]) -> None:
        handles = self._handles = Handles()
        weakref.finalize(self, handles.close)
        fields = (Field * len(inputs))(*(field for field, _ in inputs))

        def open_both(call: Any, failure: Any) -> int:
            with handles.lock:  # After a second Ctrl-C, invoke no longer waits for this.
                status: int = library.gnn_store_open(os.fsencode(self.store), byref(handles.store), failure)
                return status or library.gnn_loader_open(
                    handles.store, call, fields, len(inputs), byref(handles.loader), failure
                )

        try:
            self.summary: Event = invoke(open_both, [], {**self._options, **options})
        except BaseException:
            handles.close()
            raise
        self.dataset = range(self.summary["inputs"])

    def _assemble(self, columns: list[Column]) -> Any:
        raise NotImplementedError

    def _next(self, iterator: object) -> Any:
        handles, minibatch, failure = self._handles, Minibatch(), Failure()
        while True:
            handles.check()
            with handles.lock:
                handles.check()
                if handles.iterator is not iterator:
                    raise UsageError("a newer iterator has ended this one; make a loader for each that runs at once")
                if library.gnn_loader_wait(handles.loader, WAIT_SECONDS):
                    failure.check(library.gnn_loader_next(handles.loader, byref(minibatch.handle), byref(failure)))
                    break
        batch = self._assemble(minibatch.columns())
        return self.transform(batch) if self.transform else batch

    def _take_epoch(self) -> int:
        """Like PyG's, an unseeded loader draws at each epoch, so torch.manual_seed also works once it is made."""
        if self._epoch is None and isinstance(self._form, PygForm):
            return int(self._form.torch.randint(2**62, (), device="cpu"))
        epoch = self._epoch or 0
        self._epoch = epoch + 1
        return epoch

    def __iter__(self) -> Iterator[Any]:
        handles, iterator, failure = self._handles, object(), Failure()
        handles.check()
        try:
            with handles.lock:
                handles.check()
                handles.iterator = iterator
                failure.check(library.gnn_loader_start(handles.loader, self._take_epoch(), byref(failure)))
            for _ in range(len(self)):
                yield self._next(iterator)
        finally:
            handles.stop(iterator)

    def __len__(self) -> int:
        return int(self.summary["batches"])

    def set_epoch(self, epoch: int) -> None:
        """Numbers the next epoch. Later ones count up from it, whatever PyTorch's seed."""
        self._epoch = operator.index(epoch)

    def close(self) -> None:
        """Ends the threads and frees the caches, as dropping the loader does. Its batches stay valid."""
        self._handles.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a loader cannot be pickled or copied; pass the store's path, and make one in each process")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({os.fspath(self.store)!r})"
