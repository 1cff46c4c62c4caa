"""Rewrite the many ways of writing one answer (Unicode, plain text, LaTeX) in one small LaTeX dialect."""

import re
import unicodedata

from graft.grading.notation.boxes import closing_brace
from graft.grading.notation.layout import without_layout
from graft.grading.notation.numerals import with_digit_bases
from graft.grading.notation.units import LETTER_UNITS

# Longer answers are compared as they stand, which bounds the cost of every pattern below.
LONGEST = 1500

_COMMANDS = "πpi √sqrt ∞infty ≤le ≥ge ≠ne ±pm ∓mp ∪cup ∈in ≈approx ∅emptyset θtheta αalpha βbeta λlambda ∠angle"
_COMMANDS += " ≡equiv ∀forall ⊙odot"
_SYMBOLS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑﹣－", "-"),
        **dict.fromkeys("\u00a0\u2002\u2003\u2009\u200a\u202f~\n\t", " "),
        **dict.fromkeys('`"“”\u200b', ""),
        **dict.fromkeys("×·⋅∙", r" \cdot "),
        **dict.fromkeys("⁄∕÷", "/"),
        **dict.fromkeys("°º", r"^\circ "),
        **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7E)},  # full-width forms
        **{
            glyph: "\\frac{" + unicodedata.normalize("NFKC", glyph).replace("⁄", "}{") + "}"
            for glyph in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
        },
        **{entry[0]: f"\\{entry[1:]} " for entry in _COMMANDS.split()},
        "∛": r"\sqrt[3]",
        "ℝ": r"\mathbb{R}",
        "¢": " cents",
        "。": ".",
        **dict.fromkeys("‘’", "'"),
    }
)
_SCRIPT = re.compile("([⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+)|[₀-₉]+")
_WRAPPER = re.compile(
    r"\\(?:(text(?:rm|normal|up|it|bf|sf|tt)?|mbox|mathrm)|math(?:bf|it|sf)|boldsymbol|bm|boxed|fbox"
    r"|underline|operatorname) ?\{"
)
_FUNCTIONS = "sqrt|pi|sin|cos|tan|cot|sec|csc|arcsin|arccos|arctan|ln|log|exp"
_ARGUMENT = re.compile(r" *(\\[A-Za-z]+|[A-Za-z\d])")
_ROOT_ARGUMENT = re.compile(r" *(\\[A-Za-z]+|\d+(?:\.\d+)?|[A-Za-z])")
_STACKED = re.compile(r"\\begin\{(?:aligned|gathered)\}(.*)\\end\{(?:aligned|gathered)\}")
_TAKES_ARGUMENTS = re.compile(r"\\frac(?![a-z]{3})|\\sqrt(?:\[\w+\])?|\^(?=\()")
_FENCES = {"abs": ("|", "|"), "floor": (r"\lfloor ", r"\rfloor "), "ceil": (r"\lceil ", r"\rceil ")}
_FENCED = re.compile(rf"(?<![A-Za-z\\])({'|'.join(_FENCES)})\(")


def rules(*pairs: tuple[str, str]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), replacement) for pattern, replacement in pairs]


_BEFORE_UNWRAPPING = rules(
    (r"\\\\(?:\[\d+\w\w\])?", r"\\cr "),
    (r"(?<=\d)(?:,\\! *|\{,\} ?)(?=\d{3}(?!\d))", ""),
    (r"\{,\}", ","),
    (r"\\(?:left|right|[bB]igg?[lr]?)(?![A-Za-z])\.?|\\(?:displaystyle|rm|bf)\b|\\[!()\[\]]", ""),
    (r"\\[,;: ]([mgshlL])\b", r"\\text{\1}"),
    (r"\\[,;: ]|\\q?quad\b", " "),
    (r"\\[dtc]frac", r"\\frac"),
    (r"\\[dt]binom", r"\\binom"),
    (r"\^ ?\{ ?\\circ ?\}|\^ ?\\circ|\\(?:text)?degree\b", r"^\\circ "),
    (r"(?<=[\w)])\*\*(?=[\d(-])", "^"),
    (r"\*\*|^\*|\*$|__", ""),
)
_AFTER_UNWRAPPING = rules(
    (r"\s+", " "),
    (r"\\%", "%"),
    (r"(?<![\w)}'])'([^']+)'(?!\w)", r"\1"),
    (r"^.*(?:\\(?:Rightarrow|implies|therefore)\b|[⇒∴])", ""),
    (r"(?i)^ ?(?:the )?(?:final )?answer(?: is:?| ?:)", ""),
    (r"(?<=\d) ?\^ ?\{? ?(?:st|nd|rd|th)\b ?\}?|(?<=\d) ?(?:st|nd|rd|th)\b", ""),
    (r"(?<![\d.^_])(\d{1,3}) (\d{3})(?![\d/])(?: (\d{3})\b)?(?: (\d{3})\b)?(?: (\d{3})\b)?", r"\1\2\3\4\5"),
    (r"\\times(?![A-Za-z])|\*|(?<=\d) x (?=\d)|(?<=\d)x(?=10\^)", r" \\cdot "),
    (r"\\div\b", "/"),
    (r"(\b[A-Za-z]\([a-z]\)|\b[fghPQ]) ?\\equiv(?![A-Za-z])(?!.{0,80}mod)", r"\1="),
    (r"(?i)\b(no (?:real )?solution)s\b", r"\1"),
    (r"\\forall ?", r"\\forall "),
    (r"\\mathbb ([A-Z])", r"\\mathbb{\1}"),
    (r"(?<= )(?:OR|Or)(?= )", "or"),
    (r"\b(?:np|numpy|math)\.(?=[a-z]{2})", ""),
    (r"(?<![A-Za-z\\])a(?=(?:sin|cos|tan)\()", "arc"),
    (r"(?<![A-Za-z\\])log(\d+)(?=\()", r"log_{\1}"),
    (r"^ ?<([^<>,]+)> ?$", r"\1"),
    (r"\\(le|ge|ne)q(?:slant)?(?![A-Za-z])", r"\\\1 "),
    (r"<=", r"\\le "),
    (r">=", r"\\ge "),
    (r"\\lt\b", "<"),
    (r"\\gt\b", ">"),
    (r"\\langle", "("),
    (r"\\rangle", ")"),
    (r"\\varnothing|\\\{ ?\\\}", r"\\emptyset"),
    (r"(?<=[)\]]) ?U ?(?=[(\[])", r" \\cup "),
    (r"(?<![A-Za-z\\])(?:[Ii]nfinity|inf)\b", r"\\infty"),
    (r"\+ ?(?=\\infty)", ""),
    (r"\+/?-(?= ?\\?sqrt)|\+/-", r"\\pm "),
    (rf"(?<![A-Za-z\\])(?!sec ?(?:$|[/^]))({_FUNCTIONS})(?![A-Za-z])", r"\\\1"),
    (r"\^ ?(-?\d+(?:\.\d+)?|-?[A-Za-z])", r"^{\1}"),
    (r"_ ?(\d+|[A-Za-z]|\\(?:odot|oplus|star|ast|infty))(?![A-Za-z])", r"_{\1}"),
    (r"(?<=\d) \(?(?:in )?base (\d+)\)?", r"_{\1}"),
    (r"(?i)^ ?(?:negative|minus) (?=\d)", "-"),
    (r"(?i)^ ?(?:about|approximately|roughly|exactly|\\approx|=) ?(?=[-\d\\$.])", ""),
    (r"\s+", " "),
)


