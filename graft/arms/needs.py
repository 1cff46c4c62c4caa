"""The words in which an arm or an analysis asks for chains, and what it can know of a problem when it does."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from graft.records import Chain, Problem

if TYPE_CHECKING:
    from graft.arms.base import Arm


class Group(Enum):
    """The problems that get some arms. The plan says which groups a problem is in."""

    SCREENED = auto()  # those whose k samples decide the stratum
    DRAWN = auto()  # the same, unless their samples were imported
    RETRIED = auto()  # the stratum, or all problems under `--scope all`; an audit or a budget may stop these early
    MEASURED = auto()  # the stratum problems that feed the rates; their chains are measures, and no tries
    STEERED = auto()  # the same, or under `--scope all` every problem that no vector was fitted on
    DEEP = auto()  # as MEASURED, for samples of which `--sequential` needs only the first right one
    ONE_RIGHT = auto()  # those with just one right sample, unless their samples were imported
    ORIGINAL = auto()  # every problem that is not a twin
    TWIN = auto()
    TWIN_STRATUM = auto()  # twins whose k samples all missed


class Need(NamedTuple):
    group: Group
    arms: Sequence["Arm"]


class DonorText(NamedTuple):
    """The problem whose states a graft takes, as its stored chains have it."""

    problem: Problem
    prompt: list[int] | None
    greedy: Chain


@dataclass
class Task:
    """One problem, and how its chains have gone so far."""

    problem: Problem
    results: dict[str, bool | None] = field(default_factory=dict)  # by arm; None where a chain has no usable grade
    unfinished: set[str] = field(default_factory=set)  # the arms that were cut off, or looped
    outgrown: frozenset[str] = frozenset()  # the arms that were cut off under a lower cap, and so are due again
    prompt: list[int] | None = None  # of its stored chains
    chains: dict[str, Chain] = field(default_factory=dict)  # those that some kind `reads`, by arm
    donors: Mapping[str, DonorText] | None = None  # by the name of their vector; None until they have been looked for
    posed: dict[Hashable, Problem | None] = field(default_factory=dict)  # where a kind keeps the prompts it has made
