"""What the retries recover, in words."""

from collections.abc import Iterator, Sequence
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.noise.numbers import NoiseResults
from graft.analyses.noise.words import batch_noise
from graft.analyses.overview.words import all_samples
from graft.analyses.recovery.curves import Best
from graft.analyses.recovery.numbers import Recovery, RecoveryResults, ResampleContrast
from graft.analyses.recovery.recounts import Recount
from graft.analyses.source.numbers import SourceResults
from graft.analyses.source.words import disagreeing
from graft.analyses.steering.numbers import is_steering_run
from graft.analyses.tries import Paired, holds
from graft.arms.design import GRAFTS, RESAMPLE
from graft.arms.registry import kind_of
from graft.report.commands import resume_command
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

WHAT_IS_A_GRAFT = (
    "A graft swaps one hidden state of the model for a cheap vector, then decodes greedily: always the likeliest "
    "token. A problem that every sample missed is recovered if a graft or any other retry solves it."
)
_SMALL_STRATUM = 50


def verdict(summary: Summary) -> str:
    """The whole finding in a line."""
    results = summary.of(RecoveryResults)
    stratum, recovered, test = summary.stratum, summary.verdicts["recovered"], results.grafts_vs_resample
    strict = results.stated_answers
    if (disputed := summary.of(SourceResults).disputed) and disputed.most:
        return disagreeing(disputed)
    if summary.greedy:
        return "This import has no samples, so it has no stratum yet."
    if not stratum:
        return "No problem was missed by every sample." if summary.stratum_share else "No problem is decided yet."
    hard = f"{count(stratum, 'problem')} that {all_samples(summary.k).replace('its', 'the')} missed"
    if not recovered and not any(results.recovery.by_kind.values()):
        if summary.verdicts["unsolved"] == stratum:
            return f"{hard} {verb(stratum, 'is', 'are')} unsolved."
        return f"{hard} {verb(stratum, 'awaits', 'await')} further tries."
    line = f"Of {hard}, {f'{recovered:,}' if recovered else 'none'} {verb(recovered or 1, 'was', 'were')} recovered."
    if not test:
        return line
    if test.p >= ALPHA or not holds(test, strict.grafts_vs[RESAMPLE] if strict else None):
        return f"{line} The data cannot tell grafts from more samples."
    better = "better" if test.only_grafts > test.only_control else "worse"
    return f"{line} Grafts did {better} than more samples{'' if test.matched else ', on unmatched settings'}."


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
        recovered = summary.verdicts["recovered"]
        yield (
            f"In all, {recovered:,} of those {verb(recovered, 'was', 'were')} recovered. "
            f"The rates below come from an audit of a seeded {whole:,}, which {verb(whole, 'gets', 'get')} every arm."
        )
    recovery, strict = results.recovery, results.stated_answers
    chains = recovery.chains
    for kind, estimate in recovery.by_kind.items():
        if estimate:
            yield f"{_subject(kind, recovery)} recovers {estimate.hits:,} of {estimate.n:,} ({rate(estimate)})."
    if noise := summary.of(NoiseResults).batch_noise:
        yield batch_noise(noise)
    if summary.unavailable:
        yield f"{_named(summary.unavailable)} need the model's weights, so they are unavailable through an endpoint."
    elif not recovery.grafts and not summary.is_history:
        command = resume_command("RUN", summary.resume_flags)
        yield f"Grafts have not been run on the stratum; {command} adds them, unless --grafts is none."
    for kind, test in results.grafts_vs.items():
        if test:
            matched = test.matched if isinstance(test, ResampleContrast) else True
            yield contrast(test, kind, strict.grafts_vs[kind] if strict else None, matched)
    yield from counted_arms(summary)
    live, paper = results.live_arms, results.paper_count
    if live and live.arms != recovery.arms:
        yield f"With {count(live.chains, 'live try', 'live tries')} each: {_recounted(live)}."
    elif paper and (paper.chains, paper.grafts) != (chains, recovery.grafts):
        yield f"Counted as the paper does, with dead grafts as tries: {_recounted(paper)}."
    if strict and strict.by_kind != recovery.by_kind:
        yield f"With stated answers alone, and none read from a last sentence: {_recounted(strict)}."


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
        f"on the other half it recovers {cell(best.held_out)}{control}."
    )


