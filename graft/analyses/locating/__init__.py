"""Where did one chain go wrong? `graft locate` asks, so it is no part of a run's summary."""
