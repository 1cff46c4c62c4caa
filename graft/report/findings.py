"""The sentences that open every summary."""

from collections.abc import Iterator

from graft.report import rewording
from graft.report.words import KINDS, batch_noise, cell, count, listed, p_value, rate, spot, verb
from graft.stats.headline import by_kind
from graft.stats.proportions import ALPHA, Paired
from graft.stats.recounts import LiveArms, Recount
from graft.stats.summary import Summary

WHAT_IS_A_GRAFT = (
    "A graft swaps one hidden state of the model for a cheap vector, then decodes greedily: always the likeliest "
    "token. A problem that every sample missed is recovered if a graft or any other retry solves it."
)


def holds(test: Paired, recounted: Paired | None) -> bool:
    """Whether a difference is still there, and the same way round, with stated answers alone."""
    if not recounted:
        return True
    same = (test.only_grafts > test.only_control) == (recounted.only_grafts > recounted.only_control)
    return same and recounted.p < ALPHA


def verdict(summary: Summary) -> str:
    """The whole finding in a line."""
    stratum, recovered, test = summary.stratum, summary.verdicts["recovered"], summary.grafts_vs_resample
    strict = summary.stated_answers
    if not stratum:
        return "No problem was missed by every sample." if summary.stratum_share else "No problem is decided yet."
    hard = f"{count(stratum, 'problem')} that {_samples(summary.k).replace('its', 'the')} missed"
    if not recovered and not any(by_kind(summary.recovery).values()):
        return f"{hard} {verb(stratum, 'awaits', 'await')} further tries."
    line = f"Of {hard}, {f'{recovered:,}' if recovered else 'none'} {verb(recovered or 1, 'was', 'were')} recovered."
    if not test:
        return line
    if test.p >= ALPHA or not holds(test, strict.grafts_vs_resample if strict else None):
        return f"{line} The data cannot tell grafts from more samples."
    better = "better" if test.only_grafts > test.only_control else "worse"
    return f"{line} Grafts did {better} than more samples{'' if test.matched else ', on unmatched settings'}."


def brief(summary: Summary) -> list[str]:
    """What fits on a page's first screen."""
    recovery, live = summary.recovery, summary.live_arms
    rates = [f"{KINDS[kind].lower()} {cell(found)}" for kind, found in by_kind(recovery).items() if found]
    sentences = [_share(summary)]
    if rates:
        sentences.append(f"Recovered in {count(recovery.chains, 'try', 'tries')} each: {listed(rates)}.")
    if live:
        sentences[-1] += f" {_dead(live)}"
    return [*sentences, *(rewording.lead(summary.fragility) if summary.fragility else ())]


def finding(summary: Summary) -> list[str]:
    twins = rewording.twin_finding(summary.fragility) if summary.fragility else ()
    return [_share(summary), *(_recovery(summary) if summary.stratum_share else ()), *twins]


def _samples(k: int) -> str:
    return "its one sample" if k == 1 else f"all {k} samples"


def _share(summary: Summary) -> str:
    k, share = summary.k, summary.stratum_share
    if share is None:
        return f"No problem has {_samples(k)} graded, so the stratum is unknown."
    return (
        f"The model missed {share.hits:,} of {count(share.n, 'problem')} in {_samples(k)} ({rate(share)}): "
        f"the pass@{k} = 0 stratum."
    )


def _recovery(summary: Summary) -> Iterator[str]:
    if not summary.stratum:
        yield "The stratum is empty, so there is nothing to recover. Harder or more problems may fill it."
        return
    if (whole := summary.audit or summary.rationed) and whole < summary.stratum:
        recovered = summary.verdicts["recovered"]
        yield (
            f"In all, {recovered:,} of those {verb(recovered, 'was', 'were')} recovered. "
            f"The rates below come from an audit of a seeded {whole:,}, which {verb(whole, 'gets', 'get')} every arm."
        )
    recovery, strict = summary.recovery, summary.stated_answers
    chains, where = recovery.chains, spot(recovery.layer, recovery.component, recovery.place)
    subjects = {
        "grafts": "Greedy decoding" + f" plus {count(chains - 1, 'graft')} at {where}" * (chains > 1) + " recovers",
        "resample": f"Drawing {count(chains, 'more sample')} recovers",
        "branch": f"Branching on the {count(chains, 'likeliest first token').removeprefix('1 ')} recovers",
    }
    for kind, subject in subjects.items():
        if estimate := by_kind(recovery)[kind]:
            yield f"{subject} {estimate.hits:,} of {estimate.n:,} ({rate(estimate)})."
    if noise := summary.batch_noise:
        yield batch_noise(noise)
    if summary.unavailable:
        yield "Grafts and branching need the model's weights, so they are unavailable through an endpoint."
    elif not recovery.grafts:
        yield "Grafts have not been run on the stratum; graft run --out RUN adds them, unless --grafts is none."
    if test := summary.grafts_vs_resample:
        yield contrast(test, "resample", strict.grafts_vs_resample if strict else None, test.matched)
    if summary.grafts_vs_branch:
        yield contrast(summary.grafts_vs_branch, "branch", strict.grafts_vs_branch if strict else None)
    if live := summary.live_arms:
        yield f"{_dead(live)} With {count(live.chains, 'live try', 'live tries')} each: {_recounted(live)}."
    if strict and [strict.grafts, strict.resample, strict.branch] != list(by_kind(recovery).values()):
        yield f"With stated answers alone, and none read from a last sentence: {_recounted(strict)}."


def _dead(live: LiveArms) -> str:
    faults = ((live.empty, "ends at once", "end at once"), (live.repeating, "repeats greedy", "repeat greedy"))
    said = [f"{listed(arms)} mostly {verb(len(arms), *does)}" for arms, *does in faults if arms]
    return (
        f"Among the grafts, {listed(said)}, yet {verb(len(live.empty + live.repeating), 'it', 'each')} counts as a try."
    )


def _recounted(found: Recount) -> str:
    rates = (found.grafts, None), (found.resample, found.grafts_vs_resample), (found.branch, found.grafts_vs_branch)
    return listed(
        [
            f"{name.lower()} {share.hits:,} of {share.n:,}" + (f" ({p_value(test.p)})" if test else "")
            for name, (share, test) in zip(KINDS.values(), rates, strict=True)
            if share
        ]
    )


def contrast(test: Paired, kind: str, recounted: Paired | None, matched: bool = True) -> str:
    control, wins, losses = KINDS[kind].lower(), test.only_grafts, test.only_control
    detail = f"({wins:,} by grafts and not by {control}, {losses:,} the other way; {p_value(test.p)})"
    if not matched:
        detail += ", but the comparison is unmatched: the imported samples' settings are unknown"
    if test.p >= ALPHA:
        return f"These data cannot tell grafts from {control} {detail}."
    if not holds(test, recounted):
        return f"The gap between grafts and {control} {detail} does not hold with stated answers alone."
    return f"Grafts did {'better' if wins > losses else 'worse'} than {control} {detail}."
