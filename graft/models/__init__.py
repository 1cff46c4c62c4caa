"""Checkpoints, adapters, quantisation and prompts, and where a model's parts are."""
