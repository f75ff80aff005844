"""`/healthz` and `/metrics`."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from .archives import Archives


def routes(archives: Archives) -> list[Route]:
    async def health(_: Request) -> Response:
        await archives.run(lambda archive: archive.tokens.valid(""))
        return JSONResponse({"status": "ok"})

    return [Route("/healthz", health)]
