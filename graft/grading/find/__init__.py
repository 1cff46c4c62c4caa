"""From a reply to its answer. Nothing here sees the gold."""
