"""The counts of Zhou et al. (arXiv:2606.19636), to set beside a run of the same model and set."""

import re
import tomllib
from functools import cache
from pathlib import Path

from graft.analyses.data import RunData
from graft.analyses.table import Table
from graft.analyses.tries import recovered
from graft.arms.design import GRAFTS, Design
from graft.arms.greedy import GREEDY
from graft.edits import LAST, PAPER_GRAFTS
from graft.records import Estimate
from graft.stats.proportions import share, wilson
from graft.stats.result import Result


class Published(Result):
    """What counts.toml holds."""

    problems: int
    k: int
    layer: int
    chains: list[int]
    models: dict[str, str]
    sets: dict[str, str]
    counts: dict[str, dict[str, list[int]]]


@cache
def published() -> Published:
    return Published.from_json(tomllib.loads(Path(__file__).with_name("counts.toml").read_text("utf-8")))


class BesidePaper(Result):
    measure: str  # "stratum", or R_n
    paper: Estimate | None
    run: Estimate | None


class PaperCell(Result):
    model: str
    data: str
    rows: list[BesidePaper]
    differs: list[str]  # the arms' settings in which the run is not their protocol


def cell_of(model: str, data: str) -> tuple[str, str] | None:
    """The keys of the counts for a model and a set, each named by hub id, folder or short name."""
    found = _known(model, published().models), _known(data, published().sets)
    return (found[0], found[1]) if found[0] and found[1] else None


def _known(name: str, patterns: dict[str, str]) -> str | None:
    # In the hub's cache, the name is a folder further up.
    last = re.split(r"[/\\]|--", re.sub(r"[/\\]snapshots[/\\]\w+$", "", name.rstrip("/\\")))[-1]
    plain = re.sub(r"[^a-z\d]", "", re.sub(r"(\.[a-z]+)+$", "", last.lower()))
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, plain)), None)


def beside_paper(model: str, data: str, table: Table, stratum: Table, design: Design) -> PaperCell | None:
    if not (cell := cell_of(model, data)):
        return None
    paper = published()
    size, *hits = paper.counts[cell[0]][cell[1]]
    missed = share(table.failed(design.samples)[table.decided(design.samples)])
    rows, ladder = [BesidePaper("stratum", wilson(size, paper.problems), missed)], design.ladders[GRAFTS] or [GREEDY]
    for chains, theirs in zip(paper.chains, hits, strict=True):
        ours = recovered(stratum, ladder[:chains]) if chains <= len(ladder) else None
        rows.append(BesidePaper(f"R_{chains}", wilson(theirs, size), ours))
    grafts = design.study.grafts
    alike = {
        "k": design.k == paper.k,
        "grafts": grafts[: len(PAPER_GRAFTS)] == PAPER_GRAFTS[: len(grafts)],
        "layer": design.spans[:1] == (paper.layer,),
        "at": design.places[0] == LAST,
        "component": design.study.component[0] == "block",
    }
    return PaperCell(*cell, rows, [name for name, same in alike.items() if not same])


def _set_name(run: RunData) -> str:
    """The paper's own files name their set in each id."""
    prefixes = {problem.id.rpartition("_")[0] for problem in run.problems}
    if run.header.imported and len(prefixes) == 1 and all(prefixes):
        return prefixes.pop()
    return run.data_name


class PaperResults(Result):
    paper: PaperCell | None = None


def compute(run: RunData) -> PaperResults:
    return PaperResults(beside_paper(run.header.model_name or "", _set_name(run), run.table, run.stratum, run.design))
