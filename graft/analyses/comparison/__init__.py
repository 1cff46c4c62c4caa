"""How do several runs differ? `graft compare` asks, so it is no part of a run's summary."""
