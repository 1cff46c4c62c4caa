"""What a server's error says: whether to retry, which field it will not take, and what cap might fit."""

import json
import re
from contextlib import suppress
from itertools import combinations
from typing import Any

_LONGEST_MESSAGE = 2000
_MOST_NUMBERS = 8
_ABOUT_TOKENS = re.compile(r"(?i)token|context|length|prompt|input|messages")
_TOO_MANY = re.compile(
    r"(?i)too (?:large|long|big|high|many)|exceed|context[ _](?:length|window|size)|max_model_len|maximum|at most"
    r"|range of|out of range|less than|longer than|greater than the|<=|reduce the length|is limited"
)
_ABOUT_QUOTA = re.compile(r"(?i)per (?:minute|day)|rate.limit|quota|credits")
_UNSUPPORTED = re.compile(r"(?i)unsupported|not (?:\w+ )?(?:support|implement|available|allowed)|disabled")
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,8})(?!\w|\.\d)")


class Refusal(Exception):
    """An error from the server. Its `message` is raw, and may hold a key."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.message = message[:_LONGEST_MESSAGE]
        self.retry_after = retry_after

    @staticmethod
    def of_response(status: int, body: str, retry_after: str | None) -> "Refusal":
        with suppress(ValueError):
            body = _words(json.loads(body)) or body
        seconds = float(retry_after) if retry_after and re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after) else None
        return Refusal(status, body, seconds)

    @staticmethod
    def of_event(event: Any) -> "Refusal | None":
        """The error in a response whose status was 200, as a stream's is before its work begins."""
        if not isinstance(event, dict) or not (event.get("error") or event.get("object") == "error"):
            return None
        code = (event["error"] if isinstance(event.get("error"), dict) else event).get("code")
        return Refusal(code if isinstance(code, int) and 400 <= code < 600 else 500, _words(event))

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)

    @property
    def rejects(self) -> bool:
        """Whether the server is up, and finds fault with the request."""
        return self.status in (400, 413, 422)

    @property
    def of_length(self) -> bool:
        """Whether the prompt, the cap or their sum is too long."""
        too_many = _ABOUT_TOKENS.search(self.message) and _TOO_MANY.search(self.message)
        return self.rejects and bool(too_many) and not _ABOUT_QUOTA.search(self.message)

    @property
    def of_prompt(self) -> bool:
        """Whether the limit that it names may count the prompt too."""
        return bool(re.search(r"(?i)context|prompt|input|messages|total", self.message))

    @property
    def of_streaming(self) -> bool:
        if not re.search(r"(?i)\bstream(?:ing)?\b", self.message):
            return False
        return self.rejects or bool(_UNSUPPORTED.search(self.message))

    def names(self, field: str) -> bool:
        return self.rejects and bool(re.search(rf"\b{field}\b", self.message))

    @property
    def numbers(self) -> list[int]:
        return [int(number.replace(",", "")) for number in _NUMBER.findall(self.message)][:_MOST_NUMBERS]

    def smaller_caps(self, cap: int, prompt_tokens: int | None, context: int | None) -> list[int]:
        """The caps to try after `cap` was refused, largest first.

        Servers word their limits in many ways, so each number in the message is tried as a limit on the reply and as
        one on the total. A guess that is too large is refused at no cost, so the first to be taken is the best.
        """
        limits = {*self.numbers, context or 0}
        if prompt_tokens:
            rooms = {limit - prompt_tokens for limit in limits}
        else:
            rooms = {abs(first - second) for first, second in combinations(limits, 2)}
        halves = {cap >> shift for shift in range(1, cap.bit_length())}
        guesses = limits | rooms | {room - 1 for room in rooms} | halves  # some keep one position free
        largest = min(cap - 1, context - (prompt_tokens or 0)) if context else cap - 1
        return sorted((guess for guess in guesses if 0 < guess <= largest), reverse=True)


def _words(error: Any) -> str:
    """The parts of an error that explain it. Others may repeat the request, and so name every field."""
    if isinstance(error, list):
        return " ".join(filter(None, map(_words, error)))
    if isinstance(error, dict):
        return _words([error.get(name) for name in ("error", "detail", "message", "msg", "loc", "param")])
    return error if isinstance(error, str) else ""
