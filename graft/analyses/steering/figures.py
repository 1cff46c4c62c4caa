"""Each dose beside its nulls."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graft.analyses.steering.numbers import Steered
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, short
from graft.report.words import p_value

MOST_VECTORS = 6
_MOST_DOSES = 36  # of one vector; beyond that, those that solve most are drawn
_NULLS_BELOW = 0.2  # how far under its dose's row the nulls lie
_DOT_AREA = 14  # of one direction


def doses(results: Sequence[Steered]) -> Figure:
    results = results[:MOST_VECTORS]
    heights = [min(len(result.doses), _MOST_DOSES) + 2 for result in results]
    figure, panels = style.subplots(
        0.9 + sum(0.5 + 0.4 * height for height in heights),
        len(results),
        squeeze=False,
        sharex=True,
        height_ratios=heights,
    )
    for axes, result in zip(panels[:, 0], results, strict=True):
        _draw_vector(axes, result)
    last = panels[-1, 0]
    right = max(last.get_xlim()[1], 0.1)
    last.set_xlim(-0.02 * right, right)
    last.set_xlabel("Accuracy")
    style.add_key(figure, "Lines are 95% intervals.")
    return figure


def _draw_vector(axes: Axes, result: Steered) -> None:
    assert result.greedy and result.best_dose
    best = sorted(result.doses, key=lambda dose: -dose.accuracy.hits)[:_MOST_DOSES]
    shown = [dose for dose in result.doses if dose in best]
    names = [_label(dose.arm) for dose in shown]
    accuracies = [dose.accuracy for dose in shown]
    null_hits = [dose.null_hits for dose in shown]
    if len(result.doses) > 1 and result.null_best_hits:
        names.append("Each at its best dose")
        accuracies.append(result.best_dose.accuracy)
        null_hits.append(result.null_best_hits)

    style.forest(axes, [result.greedy.accuracy], color=INK, marker="D", label="Unsteered")
    style.forest(axes, [None, *accuracies], color=GRAFT_COLOUR, label="The vector")
    for row, hits in enumerate(null_hits, 1):
        if ties := Counter(hits):
            axes.scatter(
                [solved / result.n for solved in ties],
                [row + _NULLS_BELOW] * len(ties),
                [_DOT_AREA * directions * min(1, 19 / len(hits)) for directions in ties.values()],
                color=GREY,
                alpha=0.55,
                linewidths=0,
                label="Random directions (area: how many)",
            )
    axes.set_yticks(range(len(names) + 1), ["greedy", *names])
    facts = [f"n = {result.n:,} {'problems' if result.all_problems else 'of the stratum'}"]
    if result.null_best_hits:
        facts += [f"{len(result.null_best_hits):,} nulls", p_value(result.p)]
    axes.set_title(f"{short(result.vector, 36)}\n{', '.join(facts)}")


def _label(arm: str) -> str:
    """The graft on one line and its place on the next, so that neither is broken in mid-word."""
    graft, _, where = arm.partition("@")
    return f"{short(graft, 26)}\n@{short(where, 25)}"
