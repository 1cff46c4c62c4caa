"""Commands that read a run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import graft
from graft.cli.flags import Json, RunFolder
from graft.cli.help import with_help
from graft.errors import GraftError, log, suggest
from graft.records import Chain, Grade, Problem
from graft.util.text import printable

if TYPE_CHECKING:
    from graft.analyses.contents import Contents
    from graft.commands.open_run import Run


def print_run(run: "Run") -> None:
    from graft.analyses.presenting import print_summary

    print_summary(run.typed_summary, str(run.path))
    log.info("Report: %s", run.path / "report.html")


@with_help("graft demo")
def demo(
    out: Annotated[Path, Option(metavar="RUN", help="Unpack the run into this folder.")] = Path("runs/demo"),
) -> None:
    """Unpack a real, finished run, and report on it.

    It needs no model and no network.
    """
    print_run(graft.demo(out))


@with_help("graft report runs/demo")
def report(folder: RunFolder, as_json: Json = False) -> None:
    """Print a run's summary, and write its page, RUN/report.html."""
    run = graft.open_run(folder)
    if as_json:
        print(json.dumps(run.summary(), indent=2))
    else:
        run.report()
        print_run(run)


@with_help("graft status runs/demo")
def status(folder: RunFolder, as_json: Json = False) -> None:
    """Say how much of a run is done, left and failed.

    It needs no model, and works while the run is going.
    """
    from graft.analyses.contents import Contents
    from graft.pipeline.status import status_of
    from graft.report.words import about, count

    found = status_of(Contents(folder))
    if as_json:
        print(json.dumps(found.to_json(), indent=2))
        return
    problems, chains, tokens = found.problems, found.chains, found.tokens
    state = "Finished." if found.finished else printable(f"Not running. To go on: {found.command}")
    print(f"Running, with {count(found.writers, 'writer')}." if found.writers else state)
    print(f"Problems: {problems.done:,} done, {problems.left:,} left, {problems.skipped:,} skipped.")
    likely = f" (about {about(chains.expected)} with those that they lead to)" * (chains.expected > chains.left)
    print(f"Chains: {chains.done:,} done, {chains.left:,} left{likely}.")
    print(f"Failed: {count(chains.failed, 'grade')}, {count(chains.damaged, 'record')}; {chains.ungraded:,} ungraded.")
    print(
        f"Tokens: {tokens.generated:,} generated" + f", about {about(tokens.expected)} left" * bool(chains.left) + "."
    )


@with_help(
    "graft export runs/demo --what problems --to problems.csv",
    common="--what --to --where --format",
    model="For activations, load the run's model from this name or folder, if it has moved.",
    layer="For activations, read the states of these blocks. [default: the run's]",
    at="For activations, read the states at these places. [default: last]",
    component="For activations, read the outputs of these parts: block, attn, mlp or head:N. [default: block]",
)
def export(
    folder: RunFolder,
    what: Annotated[
        str,
        Option(
            metavar="TABLE",
            help="Choose the table. For training, keep has the source's rows that pass your filter, and recovered "
            "has the recovered problems. The others are problems, chains, history, twins, probes, attention, "
            "lens and activations.",
        ),
    ],
    to: Annotated[
        Path,
        Option(metavar="FILE", help="Write this .jsonl, .csv or .parquet file. Activations go to a .safetensors file."),
    ],
    format: Annotated[
        str | None,
        Option(
            metavar="trl|verl",
            help="For recovered, write trl's prompts and completions, or verl's problems. [default: trl's columns, "
            "and messages too]",
        ),
    ] = None,
    where: Annotated[
        str | None,
        Option(
            metavar="EXPR", help="For keep, take the problems that meet this condition, such as '0.05 < rate < 0.8'."
        ),
    ] = None,
    data: Annotated[
        str | None,
        Option(
            metavar="FILE", help="For keep, take each problem's rows from this file, and not from the run's source."
        ),
    ] = None,
    not_in: Annotated[
        list[str] | None,
        Option(
            metavar="DATA", help="For keep, leave out the problems that are also in this set. The flag may be repeated."
        ),
    ] = None,
    arms: Annotated[
        str | None, Option(metavar="LIST", help="For activations, read the chains of these arms. [default: greedy]")
    ] = None,
    **settings: Any,
) -> None:
    """Write a run's results, or the rows to train on, as a table."""
    options = {"where": where, "data": data, "not_in": not_in or None, "arms": arms}
    log.info("Wrote %s", graft.open_run(folder).export(what, to, format=format, **options, **settings))


