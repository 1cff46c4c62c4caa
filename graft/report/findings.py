"""The sentences that open every summary."""

from collections.abc import Iterator

from graft.report import rewording
from graft.report.commands import resume_command
from graft.report.words import KINDS, batch_noise, cell, count, listed, p_value, rate, spot, verb
from graft.stats.headline import by_kind
from graft.stats.proportions import ALPHA, Paired
from graft.stats.recounts import Recount
from graft.stats.summary import Disputed, Summary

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
    if (disputed := summary.disputed) and disputed.most:
        return _disagreeing(disputed)
    if summary.greedy:
        return "This import has no samples, so it has no stratum yet."
    if not stratum:
        return "No problem was missed by every sample." if summary.stratum_share else "No problem is decided yet."
    hard = f"{count(stratum, 'problem')} that {_samples(summary.k).replace('its', 'the')} missed"
    if not recovered and not any(by_kind(summary.recovery).values()):
        if summary.verdicts["unsolved"] == stratum:
            return f"{hard} {verb(stratum, 'is', 'are')} unsolved."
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
    recovery = summary.recovery
    rates = [f"{KINDS[kind].lower()} {cell(found)}" for kind, found in by_kind(recovery).items() if found]
    disputed = summary.disputed
    sentences = [_whose_fault(disputed)] if disputed and disputed.most else []
    sentences.append(_share(summary))
    if rates:
        recovered = f"Recovered in {count(recovery.chains, 'try', 'tries')} each: {listed(rates)}."
        sentences.append(" ".join([recovered, *counted_arms(summary)]))
    return [*sentences, *(rewording.lead(summary.fragility) if summary.fragility else ())]


def finding(summary: Summary) -> list[str]:
    twins = rewording.twin_finding(summary.fragility) if summary.fragility else ()
    disputed = summary.disputed
    opening = [f"{_disagreeing(disputed)} {_whose_fault(disputed)}"] if disputed and disputed.most else []
    return [*opening, _share(summary), *(_recovery(summary) if summary.stratum_share else ()), *twins]


def _disagreeing(found: Disputed) -> str:
    differing = found.only_source + found.only_graft
    return f"graft and the source disagree on most grades: {differing:,} of {count(found.chains, 'chain')}."


def _whose_fault(found: Disputed) -> str:
    return (
        f"Only the source calls {found.only_source:,} right, and only graft {found.only_graft:,}. One of the two "
        "misreads the golds or the answers, so read disagreements.jsonl before you trust any number here."
    )


def counted_arms(summary: Summary) -> Iterator[str]:
    """Names the arms that every comparison counts."""
    live, arms = summary.live_arms, summary.recovery.arms
    if not live or not arms:
        return
    if arms == live.arms:
        yield f"Every comparison counts the live {verb(len(arms), 'arm', 'arms')} {listed(arms)}."
    else:
        yield f"As in the paper, every comparison counts {listed(arms)}, live or not."


def _samples(k: int) -> str:
    return "its one sample" if k == 1 else f"all {k} samples"


def _share(summary: Summary) -> str:
    k, share = summary.k, summary.stratum_share
    if greedy := summary.greedy:
        return (
            "The import has no samples, so there is no pass@k = 0 stratum yet. "
            f"Greedy solves {greedy.hits:,} of {count(greedy.n, 'problem')} ({rate(greedy)})."
        )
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
        command = resume_command("RUN", summary.resume_flags)
        yield f"Grafts have not been run on the stratum; {command} adds them, unless --grafts is none."
    if test := summary.grafts_vs_resample:
        yield contrast(test, "resample", strict.grafts_vs_resample if strict else None, test.matched)
    if summary.grafts_vs_branch:
        yield contrast(summary.grafts_vs_branch, "branch", strict.grafts_vs_branch if strict else None)
    yield from counted_arms(summary)
    live, paper = summary.live_arms, summary.paper_count
    if live and live.arms != recovery.arms:
        yield f"With {count(live.chains, 'live try', 'live tries')} each: {_recounted(live)}."
    elif paper and (paper.chains, paper.grafts) != (chains, recovery.grafts):
        yield f"Counted as the paper does, with dead grafts as tries: {_recounted(paper)}."
    if strict and [strict.grafts, strict.resample, strict.branch] != list(by_kind(recovery).values()):
        yield f"With stated answers alone, and none read from a last sentence: {_recounted(strict)}."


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
