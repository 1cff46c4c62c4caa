"""A history, in words."""

from collections.abc import Iterator, Sequence
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.history.numbers import HistoryResults, Training
from graft.analyses.history.visits import ProblemVisit
from graft.report.section import Rows, Section
from graft.report.words import count, interval, percent, rate, verb

_MOST_ROWS = 20
_BAR = 16  # characters


def _were(n: int) -> str:
    return f"{f'{n:,}' if n else 'none'} {verb(n or 1, 'was', 'were')}"


def verdict(summary: Summary) -> str | None:
    """Gives the whole finding in a line, if the run is a history."""
    found = summary.of(HistoryResults).history
    return _headline(found) if found else None


def _headline(found: Training) -> str:
    zeros, later = found.zero_at_first, found.solved_later
    if not zeros:
        return "No problem was zero at its first visit."
    if not later:
        return f"{count(zeros, 'problem')} {verb(zeros, 'was', 'were')} zero at first, and none was visited again."
    again = f" and {verb(later.n, 'was', 'were')} visited again" if later.n < zeros else ""
    which = f"{count(later.n, 'problem')} that {verb(later.n, 'was', 'were')} zero at first{again}"
    return f"Of {which}, {_were(later.hits)} solved later."


def _next_visit(found: Training) -> str:
    if not (solved := found.solved_at_next_visit):
        return "A later step that visits such problems again will show what becomes of them."
    seen = f"At the very next visit {_were(solved.hits)} solved"
    if not (frozen := found.frozen):
        return f"{seen}. First visits of one sample cannot tell how many a frozen model would solve."
    if solved.hits > frozen.high:
        judgement = "That is more than luck explains."
    elif solved.hits < frozen.low:
        judgement = "That is fewer than an unchanged model explains."
    else:
        judgement = "These data cannot tell that from luck."
    return (
        f"{seen}, where a frozen model would solve about {frozen.expected:,.0f} "
        f"(95% range {frozen.low:,} to {frozen.high:,}). {judgement}"
    )


def _changes(found: Training) -> str:
    if not found.tested:
        return "No problem has the six visits that a test of forgetting needs."
    improved = f"{found.improved:,}" if found.improved else "none"
    return (
        f"Of {count(found.tested, 'problem')} with six visits or more, {improved} improved "
        f"and {_were(found.forgotten)} forgotten."
    )


def findings(summary: Summary) -> Iterator[str]:
    if not (found := summary.of(HistoryResults).history):
        return
    share = f" ({rate(found.solved_later)})" if found.solved_later else ""
    yield f"{_headline(found).removesuffix('.')}{share}."
    yield from brief(summary)


def brief(summary: Summary) -> Iterator[str]:
    if not (found := summary.of(HistoryResults).history):
        return
    if found.zero_at_first:
        yield _next_visit(found)
    if len(found.by_visit) > 2 and found.solved_later:
        yield "A first visit cannot foretell luck beyond the next, so no later success is credited to training."
    yield _changes(found)
    yield (
        f"The history has {count(found.visits, 'visit')} at {count(found.steps, 'step')}. "
        "The stratum, the verdicts and the causes are of each problem's last visit."
    )


def terminal(summary: Summary) -> Iterator[str]:
    if found := summary.of(HistoryResults).history:
        if found.zero_at_first:
            yield _next_visit(found)
        yield _changes(found)


def headline_rows(summary: Summary) -> Rows:
    found = summary.of(HistoryResults).history
    if not found or not found.solved_later:
        return []
    rows = [["Zero at first, and solved", "Problems", "Share", "95% interval"]]
    shares = {
        "at the next visit": found.solved_at_next_visit,
        "at any later visit": found.solved_later,
        "at the last visit": found.solved_at_last_visit,
    }
    for when, share in shares.items():
        if share:
            rows.append([when, f"{share.hits:,} of {share.n:,}", percent(share.rate), interval(share)])
    return rows


def omissions(summary: Summary) -> Iterator[str]:
    found = summary.of(HistoryResults).history
    if found and found.solved_later and (once := found.zero_at_first - found.solved_later.n):
        yield f"Left out of the early zeros: {count(once, 'problem')} with no later visit."


def early_zeros_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.history import figures

    if not (found := summary.of(HistoryResults).history) or not (last := found.solved_at_last_visit):
        return
    reading = f"Of these {count(last.n, 'early zero')}, {_were(last.hits)} solved at the last visit."
    drawing = partial(figures.early_zeros, found)
    yield Section("early_zeros", "What became of the early zeros", reading, drawing, rows=headline_rows(summary))


def training_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.history import figures

    if not (found := summary.of(HistoryResults).history) or len(found.by_visit) < 2:
        return
    notes = [
        "A problem is forgotten if its last three visits are worse than some earlier three, and improved if they are "
        "better, each at a false discovery rate of 5%. It can be both.",
        "The early zeros were chosen for a bad first visit, so they rise at the second even if nothing is learned.",
        "Late visits rest on the problems that have them. The lines stop where under a tenth do.",
    ]
    rows = [["Visit", "Problems", "Early zeros", "Solved so far", "Their accuracy", "The others' accuracy"]]
    stride = -(-len(found.by_visit) // _MOST_ROWS)
    for point in found.by_visit:
        if point.visit <= 2 or point.visit % stride == 0 or point is found.by_visit[-1]:
            counts = (point.visit, point.problems, point.zeros, point.zeros_solved)
            rows.append([*(f"{n:,}" for n in counts), percent(point.zeros_accuracy), percent(point.others_accuracy)])
    yield Section("training", "Across training", _changes(found), partial(figures.accuracy, found), notes, rows)


def visit_rows(visits: Sequence[ProblemVisit]) -> Rows:
    """Gives one problem's history as a table, with a bar for each visit."""
    rows = [["Step", "Right samples", ""]]
    for visit in visits:
        filled = -(-_BAR * visit.right_samples // max(visit.samples, 1))
        bar = ("#" * filled).ljust(_BAR, ".") if visit.samples else ""
        rows.append([str(visit.step), f"{visit.right_samples:,} of {visit.samples:,}", bar])
    return rows
