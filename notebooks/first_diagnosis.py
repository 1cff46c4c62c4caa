# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

app = marimo.App(app_title="A first diagnosis")


@app.cell
def _():
    from html import escape
    from pathlib import Path

    import marimo as mo

    import graft

    def notice(message, kind="danger"):
        """Shows a message as plain text. `marimo run` would hide an error that was raised."""
        return mo.callout(mo.Html(f"<p>{escape(str(message))}</p>"), kind=kind)

    mo.md("""
    # A first diagnosis

    Which of the problems that every sample missed can be recovered? This opens on the recorded demo, and needs no
    model. For a study of your own, add settings such as `-- --data gsm8k --limit 40 --out runs/gsm8k` to the command.
    A button then starts it.
    """)
    return Path, graft, mo, notice


@app.cell
def _(Path, graft, mo, notice):
    given = {name.replace("-", "_"): value for name, value in mo.cli_args().to_dict().items()}
    folder = Path(str(given.get("out", "runs/notebook"))).expanduser()
    try:
        study = graft.Study(**given | {"out": folder})
        is_stored = bool(given) and (folder / "run.json").exists()
        is_finished = is_stored and given.keys() == {"out"} and graft.status(folder)["finished"]
    except graft.GraftError as _error:
        mo.stop(True, notice(_error))
    can_start = bool(given) and not is_finished
    return can_start, folder, is_stored, study


@app.cell
def _(can_start, mo):
    start = mo.ui.run_button(label="Load the model and run the study")
    start if can_start else None
    return (start,)


@app.cell
def _(can_start, folder, graft, is_stored, mo, notice, start, study):
    _notes = []
    try:
        if start.value:
            with mo.status.spinner("The study is running. The terminal shows how far it is."):
                run = graft.run(study)
        elif is_stored:
            run = graft.open_run(folder)
            if can_start:
                _notes.append(notice(f"This is {folder} as it stands. The button decodes what it lacks.", "info"))
        else:
            run = graft.demo(report=False)
            if can_start:
                _notes.append(notice(f"This is the demo, since {folder} holds no run yet.", "info"))
    except Exception as _error:
        mo.stop(True, notice(_error))
    mo.vstack([*_notes, run])
    return (run,)


@app.cell
def _(graft, mo, notice, run):
    try:
        _figure = run.figure("recovery")
    except graft.GraftError as _error:
        _figure = notice(_error, "warn")
    _words = mo.md("""
    ## Is it more than luck?

    These problems were chosen because their samples missed, so any further tries recover some of them. A graft replaces
    one hidden state of the model. Grafts have earned something only where they lie above the other kinds of try.
    """)
    mo.vstack([_words, _figure])
    return


@app.cell
def _(mo, run):
    _order = ["recovered", "unsolved", "incomplete", "solved"]
    verdicts = run.table("problems")[["problem_id", "verdict", "question"]]
    verdicts = verdicts.sort_values("verdict", key=lambda column: column.map(_order.index), kind="stable")
    chosen = mo.ui.table(
        verdicts.to_dict("records"),
        selection="single",
        initial_selection=[0],
        page_size=5,
        wrapped_columns=["question"],
        show_column_summaries=False,
        show_data_types=False,
    )
    _words = mo.md("""
    ## Each problem

    Choose a row to read the model's replies, its chains. The recovered problems come first, and
    `run.export("recovered", "recovered.jsonl")` writes them for training.
    """)
    mo.vstack([_words, chosen])
    return (chosen,)


@app.cell
def _(chosen, mo, run):
    mo.stop(not chosen.value, mo.md("No problem is chosen."))
    view = run.show(chosen.value[0]["problem_id"])
    view
    return


if __name__ == "__main__":
    app.run()
