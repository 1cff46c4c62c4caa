"""Subprocesses that can be killed, and what runs in them: algebra, and users' checkers."""
