"""pass@k, measured and extrapolated."""

from matplotlib.figure import Figure

from graft.analyses.sampling.numbers import ExtrapolatedPassRate, GreedyGap, MeasuredPassRate, PassAtK
from graft.report import style
from graft.report.style import INK, SAMPLE_COLOUR, as_percent
from graft.report.words import count


def pass_at_k(found: PassAtK, gap: GreedyGap | None) -> Figure:
    measured, beyond = found.measured, found.extrapolated
    figure, axes = style.subplots(3.2)
    ks, colour = [p.k for p in measured], SAMPLE_COLOUR
    axes.plot(ks, [p.value for p in measured], marker="s", color=colour, label="Measured", clip_on=False)
    axes.fill_between(ks, [p.low for p in measured], [p.high for p in measured], color=colour, alpha=0.12, linewidth=0)
    if beyond:
        line: list[MeasuredPassRate | ExtrapolatedPassRate] = [measured[-1], *beyond]
        further = [p.k for p in line]
        axes.plot(further, [p.value for p in line], "--", color=colour, label="Extrapolated")
        lows, highs = [p.low for p in line], [p.high for p in line]
        axes.fill_between(
            further, lows, highs, color=style.GREY, alpha=0.15, linewidth=0, label="What the counts allow"
        )
    if gap:
        axes.plot(1, gap.greedy, "D", color=INK, label="Greedy", clip_on=False)
    axes.set_xscale("log", base=2)
    ticks = sorted({k for k in ks if k <= 4 or not k & (k - 1)} | {ks[-1], *(p.k for p in beyond)})
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set(xlabel="Samples (k)", ylabel="pass@k", ylim=(0, 1))
    axes.minorticks_off()
    axes.grid(axis="y")
    as_percent(axes.yaxis)
    problems = style.sizes([found.n], "problem")
    style.add_key(figure, f"{problems}, with {count(found.samples, 'sample')} each. The blue band is a 95% interval.")
    return figure
