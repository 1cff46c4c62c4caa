"""Steering's doses and their null, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from graft.analyses.base import Summary, lacking
from graft.analyses.steering.numbers import Fluency, Steered, SteeringResults
from graft.report.section import Rows, Section
from graft.report.words import cell, count, interval, listed, number, p_value, percent, rate, verb
from graft.study.settings import NULLS

_MOST_DOSES = 6  # that a sentence or the terminal lists


def _vectors(summary: Summary) -> list[Steered]:
    found = summary.of(SteeringResults).steering
    return found.vectors if found else []


def _problems(result: Steered) -> str:
    return count(result.n, "problem" if result.all_problems else "stratum problem")


def _range(hits: Sequence[int]) -> str:
    return f"{hits[0]:,}" if min(hits) == max(hits) else f"{min(hits):,} to {max(hits):,}"


def _spread(hits: Sequence[int]) -> str:
    return _range(hits) if min(hits) == max(hits) else f"{_range(hits)} (median {median(hits):g})"


def _doses(result: Steered, most: int = _MOST_DOSES) -> str:
    assert result.greedy and result.best_dose
    is_long = len(result.doses) > most
    shown = [result.best_dose] if is_long else result.doses
    solved = listed([f"{dose.accuracy.hits:,} with {dose.arm} ({rate(dose.accuracy)})" for dose in shown])
    chosen = f", the best of {len(result.doses):,} doses" if is_long else ""
    return (
        f"Of {_problems(result)}, steering along {result.vector} solves {solved}{chosen}. "
        f"Unsteered greedy solves {result.greedy.accuracy.hits:,}."
    )


def _claim(result: Steered) -> str:
    """Says what the nulls allow one to conclude, as a clause."""
    assert result.greedy and result.best_dose
    if len(result.null_best_hits) < NULLS:
        return f"nothing is claimed, since that takes {NULLS} random directions"
    if not result.beats_nulls:
        return f"these data cannot tell it from a random direction ({p_value(result.p)})"
    if result.best_dose.accuracy.hits <= result.greedy.accuracy.hits:
        return f"it does less harm than random directions ({p_value(result.p)}), and no better than greedy"
    return f"it beats random directions ({p_value(result.p)})"


def _against_nulls(summary: Summary, result: Steered) -> str:
    if not (hits := result.null_best_hits):
        return f"No fixed random direction has run, so nothing is claimed. {lacking(summary, f'--nulls {NULLS}')}"
    assert result.best_dose
    chosen = " at its own best dose" if len(result.doses) > 1 else ""
    return (
        f"Each of {count(len(hits), 'fixed random direction')} solves {_spread(hits)}{chosen}, "
        f"and {result.vector} {result.best_dose.accuracy.hits:,}: {_claim(result)}."
    )


def _left_out(result: Steered) -> Iterator[str]:
    kind = "problem" if result.all_problems else "stratum problem"
    if result.fitted:
        yield (
            f"This leaves out {count(result.fitted, kind)} that a vector was fitted on, "
            f"or that {verb(result.fitted, 'is a sibling', 'are siblings')} of one."
        )
    if result.incomplete and result.n:
        yield f"It leaves out {count(result.incomplete, kind)} lacking a chain or a grade."


def _without_problems(summary: Summary, result: Steered) -> str:
    if result.fitted and not result.incomplete:
        return (
            f"Steering along {result.vector} has no result: a vector was fitted on every stratum problem "
            f"({result.fitted:,}), or on a sibling of it. A larger --limit or other --data brings new ones, and "
            "graft direction --hold-out spares some."
        )
    return f"Steering along {result.vector} has no result yet. {lacking(summary)}"


def brief(summary: Summary) -> Iterator[str]:
    return findings(summary, most_doses=1)


def findings(summary: Summary, most_doses: int = _MOST_DOSES) -> Iterator[str]:
    for result in _vectors(summary):
        if result.n:
            yield _doses(result, most_doses)
            yield _against_nulls(summary, result)
            yield from _left_out(result)
        else:
            yield _without_problems(summary, result)


def verdict(summary: Summary) -> str | None:
    """Gives the whole finding in a line, if the run has one about steering."""
    results = [result for result in _vectors(summary) if result.best_dose]
    if not results:
        return None
    if len(results) > 1:
        beating = [result.vector for result in results if result.beats_nulls]
        named = f"{listed(beating)} {verb(len(beating), 'beats', 'beat')}" if beating else "none is shown to beat"
        return f"Of {len(results):,} steering vectors, {named} random directions."
    (result,) = results
    assert result.best_dose
    chosen = " at its best dose" if len(result.doses) > 1 else ""
    return (
        f"Steering along {result.vector} solves {result.best_dose.accuracy.hits:,} of {_problems(result)}{chosen}; "
        f"{_claim(result)}."
    )


def _fluency_cells(found: Fluency | None) -> list[str]:
    return [number(found.mean_tokens), percent(found.loop), percent(found.cut_off)] if found else ["–"] * 3


def dose_rows(results: Sequence[Steered], in_full: bool = False) -> Rows:
    """Gives the doses as a table, with its header first. The terminal has no room for it `in_full`."""
    has_control = any(dose.per_problem_control for result in results for dose in result.doses)
    header = ["Arm", "Right", "95% interval", "Tokens", "Loop", "Cut off", "Nulls right"]
    if in_full:
        header += ["Nulls' tokens", "Nulls loop", "Nulls cut off", "Not applied"]
    if has_control:
        header.append("A direction a problem")
    rows = [header]
    for result in results:
        assert result.greedy
        for name, found in [("greedy", result.greedy), *((dose.arm, dose) for dose in result.doses)]:
            accuracy = found.accuracy
            rows.append([name, f"{accuracy.hits:,} of {accuracy.n:,}", interval(accuracy), *_fluency_cells(found)])
        for row, dose in zip(rows[-len(result.doses) :], result.doses, strict=True):
            row.append(_range(dose.null_hits) if dose.null_hits else "–")
            if in_full:
                row += [*_fluency_cells(dose.null_fluency), f"{dose.not_applied:,}"]
            if has_control:
                row.append(cell(dose.per_problem_control))
    return [row + ["–"] * (len(header) - len(row)) for row in rows]


def headline_rows(summary: Summary) -> Rows:
    """Gives each vector's best doses, in their own order."""
    results = [result for result in _vectors(summary) if result.n]
    each = max(_MOST_DOSES // max(len(results), 1), 1)
    shortened = []
    for result in results:
        best = sorted(result.doses, key=lambda dose: -dose.accuracy.hits)[:each]
        shortened.append(replace(result, doses=[dose for dose in result.doses if dose in best]))
    return dose_rows(shortened)


def terminal(summary: Summary) -> Iterator[str]:
    """Adds to the verdict and the table only what a single vector's result leaves out."""
    results = _vectors(summary)
    if len(results) == 1 and results[0].n:
        yield from _left_out(results[0])
        if not results[0].null_best_hits:
            yield _against_nulls(summary, results[0])
    elif results and not any(result.n for result in results):
        yield _without_problems(summary, results[0])


def steering_section(summary: Summary) -> Iterator[Section]:
    if not (every := _vectors(summary)):
        return
    from graft.analyses.steering import figures

    if not (results := [result for result in every if result.n]):
        yield Section.missing("steering", "Steering", " ".join(findings(summary)))
        return
    reading = "What each dose of steering gets right, beside unsteered greedy and any nulls."
    notes = [
        "Bars are 95% intervals. p is the share of all the directions, the vector included, that do as well as the "
        "vector, each at its own best dose. The best dose's accuracy is flattered by that choice."
    ]
    if len(results) > 1:
        notes.append("Each vector is tested by itself at 5%, so among many a claim by luck is likelier.")
    if not results[0].all_problems:
        notes.append("--scope all shows harm to solved problems too.")
    if len(results) > figures.MOST_VECTORS:
        notes.append(f"The first {figures.MOST_VECTORS} vectors are drawn.")
    yield Section("steering", "Steering", reading, partial(figures.doses, results), notes, dose_rows(results, True))
