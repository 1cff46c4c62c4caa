"""Gold answers and options, as sources write them."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

from graft.errors import GraftError
from graft.grading import canonical, grade
from graft.grading.compare.equality import plainly_equal
from graft.grading.notation.boxes import boxes
from graft.grading.notation.layout import without_layout
from graft.problems.choices import LABELLED, Choice, Ways
from graft.problems.forms import are_forms, are_surely_forms
from graft.records import Problem
from graft.tables.values import shown, structure, text_of

_THOUSANDS = re.compile(r"-?\$?\d{1,3}(,\d{3})+(\.\d+)?")
_SPACED = re.compile(r"-?\d{1,3}([\xa0\u2009\u202f]\d{3})+(\.\d+)?")
_FIRST_LABEL = re.compile(r"(\(?)([Aa])( ?[.):])")
_BOXED = re.compile(r"\\boxed|\\fbox")
_TYPESETTING = re.compile(r"\\(?:text\w*|mbox|q?quad|[()\[\],;! ])|[\s${}~]")
_ALSO = re.compile(r"(?:[,;]?(?:or|and)|[,;])(?:\\?\w{1,8}=)?")
_TITLE = re.compile(r"[^\W\d_]{3}|[:.]$")
_UNFINISHED = re.compile(r"\\(?:[dt]?frac(?:\{[^{}]*\})?|sqrt)(?:\{\s*\}|$)|[\^_]$|^[\s$]*$")
# Not "none", "NA" or "unknown", which are also answers.
_PLACEHOLDER = re.compile(
    r"(?:a |see (?:the )?)?proof|prove[dn]?|not ?(?:found|available|provided|given)|(?:no|missing) ?(?:answer|gold)"
    r"|answer not found|see (?:the )?(?:solution|explanation|above|below)|n/a|null|nan|todo|tb[ad]|missing|omitted"
    r"|placeholder|\?+|--+|—|(?:证明)?略|(?:证明)?见解析|证明"
)


def gold_of(value: Any, options: Sequence[str] | None = None, ways: Ways | None = None) -> str | None:
    """A bare gold value as text, or None if it is empty. Of several accepted forms it is the first.

    With `options` it is a letter. `ways` are those in which the file's golds name their options.
    """
    if options:
        return one_letter([Choice(text, options).letter(ways) for text in texts_of(value, options)], value)
    return next(iter(forms_of(value)), None)


def forms_of(value: Any, question: str = "", *, any_is_right: bool = False) -> tuple[str, ...]:
    """The accepted forms of a gold with no options. A list is refused where one item may be only part of the answer."""
    texts = texts_of(value)
    if len(texts) > 1 and not any_is_right:
        repeats_a_number = not isinstance(value[0], str) and len(set(map(repr, value))) < len(value)
        if repeats_a_number or not are_forms(texts, question):
            raise GraftError(
                f"the gold {shown(value)} lists several answers, which may all be needed. If they are, write them "
                "as one string. If any one is right, name the column accepted_answers."
            )
    return tuple(dict.fromkeys(texts))


def texts_of(value: Any, options: Sequence[str] | None = None) -> list[str]:
    """The answer in a value, or in each item of a list. Empty ones are left out."""
    items = value if isinstance(value, list | tuple) else [value]
    return [text for item in items if (text := _answer_in(_scalar(item), options))]


def one_letter(letters: Sequence[str], value: Any) -> str | None:
    """The letter that all of a gold's items name."""
    if len(set(letters)) > 1:
        raise GraftError(
            f"the gold {shown(value)} lists several answers, but a problem has one right option. Keep one, or put "
            "the options in the question and pass --options-column none."
        )
    return letters[0] if letters else None


def _answer_in(value: Any, options: Sequence[str] | None) -> str:
    text = text_of(value, "gold")
    if options and text in options:
        return text
    if "####" in text and (marked := _marked(text)) is not None:
        return marked.replace(",", "") if _THOUSANDS.fullmatch(marked) else marked
    if "####" in text or _BOXED.search(text):
        return _boxed(text, several=not options)
    if options:
        return without_layout(text) or text
    return "".join(text.split()) if _SPACED.fullmatch(text) else text


