"""Whether having twins depends on the outcome, which would make any paired result a false one."""

from typing import Literal

import numpy as np
import scipy  # which loads its slow modules on first use

from graft.analyses.fragility.twins import Twins
from graft.stats.arrays import Floats

Withheld = Literal["solvable_only", "unfinished", "uneven"]
_ALPHA = 0.01  # for each of three tests
_LACKING = 0.01  # a share of the twins, so that the worst case moves a paired rate by one point


def withheld(twins: Twins) -> Withheld | None:
    originals, table, label = twins.originals, twins.table, [twins.label]
    paired, solved, unsolved = twins.paired(label), twins.solvable, originals.failed(label)
    has_twin = twins.counts(paired) > 0
    if unsolved.any() and solved.any() and has_twin[unsolved].mean() < has_twin[solved].mean() / 2:
        return "solvable_only"
    # Short chains end first and are more often right, so the twins that are still to come are the worse ones.
    present = table.present[:, table.columns([twins.label, *twins.samples])]
    begun = (twins.counts(np.asarray(present.any(1))) > 0)[twins.parent]
    if (begun & ~present.all(1)).sum() > max(_LACKING * begun.sum(), 1):
        return "unfinished"
    if twins.by_text and present.all():
        return None
    counts = twins.counts(paired & twins.dealt)
    sampled = 1 - originals.miss_rate(originals.samples)
    outcome = np.where(solved | unsolved, solved, np.nan)
    gap = twins.means(table.solved(label), paired & twins.dealt) - outcome
    # A gap of few twins is the noisier, which ranks would take for a trend.
    return "uneven" if any(_moves_with(counts.astype(float), values) for values in (outcome, sampled, gap)) else None


def _moves_with(counts: Floats, values: Floats) -> bool:
    counts, values = counts[np.isfinite(values)], values[np.isfinite(values)]
    if len(values) < 3 or not np.ptp(counts) or not np.ptp(values):
        return False
    return bool(scipy.stats.pearsonr(counts, values).pvalue < _ALPHA)
