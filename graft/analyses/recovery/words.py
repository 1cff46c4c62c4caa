"""What each kind of retry gets right, in words.

"Recovered" is the verdict, which any try can earn. One kind of retry is said to get a problem right.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.controls.numbers import ControlResults
from graft.analyses.noise.numbers import NoiseResults
from graft.analyses.noise.words import batch_noise
from graft.analyses.overview.words import that_all_missed
from graft.analyses.recovery.curves import Best
from graft.analyses.recovery.numbers import Recovery, RecoveryResults, ResampleContrast
from graft.analyses.recovery.recounts import Recount
from graft.analyses.steering.numbers import is_steering_run
from graft.analyses.tries import Paired, holds
from graft.arms.design import GRAFTS, RESAMPLE
from graft.arms.registry import kind_of
from graft.report.section import Rows, Section
from graft.report.words import (
    bare,
    cell,
    count,
    interval,
    kind_name,
    listed,
    number,
    p_value,
    percent,
    rate,
    spot,
    verb,
)
from graft.stats.proportions import ALPHA

_SMALL_STRATUM = 50
_TITLE = "Do grafts beat luck?"


def verdict(summary: Summary) -> str:
    """Says whether grafts beat luck, and then what each got right."""
    results = summary.of(RecoveryResults)
    recovery, test = results.recovery, results.grafts_vs_resample
    shares = {kind_name(kind).lower(): share for kind, share in recovery.by_kind.items() if share}
    if test:
        shares = dict(list(shares.items())[:2])
    sizes = {share.n for share in shares.values()}
    if sizes == {summary.stratum}:
        hits = [f"{share.hits:,}" for share in shares.values()]
    else:  # an audit, or a run with chains to come
        hits = [f"{share.hits:,} of {share.n:,}" for share in shares.values()]
    first, *others = shares
    parts = [f"{first} {'get' if first.endswith('s') else 'gets'} {hits[0]} right"]
    parts += [f"{name} {n}" for name, n in zip(others, hits[1:], strict=True)]
    counts = f"Of {count(summary.stratum, 'problem')} {that_all_missed(summary.k)}, {listed(parts)}."
    if not test:
        return counts
    stated = results.stated_answers.grafts_vs[RESAMPLE] if results.stated_answers else None
    unmatched = "" if test.matched else ", on unmatched settings"
    if test.p >= ALPHA or not holds(test, stated):
        return f"The data cannot tell grafts from luck{unmatched}. {counts}"
    return f"Grafts {'beat' if test.only_grafts > test.only_control else 'did worse than'} luck{unmatched}. {counts}"


def counted_arms(summary: Summary) -> Iterator[str]:
    """Names the arms that every comparison counts."""
    results = summary.of(RecoveryResults)
    live, arms = results.live_arms, results.recovery.arms
    if not live or not arms:
        return
    if arms == live.arms:
        yield f"Every comparison counts the live {verb(len(arms), 'arm', 'arms')} {listed(arms)}."
    else:
        yield f"As in the paper, every comparison counts {listed(arms)}, live or not."


def findings(summary: Summary) -> Iterator[str]:
    results = summary.of(RecoveryResults)
    if not summary.stratum_share:
        return
    if not summary.stratum:
        yield "The stratum is empty, so there is nothing to recover. Harder or more problems may fill it."
        return
    if is_steering_run(summary):
        return
    if (whole := summary.audit or summary.budget_audit) and whole < summary.stratum:
        yield f"The rates come from an audit of a seeded {whole:,}, which {verb(whole, 'gets', 'get')} every arm."
    recovery, strict = results.recovery, results.stated_answers
    chains = recovery.chains
    for kind, estimate in recovery.by_kind.items():
        if estimate:
            yield f"{_subject(kind, recovery)} gets {estimate.hits:,} of {estimate.n:,} right ({rate(estimate)})."
    if noise := summary.of(NoiseResults).batch_noise:
        yield batch_noise(noise)
    yield from _unavailable(summary)
    yield from _contrasts(results).values()
    yield from counted_arms(summary)
    live, paper = results.live_arms, results.paper_count
    if live and live.arms != recovery.arms:
        yield f"With {count(live.chains, 'live try', 'live tries')} each: {_recounted(live)}."
    elif paper and (paper.chains, paper.grafts) != (chains, recovery.grafts):
        yield f"Counted as the paper does, with grafts live or not: {_recounted(paper)}."
    if strict and strict.by_kind != recovery.by_kind:
        yield f"With stated answers alone, and none read from a last sentence: {_recounted(strict)}."


def _unavailable(summary: Summary) -> Iterator[str]:
    if summary.unavailable:
        yield f"{_named(summary.unavailable)} need the model's weights, so they are unavailable through an endpoint."


def _contrasts(results: RecoveryResults) -> dict[str, str]:
    """Gives a sentence for each control that grafts were tested against."""
    said = {}
    for kind, test in results.grafts_vs.items():
        if test:
            matched = test.matched if isinstance(test, ResampleContrast) else True
            stated = results.stated_answers.grafts_vs[kind] if results.stated_answers else None
            said[kind] = contrast(test, kind, stated, matched)
    return said


def _recounted(found: Recount) -> str:
    parts = []
    for kind, share in found.by_kind.items():
        if share:
            test = found.grafts_vs.get(kind)
            p = f" ({p_value(test.p)})" if test else ""
            parts.append(f"{kind_name(kind).lower()} {share.hits:,} of {share.n:,}{p}")
    return listed(parts)


def contrast(test: Paired, kind: str, recounted: Paired | None, matched: bool = True) -> str:
    control, wins, losses = kind_name(kind).lower(), test.only_grafts, test.only_control
    detail = f"({wins:,} by grafts and not by {control}, {losses:,} the other way; {p_value(test.p)})"
    if not matched:
        detail += ", but the comparison is unmatched: the imported samples' settings are unknown"
    if test.p >= ALPHA:
        return f"These data cannot tell grafts from {control} {detail}."
    if not holds(test, recounted):
        return f"The gap between grafts and {control} {detail} does not hold with stated answers alone."
    return f"Grafts did {'better' if wins > losses else 'worse'} than {control} {detail}."


def held_out(kind: str, best: Best) -> str:
    control = f", and as many samples {cell(best.resample)} ({p_value(best.p)})" if best.resample else ""
    return (
        f"The best {kind} on one half of the stratum is {'block ' * (kind != 'graft')}{best.choice}, "
        f"at {bare(best.chosen_on)}; "
        f"on the other half it gets {cell(best.held_out)} right{control}."
    )


def headline_rows(summary: Summary) -> Rows:
    """Gives a row for each kind of retry, with the header first."""
    results = summary.of(RecoveryResults)
    recovery = results.recovery
    ps = {kind: test.p for kind, test in results.grafts_vs.items() if test}
    ps |= {row.kind: row.p_holm for row in summary.of(ControlResults).controls or () if row.p_holm is not None}
    rows = [["Retry", "Tries", "Right", "Rate", "95% interval", "Against grafts"]]
    for kind, curve in recovery.curves.items():
        # The curves of the headline's kinds may go on beyond the chains that it compares.
        point = recovery.point(kind) if kind in recovery.by_kind or not curve else curve[-1]
        if point:
            share = f"{point.hits:,} of {point.n:,}", percent(point.rate), interval(point)
            rows.append([kind_name(kind), str(point.chains), *share, p_value(ps.get(kind))])
    if not ps:
        rows = [row[:-1] for row in rows]
    if noise := summary.of(NoiseResults).batch_noise:
        return [[*rows[0], "Changed by batch"], *([*row, percent(noise.changed.rate)] for row in rows[1:])]
    return rows


def recovery_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.recovery import figures

    results = summary.of(RecoveryResults)
    recovery = results.recovery
    curves = {kind: curve for kind, curve in recovery.curves.items() if curve and kind in recovery.by_kind}
    if not curves:
        yield Section.missing("recovery", _TITLE, lacking(summary))
        return
    rates = [f"{kind_name(kind).lower()} {percent(found.rate)}" for kind, found in recovery.by_kind.items() if found]
    tries = count(recovery.chains, "try", "tries")
    reading = f"The share of the stratum that is right with {tries} each: {', '.join(rates) or 'not yet known'}."
    notes = ["Bands are 95% intervals.", *counted_arms(summary)]
    if noise := summary.of(NoiseResults).batch_noise:
        reading += " " + batch_noise(noise)
    if (spread := recovery.order_range) and spread.choices > 1:
        notes.append(f"Over all {spread.choices} choices of grafts, the headline runs from {interval(spread)}.")
    if test := results.grafts_vs_resample:
        notes.append(
            f"Telling grafts and samples 5 points apart would take a stratum of about {test.stratum_needed:,}."
        )
    controls = ",".join(str(kind_of(kind).control) for kind in results.grafts_vs)
    for kind in recovery.by_kind:
        flag = "--grafts zero,gaussian,avg" if kind == GRAFTS else f"--controls {controls}"
        if kind not in curves and (recovery.grafts or not summary.imported):
            why = "unavailable through an endpoint" if kind in summary.unavailable else f"not run; {flag} adds that"
            notes.append(f"{kind_name(kind)}: {why}.")
    rows = [["Retry", "Chains", "Last arm", "Right", "Rate", "95% interval", "Chance", "Tokens", "Left out"]]
    for kind, curve in curves.items():
        for p in curve:
            rates = [f"{p.hits:,} of {p.n:,}", percent(p.rate), interval(p), percent(p.chance)]
            rows.append([kind_name(kind), str(p.chains), p.arm, *rates, number(p.tokens), str(p.incomplete)])
    title = _TITLE if recovery.grafts and not is_steering_run(summary) else "What do further tries get right?"
    yield Section("recovery", title, reading, partial(figures.recovery, curves), notes, rows)


def recounts_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(RecoveryResults)
    if not results.stated_answers or not results.recovery.grafts or is_steering_run(summary):
        return
    ways = {
        "Live arms": results.live_arms,
        "As the paper does": results.paper_count,
        "The headline, with stated answers alone": results.stated_answers,
    }
    tests = [
        "Grafts against samples" if kind == RESAMPLE else f"Against {kind_name(kind).lower()}"
        for kind in results.grafts_vs
    ]
    rows = [["Counted", "Chains", *map(kind_name, results.recovery.by_kind), *tests]]
    for name, way in ways.items():
        if way:
            ps = (p_value(test.p if test else None) for test in way.grafts_vs.values())
            rows.append([name, str(way.chains), *map(cell, way.by_kind.values()), *ps])
    reading = [
        *counted_arms(summary),
        "A difference is claimed only if it also holds with boxed or stated answers alone.",
    ]
    note = "The paper counts the first grafts in their order, live or not."
    yield Section("recounts", "Counted in other ways", " ".join(reading), notes=[note], rows=rows)


def _subject(kind: str, recovery: Recovery) -> str:
    """Says what is done in the headline's tries of one kind."""
    if kind != GRAFTS:
        return kind_of(kind).attempt(recovery.chains)
    if recovery.chains == 1:
        return "Greedy decoding"
    where = spot(recovery.layer, recovery.component, recovery.place)
    return f"Greedy decoding plus {count(recovery.chains - 1, 'graft')} at {where}"


