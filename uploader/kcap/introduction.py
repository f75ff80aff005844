"""What `connect` finds out about a server before it saves anything."""

from typing import NamedTuple

import anyio

from ..http import HttpRequest, Reply, Transport
from .requests import AUTH_CONFIG

_TIMEOUT = 5.0  # Seconds.
# Every server of the wire checks the token on this route, and the request changes nothing.
_PROBE_OF_NO_SESSION = HttpRequest("GET", f"/api/sessions/{'0' * 32}/last-line")


class Introduction(NamedTuple):
    problem: str | None
    """Why the server gave no usable answer. Nothing else is known then."""
    is_kintail_server: bool = False
    needs_token: bool = False
    """It wants a token, and was given none that it accepts."""


def introduce(url: str, token: str | None) -> Introduction:
    async def ask() -> Reply:
        async with Transport(url, token, timeout=_TIMEOUT) as transport:
            return await transport.send(_PROBE_OF_NO_SESSION if token else AUTH_CONFIG)

    reply = anyio.run(ask)
    if reply.status == 401 or (token and reply.status == 403):
        return Introduction(None, reply.is_kintail_server, needs_token=True)
    if not (reply.acknowledged or reply.status == 404):
        return Introduction(reply.problem)
    has_provider = reply.acknowledged and reply.body.get("provider") not in ("None", None)
    return Introduction(None, reply.is_kintail_server, needs_token=has_provider and not token)
