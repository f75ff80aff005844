"""The routes of the upload wire."""

import time
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..archive import Archive
from ..archive.serving.tokens import Token
from ..model import wire
from ..model.errors import KintailError
from ..model.system.log import log, origin
from ..vendors import PLUGINS
from . import bodies, deletion, requests, visibility
from .access import identify
from .archives import Archives
from .bodies import Bodies, Body
from .commits import Commits, Note, Write
from .intake import Intake, high_water_mark
from .limits import Kind, Limiter
from .monitoring import Metrics
from .quarantine import Change, Quarantine
from .refusal import RefusalError
from .requests import Address, Deletion, Hook, Lines, Sharing

Answer = dict[str, Any]
Handler = Callable[[Request, Token], Awaitable[Answer]]

_UNKNOWN = "no such session"


def routes(archives: Archives, metrics: Metrics) -> list[Route]:
    receiver = _Receiver(archives, metrics)
    route, hook = receiver.route, receiver.hook
    return [
        Route("/auth/config", _announce),
        route("GET", "/api/receipts", receiver.check_receipts, "read"),
        route("GET", "/api/sessions/{id:path}/last-line", receiver.last_line, "read"),
        route("PUT", "/api/sessions/{id:path}/visibility", receiver.set_visibility, "change"),
        route("DELETE", "/api/sessions/{id:path}", receiver.delete, "change"),
        route("POST", "/api/deletions", receiver.delete_by_hash, "change"),
        route("POST", "/hooks/transcript", receiver.transcript),
        route("POST", "/hooks/session-start", hook(Intake.start, of_child=False)),
        route("POST", "/hooks/session-start/{vendor}", hook(Intake.start, of_child=False)),
        route("POST", "/hooks/session-end", hook(Intake.stop, of_child=False)),
        route("POST", "/hooks/session-end/{vendor}", hook(Intake.stop, of_child=False)),
        route("POST", "/hooks/subagent-start", hook(Intake.start, of_child=True)),
        route("POST", "/hooks/subagent-stop", hook(Intake.stop, of_child=True)),
        route("POST", "/hooks/set-title", hook(Intake.set_title, of_child=False)),
        route("POST", "/hooks/session-title", hook(Intake.set_title, of_child=False)),
        route("POST", "/hooks/facts", hook(Intake.describe, of_child=None)),
    ]


async def _announce(_: Request) -> Response:
    additions = {
        "wire": wire.VERSION,
        "vendors": sorted(PLUGINS),
        "encodings": bodies.ENCODINGS,
        "largest_body": bodies.LARGEST_BODY,
        "deletes_by_hash": True,
    }
    # Under this provider's name, other clients of the wire send the token that they have stored.
    return _reply(200, {"provider": "GitHubApp", "kintail": additions})


def _reply(status: int, answer: Answer, retry_after: int | None = None) -> Response:
    headers = {wire.VERSION_HEADER: str(wire.VERSION), "Cache-Control": "no-store"}
    headers |= {"Retry-After": str(retry_after)} if retry_after else {}
    return JSONResponse(answer, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {}))