def _unwrap(text: str) -> str:
    """Drop font commands. A lone letter set as text is a unit, so it is spelled out while we still know."""
    while (match := _WRAPPER.search(text)) and (close := closing_brace(text, match.end() - 1)) >= 0:
        before, inner = text[: match.start()], text[match.end() : close]
        if match[1] and before.strip():
            inner = f" {LETTER_UNITS.get(inner.strip(), inner)}"
        text = before + inner + text[close + 1 :]
    return text


def _closing_parenthesis(text: str, opening: int) -> int:
    depth = 0
    for at in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if depth == 0:
            return at
    return -1


def _brace_arguments(text: str) -> str:
    r"""Turn \frac12, \sqrt2, \sqrt(5) and 2^(1/2) into their braced forms."""
    for command in reversed(list(_TAKES_ARGUMENTS.finditer(text))):
        at, fraction = command.end(), command[0] == r"\frac"
        for _ in range(2 if fraction else 1):
            text = text[:at] + text[at:].lstrip()
            if text.startswith("(", at) and (close := _closing_parenthesis(text, at)) >= 0:
                text = f"{text[:at]}{{{text[at + 1 : close]}}}{text[close + 1 :]}"
            elif bare := (_ARGUMENT if fraction else _ROOT_ARGUMENT).match(text, at):
                text = f"{text[:at]}{{{bare[1]}}}{text[bare.end() :]}"
            if not text.startswith("{", at) or (at := closing_brace(text, at) + 1) == 0:
                break
    return text


def _fenced(text: str) -> str:
    """Turn abs(x), floor(x) and ceil(x) into their signs."""
    for call in reversed(list(_FENCED.finditer(text))):
        if (close := _closing_parenthesis(text, call.end() - 1)) >= 0:
            left, right = _FENCES[call[1]]
            text = text[: call.start()] + left + text[call.end() : close] + right + text[close + 1 :]
    return text


def _unstacked(text: str) -> str:
    """Aligned lines as a list, or as one chain of equations where a line begins with `=`."""
    if not (match := _STACKED.fullmatch(text.strip())) or r"\begin" in match[1]:
        return text
    lines = (line.replace("&", "").strip(" ,") for line in match[1].split(r"\cr"))
    return "".join(line if line.startswith("=") else f", {line}" for line in lines if line)


def _script(match: re.Match[str]) -> str:
    return ("^{" if match[1] else "_{") + unicodedata.normalize("NFKC", match[0]) + "}"


def normalise(answer: str) -> str:
    """One spelling of `answer`. A `$` that remains means dollars."""
    text = answer.strip()
    if len(text) > LONGEST:
        return text
    text = _SCRIPT.sub(_script, without_layout(text)).translate(_SYMBOLS)
    # Dollar signs that come in pairs are delimiters.
    if (text.count("$") - text.count(r"\$")) % 2 == 0:
        text = re.sub(r"(?<!\\)\$", "", text)
    text = text.replace(r"\$", "$")
    for pattern, replacement in _BEFORE_UNWRAPPING:
        text = pattern.sub(replacement, text)
    text = with_digit_bases(_unwrap(text))
    for pattern, replacement in _AFTER_UNWRAPPING:
        text = pattern.sub(replacement, text)
    text = _brace_arguments(_fenced(_unstacked(text))).strip(" ,;")
    return text if text.endswith("..") else text.removesuffix(".").rstrip()
