"""The cap of a hosted run that was given none."""

from graft.endings import CAP
from graft.study import Study


def default_cap(study: Study) -> int:
    """The most tokens that one reply from the study's endpoint may have."""
    return CAP
