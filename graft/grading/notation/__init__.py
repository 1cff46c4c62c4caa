"""How answers are written, which both finding and comparing need to know."""
