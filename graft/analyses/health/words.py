"""How the arms' chains ended, and where that could mislead."""

from collections.abc import Iterator, Sequence
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.conversation.numbers import ConversationResults
from graft.analyses.health.numbers import ChainCounts, Health, HealthResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.steering.numbers import is_steering_run
from graft.arms.design import GRAFTS
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.report import words
from graft.report.commands import grade_command
from graft.report.section import Section
from graft.report.words import count, number, percent, verb

_TITLE = "How the chains ended"
_NAMED = 6  # arms in one warning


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


def _dead_arms(summary: Summary, grafts: Sequence[Health]) -> Iterator[str]:
    results = summary.of(RecoveryResults)
    live = results.live_arms
    left_out = [arm for arm in (live.empty + live.repeating if live else ()) if arm not in results.recovery.arms]
    if live and left_out:
        reasons = [f"{arm} ({'empty' if arm in live.empty else 'repeats greedy'})" for arm in left_out]
        yield f"Not counted as tries, since at least half of their chains are nothing new: {_some(reasons)}."
    # One list holds for the whole run, so a graft on it may still be dead at another block or place.
    counted = {arm.partition("@")[0] for arm in results.recovery.arms}
    grafts = [row for row in grafts if row.arm.partition("@")[0] in counted]
    empty, repeats = [(row, row.empty) for row in grafts], [(row, row.same_as_greedy or 0) for row in grafts]
    for does, faults in (("is empty", empty), ("repeats greedy", repeats)):
        if named := [f"{row.arm} ({n:,} of {row.chains:,})" for row, n in faults if 2 * n >= row.chains]:
            yield f"A chain that {does} is no new try, and at least half are such for {_some(named)}."


def _endings(chains: ChainCounts) -> str:
    """Says how the chains ended, and never takes a log's silence for a count of none."""
    facts = []
    if chains.cut_off or not chains.unknown_stop:
        least = "at least " if chains.unknown_stop else ""
        facts.append(f"{least}{number(chains.cut_off)} {verb(chains.cut_off or 0, 'was', 'were')} cut off")
    if chains.loop:
        facts.append(f"{chains.loop:,} ended in a loop")
    if chains.no_answer is not None:
        facts.append(f"{chains.no_answer:,} gave no answer")
    total = count(chains.total, "chain")
    said = f"Of {total}, {words.listed(facts)}." if facts else f"The run holds {total}."
    if chains.unknown_stop:
        said += f" The source gives no stop reason for {count(chains.unknown_stop, 'chain')}."
    return said


def _health_rows(found: list[Health]) -> list[list[str]]:
    always: dict[str, Sequence[float | None]] = {
        "Chains": [row.chains for row in found],
        "Empty": [row.empty for row in found],
        "Cut off": [row.cut_off for row in found],
        "No answer": [row.no_answer for row in found],
        "Mean tokens": [row.mean_tokens for row in found],
    }
    if_any: dict[str, Sequence[float | None]] = {
        "Same as greedy": [row.same_as_greedy for row in found],
        "Right in the stratum": [row.recoveries for row in found],
        "Of those, not stated": [row.fallback_recoveries for row in found],
        "In a loop": [row.loop for row in found],
        "Not applied": [row.not_applied for row in found],
        "Too long": [row.too_long for row in found],
    }
    columns = always | {name: values for name, values in if_any.items() if any(values)}
    cells = ([row.arm, *(number(values[i]) for values in columns.values())] for i, row in enumerate(found))
    return [["Arm", *columns], *cells]


def health_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.health import figures

    results = summary.of(HealthResults)
    if not (found := results.arm_health):
        yield Section.missing("health", _TITLE, lacking(summary))
        return
    recoveries, fallbacks = sum(row.recoveries for row in found), sum(row.fallback_recoveries for row in found)
    note = (
        f"{fallbacks:,} of the {count(recoveries, 'right chain')} in the stratum "
        f"{verb(fallbacks, 'rests', 'rest')} on an answer that was not stated, but read from the last sentence. "
        f"{grade_command('RUN', summary.resume_flags, '--strict')} discounts those."
    )
    notes = [note] if fallbacks else []
    drawing = partial(figures.health, found)
    yield Section("health", _TITLE, _endings(results.chains), drawing, notes, _health_rows(found))


def warnings(summary: Summary) -> Iterator[str]:
    results = summary.of(HealthResults)
    chains = results.chains
    if chains.cut_off and chains.cut_off > 0.1 * chains.total:
        mend = (
            ""
            if summary.imported or summary.of(ConversationResults).conversation
            else " Raising --max-new-tokens reruns just those."
        )
        share = percent(chains.cut_off / chains.total)
        yield f"{share} of chains were cut off by the token cap, so some of the stratum may only be slow.{mend}"
    grafts = [row for row in results.arm_health if parse_arm(row.arm).edit]
    has_headline = not is_steering_run(summary)  # doses count every arm, and have nulls of their own
    if has_headline:
        yield from _dead_arms(summary, grafts)
    if named := [f"{row.arm} ({row.not_applied:,} of {row.chains:,})" for row in grafts if row.not_applied]:
        yield f"Not applied, and so ungrafted, where the prompt, chain or donor lacks the place: {_some(named)}."
    if (
        has_headline
        and (point := summary.of(RecoveryResults).recovery.point(GRAFTS))
        and point.hits
        and point.chance
        and point.low <= point.chance
    ):
        yield f"The grafts' rate is near chance: {percent(point.chance)} would be right against other golds."
    samples = [row for row in results.arm_health if isinstance(parse_arm(row.arm), SampleArm)]
    if summary.unavailable and samples and all(row.same_as_greedy == row.chains for row in samples):
        yield "Every sample repeats greedy, so the endpoint may be ignoring the temperature."


def omissions(summary: Summary) -> Iterator[str]:
    results = summary.of(HealthResults)
    chains = results.chains
    if chains.too_long:
        too_long = count(chains.too_long, "hint or turn", "hints or turns")
        yield f"The prompt outgrew the context for {too_long}: unknown, not wrong."
    if chains.no_reward:
        yield f"The log has no reward for {count(chains.no_reward, 'chain')}: unknown, not wrong."
    if chains.timeouts:
        yield f"The grader timed out on {count(chains.timeouts, 'chain')}: unknown, not wrong."
    for row in results.checker.errors if results.checker else ():
        yield f"The checker failed on {count(row.chains, 'chain')}, with {row.error}: unknown, not wrong."
    if chains.ungraded:
        command = grade_command("RUN", summary.resume_flags)
        yield f"No grade for {count(chains.ungraded, 'chain')}: unknown, not wrong. `{command}` tries again."
