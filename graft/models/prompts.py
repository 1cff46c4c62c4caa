"""Problems to token ids, and generated ids to text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from operator import itemgetter
from typing import Any

from tokenizers import Tokenizer, decoders
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from graft.errors import GraftError
from graft.messages import chat_of
from graft.models.markers import THINK, Markers, kept_tokens, markers_of
from graft.models.templates import PINNED_DATE, SLOT, render, variables_of
from graft.models.tokens import Prompt, Thinking
from graft.records import Problem

_FREE = (SLOT, *(PINNED_DATE.strftime(form) for form in ("%d %b %Y", "%Y-%m-%d", "%d %B %Y")))
_THINKING_SWITCHES = ("enable_thinking", "thinking")
# The source may have switched thinking on or off, which its log shows only in the prompt's text.
_SWITCHES = ({}, *({name: on} for name in _THINKING_SWITCHES for on in (False, True)))
_THINK_TAIL = re.compile(r"<think>\s{0,4}(?:</think>\s{0,4})?\Z")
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


def _refilled(parts: Sequence[str], lost: frozenset[str], stripped: str) -> str | None:
    """A template's `parts` round the contents that `stripped` has, if it is that template less the `lost` tokens."""
    runs: list[list[str]] = [[]]
    for part in parts:
        if part in _FREE:
            runs.append([])
        else:
            runs[-1].append(part)
    restored, at = [], 0
    for index, run in enumerate(runs):
        seen = "".join(part for part in run if part not in lost)
        start = 0 if index == 0 else len(stripped) - len(seen) if index == len(runs) - 1 else stripped.find(seen, at)
        if start < at or not stripped.startswith(seen, start):
            return None
        restored += [stripped[at:start], *run]
        at = start + len(seen)
    return "".join(restored) if at == len(stripped) else None


