"""The web pages. docs/web.md says who sees what."""

from functools import partial

from starlette.routing import Route

from ..archives import Archives
from ..site import Site
from . import assets, export, family, session, sessions, usage
from .guard import guarded
from .pages import page
from .signing import Door


def routes(site: Site, archives: Archives) -> list[Route]:
    door = Door(site, archives)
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
        *(("GET", path, page(site, archives, view)) for path, view in views.items()),
        ("GET", "/static/{name}", assets.serve),
        ("GET", "/enter", door.enter_by_link),
        ("POST", "/enter", door.enter_by_token),
        ("POST", "/leave", door.leave),
    ]
    return [Route(path, guarded(site, handler), methods=[method]) for method, path, handler in table]
