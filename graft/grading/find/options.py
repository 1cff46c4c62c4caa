"""Read the options that a question prints in its own text."""

import re
from collections import defaultdict, deque
from itertools import pairwise

_FONT = re.compile(r"\\(?:text\w{0,2}|math(?:rm|bf))\s?\{\s?(\(?[A-Z][).]?)[\s\\]{0,3}\}|\*\*(\(?[A-Z][).:]?)\*\*")
_SPACING = re.compile(r"\\q?quad\b|\\\\(?=\s|\()|\\[ ,;]|~")
_LABEL = re.compile(r"(?<![^\s,;:$*?}])(?<!\S [-+=≡/] )([(\[]?)([A-Ja-j]) ?([)\]:：、]|\.(?![A-Za-z]\.))")
_SENTENCE_END = re.compile(r"[.?!] (?=[A-Z])|<\|")
_MOST_OPEN = 4  # runs of labels, of one style, that may still go on
_MOST_RUNS = 40  # that are read, from the last


def _runs(text: str) -> list[list[re.Match[str]]]:
    """Labels of one style that count up from A. An option may itself mention others, so runs can overlap."""
    runs: list[list[re.Match[str]]] = []
    by_style: dict[tuple[str, str, bool], deque[list[re.Match[str]]]] = defaultdict(lambda: deque(maxlen=_MOST_OPEN))
    for label in _LABEL.finditer(text):
        open_runs = by_style[label[1], label[3], label[2].isupper()]
        if label[2] in "Aa":
            runs.append([label])
            open_runs.append(runs[-1])
        for run in open_runs:
            if ord(label[2]) == ord(run[-1][2]) + 1:
                run.append(label)
    return [run for run in runs if len(run) > 1]


def _texts(text: str, run: list[re.Match[str]]) -> tuple[str, ...]:
    texts = [text[label.end() : following.start()] for label, following in pairwise(run)]
    last = text[run[-1].end() :].lstrip().partition("\n")[0]
    # What follows the last option is an instruction, unless the others have several sentences too.
    if not any(_SENTENCE_END.search(option.strip()) for option in texts):
        last = _SENTENCE_END.split(last)[0]
    options = (option.strip().removesuffix("\n-").strip(" \n,;.|*") for option in [*texts, last])
    # One pair of dollar signs may enclose all the options, which leaves an odd one at the end.
    return tuple(option.rstrip("$ ") if option.count("$") % 2 else option for option in options)


def printed_options(question: str) -> tuple[str, ...]:
    """The texts of the options, or none. Worked examples come before the question, so the last options count."""
    if not _LABEL.search(question) and "\\" not in question:
        return ()
    text = _SPACING.sub(" ", _FONT.sub(r" \1\2 ", question))
    found: tuple[str, ...] = ()
    end = 0
    for run in _runs(text)[-_MOST_RUNS:]:
        options = _texts(text, run)
        # A sentence such as "both (A) and (B)" or "reply (A), (B) or (C)" only mentions them.
        if any(option in ("", "and", "or", "nor") for option in options):
            continue
        # Fewer labels among the options are the parts of one option.
        if run[0].start() > end or len(options) >= len(found):
            found, end = options, run[-1].end() + len(options[-1])
    return found
