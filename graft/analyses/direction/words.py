"""The direction, in words."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary
from graft.analyses.direction.results import Direction, DirectionResults, side_names
from graft.report.section import Section
from graft.report.words import count, p_value, verb
from graft.stats.bootstrap import Interval

_TITLE = "Does the prompt's state tell the problems apart?"
_OUTDATED = "The run's outcomes have changed since its direction was fitted. To fit it again: graft direction RUN"


def reading(found: Direction) -> str:
    best = found.best
    positive, negative = side_names(found.contrast)
    sides = f"{found.contrast.positives:,} {positive} from {found.contrast.negatives:,} {negative}"
    auroc = f"AUROC {best.auroc:.2f} (95% interval {best.low:.2f} to {best.high:.2f})"
    chance = f"against {found.baselines.shuffled.value:.2f} for shuffled labels ({p_value(best.p)})"
    text = f"The text alone gives {found.baselines.text.value:.2f}, and the length {found.baselines.length.value:.2f}."
    lead = best.over_text
    gap = f"{lead.value:+.2f} (95% interval {lead.low:+.2f} to {lead.high:+.2f})"
    if not best.beats_chance:
        opening = f"These data do not show that the prompt's state tells {sides}: {auroc}, {chance}."
        return f"{opening} {text} The states differ from the text by {gap}."
    opening = f"The prompt's state tells {sides}, best at block {best.layer}: {auroc}, {chance}."
    if best.beats_text:
        return f"{opening} {text} The states beat the text, by {gap}."
    if lead.high < 0:
        return f"{opening} {text} The states do worse than the text, by {gap}."
    return f"{opening} {text} These data do not show that the states beat the text: the difference is {gap}."


def _in_short(found: Direction) -> str:
    best = found.best
    positive, negative = side_names(found.contrast)
    tells = "tells" if best.beats_chance else "is not shown to tell"
    beats = "and beats" if best.beats_text else "and is not shown to beat"
    return (
        f"The prompt's state {tells} {positive} from {negative} (AUROC {best.auroc:.2f}, {p_value(best.p)}), "
        f"{beats} the text alone ({found.baselines.text.value:.2f})."
    )


def described(found: Direction) -> Section:
    from graft.analyses.direction import figures

    rows = [["Block", "Difference of means", "Ridge probe", "Ridge on shuffled labels"]]
    for block in found.layers:
        rows.append([str(block.layer), *map(_cell, (block.difference_of_means, block.ridge, block.shuffled))])
    return Section("direction", _TITLE, reading(found), partial(figures.by_block, found), list(_notes(found)), rows)


def direction_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(DirectionResults)
    if results.direction:
        yield described(results.direction)
    elif results.direction_outdated:
        yield Section.missing("direction", _TITLE, _OUTDATED)


def terminal(summary: Summary) -> Iterator[str]:
    results = summary.of(DirectionResults)
    if results.direction:
        yield _in_short(results.direction)
    elif results.direction_outdated:
        yield _OUTDATED


def _notes(found: Direction) -> Iterator[str]:
    contrast = found.contrast
    groups = count(contrast.groups, "group")
    if found.siblings_share_folds:
        yield f"Each AUROC is held out, over {found.folds} folds. Siblings share a fold, and make {groups}."
    else:
        yield (
            f"The problems make only {groups} of siblings, too few for {found.folds} folds. So siblings are split "
            "between folds and labels are shuffled among them, and the result holds for these templates alone."
        )
    yield (
        f"The headline chooses its block inside the folds, as does each of {found.shuffles} shuffles, so it may lie "
        "below the highest block's AUROC. Ranges are 95% intervals, or the middle 95% of the shuffles."
    )
    if contrast.held_out:
        yield (
            f"{count(contrast.held_out, 'problem')} {verb(contrast.held_out, 'is', 'are')} held out of the fit, "
            f"{contrast.held_out_stratum:,} of them in the stratum."
        )
    if contrast.unused:
        yield f"Left out as undecided, on neither side or too long: {count(contrast.unused, 'problem')}."


def _cell(found: Interval) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})"
