"""The requests of the wire, as paths and bodies."""

import os
import socket
import zlib
from hashlib import blake2b
from typing import Any
from urllib.parse import quote

import orjson

from ...archive import Archive
from ...model import clock, places
from ...model.session import Session
from ...model.source import Source
from ...model.wire import DELETED, Name, SentSource, dashless
from ...redaction.redactor import Redactor
from ...vendors import PLUGINS
from ..http import HttpRequest
from .batches import Batch
from .metadata import name_of, redacted
from .plan import Stream
from .view import SessionView

_LONGEST_TITLE = 120
_FROM_TRANSCRIPTS = ("cwd", "model", "agent_type", "transcript_path", "agent_transcript_path")


AUTH_CONFIG = HttpRequest("GET", "/auth/config")
RECEIPTS = HttpRequest("GET", "/api/receipts")


def deletion(archive: Archive, session: int, root: int) -> HttpRequest:
    session_id, agent_id = (_escaped(id_of(archive, archive.sessions.get(number))) for number in (root, session))
    return HttpRequest("DELETE", f"/api/sessions/{session_id}{'' if session == root else f'?agentId={agent_id}'}")


def deletion_by_hash(archive: Archive, sessions: list[int]) -> HttpRequest:
    """For sessions that this archive never sent. They may be out of scope, so it does not name them."""
    hashes = [name_of(archive.sessions.get(session)).hash for session in sessions]
    return HttpRequest("POST", "/api/deletions", orjson.dumps({"hashes": hashes}))


def choice(archive: Archive, root: int, visibility: str, chosen_at: int) -> HttpRequest:
    """A `share` or `unshare` of all that went under the root."""
    request = _visibility(id_of(archive, archive.sessions.get(root)), visibility, chosen_at)
    return request._replace(tolerated=(*request.tolerated, DELETED))


def sender_id() -> str:
    """What tells this archive from the user's others. It is stored nowhere, so a copy on another machine differs."""
    return blake2b(os.fsencode(f"{socket.gethostname()} {places.archive_file()}"), digest_size=12).hexdigest()


def id_of(archive: Archive, session: Session) -> str:
    """The session's id on the wire. A scoped top-level session gets a suffix, to tell it from its namesakes."""
    name, scope = session.name, session.scope
    declared = (archive.tombstones.get(session.id) or session).declared or session.declared
    if not scope or declared in (None, "subagent"):
        return dashless(name)
    earlier = (s for s in archive.sessions.namesakes(name) if s.vendor == session.vendor and s.id < session.id)
    # Other clients of the wire send a standard vendor's id as it is, so the first one archived keeps it.
    plain = session.vendor in PLUGINS and PLUGINS[session.vendor].wire_format.standard and not any(earlier)
    return name if plain else f"{name}-{zlib.crc32(scope.encode()):08x}"


