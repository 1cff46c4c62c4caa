"""Problems to token ids, and generated ids to text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import filterfalse
from operator import itemgetter
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer, decoders
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from graft.engine.base import Prompt, Thinking
from graft.errors import GraftError
from graft.messages import chat_of
from graft.records import Problem

# Some templates write today's date, which would change every chain at midnight.
_PINNED_DATE = datetime(2024, 7, 26)
_SLOT = "\ue000"  # stands for a message's content
_PINNED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format | replace('%-', '%')"
    + "".join(f" | replace('%{code}', '{_PINNED_DATE.strftime('%' + code)}')" for code in "aAbBdFHIjmMpSyY")
    + " }}{% endmacro %}{{ '' }}"
)
_BYTES = {letter: byte for byte, letter in bytes_to_unicode().items()}


class _Spellings:
    """Each token's bytes under a byte-level decoder, found on first use. Joining them is far faster than decoding."""

    def __init__(self, backend: Tokenizer, hidden: frozenset[int]) -> None:
        self.backend = backend
        self.known = dict.fromkeys((-1, *hidden), b"")

    def decode(self, tokens: Sequence[int]) -> str:
        pick = itemgetter(-1, -1, *tokens)  # which gives a tuple only for two keys or more
        try:
            parts = pick(self.known)
        except KeyError:
            self.known.update({token: self._spell(token) for token in tokens if token not in self.known})
            parts = pick(self.known)
        return b"".join(parts).decode(errors="replace")

    def _spell(self, token: int) -> bytes:
        name = self.backend.id_to_token(token) or ""  # a model may have more rows than its tokenizer has tokens
        # An added token may be plain text.
        return bytes(map(_BYTES.__getitem__, name)) if _BYTES.keys() >= set(name) else name.encode()


@dataclass(frozen=True)
class Prompter:
    tokenizer: Any
    template: str
    system: str | None = None
    template_args: Mapping[str, Any] = field(default_factory=dict)

    def encode(self, problem: Problem, recorded: Sequence[int] | None = None) -> Prompt:
        """`recorded` is the prompt of the problem's stored chains, which is kept if it is this tokenizer's."""
        if recorded and self._spells(recorded, problem.question):
            return tuple(recorded)
        templated = bool(self.tokenizer.chat_template)
        if problem.prompt is not None:
            if not (templated and problem.messages):
                return self._verbatim(problem.prompt)
            if restored := self._restore(problem.prompt, [message["role"] for message in problem.messages]):
                return self._ids(restored)
            if problem.messages[-1]["content"] == problem.prompt:
                return self._verbatim(problem.prompt)
        messages = chat_of(problem, self.template, self.system)
        if not templated:
            return self._verbatim("\n\n".join(message["content"] for message in messages))
        return self._ids(self._render(messages))  # the template writes BOS itself, where the model has one

    def decode(self, tokens: Sequence[int]) -> str:
        return self.decode_all([tokens])[0]

    def decode_all(self, chains: Sequence[Sequence[int]]) -> list[str]:
        if self._spellings:
            return list(map(self._spellings.decode, chains))
        visible = [list(filterfalse(self._hidden.__contains__, tokens)) for tokens in chains]
        if self._backend:
            return list(self._backend.decode_batch(visible, skip_special_tokens=False))
        return [str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)) for tokens in visible]

    def thinking(self, budget: int) -> Thinking:
        def is_open(tokens: Sequence[int]) -> bool:
            text = self.decode(tokens)
            return text.rfind("<think>") > text.rfind("</think>")

        return Thinking(budget, self._ids("</think>\n\n"), is_open)

    @cached_property
    def _hidden(self) -> frozenset[int]:
        """Special tokens, apart from think tags: the grader needs those."""
        added = self.tokenizer.added_tokens_decoder.items()
        return frozenset(i for i, token in added if token.special and "think" not in token.content.lower())

    @cached_property
    def _backend(self) -> Tokenizer | None:
        """The Rust tokenizer, if the class around it adds nothing to its decoding."""
        own, stock = type(self.tokenizer), PreTrainedTokenizerFast
        plain = all(getattr(own, name, None) is getattr(stock, name) for name in ("decode", "_decode"))
        return self.tokenizer.backend_tokenizer if plain else None

    @cached_property
    def _spellings(self) -> _Spellings | None:
        backend = self._backend
        return _Spellings(backend, self._hidden) if backend and type(backend.decoder) is decoders.ByteLevel else None

    def _ids(self, text: str, add_special_tokens: bool = False) -> Prompt:
        return tuple(self.tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

    def _verbatim(self, text: str) -> Prompt:
        bos = self.tokenizer.bos_token
        return self._ids(text, add_special_tokens=not (bos and text.startswith(bos)))

    def _spells(self, tokens: Sequence[int], question: str) -> bool:
        known = min(tokens) >= 0 and max(tokens) < len(self.tokenizer)
        return known and "".join(question.split())[:40] in "".join(self.decode(tokens).split())

    def _restore(self, stripped: str, roles: Sequence[str]) -> str | None:
        """Put the special tokens back into a templated prompt that was decoded without them."""
        specials = {self.tokenizer.added_tokens_decoder[token].content for token in self._hidden}
        if any(special in stripped for special in specials):
            return stripped
        free = (_SLOT, *(_PINNED_DATE.strftime(form) for form in ("%d %b %Y", "%Y-%m-%d", "%d %B %Y")))
        splitter = "|".join(map(re.escape, sorted({*specials, *free}, key=len, reverse=True)))
        # A system turn in the text may be the template's own default.
        for turns in (roles, [role for role in roles if role != "system"]):
            try:
                parts = re.split(f"({splitter})", self._render([{"role": r, "content": _SLOT} for r in turns]))
            except GraftError:
                continue
            pattern = ("()" if p in specials else "(.*?)" if p in free else f"({re.escape(p)})" for p in parts)
            if match := re.fullmatch("".join(pattern), stripped, re.DOTALL):
                return "".join(p if p in specials else text for p, text in zip(parts, match.groups(), strict=True))
        return None

    def _render(self, messages: list[dict[str, str]]) -> str:
        arguments = {"chat_template": _PINNED_CLOCK + self.tokenizer.get_chat_template(), **self.template_args}
        try:
            return str(
                self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **arguments)
            )
        except (TemplateError, TypeError) as error:
            raise GraftError(
                f"The model's chat template refused the prompt: {error}. Check --system and --template-args."
            ) from error
