"""Where a run's numbers could mislead, and what they leave out."""

from collections.abc import Iterator, Sequence

from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.report.commands import grade_command
from graft.report.rewording import WITHHELD
from graft.report.words import count, percent
from graft.stats.fragility import FragilitySummary
from graft.stats.health import Health
from graft.stats.robustness import NON_ROBUST
from graft.stats.summary import Summary

_SMALL_STRATUM = 50
_NAMED = 6  # arms in one warning
_LEFT_OUT = {
    "duplicates": "being duplicates",
    "failed_requests": "being empty or failed requests, which are missing and not wrong",
    "no_gold": "having no gold",
    "conflicting_golds": "conflicting golds",
    "repeated_twins": "twins that repeat another problem",
}


def cautions(summary: Summary) -> list[str]:
    twins = _of_twins(summary.fragility) if summary.fragility else ()
    return [*_misleading(summary), *_left_out(summary), *twins]


def first_token_only(layers: Sequence[int], caching_blocks: int | None) -> str | None:
    """For a model whose later blocks reuse the keys and values of its first `caching_blocks`."""
    if not caching_blocks or not (late := [str(layer) for layer in layers if layer >= caching_blocks - 1]):
        return None
    return (
        f"No block after {caching_blocks - 1} writes to this model's cache, so a graft at block {', '.join(late)} acts "
        f"through the first token only. For one that lasts, use --layer {max(caching_blocks - 2, 0)} or lower."
    )


def _some(arms: Sequence[str]) -> str:
    return ", ".join(arms[:_NAMED]) + f" and {count(len(arms) - _NAMED, 'more arm')}" * (len(arms) > _NAMED)


def _misleading(summary: Summary) -> Iterator[str]:
    chains = summary.chains
    if summary.batch_invariant is False:
        unmeasured = "" if summary.batch_noise or not summary.stratum else " `graft run` on it measures how much."
        yield f"Not all of this run was decoded so that a chain is the same in any batch and place.{unmeasured}"
    if 0 < (rated := min(summary.stratum, summary.audit or summary.rationed or summary.stratum)) < _SMALL_STRATUM:
        test = summary.grafts_vs_resample
        needed = f" Telling 5 points apart would take about {test.stratum_needed:,}." if test else ""
        yield f"The stratum is small: rates from {count(rated, 'problem')} have wide intervals.{needed}"
    if chains.cut_off and chains.cut_off > 0.1 * chains.total:
        mend = "" if summary.imported or summary.conversation else " Raising --max-new-tokens reruns just those."
        share = percent(chains.cut_off / chains.total)
        yield f"{share} of chains were cut off by the token cap, so some of the stratum may only be slow.{mend}"
    grafts = [row for row in summary.arm_health if parse_arm(row.arm).edit]
    yield from _dead_arms(summary, grafts)
    if named := [f"{row.arm} ({row.not_applied:,} of {row.chains:,})" for row in grafts if row.not_applied]:
        yield f"Not applied, and so greedy's chain, where the prompt, chain or donor lacks the place: {_some(named)}."
    if (point := summary.recovery.point("grafts")) and point.hits and point.chance and point.low <= point.chance:
        yield f"Recovery by grafts is near chance: {percent(point.chance)} would be recovered against other golds."
    samples = [row for row in summary.arm_health if isinstance(parse_arm(row.arm), SampleArm)]
    if summary.unavailable and samples and all(row.same_as_greedy == row.chains for row in samples):
        yield "Every sample repeats greedy, so the endpoint may be ignoring the temperature."
    if summary.rates and summary.rates.poor:
        yield "The beta-binomial fits the counts of right samples poorly, so each problem's rate is only rough."
    if summary.imported and {"temperature", "top_p"} & set(summary.imported.unknown_settings):
        yield "The source's sampling settings are unknown, so new samples are unmatched with its own."


def _dead_arms(summary: Summary, grafts: Sequence[Health]) -> Iterator[str]:
    live = summary.live_arms
    left_out = [arm for arm in (live.empty + live.repeating if live else ()) if arm not in summary.recovery.arms]
    if live and left_out:
        reasons = [f"{arm} ({'empty' if arm in live.empty else 'repeats greedy'})" for arm in left_out]
        yield f"Not counted as tries, since at least half of their chains are nothing new: {_some(reasons)}."
    # One list holds for the whole run, so a graft on it may still be dead at another block or place.
    counted = {arm.partition("@")[0] for arm in summary.recovery.arms}
    grafts = [row for row in grafts if row.arm.partition("@")[0] in counted]
    empty, repeats = [(row, row.empty) for row in grafts], [(row, row.same_as_greedy or 0) for row in grafts]
    for does, faults in (("is empty", empty), ("repeats greedy", repeats)):
        if named := [f"{row.arm} ({n:,} of {row.chains:,})" for row, n in faults if 2 * n >= row.chains]:
            yield f"A chain that {does} recovers nothing new, and at least half are such for {_some(named)}."


def _left_out(summary: Summary) -> Iterator[str]:
    chains = summary.chains
    if summary.rationed:
        yield (
            "A budget has ended with work left, so the count of recovered problems can still grow. "
            "`graft status` shows what is left."
        )
    if summary.skipped:
        yield f"Skipped {count(summary.skipped, 'problem')} with a prompt too long for the model."
    if not summary.greedy and (undecided := summary.undecided - summary.skipped) > 0:
        yield f"Left out of the stratum: {count(undecided, 'problem')} without {summary.k} graded samples."
    share = summary.stratum_share
    if (short := summary.solved + summary.stratum - (share.n if share else 0)) > 0:
        yield (
            f"Left out of the stratum's share: {count(short, 'solved problem')} with fewer than {summary.k} graded "
            "samples."
        )
    if (point := summary.recovery.point("grafts")) and point.incomplete:
        yield f"Left out of the graft rate: {count(point.incomplete, 'stratum problem')} lacking a chain or a grade."
    for reason, n in summary.left_out.items():
        yield f"Left out of the source for {_LEFT_OUT.get(reason, reason)}: {n:,}."
    if chains.too_long:
        too_long = count(chains.too_long, "hint or turn", "hints or turns")
        yield f"The prompt outgrew the context for {too_long}: unknown, not wrong."
    if chains.timeouts:
        yield f"The grader timed out on {count(chains.timeouts, 'chain')}: unknown, not wrong."
    for row in summary.checker.errors if summary.checker else ():
        yield f"The checker failed on {count(row.chains, 'chain')}, with {row.error}: unknown, not wrong."
    if chains.ungraded:
        command = grade_command("RUN", summary.resume_flags)
        yield f"No grade for {count(chains.ungraded, 'chain')}: unknown, not wrong. `{command}` tries again."


def _of_twins(found: FragilitySummary) -> Iterator[str]:
    if found.missing:
        yield f"Left out of CCD: {count(found.missing, 'twin')} lacking a chain or a grade."
    if names := [row.rewrite for row in found.rewrites if row.unverified]:
        yield f"Nothing has checked that these twins keep the answer: {', '.join(names)}."
    if found.label != "greedy":
        yield "Twins are labelled by one sample, so CCD includes sampling noise. Read its excess over fresh samples."
    if found.robustness and found.robustness.accuracy < NON_ROBUST / 2:
        yield "The originals are so rarely solved that accuracy has no room to drop. They only look robust."
    if found.withheld:
        yield WITHHELD[found.withheld]
