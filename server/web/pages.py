"""Answer a request for a page: check the sign-in and the limits, and then run the page's view."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import anyio
from starlette.requests import Request
from starlette.responses import Response

from ...archive import Archive
from ...archive.serving.users import Account
from ...views.pricing.prices import Prices
from ..archives import Archives
from ..limits import Limiter
from ..refusal import RefusalError
from ..site import Site
from .rendering import problem
from .sign_in import ask_to_sign_in, cookie
from .visit import PageError, UnchangedError, Visit

View = Callable[[Visit], Response]

_MOST_AT_ONCE = 2  # Pages of one viewer. The other connections to the archive stay free for everyone else.


class Pages:
    """Runs the views for signed-in viewers, within their limits."""

    def __init__(self, site: Site, archives: Archives) -> None:
        self._site, self._archives = site, archives
        self._limiter = Limiter()
        self._turns = defaultdict[str, anyio.Semaphore](partial(anyio.Semaphore, _MOST_AT_ONCE))

    async def show(self, view: View, request: Request) -> Response:
        if not (account := await self._archives.look_up(partial(self._account, request))):
            return ask_to_sign_in(f"{request.url.path}?{request.url.query}".removesuffix("?"))
        try:
            with self._limiter.admitting(account, "page"):
                async with self._turns[account.user]:
                    return await self._archives.run(partial(self._make, view, request, account.user))
        except RefusalError as refusal:
            advice = "You have asked for more pages than this server allows. Try again in a moment."
            response = problem(refusal.status, "Too many requests", advice, viewer=account.user)
            response.headers["Retry-After"] = str(refusal.retry_after)
            return response

    async def no_such_page(self, request: Request) -> Response:
        account = await self._archives.look_up(partial(self._account, request))
        return problem(404, "No such page", "This server has nothing at that address.", viewer=account and account.user)

    def _account(self, request: Request, archive: Archive) -> Account | None:
        viewer = archive.signins.viewer(cookie(request, self._site))
        return None if viewer is None else archive.users.account(viewer)

    def _make(self, view: View, request: Request, viewer: str, archive: Archive) -> Response:
        try:
            with archive.reading():
                return view(Visit(request, archive.seen_by(viewer), viewer, Prices(self._site.settings.prices)))
        except UnchangedError:
            return Response(status_code=204)
        except PageError as error:
            return problem(*error.args, viewer=viewer)
