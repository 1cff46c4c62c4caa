"""The inside of a grading subprocess: it answers one JSON line with one line, within limits."""

import contextlib
import json
import math
import os
import signal
from collections.abc import Callable
from typing import Any

import psutil

MEMORY = 1 << 30


def answer_requests(seconds: float, start: Callable[[Any], Callable[..., str]]) -> None:
    """`start` gets the parent's greeting, and gives the handler. Ends when the parent does, which closes the pipe."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        handle = start(json.loads(requests.readline() or "null"))
    except ValueError as error:
        print(json.dumps(str(error)), file=replies)
        return
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows and macOS set no such limit
        import resource

        limit = psutil.Process().memory_info().vms + MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    print("ready", file=replies)
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    for line in requests:
        # If the parent dies meanwhile, the alarm ends this process even inside one long multiplication.
        alarm(math.ceil(seconds) + 2)
        reply = handle(*json.loads(line))
        alarm(0)
        print(reply, file=replies)
