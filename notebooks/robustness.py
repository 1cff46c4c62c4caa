# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

app = marimo.App(app_title="Robustness")


@app.cell
def _():
    from html import escape

    import marimo as mo

    import graft

    def notice(message, kind="danger"):
        """Shows a message as plain text. `marimo run` would hide an error that was raised."""
        return mo.callout(mo.Html(f"<p>{escape(str(message))}</p>"), kind=kind)

    mo.md("""
    # Accuracy against robustness

    A twin is a rewrite of a problem that keeps its answer. Does a solved problem stay solved in its twins? This opens
    on the recorded demo, or on the run given as `-- --out RUN`, and needs no model. The demo has one greedy chain a
    twin. For accuracies, add `--twins builtin --twin-samples 10` to `graft run`.
    """)
    return graft, mo, notice


@app.cell
def _(graft, mo, notice):
    _out = mo.cli_args().get("out")
    try:
        run = graft.open_run(str(_out)) if _out else graft.demo(report=False)
        _found = run.summary()["fragility"]
    except Exception as _error:
        mo.stop(True, notice(_error))
    sampled = bool(_found and _found["robustness"])
    _lacking = notice("No solved problem of this run has twins. Add --twins builtin to graft run.", "warn")
    mo.stop(not sampled and not (_found and _found["ccd"]), _lacking)
    compared_arms = None if sampled else [_found["label"]]  # the one chain that CCD reads, which is usually greedy's
    measure = "max_acc_drop" if sampled else "ccd"
    problems = run.table("problems").dropna(subset=measure).sort_values(measure, ascending=False, kind="stable")
    # The distractor and the neutral twin are baselines, which neither measure counts.
    variants = run.table("twins").query("rewrite not in ('distractor', 'neutral') and twin_of in @problems.problem_id")
    _outcome = "accuracy" if sampled else "correct"
    variants = variants.dropna(subset=_outcome).sort_values(_outcome, kind="stable")
    variants["rank"] = range(1, len(variants) + 1)
    _meaning = (
        "The drop is a problem's accuracy less that of its worst rewrite."
        if sampled
        else "CCD is the share of a solved problem's twins that fail."
    )
    _words = mo.md(f"{_meaning} Luck alone fails some twins. Only a gap from the dashed line is the rewrites' doing.")
    mo.vstack([run.figure("robustness" if sampled else "ccd"), _words])
    return compared_arms, measure, problems, run, sampled, variants


@app.cell
def _(measure, mo, problems, sampled):
    _wording = "{} (its accuracy drops by {:.0%})" if sampled else "{} ({:.0%} of its twins fail)"
    _rows = zip(problems.problem_id, problems[measure], strict=True)
    _labels = {_wording.format(name, value): name for name, value in _rows}
    problem = mo.ui.dropdown(_labels, next(iter(_labels)), label="Problem")
    mo.vstack([mo.md("## One problem and its twins\n\nThe most fragile problems come first."), problem])
    return (problem,)


@app.cell
def _(mo, problem, problems, run, sampled, variants):
    own = variants[variants.twin_of == problem.value]
    mo.stop(not sampled)
    figure = run.figure("ranked")
    _axes = figure.axes[0]
    _ink = _axes.xaxis.label.get_color()
    _axes.scatter(own["rank"], own.accuracy, 70, "none", edgecolors=_ink, zorder=4, clip_on=False)
    _accuracy = problems.set_index("problem_id").accuracy[problem.value]
    _axes.axhline(_accuracy, color=_ink, linestyle=":", clip_on=False)
    mo.vstack([figure, mo.md("The rings are this problem's twins, and the dotted line is its own accuracy.")])
    return


@app.cell
def _(compared_arms, problem, run):
    view = run.show(problem.value, compared_arms)
    view
    return


@app.cell
def _(mo, problem, sampled, variants):
    _labels = {}
    for _number, _row in enumerate(variants[variants.twin_of == problem.value].itertuples(), 1):
        _greedy = "right" if _row.correct else "wrong"
        _outcome = f"{_row.accuracy:.0%} right" if sampled else _greedy
        _labels[f"{_number}. {_row.rewrite} ({_outcome})"] = _row.id
    twin = mo.ui.dropdown(_labels, next(iter(_labels)), label="Twin")
    twin
    return (twin,)


@app.cell
def _(run, twin):
    twin_view = run.show(twin.value)
    twin_view
    return


if __name__ == "__main__":
    app.run()