def recovery_rows(summary: Summary) -> list[list[str]]:
    """The headline as a table, with its header first."""
    rows = [["Retry", "Chains", "Recovered", "Rate", "95% interval", "Chance", "Tokens"]]
    recovery = summary.of(RecoveryResults).recovery
    for kind, curve in recovery.curves.items():
        # The curves of the headline's kinds may go on beyond the chains that it compares.
        point = recovery.point(kind) if kind in recovery.by_kind or not curve else curve[-1]
        if point:
            rest = interval(point), percent(point.chance), number(point.tokens)
            hits = f"{point.hits:,} of {point.n:,}"
            rows.append([kind_name(kind), str(point.chains), hits, percent(point.rate), *rest])
    if noise := summary.of(NoiseResults).batch_noise:
        return [[*rows[0], "Changed by batch"], *([*row, percent(noise.changed.rate)] for row in rows[1:])]
    return rows


def recovery_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.recovery import figures

    results = summary.of(RecoveryResults)
    recovery = results.recovery
    curves = {kind: curve for kind, curve in recovery.curves.items() if curve and kind in recovery.by_kind}
    if not curves:
        yield Section("recovery", "Recovery", lacking(summary))
        return
    rates = [f"{kind_name(kind).lower()} {percent(found.rate)}" for kind, found in recovery.by_kind.items() if found]
    reading = f"With {count(recovery.chains, 'chain')} each: {', '.join(rates) or 'not yet known'}."
    notes = ["Bands are 95% intervals. Chance scores each problem's answers against the other problems' golds."]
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
        if kind not in curves:
            why = "unavailable through an endpoint" if kind in summary.unavailable else f"not run; {flag} adds that"
            notes.append(f"{kind_name(kind)}: {why}.")
    rows = [["Retry", "Chains", "Last arm", "Recovered", "Rate", "95% interval", "Chance", "Tokens", "Left out"]]
    for kind, curve in curves.items():
        for p in curve:
            rates = [f"{p.hits:,} of {p.n:,}", percent(p.rate), interval(p), percent(p.chance)]
            rows.append([kind_name(kind), str(p.chains), p.arm, *rates, number(p.tokens), str(p.incomplete)])
    yield Section("recovery", "Recovery", reading, partial(figures.recovery, curves), notes, rows)


def recounts_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(RecoveryResults)
    if not results.stated_answers or not results.recovery.grafts:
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
    note = "A live graft mostly gives a new chain. The paper counts the first grafts in their order, live or not."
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


def named_controls(summary: Summary) -> str:
    """Names the headline's controls, as the subject of a sentence."""
    looks = [kind_of(kind).look for kind in summary.of(RecoveryResults).grafts_vs]
    return listed([f"{look.title}, {look.gloss}," if look.gloss else look.title for look in looks]).capitalize()


def brief(summary: Summary) -> Iterator[str]:
    recovery = summary.of(RecoveryResults).recovery
    rates = [f"{kind_name(kind).lower()} {cell(found)}" for kind, found in recovery.by_kind.items() if found]
    if rates and not is_steering_run(summary):
        recovered = f"Recovered in {count(recovery.chains, 'try', 'tries')} each: {listed(rates)}."
        yield " ".join([recovered, *counted_arms(summary)])


def terminal(summary: Summary) -> Iterator[Rows]:
    rows = recovery_rows(summary)
    if len(rows) > 1 and not is_steering_run(summary):
        yield rows


def warnings(summary: Summary) -> Iterator[str]:
    if is_steering_run(summary):
        return
    if 0 < (rated := min(summary.stratum, summary.audit or summary.budget_audit or summary.stratum)) < _SMALL_STRATUM:
        test = summary.of(RecoveryResults).grafts_vs_resample
        needed = f" Telling 5 points apart would take about {test.stratum_needed:,}." if test else ""
        yield f"The stratum is small: rates from {count(rated, 'problem')} have wide intervals.{needed}"


def omissions(summary: Summary) -> Iterator[str]:
    if (point := summary.of(RecoveryResults).recovery.point(GRAFTS)) and point.incomplete:
        yield f"Left out of the graft rate: {count(point.incomplete, 'stratum problem')} lacking a chain or a grade."
