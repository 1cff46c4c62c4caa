"""HTTP to one server: retries and time-outs. No redirect is followed, so a key stays with its server."""

import asyncio
import json
import random
from collections.abc import Callable, Mapping
from contextlib import aclosing
from typing import Any

import httpx2

from graft.backends.credentials import headers_for
from graft.backends.events import DONE, events_in
from graft.backends.refusals import Refusal
from graft.backends.replies import Reply
from graft.errors import GraftError
from graft.study import Study
from graft.study.secrets import SHORTEST_KEY

_KEEP_ALIVE_TIMEOUTS = 10  # how many time-outs' worth a server may send keep-alives and nothing else
_LOOKUP_SECONDS = 5
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.5, 8.0, 120.0  # seconds before a retry


class Broken(Exception):
    """The connection failed, or a reply did not arrive in full."""


class _Silent(Broken):
    """The server sent nothing for too long."""


class Connection:
    def __init__(self, study: Study) -> None:
        assert study.endpoint
        self.url = study.endpoint.rstrip("/")
        self._timeout = study.request_timeout
        self._retries = study.retries
        self._streams = True  # until the server answers a request for a stream in one piece
        try:
            httpx2.URL(self.url)
        except httpx2.InvalidURL:
            raise GraftError("The endpoint is not a valid URL. Write http://HOST:PORT/v1.") from None
        headers = headers_for(self.url)
        self._secrets = [value.removeprefix("Bearer ") for value in headers.values()]
        self._client = httpx2.AsyncClient(
            headers=headers, timeout=self._timeout, follow_redirects=False, limits=httpx2.Limits(max_connections=None)
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def look_up(self, url: str) -> Any:
        """The JSON that the server has at this address, or None."""
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                response = await self._client.get(url)
            return response.json() if response.is_success else None
        except (httpx2.HTTPError, TimeoutError, ValueError):
            return None

    async def post(self, url: str, body: Mapping[str, Any], new_reply: Callable[[], Reply]) -> Reply:
        """Raises `Refusal` or `Broken` once a retry cannot help."""
        attempt = 0
        while True:
            comes_whole = not (self._streams and body.get("stream"))
            wait = min(_FIRST_WAIT * 2 ** min(attempt, 10), _LONGEST_WAIT) * random.uniform(0.75, 1)
            try:
                return await self._attempt(url, body, new_reply())
            except Refusal as refusal:
                if attempt == self._retries or not refusal.transient:
                    raise
                if refusal.retry_after:
                    wait = min(refusal.retry_after, _LONGEST_ASKED_WAIT)
            except Broken as error:
                # A reply that comes whole is silent while it is written, and would take as long again.
                if attempt == self._retries or (comes_whole and isinstance(error, _Silent)):
                    raise
            attempt += 1
            await asyncio.sleep(wait)

    async def _attempt(self, url: str, body: Mapping[str, Any], reply: Reply) -> Reply:
        try:
            await self._receive(url, body, reply)
        except (httpx2.HTTPError, TimeoutError, ValueError) as error:
            if reply.finished:
                return reply  # only the count of its tokens was still to come
            if isinstance(error, httpx2.ReadTimeout | TimeoutError):
                raise _Silent("the request timed out; if the server is only slow, raise --request-timeout") from None
            cause = "the reply was not JSON" if isinstance(error, ValueError) else "connection error"
            raise Broken(f"{cause} ({type(error).__name__})") from None
        return reply

    async def _receive(self, url: str, body: Mapping[str, Any], reply: Reply) -> None:
        """Feed the response to `reply`. Leaving early closes the connection, which stops the server's work on it."""
        patience = _KEEP_ALIVE_TIMEOUTS * self._timeout
        request = self._client.stream(
            "POST", url, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        async with asyncio.timeout(patience) as deadline, request as response:
            if not response.is_success:
                await response.aread()
                raise Refusal.of_response(response.status_code, response.text, response.headers.get("Retry-After"))
            async with aclosing(events_in(response.aiter_bytes())) as events:
                async for event, streamed in events:
                    deadline.reschedule(asyncio.get_running_loop().time() + patience)
                    if event is DONE:
                        return
                    if refusal := Refusal.of_event(event):
                        raise refusal
                    reply.add(event, streamed)
                    if body.get("stream"):
                        self._streams = streamed
                    if reply.ending or not streamed:
                        return
            if not reply.finished:
                raise Broken("the reply broke off")

    def without_keys(self, text: str) -> str:
        """A reply's text. Replacing a short placeholder such as "0" would change answers."""
        for secret in self._secrets:
            if len(secret) >= SHORTEST_KEY:
                text = text.replace(secret, "[key]")
        return text

    def scrubbed(self, message: str) -> str:
        """A server's message as one short line, with neither a key nor the URL."""
        for secret in self._secrets:
            message = message.replace(secret, "[key]")
        return " ".join(message.replace(self.url, "[endpoint]").split())[:300].rstrip(".")