@dataclass(frozen=True)
class Prompter:
    tokenizer: Any
    template: str
    system: str | None = None
    template_args: Mapping[str, Any] = field(default_factory=dict)
    prefill: str | None = None  # the reply's first words, which end the prompt

    @property
    def thinks(self) -> bool:
        """Whether the model reasons in a think block before it answers, under these template arguments."""
        markers, prompt = self._markers, self._example()
        start = self._reply_start
        if markers.is_open(start):
            return True
        if markers.answers in start:
            return False
        if self.tokenizer.chat_template:
            for name in _THINKING_SWITCHES:
                switched_off = self._example(**{name: False})
                if switched_off != self._example(**{name: True}):
                    return prompt != switched_off
        if markers.opens in prompt:  # it asks for a block
            return True
        if markers is THINK:  # which templates mention even for models that never think
            return self._drops_thinking()
        return any(token in str(self.tokenizer.chat_template) for token in markers.tokens)

    def check_template_args(self) -> None:
        """Refuse an argument that the chat template never reads, since it would be stored and change nothing."""
        if not self.template_args:
            return
        if not self.tokenizer.chat_template:
            given = ", ".join(map(repr, self.template_args))
            raise GraftError(f"This model has no chat template, so nothing reads {given}. Leave out --template-args.")
        read = variables_of(self.tokenizer)
        if unread := [name for name in self.template_args if name not in read]:
            offered = sorted(read - self.tokenizer.special_tokens_map.keys())
            raise GraftError(
                f"The model's chat template never reads {', '.join(map(repr, unread))}. "
                f"It reads {', '.join(offered) or 'no arguments'}. Check --template-args."
            )

    def encode(self, problem: Problem, recorded: Sequence[int] | None = None) -> Prompt:
        """`recorded` is the prompt of the problem's stored chains, which is kept if it is this tokenizer's."""
        if recorded and self._spells(recorded, problem.question):
            return tuple(recorded)
        text, templated = self._text(problem)
        tokens = self._ids(text + (self.prefill or ""))
        bos = self.tokenizer.bos_token
        if templated or (bos and text.startswith(bos)):  # a template writes BOS itself, where the model has one
            return tokens
        return self._added_round_text[0] + tokens

    @property
    def appends_tokens(self) -> bool:
        """Whether the tokenizer would end a plain text with a token such as EOS, which a prompt leaves out."""
        return bool(self._added_round_text[1])

    def decode(self, tokens: Sequence[int]) -> str:
        return self.decode_all([tokens])[0]

    def decode_all(self, chains: Sequence[Sequence[int]]) -> list[str]:
        if self._spellings:
            return list(map(self._spellings.decode, chains))
        visible = [list(filterfalse(self._hidden.__contains__, tokens)) for tokens in chains]
        if self._backend:
            return list(self._backend.decode_batch(visible, skip_special_tokens=False))
        return [str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)) for tokens in visible]

    def ending(self, prompt: Prompt) -> str:
        """A prompt's last tokens as text, special ones included, from a little before any prefill."""
        count = 32 + len(self._ids(self.prefill)) if self.prefill else 32
        return str(self.tokenizer.decode(prompt[-count:], clean_up_tokenization_spaces=False))

    def thinking(self, budget: int) -> Thinking:
        markers = self._markers
        # The engine shows only a prompt's last few tokens, and a prefill may have pushed the marker out of those.
        before = self._reply_start if self.prefill else ""
        return Thinking(
            budget, self._ids(markers.closing), lambda tokens: markers.is_open(before + self.decode(tokens))
        )

    @cached_property
    def _markers(self) -> Markers:
        return markers_of(self._added, str(self.tokenizer.chat_template or ""))

    @cached_property
    def _reply_start(self) -> str:
        """All that a prompt holds after the user's message."""
        return self._example().rpartition(SLOT)[2]

    @cached_property
    def _added_round_text(self) -> tuple[Prompt, Prompt]:
        """The tokens that the tokenizer puts before a plain text, and those that it puts after."""
        bare = self._ids("a b")
        whole = tuple(self.tokenizer("a b")["input_ids"])
        start = next(at for at in range(len(whole) + 1) if whole[at : at + len(bare)] == bare)
        return whole[:start], whole[start + len(bare) :]

    @cached_property
    def _added(self) -> frozenset[str]:
        return frozenset(token.content for token in self.tokenizer.added_tokens_decoder.values())

    @cached_property
    def _specials(self) -> dict[str, int]:
        return {token.content: i for i, token in self.tokenizer.added_tokens_decoder.items() if token.special}

    @cached_property
    def _hidden(self) -> frozenset[int]:
        """Special tokens, apart from those that mark thinking or a box: the grader needs those."""
        kept = kept_tokens(self._added)
        return frozenset(i for name, i in self._specials.items() if name not in kept)

    @cached_property
    def _controls(self) -> frozenset[str]:
        """Special tokens, apart from think tags, which a log may keep while it drops the rest."""
        return frozenset(name for name in self._specials if "think" not in name.lower())

    @cached_property
    def _skeletons(self) -> dict[tuple[tuple[str, ...], int], list[str]]:
        return {}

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

    def _ids(self, text: str) -> Prompt:
        return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _text(self, problem: Problem) -> tuple[str, bool]:
        """The prompt up to the reply, and whether the chat template wrote it."""
        templated = bool(self.tokenizer.chat_template)
        if problem.prompt is not None:
            if not (templated and problem.messages):
                return problem.prompt, False
            if restored := self._restore(problem.prompt, [message["role"] for message in problem.messages]):
                return restored, True
            if problem.messages[-1]["content"] == problem.prompt:
                return problem.prompt, False
        return self._render(chat_of(problem, self.template, self.system)), templated

    def _example(self, **switch: bool) -> str:
        """A whole prompt for an empty question, in which `SLOT` marks the end of the user's message."""
        messages = chat_of(Problem("", "", ""), self.template + SLOT, self.system)
        return self._render(messages, **switch) + (self.prefill or "")

    def _drops_thinking(self) -> bool:
        """Whether the template cuts a think block out of a reply, which shows that the model writes one."""
        reply = f"{self._markers.opens}{SLOT}{self._markers.closing}It is 7."
        try:
            text = self._render([{"role": "user", "content": "?"}, {"role": "assistant", "content": reply}])
        except GraftError:  # it may refuse the block, and so know of it
            return self._markers.closes in str(self.tokenizer.chat_template)
        return "It is 7." in text and SLOT not in text

    def _spells(self, tokens: Sequence[int], question: str) -> bool:
        known = min(tokens) >= 0 and max(tokens) < len(self.tokenizer)
        return known and "".join(question.split())[:40] in "".join(self.decode(tokens).split())

    def _restore(self, stripped: str, roles: Sequence[str]) -> str | None:
        """Put the special tokens back into a templated prompt that was decoded without them."""
        if any(special in stripped for special in self._controls):
            return stripped
        for parts in self._templates(roles):
            for lost in (self._controls, frozenset(self._specials)):
                if restored := _refilled(parts, lost, stripped):
                    return restored
        # The source's think block, or its lack of one, may be something that this template never writes.
        block = _THINK_TAIL.search(stripped, max(len(stripped) - 32, 0))
        tail = block[0] if block else ""
        for parts in self._templates(roles):
            bare = self._parts(_THINK_TAIL.sub("", "".join(parts)))
            if restored := _refilled(bare, self._controls, stripped.removesuffix(tail)):
                return restored + tail
        return None

    def _templates(self, roles: Sequence[str]) -> Iterator[list[str]]:
        """The ways in which the template may have written these turns, the likeliest first."""
        # A last turn of the model's is only its think block, and a system turn may be the template's own default.
        asked = tuple(roles[:-1] if len(roles) > 1 and roles[-1] == "assistant" else roles)
        for turns in dict.fromkeys((asked, tuple(role for role in asked if role != "system"), tuple(roles))):
            for index, switch in enumerate(_SWITCHES):
                if (turns, index) not in self._skeletons:
                    try:
                        parts = self._parts(self._render([{"role": r, "content": SLOT} for r in turns], **switch))
                    except GraftError:
                        parts = []
                    self._skeletons[turns, index] = parts
                if parts := self._skeletons[turns, index]:
                    yield parts

    def _parts(self, rendered: str) -> list[str]:
        marks = sorted({mark for mark in (*self._specials, *_FREE) if mark in rendered}, key=len, reverse=True)
        return re.split(f"({'|'.join(map(re.escape, marks))})", rendered) if marks else [rendered]

    def _render(self, messages: list[dict[str, str]], **switch: bool) -> str:
        if not self.tokenizer.chat_template:
            return "\n\n".join(message["content"] for message in messages)
        return render(self.tokenizer, messages, {**self.template_args, **switch})
