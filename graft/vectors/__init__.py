"""The built-in vectors, files of them, and the edits that they make."""