class RequestBuilder:
    """Builds the requests of one stream."""

    def __init__(self, archive: Archive, view: SessionView, stream: Stream, redactor: Redactor, sender: str) -> None:
        delivery = stream.delivery
        self._stream = stream
        self._archive = archive
        self._view = view
        self._delivery = delivery
        self._redactor = redactor
        self._sender = sender
        self._session = view.session(delivery.session)
        self._root = view.session(delivery.root)
        self._wire_format = PLUGINS[self._session.vendor].wire_format
        self._session_id = id_of(archive, self._root)
        self._agent_id = None if delivery.is_root else id_of(archive, self._session)

    def probe(self) -> HttpRequest:
        terms = [f"agentId={_escaped(self._agent_id)}"] if self._agent_id else []
        terms += [f"sender={self._sender}"] if self._stream.is_kintail_server else []
        path = f"/api/sessions/{_escaped(self._session_id)}/last-line"
        return HttpRequest("GET", f"{path}?{'&'.join(terms)}" if terms else path, tolerated=(404,))

    def start(self, visibility: str) -> HttpRequest:
        if self._agent_id:
            return self._hook("subagent-start", self._child_event("subagent_start"))
        root = self._root
        body = self._root_event(self._wire_format.start_event) | {
            "source": self._wire_format.start_source,
            "started_at": _time(root.started_at),
            "default_visibility": _level(visibility),
        }
        model = {"model": root.model or ""} if "model" in self._wire_format.root_fields else {}
        if root.cwd and "workspace_roots" in self._wire_format.root_fields:
            body["workspace_roots"] = [self._redactor.text(root.cwd)]
        return self._hook(f"session-start/{_escaped(root.vendor)}", body | model)

    def visibility(self, visibility: str, chosen_at: int | None) -> HttpRequest:
        return _visibility(self._session_id, visibility, chosen_at if self._stream.is_kintail_server else None)

    def facts(self, visibility: str) -> HttpRequest:
        return self._hook("facts", {"default_visibility": _level(visibility)})

    def lines(self, batch: Batch, source: Source | None) -> HttpRequest:
        """The request for a batch. `source` is where all its lines are from, and is given for a kintail server."""
        body: dict[str, Any] = {
            "session_id": self._session_id,
            "agent_id": self._agent_id,
            "lines": orjson.Fragment(batch.encoded),
            "line_numbers": [number + self._delivery.shift for number in batch.numbers],
            "repository": None,
            "strict": True,
        }
        if self._wire_format.named_in_batches:
            body["vendor"] = self._session.vendor
        if source:
            body["kintail"] = self._additions() | {"source": self._sent_source(source)}
        return HttpRequest("POST", "/hooks/transcript", orjson.dumps(body))

    def title(self, title: str) -> HttpRequest:
        call = self._hook("set-title", {"title": self._redactor.text(title)[:_LONGEST_TITLE]})
        return call._replace(tolerated=(400, 404, 405, 422, 501))  # No stream is worth holding up for its title.

    def close(self) -> HttpRequest:
        if self._agent_id:
            ending = {
                "stop_hook_active": False,
                "agent_transcript_path": self._path(self._session),
                "last_assistant_message": "",
            }
            return self._hook("subagent-stop", self._child_event("subagent_stop") | ending)
        ending = {"reason": self._wire_format.end_reason, "ended_at": _time(self._root.updated_at)}
        body = self._root_event(self._wire_format.end_event) | ending
        return self._hook(f"session-end/{_escaped(self._root.vendor)}", body)

    def _root_event(self, name: str) -> dict[str, Any]:
        places = {"transcript_path": self._path(self._root), "cwd": self._root.cwd or ""}
        return {
            "hook_event_name": name,
            "origin": "historical-import",
            **{key: value for key, value in places.items() if key in self._wire_format.root_fields},
            "strict": True,
            "kintail": self._lineage(),
        }

    def _child_event(self, name: str) -> dict[str, Any]:
        child, wire_format = self._session, self._wire_format
        has_folder = wire_format.child_takes_root_path and self._view.gate.may_send(child)
        role = child.agent if self._view.gate.may_send(child) and self._view.gate.may_quote_all(child) else None
        return {
            "hook_event_name": name,
            "agent_type": child.wire_type or role or wire_format.default_agent_type,
            "transcript_path": self._path(self._root if wire_format.child_takes_root_path else child),
            "cwd": (child.cwd or "") if has_folder else "",
            "strict": True,
            "kintail": self._lineage(),
        }

    def _lineage(self) -> dict[str, Any]:
        """The parent, call and depth, which other servers ignore. Empty if the parent stays home."""
        session = self._session
        parent = self._view.session(session.parent) if session.parent else None
        if parent and (parent.id == self._root.id or self._view.may_name(parent)):
            return {"parent": id_of(self._archive, parent), "spawn_call": session.spawn_call, "depth": session.depth}
        return {}

    def _path(self, session: Session) -> str:
        return next((source.location for source in self._archive.sources.holding(session.id)), "")

    def _hook(self, route: str, fields: dict[str, Any]) -> HttpRequest:
        address = {"session_id": self._session_id} | ({"agent_id": self._agent_id} if self._agent_id else {})
        # Ids and the wire's own words are not redacted: a pattern that matched them would misplace the stream.
        quoted = {key: self._redactor.text(fields[key]) for key in _FROM_TRANSCRIPTS if key in fields}
        additions = {"kintail": fields.get("kintail", {}) | self._additions()} if self._stream.is_kintail_server else {}
        return HttpRequest("POST", f"/hooks/{route}", orjson.dumps(address | fields | quoted | additions))

    def _additions(self) -> dict[str, Any]:
        metadata = self._stream.metadata
        machine = self._redactor.text(places.printable(socket.gethostname()))
        facts = metadata and redacted(self._archive, self._session.id, metadata, self._redactor)
        return {"machine": machine, "sender": self._sender, "facts": facts, "updated_at": self._session.updated_at}

    def _sent_source(self, source: Source) -> SentSource:
        session, hide = self._session, self._redactor.text
        # A source that a newer plugin no longer recognises keeps its lines, but has no header.
        unjudged = session.name, session.scope, "indeterminate", False
        name, scope, verdict, continues = orjson.loads(source.header) if source.header else unjudged
        return SentSource(
            session=name_of(session),
            name=hide(source.name),
            generation=source.generation,
            itemized=bool(source.itemized),
            root=hide(source.root),
            path=hide(source.path),
            modified_at=max(min(source.modified_at, clock.now()), 0),
            header=Name(session.vendor, name, scope),
            verdict=verdict,
            continues=bool(continues),
            born=session.began,
            shift=self._delivery.shift,
        )


def _visibility(session_id: str, visibility: str, chosen_at: int | None) -> HttpRequest:
    """This route has words of its own. Levels that go by a repository share nothing, since none is sent."""
    level = {"visibility": "org" if visibility in ("team", "public") else "none"}
    body = orjson.dumps(level if chosen_at is None else level | {"chosen_at": chosen_at})
    return HttpRequest("PUT", f"/api/sessions/{_escaped(session_id)}/visibility", body, tolerated=(404,))


def _level(visibility: str) -> str:
    """The visibility as the wire spells it."""
    return "org_public" if visibility == "team" else visibility


def _escaped(name: str) -> str:
    """The id as a path segment. It comes from a transcript, and must not become `..`."""
    return quote(name, safe="").replace(".", "%2E")


def _time(at: int | None) -> str:
    return f"{clock.to_datetime(clock.now() if at is None else at):%Y-%m-%dT%H:%M:%S.%f}0+00:00"
