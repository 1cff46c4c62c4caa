"""Runs a function in a process of its own, so that its memory, its crash and its hang are its own too."""

import multiprocessing
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

_EXIT_SECONDS = 2


class TurnError(Exception):
    """The function raised, its process died, or its time ran out."""


def isolated(fn: Callable[..., Any], *arguments: Any, seconds: float | None = None) -> Any:
    """Return `fn(*arguments)`. Its process, and any that it started, are gone afterwards."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(sender, fn, arguments))
    process.start()
    try:
        sender.close()
        if not receiver.poll(seconds):
            raise TurnError(f"It ran out of its {seconds:.0f} seconds.")
        error, result = receiver.recv()
        process.join(_EXIT_SECONDS)
    except EOFError:
        process.join(_EXIT_SECONDS)
        raise TurnError(f"Its process died with status {process.exitcode}.") from None
    finally:
        if process.is_alive():
            _kill_with_children(process.pid)
        process.join()
    if error:
        raise TurnError(error)
    return result


def _serve(sender: Connection, fn: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    try:
        sender.send((None, fn(*arguments)))
    except Exception as error:
        traceback.print_exc()
        sender.send((f"{type(error).__name__}: {error}", None))


def _kill_with_children(pid: int | None) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
