"""What a server says of itself: which program it is, and how long its context is."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from graft.backends.connection import Connection
from graft.backends.credentials import is_openai

Kind = Literal["openai", "vllm", "sglang", "llama.cpp", "transformers", "other"]
_OWNERS: dict[str, Kind] = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama.cpp"}
_CONTEXTS = ("max_model_len", "n_ctx", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True)
class Server:
    kind: Kind = "other"
    context: int | None = None  # tokens of prompt and reply together
    schema: str = ""  # its OpenAPI description
    model: str | None = None  # its own name for the model

    def reads(self, field: str) -> bool:
        """Whether it is known to act on a field that graft sends it beyond OpenAI's API."""
        return self.kind in _OWNERS.values() or f'"{field}"' in self.schema


async def describe(connection: Connection, model: str) -> Server:
    url = connection.url
    if is_openai(url) or (urlsplit(url).hostname or "").endswith(".openai.azure.com"):
        return Server("openai")
    root = url.removesuffix("/v1")
    listing, api = await asyncio.gather(connection.look_up(f"{url}/models"), connection.look_up(f"{root}/openapi.json"))
    schema = json.dumps(api)
    card = _card(listing, model)
    kind: Kind = "transformers" if '"/load_model"' in schema else _OWNERS.get(str(card.get("owned_by")), "other")
    context = _context(card) or _context(card.get("meta"))
    if kind == "llama.cpp" and not context:
        properties = await connection.look_up(f"{root}/props")
        context = _context(properties.get("default_generation_settings")) if isinstance(properties, dict) else None
    return Server(
        kind, context, schema, card["id"] if kind != "transformers" and isinstance(card.get("id"), str) else None
    )


def _card(listing: Any, model: str) -> dict[str, Any]:
    """The model's entry in the server's list. A server with one model may answer to any name."""
    entries = listing.get("data") if isinstance(listing, dict) else listing
    cards = [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    named = [card for card in cards if card.get("id") == model]
    named = named or [card for card in cards if card.get("root") == model]  # the checkpoint behind an alias
    return (named or cards)[0] if named or len(cards) == 1 else {}


def _context(facts: Any) -> int | None:
    values = [facts.get(name) for name in _CONTEXTS] if isinstance(facts, dict) else []
    return next((value for value in values if isinstance(value, int) and value > 0), None)
