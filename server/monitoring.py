"""`/healthz` and `/metrics`. Neither names a user or a session."""

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..model.errors import KintailError
from .access import identify
from .archives import Archives
from .refusal import RefusalError

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Metrics:
    """The metrics of this process."""

    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        self.lines = Counter("kintail_lines", "Lines stored, without repeats.", registry=registry)
        self.uninterpreted = Counter(
            "kintail_uninterpreted", "Requests that were archived but could not be read.", registry=registry
        )
        self._requests = Counter(
            "kintail_requests", "Upload requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "kintail_request_seconds", "Time to answer an upload request.", buckets=_BUCKETS, registry=registry
        )

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.observe(seconds)


def routes(archives: Archives, metrics: Metrics) -> list[Route]:
    async def health(_: Request) -> Response:
        try:
            await archives.run(lambda archive: (archive.database.check_in_place(), archive.sessions.revision()))
        except (KintailError, OSError):
            return JSONResponse({"status": "the archive cannot be read"}, 503)
        return JSONResponse({"status": "ok"})

    async def scrape(request: Request) -> Response:
        try:
            await identify(request, archives)
        except RefusalError as refusal:
            return JSONResponse({"message": str(refusal)}, refusal.status, {"WWW-Authenticate": "Bearer"})
        except (KintailError, OSError):
            return JSONResponse({"message": "the archive cannot be read"}, 503)
        return PlainTextResponse(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    return [Route("/healthz", health), Route("/metrics", scrape)]
