"""A grading subprocess, from both ends: it answers one JSON line with one line, and is killed if that is overdue."""

import importlib
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from graft.grading.sandbox.environment import without_secrets

# A plain interpreter, not multiprocessing, which would import the user's script again.
_PROGRAM = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {__name__} as m; m.serve(*sys.argv[2:])"
MEMORY = 1 << 30


class Child:
    """Serves `module`. One thread talks to it; any may kill it."""

    def __init__(self, module: str, seconds: float) -> None:
        paths = json.dumps([str(path) for path in sys.path])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, paths, module, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=without_secrets(),
            bufsize=0,  # a buffer's lock could be held across a fork
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
        self._unread = b""
        self._deadline = math.inf
        self._ended = threading.Event()
        threading.Thread(target=self._watch, args=(min(seconds, 1),), name="graft-grader-clock", daemon=True).start()

    def exchange(self, requests: Sequence[str], seconds: float) -> Iterator[str]:
        """Replies in order, each within `seconds`. They end early with "timeout" if it was killed, or "" if it died."""
        assert self.process.stdin
        data = "".join(request + "\n" for request in requests).encode()
        for _ in requests:
            deadline = self._deadline = time.monotonic() + seconds
            reply = ""
            with suppress(OSError):
                while data:
                    data = data[self.process.stdin.write(data) :]
                reply = self._line()
            self._deadline = math.inf
            if not reply:
                yield "timeout" if time.monotonic() >= deadline else ""
                return
            yield reply

    def kill(self) -> None:
        self._ended.set()
        self.process.kill()
        self.process.wait()

    def release(self) -> None:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.close()
        self.process.stdout.close()

    def _line(self) -> str:
        assert self.process.stdout
        # Not readline, which on a raw pipe gives up the interpreter's lock for every byte.
        while b"\n" not in self._unread:
            if not (chunk := self.process.stdout.read(1 << 16)):
                return ""
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace").strip()

    def _watch(self, interval: float) -> None:
        while not self._ended.wait(min(self._deadline - time.monotonic(), interval)):
            if time.monotonic() >= self._deadline:
                self.kill()


def serve(module: str, seconds: str) -> None:
    """`module.start` gets the greeting, and gives the handler. Ends when the parent does, which closes the pipe."""
    start = importlib.import_module(module).start
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        handle = start(json.loads(requests.readline() or "null"))
    except ValueError as error:
        print(json.dumps(str(error)), file=replies)
        return
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS set no such limit
        import resource

        limit = psutil.Process().memory_info().vms + MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    print("ready", file=replies)
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    for line in requests:
        # If the parent dies meanwhile, the alarm ends this process even inside one long multiplication.
        alarm(math.ceil(float(seconds)) + 2)
        reply = handle(*json.loads(line))
        alarm(0)
        print(reply, file=replies)
