"""A server's reply, streamed or whole, as text, a reason for stopping and a length."""

from typing import Any, NamedTuple

from graft.endings import Ending, Endings
from graft.grading.find.thinking import without_thinking
from graft.records import Stop

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "eos"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "length"),
}
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_OPEN, _CLOSE = "<think>", "</think>"
_CHARACTERS_PER_TOKEN = 4
_ONLY_THOUGHT = (
    "Some finished replies came wholly in the endpoint's reasoning field, and that text was graded as the reply. "
    "Check that the server's reasoning parser suits the model."
)


class Completion(NamedTuple):
    text: str  # what the model generated, without any opening that it was given
    stop: Stop | None
    length: int | None
    notes: list[str]


class Reply:
    """Gathers one reply. Reasoning that comes apart is put in a think block, and `endings` watch the result.

    `opening` is the text from which the model goes on. With `echoed`, a copy of it at the start is dropped.
    """

    def __init__(self, endings: Endings, opening: str = "", echoed: bool = False) -> None:
        self.ending: Ending | None = None
        self.reason = ""  # the server's, for finishing
        self.fingerprint: object = None
        self.streamed = False
        self._endings = endings
        self._watch = endings.watch()
        self._opening = opening
        self._echo = opening if echoed else ""  # what may still be dropped
        self._head = ""  # text that is held back while it could be the echo
        self._blank = ""  # white space that is held back until content follows
        self._pieces: list[str] = []
        self._usage: Any = None
        self._native_reason = ""
        self._thinking = False  # whether a block that was opened here is still open
        self._has_thought = False
        self._has_content = False

    @property
    def finished(self) -> bool:
        """Whether the server has said that no more text will come."""
        return bool(self.reason)

    @property
    def prompt_tokens(self) -> int | None:
        return _count(self._usage, "prompt_tokens")

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def reasoned(self) -> bool:
        """Whether the server shows or counts any reasoning apart from the content."""
        counted = (self.prompt_tokens or 0) + (_count(self._usage, "completion_tokens") or 0)
        unexplained = self.prompt_tokens is not None and (_count(self._usage, "total_tokens") or 0) > counted + 1
        return self._has_thought or self._reasoning_tokens > 0 or unexplained

    @property
    def _reasoning_tokens(self) -> int:
        return _count(self._usage, "completion_tokens_details", "reasoning_tokens") or 0

    def add(self, event: Any, streamed: bool) -> None:
        """Take one event of a stream, or the whole reply."""
        self.streamed = streamed
        if not isinstance(event, dict):
            return
        self._usage = event.get("usage") or self._usage
        self.fingerprint = event.get("system_fingerprint") or self.fingerprint
        choices = event.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        if not isinstance(choice, dict) or choice.get("index"):
            return
        message = choice.get("delta" if streamed else "message")
        if message is None and not self._pieces:
            message = choice.get("message")  # a server that cannot stream may send its whole reply as one event
        if not isinstance(message, dict):
            message = {"content": choice.get("text")}
        content, thought = _parts(message.get("content"))
        thought = next(filter(None, (_text(message.get(name)) for name in _THOUGHTS)), thought)
        self.reason = str(choice.get("finish_reason") or self.reason).lower()
        self._native_reason = str(choice.get("native_finish_reason") or self._native_reason).lower()
        self._extend(self._past_echo(self._tagged(thought, content)))

    def _tagged(self, thought: str, content: str) -> str:
        """The next piece of the text as it is stored."""
        piece = ""
        if thought.strip() or (thought and (self._thinking or not self._has_content)):
            piece = thought if self._thinking else _OPEN + thought
            self._thinking = True
            self._has_thought |= bool(thought.strip())
        if not content.strip() and (self._thinking or not self._has_content):
            self._blank += content
            return piece
        piece += (_CLOSE if self._thinking else "") + self._blank + content
        self._thinking = False
        self._has_content = True
        self._blank = ""
        return piece

    def _past_echo(self, piece: str) -> str:
        """The piece, less what the opening has already said."""
        if self._pieces:
            return piece
        self._head += piece
        # Chat templates and reasoning parsers trim white space, so an echo may lack some.
        echo = "".join(self._echo.split())
        head = "".join(self._head.split())
        if echo and head.startswith(echo):
            self._head = _after(self._head, len(echo))
            self._echo = self._echo[len(self._echo.rstrip()) :]
        elif echo.startswith(head) and echo and self.streamed and not self.finished:
            return ""
        elif (self._thinking or self._has_thought) and _leaves_thinking_open(self._opening):
            self._head = self._head.removeprefix(_OPEN)
        if self._echo.isspace():
            if self._echo.startswith(self._head) and self.streamed and not self.finished:
                return ""
            self._head = self._head.removeprefix(self._echo)
        text, self._head, self._echo = self._head, "", ""
        return text

    def _extend(self, piece: str) -> None:
        if piece:
            self._pieces.append(piece)
            self.ending = self._watch.add(piece)

    def completion(self, cap: int | None) -> Completion | None:
        """None if the reply says nothing about the model. `cap` is the one that was sent."""
        text = self.text
        if self.ending:
            return self._cut(text, self.ending, cap, [])
        if self.reason not in _STOPS and (self.reason or self.streamed):
            return None  # filtered, aborted, a call of a tool, or a stream that never said why it ended
        length = _count(self._usage, "completion_tokens")
        stop = self._stop(length, cap)
        if not (self._has_content or self._has_thought):
            # A model can spend its whole cap on hidden thinking, or find that the opening says it all.
            # Any other empty reply is the server's doing.
            is_reply = stop == "length" or (stop == "eos" and self._opening)
            return Completion(self._blank, stop, length, []) if is_reply else None
        if self._has_content or stop != "eos":
            return Completion(text, stop, length, [])
        # A parser that meets no closing tag files the whole reply as thinking.
        text = text.removeprefix(_OPEN)
        if ending := self._endings.find(text):
            return self._cut(text, ending, cap, [_ONLY_THOUGHT])
        return Completion(text, stop, length, [_ONLY_THOUGHT])

    def _stop(self, length: int | None, cap: int | None) -> Stop | None:
        if _STOPS.get(self._native_reason) == "length":
            return "length"
        # Gateways say "stop" at the cap. Some count an end token on top of it, and some leave thinking outside it.
        if cap and length and {length, length - self._reasoning_tokens} & {cap, cap + 1}:
            return "length"
        return _STOPS.get(self.reason)

    def _cut(self, text: str, ending: Ending, cap: int | None, notes: list[str]) -> Completion:
        """Its length is the kept text's share of the tokens that came."""
        tokens = _count(self._usage, "completion_tokens") or 0
        if not (tokens and self.finished):
            # Most servers send one token an event. Where the events are plainly longer, characters must do.
            by_token = len(text) <= 2 * _CHARACTERS_PER_TOKEN * len(self._pieces)
            tokens = max(tokens, len(self._pieces) if by_token else len(text) // _CHARACTERS_PER_TOKEN)
        length = max(1, round(tokens * ending.length / len(text)))
        return Completion(text[: ending.length], ending.stop, min(length, cap or length), notes)


def _leaves_thinking_open(opening: str) -> bool:
    """Whether a word that followed the opening would be part of a think block."""
    return not without_thinking(opening + " word").endswith(" word")


def _after(text: str, count: int) -> str:
    """What follows the first `count` characters that are not white space."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    return text[places[count - 1] + 1 :]


def _parts(content: Any) -> tuple[str, str]:
    """The reply and the thinking in a message's content."""
    text, thought = [], []
    for part in content if isinstance(content, list) else [content]:
        kind = str(part.get("type", "text")) if isinstance(part, dict) else "text"
        if "think" in kind or "reason" in kind or (isinstance(part, dict) and part.get("thought")):
            thought.append(_text(part))
        elif kind in ("text", "output_text"):
            text.append(_text(part))
    return "".join(text), "".join(thought)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        names = ("text", "value", "content", "summary", *_THOUGHTS)
        return next(filter(None, (_text(value.get(name)) for name in names)), "")
    return value if isinstance(value, str) else ""


def _count(value: Any, *route: str) -> int | None:
    for name in route:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, int) and value > 0 else None
