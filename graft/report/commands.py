"""The commands that a report offers. Each has the flags without which it would be refused."""

import shlex
from collections.abc import Sequence

SEQUENTIAL = "--sequential"  # a run without it draws the samples that it spared


def resume_command(folder: str, resume_flags: Sequence[str], *more: str) -> str:
    return shlex.join(["graft", "run", "--out", folder, *resume_flags, *more])


def probe_command(folder: str, resume_flags: Sequence[str]) -> str:
    """Probing draws no sample, so it leaves out the flags that say how those are drawn."""
    flags = [flag for flag in resume_flags if flag != SEQUENTIAL]
    if "--sample-endpoint" in flags:
        at = flags.index("--sample-endpoint")
        del flags[at : at + 2]
    return shlex.join(["graft", "probe", folder, *flags])


def grade_command(folder: str, resume_flags: Sequence[str], *more: str) -> str:
    """Grading loads no model, so of those flags it takes the checker alone."""
    at = resume_flags.index("--checker") if "--checker" in resume_flags else len(resume_flags)
    return shlex.join(["graft", "grade", folder, *resume_flags[at : at + 2], *more])
