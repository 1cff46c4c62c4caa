"""The table that every analysis reads: one row per problem, one column per arm."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray

from graft.arms.base import Arm
from graft.arms.sample import SampleArm
from graft.stats.arrays import Floats, Mask

RIGHT, WRONG, UNKNOWN = 1, 0, -1
NONE = -1  # in `answer`, `text` and `tokens`


@dataclass(frozen=True)
class Table:
    arms: tuple[Arm, ...]
    measures: frozenset[Arm]  # the arms that only measure something, such as how rare a success is, and are no tries
    result: NDArray[np.int8]  # RIGHT, WRONG or UNKNOWN
    present: Mask  # a chain exists, whether or not it has a grade
    tokens: NDArray[np.int32]
    answer: NDArray[np.int32]  # equal answers have equal numbers, which `gold` shares
    text: NDArray[np.int32]  # within a row, equal chains have equal numbers
    cut_off: Mask  # at the cap
    loop: Mask  # it was ended early, since it went round in a loop
    ended: Mask  # by itself; an imported chain may be none of these three
    empty: Mask
    fallback: Mask  # the answer was only the last sentence's
    explicit: Mask  # it was boxed or stated
    timeout: Mask
    too_long: Mask  # a hint or a turn that never ran, since its prompt outgrew the context
    unapplied: Mask  # its graft had no position to change, so it is greedy's chain
    conditional: Mask  # under `--sequential`, whether this sample is drawn depends on how other chains went
    gold: NDArray[np.int32]  # [problems]; NONE under a checker

    @classmethod
    def blank(cls, problems: int, arms: Sequence[Arm], measures: Collection[Arm] = ()) -> "Table":
        shape = (problems, len(arms))
        numbers = {name: np.full(shape, NONE, np.int32) for name in ("tokens", "answer", "text")}
        masks = {field.name: np.zeros(shape, bool) for field in fields(cls) if field.type is Mask}
        result, gold = np.full(shape, UNKNOWN, np.int8), np.full(problems, NONE, np.int32)
        return cls(tuple(arms), frozenset(measures), result=result, gold=gold, **numbers, **masks)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.result)

    @cached_property
    def _columns(self) -> dict[Arm, int]:
        return {arm: column for column, arm in enumerate(self.arms)}

    @cached_property
    def samples(self) -> list[Arm]:
        """In order, up to the first that has no column."""
        return list(takewhile(self._columns.__contains__, (SampleArm(index) for index in count())))

    @cached_property
    def tries(self) -> list[Arm]:
        """The arms that can recover a problem."""
        return [arm for arm in self.arms if not arm.told and arm not in self.measures]

    @property
    def stopped(self) -> Mask:
        """The chains that did not finish, whether at the cap or in a loop."""
        return self.cut_off | self.loop

    def columns(self, arms: Sequence[Arm]) -> list[int]:
        return [self._columns[arm] for arm in arms]

    def rows(self, keep: Mask | NDArray[np.int_]) -> "Table":
        return Table(self.arms, self.measures, *(getattr(self, field.name)[keep] for field in fields(self)[2:]))

    def right(self, arms: Sequence[Arm]) -> Mask:
        """[problems, arms]"""
        return np.asarray(self.result[:, self.columns(arms)] == RIGHT)

    def solved(self, arms: Sequence[Arm]) -> Mask:
        return np.asarray(self.right(arms).any(1))

    def complete(self, arms: Sequence[Arm]) -> Mask:
        """Problems on which every one of `arms` is known to be right or wrong."""
        return np.asarray((self.result[:, self.columns(arms)] != UNKNOWN).all(1))

    def decided(self, arms: Sequence[Arm]) -> Mask:
        """Problems on which it is settled whether any of `arms` is right, and no more of them are awaited."""
        awaited = (~self.present & ~self.conditional)[:, self.columns(arms)].any(1)
        return np.asarray(self.complete(arms) | (self.solved(arms) & ~awaited))

    def unconditional(self, arms: Sequence[Arm]) -> Mask:
        """Problems that get all of `arms` however those go. Only over these is a mean of the arms unbiased."""
        return np.asarray(~self.conditional[:, self.columns(arms)].any(1))

    def measured(self, arms: Sequence[Arm]) -> Mask:
        """Problems that are complete in `arms`, and would have been under any outcome."""
        return self.complete(arms) & self.unconditional(arms)

    def miss_rate(self, arms: Sequence[Arm]) -> Floats:
        """Each problem's share of misses among its graded, unconditional `arms`; NaN if it has none."""
        columns = self.columns(arms)
        results = np.where(self.conditional[:, columns], UNKNOWN, self.result[:, columns])
        graded = (results != UNKNOWN).sum(1)
        return np.divide((results == WRONG).sum(1), graded, out=np.full(len(graded), np.nan), where=graded > 0)

    def without_chosen_measures(self) -> "Table":
        """The table less the deep samples that a problem got because a retry recovered it.

        Stopping at a success biases no likelihood, but choosing problems by another arm's outcome does.
        """
        chosen = self.conditional & np.array([arm in self.measures for arm in self.arms], bool)
        return replace(self, result=np.where(chosen, UNKNOWN, self.result)) if chosen.any() else self

    def failed(self, arms: Sequence[Arm]) -> Mask:
        return self.complete(arms) & ~self.solved(arms)

    def represents(self, usable: Mask, samples: Sequence[Arm]) -> bool:
        """False if `usable` mostly lacks the solved problems, or the stratum, as when arms ran on one alone."""
        groups = self.failed(samples), self.decided(samples) & self.solved(samples)
        shares = [usable[group].mean() for group in groups if group.any()]
        return bool(usable.any() and min(shares) >= max(shares) / 2)


def sample_counts(table: Table) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """Right and graded ones, among every plain sample that a likelihood may use."""
    table = table.without_chosen_measures()
    arms = [arm for arm in table.arms if isinstance(arm, SampleArm)]
    return table.right(arms).sum(1), (table.result[:, table.columns(arms)] != UNKNOWN).sum(1)
