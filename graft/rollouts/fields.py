"""Single values, as the various writers spell them."""

import re
from typing import Any

from graft.errors import GraftError
from graft.problems.layouts import Messages
from graft.records import Stop
from graft.tables.values import encodable, structure

_ENDED = ("eos", "stop", "end", "end_turn", "eos_token", "stop_sequence", "stop_token", "endoftext")
_CUT_OFF = ("length", "max_tokens", "max_new_tokens", "max_output_tokens", "max_length", "model_length", "cap")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(_ENDED, "eos"),
    **dict.fromkeys((*_CUT_OFF, "limit", "token_limit", "truncated", "abort"), "length"),
    "loop": "loop",
}
_VERDICTS = {
    **dict.fromkeys(("c", "true", "yes", "correct", "right", "pass", "passed"), True),
    **dict.fromkeys(("i", "false", "no", "incorrect", "wrong", "fail", "failed"), False),
}
_PARTS = ("text", "output_text", "reasoning", "thinking", "message", "function_call", "tool_use")
_REWARD = re.compile(r"-?\d{1,3}(?:\.\d{1,20})?")
_ROLE = re.compile(r"(?:\A|\n)(system|user|assistant|model)(?:\n|\Z)")
# Llama's role names follow the previous turn directly, and a blank line follows them.
_RUN_IN_ROLE = re.compile(r"(system|user|assistant)\n\n")


def decoded(value: Any) -> Any:
    """A list or object that a CSV cell holds as text."""
    if isinstance(value, str) and value[:1] in ("[", "{"):
        return value if (parsed := structure(value)) is None else parsed
    return None if isinstance(value, str) and not value else value


def stop_of(value: Any) -> Stop | None:
    """An enum may be logged as `FinishReason.MAX_TOKENS`."""
    return _STOPS.get(str(value).strip().lower().rpartition(".")[2])


def verdict_of(value: Any) -> bool | None:
    """A source's own grade. Rewards may be -1 or +1, or give a little for format alone."""
    if isinstance(value, str):
        word = value.strip().lower()
        return float(word) > 0.5 if _REWARD.fullmatch(word) else _VERDICTS.get(word)
    return value > 0.5 if isinstance(value, int | float) and value == value else None


def ids_of(value: Any) -> tuple[int, ...] | None:
    """Token ids; a mere count is of no use."""
    value = decoded(value)
    if not isinstance(value, list):
        return None
    if not set(map(type, value)) <= {int}:
        raise GraftError("token ids must be whole numbers. Mend them, or leave the column out.")
    return tuple(value)


def content_of(content: Any) -> str:
    """A response or message: a string, or a list of typed parts."""
    if isinstance(content, list):
        earlier = [part for part in content if part.get("type") == "message"][:-1]  # turns before a tool's call
        return "".join(_text_of_part(part) for part in content if not any(part is it for it in earlier))
    if isinstance(content, bool) or not isinstance(content, str | int | float):
        raise GraftError(f"a response must be text, not {type(content).__name__}.")
    return encodable(str(content))


def _text_of_part(part: dict[str, Any]) -> str:
    if part.get("type") in ("reasoning", "thinking") or part.get("thought"):
        thoughts = (part.get(name) for name in ("reasoning", "thinking", "text", "content", "summary"))
        thought = content_of(next(filter(None, thoughts), ""))
        return f"<think>{thought}</think>" if thought else ""
    return content_of(part.get("text") or part.get("content") or "") if part.get("type") != "tool_result" else ""


def is_one_reply(values: list[Any]) -> bool:
    """Whether a list is a chat or the typed parts of one reply, and not several replies."""
    return is_chat(values) or any(isinstance(part, dict) and part.get("type") in _PARTS for part in values)


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def reply_of(chat: list[dict[str, Any]]) -> str:
    """The assistant's last message, after its thinking if that stands apart."""
    last: dict[str, Any] = next((message for message in reversed(chat) if message["role"] == "assistant"), {})
    text, thought = content_of(last.get("content") or ""), last.get("reasoning_content") or last.get("reasoning")
    return f"<think>{content_of(thought)}{'</think>' if text else ''}{text}" if thought else text


def messages_of(value: Any) -> Messages | None:
    """A chat, up to its last user turn."""
    value = decoded(value)
    if not isinstance(value, list) or not all(isinstance(m, dict) and "role" in m for m in value):
        return None
    turns = max((i + 1 for i, message in enumerate(value) if message["role"] == "user"), default=0)
    return tuple({"role": m["role"], "content": content_of(m.get("content") or "")} for m in value[:turns]) or None


def messages_in(prompt: str) -> Messages | None:
    """The chat behind a templated prompt that was decoded without its special tokens."""
    opening, *parts = (_RUN_IN_ROLE if _RUN_IN_ROLE.match(prompt) else _ROLE).split(prompt)
    turns = zip(parts[::2], parts[1::2], strict=True)
    chat = [{"role": role.replace("model", "assistant"), "content": text.strip("\n")} for role, text in turns]
    return messages_of(chat) if not opening.strip() else None