def share_a_gold(first: Problem, second: Problem) -> bool:
    """Whether some accepted form of one problem's answer is also the other's."""
    golds = (second.gold, *(second.other_golds or ()))
    return any(same_gold(form, gold) for form in (first.gold, *(first.other_golds or ())) for gold in golds)


def same_gold(first: str, second: str) -> bool:
    """Whether two golds differ in spelling at most, as 1,000 and 1000 do."""
    same = first == second or plainly_equal(first, second)
    return canonical(first) == canonical(second) if same is None else same


def is_placeholder(gold: str) -> bool:
    """Whether it only says that there is no short answer, as `proof` and `notfound` do."""
    if len(gold) > 40:
        return False
    words = gold.casefold().replace("_", " ").replace("not-", "not ").removeprefix("\\text")
    return bool(_PLACEHOLDER.fullmatch(words.strip(" .。()[]<>{}")))


def is_unreadable(gold: str, options: Sequence[str] | None = None) -> bool:
    """Whether it is a placeholder, or broken, so that not even its own text is a right answer."""
    if gold.isdigit() and not options:
        return False
    try:
        return (
            is_placeholder(gold)
            or bool(_UNFINISHED.search(gold))
            or grade(f"\\boxed{{{gold}}}", gold, options).correct is False
        )
    except GraftError:
        return True


def unwrapped(value: Any, *, any_is_right: bool = False) -> Any:
    """The item of a cell such as `['24']`, or the accepted forms in `['42', '42.0']`: so a table stores a list."""
    if type(value) is not str or not value.lstrip().startswith("[" if any_is_right else ("['", '["')):
        return value
    items = structure(value)
    if not isinstance(items, list) or not items:
        return value
    if len(items) == 1:
        return items[0]
    if any_is_right or (all(isinstance(item, str) for item in items) and are_surely_forms(items)):
        return items
    return value


def holds_answer(solution: Any, options: Sequence[str] | None) -> bool:
    """Whether a worked solution marks its answer, or is no more than one."""
    if not isinstance(solution, str) or re.search(r"####|\\boxed|\\fbox", solution):
        return True
    is_prose = len(solution) > 200 or len(re.findall(r"(?<![\\\w])[^\W\d]{2,}", solution)) > 3
    return not is_prose or solution.strip() in (options or ())


def solution_gold(value: Any, options: Sequence[str] | None) -> str | None:
    """As `gold_of`, but prose with no marked answer has no gold."""
    return gold_of(value, options) if holds_answer(value, options) else None


def options_of(value: Any) -> tuple[str, ...] | None:
    """The options in a list, in an object keyed by letter, or in a cell that spells one of those."""
    if not isinstance(value, Mapping | list | tuple):
        if not (text := text_of(value, "list of options")):
            return None
        value = _split(text)
    value = _merged(value)
    if isinstance(value, Mapping):
        value = _by_label(value)
    texts = [text_of(item.get("text", item) if isinstance(item, dict) else item, "option") for item in value]
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) > 26:
        raise GraftError(f"there are {len(texts)} options, but only 26 letters. Keep at most 26.")
    if "" in texts:
        raise GraftError(f"option {ascii_uppercase[texts.index('')]} is empty. Fill it in or close the gap.")
    return tuple(_unlabelled(texts) or texts) or None


def _merged(value: Any) -> Any:
    """A list of objects with one lettered option each, as one object. Parquet gives each the others' keys, empty."""
    if not isinstance(value, list) or not value or not all(isinstance(item, dict) for item in value):
        return value
    pairs = [(key, text) for item in value for key, text in item.items() if text is not None]
    is_lettered = len(pairs) == len(dict(pairs)) == len(value) and all(len(str(key)) == 1 for key, _ in pairs)
    return dict(pairs) if is_lettered else value


def labels_of(value: Any) -> list[str]:
    """The options' own labels, where the source lists them."""
    value = _merged(structure(value) if isinstance(value, str) else value)
    if isinstance(value, Mapping):
        labels = value.get("label", value.get("labels")) if "text" in value else sorted(value, key=_by_length)
    else:
        labels = [item.get("label") for item in value if isinstance(item, dict)] if isinstance(value, list) else []
    return [str(label).strip() for label in labels] if isinstance(labels, list) else []


def _by_length(label: Any) -> tuple[int, str]:
    return len(str(label)), str(label)


