"""Every kind of arm, and the arm that a name stands for."""

import re
from functools import lru_cache

# Importing a kind registers it.
from graft.arms import branch, fork, graft, greedy, hint, hot, sample, turn  # noqa: F401
from graft.arms.base import KINDS, Arm
from graft.errors import GraftError

_FORCED = re.compile(r"(?:\+\d+)?(?:>\d+-[\da-f]{8})?$")  # what a forced first token and an opening add to a name


def kinds() -> list[type[Arm]]:
    return sorted(KINDS.values(), key=lambda kind: kind.order)


def controls() -> dict[str, type[Arm]]:
    """The kinds that `--controls` can name."""
    return {kind.control: kind for kind in kinds() if kind.control}


def kind_of(key: str) -> type[Arm]:
    """The kind of a ladder, such as `resample` or `hint:0.5`."""
    return next(kind for kind in kinds() if kind.look.key == key.partition(":")[0])


@lru_cache(maxsize=4096)
def parse_arm(name: str) -> Arm:
    for kind in kinds():
        if arm := kind.parse(name):
            return arm
    raise GraftError(
        f"{name!r} is not an arm. Arms look like sample:0, greedy, zero@26, zero@26.mlp/step:40 or branch:2."
    )


def parse_graft(name: str) -> graft.GraftArm:
    """For a name that is known to be a graft's."""
    arm = parse_arm(name)
    assert isinstance(arm, graft.GraftArm)
    return arm


def stored_arm(name: str) -> Arm:
    """The arm of a stored chain, less any forced token or opening."""
    return parse_arm(_FORCED.sub("", name, count=1))
