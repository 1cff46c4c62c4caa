"""Small helpers that know nothing of grafts."""
