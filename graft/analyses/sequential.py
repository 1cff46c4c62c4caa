"""Which chains of a sequential run were drawn, or spared, because of how others went."""

from dataclasses import replace

import numpy as np

from graft.analyses.table import Table
from graft.arms.design import Design
from graft.arms.needs import Group
from graft.arms.sample import SampleArm
from graft.stats.arrays import Mask


def with_conditional_samples(table: Table, design: Design, outside: Mask, measured: Mask, imported_k: int) -> Table:
    """Marks the samples that a problem `outside` the tenth gets only after certain outcomes.

    `measured` marks the problems that a full run gives deep samples. Once no sample is missing, none is marked.
    """
    always = {SampleArm(0), *design.samples[:imported_k], *design.needed[Group.ORIGINAL], *design.partners}
    conditional = np.zeros_like(table.conditional)

    def is_any_missing(rows: Mask, columns: list[int]) -> bool:
        return not table.present[rows][:, columns].all()

    first = table.columns([arm for arm in design.samples if arm not in always])
    if is_any_missing(outside, first):
        conditional[:, first] = outside[:, None]

    # These include any that a greater depth left behind.
    deep = table.columns([arm for arm in table.measures if isinstance(arm, SampleArm) and arm not in always])
    if is_any_missing(outside & measured, deep):
        conditional[:, deep] = outside[:, None]
    return replace(table, conditional=conditional)
