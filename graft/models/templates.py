"""Rendering a tokenizer's chat template, and asking it what it reads and how it ends a turn."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError, meta, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from graft.errors import GraftError
from graft.models.markers import kept_tokens

SLOT = "\ue000"  # stands for a message's content
# Some templates write today's date, which would change every chain at midnight.
PINNED_DATE = datetime(2024, 7, 26)
_PINNED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format | replace('%-', '%')"
    + "".join(f" | replace('%{code}', '{PINNED_DATE.strftime('%' + code)}')" for code in "aAbBdFHIjmMpSyY")
    + " }}{% endmacro %}{{ '' }}"
)
# graft or transformers gives a template these, so they are not the user's to set.
_SUPPLIED = frozenset({"messages", "add_generation_prompt", "raise_exception", "strftime_now"})
_TAG = re.compile(r"<[^<>\s]+>")
_CLOSING_TAG = re.compile(r"</\w{2,}>")


def render(
    tokenizer: Any, messages: Sequence[Mapping[str, str]], arguments: Mapping[str, Any], opens_reply: bool = True
) -> str:
    """The chat as text. With `opens_reply`, the text ends where the model's next turn begins."""
    try:
        options = {"chat_template": _PINNED_CLOCK + tokenizer.get_chat_template(), **arguments}
        return str(
            tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=opens_reply, **options)
        )
    except (TemplateError, TypeError, ValueError) as error:
        raise GraftError(
            f"The model's chat template refused the prompt: {error}. Check --system and --template-args."
        ) from error


class _GenerationTag(Extension):
    """Parses `{% generation %}`, with which transformers lets a template mark the model's words."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def variables_of(tokenizer: Any) -> frozenset[str]:
    """The arguments that the chat template reads, less those that graft and transformers supply."""
    # The analysis folds constants, and a template is a stranger's code, so it too needs the sandbox.
    environment = ImmutableSandboxedEnvironment(extensions=[_GenerationTag, loopcontrols])
    try:
        read = meta.find_undeclared_variables(environment.parse(tokenizer.get_chat_template()))
    except (TemplateError, ValueError) as error:
        raise GraftError(f"Cannot read the model's chat template: {error}. Check --model.") from error
    return frozenset(read) - _SUPPLIED


def turn_ends_of(tokenizer: Any) -> frozenset[int]:
    """The tokens with which the chat template ends a reply."""
    ends: set[int] = set()
    for text in _after_replies(tokenizer):
        candidates = _possible_ends(tokenizer)
        tokens = tokenizer(text, add_special_tokens=False)["input_ids"]
        ends.update([token for token in tokens if token in candidates][:1])
    return frozenset(ends)


def spelled_turn_end(tokenizer: Any) -> str | None:
    """The tag that ends a reply, if the vocabulary has no token for it, so that only a stop text can find it."""
    for text in _after_replies(tokenizer):
        tag = _TAG.match(text.lstrip())
        if tag and not _CLOSING_TAG.fullmatch(tag[0]) and tag[0] not in tokenizer.get_added_vocab():
            return tag[0]
    return None


def _after_replies(tokenizer: Any) -> Iterator[str]:
    """What the chat template writes after a reply: as the last turn, and before another."""
    if not tokenizer.chat_template:
        return
    question = {"role": "user", "content": "?"}
    reply = {"role": "assistant", "content": SLOT}
    for chat in ([question, reply], [question, reply, {"role": "user", "content": SLOT}]):
        try:
            parts = render(tokenizer, chat, {}, opens_reply=False).split(SLOT)
        except GraftError:  # a template that refuses such a chat names no end
            continue
        yield from parts[1:2]


def _possible_ends(tokenizer: Any) -> frozenset[int]:
    """Added tokens, less those that a reply itself holds, such as `</answer>` and gpt-oss's `<|end|>`."""
    added = tokenizer.added_tokens_decoder
    markers = kept_tokens({token.content for token in added.values()})
    return frozenset(
        index
        for index, token in added.items()
        if token.content.strip()
        and token.content not in markers
        and (token.special or not _CLOSING_TAG.fullmatch(token.content))
    )
