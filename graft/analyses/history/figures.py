"""The early zeros, and accuracy, visit by visit."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.history.numbers import Training
from graft.report import style
from graft.report.style import GREY, INK, SAMPLE_COLOUR
from graft.stats.proportions import wilson

_FROZEN_COLOUR = "#D55E00"


def early_zeros(found: Training) -> Figure:
    later, at_next = found.solved_later, found.solved_at_next_visit
    assert later and at_next
    figure, (whole, close) = style.subplots(3.5, columns=2, width_ratios=[2.1, 1])
    points = [point for point in found.by_visit if point.zeros]
    visits = [point.visit for point in points]
    solved = [point.zeros_solved for point in points]
    whole.axhline(later.n, color=GREY, linestyle=":")
    whole.annotate(f"All {later.n:,}", (1, later.n), (4, -4), textcoords="offset points", va="top", color=GREY)
    whole.plot(visits, solved, color=SAMPLE_COLOUR, marker="o", markevery=[1, -1], clip_on=False)
    whole.annotate(f"{later.hits:,}", (visits[-1], later.hits), (6, 0), textcoords="offset points", va="center")
    whole.set(title="Solved by each visit", xlabel="The problem's visit", ylabel="Problems")
    whole.set(xlim=(1, visits[-1]), ylim=(0, later.n * 1.04))

    close.bar("This\nrun", at_next.hits, 0.6, color=SAMPLE_COLOUR)
    close.annotate(f"{at_next.hits:,}", (0, at_next.hits), (0, 3), textcoords="offset points", ha="center")
    top = at_next.hits
    if frozen := found.frozen:
        close.bar("Frozen\nmodel", frozen.expected, 0.6, color=_FROZEN_COLOUR)
        close.vlines(1, frozen.low, frozen.high, color=INK)
        label = f"{frozen.low:,} to {frozen.high:,}"
        close.annotate(label, (1, frozen.high), (0, 3), textcoords="offset points", ha="center")
        top = max(top, frozen.high)
    close.set(title="At the next visit", xlim=(-0.6, 1.6), ylim=(0, max(top, 1) * 1.15))
    for axis in (whole.xaxis, whole.yaxis, close.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    note = f"{style.sizes([later.n], 'problem')} with no right sample at the first visit."
    if frozen:
        note += " A model that had not changed would solve a number in the range shown, 19 times in 20."
    style.add_key(figure, note)
    return figure


def accuracy(found: Training) -> Figure:
    figure, axes = style.subplots(3.2)
    points = [point for point in found.by_visit if point.visit <= 2 or 10 * point.problems >= found.problems]
    lines = {
        ("Zero at first", SAMPLE_COLOUR): [(point.zeros_accuracy, point.zeros) for point in points],
        ("The others", GREY): [(point.others_accuracy, point.problems - point.zeros) for point in points],
    }
    for (label, colour), values in lines.items():
        if known := [(value, n) for value, n in values if value is not None and n]:
            visits = range(1, len(known) + 1)
            label = f"{label} ({style.sizes((n for _, n in known), 'problem')})"
            axes.plot(visits, [value for value, _ in known], color=colour, label=label, clip_on=False)
            # A mean of shares varies no more than one of yes-or-no outcomes, so these bounds err on the wide side.
            bounds = [bound for value, n in known if (bound := wilson(value * n, n))]  # type: ignore[arg-type]
            lows, highs = [bound.low for bound in bounds], [bound.high for bound in bounds]
            axes.fill_between(visits, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="The problem's visit", ylabel="Right samples", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(9, integer=True))
    axes.grid(axis="y")
    style.as_percent(axes.yaxis)
    style.add_key(
        figure, "Bands are cautious 95% intervals. A model that learned nothing would stay level after visit 1."
    )
    return figure
