"""The stratum, and what recovers it."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from graft.report import words
from graft.report.commands import grade_command
from graft.report.figures import arms, reach
from graft.report.findings import counted_arms
from graft.report.sections.base import Section, lacking, section
from graft.report.words import KINDS, count, number, percent, points, verb
from graft.stats.headline import by_kind
from graft.stats.health import ChainCounts, Health
from graft.stats.summary import Summary


@section
def _overview(summary: Summary) -> Iterator[Section]:
    verdicts = summary.verdicts
    reading = ", ".join(f"{n:,} {name}" for name, n in verdicts.items() if n or name != "incomplete")
    reading += "."
    if verdicts["recovered"]:
        reading += ' "Only" means that no other kind of retry, nor greedy, solved it.'
    if summary.audit:
        reading += " Outside the audit, only the first right arm gets the credit."
    yield Section("overview", "Where the problems went", reading, partial(reach.overview, summary))


@section
def _recovery(summary: Summary) -> Iterator[Section]:
    recovery = summary.recovery
    curves = {kind: curve for kind, curve in recovery.curves.items() if curve}
    if not curves:
        yield Section("recovery", "Recovery", lacking(summary))
        return
    rates = [f"{KINDS[kind].lower()} {percent(found.rate)}" for kind, found in by_kind(recovery).items() if found]
    reading = f"With {count(recovery.chains, 'chain')} each: {', '.join(rates) or 'not yet known'}."
    notes = ["Bands are 95% intervals. Chance scores each problem's answers against the other problems' golds."]
    if summary.batch_noise:
        reading += " " + words.batch_noise(summary.batch_noise)
    if (spread := recovery.order_range) and spread.choices > 1:
        notes.append(f"Over all {spread.choices} choices of grafts, the headline runs from {words.interval(spread)}.")
    if test := summary.grafts_vs_resample:
        notes.append(
            f"Telling grafts and samples 5 points apart would take a stratum of about {test.stratum_needed:,}."
        )
    for kind in KINDS:
        flag = "--grafts zero,gaussian,avg" if kind == "grafts" else "--controls resample,branch"
        if kind not in curves:
            why = "unavailable through an endpoint" if kind in summary.unavailable else f"not run; {flag} adds that"
            notes.append(f"{KINDS[kind]}: {why}.")
    rows = [["Retry", "Chains", "Last arm", "Recovered", "Rate", "95% interval", "Chance", "Tokens", "Left out"]]
    for kind, curve in curves.items():
        for p in curve:
            rates = [f"{p.hits:,} of {p.n:,}", percent(p.rate), words.interval(p), percent(p.chance)]
            rows.append([KINDS[kind], str(p.chains), p.arm, *rates, number(p.tokens), str(p.incomplete)])
    yield Section("recovery", "Recovery", reading, partial(reach.recovery, curves), notes, rows)


@section
def _recounts(summary: Summary) -> Iterator[Section]:
    if not summary.stated_answers or not summary.recovery.grafts:
        return
    ways = {
        "Live arms": summary.live_arms,
        "As the paper does": summary.paper_count,
        "The headline, with stated answers alone": summary.stated_answers,
    }
    rows = [["Counted", "Chains", *KINDS.values(), "Grafts against samples", "Against branching"]]
    for name, way in ways.items():
        if way:
            ps = (words.p_value(test.p if test else None) for test in (way.grafts_vs_resample, way.grafts_vs_branch))
            rows.append([name, str(way.chains), *map(words.cell, (way.grafts, way.resample, way.branch)), *ps])
    reading = [
        *counted_arms(summary),
        "A difference is claimed only if it also holds with boxed or stated answers alone.",
    ]
    note = "A live graft mostly gives a new chain. The paper counts the first grafts in their order, live or not."
    yield Section("recounts", "Counted in other ways", " ".join(reading), notes=[note], rows=rows)


@section
def _pass_at_k(summary: Summary) -> Iterator[Section]:
    if not (found := summary.pass_at_k):
        yield Section("pass_at_k", "pass@k", lacking(summary))
        return
    first, last = found.measured[0], found.measured[-1]
    reading = f"One sample solves {percent(first.value)}"
    reading += f", and {last.k} solve {percent(last.value)}" if last is not first else ""
    if beyond := found.extrapolated:
        reading += f"; a fit extrapolates to {percent(beyond[-1].value)} at {beyond[-1].k}"
    note = "Greedy against one sample needs greedy on every problem; --scope all adds it."
    if gap := summary.greedy_vs_sample:
        note = f"Greedy solves {percent(gap.greedy)}: {points(gap.difference)} against one sample."
    rows = [[str(p.k), percent(p.value), words.interval(p)] for p in found.measured]
    rows += [[str(p.k), percent(p.value), "extrapolated"] for p in beyond]
    if (tries := summary.first_success) and (final := tries.wrong_stated_as_final):
        median = tries.median or f"more than {len(tries.solved_by_try)}"
        note += (
            f" The median problem's first success takes {median} {'try' if median == 1 else 'tries'}; "
            f"{percent(final.rate)} of wrong samples state a final answer."
        )
    drawing = partial(reach.pass_at_k, found, gap)
    yield Section("pass_at_k", "pass@k", reading + ".", drawing, [note], [["k", "pass@k", "95% interval"], *rows])


@section
def _fix_sets(summary: Summary) -> Iterator[Section]:
    title, sets = "Do the grafts solve the same problems?", summary.fix_sets
    if not sets and summary.k > 1 and summary.recovery.grafts and summary.recovery.chains == 1:
        yield Section("jaccard", title, "No graft is live, so there are no sets to compare.")
        return
    if not sets or not sets.intersections:
        nothing = "Neither greedy nor any graft solved a stratum problem, so there are no sets to compare."
        yield Section("jaccard", title, nothing if sets else lacking(summary, "--grafts zero,gaussian,avg"))
        return
    pairs = [(sets.jaccard[i][j], sets.independent[i][j]) for i, j in combinations(range(len(sets.arms)), 2)]
    known = [(seen, luck) for seen, luck in pairs if seen is not None and luck is not None]
    observed, chance = (sum(values) / len(known) for values in zip(*known, strict=True))
    reading = f"Two arms' solved sets overlap by {observed:.2f} on average; independent sets would by {chance:.2f}"
    reading += "." if sets.resample is None else f", and two resample seeds do by {sets.resample:.2f}."
    yield Section("jaccard", title, reading, partial(arms.jaccard, sets), ["A dash marks two empty sets."])
    groups = sets.intersections
    alone = sum(sets.alone)
    reading = (
        f"{alone:,} of the {sum(g.problems for g in groups):,} recovered {verb(alone, 'rests', 'rest')} on one arm."
    )
    if len(groups) > arms.MOST_INTERSECTIONS:
        reading += f" The {arms.MOST_INTERSECTIONS} largest of {len(groups)} combinations are drawn."
    rows = [[arm, f"{n:,}", f"{alone:,}"] for arm, n, alone in zip(sets.arms, sets.sizes, sets.alone, strict=True)]
    drawing = partial(arms.upset, sets)
    yield Section(
        "upset", "Which arms solve what", reading, drawing, rows=[["Arm", "Solves", "No other of these does"], *rows]
    )


@section
def _substitution(summary: Summary) -> Iterator[Section]:
    title, found = "A graft in place of one sample", summary.substitution
    if not found:
        yield Section("substitution", title, lacking(summary, "--scope all"))
        return
    reading = f"Swapping a sample for {found[0].arm} changes coverage by {points(found[0].difference)}."
    notes = ["The other grafts need chains outside the stratum; --scope all adds them."] if len(found) == 1 else []
    rows = [[row.arm, percent(row.samples), percent(row.substituted), points(row.difference)] for row in found]
    header = ["Graft", "Samples alone", "With the swap", "Change"]
    yield Section("substitution", title, reading, partial(arms.substitution, found), notes, [header, *rows])


@section
def _label_free(summary: Summary) -> Iterator[Section]:
    title, found = "Finding them without golds", summary.label_free
    if not found or not summary.stratum:
        flag = "--k 2" if summary.k < 2 else f"--audit {summary.stratum}" if summary.audit else "--scope all"
        yield Section("lift", title, lacking(summary, flag))
        return
    tenth = found.budgets[1]
    reading = f"The top tenth by disagreement holds stratum problems at {tenth.stratum_lift:.1f}× the base rate"
    reading += f", and recovered ones at {tenth.lift:.1f}× ({found.targets:,} in all)." if found.targets else "."
    rows = [
        [f"{b.percent}%", percent(b.precision), percent(b.recall), number(b.lift, 2), number(b.stratum_lift, 2)]
        for b in found.budgets[:3]
    ]
    header = ["Top", "Precision", "Recall", "Lift", "Lift for the stratum alone"]
    yield Section("lift", title, reading, partial(arms.lift, found.budgets), rows=[header, *rows])


def _endings(chains: ChainCounts) -> str:
    """Says how the chains ended, and never takes a log's silence for a count of none."""
    facts = []
    if chains.cut_off or not chains.unknown_stop:
        least = "at least " if chains.unknown_stop else ""
        facts.append(f"{least}{number(chains.cut_off)} {verb(chains.cut_off or 0, 'was', 'were')} cut off")
    if chains.loop:
        facts.append(f"{chains.loop:,} ended in a loop")
    facts.append(f"{chains.no_answer:,} gave no answer")
    said = f"Of {count(chains.total, 'chain')}, {words.listed(facts)}."
    if chains.unknown_stop:
        said += f" The source gives no stop reason for {count(chains.unknown_stop, 'chain')}."
    return said


