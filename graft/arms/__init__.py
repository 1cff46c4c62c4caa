"""The ways to decode a problem. Each kind is one file here, and `registry` finds them all."""
