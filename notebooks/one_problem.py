# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

app = marimo.App(app_title="One problem, taken apart")


@app.cell
def _():
    from html import escape

    import marimo as mo
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    import graft

    def notice(message, kind="danger"):
        """Shows a message as plain text. `marimo run` would hide an error that was raised."""
        return mo.callout(mo.Html(f"<p>{escape(str(message))}</p>"), kind=kind)

    mo.md("""
    # One problem, taken apart

    A graft replaces one hidden state of the model: `zero@26` puts zeros in place of block 26's output. This follows one
    graft through one problem. It reads the recorded demo, or the run given as `-- --out RUN`, and needs no model.
    Problems that a graft recovered come first.
    """)
    return Figure, MaxNLocator, graft, mo, notice


@app.cell
def _(graft, mo, notice):
    _out = mo.cli_args().get("out")
    try:
        run = graft.open_run(str(_out)) if _out else graft.demo(report=False)
        probes, lens, attention = map(run.table, ("probes", "lens", "attention"))
    except Exception as _error:
        mo.stop(True, notice(_error))
    mo.stop(probes.empty, notice("This run has no probes. Add them with: graft probe RUN", "warn"))
    pairs = probes.drop_duplicates(["problem_id", "arm"]).sort_values("recovered", ascending=False, kind="stable")
    problem = mo.ui.dropdown(list(pairs.problem_id.unique()), pairs.problem_id.iloc[0], label="Problem")
    return attention, lens, pairs, probes, problem, run


@app.cell
def _(mo, pairs, problem):
    _rows = pairs[pairs.problem_id == problem.value].itertuples()
    _arms = {f"{row.arm} (recovers it)" if row.recovered else row.arm: row.arm for row in _rows}
    arm = mo.ui.dropdown(_arms, next(iter(_arms)), label="Graft")
    mo.hstack([problem, arm], justify="start", wrap=True)
    return (arm,)


@app.cell
def _(arm, problem, run):
    def chosen(table):
        return table[(table.problem_id == problem.value) & (table.arm == arm.value)]

    view = run.show(problem.value, ["greedy", arm.value])
    view
    return (chosen,)


@app.cell
def _(Figure, MaxNLocator, attention, chosen, mo, probes):
    def heat_map(rows, across, value, title, label):
        figure = Figure(figsize=(3.4, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.set(title=title, xlabel=label, ylabel="Block")
        values = rows.pivot(index="layer", columns=across, values=value)
        if (values > 0).any(axis=None):
            changed = values.where(values > 0)
            figure.colorbar(axes.pcolormesh(values.columns, values.index, changed, norm="log", cmap="cividis_r"))
        else:
            axes.text(0.5, 0.5, "Nothing changed.", ha="center")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        return figure

    _maps = [heat_map(chosen(probes), "step", "relative_l2", "Relative change of state", "Step of greedy's chain")]
    if not attention.empty:
        _maps.append(heat_map(chosen(attention), "head", "total_variation", "Share of attention moved", "Head"))
    _words = mo.md("""
    ## What the graft changes

    Both passes read greedy's tokens, one with the graft and one without. Step 0 is the prompt's last token, where the
    graft acts. A blank cell did not change at all.
    """)
    mo.vstack([_words, mo.hstack(_maps, justify="start", wrap=True)])
    return


@app.cell
def _(chosen, lens, mo):
    _top = chosen(lens).query("rank == 1")
    _top = _top.assign(token=[f"{row.text!r} ({row.p:.0%})" for row in _top.itertuples()])
    _table = _top.pivot(index=["layer", "kl"], columns="side", values="token").reset_index().round(2)
    _titles = {"layer": "Block", "clean": "Without", "grafted": "With the graft", "kl": "KL"}
    _words = mo.md("""
    ## The logit lens

    The lens reads each block's state as if it were the last. Here is the likeliest first token, without and with the
    graft, and the KL divergence between the two distributions.
    """)
    _rows = _table[list(_titles)].rename(columns=_titles).to_dict("records")
    mo.vstack([_words, mo.ui.table(_rows, selection=None, show_column_summaries=False, show_data_types=False)])
    return


if __name__ == "__main__":
    app.run()
