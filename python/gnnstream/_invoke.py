"""Runs one long call of the library, with keywords as its options."""

import ctypes
import json
import logging
import os
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ._errors import UsageError
from ._native import Failure, Invocation, Listener, Progress

PathLike: TypeAlias = str | os.PathLike[str]
Event: TypeAlias = dict[str, Any]
OnEvent: TypeAlias = Callable[[Event], object] | None

log = logging.getLogger("gnnstream")


def text_of(value: object) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(text_of, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def words_of(operands: Sequence[PathLike], options: Mapping[str, object]) -> list[bytes]:
    paths = [os.fspath(operand) for operand in operands]
    words = [os.path.join(".", path) if path.startswith("-") and path != "-" else path for path in paths]
    # A trailing underscore lets from_ stand for --from.
    words += [f"--{name.rstrip('_')}={text_of(value)}" for name, value in options.items() if value is not None]
    for word in words:
        if "\0" in word:
            raise UsageError(f"{word!r} has a NUL character")
    return [os.fsencode(word) for word in words]


def invoke(
    function: Callable[[Any, Any], int],
    operands: Sequence[PathLike],
    options: Mapping[str, object],
    on_event: OnEvent = None,
    on_note: Callable[[str], object] = log.warning,
) -> Event:
    """Calls function(gnn_invocation *, gnn_error *), and returns its last event.

    It runs on a thread of its own, as Python handles Ctrl-C only while the main one is free. After any exception
    here, the library is stopped and awaited, so it saves or cleans up as a program would.
    """
    words = words_of(operands, options)
    messages: queue.SimpleQueue[tuple[bool, bytes] | None] = queue.SimpleQueue()
    stopping = threading.Event()
    call = Invocation(
        size=ctypes.sizeof(Invocation),
        arguments=(ctypes.c_char_p * (len(words) + 1))(*words),
        progress=Progress(lambda *_: not stopping.is_set()),
        note=Listener(lambda _, text: messages.put((False, text))),
        event=Listener(lambda _, text: messages.put((True, text))),
    )
    failure, statuses = Failure(), []

    def work() -> None:
        try:
            statuses.append(function(ctypes.byref(call), ctypes.byref(failure)))
        finally:
            messages.put(None)

    worker = threading.Thread(target=work, name="gnnstream", daemon=True)
    last: Event = {}
    worker.start()
    try:
        for is_event, text in iter(messages.get, None):
            if not is_event:
                on_note(text.decode(errors="backslashreplace"))
                continue
            last = json.loads(text)
            if on_event:
                on_event(last)
    finally:
        stopping.set()
        worker.join()
    failure.check(statuses[0])
    return last
