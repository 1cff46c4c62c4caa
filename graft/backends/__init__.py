"""Ways to get a problem's chains and grades: in this process, on Ray or at an endpoint. None touches a folder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.needs import Task
from graft.errors import GraftError
from graft.records import Problem
from graft.store.ledger import Record

if TYPE_CHECKING:
    from graft.engine.base import Setup


class Planner(Protocol):
    """Says which arms a problem needs next."""

    @property
    def design(self) -> Design: ...

    def lacking(self, task: Task) -> list[Arm]:
        """The arms that are certain to run."""

    def missing(self, task: Task) -> list[Arm]:
        """Those of them that can start now."""


class Round(NamedTuple):
    """One pass over some problems."""

    plan: Planner
    metered: bool = False  # no more than a batch may be under way, so that a budget can end soon
    closed: bool = False  # nothing more may start


class Update(NamedTuple):
    """What one step produced."""

    records: list[Record]
    tokens: int = 0
    setup: "Setup | None" = None  # of the engine that made the chains
    lost: Sequence[Problem] = ()  # with a worker, so that they must be submitted again
    notes: Sequence[str] = ()  # warnings for the run to keep
    failure: GraftError | None = None  # ends the run, once the chains under way are stored


class Backend(ABC):
    round: Round
    answered = False  # whether any chain has come

    def begin(self, round: Round, problems: int) -> None:
        """Open a round of about this many problems."""
        self.round = round

    def wind_down(self) -> None:
        """Start no more chains in this round."""
        self.round = self.round._replace(closed=True)

    @property
    @abstractmethod
    def hungry(self) -> bool:
        """Whether there is room for another problem."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether there is anything left to collect."""

    @abstractmethod
    def submit(self, task: Task) -> None:
        """Take a problem through all the arms that the plan gives it."""

    @abstractmethod
    def collect(self) -> Update:
        """Work or wait for a moment."""

    def abandon(self) -> list[Record]:
        """What is finished and in no update yet. A caller that stops early stores it, and a resume grades it."""
        return []

    def close(self) -> None:  # noqa: B027
        """Stop any threads or workers."""
