"""A run folder's contents, read into tables."""
