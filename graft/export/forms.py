"""The form in which a prompt asks for the answer, and in which a reply gives it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from graft.export.chats import Message
from graft.grading.notation.boxes import boxes

Form = Literal["box", "####", "<answer>", "Answer:"]

# In order of precedence. A last "Answer:" only tells a base model where to begin.
_ASKED: dict[Form, re.Pattern[str]] = {
    "box": re.compile(r"boxed"),
    "####": re.compile(r"####"),
    "<answer>": re.compile(r"<answer>"),
    "Answer:": re.compile(r"(?:Answer|ANSWER|[Ff]inal answer):(?!\s*+\Z)"),
}
_GIVEN: dict[Form, re.Pattern[str]] = {
    "####": re.compile(r"#### ?\S.*"),
    "<answer>": re.compile(r"[^\s>]\s{0,8}</answer>"),
    "Answer:": re.compile(r"(?i)answer\**:[ *]{0,8}\S.*"),
}
_LAST_LINES = 2  # an answer stands in these; "####" further up is a heading


def forms_asked(chat: Sequence[Message]) -> list[Form]:
    prompt = "\n".join(message["content"] for message in chat)
    return [form for form, request in _ASKED.items() if request.search(prompt)]


def answer_end(text: str, form: Form) -> int | None:
    """Where the last answer in that form ends, if `text` has one."""
    if form != "box":
        return max((match.end() for match in _GIVEN[form].finditer(text)), default=None)
    found = list(boxes(text))
    return found[-1].end if found and found[-1].content else None


def expected_form(chat: Sequence[Message], replies: Iterable[str]) -> Form | None:
    """The form that the prompt asks for. Where it names several or none, the first reply to use one decides."""
    asked = forms_asked(chat)
    if len(asked) == 1:
        return asked[0]
    for reply in replies:
        ending = "\n".join(reply.rstrip().split("\n")[-_LAST_LINES:])
        for form in asked or _ASKED:
            if answer_end(reply if form == "box" else ending, form) is not None:
                return form
    return asked[0] if asked else None
