"""Read answers to multiple-choice questions as an option's letter."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase

from graft.grading.find import reply
from graft.grading.find.cues import Cue, cues
from graft.grading.find.extract import Found
from graft.grading.notation.boxes import Box
from graft.grading.notation.latex import normalise

_MARKUP = re.compile(r"\\(?:text\w{0,6}|math(?:bf|rm)|mbox|boxed)\b|\\[()\[\], ]|[*${}`\"]")
_LONE = re.compile(r"[(\[<]?([A-Za-z])[)\]>]?[.:]?")
_LETTER = re.compile(
    r"(?i:(?:the )?(?:option|choice|letter|answer) ?)?"
    r"(?:[(\[] ?([A-Za-z]) ?[)\]]|([a-z])\)|\(?([A-Z])(?![\w'’^+=]|-\w|\.\w| ?[-+=^] ?\w\b))\)?"
)
_FILLER = re.compile(
    r"(?i)(?:(?:therefore|thus|then|clearly|most likely|likely|probably|indeed|actually|either|both"
    r"|(?:almost |most )?(?:definite|certain|obvious|sure|undoubted|simp|absolute|evident)ly|of course),? "
    r"|- |: ?)*"
)
# What may follow a bare "A" or "I" that is a letter, and not an article or a pronoun.
_AFTER_LETTER = re.compile(r" (?:because|since|as|and|or|which|is|for|given)\b| ?(?:[^\w\s]|$)")
_ALSO = re.compile(
    r"(?:[^().;]{0,40}? (?:or|and)|[ ,]{0,2}(?:\(?or|and/or|and|&|/|,))(?: (?:maybe|possibly|perhaps))? ?"
)
_OR_ELSE = re.compile(r"\bor (?:maybe |possibly |perhaps |option )?\(([A-Z])\)")
_REJECTED = re.compile(
    r",? (?:(?:is|are|was|would be) (?:incorrect|wrong|false|not|ruled out|eliminated)|isn't|does not"
    r"|doesn't|cannot)\b"
)
_MENTION = re.compile(r"\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|(?:\bis|\bbe|:|\bchoose|\bpick) ([A-Z])(?=[.,:)]|$)")
_DOUBT = re.compile(
    r"(?i)\b(?:not|incorrect|wrong|cannot|eliminate\w*|rules? out|ruled out|mistake\w*|if|unlike)\b|n't|\?$"
)
_CHOICE_CUE = re.compile(
    r"(?:(?:[Cc]orrect|[Bb]est|[Rr]ight|[Cc]losest|[Ff]inal) (?:option|choice|statement"
    r"|interpretation)(?: is\b|[ *]{0,2}:)"
    r"|\bI (?:would |will )?(?:choose|pick|select|go with)\b)[\s:]{0,8}"
)
_IS_CORRECT = re.compile(
    r"(?:\([A-Z]\)|(?:[Oo]ption|[Cc]hoice) \(?[A-Z]\)?|\b[A-Z])\*{0,2} is (?:the )?(?:correct|best"
    r"|right)(?= answer| option| choice|\.)"
)
_OPTION_LINE = re.compile(r"^[ *-]{0,4}\(?([A-Z])[.):](?:[ *]|$)", re.MULTILINE)
_AFFIRMED = re.compile(
    r"\b(?i:(?:which|this|that|it)(?: \w+)?(?:'s| is| matches| corresponds to| gives| means)|matching|so|hence|thus"
    r"|therefore|i\.e\.),? (?=(?i:option|choice|answer) \(?[A-Z]\b|\([A-Z]\))"
)
_LABELLED = re.compile(r"\(?([A-Z])[).:] ?(.+)")
_SPEAKER = re.compile(r"^ {0,4}A: ?(.*)", re.MULTILINE)
_REASON = re.compile(r"; | (?:because|since|as|which|but)\b")


def plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", text).split())


def _key(text: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", plain(text.replace("}{", "/")).lower().rstrip(". "))


def lone_letter(gold: str) -> str | None:
    r"""The letter of `C`, `(C)` or `\text{(C)}`, in the case it was written in."""
    match = _LONE.fullmatch(plain(gold)) if len(gold) < 40 and not gold[-1:].isdigit() else None
    return match[1] if match else None


class ChoiceFinder:
    """Without `options`, any letter counts and no option can be named by its text. `equal` compares values."""

    bracketed = False

    def __init__(self, options: Sequence[str], equal: Callable[[str, str], bool | None]) -> None:
        self.options, self.equal = options, equal
        self.letters = ascii_uppercase[: len(options) or None]

    def named(self, text: str) -> str | None:
        """The letter of the one option that `text` spells out or equals."""
        pairs = list(zip(self.letters, self.options, strict=False))
        exact, key = plain(text).rstrip("."), _key(text)
        hits = [letter for letter, option in pairs if key and _key(option) == key]
        if len(hits) > 1:
            hits = [letter for letter, option in pairs if plain(option).rstrip(".") == exact]
        if not hits and len(text) < 80 and re.search(r"\d", text):
            hits = [letter for letter, option in pairs if len(option) < 80 and self.equal(text, option)]
        return hits[0] if len(hits) == 1 else None

    def labelled(self, text: str) -> str | None:
        """The letter of an option that `text` gives with its label, as in "(B) 48"."""
        match = _LABELLED.fullmatch(plain(text))
        return match[1] if match and self.named(match[2]) == match[1] else None

    def _letter(self, text: str, at: int) -> tuple[str, int] | None:
        match = _LETTER.match(text, at)
        if not match or (letter := (match[1] or match[2] or match[3]).upper()) not in self.letters:
            return None
        if match[0] in ("A", "I") and not _AFTER_LETTER.match(text, match.end()):
            return None
        return letter, match.end()

    def _leading(self, text: str) -> str | None:
        """The letter that opens `text`, or all of them in a hedge such as "(B) or (C)"."""
        letters, found = [], self._letter(text, 0)
        while found and not _REJECTED.match(text, found[1]):
            letters.append(found[0])
            also = _ALSO.match(text, found[1])
            found = self._letter(text, also.end()) if also else None
            # In "(C) vitamins A and D" the later letters are the option's own text.
            if also and re.search(r"\w and $", also[0]) and not text.startswith("(", also.end()):
                break
        if letters:
            letters += _OR_ELSE.findall(_REASON.split(text)[0])
        return ", ".join(dict.fromkeys(letters)) or None

    def _mentioned(self, text: str) -> str | None:
        """The one option that a sentence mentions by letter, unless it doubts it."""
        mentions = [match for match in _MENTION.finditer(text) if match[match.lastindex or 0] in self.letters]
        if len({match[match.lastindex or 0] for match in mentions}) != 1:
            return None
        first = mentions[0]
        if _DOUBT.search(text[max(0, first.start() - 40) : first.start()]) or text.endswith("?"):
            return None
        return self._leading(text[first.start(first.lastindex or 0) - bool(first[1]) :])

    def field(self, value: str) -> str | None:
        text = plain(value[: reply.WINDOW])
        if (lone := lone_letter(text)) and lone.upper() in self.letters:
            return lone.upper()
        text = text[filler.end() :] if (filler := _FILLER.match(text)) else text
        if text.lower().startswith("not ") and not self.named(value):
            return None
        return (
            self.named(value)
            or self._leading(text)
            or self.named(text.strip("()") if text.startswith("(") else _REASON.split(text)[0].rstrip(","))
            or self._mentioned(text)
        )

    def boxed(self, contents: list[str]) -> str | None:
        letters = [self.field(content) for content in contents]
        if not self.options:
            # The gold may be a variable, so `A + B` must stay as it is.
            return ", ".join(dict.fromkeys(a or normalise(b) for a, b in zip(letters, contents, strict=True)))
        return ", ".join(dict.fromkeys(filter(None, letters))) or None

    def beside_box(self, text: str, box: Box) -> str | None:
        """A box with no letter may be working, so the option that the reply then settles on is its answer."""
        content = plain((box.content or "")[: reply.WINDOW])
        if lone_letter(content or "?") or self._leading(content):
            return None
        after = text[box.end : box.end + reply.WINDOW]
        if len(set(_OPTION_LINE.findall(after))) > 1:
            return None  # it goes through the options in turn
        if line := _OPTION_LINE.match(after.rstrip().rpartition("\n")[2]):
            last = plain(line.string)
            # "A. 36 is too small" settles on nothing.
            if not self.options or lone_letter(last) or self.labelled(last):
                return None if _DOUBT.search(last) else self._leading(last)
        # A box that names an option outranks what came before it.
        start = box.end if self.named(content) else max(text.rfind("\n", 0, box.start), box.start - 100, 0)
        near = plain(text[start : box.end + reply.WINDOW])
        affirmed = [self._leading(near[match.end() :]) for match in _AFFIRMED.finditer(near)]
        return affirmed[-1] if affirmed and not _DOUBT.search(near) else None

    def is_answer(self, boxed: str) -> bool:
        """A box may hold only the value of an option whose letter is stated beside it."""
        return not re.search(r"\d", boxed) or bool(re.search("[A-Z]", boxed))

    def cues(self, text: str) -> list[Cue]:
        found = [cue for cue in cues(text) if cue.kind != "mark" or text[cue.start - 2 : cue.start] != ": "]
        tail = max(0, len(text) - 20 * reply.WINDOW)
        found += [Cue(match.end(), "phrase") for match in _CHOICE_CUE.finditer(text, tail)][-20:]
        # Such remarks also occur while options are weighed, so they count only where nothing else does.
        if not found:
            found = [Cue(match.start(), "phrase") for match in _IS_CORRECT.finditer(text, tail)][-20:]
        return sorted(found)

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        if sentence.endswith("?") or (cue.kind == "mark" and len(sentence) > 8):
            return None
        if cue.kind == "label" and len(set(_OPTION_LINE.findall(text[cue.start : end + 300]))) > 2:
            return None  # it goes through the options in turn
        answer = self.field(sentence)
        if answer is None:
            return Found(None, "stated", end) if re.match(r"(?i)\W*none of", sentence) else None
        # At the cut, "B" may be the start of "Both", and an option's text the start of another's.
        if cut and end == len(text) and not re.search(r"[).\n*]", text[cue.start + 1 :]):
            return Found(answer, "stated", end + 1)
        return Found(answer, "stated", end - 1)

    def _without_speaker(self, match: re.Match[str]) -> str:
        """As in "Q: ... A: ...", an "A:" names option A only with that option's text, or with none."""
        return match[0] if not match[1] or self.named(match[1]) == "A" else match[1]

    def implied(self, text: str) -> str | None:
        if len(text) < 40 and (alone := lone_letter(text.strip() or "?")) and alone.upper() in self.letters:
            return alone.upper()
        if "A:" in text and set(_OPTION_LINE.findall(text)) == {"A"}:
            text = _SPEAKER.sub(self._without_speaker, text)
        lines = [plain(line) for line in text[-reply.WINDOW :].strip().split("\n")]
        listed = set(_OPTION_LINE.findall(text))
        sentence = plain(reply.last_sentence(text) or "")
        if not sentence:
            return None
        if len(listed) == 1:  # one line in the form "C. marble" opens or closes the reply
            for line in (lines[-1], plain(text.lstrip()[:200].partition("\n")[0])):
                if _OPTION_LINE.match(line) and not re.search(r"(?i)\bis (?:incorrect|wrong)", line):
                    return self._leading(line)
        if len(listed) > 1 and _OPTION_LINE.match(lines[-1]):
            return None
        if (lone := lone_letter(sentence)) and lone in self.letters:
            return lone
        if letter := self._mentioned(sentence):
            return letter
        # "... is B. decreased dentition" looks like two sentences.
        if (split := re.search(r"\bis:? ([A-Z])\. (.*)", lines[-1])) and split[2].endswith(sentence):
            return self._mentioned(lines[-1][: split.end(1)])
        if _DOUBT.search(sentence):
            return None
        return self.named(sentence) or self.named(re.split(r"\b(?:is|are|be):? ", sentence)[-1])
