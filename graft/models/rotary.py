"""Phi's `longrope`: once a text outgrows a set length, every position of it takes another rotary table.

An uncached pass does that by itself. A cached chain must be computed again from its start at the switch, which
only the general engine does.
"""

from typing import Any


def switch_length(config: Any) -> int | None:
    """Return the length of the longest text that has the short table, or None if the model has only one."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return int(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else None
