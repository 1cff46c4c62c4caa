"""Which of the environment's keys a server may be sent."""

import os
from urllib.parse import urlsplit

from graft.errors import GraftError

_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def is_openai(url: str) -> bool:
    """Whether this is OpenAI's own API, over an encrypted connection."""
    parts = urlsplit(url)
    return parts.scheme == "https" and parts.netloc.lower() in ("api.openai.com", "api.openai.com:443")


def headers_for(url: str) -> dict[str, str]:
    """The secret headers of every request to this server. OpenAI's variables go to OpenAI alone."""
    key = _variable("GRAFT_API_KEY")
    headers = {}
    if is_openai(url):
        key = _variable("OPENAI_API_KEY") or key
        headers = {name: _variable(variable) for name, variable in _OPENAI_HEADERS.items()}
        for line in _variable("OPENAI_CUSTOM_HEADERS").splitlines():
            name, _, value = line.partition(":")
            headers[name.strip()] = value.strip()
    if key:
        headers["Authorization"] = f"Bearer {key}"
    if not all(text.isascii() and text.isprintable() for header in headers.items() for text in header):
        raise GraftError("The API key holds characters that no key has. Set it again.")
    return {name: value for name, value in headers.items() if name and value}


def key_advice(url: str) -> str:
    """What to do when this server refuses the key."""
    if is_openai(url):
        return "Set the key in OPENAI_API_KEY."
    return "Set the key in GRAFT_API_KEY; OPENAI_API_KEY goes only to https://api.openai.com."


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
