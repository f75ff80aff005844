"""The application: every route of the server, in one list."""

from starlette.applications import Starlette
from starlette.routing import BaseRoute

from . import monitoring, receiver, web
from .archives import Archives
from .site import Site


def application(site: Site, archives: Archives) -> Starlette:
    metrics = monitoring.Metrics()
    routes: list[BaseRoute] = [
        *monitoring.routes(archives, metrics),
        *receiver.routes(archives, metrics),
        *web.routes(site, archives),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((404, 405), web.not_found(site, archives)))
