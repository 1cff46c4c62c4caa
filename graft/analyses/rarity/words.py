"""The rarity test, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.rarity.numbers import GAP, Rarity, RarityResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.arms.design import GRAFTS, RESAMPLE
from graft.report.section import Section
from graft.report.words import about, cell, count, kind_name, p_value, points


def rarity_answer(found: Rarity) -> str:
    deep = count(found.depth, "fresh sample")
    if not found.n:
        return f"The rarity test awaits its {deep} of each problem."
    if found.stratum_needed is None:
        return "The rarity test needs both grafts and more samples."
    size = f"Finding a gap of {100 * GAP:.0f} points would take about {about(found.stratum_needed)} stratum problems"
    grafts, resample = map(found.rare.get, (GRAFTS, RESAMPLE))
    if not grafts or not resample:
        return f"Too few retries are right to test for a blind spot. {size}, and this run has {found.n:,}."
    shares = (
        f"{grafts.hits:,} of {grafts.n:,} that grafts get right, and {resample.hits:,} of {resample.n:,} that more "
        f"samples do, are never reached by {deep} ({p_value(found.p)})"
    )
    if found.difference:
        shares += f". The shares differ by {points(found.difference)}"
    said = f"{_claim(found, found.stratum_needed)}: {shares}."
    if found.blind_spot or found.n >= found.stratum_needed:
        return said
    return f"{said} {size}, and this run has {found.n:,}."


def _claim(found: Rarity, stratum_needed: int) -> str:
    if found.blind_spot:
        return "Grafts reach into a blind spot of sampling"
    if found.n >= stratum_needed:
        return "Grafts show no blind spot of sampling"
    return "These data show no blind spot, and cannot rule one out"


def rarity_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.rarity import figures

    title, found = "Is there a blind spot?", summary.of(RarityResults).rarity
    if not found:
        if summary.of(RecoveryResults).recovery.grafts:
            yield Section.missing("rarity", title, lacking(summary, "--depth 64"))
        return
    drawing = partial(figures.rarity, found) if any(found.rare.values()) else None
    notes = ["Lines are 95% intervals."] if drawing else []
    if reached := found.reached:
        whole = "the stratum" if reached.n == found.n else "the stratum problems that --sequential gives every sample"
        notes.insert(0, f"The deep samples reach {cell(reached)} of {whole}.")
    rows = [[kind_name(kind), f"{share.n:,}", cell(share)] for kind, share in found.rare.items() if share]
    header = ["Retry", "Right", "Never reached by the deep samples"]
    yield Section("rarity", title, rarity_answer(found), drawing, notes, [header, *rows] if rows else [])


def terminal(summary: Summary) -> Iterator[str]:
    if not (found := summary.of(RarityResults).rarity):
        return
    if not found.stratum_needed or not all(map(found.rare.get, (GRAFTS, RESAMPLE))):
        yield rarity_answer(found)
    else:
        yield f"{_claim(found, found.stratum_needed)} ({p_value(found.p)})."
