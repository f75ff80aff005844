"""Signing in and out."""

import re
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response

from ...archive import Archive
from ...archive.serving.signins import BROWSER_LIFE
from ...model import clock
from ..archives import Archives
from ..site import Site
from .guard import host_and_port
from .rendering import render

_LONGEST_FORM = 16 << 10  # Bytes.
_OWN_PAGE = re.compile(r"/[a-z]*(\?[!-~]*)?")


def cookie(request: Request, site: Site) -> str:
    return request.cookies.get(_cookie_name(request, site), "")


def ask_to_sign_in(then: str = "/", error: str = "") -> Response:
    return render("enter.html", 401, then=then, error=error)


class SignIn:
    """The handlers by which a browser signs in and out."""

    def __init__(self, site: Site, archives: Archives) -> None:
        self._site, self._archives = site, archives
        # Lax, since a strict cookie is not sent after a link from elsewhere, such as the file that `--open` writes.
        self._attributes: dict[str, Any] = {"httponly": True, "samesite": "lax", "secure": site.tls}

    async def enter_by_link(self, request: Request) -> Response:
        if request.method == "HEAD":  # A link checker's look must not use the link up.
            return Response()

        def enter(archive: Archive) -> Response:
            if code := request.query_params.get("code"):
                with archive.writing():
                    if archive.signins.use_link(code):
                        return self._admit(request, archive, None, "/")
            if archive.signins.viewer(cookie(request, self._site)) is not None:
                return RedirectResponse("/", 303)
            return ask_to_sign_in(error="That link has been used, or is too old." if code else "")

        return await self._archives.run(enter)

    async def enter_by_token(self, request: Request) -> Response:
        form = await _form(request)
        then = form["then"] if _OWN_PAGE.fullmatch(form.get("then", "")) else "/"

        def enter(archive: Archive) -> Response:
            if (token := archive.tokens.valid(form.get("token", "").strip())) is None:
                return ask_to_sign_in(then, "That token is unknown, or has been revoked.")
            if token.write_only:
                return ask_to_sign_in(then, "That token can only upload. Ask for one that can read.")
            with archive.writing():
                return self._admit(request, archive, token.id, then)

        return await self._archives.run(enter)

    async def leave(self, request: Request) -> Response:
        def end(archive: Archive) -> None:
            if archive.signins.viewer(secret := cookie(request, self._site)) is not None:
                with archive.writing():
                    archive.signins.end(secret)

        await self._archives.run(end)
        response = RedirectResponse("/", 303)
        response.delete_cookie(_cookie_name(request, self._site), **self._attributes)
        return response

    def _admit(self, request: Request, archive: Archive, token: int | None, then: str) -> Response:
        archive.signins.end(cookie(request, self._site))
        response, name = RedirectResponse(then, 303), _cookie_name(request, self._site)
        response.set_cookie(name, archive.signins.begin(token), BROWSER_LIFE // clock.SECOND, **self._attributes)
        return response


def _cookie_name(request: Request, site: Site) -> str:
    """Browsers share cookies between ports, so two servers on one machine need two names."""
    return "__Host-" * site.tls + "-".join(filter(None, ("kintail", host_and_port(request)[1])))


async def _form(request: Request) -> dict[str, str]:
    """Empty if it is too long to be ours, or was broken off."""
    body = b""
    try:
        async for piece in request.stream():
            if len(body := body + piece) > _LONGEST_FORM:
                return {}
    except ClientDisconnect:
        return {}
    return dict(parse_qsl(body.decode(errors="replace")))
