"""Commands that read problems and responses, and print a JSON line for each."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graft
from graft.cli.flags import Data, Json, RunFolder
from graft.cli.help import with_help
from graft.cli.results import print_run
from graft.errors import log
from graft.records import Problem
from graft.util.text import printable

_LISTED = 3


def _print_lines(rows: Iterable[Any]) -> None:
    for row in rows:
        print(json.dumps(row))


@with_help("graft problems mine.csv --limit 3", common="--limit --question-column --gold-column")
def problems(data: Data, **settings: Any) -> None:
    """Print a set of problems as graft reads it, one JSON line each.

    Use it to see that the right columns were found, before a run. It needs no model.
    """
    _print_lines(map(_as_read, graft.load_problems(data, **settings)))


def _as_read(problem: Problem) -> dict[str, Any]:
    row = {name: getattr(problem, name) for name in ("id", "question", "gold", "options")}
    return {**row, "other_golds": problem.other_golds} if problem.other_golds else row


@with_help(
    "graft twins gsm8k --limit 100 > twins.jsonl",
    common="--limit --twin-count --rewrites",
    model="Have this model write the rephrase and domain twins. The other rewrites need no model.",
    max_new_tokens="Let that model write at most this many tokens for a twin. [default: 512]",
)
def twins(
    data: Data,
    rewrites: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Use these rewrites: rename, reorder, inject, typos, distractor and neutral, or with --model also "
            "rephrase and domain. [default: the first six, or the last two with --model]",
        ),
    ] = None,
    **settings: Any,
) -> None:
    """Print rewrites of each problem that keep its answer.

    Each rewrite is a twin, and takes one JSON line. `graft run --twins FILE` solves them beside their originals.
    """
    from graft.commands.twins import twin_rows

    _print_lines(twin_rows(data, rewrites, settings))


@with_help("graft predict runs/first --data new.csv --to ranked.csv", common="--data --to --json")
def predict(
    folder: RunFolder,
    data: Annotated[
        str | None,
        Option(
            metavar="DATA",
            help="Rank the problems of this file or data set, and print one JSON line each. They need no golds.",
        ),
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Write that ranking to this .jsonl, .csv or .parquet file instead.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Fine-tune this text encoder as the predictor. [default: a linear model on TF-IDF with SVD]",
        ),
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Fine-tune the encoder for this many epochs. [default: 4]")
    ] = None,
    kl: Annotated[
        bool | None,
        Option(
            help="Also learn from how far the grafts move the first token's distribution. This loads the run's model."
        ),
    ] = None,
    probe: Annotated[
        bool | None,
        Option(
            help="Also learn from how sure the run's model is of each prompt, before it answers. This loads the model."
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Repeat the five-fold evaluation this many times. [default: 5]")
    ] = None,
    solver: Annotated[
        list[Path] | None,
        Option(
            metavar="RUN",
            help="Compare the predictor with another model's results in this run. The flag may be repeated.",
        ),
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Predict which problems a model will fail once they are reworded.

    It trains on a run that has twins, and says how well it does on held-out problems. With --data, it ranks new ones.
    """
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


@with_help("graft grade replies.jsonl")
def grade(
    path: Annotated[
        Path,
        Argument(
            metavar="FILE|RUN",
            help="Grade this file or this run. A file has the columns gold and response, and may have id, question "
            "and options.",
        ),
    ],
    **settings: Any,
) -> None:
    """Grade a file of replies, or grade a run again.

    For a file, it prints one JSON line a row. It needs no model.
    """
    from graft.commands.grade import grade_file
    from graft.commands.open_run import reported
    from graft.pipeline.regrade import regrade_run

    if path.is_dir():
        regrade_run(path, settings.get("strict"), settings.get("checker"))
        print_run(reported(path))
    else:
        _print_lines(grade_file(path, **settings))


@with_help(
    "graft import rollouts.jsonl --out runs/imported",
    common="--out --model --steps --data --grades",
    model="Record that this model wrote the replies, so that `graft run` can go on with it.",
    k="Count a problem as missed if its first k samples all miss. [default: the commonest number of samples]",
    temperature="Record the temperature at which the replies were sampled, if you know it. Give 0 for greedy ones.",
    top_p="Record the top-p with which the replies were sampled, if you know it.",
    max_new_tokens="Record the most tokens that one reply was allowed, if you know it.",
)
def import_(
    files: Annotated[list[Path], Argument(metavar="FILE", help="Read one model's replies from these files.")],
    out: Annotated[
        Path,
        Option(
            metavar="RUN",
            help="Make the run in this new or empty folder. With --steps, it may also be a history, to which the new "
            "steps are added.",
        ),
    ],
    step: Annotated[int | None, Option(metavar="N", help="Take only this step of a training log.")] = None,
    steps: Annotated[
        str | None,
        Option(
            metavar="all|A-B",
            help="Keep all of a training log's steps, or those from A to B, each apart. The run is then a history.",
        ),
    ] = None,
    arms: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Say how each file's replies were decoded, with one name a file, such as "
            "sample,sample,greedy,zero@26.",
        ),
    ] = None,
    response_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Take the reply, or a list of replies, from this column. Dots reach into objects, as in "
            "result.text. [default: detected]",
        ),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="FILE", help="Take the problems from this file, for a log that has only their prompts or ids."),
    ] = None,
    grades: Annotated[
        str | None,
        Option(
            metavar="source",
            help="Give source to take the log's own rewards as the grades. [default: graft grades each reply]",
        ),
    ] = None,
    reward_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Take the log's own reward from this column. [default: detected]")
    ] = None,
    reward_threshold: Annotated[
        float | None,
        Option(metavar="X", help="Count a reward of at least this as right, where rewards are not just 0 or 1."),
    ] = None,
    **settings: Any,
) -> None:
    """Make a run from replies that a trainer or an evaluation logged.

    It grades them, reports which problems were never solved and why, and needs no model.
    """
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
        scope = " in the last visits" if steps else ""
        print(f"Disagreements with the source's grades{scope}: {count:,}, all in {out / DISAGREEMENTS}")
    with (run.path / DISAGREEMENTS).open() as lines:
        for row in map(json.loads, islice(lines, _LISTED)):
            ours, theirs = ("right", "wrong") if row["correct"] else ("wrong", "right")
            answer = "no answer" if row["answer"] is None else row["answer"][:60]
            verdicts = f"{answer} against {row['gold'][:60]} is {ours}; the source said {theirs}"
            print(printable(f"  {row['problem_id']} {row['arm']}: {verdicts}"))
