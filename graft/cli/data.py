"""Commands that read problems and responses, and print a JSON line for each."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graft
from graft.cli.flags import Data, Json, RunFolder, noting
from graft.cli.results import print_run
from graft.errors import log
from graft.records import Problem
from graft.util.text import printable

_LISTED = 3
_KNOWN = "The source's, if you know it."


def _print_lines(rows: Iterable[Any]) -> None:
    for row in rows:
        print(json.dumps(row))


def problems(data: Data, **settings: Any) -> None:
    """Print how DATA is read, a JSON line a problem."""
    _print_lines(map(_as_read, graft.load_problems(data, **settings)))


def _as_read(problem: Problem) -> dict[str, Any]:
    row = {name: getattr(problem, name) for name in ("id", "question", "gold", "options")}
    return {**row, "other_golds": problem.other_golds} if problem.other_golds else row


@noting(model="The model that writes rephrase and domain twins.", max_new_tokens="Its cap. [default: 512]")
def twins(
    data: Data,
    rewrites: Annotated[str | None, Option(help="A list; rephrase and domain need --model.")] = None,
    **settings: Any,
) -> None:
    """Print answer-preserving rewrites, a JSON line a twin, and their coverage."""
    from graft.commands.twins import twin_rows

    _print_lines(twin_rows(data, rewrites, settings))


def predict(
    folder: RunFolder,
    data: Annotated[str | None, Option(help="Rank these problems, a JSON line each; they need no golds.")] = None,
    to: Annotated[Path | None, Option(help="Write the ranking to this .jsonl, .csv or .parquet file instead.")] = None,
    encoder: Annotated[str | None, Option(help="Fine-tune this text encoder. [default: TF-IDF with SVD]")] = None,
    epochs: Annotated[int | None, Option(help="For an encoder. [default: 4]")] = None,
    kl: Annotated[bool | None, Option(help="Add the first-token KL under grafts, which loads the run's model.")] = None,
    probe: Annotated[
        bool | None, Option(help="Add what the run's model makes of each prompt, before it answers.")
    ] = None,
    seeds: Annotated[int | None, Option(help="Repeats of the five-fold evaluation. [default: 5]")] = None,
    solver: Annotated[list[Path] | None, Option(metavar="RUN", help="Another model's run; may be repeated.")] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train and score the fragility predictor, or rank new problems with it."""
    from graft.analyses.contents import Contents
    from graft.analyses.fragility.predictor.words import predictor_section
    from graft.report.terminal import print_sections

    options: dict[str, Any] = {"encoder": encoder, "epochs": epochs, "kl": kl, "seeds": seeds, "probe": probe}
    result = graft.predict(folder, data=data, to=to, solver=solver or (), **options, **settings)
    if to:
        log.info("Wrote %s", to)
    elif data:
        _print_lines(result)
    elif as_json:
        print(json.dumps(result, indent=2))
    else:
        print_sections(predictor_section(Contents(folder).summary), tables=True)


def grade(
    path: Annotated[
        Path, Argument(metavar="FILE|RUN", help="Rows with gold and response, and maybe id, question and options.")
    ],
    **settings: Any,
) -> None:
    """Grade a file of responses, a JSON line a row; or regrade a run."""
    from graft.commands.grade import grade_file
    from graft.commands.open_run import reported
    from graft.pipeline.regrade import regrade_run

    if path.is_dir():
        regrade_run(path, settings.get("strict"), settings.get("checker"))
        print_run(reported(path))
    else:
        _print_lines(grade_file(path, **settings))


@noting(
    model="The model that wrote them.",
    k="Samples that define the stratum. [default: the commonest count]",
    **dict.fromkeys(("temperature", "top_p", "max_new_tokens"), _KNOWN),
)
def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Rollouts of one model.")],
    out: Annotated[Path, Option(help="The new run folder.")],
    step: Annotated[int | None, Option(help="The training step to keep.")] = None,
    steps: Annotated[
        str | None, Option(metavar="all|A-B", help="Keep these training steps, each apart, as a history.")
    ] = None,
    arms: Annotated[str | None, Option(help="Each file's arm, such as sample,sample,greedy,zero@26.")] = None,
    response_column: Annotated[
        str | None, Option(help="Holds the reply, or a list of them. Dots reach into objects. [default: detected]")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="The problems, for a log that has only their prompts or ids.")
    ] = None,
    grades: Annotated[
        str | None, Option(metavar="source", help="Take the log's own rewards as the grades, and grade nothing.")
    ] = None,
    reward_column: Annotated[str | None, Option(help="Holds the log's own reward. [default: detected]")] = None,
    reward_threshold: Annotated[
        float | None, Option(metavar="X", help="The least reward that is right, where rewards are not 0 or 1.")
    ] = None,
    **settings: Any,
) -> None:
    """Make a run from chains that were generated elsewhere."""
    from graft.store.folder import DISAGREEMENTS

    run = graft.import_run(
        files,
        out,
        step=step,
        steps=steps,
        arms=arms,
        response_column=response_column,
        data=data,
        grades=grades,
        reward_column=reward_column,
        reward_threshold=reward_threshold,
        **settings,
    )
    print_run(run)
    if count := run.summary()["imported"]["disagreements"]:
        print(f"Disagreements with the source's grades: {count:,}, all in {out / DISAGREEMENTS}")
    with (run.path / DISAGREEMENTS).open() as lines:
        for row in map(json.loads, islice(lines, _LISTED)):
            ours, theirs = ("right", "wrong") if row["correct"] else ("wrong", "right")
            answer = "no answer" if row["answer"] is None else row["answer"][:60]
            verdicts = f"{answer} against {row['gold'][:60]} is {ours}; the source said {theirs}"
            print(printable(f"  {row['problem_id']} {row['arm']}: {verdicts}"))
