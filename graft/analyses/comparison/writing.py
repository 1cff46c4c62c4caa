"""Writes a comparison to a file."""

from pathlib import Path

from graft.analyses.comparison.results import RunComparison
from graft.analyses.comparison.tables import LEGEND, tables
from graft.errors import GraftError
from graft.report.tables import latex, markdown
from graft.util.atomic import replacing


def write(comparison: RunComparison, to: Path) -> None:
    """As a page, Markdown or LaTeX, by the suffix of `to`."""
    found = tables(comparison)
    if form := {".md": markdown, ".tex": latex}.get(to.suffix):
        text = "\n".join(form(title, rows) for title, rows in found.items())
    elif to.suffix == ".html":
        from graft.analyses.comparison.figures import figures
        from graft.report.page import render

        text = render("compare.html", comparison=comparison, tables=found, legend=LEGEND, images=figures(comparison))
    else:
        raise GraftError(f"Cannot tell a format from the name {to.name}. End it in .html, .md or .tex.")
    with replacing(to) as scratch:
        scratch.write_text(text, "utf-8", errors="replace")