class _Receiver:
    """The handlers of the routes, and what they share."""

    def __init__(self, archives: Archives, metrics: Metrics) -> None:
        self._archives = archives
        self._metrics = metrics
        self._bodies = Bodies()
        self._commits = Commits(archives)
        self._limiter = Limiter()
        self._quarantine = Quarantine()

    def route(self, method: str, path: str, handler: Handler, kind: Kind = "upload") -> Route:
        async def endpoint(request: Request) -> Response:
            began = time.monotonic()
            try:
                token, account = await identify(request, self._archives)
                with self._limiter.admitting(account, kind):
                    reply = _reply(200, await handler(request, token))
            except RefusalError as refusal:
                reply = _reply(refusal.status, {"message": str(refusal), **refusal.details}, refusal.retry_after)
            except (KintailError, OSError) as error:
                log.error("an upload failed", reason=str(error))
                reply = _reply(503, {"message": "the server's archive cannot be used now; try again"})
            self._metrics.answered(path.replace(":path", ""), reply.status_code, time.monotonic() - began)
            return reply

        return Route(path, endpoint, methods=[method])

    def hook(self, apply: Callable[[Intake, Hook], None], *, of_child: bool | None) -> Handler:
        """The handler of a lifecycle request. With `of_child` None, it may be a root's or a child's."""

        def read(body: Body) -> Change:
            hook = body.parse(Hook)
            if of_child and not hook.agent_id:
                raise RefusalError(400, "agent_id must name the child")
            address = requests.address(hook.session_id, None if of_child is False else hook.agent_id)
            return Change(address, apply, hook)

        return lambda request, token: self._take_upload(request, token, read)

    async def transcript(self, request: Request, token: Token) -> Answer:
        def read(body: Body) -> Change:
            batch = body.parse(Lines)
            return Change(requests.address(batch.session_id, batch.agent_id), Intake.append, batch)

        return await self._take_upload(request, token, read)

    async def check_receipts(self, request: Request, token: Token) -> Answer:
        return await self._read(request, token, lambda archive: {})

    async def last_line(self, request: Request, token: Token) -> Answer:
        address = _address_in(request)

        def probe(archive: Archive) -> Answer:
            if (last := high_water_mark(archive, address, request.query_params.get("sender"))) is None:
                raise RefusalError(404, _UNKNOWN)
            return {"last_line_number": last[0], "last_line_sha256": last[1]}

        return await self._read(request, token, probe)

    async def set_visibility(self, request: Request, token: Token) -> Answer:
        session_id = _address_in(request).session_id

        def change(archive: Archive) -> Answer:
            asked = body.parse(Sharing)
            level, chosen_at = requests.visibility(asked.visibility), asked.chosen_at
            # A choice may overtake the session's start, or come after the server has lost the session.
            find = archive.inbox.find if chosen_at is None else archive.inbox.find_or_create
            if (root := find(session_id, "")) is None:
                raise RefusalError(404, _UNKNOWN)
            deletion.refuse_deleted(root)
            if chosen_at is not None and not visibility.is_latest(root, level, chosen_at):
                return {"chosen_at": root.chosen_at}
            if token.write_only and level == "team":
                if root.visibility != level:
                    raise RefusalError(403, "a write-only token cannot share a private session")
            else:
                visibility.choose(archive, root, level, chosen_at)
            return {}

        async with self._bodies.receive(request, token.owner) as body:
            return await self._write(request, token, change)

    async def delete(self, request: Request, token: Token) -> Answer:
        if token.write_only:
            raise RefusalError(403, "a write-only token cannot delete")
        address = _address_in(request)
        return await self._write(request, token, lambda archive: deletion.delete(archive, address))

    async def delete_by_hash(self, request: Request, token: Token) -> Answer:
        def change(archive: Archive) -> None:
            deletion.delete_by_hash(archive, body.parse(Deletion).hashes, write_only=token.write_only)

        async with self._bodies.receive(request, token.owner) as body:
            return await self._write(request, token, change)

    async def _take_upload(self, request: Request, token: Token, read: Callable[[Body], Change]) -> Answer:
        """Commit the change that the body asks for. Lines that cannot be interpreted are still archived."""

        def shared(archive: Archive, note: Note) -> tuple[Answer, int]:
            change = read(body)
            self._quarantine.note_unless_suspect(note, token.owner, change)
            with _receipted(archive, request) as answer:
                return answer, change.apply(archive, deriving=True)

        def commit(archive: Archive, change: Change, *, deriving: bool) -> tuple[Answer, int]:
            with _transaction(archive, request, token) as answer:
                return answer, change.apply(archive, deriving=deriving)

        def alone(archive: Archive) -> tuple[Answer, int]:
            change = read(body)
            with self._quarantine.guarding(archive, token.owner, change) as safe:
                try:
                    if safe:
                        return commit(archive, change, deriving=True)
                    failure = "they crash kintail or exhaust its memory"
                except (RefusalError, KintailError, OSError, MemoryError):
                    raise
                except Exception as error:  # No input should cause it, and it must not jam the stream.
                    failure = origin(error)
                log.error("lines are archived but not interpreted; please report that", error=failure)
                committed = commit(archive, change, deriving=False)
            self._metrics.uninterpreted.inc()
            return committed

        async with self._bodies.receive(request, token.owner) as body:
            # A large one gains little from sharing, and would be costly to do twice.
            answer, lines = await self._commits.run(Write(token.owner, alone, shared if body.is_small else None))
        self._metrics.lines.inc(lines)
        return answer

    async def _read(self, request: Request, token: Token, look: Callable[[Archive], Answer]) -> Answer:
        def work(archive: Archive) -> Answer:
            with archive.acting_for(token.owner), archive.reading():
                client = _checked_client(archive, request)
                return look(archive) | ({"receipt": archive.receipts.latest(client)} if client else {})

        return await self._archives.run(work)

    async def _write(self, request: Request, token: Token, change: Callable[[Archive], Answer | None]) -> Answer:
        def work(archive: Archive) -> Answer:
            with _transaction(archive, request, token) as answer:
                answer.update(change(archive) or {})
            return answer

        return await self._commits.run(Write(token.owner, work))


@contextmanager
def _transaction(archive: Archive, request: Request, token: Token) -> Generator[Answer]:
    """A transaction for one request, with its answer."""
    archive.database.check_in_place()
    with archive.writing(token.owner), _receipted(archive, request) as answer:
        yield answer


@contextmanager
def _receipted(archive: Archive, request: Request) -> Generator[Answer]:
    """Checks the request's receipts. The answer that it gives gets a new one when the block ends."""
    client, answer = _checked_client(archive, request), Answer()
    yield answer
    if client:
        answer["receipt"] = archive.receipts.issue(client)


def _address_in(request: Request) -> Address:
    return requests.address(request.path_params["id"], request.query_params.get("agentId"))


def _checked_client(archive: Archive, request: Request) -> str | None:
    shown = requests.shown(request.headers.get(wire.RECEIPTS_HEADER))
    if shown and not archive.receipts.knows(*shown):
        raise RefusalError(wire.LOST, "this server lacks something that was acknowledged; check every stream")
    return shown.client if shown else None
