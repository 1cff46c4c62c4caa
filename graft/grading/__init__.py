"""Find a response's answer and compare it with the gold. Only the worker process imports sympy."""

from graft.grading.grader import grade
from graft.grading.notation.boxes import last_box
from graft.grading.notation.forms import canonical
from graft.grading.notation.magnitude import by_value

__all__ = ["VERSION", "by_value", "canonical", "grade", "last_box"]

# Stored with grades. Raise it with any change that can alter one.
VERSION = 3