@with_help(
    "graft show runs/demo builtin-6 --arms greedy,sample:0",
    common="--arms --step --lens",
    model="For --lens, load the run's model from this name or folder, if it has moved.",
)
def show(
    folder: RunFolder,
    problem: Annotated[str, Argument(metavar="PROBLEM", help="Show the problem, or the twin, that has this id.")],
    arms: Annotated[
        str | None,
        Option(metavar="LIST", help="Show only the chains of these arms, such as greedy,zero@26. [default: all]"),
    ] = None,
    step: Annotated[
        int | None, Option(metavar="N", help="In a history, show the chains of this training step. [default: the last]")
    ] = None,
    lens: Annotated[
        bool,
        Option(
            "--lens",
            help="Replay each chain through the model, and mark the tokens that sampling could not have drawn.",
        ),
    ] = False,
    **settings: Any,
) -> None:
    """Print one problem's replies side by side.

    In a history, it also lists the problem's visits. Only --lens loads the model, and only it takes the flags
    that come after the common ones.
    """
    from graft.analyses.contents import Contents
    from graft.analyses.details import problem_facts
    from graft.analyses.history.visits import history_columns, problem_visits
    from graft.analyses.history.words import visit_rows
    from graft.commands.show import chains_at, of_arms
    from graft.report.chains import print_chains
    from graft.report.section import Section
    from graft.report.terminal import print_sections

    if settings and not lens:
        raise GraftError(f"--{next(iter(settings)).replace('_', '-')} goes with --lens, which loads the model.")
    run = Contents(folder)
    found, verdict = run.find(problem)
    visits = problem_visits(run, found)
    chains = chains_at(run, found, step)
    shown = of_arms(found, chains, arms or None)
    greedy = chains["greedy"][0].text if "greedy" in chains else None
    facts = problem_facts(run, run.problems.index(found)) if found.twin_of is None else {}
    if facts.get("rate") is not None:
        verdict += f"; about {facts['rate']:.0%} of samples solve it"
    if facts.get("cause"):
        verdict += f"; cause: {facts['cause'].replace('_', ' ')}"
    if visits and found.twin_of is None:
        columns = history_columns(run, run.problems.index(found))
        verdict += "".join(f"; {change}" for change in ("improved", "forgotten") if columns[change])
    if lens:
        _show_traces(run, found, verdict, shown, settings)
    else:
        print_chains(found, verdict, shown, greedy)
    if visits:
        last = visits[-1].step
        reading = f"The verdict is of step {last}, and the chains are of step {last if step is None else step}."
        print_sections([Section("history", "History", reading, rows=visit_rows(visits))])


def _show_traces(
    run: "Contents", problem: Problem, verdict: str, shown: list[tuple[Chain, Grade | None]], settings: dict[str, Any]
) -> None:
    from graft.analyses.tracing.words import section
    from graft.commands.trace import drawn_traces
    from graft.report.chains import print_marked, print_problem
    from graft.report.terminal import print_sections

    shown = [(chain, grade) for chain, grade in shown if chain.tokens or chain.text]
    if not shown:
        raise GraftError(f"Problem {problem.id} has no such chain with a token in it, so there is nothing to replay.")
    traces = drawn_traces(run, problem, [chain for chain, _ in shown], settings)
    for index, ((traced, figure), (chain, grade)) in enumerate(zip(traces, shown, strict=True)):
        if not index:  # by which time any refusal has come
            print_problem(problem, verdict)
        print_marked(chain, grade, traced.tokens, traced.marked)
        print_sections([section(traced)], tables=True)
        log.info("Figure: %s", figure)


def print_comparison(folders: list[Path], form: str = "terminal", to: Path | None = None) -> None:
    from graft.analyses.comparison.writing import as_text, print_terminal
    from graft.commands.compare import compare_runs
    from graft.report.tables import FORMATS

    if form not in (known := ["terminal", *FORMATS, "json"]):
        raise GraftError(f"There is no format {form!r}. {suggest(form, known)}")
    comparison = compare_runs(folders, to)
    if form == "json":
        print(json.dumps(comparison.to_json(), indent=2))
    elif form == "terminal":
        print_terminal(comparison)
    else:
        print(as_text(comparison, form))
    for warning in comparison.warnings:
        log.warning("Warning: %s", warning)


@with_help("graft compare runs/small runs/large")
def compare(
    folders: Annotated[list[Path], Argument(metavar="RUN", help="Compare the runs in these folders.")],
    format: Annotated[
        str, Option(metavar="FORMAT", help="Print the tables for the terminal, or as markdown or latex.")
    ] = "terminal",
    to: Annotated[Path, Option(metavar="FILE", help="Write the comparison to this .html, .md or .tex file.")] = Path(
        "compare.html"
    ),
    as_json: Json = False,
) -> None:
    """Say whether runs differ by more than chance, and list the problems that only one solves."""
    print_comparison(folders, "json" if as_json else format, to.expanduser())
    log.info("Wrote %s", to)
