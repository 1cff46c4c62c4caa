"""An answer against the gold. Nothing here sees the reply."""
