"""HTML pages, each with its styles and its script inside it."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from graft.report.privacy import without_paths

_TEMPLATES = Environment(
    loader=PackageLoader("graft.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["png"] = lambda data: "data:image/png;base64," + base64.b64encode(data).decode()
_TEMPLATES.filters["pdf"] = lambda data: "data:application/pdf;base64," + base64.b64encode(data).decode()
_TEMPLATES.filters["without_paths"] = without_paths
# These show text and chains in any page: `typeset` is in text.js, and `chainsView` in chains.js.
_VIEWER = ("dom.js", "symbols.js", "latex.js", "maths.js", "text.js", "chains.js")
_BROWSER = ("parts.js", "facts.js", "visits.js", "problem.js", "search.js", "list.js", "address.js", "browser.js")
_SCRIPTS = {"report.html": ("saving.js", *_VIEWER, *_BROWSER), "compare.html": ("saving.js", *_VIEWER, "compare.js")}


def _asset(name: str) -> str:
    return (files("graft.report") / "templates" / name).read_text("utf-8")


def render(template: str, **values: Any) -> str:
    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS.get(template, ())))
    # The page's policy lets this one script run, with the parts that it asks for, and nothing else load.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = _asset("page.css") + _asset("browser.css")
    assets = {"style": Markup(style), "script": Markup(script), "script_hash": script_hash}
    return _TEMPLATES.get_template(template).render(**assets, **values)
