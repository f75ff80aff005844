"""What every request for a page must pass, and what every answer carries."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ...model.errors import KintailError
from ...model.system.log import log
from ..site import Site
from .rendering import problem

Handler = Callable[[Request], Awaitable[Response]]

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def guarded(site: Site, handler: Handler) -> Handler:
    names = {name.lower().strip("[]") for name in (*_LOOPBACK, *site.names)}

    async def answer(request: Request) -> Response:
        if host_and_port(request)[0] not in names:  # Another site's name may have been pointed at this address.
            return PlainTextResponse("This server does not go by that host name.\n", 421)
        if request.method == "POST" and not _from_here(request, site):
            return PlainTextResponse("The form was not sent from this server's own pages.\n", 403)
        try:
            return await handler(request)
        except (KintailError, OSError) as error:
            log.error("a page failed", reason=str(error))
            return problem(503, "The archive cannot be read", "The server's log says why.")

    async def endpoint(request: Request) -> Response:
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    return endpoint


def host_and_port(request: Request) -> tuple[str, str]:
    """The host name that the browser used, and the port if it gave one."""
    host = request.headers.get("host", "").lower()
    name, colon, port = host.rpartition(":")
    return (name.strip("[]"), port) if colon and port.isascii() and port.isdigit() else (host.strip("[]"), "")


def _from_here(request: Request, site: Site) -> bool:
    origin = request.headers.get("origin", "").lower()
    if origin == "null":  # What a browser sends from a page that gives no referrer. A foreign page can be one too.
        return request.headers.get("sec-fetch-site") == "same-origin"
    return origin == f"{'https' if site.tls else 'http'}://{request.headers['host'].lower()}"