def _named(kinds: Sequence[str]) -> str:
    return listed([kind_name(kind) for kind in kinds]).capitalize()


def brief(summary: Summary) -> Iterator[str]:
    results = summary.of(RecoveryResults)
    if is_steering_run(summary):
        return
    tests = {kind: test for kind, test in results.grafts_vs.items() if test}
    if any(test.p < ALPHA for test in tests.values()):
        yield from _contrasts(results).values()
    elif tests:
        controls = listed([f"{kind_name(kind).lower()} ({p_value(test.p)})" for kind, test in tests.items()])
        yield f"With as many tries each, grafts differ no more than luck allows from {controls}."
    yield from _unavailable(summary)


def terminal(summary: Summary) -> Iterator[str]:
    """The table has each test's p, so only a small one needs a sentence to say how far it holds."""
    results = summary.of(RecoveryResults)
    if is_steering_run(summary) or not summary.stratum:
        return
    for kind, sentence in _contrasts(results).items():
        if (test := results.grafts_vs[kind]) and test.p < ALPHA:
            yield sentence
    if noise := summary.of(NoiseResults).batch_noise:
        yield batch_noise(noise)
    yield from _unavailable(summary)


def warnings(summary: Summary) -> Iterator[str]:
    if is_steering_run(summary) or not summary.of(RecoveryResults).recovery.has_run:
        return
    if 0 < (rated := min(summary.stratum, summary.audit or summary.budget_audit or summary.stratum)) < _SMALL_STRATUM:
        test = summary.of(RecoveryResults).grafts_vs_resample
        needed = f" Telling 5 points apart would take about {test.stratum_needed:,}." if test else ""
        yield f"The stratum is small: rates from {count(rated, 'problem')} have wide intervals.{needed}"


def omissions(summary: Summary) -> Iterator[str]:
    if (point := summary.of(RecoveryResults).recovery.point(GRAFTS)) and point.incomplete:
        yield f"Left out of the graft rate: {count(point.incomplete, 'stratum problem')} lacking a chain or a grade."
