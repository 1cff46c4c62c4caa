"""Intervals, tests and resampling, which know nothing of grafts."""
