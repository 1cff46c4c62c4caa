"""Which golds do different models doubt? It pools runs, so it is no part of one run's report."""
