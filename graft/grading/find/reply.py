"""Find the part of a response that is the reply, and cut it into sentences."""

import re
from collections.abc import Iterator
from itertools import islice

_END_TOKEN = re.compile(
    r"<(?:/s|eos|end_of_turn|turn\||seed:eos|\|(?:im_end|im_start|endoftext|end_of_text|eot_id|end(?!\|><\|start)"
    r"|return|END_RESPONSE|end_of_solution)\||｜end▁of▁sentence｜)>"
)
_NEW_QUESTION = re.compile(
    r"\n[ #*\[]{0,8}(?:(?:(?:Here(?:'s| is) )?(?:[Aa]nother|(?:a )?[Nn]ew|Next|Follow-up) )?"
    r"(?:[Qq]uestion|[Pp]roblem|Exercise|Example|Instruction)|QUESTION|INST|Q|[Uu]ser|USER|Human)"
    r"(?: ?#?\d{1,3}[*]{0,2}[.\n]|(?: ?#?\d{1,3})?(?:[*]{0,2}:|\]|[*]{0,2}\n))"
)
# A question with no heading on a line of its own to give it away.
_UNHEADED_QUESTION = re.compile(
    r"\n\n(?!Wait|But|Hmm|Now|So|Let|However|Check|Actually)(?:[A-Z][^\n?]{10,300}[.,] |(?=[^\n?]{0,200}\d))"
    r"(?:[Hh]ow (?:many|much|long|old|far)|[Ww]hat|[Ww]hich) (?!if|about)[^\n?]{3,200}\?"
)
_INLINE_QUESTION = re.compile(r" (?<=[.$\d] )(?:Question|Problem|Q):")
_DISPLAY = re.compile(r"\\\[(?:(?!\\\[).)*?\\\]|\$\$.+?\$\$", re.DOTALL)
_SENTENCE_END = re.compile(
    r"\n|(?:[.?。](?<![ap]\.m\.|\bMrs\.|\bi\.e\.)(?<!\b(?:sq|Mr|Ms|Dr|Rs)\.)(?<!\bapprox\.)"
    r"(?!(?<=\b(?:ft|lb|hr)\.) \d)|!(?<![\d)]!))"
    r"(?:\*\*|\$(?!\d)|\\[)\]]|\")?(?=\s|$)|\.(?<=[ap]\.m\.)(?= [A-Z]|$)"
)
_PLEASANTRY = re.compile(
    r"(?i)\W*(?:(?:I )?hope (?:this|that|it)|(?:please )?let me know|feel free|thank|is there anything"
    r"|do you have any|would you like|if you have any|good luck"
    r"|(?:done|that's it|(?:the|this|our) answer is (?:correct|consistent|reasonable))\W*$)"
)
_ENDING = re.compile(r"(?:[.!?。]|\\[)\]]|\$|\*\*|```|\})[\"')*]{0,3}$")
_LIST_MARK = re.compile(r"^(?:[-*•>]|#+|\d{1,2}[.)]|\**Step \d+[:.]\**) +")
_MARKERS = {
    "<|begin_of_box|>": "\\boxed{",
    "<|end_of_box|>": "}",
    "<|START_RESPONSE|>": "",
    "<|begin_of_solution|>": "",
}
WINDOW = 700


def tidied(response: str) -> str:
    """Without what logs and web pages leave in text: colour codes, NULs and no-break spaces between words.

    A model's own box markers become a box.
    """
    if "\x1b" in response or "\0" in response or "\u200b" in response or "\ufeff" in response:
        response = re.sub(r"\x1b\[[\d;]{0,20}m|[\0\u200b\ufeff]", "", response)
    if "<|" in response:
        for marker, plain in _MARKERS.items():
            response = response.replace(marker, plain)
    if "&" in response:
        response = response.replace("&nbsp;", "\xa0")
    return re.sub(r"\xa0(?:(?<!\d\xa0)|(?!\d))", " ", response) if "\xa0" in response else response


def first_turn(response: str) -> tuple[str, bool]:
    """The text before the first end token that follows some text, and whether there was one."""
    if "<" not in response:
        return response, False
    start = 0
    for match in _END_TOKEN.finditer(response):
        if response[start : match.start()].strip():
            return response[start : match.start()], True
        start = match.end()
    return response[start:], False


def new_questions(text: str) -> list[tuple[int, bool]]:
    """The first few places where the model may have begun a question, and whether each has a heading."""
    if "?" not in text and not _NEW_QUESTION.search(text):
        return []
    patterns = (_NEW_QUESTION, _UNHEADED_QUESTION, _INLINE_QUESTION) if "?" in text else (_NEW_QUESTION,)
    return sorted(
        (match.start(), pattern is _NEW_QUESTION) for pattern in patterns for match in islice(pattern.finditer(text), 3)
    )


def _join_displays(text: str) -> str:
    if "\\[" not in text and "$$" not in text:
        return text
    return _DISPLAY.sub(lambda match: match[0].replace("\n", " "), text)


def first_sentence(text: str, start: int) -> tuple[str, int]:
    """The sentence that begins at `start`, without its full stop, and the index just after it."""
    window = _join_displays(text[start : start + WINDOW])
    if match := _SENTENCE_END.search(window):
        return window[: match.start()] + match[0].lstrip(".!。\n"), start + match.end()
    return window, start + len(window)


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for match in _SENTENCE_END.finditer(text):
        yield text[start : match.end()].strip()
        start = match.end()
    yield text[start:].strip()


def is_filler(text: str) -> bool:
    """Whether text says nothing: punctuation, closing marks and pleasantries."""
    return len(text) < WINDOW and all(map(_is_empty, _sentences(text)))


def _is_empty(sentence: str) -> bool:
    return not any(map(str.isalnum, sentence)) or bool(_PLEASANTRY.match(sentence))


def last_sentence(text: str) -> str | None:
    """The last sentence that says something, or None if the text ends in a loop."""
    text = text.rstrip()
    lines = _join_displays(text[-WINDOW:]).split("\n")
    # The window may begin in mid-sentence, so its first piece does not count.
    pieces = (
        s
        for at in reversed(range(len(lines)))
        for s in reversed(list(_sentences(lines[at]))[not at and len(text) > WINDOW :])
    )
    sentence = next((piece for piece in pieces if not _is_empty(piece)), None)
    if sentence is None or text.count(sentence, -20 * WINDOW) > (2 if len(sentence) > 8 else 20):
        return None
    if re.fullmatch(r"\d{1,2}\.", sentence) and f"\n{int(sentence[:-1]) - 1}. " in f"\n{text}":
        return None  # the number of a step that never came
    return _LIST_MARK.sub("", sentence)


def looks_finished(text: str) -> bool:
    """Whether text ends as a reply does: with closing punctuation, or as a lone short value."""
    text = text.strip()
    return bool(_ENDING.search(text[-8:])) or (len(text) < 40 and len(text.split()) <= 2)
