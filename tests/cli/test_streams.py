"""A standard stream that is full, closed or narrow gives no traceback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

_PROGRAM = """
import sys
from rich.console import Console
from graft.cli.streams import guarded_streams
with guarded_streams():
    print("a notice", file=sys.stderr)
    for _ in range(int(sys.argv[1])):
        print("é ≤ 中")
    Console().print("√2")
"""
needs_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


def shell(redirection, *args, **environment):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, *args]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


@pytest.mark.parametrize(
    ("redirection", "cause"), [pytest.param(">/dev/full", b"No space left", marks=needs_full), (">&-", b"it is closed")]
)
@pytest.mark.parametrize("args", [("-m", "graft", "--help"), ("-c", _PROGRAM, "1"), ("-c", _PROGRAM, "9999")])
def test_output_that_cannot_be_written_is_one_error(redirection, cause, args):
    done = shell(redirection, *args, PYTHONIOENCODING="ascii")
    (line,) = done.stderr.replace(b"a notice\n", b"").splitlines()
    assert done.returncode == 2 and line.startswith(b"Error: Cannot write to standard output") and cause in line


def test_a_reader_that_leaves_ends_it_quietly():
    done = shell("| head -1", "-c", _PROGRAM, "99999")
    assert (done.stdout.count(b"\n"), done.stderr) == (1, b"a notice\n")


@pytest.mark.parametrize("redirection", [pytest.param("2>/dev/full", marks=needs_full), "2>&- <&-"])
def test_a_lost_notice_stops_nothing_and_a_narrow_terminal_gets_escapes(redirection):
    done = shell(redirection, "-c", _PROGRAM, "1", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stdout) == (0, b"\xe9 \\u2264 \\u4e2d\n\\u221a2\n")
