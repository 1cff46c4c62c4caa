"""The questions that a report answers. Each is one folder here, with its numbers, words and figures.

A summary must not load matplotlib, so a section imports its figures only when it is built.
"""

# Importing an analysis registers it.
from graft.analyses import (  # noqa: F401
    agreement,
    breakdowns,
    causes,
    controls,
    conversation,
    direction,
    fragility,
    health,
    history,
    label_free,
    mechanism,
    noise,
    overlap,
    overview,
    paper,
    patching,
    places,
    rarity,
    rates,
    recovery,
    sampled_grafts,
    sampling,
    source,
    steering,
    substitution,
    tracing,
)
