"""How the sets that the arms solve overlap, in words."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from graft.analyses.base import Summary, lacking
from graft.analyses.overlap.numbers import OverlapResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.report.section import Section
from graft.report.words import count, verb


def overlap_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.overlap import figures

    results = summary.of(RecoveryResults)
    title, sets = "Do the grafts solve the same problems?", summary.of(OverlapResults).fix_sets
    if not sets and summary.k > 1 and results.recovery.grafts and results.recovery.chains == 1:
        yield Section.missing("jaccard", title, "No graft is live, so there are no sets to compare.")
        return
    if not sets or not sets.intersections:
        nothing = "Neither greedy nor any graft solved a stratum problem, so there are no sets to compare."
        yield Section.missing("jaccard", title, nothing if sets else lacking(summary, "--grafts zero,gaussian,avg"))
        return
    pairs = [(sets.jaccard[i][j], sets.independent[i][j]) for i, j in combinations(range(len(sets.arms)), 2)]
    known = [(seen, luck) for seen, luck in pairs if seen is not None and luck is not None]
    observed, chance = (sum(values) / len(known) for values in zip(*known, strict=True))
    reading = (
        f"The sets that two arms get right overlap by {observed:.2f} on average; independent sets would by {chance:.2f}"
    )
    reading += "." if sets.resample is None else f", and two further samples do by {sets.resample:.2f}."
    yield Section("jaccard", title, reading, partial(figures.jaccard, sets), ["A dash marks two empty sets."])
    groups = sets.intersections
    alone = sum(sets.alone)
    right = count(sum(group.problems for group in groups), "stratum problem")
    reading = f"These arms get {right} right, and {alone:,} of those {verb(alone, 'rests', 'rest')} on one arm."
    if len(groups) > figures.MOST_INTERSECTIONS:
        reading += f" The {figures.MOST_INTERSECTIONS} largest of {len(groups)} combinations are drawn."
    rows = [[arm, f"{n:,}", f"{alone:,}"] for arm, n, alone in zip(sets.arms, sets.sizes, sets.alone, strict=True)]
    drawing = partial(figures.upset, sets)
    yield Section(
        "upset", "Which arms solve what", reading, drawing, rows=[["Arm", "Solves", "No other of these does"], *rows]
    )
