"""`graft predict`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import graft
from graft.cli import options as o
from graft.errors import GraftError, log


def predict(
    folder: o.RunFolder,
    data: Annotated[str | None, Option(help="Rank these problems, a JSON line each; they need no golds.")] = None,
    to: Annotated[Path | None, Option(help="Write the ranking to this .jsonl, .csv or .parquet file instead.")] = None,
    encoder: Annotated[str | None, Option(help="Fine-tune this text encoder. [default: TF-IDF with SVD]")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For an encoder. [default: 4]")] = None,
    kl: Annotated[bool | None, Option(help="Add the first-token KL under grafts, which loads the run's model.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Repeats of the five-fold evaluation. [default: 5]")] = None,
    solver: Annotated[list[Path] | None, Option(metavar="RUN", help="Another model's run; may be repeated.")] = None,
    split: o.Split = None,
    config: o.Config = None,
    question_column: o.QuestionColumn = None,
    id_column: o.IdColumn = None,
    options_column: o.OptionsColumn = None,
    trust_remote_code: o.TrustRemoteCode = None,
    checker: o.Checker = None,
    device: o.Device = None,
    as_json: o.Json = False,
) -> None:
    """Train and score the fragility predictor, or rank new problems with it."""
    from graft.api import reopened
    from graft.problems import read_problems
    from graft.report.sections.predictor import described
    from graft.report.terminal import print_sections
    from graft.runs import predicting
    from graft.runs.contents import Contents
    from graft.store.tables import write_table

    if to and not data:
        raise GraftError("--to writes the ranking of --data. Give both.")
    run, asked = Contents(folder), o.given(encoder=encoder, epochs=epochs, kl=kl, seeds=seeds)
    predicting.check_trainable(run)
    columns = o.given(question_column=question_column, id_column=id_column, options_column=options_column)
    new = read_problems(data, split=split, config=config, needs_gold=False, **columns).problems if data else []
    saved = predicting.saved_predictor(run) if data and not solver else None
    if saved and not asked.items() <= saved.options.to_json().items():
        saved = None
    options, sensitivity = saved.options if saved else predicting.Options(**asked), None
    if options.kl:
        with reopened(
            folder, None, o.given(checker=checker, device=device, trust_remote_code=trust_remote_code), grafts="none"
        ) as job:
            from graft.pipeline.sensitivity import sensitivity as measured

            sensitivity = measured(job)
    if not saved:
        saved = predicting.train(run, options, solver or [], sensitivity, device or "auto")
        graft.open_run(folder).report()
    section = described(saved.evaluation)
    if not data:
        print(json.dumps(saved.evaluation.to_json(), indent=2)) if as_json else print_sections([section], tables=True)
        return
    log.info("%s", section.reading)
    ranking = predicting.rank(run, saved, new, sensitivity)
    if to:
        write_table(to, ranking)
        log.info("Wrote %s", to)
    else:
        print("\n".join(map(json.dumps, ranking)))
