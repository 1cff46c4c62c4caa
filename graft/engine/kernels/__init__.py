"""The arithmetic that the fast engine does itself, so that a row's result does not depend on the other rows."""
