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

    Which of the problems that every sample missed can be recovered? Any further tries recover some by luck. So grafts,
    which replace one hidden state of the model, have earned something only where they beat the other kinds of try.

    This opens on the recorded demo, and needs no model. For a study of your own, add settings such as
    `-- --data gsm8k --limit 40 --out runs/gsm8k` to the command. A button then starts it.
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
def _(mo, run):
    verdicts = run.table("problems")[["problem_id", "verdict"]]
    _counts = verdicts.verdict.value_counts()
    _order = [name for name in ("recovered", "unsolved", "incomplete", "solved") if name in _counts]
    _labels = {f"{name} ({_counts[name]:,})": name for name in _order}
    verdict = mo.ui.dropdown(_labels, next(iter(_labels)), label="Verdict")
    mo.md("""
    ## Each problem

    Choose a problem to read the model's replies, its chains. It is recovered if its first samples all missed and
    another try was right. `run.export("recovered", "recovered.jsonl")` writes those for training.
    """)
    return verdict, verdicts


@app.cell
def _(mo, verdict, verdicts):
    _ids = verdicts.problem_id[verdicts.verdict == verdict.value].tolist()
    problem = mo.ui.dropdown(_ids, _ids[0], label="Problem")
    mo.hstack([verdict, problem], justify="start", wrap=True)
    return (problem,)


@app.cell
def _(problem, run):
    view = run.show(problem.value)
    view
    return


if __name__ == "__main__":
    app.run()
