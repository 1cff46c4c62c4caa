"""A study's settings: declared once, completed from defaults or a stored run, and held to that run."""

from graft.study.roles import Role
from graft.study.study import Study

__all__ = ["Role", "Study"]
