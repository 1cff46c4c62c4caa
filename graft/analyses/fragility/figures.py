"""What rewording does."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.fragility.ccd import FragilitySummary
from graft.analyses.fragility.invariance import Change
from graft.analyses.fragility.rewording import ENDPOINTS, MEASURES, rewrite_name
from graft.analyses.fragility.robustness import Clustering, Distributions, RankedVariants, Robustness
from graft.report import style
from graft.report.style import (
    GRAFT_COLOUR,
    GREY,
    INK,
    PALE,
    SAMPLE_COLOUR,
    SERIES_COLOURS,
    as_percent,
    forest,
    rewrite_colour,
    short,
    wrapped,
)
from graft.report.words import p_value
from graft.stats.bootstrap import Interval
from graft.stats.proportions import wilson

_MOST_SPOKES = 12
_MARKERS = "os^Dv<>p"


def ccd(found: FragilitySummary, overall: float) -> Figure:
    rows = found.rewrites
    figure, (left, right) = style.subplots(max(3, 1.6 + 0.3 * len(rows)), 1, 2)
    shares, counts = [bar.ccd for bar in found.distribution], [bar.problems for bar in found.distribution]
    steps = _steps(shares, counts)
    edges = (np.arange(steps + 2) - 0.5) / steps
    left.hist(shares, edges.tolist(), weights=counts, color=GREY, rwidth=0.85)
    left.set_xticks(np.linspace(0, 1, steps + 1 if steps <= 3 else 3))
    left.set(xlabel="A problem's CCD", ylabel="Solvable problems")
    left.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    left.xaxis.set_major_formatter("{x:.0%}")
    for row in rows:
        forest(right, [other.ccd if other is row else None for other in rows], color=rewrite_colour(row.rewrite))
    right.axvline(overall, color=GREY, linestyle=":", linewidth=1.2, label="All twins (CCD)")
    if found.reroll:
        right.axvline(found.reroll.rate, color=SAMPLE_COLOUR, linestyle="--", label="The originals' own samples")
    right.set_yticks(range(len(rows)), [wrapped(rewrite_name(row), 16) for row in rows])
    right.set(xlabel="Twins missed", xlim=(0, 1), xticks=[0, 0.5, 1])
    by_rewrite = style.sizes((row.ccd.n for row in rows if row.ccd), "problem")
    note = f"n = {sum(counts):,} solvable problems. CCD is the share of a problem's twins that are missed."
    style.add_key(figure, f"{note} Lines are 95% intervals, on {by_rewrite} a rewrite.")
    return figure


def _steps(shares: Sequence[float], counts: Sequence[int]) -> int:
    """The coarsest grid that holds nearly all of the shares, as n twins a problem give nths."""
    for steps in range(1, 31):
        if np.average(np.abs(np.round(np.multiply(shares, steps)) / steps - shares) < 0.006, weights=counts) >= 0.9:
            return steps
    return 20


def rankers(correlations: Mapping[str, Interval | None], ceiling: float | None, n: int | None = None) -> Figure:
    labels = [wrapped(MEASURES[name], 28) for name in correlations]
    figure, axes = style.subplots(1.3 + style.row_inches(labels) * len(labels))
    forest(axes, list(correlations.values()), percent=False, color=INK)
    axes.axvline(0, color=GREY, linewidth=1, label="No relation")
    if ceiling is not None:
        axes.axvline(ceiling, color=GRAFT_COLOUR, linestyle="--", label="Reliability ceiling")
    axes.set_yticks(range(len(correlations)), labels)
    axes.set(xlabel="Spearman correlation with CCD", xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1])
    style.add_key(figure, f"{style.sizes([n], 'solvable problem') + '. ' if n else ''}Lines are 95% intervals.")
    return figure


def drop(found: Robustness) -> Figure:
    figure, colour = style.canvas(3.4), GRAFT_COLOUR
    panels = figure.subplots(1, 2, sharex=True)
    seen, null = found.curve, found.no_effect.curve
    accuracy, sizes = [p.accuracy for p in seen], np.array([p.n for p in seen])
    for axes, title, observed, expected in (
        (panels[0], "Drop under the worst rewrite", [p.value for p in seen], [p.value for p in null]),
        (panels[1], "Non-robust problems", [p.non_robust for p in seen], [p.non_robust for p in null]),
    ):
        axes.plot(accuracy, observed, color=colour, label="Observed")
        axes.scatter(accuracy, observed, 10 + 70 * sizes / sizes.max(), colour, zorder=3, clip_on=False)
        axes.plot([p.accuracy for p in null], expected, "--", color=INK, label="If rewrites had no effect")
        axes.set(title=title, xlabel="The original's accuracy", xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
        axes.grid(axis="y")
        as_percent(axes.xaxis)
        as_percent(axes.yaxis)
    panels[0].vlines(accuracy, [p.low for p in seen], [p.high for p in seen], color=colour, linewidth=1)
    shares = [share for p in seen if (share := wilson(round(p.non_robust * p.n), p.n))]
    panels[1].vlines(accuracy, [s.low for s in shares], [s.high for s in shares], color=colour, linewidth=1)
    note = f"{style.sizes([found.n], 'problem')}; a larger dot holds more. Upright lines are 95% intervals."
    style.add_key(figure, note)
    return figure


def ranked(curve: RankedVariants) -> Figure:
    figure, axes = style.subplots(3.3)
    axes.plot(curve.rank, curve.accuracy, ".", color=GREY, markersize=3, label="Variants", clip_on=False)
    axes.plot(curve.rank, curve.rolling, color=GRAFT_COLOUR, label="Rolling mean")
    axes.plot(curve.rank, curve.original, color=SAMPLE_COLOUR, label="Their originals' rolling mean")
    axes.set(xlabel="Variants, ranked by accuracy", ylabel="Accuracy", ylim=(0, 1))
    axes.grid(axis="y")
    as_percent(axes.yaxis)
    note = f"{len(curve.rank):,} variants are drawn. Each accuracy is of a few samples, so luck alone makes a slope."
    style.add_key(figure, note)
    return figure


def invariance(runs: Mapping[str, Sequence[Change]]) -> Figure:
    """A panel for each endpoint, a row for each rewrite, and a marker for each run."""
    rewrites = list(dict.fromkeys(row.rewrite for rows in runs.values() for row in rows))
    figure = style.canvas(1.9 + 0.1 * len(runs) + (0.12 + 0.17 * len(runs)) * len(rewrites))
    panels = figure.subplots(1, len(ENDPOINTS), sharey=True)
    for axes, (endpoint, title) in zip(panels, ENDPOINTS.items(), strict=True):
        reach = 0.0
        for i, (label, rows) in enumerate(runs.items()):
            offset, colour = (i - (len(runs) - 1) / 2) * 0.7 / len(runs), SERIES_COLOURS[i % len(SERIES_COLOURS)]
            own = {row.rewrite: row for row in rows if row.endpoint == endpoint}
            changes = [own[name].difference if name in own else None for name in rewrites]
            look = {
                "color": colour,
                "marker": _MARKERS[i % len(_MARKERS)],
                "markersize": 4,
                "label": wrapped(label, 50) if len(runs) > 1 else None,
            }
            forest(axes, changes, offset, percent=endpoint != "length", **look)
            reach = max([reach, *(abs(end) for change in changes if change for end in (change.low, change.high))])
            for place, name in enumerate(rewrites):
                if mark := own[name].mark if name in own else "M":
                    axes.text(
                        0,
                        place + offset,
                        mark,
                        ha="center",
                        va="center",
                        color=colour,
                        size="small",
                        backgroundcolor="w",
                    )
        axes.set(title=fill(title, 10), xlim=(-1.1 * reach or -1, 1.1 * reach or 1))
        axes.tick_params(axis="x", labelsize="small")
        axes.tick_params(left=False)
        axes.xaxis.set_major_locator(MaxNLocator(2, symmetric=True))
        axes.axvline(0, color=GREY, linewidth=1, visible=bool(reach))
        if not reach:
            axes.set_xticks([])
    panels[0].set_yticks(range(len(rewrites)), [short(name, 16) for name in rewrites])
    figure.supxlabel("Variant less base, on complete pairs", fontsize="medium")
    note = "M is unavailable, and NM not measurable."
    if originals := [row.n for rows in runs.values() for row in rows if row.difference]:
        note = f"{style.sizes(originals, 'original')}. Lines are 95% intervals; the upright one is no change. {note}"
    style.add_key(figure, note)
    return figure


def radar(spokes: Sequence[str], lines: Mapping[str, Sequence[int]], by_rewrite: bool = True) -> Figure:
    """Complete pairs on each spoke. Only the fullest spokes are drawn."""
    shown = np.sort(np.argsort(-np.sum(list(lines.values()), 0), kind="stable")[:_MOST_SPOKES])
    figure, angles = style.canvas(3.8), np.linspace(0, 2 * np.pi, len(shown) + 1) + np.pi / 2
    axes = figure.add_subplot(projection="polar")
    for i, (name, counts) in enumerate(lines.items()):
        values = np.array(counts)[[*shown, shown[0]]]
        colour = rewrite_colour(name) if by_rewrite else SERIES_COLOURS[i % len(SERIES_COLOURS)]
        axes.plot(
            angles, values, color=colour, marker=_MARKERS[i % len(_MARKERS)], markersize=4, label=wrapped(name, 20)
        )
        axes.fill(angles, values, color=colour, alpha=0.05)
    axes.set_xticks(angles[:-1] % (2 * np.pi), [fill(short(spokes[i]), 16) for i in shown], fontsize="small")
    axes.tick_params(axis="x", pad=12)
    axes.tick_params(axis="y", labelsize="small", labelcolor=GREY)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_ylim(0, None)
    figure.legend(loc="outside right center", title="Complete pairs")
    return figure


def accuracies(found: Distributions) -> Figure:
    figure, (left, right) = style.subplots(3.6, 1, 2)
    for name, counts in found.accuracy.items():
        look = {"color": INK, "linewidth": 2.2} if name == "original" else {"color": rewrite_colour(name)}
        left.plot(np.linspace(0, 1, len(counts)), np.divide(counts, sum(counts)), ".-", label=short(name), **look)
    left.set(xlabel="A wording's accuracy", ylabel="Share of wordings", ylim=(0, None))
    seen, null = found.drop, found.no_effect_drop
    right.stairs(seen.shares, seen.edges, fill=True, color=GRAFT_COLOUR, alpha=0.7, label="Observed drop")
    right.stairs(null.shares, null.edges, color=INK, linestyle="--", label="If rewrites had no effect")
    right.set(xlabel="Drop under the worst rewrite", ylabel="Share of problems")
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        as_percent(axis)
        axis.set_major_locator(MaxNLocator(4))
    wordings = style.sizes(map(sum, found.accuracy.values()), "wording")
    style.add_key(figure, f"{wordings} a line. The original's line shows the spread without any rewrite.")
    return figure


def permutations(tests: dict[str, Clustering]) -> Figure:
    figure, panels = style.subplots(3, 1, len(tests), squeeze=False)
    for axes, (title, test) in zip(panels[0], tests.items(), strict=True):
        axes.stairs(test.null.shares, test.null.edges, fill=True, facecolor=PALE, edgecolor=GREY, label="Permuted")
        axes.axvline(test.variance, color=GRAFT_COLOUR, label="Observed")
        axes.set(title=f"{fill(title, 66 // len(tests))}\nn = {test.n:,}, {p_value(test.p)}", yticks=[])
        axes.locator_params("x", nbins=3)
    figure.supxlabel("Variance of ranks within a problem", fontsize="medium")
    style.add_key(figure, "The permutations show what chance gives.")
    return figure
