"""What every request passes first: its host, its token and its size."""

import asyncio
import ipaddress
import secrets
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OPEN_PATHS = ("/", "/health")  # these say nothing of the model
SECONDS = 60  # for a body to arrive
BODIES_AT_ONCE = 16  # of the greatest size, that may be in memory together


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@lru_cache(16)
def _is_this_machine(header: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{header.decode()}").hostname or "")
    return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, most_bytes: int) -> None:
        self.app, self.most_bytes, self._held = app, most_bytes, 0
        self._credentials = token and f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := self._refusal(scope["path"], dict(scope["headers"])):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            return await response(scope, receive, send)
        size, deadline = 0, asyncio.get_running_loop().time() + SECONDS

        async def counted() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    more = len((message := await receive()).get("body", b""))
            except TimeoutError:
                raise HTTPException(408, f"A body must arrive within {SECONDS} seconds.") from None
            size, self._held = size + more, self._held + more
            if size > self.most_bytes:
                raise self._too_large()
            if self._held > BODIES_AT_ONCE * self.most_bytes:
                raise busy()
            return message

        try:
            return await self.app(scope, counted, send)
        finally:
            self._held -= size

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> HTTPException | None:
        if not self._credentials:
            # A page elsewhere can point its own name at 127.0.0.1, and so read the answers.
            if not _is_this_machine(headers.get(b"host", b"")):
                return HTTPException(
                    403, "Without a token, only localhost and 127.0.0.1 are served."
                )
        elif path not in OPEN_PATHS and not secrets.compare_digest(
            headers.get(b"authorization", b""), self._credentials
        ):
            detail = "Send the header 'Authorization: Bearer TOKEN'."
            return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        stated = headers.get(b"content-length", b"")
        return self._too_large() if stated.isdigit() and int(stated) > self.most_bytes else None

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"A request may have {self.most_bytes:,} bytes.")


def busy() -> HTTPException:
    return HTTPException(503, "Too many rows are waiting. Try again.", {"Retry-After": "1"})
