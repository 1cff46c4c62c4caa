"""Frail-π: a problem's CCD, predicted from its original text alone."""
