"""Commands that read problems and responses, with no model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import graft
from graft.cli import options as o
from graft.cli.results import print_run
from graft.text import printable

_LISTED = 10


def problems(
    data: Annotated[str, Argument(help="A file, a hub set, a short name such as gsm8k, or builtin.")],
    limit: o.Limit = None,
    seed: o.Seed = None,
    split: o.Split = None,
    config: o.Config = None,
    question_column: o.QuestionColumn = None,
    gold_column: o.GoldColumn = None,
    id_column: o.IdColumn = None,
    options_column: o.OptionsColumn = None,
) -> None:
    """Print how DATA is read, a JSON line a problem."""
    for problem in graft.load_problems(**o.given(**locals())):
        print(json.dumps({name: getattr(problem, name) for name in ("id", "question", "gold", "options")}))


def grade(
    path: Annotated[Path, Argument(metavar="FILE|RUN", help="Rows with id, gold, response and maybe options.")],
    strict: o.Strict = None,
    checker: o.Checker = None,
) -> None:
    """Grade a file of responses, a JSON line a row; or regrade a run."""
    from graft.grading.rules import Rules
    from graft.pipeline import regrade

    if path.is_dir():
        regrade.regrade_run(path, strict, checker)
        run = graft.open_run(path)
        run.report()
        print_run(run)
    else:
        for row in regrade.grade_file(path, Rules.given(bool(strict), checker)):
            print(json.dumps(row))


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Rollouts of one model.")],
    out: Annotated[Path, Option(help="The new run folder.")],
    model: Annotated[str | None, Option(help="The model that wrote them.")] = None,
    k: Annotated[int | None, Option(help="Samples that define the stratum. [default: the commonest count]")] = None,
    temperature: Annotated[float | None, Option(help="The source's, if you know it.")] = None,
    top_p: Annotated[float | None, Option(help="The source's, if you know it.")] = None,
    max_new_tokens: Annotated[int | None, Option(help="The source's, if you know it.")] = None,
    step: Annotated[int | None, Option(help="The training step to keep from verl dumps.")] = None,
    checker: o.Checker = None,
    fragile_above: o.FragileAbove = None,
    strict: o.Strict = None,
    question_column: o.QuestionColumn = None,
    gold_column: o.GoldColumn = None,
    id_column: o.IdColumn = None,
    options_column: o.OptionsColumn = None,
) -> None:
    """Make a run from chains that were generated elsewhere."""
    from graft.pipeline.importing import DISAGREEMENTS, import_run
    from graft.problems.layouts import Columns
    from graft.rollouts import RolloutReader

    stated = o.given(
        model=model,
        k=k,
        temperature=temperature,
        top_p=top_p,
        max_new_tokens=max_new_tokens,
        strict=strict,
        fragile_above=fragile_above,
        checker=checker,
    )
    reader = RolloutReader(
        Columns(question_column, gold_column, id_column, options_column, needs_gold=not checker), step
    )
    disagreements = import_run(files, out, graft.Study(**stated), reader)
    run = graft.open_run(out)
    run.report()
    print_run(run)
    if disagreements:
        print(f"Disagreements with the source's grades: {len(disagreements):,}, all in {out / DISAGREEMENTS}")
    for row in disagreements[:_LISTED]:
        ours, theirs = ("right", "wrong") if row["correct"] else ("wrong", "right")
        answer = "no answer" if row["answer"] is None else row["answer"][:60]
        verdicts = f"{answer} against {row['gold'][:60]} is {ours}; the source said {theirs}"
        print(printable(f"  {row['problem_id']} {row['arm']}: {verdicts}"))
