"""The tables that `graft export` writes."""

import json
from collections.abc import Callable, Iterator
from itertools import compress, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from graft.analyses.base import analyses
from graft.analyses.contents import Contents
from graft.analyses.details import problem_facts
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.history.visits import history_columns, problem_visits
from graft.analyses.mechanism.numbers import mechanism_of
from graft.analyses.rates.numbers import success_bound
from graft.analyses.repeating import resume_flags
from graft.analyses.sampling.numbers import first_success
from graft.analyses.table import RIGHT, UNKNOWN
from graft.arms.registry import parse_arm
from graft.errors import GraftError, log, suggest
from graft.export.keep import write_kept
from graft.export.recovered import chat_rows, identity, trl_rows
from graft.export.verl import verl_rows
from graft.problems.duplicates import duplicate_of
from graft.records import Chain, Grade, Problem
from graft.report.commands import resume_command
from graft.tables.writing import write_table

if TYPE_CHECKING:
    import pandas as pd

Rows = Iterator[dict[str, Any]]
_TEXT, _IDS = pa.string(), pa.list_(pa.int64())
_CHAT = pa.list_(pa.struct({"role": _TEXT, "content": _TEXT}))
# Stated, so that chains stream to the file; the smaller tables' types are inferred.
_CHAINS = pa.schema(
    {
        **dict.fromkeys(("problem_id", "question", "gold"), _TEXT),
        **dict.fromkeys(("options", "other_golds"), pa.list_(_TEXT)),
        **{"messages": _CHAT, "prompt": _TEXT, "step": pa.int64(), "arm": _TEXT},
        **{"prompt_tokens": _IDS, "tokens": _IDS, "text": _TEXT, "stop": _TEXT, "answer": _TEXT},
        **{"correct": pa.bool_(), "outcome": _TEXT, "answer_source": _TEXT, "twin_of": _TEXT, "rewrite": _TEXT},
        "applied": pa.bool_(),
    }
)

_HISTORY = pa.schema({"problem_id": _TEXT, **dict.fromkeys(("step", "samples", "right_samples"), pa.int64())})
_PROBES = pa.schema(
    {
        **{"problem_id": _TEXT, "arm": _TEXT, "layer": pa.int64(), "step": pa.int64()},
        **dict.fromkeys(("l2", "relative_l2", "cosine", "attention_change", "kl"), pa.float64()),
        **{"departure": pa.int64(), "recovered": pa.bool_(), "prefill_attention_change": pa.float64()},
    }
)


def _chains_by_step(run: Contents, problem: Problem) -> Iterator[tuple[int | None, Chain, Grade | None]]:
    """Gives the chains of every step of a history. Those of any other run have no step."""
    if run.history:
        return run.history.all_chains(problem.key)
    return ((None, chain, grade) for chain, grade in run.chains_of(problem))


def chain_rows(run: Contents) -> Rows:
    for problem in (*run.problems, *run.twins):
        prompt_tokens = run.ledger.prompt_tokens(problem.key)
        for step, chain, grade in _chains_by_step(run, problem):
            yield {
                **identity(problem),
                "messages": problem.messages and list(problem.messages),
                "prompt": problem.prompt,
                "step": step,
                "arm": chain.arm,
                "prompt_tokens": None if parse_arm(chain.arm).told else prompt_tokens,
                "tokens": None if chain.tokens is None else list(chain.tokens),
                "text": chain.text,
                "stop": chain.stop,
                "answer": grade and grade.answer,
                "correct": grade and grade.correct,
                "outcome": grade and grade.outcome,
                "answer_source": grade and grade.source,
                "twin_of": problem.twin_of,
                "rewrite": problem.rewrite,
                "applied": chain.applied,
            }


def problem_rows(run: Contents, find_duplicates: bool = True) -> Rows:
    duplicates = duplicate_of(run.problems) if find_duplicates else [None] * len(run.problems)
    table, samples = run.table, run.design.samples
    bounds, right_samples = success_bound(table), table.right(samples).sum(1)
    drawn_samples = table.present[:, table.columns(samples)].sum(1)
    (taken, succeeded), tries = first_success(table), table.result[:, table.columns(table.tries)]
    fragility = twins.problem_columns() if (twins := fragility_of(run)) else repeat({})
    for row, (problem, verdict) in enumerate(zip(run.problems, run.verdicts, strict=True)):
        ours = {
            **identity(problem),
            "verdict": verdict,
            "right_samples": int(right_samples[row]),
            "drawn_samples": int(drawn_samples[row]),
            "right_arms": [arm.name for arm in compress(table.tries, tries[row] == RIGHT)],
            "tries": int((tries[row] != UNKNOWN).sum()),
            "first_success": int(taken[row]) if succeeded[row] else None,
            "success_bound": float(bounds[row]) if verdict == "unsolved" else None,
            **next(fragility),
            **problem_facts(run, row),
            **history_columns(run, row),
            "duplicate_of": duplicates[row],
        }
        yield _merged(problem, ours)


