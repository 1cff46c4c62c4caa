"""A server's reply to a prompt of token ids, which ends by the engine's own rules."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graft.backends.replies import Reply
from graft.endings import Ending, Endings
from graft.records import Stop

# OpenAI's finish reasons, and llama.cpp's own.
_REASONS: dict[str, Stop] = {"stop": "eos", "eos": "eos", "length": "length", "limit": "length"}


class _Piece(NamedTuple):
    """One event of a stream, or a whole reply."""

    text: Any = None
    tokens: Any = None
    logprobs: Any = None
    reason: Any = None
    generated: Any = None  # the server's count of the reply's tokens so far
    prompt_tokens: Any = None


class TokenReply(Reply):
    """Gathers a reply's ids for as long as the server gives them all, and its text in any case.

    `ends` says whether a chain of these ids has ended. Without ids, `endings` watch the text, which follows `begun`.
    """

    def __init__(self, ends: Callable[[Sequence[int]], Stop | None], endings: Endings, begun: str) -> None:
        super().__init__(endings)
        self.tokens: list[int] = []
        self.has_ids = True  # whether `tokens` is the whole reply
        self.logprobs: list[float] = []
        self.generated: int | None = None
        self._prompt_tokens: int | None = None
        self._ends = ends
        self._watch = endings.watch(begun)

    @property
    def prompt_tokens(self) -> int | None:
        return self._prompt_tokens

    @property
    def stop(self) -> Stop | None:
        """None if the server gave the reply up."""
        return self.ending.stop if self.ending else _REASONS.get(self.reason)

    def add(self, event: Any, streamed: bool) -> None:
        self.streamed = streamed
        if not isinstance(event, dict):
            return
        piece = _of_openai(event) if "choices" in event else _of_llama_cpp(event)
        text = piece.text if isinstance(piece.text, str) else ""
        tokens = _list_of(int, piece.tokens)
        self._pieces.append(text)
        self.logprobs += _list_of(int | float, piece.logprobs)
        self.reason = str(piece.reason or self.reason)
        if isinstance(piece.prompt_tokens, int):
            self._prompt_tokens = piece.prompt_tokens
        if isinstance(piece.generated, int):
            self.generated = piece.generated
        # llama.cpp streams no id for a token that ends within a character. Its count shows the gap.
        has_gap = (self.generated or 0) > len(self.tokens) + len(tokens)
        if self.has_ids and (has_gap or (text and not tokens and not self.tokens)):
            self.has_ids = False
            text = self.text
        if self.has_ids:
            self._add_tokens(tokens)
        elif text:
            self.ending = self._watch.add(text)

    def _add_tokens(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            self.tokens.append(token)
            if stop := self._ends(self.tokens):
                self.ending = Ending(stop, len(self.text))
                return


def _of_openai(event: dict[str, Any]) -> _Piece:
    """vLLM and SGLang add `token_ids` to a choice when they are sent `return_token_ids`."""
    choice = _mapping(next(iter(_list_of(dict, event["choices"])), None))
    usage = _mapping(event.get("usage"))
    logprobs = _mapping(choice.get("logprobs"))
    return _Piece(
        text=choice.get("text"),
        tokens=choice.get("token_ids"),
        logprobs=logprobs.get("token_logprobs") or _logprobs_in(logprobs.get("content")),
        reason=choice.get("finish_reason"),
        generated=usage.get("completion_tokens"),
        prompt_tokens=usage.get("prompt_tokens"),
    )


def _of_llama_cpp(event: dict[str, Any]) -> _Piece:
    """Only its own route, /completion, gives ids."""
    return _Piece(
        text=event.get("content"),
        tokens=event.get("tokens"),
        logprobs=_logprobs_in(event.get("completion_probabilities")),
        reason=event.get("stop_type") if event.get("stop") else None,
        generated=event.get("tokens_predicted"),
        prompt_tokens=event.get("tokens_evaluated"),
    )


def _logprobs_in(entries: Any) -> list[Any]:
    return [entry.get("logprob") for entry in _list_of(dict, entries)]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list_of(kind: Any, value: Any) -> list[Any]:
    return value if isinstance(value, list) and all(isinstance(item, kind) for item in value) else []
