"""The stratum and its recovery, by group."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from graft.analyses.breakdowns.numbers import Breakdown
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import INK, forest, wrapped
from graft.report.words import kind_name


def by_group(rows: Sequence[Breakdown]) -> Figure:
    """The stratum's share and its recovery, for subjects, levels or runs."""
    labels = [wrapped(row.group) for row in rows]
    lines = max(label.count("\n") for label in labels) + 1
    figure, (left, right) = style.subplots(1.2 + max(0.38, 0.19 * lines) * len(rows), 1, 2, sharey=True)
    forest(left, [row.stratum_share for row in rows], color=INK)
    kinds = list(rows[0].by_kind)
    for offset, kind in zip(np.linspace(-0.22, 0.22, len(kinds)).tolist(), kinds, strict=True):
        if any(estimates := [row.by_kind[kind] for row in rows]):
            forest(
                right,
                estimates,
                offset,
                color=kind_of(kind).look.colour,
                marker=kind_of(kind).look.marker,
                label=kind_name(kind),
            )
    left.set_yticks(range(len(rows)), labels)
    left.set(xlabel="Problems in the stratum", xlim=(0, 1))
    right.set(xlabel="Stratum recovered", xlim=(0, None))
    if right.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper right", ncols=3)
    else:
        right.remove()
    return figure
