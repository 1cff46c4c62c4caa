"""What to do next."""

import shlex
from collections.abc import Iterator
from itertools import islice

from graft.analyses.base import Summary
from graft.analyses.fragility.numbers import FragilityResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.source.numbers import SourceResults
from graft.report.commands import resume_command
from graft.report.words import count

_TINY, _SMALL = 10, 50  # stratum problems


def next_steps(summary: Summary, folder: str) -> list[tuple[str, str]]:
    """The two that matter most, each as a sentence and its command."""
    return list(islice(_steps(summary, folder), 2))


def _steps(summary: Summary, folder: str) -> Iterator[tuple[str, str]]:
    results = summary.of(SourceResults)

    def more(*flags: str) -> str:
        return resume_command(folder, summary.resume_flags, *flags)

    run, stratum, recovered = shlex.quote(folder), summary.stratum, summary.verdicts["recovered"]
    list_problems = "List each problem's verdict and cause:", f"graft export {run} --what problems --to problems.csv"
    if results.disputed and results.disputed.most:
        yield "Compare each answer with its gold:", f"graft export {run} --what chains --to chains.csv"
    if summary.is_history:
        keep = f'graft export {run} --what keep --where "0 < recent_accuracy < 1" --to next.jsonl'
        yield "Keep the problems that are still being learned:", keep
        yield "List what became of each problem:", f"graft export {run} --what problems --to problems.csv"
        return
    if summary.greedy:
        yield "Draw samples, to find the stratum:", more()
    elif summary.imported and stratum and not summary.of(RecoveryResults).recovery.has_run:
        yield list_problems
        yield "Give the missed problems further tries:", more()
    elif summary.is_unfinished:
        yield "Finish the run:", more()
    if stratum < _SMALL and not summary.imported and not summary.is_unfinished:
        enough = max(round(1.2 * _SMALL * (summary.problems + 2) / (stratum + 1), -1), summary.problems + 10)
        if stratum < _TINY and summary.problems < _SMALL:
            yield "A run this small only shows that things work. See a real, finished one:", "graft demo"
        yield "Run enough problems to measure something:", more("--limit", f"{enough:.0f}")
    if recovered:
        yield (
            f"Export the {count(recovered, 'recovered problem')}:",
            f"graft export {run} --what recovered --to recovered.jsonl",
        )
    if summary.data == "builtin":
        yield "Try your own model and problems:", "graft run --model MODEL --data FILE"
    if not summary.of(FragilityResults).fragility and summary.solved:
        yield "See whether rewording breaks the solved problems:", more("--twins", "builtin")
    yield list_problems
