"""Keeps API keys out of the settings that a run stores, and that its page shows."""

import os
import re
from collections.abc import Iterator, Mapping

from graft.errors import GraftError

SHORTEST_KEY = 12  # characters; anything shorter is a placeholder, which ordinary text may hold by chance

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_ENDINGS = (
    *("apikey", "apikeys", "accesskey", "secretkey", "privatekey", "authtoken", "accesstoken", "apitoken"),
    *("secret", "secrets", "password", "passwd", "passphrase", "credential", "credentials"),
    *("authorization", "authorisation", "authentication", "bearer", "cookie", "jwt"),
)
# A key is a secret unless it only labels requests, and a token is unless it belongs to a vocabulary.
_LABELS = {"cache", "idempotency", "routing", "extra", "sort"}
_VOCABULARY = {
    *("bos", "eos", "eot", "eod", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "special", "per"),
    *("think", "thinking", "reasoning", "image", "video", "audio", "first", "last", "next", "max", "min", "new"),
}
_KEY_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?i:bearer) +[\w.~+/-]{8}"
    r"|Basic +(?=[\w+/]{0,40}[0-9=])[\w+/]{12}"
    r"|(?:sk|csk|xai|pplx|nvapi|gsk|hf|fw|r8|tgp|ghp|gho|github_pat|glpat)[-_](?=[\w-]{0,60}[0-9A-Z])[\w-]{12}"
    r"|AIza[\w-]{30}|ya29\.[\w-]{20}|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{10,200}\.eyJ"
    r"|(?i:(?:api[-_]?key|access[-_]?token|secret|password)[\"']? ?[=:] ?[\"']?|[?&](?:key|token)=)[\w.-]{8}"
    r")"
    r"|://[^\s/:@]{1,100}:[^\s/@]{1,200}@"  # a password in a URL
    r"|PRIVATE KEY-----"
)


def check_request_args(args: Mapping[str, object]) -> None:
    """Refuse request arguments that hold a key at any depth. The message never repeats a value."""
    own_keys = _keys_in_environment()

    def looks_secret(text: object) -> bool:
        return isinstance(text, str) and (bool(_KEY_SHAPES.search(text)) or any(key in text for key in own_keys))

    for path, value in _leaves(args, ()):
        if any(map(looks_secret, path)):
            raise _refusal("the name of a field")
        could_be_key = not (value is None or value == "" or isinstance(value, bool))
        if looks_secret(value) or (could_be_key and any(map(_names_a_secret, path))):
            raise _refusal(".".join(path))


def _refusal(where: str) -> GraftError:
    return GraftError(
        f"--request-args seems to hold a key, in {where}. Those arguments are stored in the run and shown on its page. "
        "Set the key in the environment variable GRAFT_API_KEY instead."
    )


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    """Each plain value, with the names that lead to it."""
    if isinstance(value, Mapping) and value:
        for name, item in value.items():
            yield from _leaves(item, (*path, str(name)))
    elif isinstance(value, list | tuple) and value:
        for item in value:
            yield from _leaves(item, path)
    else:
        yield path, None if isinstance(value, Mapping | list | tuple) else value


def _names_a_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return False
    if words[-1] == "key":
        return _LABELS.isdisjoint(words)
    if words[-1] == "token":
        return _VOCABULARY.isdisjoint(words)
    return words[-1] == "auth" or "".join(words).endswith(_SECRET_ENDINGS)


def _keys_in_environment() -> list[str]:
    """The user's own keys, which may have any shape."""
    values = (os.environ.get(name, "").strip() for name in ("GRAFT_API_KEY", "OPENAI_API_KEY"))
    return [value for value in values if len(value) >= SHORTEST_KEY]
