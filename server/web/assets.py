"""The stylesheet, the scripts and the icon."""

from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from ...views.conversation.html import stylesheet

_FOLDER = Path(__file__).parent / "static"
_TYPES = {
    "web.css": "text/css",
    "filters.js": "text/javascript",
    "live.js": "text/javascript",
    "place.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


async def serve(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _TYPES:
        return PlainTextResponse("There is no such file.\n", 404)
    return Response(_content(name), media_type=_TYPES[name])


@cache
def _content(name: str) -> str:
    return (stylesheet() if name == "web.css" else "") + (_FOLDER / name).read_text("utf-8")
