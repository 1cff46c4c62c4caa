"""A server's reply as text, a reason for stopping and a length."""

from typing import Any, NamedTuple

from graft.records import Stop

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "eos"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "length"),
}
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_ONLY_THOUGHT = (
    "Some finished replies came wholly in the endpoint's reasoning field, and that text was graded as the reply. "
    "Check that the server's reasoning parser suits the model."
)
_OVER_CAP = (
    "Some of the endpoint's replies are longer than --max-new-tokens, so it did not apply the cap as graft does."
)
_UNDER_CAP = "The endpoint cut some replies off short of --max-new-tokens, so raising that will not finish them."


class Completion(NamedTuple):
    text: str
    stop: Stop | None
    length: int | None
    notes: list[str]


def read_reply(reply: Any, cap: int | None) -> Completion | None:
    """None if the reply says nothing about the model. `cap` is the one that was sent."""
    try:
        choice = reply["choices"][0]
        message = choice.get("message") or {"content": choice["text"]}
        text, thought = _parts(message.get("content"))
        thought = next(filter(None, (_text(message.get(name)) for name in _THOUGHTS)), thought)
    except (AttributeError, IndexError, KeyError, TypeError):
        return None
    reason = str(choice.get("finish_reason") or "").lower()
    if reason and reason not in _STOPS:
        return None  # filtered, aborted or a call of a tool
    stop, length, notes = _STOPS.get(reason), _count(reply, "usage", "completion_tokens"), []
    if _STOPS.get(str(choice.get("native_finish_reason")).lower()) == "length":
        stop = "length"
    if cap and length:
        # Gateways say "stop" at the cap. Some count an end token on top of it, and some leave thinking outside it.
        shown = length - (_count(reply, "usage", "completion_tokens_details", "reasoning_tokens") or 0)
        notes += [_OVER_CAP] * (length > cap + 1) + [_UNDER_CAP] * (stop == "length" and length < cap - 1)
        stop = "length" if {length, shown} & {cap, cap + 1} else stop
    if text.strip():
        return Completion(f"<think>{thought}</think>{text}" if thought else text, stop, length, notes)
    if not thought.strip():
        # A model can spend its whole cap on hidden thinking; any other empty reply is the server's doing.
        return Completion(text, stop, length, notes) if stop == "length" else None
    if stop == "eos":
        # A parser that meets no closing tag files the whole reply as thinking.
        return Completion(thought, stop, length, [*notes, _ONLY_THOUGHT])
    return Completion(f"<think>{thought}", stop, length, notes)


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
