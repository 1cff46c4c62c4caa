"""Designs and arms, in few words."""

from graft.analyses.base import design_for
from graft.arms.graft import GraftArm
from graft.edits import DEFAULT_GRAFTS, LAST, Edit
from graft.study import Study


def design_of(k, layers, grafts=DEFAULT_GRAFTS, controls=("resample", "branch"), places=(LAST,), **settings):
    at = [place.name for place in places]
    return design_for(Study(k=k, layer=layers or None, grafts=grafts, controls=controls, at=at, **settings))


def graft_arm(graft, layer, *where):
    return GraftArm(Edit.parse(graft, layer, *where))


def vector_of(arm):
    """Empty for an arm that is no graft."""
    return arm.edit.vector if arm.edit else ""
