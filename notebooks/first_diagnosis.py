import marimo

app = marimo.App(app_title="A first diagnosis")


@app.cell
def _():
    from html import escape

    import marimo as mo

    import graft

    mo.md("""
    # A first diagnosis

    Which of the problems that every sample missed can be recovered? This opens on the recorded demo, and needs no
    model. Settings after `--` run a study of your own, and decode whatever it lacks:
    `marimo edit first_diagnosis.py -- --data gsm8k --limit 40 --out runs/gsm8k`.
    """)
    return escape, graft, mo


@app.cell
def _(escape, graft, mo):
    settings = {name.replace("-", "_"): value for name, value in mo.cli_args().to_dict().items()}
    try:
        if settings.keys() == {"out"} and graft.status(settings["out"])["finished"]:
            run = graft.open_run(settings["out"])
        else:
            run = graft.run(**{"out": "runs/notebook", **settings}) if settings else graft.demo(report=False)
    except Exception as error:  # `marimo run` would show nothing at all
        mo.stop(True, mo.callout(mo.Html(f"<p>{escape(str(error))}</p>"), kind="danger"))
    run
    return (run,)


@app.cell
def _(escape, graft, mo, run):
    try:
        _figure = run.figure("recovery")
    except graft.GraftError as _error:
        _figure = mo.callout(mo.Html(f"<p>{escape(str(_error))}</p>"), kind="warn")
    mo.vstack(
        [
            mo.md("""
            ## Is it more than luck?

            These problems were selected on noise, so any further tries recover some of them. Grafts have earned
            something only where they lie above more samples and branching.
            """),
            _figure,
        ]
    )
    return


@app.cell
def _(mo, run):
    verdicts = run.table("problems")[["problem_id", "verdict", "cause", "rate", "gold", "question"]].round(2)
    mo.vstack(
        [
            mo.md('## Each problem\n\n`run.export("recovered", "recovered.jsonl")` writes the recovered ones.'),
            mo.ui.table(verdicts, selection=None, wrapped_columns=["question"]),
        ]
    )
    return


if __name__ == "__main__":
    app.run()
