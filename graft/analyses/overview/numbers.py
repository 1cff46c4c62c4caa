"""Which kinds of retry recovered the problems."""

from graft.analyses.data import RunData
from graft.analyses.table import Table
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.registry import kinds
from graft.stats.result import Result

SEVERAL = "several"  # stands for more than one kind of retry


def recovered_by(table: Table, design: Design) -> dict[str, int]:
    """Each recovered problem once: under greedy if that solves it, else under the kinds of arm that do."""
    tried = {type(arm) for arm in table.tries if arm != GREEDY}
    shown = [kind for kind in kinds() if kind.in_headline or kind in tried]
    hits = {kind.look.key: table.solved([arm for arm in table.tries if isinstance(arm, kind)]) for kind in shown}
    in_stratum, greedy, how_many = table.failed(design.samples), table.solved([GREEDY]), sum(hits.values())
    groups = {
        GREEDY.look.key: greedy,
        **{name: hit & ~greedy & (how_many == 1) for name, hit in hits.items()},
        SEVERAL: ~greedy & (how_many > 1),
    }
    return {name: int((group & in_stratum).sum()) for name, group in groups.items()}


class OverviewResults(Result):
    recovered_by: dict[str, int]
    left_out: dict[str, int]  # source rows, by reason


def compute(run: RunData) -> OverviewResults:
    return OverviewResults(recovered_by(run.table, run.counted), dict(run.header.left_out))
