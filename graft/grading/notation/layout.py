"""Remove the typesetting that an answer keeps from the document it was cut out of."""

import re

_BLOCKS = r"document|enumerate|itemize|center|flushleft|flushright|quote|equation|displaymath|solution|answer|proof"
_LAYOUT = re.compile(
    r"\\(?:[hv]space\*?|label|tag\*?|[hv]?phantom) ?\{[^{}]{0,40}\}"
    rf"|\\(?:begin|end)\{{(?:{_BLOCKS})\*?\}}"
    r"|\\[hv]skip ?-?[\d.]{1,8} ?[a-z]{2}"
    r"|\\(?:(?:no)?indent|par|new(?:line|page)|(?:line|page)break|clearpage|[hv]fill?|(?:small|med|big)skip|hline|hrule"
    r"|centering|ragged(?:left|right)|item|qed(?:here)?|blacksquare|no(?:number|tag)|relax|(?:en|thin)space"
    r"|(?:text|script)style|tiny|small|(?:normal|footnote|script)size|[lL]arge|LARGE|[hH]uge)(?![A-Za-z])"
    r"|<br ?/?>|</?(?:p|div|span)>|&nbsp;"
)
# Inside an answer, a line break parts the rows of a matrix.
_BREAK = r"\s|\\\\\*?(?:\[-?[\d.]{1,8} ?[a-z]{2}\])?"
_LEADING = re.compile(rf"(?:{_BREAK})+(?![A-Za-z]{{2}})")
_TRAILING = re.compile(rf"(?<!\\)(?:{_BREAK}|\\n?(?!\S))++(?=\$*\Z)")


def without_layout(text: str) -> str:
    """The text less its spacing and paragraph commands, and the line breaks at either end."""
    if "\\" not in text and "<" not in text and "&" not in text:
        return text
    text = _TRAILING.sub("", _LAYOUT.sub(" ", text))
    leading = _LEADING.match(text)
    return text[leading.end() if leading else 0 :].strip()
