"""What to do next."""

import shlex
from collections.abc import Iterator
from itertools import islice

from graft.report.words import count
from graft.stats.headline import by_kind
from graft.stats.summary import Summary

_TINY, _SMALL = 10, 50  # stratum problems


def next_steps(summary: Summary, folder: str) -> list[tuple[str, str]]:
    """The two that matter most, each as a sentence and its command."""
    return list(islice(_steps(summary, shlex.quote(folder)), 2))


def _steps(summary: Summary, run: str) -> Iterator[tuple[str, str]]:
    more, stratum, recovered = f"graft run --out {run}", summary.stratum, summary.verdicts["recovered"]
    if summary.imported and stratum and not any(by_kind(summary.recovery).values()):
        yield "Give the missed problems further tries:", more + " --model MODEL" * (not summary.model)
    elif summary.rationed or (summary.verdicts["incomplete"] > summary.skipped and not summary.imported):
        yield "Finish the run:", more
    if stratum < _SMALL and not summary.imported:
        enough = max(round(1.2 * _SMALL * (summary.problems + 2) / (stratum + 1), -1), summary.problems + 10)
        if stratum < _TINY and summary.problems < _SMALL:
            yield "A run this small only shows that things work. See a real, finished one:", "graft demo"
        yield "Run enough problems to measure something:", f"{more} --limit {enough:.0f}"
    if recovered:
        yield (
            f"Export the {count(recovered, 'recovered problem')}:",
            f"graft export {run} --what recovered --to recovered.jsonl",
        )
    if summary.data == "builtin":
        yield "Try your own model and problems:", "graft run --model MODEL --data FILE"
    if not summary.fragility and summary.solved:
        yield "See whether rewording breaks the solved problems:", f"{more} --twins builtin"
    yield "List each problem's success rate, and why it fails:", f"graft export {run} --what problems --to problems.csv"
