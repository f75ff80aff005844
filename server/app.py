"""The application: every route of the server, in one list."""

from starlette.applications import Starlette
from starlette.routing import BaseRoute

from . import monitoring
from .archives import Archives
from .site import Site


def application(site: Site, archives: Archives) -> Starlette:
    routes: list[BaseRoute] = [
        *monitoring.routes(archives),
    ]
    return Starlette(routes=routes)
