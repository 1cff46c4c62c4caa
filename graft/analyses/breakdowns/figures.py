"""The stratum and its recovery, by group."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from graft.analyses.breakdowns.numbers import Breakdown
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import INK, forest, wrapped
from graft.report.words import kind_name


def by_group(rows: Sequence[Breakdown]) -> Figure:
    """The stratum's share and its recovery, for subjects, levels or runs."""
    labels = [f"{wrapped(row.group, 22)}\nn = {row.problems:,}" for row in rows]
    kinds = [kind for kind in rows[0].by_kind if any(row.by_kind.get(kind) for row in rows)]
    height = 1.3 + style.row_inches(labels) * len(rows)
    figure, (panels,) = style.subplots(height, 1, 1 + bool(kinds), sharey=True, squeeze=False)
    left, right = panels[0], panels[-1]
    forest(left, [row.stratum_share for row in rows], color=INK)
    shares = [row.stratum_share for row in rows if row.stratum_share]
    if len(shares) > 1:
        pooled = sum(share.hits for share in shares) / sum(share.n for share in shares)
        left.axvline(pooled, color=style.GREY, linestyle="--", linewidth=1, label="If all were alike")
    for place, kind in enumerate(kinds):
        offset = (place - (len(kinds) - 1) / 2) * 0.66 / len(kinds)
        look = kind_of(kind).look
        estimates = [row.by_kind.get(kind) for row in rows]
        forest(right, estimates, offset, color=look.colour, marker=look.marker, label=kind_name(kind))
    left.set_yticks(range(len(rows)), labels)
    left.set(xlabel="In the stratum", xlim=(0, 1), xticks=[0, 0.5, 1])
    note = "Lines are 95% intervals."
    if kinds:
        right.set(xlabel="Stratum right", xlim=(0, None))
        right.locator_params("x", nbins=3)
        recovered = (found.n for row in rows for found in row.by_kind.values() if found)
        note += f" The right panel rests on {style.sizes(recovered, 'stratum problem')} a row."
    style.add_key(figure, note)
    return figure
