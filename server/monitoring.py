"""`/healthz` and `/metrics`. Neither names a user or a session."""

from collections import Counter
from collections.abc import Iterator

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..model.errors import KintailError
from .access import bearer
from .archives import Archives
from .refusal import RefusalError

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Metrics:
    """Of this process. Changed only from the event loop."""

    def __init__(self) -> None:
        self.lines = 0
        self.uninterpreted = 0
        self._answers: Counter[tuple[str, int]] = Counter()
        self._within: Counter[float] = Counter()
        self._seconds = 0.0

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._answers[route, status] += 1
        self._within.update(bucket for bucket in _BUCKETS if seconds <= bucket)
        self._seconds += seconds

    def exposition(self) -> Iterator[str]:
        yield from _family("lines_total", "counter", "Lines stored, without repeats.")
        yield f"kintail_lines_total {self.lines}"
        yield from _family("uninterpreted_total", "counter", "Requests that were archived but could not be read.")
        yield f"kintail_uninterpreted_total {self.uninterpreted}"
        yield from _family("requests_total", "counter", "Upload requests answered.")
        for (route, status), count in sorted(self._answers.items()):
            yield f'kintail_requests_total{{route="{route}",status="{status}"}} {count}'
        yield from _family("request_seconds", "histogram", "Time to answer an upload request.")
        for bucket in _BUCKETS:
            yield f'kintail_request_seconds_bucket{{le="{bucket}"}} {self._within[bucket]}'
        yield f'kintail_request_seconds_bucket{{le="+Inf"}} {self._answers.total()}'
        yield f"kintail_request_seconds_sum {self._seconds}"
        yield f"kintail_request_seconds_count {self._answers.total()}"


def _family(name: str, kind: str, meaning: str) -> tuple[str, str]:
    return f"# HELP kintail_{name} {meaning}", f"# TYPE kintail_{name} {kind}"


def routes(archives: Archives, metrics: Metrics) -> list[Route]:
    async def health(_: Request) -> Response:
        try:
            await archives.run(lambda archive: (archive.database.check_in_place(), archive.sessions.revision()))
        except (KintailError, OSError):
            return JSONResponse({"status": "the archive cannot be read"}, 503)
        return JSONResponse({"status": "ok"})

    async def scrape(request: Request) -> Response:
        try:
            await bearer(request, archives)
        except RefusalError as refusal:
            return JSONResponse({"message": str(refusal)}, refusal.status, {"WWW-Authenticate": "Bearer"})
        except (KintailError, OSError):
            return JSONResponse({"message": "the archive cannot be read"}, 503)
        text = "".join(f"{line}\n" for line in metrics.exposition())
        return PlainTextResponse(text, media_type="text/plain; version=0.0.4")

    return [Route("/healthz", health), Route("/metrics", scrape)]
