"""What a kintail server is told of a session beyond its lines. It never names or describes one that stays home."""

from dataclasses import replace
from hashlib import blake2b

import orjson

from ...archive import Archive
from ...discovery.lineage.identity import Identifier
from ...importer import first_prompt
from ...model.session import Ref, Session
from ...model.wire import Description, Name, SessionMetadata, StatedLink
from ...redaction.redactor import Redactor
from .view import SessionView

_FROM_TRANSCRIPTS = ("reason", "cwd", "branch", "model", "agent", "title", "prompt", "waiting_for")


def name_of(session: Session) -> Name:
    return Name(session.vendor, session.name, session.scope)


def describe(archive: Archive, view: SessionView, session: Session) -> SessionMetadata | None:
    """The session's metadata, not yet redacted. The session must be free to leave, or merged into another."""
    if session.merged_into:
        host = view.session(session.merged_into)
        return SessionMetadata(name_of(session), merged_into=name_of(host)) if view.may_name(host) else None
    merged = list(map(view.session, archive.sessions.merged_into(session.id)))
    aliases = [alias for alias in merged if view.gate.may_quote(alias, session)]
    link = _link(archive, view, session)
    description = _description(archive, view, session) if session.listed else None
    if description and session.linked_parent and not link:
        description = replace(description, verdict="subagent")  # With no link, that reads as unattributed.
    if description and session.verdict == "not_subagent":  # The user may have overruled its records.
        description = replace(description, verdict="not_subagent", spawned=False)
    if description and len(aliases) < len(merged):  # These may be the words of the record that stays home.
        description = replace(description, title=None, agent=None, details={})
    return SessionMetadata(name_of(session), description, link, sorted(map(name_of, aliases), key=repr))


def fingerprint(metadata: SessionMetadata) -> str:
    return blake2b(orjson.dumps(metadata), digest_size=12).hexdigest()


def redacted(archive: Archive, session: int, metadata: SessionMetadata, redactor: Redactor) -> SessionMetadata:
    """The metadata with its texts redacted. Ids are left alone: masking one would misplace the session."""
    link, described = metadata.link, metadata.description
    if link and link.basis:
        link = replace(link, basis=redactor.text(link.basis))
    if described and (prompt := described.prompt):
        whole = first_prompt.remade(archive, session, prompt, redactor.text)
        described = replace(described, prompt=whole, title=whole if described.title == prompt else described.title)
    if described:
        texts = {key: redactor.text(text) for key in _FROM_TRANSCRIPTS if (text := getattr(described, key))}
        described = replace(described, **texts, details=orjson.loads(redactor.json(orjson.dumps(described.details))))
    return replace(metadata, link=link, description=described)


def _link(archive: Archive, view: SessionView, session: Session) -> StatedLink | None:
    if not session.linked_parent or not view.may_name(parent := view.session(session.linked_parent)):
        return None
    links = Identifier(archive, view.session).links(session)
    standing = next((link for link in links if link.parent == parent.id and not link.withdrawn), None)
    return standing and StatedLink.of(name_of(parent), standing.kind, session.spawn_call, standing.basis)


def _description(archive: Archive, view: SessionView, session: Session) -> Description:
    top = archive.sessions.find(session.vendor, Ref(session.top_level)) if session.top_level else None
    return Description(
        verdict=session.declared,
        state=session.state,
        waiting_for=session.waiting_for,
        alive_at=session.alive_at,
        reason=session.reason,
        began=session.began,
        foreign_start=bool(session.foreign_start),
        started_at=session.started_at,
        # While it runs the lines tell this, and each of them would make a new version.
        updated_at=None if session.state == "running" else session.updated_at,
        cwd=session.cwd,
        branch=session.branch,
        model=session.model,
        agent=session.agent,
        title=session.title,
        prompt=session.prompt,
        forked_from=session.forked_from,
        top_level=session.top_level if top and view.may_name(view.session(top)) else None,
        closed=bool(session.closed),
        spawned=bool(session.spawned),
        details=orjson.loads(session.details),
    )
