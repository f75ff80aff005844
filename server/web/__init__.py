"""The web pages. docs/web.md says who sees what."""

from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import HTTPExceptionHandler

from ..archives import Archives
from ..site import Site
from . import assets, export, family, session, sessions, usage
from .guard import guarded
from .pages import Pages
from .sign_in import SignIn


def routes(site: Site, archives: Archives) -> list[Route]:
    sign_in, pages = SignIn(site, archives), Pages(site, archives)
    views = {
        "/": sessions.show,
        "/family": family.show,
        "/session": session.show,
        "/jump": session.jump,
        "/export": partial(export.download, site.settings),
        "/message": session.whole_message,
        "/usage": usage.show,
    }
    table = [
        *(("GET", path, partial(pages.show, view)) for path, view in views.items()),
        ("GET", "/static/{name}", assets.serve),
        ("GET", "/enter", sign_in.enter_by_link),
        *(("POST", path, sign_in.enter_by_token) for path in ("/enter", *views)),
        ("POST", "/leave", sign_in.leave),
    ]
    return [Route(path, guarded(site, handler), methods=[method]) for method, path, handler in table]


def not_found(site: Site, archives: Archives) -> HTTPExceptionHandler:
    """The answer to an address that no route takes: a page for a browser, and plain text for an uploading client."""
    explain = guarded(site, Pages(site, archives).no_such_page)

    async def answer(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if request.method in ("GET", "HEAD") and not request.url.path.startswith(("/api/", "/auth/", "/hooks/")):
            return await explain(request)
        return PlainTextResponse(error.detail, error.status_code, error.headers)

    return answer