def _health_rows(found: list[Health]) -> list[list[str]]:
    always: dict[str, Sequence[float | None]] = {
        "Chains": [row.chains for row in found],
        "Empty": [row.empty for row in found],
        "Cut off": [row.cut_off for row in found],
        "No answer": [row.no_answer for row in found],
        "As greedy": [row.same_as_greedy for row in found],
        "Recoveries": [row.recoveries for row in found],
        "By fallback": [row.fallback_recoveries for row in found],
        "Mean tokens": [row.mean_tokens for row in found],
    }
    if_any: dict[str, Sequence[float | None]] = {
        "In a loop": [row.loop for row in found],
        "Not applied": [row.not_applied for row in found],
        "Too long": [row.too_long for row in found],
    }
    columns = always | {name: values for name, values in if_any.items() if any(values)}
    cells = ([row.arm, *(number(values[i]) for values in columns.values())] for i, row in enumerate(found))
    return [["Arm", *columns], *cells]


@section
def _health(summary: Summary) -> Iterator[Section]:
    if not (found := summary.arm_health):
        yield Section("health", "Arm health", lacking(summary))
        return
    recoveries, fallbacks = sum(row.recoveries for row in found), sum(row.fallback_recoveries for row in found)
    note = (
        f"{fallbacks:,} of the {count(recoveries, 'right chain')} in the stratum "
        f"{verb(fallbacks, 'rests', 'rest')} on a fallback: an answer read from the last sentence. "
        f"{grade_command('RUN', summary.resume_flags, '--strict')} discounts those."
    )
    notes = [note] if fallbacks else []
    drawing = partial(arms.health, found)
    yield Section("health", "Arm health", _endings(summary.chains), drawing, notes, _health_rows(found))


@section
def _breakdowns(summary: Summary) -> Iterator[Section]:
    for name, groups in summary.breakdowns.items():
        if not (known := sorted((g.stratum_share.rate, i) for i, g in enumerate(groups) if g.stratum_share)):
            continue
        ends = " to ".join(f"{percent(rate)} ({groups[i].group})" for rate, i in (known[0], known[-1]))
        rows = [[name.capitalize(), "Problems", "Stratum", *KINDS.values()]] + [
            [g.group, f"{g.problems:,}", *map(words.cell, (g.stratum_share, *by_kind(g).values()))] for g in groups
        ]
        reading = f"The stratum's share runs from {ends}. Lines are 95% intervals."
        yield Section(f"by_{name}", f"By {name}", reading, partial(reach.by_group, groups), rows=rows)
