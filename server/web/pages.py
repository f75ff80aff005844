"""From a request to a view, for whoever is signed in."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from ...archive import Archive
from ...views.pricing.prices import Prices
from ..archives import Archives
from ..site import Site
from .guard import Handler
from .rendering import problem
from .signing import ask_to_sign_in, cookie
from .visit import RefusedError, UnchangedError, Visit


def page(site: Site, archives: Archives, view: Callable[[Visit], Response]) -> Handler:
    def answer(request: Request, archive: Archive) -> Response:
        if (viewer := archive.signins.viewer(cookie(request, site))) is None:
            return ask_to_sign_in(f"{request.url.path}?{request.url.query}".removesuffix("?"))
        try:
            with archive.reading():
                return view(Visit(request, archive.seen_by(viewer), viewer, Prices(site.settings.prices)))
        except UnchangedError:
            return Response(status_code=204)
        except RefusedError as refusal:
            return problem(*refusal.args, viewer=viewer)

    async def handler(request: Request) -> Response:
        return await archives.run(partial(answer, request))

    return handler


def no_such_page(site: Site, archives: Archives) -> Handler:
    async def handler(request: Request) -> Response:
        viewer = await archives.run(lambda archive: archive.signins.viewer(cookie(request, site)))
        return problem(404, "No such page", "This server has nothing at that address.", viewer=viewer)

    return handler
