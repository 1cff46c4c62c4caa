"""The page that compares runs, with the chains of the problems that only one run of a pair solves."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from urllib.parse import quote

from markupsafe import escape

from graft.analyses.comparison.figures import figures
from graft.analyses.comparison.results import RunComparison, RunPair, Side, SplitProblem
from graft.analyses.comparison.tables import LEGEND, tables
from graft.analyses.comparison.words import made_differently, pair_sentence, split_title
from graft.analyses.contents import Contents
from graft.messages import with_options
from graft.records import Problem
from graft.report.chains import status
from graft.report.page import render
from graft.report.privacy import without_paths
from graft.store.folder import PAGE

CHAIN_BYTES = 2_000_000  # of questions and chains; the problems beyond that get links
MOST_LISTED = 2_000  # problems, over all pairs
_PREVIEW_LETTERS = 110
_TAG_BYTES = 250  # that the page puts round one chain


@dataclass(frozen=True)
class ComparedChain:
    arm: str
    status: str
    right: bool
    answer: str
    text: str


@dataclass(frozen=True)
class RunColumn:
    """What one run did on one problem."""

    name: str
    gold: str
    chains: list[ComparedChain]  # the right ones first


@dataclass(frozen=True)
class ListedProblem:
    id: str
    preview: str
    question: str | None = None  # None if the page has no room for its chains
    columns: list[RunColumn] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # by run, in their place


@dataclass(frozen=True)
class ProblemList:
    """The problems that one run of a pair solves and the other does not."""

    pair: RunPair
    side: Side
    listed: list[ListedProblem] = field(default_factory=list)

    @property
    def title(self) -> str:
        return split_title(self.pair, self.side)

    @property
    def problems(self) -> list[SplitProblem]:
        return self.pair.solved_only_by(self.side)


def page(comparison: RunComparison, runs: Mapping[str, Contents], to: Path) -> str:
    sides = [(ProblemList(pair, "first"), ProblemList(pair, "second")) for pair in comparison.pairs]
    lists = [one for both in sides for one in both]
    addresses = {name: address for name, run in runs.items() if (address := _address(run.path, to))}
    _fill(lists, runs, addresses)
    pairs = [
        {"sentence": pair_sentence(pair), "made": made_differently(pair), "pair": pair, "lists": both}
        for pair, both in zip(comparison.pairs, sides, strict=True)
    ]
    return render(
        "compare.html",
        comparison=comparison,
        pairs=pairs,
        limits=list(_limits(lists, runs, addresses)),
        tables=tables(comparison),
        legend=LEGEND,
        images=figures(comparison),
    )


def _fill(lists: list[ProblemList], runs: Mapping[str, Contents], addresses: Mapping[str, str]) -> None:
    """Takes from the lists in turn, so that a long one does not crowd out the others."""
    by_id = {name: {problem.id: problem for problem in run.problems} for name, run in runs.items()}
    queues = [[(target, problem) for problem in target.problems] for target in lists]
    in_turn = (item for turn in zip_longest(*queues) for item in turn if item)
    room = CHAIN_BYTES
    for target, split in islice(in_turn, MOST_LISTED):
        pair = target.pair
        problems = {pair.first: by_id[pair.first][split.first_id], pair.second: by_id[pair.second][split.second_id]}
        question = with_options(problems[pair.first])
        preview = " ".join(question.split())
        if len(preview) > _PREVIEW_LETTERS:
            preview = preview[: _PREVIEW_LETTERS - 1] + "…"
        columns = [_column(name, runs[name], problem, pair.arms) for name, problem in problems.items()]
        opened = ListedProblem(split.solver_id, preview, question, columns)
        if (size := _bytes(opened)) <= room:
            room -= size
            target.listed.append(opened)
            continue
        links = {
            name: f"{addresses[name]}#problem={quote(problem.id, safe='', errors='replace')}"
            for name, problem in problems.items()
            if name in addresses
        }
        target.listed.append(ListedProblem(split.solver_id, preview, links=links))


def _column(name: str, run: Contents, problem: Problem, arms: Sequence[str]) -> RunColumn:
    entries = run.ledger.entries[problem.key]
    views = []
    for entry in (entries[arm] for arm in arms if arm in entries):
        chain, grade = run.ledger.chain(entry), run.ledger.grade(problem.key, entry)
        answer = grade.answer if grade and grade.answer else ""
        if run.header.checker:  # which may give any text as the answer, such as a traceback
            answer = without_paths(answer)
        right = bool(grade and grade.correct)
        views.append(ComparedChain(chain.arm, status(chain, grade), right, answer, chain.text))
    return RunColumn(name, problem.gold, sorted(views, key=lambda view: not view.right))


def _bytes(problem: ListedProblem) -> int:
    chains = [chain for column in problem.columns for chain in column.chains]
    texts = [problem.question or "", *(chain.answer + chain.text for chain in chains)]
    return sum(len(escape(text).encode(errors="replace")) + _TAG_BYTES for text in texts)


def _address(folder: Path, to: Path) -> str | None:
    """Gives the way from the comparison to a run's own page, unless it would spell out where the run is kept."""
    start, target = to.parent.resolve(), folder.resolve() / PAGE
    common = next((place for place in (start, *start.parents) if target.is_relative_to(place)), None)
    if not common or common == common.parent or common in Path.home().resolve().parents:
        return None
    return quote(os.fsencode(Path(os.path.relpath(target, start)).as_posix()))


def _limits(lists: list[ProblemList], runs: Mapping[str, Contents], addresses: Mapping[str, str]) -> Iterator[str]:
    listed = [problem for one in lists for problem in one.listed]
    opened = sum(problem.question is not None for problem in listed)
    total = sum(len(one.problems) for one in lists)
    if opened == total:
        return
    yield (
        f"This page holds up to {CHAIN_BYTES / 1e6:g} MB of chains, so {opened:,} of the {total:,} problems open here. "
        "The others open in each run's own page, while the folders stay where they are."
    )
    if len(listed) < total:
        yield f"It lists {len(listed):,} of them, and graft compare --json lists them all."
    for name, run in runs.items():
        if name not in addresses:
            yield f"{name} has no links, which would show where it is kept. Write this page beside its folder for them."
        elif not (run.path / PAGE).exists():
            yield f"{name} has no page yet, and graft report makes it."
