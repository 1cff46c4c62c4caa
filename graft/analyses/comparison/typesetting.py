"""A question or chain as HTML, for a page that shows it without a script. Text is always escaped."""

from typing import Any

from markupsafe import Markup, escape

from graft.report.markup import Formulas, pieces

_LONGEST_FORMULA = 500


def as_html(text: str) -> Markup:
    formulas = Formulas()
    parts = pieces(text, formulas)
    return Markup().join(part if isinstance(part, str) else _formula(*formulas.items[part]) for part in parts)


def value_as_html(value: str) -> Markup:
    """Golds and answers are LaTeX with no delimiters."""
    if len(value) > _LONGEST_FORMULA or "$" in value or not any(mark in value for mark in "\\^"):
        return as_html(value)
    formulas = Formulas()
    number = formulas.number(value, value)
    return _formula(*formulas.items[number])


def _formula(source: str, tree: Any) -> Markup:
    return Markup('<span class="maths">{}</span>').format(_mathml(tree)) if tree else escape(source)


def _mathml(node: Any) -> Markup:
    """`markup` has already dropped each tag and attribute that could link, load or restyle."""
    if isinstance(node, str):
        return escape(node)
    tag, attributes, *children = node
    written = Markup().join(Markup(' {}="{}"').format(*item) for item in (attributes or {}).items())
    return Markup("<{0}{1}>{2}</{0}>").format(tag, written, Markup().join(map(_mathml, children)))