def history_rows(run: Contents) -> Rows:
    if not run.history:
        raise GraftError(f"{run.path} is no history. To make one: graft import LOG --steps all --out NEW")
    problems = (*run.problems, *run.twins)
    return ({"problem_id": problem.id, **vars(visit)} for problem in problems for visit in problem_visits(run, problem))


def twin_rows(run: Contents) -> Rows:
    if fragility := fragility_of(run):
        yield from fragility.twin_rows()


_TABLES: dict[str, dict[str | None, Callable[[Contents], Rows]]] = {
    "chains": {None: chain_rows},
    "problems": {None: problem_rows},
    "history": {None: history_rows},
    "recovered": {None: chat_rows, "trl": trl_rows, "verl": verl_rows},
    "twins": {None: twin_rows},
    "probes": {None: lambda run: mechanism_of(run).probe_rows()},
    "attention": {None: lambda run: mechanism_of(run).attention_rows()},
    "lens": {None: lambda run: mechanism_of(run).lens_rows()},
}


# The columns of a file of recovered problems that has no rows, by format.
_CHAT_COLUMNS = {None: ("prompt", "completion", "messages"), "trl": ("prompt", "completion"), "verl": ("prompt",)}


def frame(run: Contents, what: str) -> "pd.DataFrame":
    """An export's rows, or one analysis of the summary, for pandas."""
    import pandas as pd

    tables = {name: table for analysis in analyses() for name, table in analysis.tables.items()}
    if what in tables:
        return pd.json_normalize(list(tables[what](run.summary)), sep="_")
    if what not in _TABLES:
        raise GraftError(f"There is no table {what!r}. {suggest(what, [*_TABLES, *tables])}")
    return pd.DataFrame(_TABLES[what][None](run))


def export(run: Contents, what: str, format: str | None, to: Path, options: dict[str, Any]) -> None:
    if what not in (known := [*_TABLES, "keep", "activations"]):
        raise GraftError(f"There is no table {what!r}. {suggest(what, known)}")
    if format not in _TABLES.get(what, [None]):
        raise GraftError(f"{what} has no format {format!r}. Only recovered has formats: trl and verl.")
    if extra := [name for name in options if what != "keep" or name not in ("where", "data", "not_in")]:
        raise GraftError(f"--{extra[0].replace('_', '-')} does not go with --what {what}. Leave it out.")
    if what in ("probes", "attention", "lens") and run.rated.any() and not next(mechanism_of(run).observations(), None):
        raise GraftError(f"{run.path} has no probes. First: graft probe {run.path}")
    if what == "twins" and not run.twins:
        command = resume_command(str(run.path), resume_flags(run.header), "--twins", "builtin")
        raise GraftError(f"{run.path} has no twins. First: {command}")
    if what == "keep":
        write_kept(run, problem_rows(run, "duplicate_of" in options.get("where", "")), to, **options)
    elif what == "recovered":
        if "recovered" not in run.verdicts:
            log.warning("No problem has been recovered, so the file has no rows.")
        rows = list(_TABLES[what][format](run))
        write_table(to, rows, None if rows else pa.schema(dict.fromkeys(_CHAT_COLUMNS[format], _CHAT)))
    else:
        write_table(
            to, _TABLES[what][format](run), {"chains": _CHAINS, "history": _HISTORY, "probes": _PROBES}.get(what)
        )


def _merged(problem: Problem, ours: dict[str, Any]) -> dict[str, Any]:
    """`ours`, then the source's columns. One that has a name of ours and another value gets a prefix."""
    row = dict(ours)
    for name, value in problem.columns.items():
        if name in ours and json.dumps(value) != json.dumps(ours[name]):
            while name in row or name in problem.columns:
                name = f"source_{name}"
        row[name] = value
    return row
