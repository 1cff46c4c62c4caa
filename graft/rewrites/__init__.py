"""Twins: rewrites of a problem that keep its answer."""

from graft.records import BASELINES, DISTRACTOR, REWRITES
from graft.rewrites import baselines, inject, rename, reorder, typos  # noqa: F401  (each registers its rewrites)
from graft.rewrites.dealing import Dealt, as_twin, make_twins
from graft.rewrites.spans import protected

__all__ = ["BASELINES", "DISTRACTOR", "REWRITES", "Dealt", "as_twin", "make_twins", "protected"]
