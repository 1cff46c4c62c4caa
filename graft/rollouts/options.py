"""What an import is told about its logs, besides the settings of a study."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

from graft.errors import GraftError

_SPAN = re.compile(r"(\d{1,12})-(\d{1,12})")


@dataclass(frozen=True)
class ImportOptions:
    """Each field is a flag of `graft import`. None means that it was not given."""

    step: int | None = None  # the one training step to keep
    steps: str | None = None  # "all" or "A-B": the steps to keep apart
    arms: tuple[str, ...] | None = None  # one for each file
    response_column: str | None = None
    data: str | None = None  # the problems that the rows are joined to
    grades: str | None = None  # "source" takes the log's own reward
    reward_column: str | None = None
    reward_threshold: float | None = None  # the least reward that is right

    def __post_init__(self) -> None:
        if self.step is not None and self.steps is not None:
            raise GraftError("--step keeps one step, and --steps keeps several apart. Give only one of them.")
        if self.steps not in (None, "all") and not self.span:
            raise GraftError(f"--steps takes all, or a first and a last step such as 10-50, not {self.steps!r}.")
        if self.grades not in (None, "source"):
            raise GraftError(f"--grades takes source, not {self.grades!r}. Leave it out to have graft grade.")
        threshold = self.reward_threshold
        if threshold is not None and not (isinstance(threshold, int | float) and math.isfinite(threshold)):
            raise GraftError(f"--reward-threshold takes a number, not {threshold!r}.")

    @cached_property
    def span(self) -> range | None:
        """The steps of `--steps A-B`, with both ends."""
        match = _SPAN.fullmatch(str(self.steps))
        return range(int(match[1]), int(match[2]) + 1) if match else None

    @property
    def has_source_grades(self) -> bool:
        return self.grades == "source"

    @property
    def reads_rewards(self) -> bool:
        """Whether the rewards must come from one known column."""
        return self.has_source_grades or bool(self.reward_column) or self.reward_threshold is not None

    def keeps(self, step: int | str | None) -> bool:
        """Whether the responses of this step are imported."""
        if self.span:
            return isinstance(step, int) and step in self.span
        return self.step is None or step == self.step

    def stored(self) -> dict[str, Any]:
        """The options that were given, as a run's header holds them. It has the arms that the files got instead."""
        return {name: value for name, value in asdict(self).items() if value is not None and name != "arms"}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The options under which a run's logs are read again."""
        return cls(**{field.name: stored.get(field.name) for field in fields(cls) if field.name != "arms"})
