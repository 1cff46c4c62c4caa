"""The blind-spot grid's tables and figures, beside the ranges that Zhou et al. (arXiv:2606.19636) report.

python analysis/blind_spot.py --runs runs/blind-spot --to runs/blind-spot/paper
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from graft.analyses.base import Summary
from graft.analyses.contents import Contents
from graft.analyses.label_free.numbers import LabelFreeResults
from graft.analyses.overlap.numbers import OverlapResults
from graft.analyses.paper.numbers import published
from graft.analyses.recovery.numbers import Recovery, RecoveryResults
from graft.arms.design import GRAFTS
from graft.arms.registry import kind_of
from graft.records import Estimate
from graft.report import style, words
from graft.report.tables import latex, markdown

STUDIES = Path(__file__).parent.parent / "experiments" / "blind-spot"


def recovery_of(summary: Summary) -> Recovery:
    return summary.of(RecoveryResults).recovery


def paper_recovery(summary: Summary) -> Estimate | None:
    counted = summary.of(RecoveryResults).paper_count
    return counted.grafts if counted else None


def greedy_recovery(summary: Summary) -> Estimate | None:
    return curve[0] if (curve := recovery_of(summary).curves[GRAFTS]) else None


def largest_jaccard(summary: Summary) -> float | None:
    sets = summary.of(OverlapResults).fix_sets
    matrix = sets.jaccard if sets else []
    return max((value for i, row in enumerate(matrix) for value in row[:i] if value is not None), default=None)


def lift_at_a_tenth(summary: Summary) -> float | None:
    ranking = summary.of(LabelFreeResults).label_free
    return next(b.lift for b in ranking.budgets if b.percent == 10) if ranking else None


def span_of(column: int) -> tuple[float, float]:
    """Of the paper's counts: the stratum's share, or a share of the stratum."""
    cells = [cell for row in published().counts.values() for cell in row.values()]
    rates = [round(cell[column] / (cell[0] if column else published().problems), 3) for cell in cells]
    return min(rates), max(rates)


# Each rate, with its published range over the twelve cells.
RATES: dict[str, tuple[Callable[[Summary], Estimate | None], tuple[float, float] | None]] = {
    "Stratum": (lambda s: s.stratum_share, span_of(0)),
    "Greedy (R1)": (greedy_recovery, span_of(1)),
    "Grafts (R6)": (paper_recovery, span_of(3)),
    "More samples": (lambda s: recovery_of(s).resample, None),
    "Branching": (lambda s: recovery_of(s).by_kind["branch"], None),
}
OTHERS = {"Largest Jaccard": (largest_jaccard, "at most 0.47"), "Lift, top 10%": (lift_at_a_tenth, "3 to 5")}
MATHS_RANGE = "10.3% to 22.9%"


def table(cells: dict[str, Summary | None]) -> list[list[str]]:
    rows = [["Cell", *RATES, *OTHERS]]
    for name, summary in cells.items():
        if summary is None:
            rows.append([name, *["not run"] * (len(RATES) + len(OTHERS))])
        else:
            rates = [words.cell(read(summary)) for read, _ in RATES.values()]
            rows.append([name, *rates, *(words.number(read(summary), 2) for read, _ in OTHERS.values())])
    ranges = [" to ".join(f"{100 * end:g}%" for end in span) if span else "–" for _, span in RATES.values()]
    rows.append(["Published, all cells", *ranges, *(text for _, text in OTHERS.values())])
    rows.append(["Published, maths cells", *(MATHS_RANGE if name == "Grafts (R6)" else "–" for name in rows[0][1:])])
    return rows


def rates_figure(cells: dict[str, Summary | None]) -> Figure:
    figure = style.canvas(1.3 + 0.3 * len(cells))
    panels = figure.subplots(1, 3, sharey=True)
    colours = style.INK, style.INK, style.GRAFT_COLOUR
    for axes, colour, (title, (read, span)) in zip(panels, colours, RATES.items(), strict=False):
        band = axes.axvspan(*span, color=style.PALE, alpha=0.6, linewidth=0)
        style.forest(axes, [summary and read(summary) for summary in cells.values()], color=colour)
        axes.set(title=title, xlim=(0, None))
    panels[0].set_yticks(range(len(cells)), [name if cells[name] else f"{name} (not run)" for name in cells])
    figure.legend([band], ["Published range"], loc="outside lower right")
    return figure


def curves_figure(finished: dict[str, Summary]) -> Figure:
    rows = -(-len(finished) // 3)
    figure = style.canvas(0.8 + 1.9 * rows)
    panels = figure.subplots(rows, 3, sharey=True, squeeze=False).ravel()
    for axes, (name, summary) in zip(panels, finished.items(), strict=False):
        axes.vlines(6, *RATES["Grafts (R6)"][1], color=style.PALE, linewidth=8, label="Published R6")
        for kind, curve in recovery_of(summary).curves.items():
            shown = kind_of(kind).look
            look = {"color": shown.colour, "marker": shown.marker, "label": words.kind_name(kind)}
            axes.plot([p.chains for p in curve or ()], [p.rate for p in curve or ()], markersize=3, **look)
        axes.set(title=name, xlabel="Chains", xticks=[2, 4, 6, 8])
        style.as_percent(axes.yaxis)
    for axes in panels[len(finished) :]:
        axes.remove()
    panels[0].set(ylabel="Stratum recovered", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path, default=Path("runs/blind-spot"), help="holds a run folder per study file")
    parser.add_argument("--to", type=Path, default=Path("runs/blind-spot/paper"))
    args = parser.parse_args()
    folders = [args.runs / study.stem for study in sorted(STUDIES.glob("*.toml"))]
    cells = {f.name: Contents(f).summary if (f / "run.json").exists() else None for f in folders}
    args.to.mkdir(parents=True, exist_ok=True)
    for suffix, form in (("md", markdown), ("tex", latex)):
        (args.to / f"cells.{suffix}").write_text(form("The sampling blind spot", table(cells)), "utf-8")
    with style.styled():
        figures = {"rates": rates_figure(cells)}
        if finished := {name: summary for name, summary in cells.items() if summary}:
            figures["curves"] = curves_figure(finished)
    for name, figure in figures.items():
        for kind in ("png", "pdf"):
            (args.to / f"{name}.{kind}").write_bytes(style.encode(figure, kind))
    print((args.to / "cells.md").read_text("utf-8"))


if __name__ == "__main__":
    main()