def _marked(text: str) -> str | None:
    """What follows GSM8K's mark, or None if the last `####` is a Markdown heading."""
    after = text.rpartition("####")[2]
    line, _, rest = (part.strip() for part in after.strip().partition("\n"))
    if _BOXED.search(after):
        return None
    if not rest or not _TITLE.search(line) or _THOUSANDS.fullmatch(line.rstrip(".")) or rest.endswith(line):
        return line
    if line[0] in "$-0123456789" and text.count("####") == 1 and not _BOXED.search(text):
        return line  # a number with its unit, then a remark
    titles_answer = line.strip("*: ").lower() in ("answer", "final answer") and not _BOXED.search(text)
    return rest if titles_answer and "\n" not in rest and len(rest.split()) < 4 else None


def _boxed(text: str, several: bool) -> str:
    """The last box, with those that only "or", "and" or a comma part from it."""
    found = list(boxes(text))[-26:]
    if found and found[-1].content is None and len(tail := text[found[-1].start :].strip()) < 80:
        return tail  # left open: it stays, to be reported as unreadable
    parts = [found[-1].content or ""] if found else []
    for box, following in zip(found[-2::-1], found[::-1], strict=False):
        gap = text[box.end : following.start]
        if not (several and parts[-1] and box.content and len(gap) < 80 and _ALSO.fullmatch(_TYPESETTING.sub("", gap))):
            break
        if not any(same_gold(box.content, part) for part in parts):
            parts.insert(0, box.content)
    return ", ".join(parts)


def _scalar(item: Any) -> Any:
    if isinstance(item, list | tuple):
        raise GraftError("the gold is a list of lists. Write it as one string, or grade by it with --checker.")
    if isinstance(item, Mapping):
        raise GraftError("the gold holds an object. Write it as one string, or grade by it with --checker.")
    return item


def _split(text: str) -> Any:
    if (parsed := structure(text)) is not None:
        return parsed
    splits = {separator: [part.strip() for part in text.split(separator)] for separator in "\n|;,"}
    splits = {mark: parts for mark, parts in splits.items() if text[0] != "[" and len(parts) > 1 and all(parts)}
    # Commas and semicolons also occur inside options, so they need labels to count. "A. " may be an initial.
    labelled = next((parts for parts in splits.values() if _unlabelled(parts)), None)
    inline = _inline(text)
    if parts := labelled or (")" in text[:3] and inline) or splits.get("\n") or splits.get("|") or inline:
        return parts
    raise GraftError(f'cannot tell the options in {shown(text)} apart. Write a list such as ["3", "4"].')


def _inline(text: str) -> list[str] | None:
    """Options that only their labels part, as in "A) iron B) tin". A label that occurs twice leaves that open."""
    if not (first := _FIRST_LABEL.match(text)):
        return None
    starts = [0]
    for letter in (ascii_uppercase if first[2] == "A" else ascii_uppercase.lower())[1:]:
        label = re.compile(rf"(?<=[\s,;]){re.escape(first[1] + letter + first[3])}")
        found = [match.start() for match in label.finditer(text, starts[-1])]
        if len(found) > 1:
            return None
        if not found:
            break
        starts += found
    parts = [text[start:end].strip().rstrip(",;|").rstrip() for start, end in pairwise([*starts, len(text)])]
    return parts if _unlabelled(parts) else None


def _by_label(value: Mapping[Any, Any]) -> Sequence[Any]:
    if isinstance(value.get("text"), list):
        return value["text"]
    if (labels := labels_of(value)) in ([str(n + first) for n in range(len(value))] for first in (0, 1)):
        return [{str(label).strip(): text for label, text in value.items()}[label] for label in labels]
    by_letter = {str(label).strip("(). ").upper(): text for label, text in value.items()}
    if sorted(by_letter) != list(ascii_uppercase[: len(value)]):
        raise GraftError("the options are an object whose keys are not A, B, C and so on. Write a list.")
    return [by_letter[letter] for letter in sorted(by_letter)]


def _unlabelled(texts: Sequence[str]) -> list[str] | None:
    """Options without their own "A)", "B)", which the prompt would repeat."""
    matches = [match for text in texts if (match := LABELLED.fullmatch(text))]
    labels = "".join(match[1].upper() for match in matches)
    return [match[2] for match in matches] if labels == ascii_uppercase[: max(len(texts), 2)] else None
