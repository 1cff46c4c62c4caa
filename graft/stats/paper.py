"""The counts of Zhou et al. (arXiv:2606.19636), to set beside a run of the same model and set."""

import re

from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.edits import LAST, PAPER_GRAFTS
from graft.records import Estimate
from graft.stats.proportions import share, wilson
from graft.stats.recovery import recovered
from graft.stats.result import Result
from graft.stats.table import Table

PROBLEMS, K, LAYER = 1000, 6, 26
CHAINS = (1, 3, 6, 8)
# The stratum, then how many of it the first CHAINS deterministic chains recover.
COUNTS: dict[str, dict[str, tuple[int, int, int, int, int]]] = {
    "Qwen2.5-3B": {"GSM8K": (58, 0, 5, 8, 10), "MATH": (293, 10, 23, 39, 48), "MMLU-Pro": (323, 14, 43, 81, 100)},
    "Llama-3.2-3B": {"GSM8K": (83, 2, 12, 19, 21), "MATH": (287, 11, 24, 42, 50), "MMLU-Pro": (336, 30, 66, 96, 114)},
    "Llama-3.1-8B": {"GSM8K": (51, 3, 7, 10, 11), "MATH": (291, 9, 22, 30, 36), "MMLU-Pro": (252, 19, 46, 72, 80)},
    "Mistral-Nemo-12B": {
        "GSM8K": (54, 1, 8, 11, 13),
        "MATH": (435, 16, 39, 64, 75),
        "MMLU-Pro": (322, 11, 55, 93, 109),
    },
}
# Their models are the instruction-tuned ones, so a base model's name must not match.
_MODELS = {
    "Qwen2.5-3B": "qwen253binstruct",
    "Llama-3.2-3B": "(meta)?llama323binstruct",
    "Llama-3.1-8B": "(meta)?llama318binstruct",
    "Mistral-Nemo-12B": "mistralnemo(12b)?instruct(2407)?",
}
_SETS = {"GSM8K": "gsm8k(test)?", "MATH": "(hendrycks|competition)?math(test)?", "MMLU-Pro": "mmlupro(test)?"}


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
    """The keys of COUNTS for a model and a set, each named by hub id, folder or short name."""
    found = _known(model, _MODELS), _known(data, _SETS)
    return (found[0], found[1]) if found[0] and found[1] else None


def _known(name: str, patterns: dict[str, str]) -> str | None:
    # In the hub's cache, the name is a folder further up.
    last = re.split(r"[/\\]|--", re.sub(r"[/\\]snapshots[/\\]\w+$", "", name.rstrip("/\\")))[-1]
    plain = re.sub(r"[^a-z\d]", "", re.sub(r"(\.[a-z]+)+$", "", last.lower()))
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, plain)), None)


def beside_paper(model: str, data: str, table: Table, stratum: Table, design: Design) -> PaperCell | None:
    if not (cell := cell_of(model, data)):
        return None
    size, *hits = COUNTS[cell[0]][cell[1]]
    missed = share(table.failed(design.samples)[table.complete(design.samples)])
    rows, ladder = [BesidePaper("stratum", wilson(size, PROBLEMS), missed)], design.ladders["grafts"] or [GREEDY]
    for chains, theirs in zip(CHAINS, hits, strict=True):
        ours = recovered(stratum, ladder[:chains]) if chains <= len(ladder) else None
        rows.append(BesidePaper(f"R_{chains}", wilson(theirs, size), ours))
    grafts = design.study.grafts
    alike = {
        "k": design.k == K,
        "grafts": grafts[: len(PAPER_GRAFTS)] == PAPER_GRAFTS[: len(grafts)],
        "layer": design.layers[:1] == (LAYER,),
        "at": design.places[0] == LAST,
        "component": design.study.component[0] == "block",
    }
    return PaperCell(*cell, rows, [name for name, same in alike.items() if not same])
