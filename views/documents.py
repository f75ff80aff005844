"""The JSON forms of sessions and messages."""

from typing import Any

import orjson

from ..archive import Archive
from ..archive.facts.messages import StoredMessage
from ..model import clock
from ..model.facts import Message
from ..model.session import Session

Document = dict[str, Any]


def session_document(archive: Archive, session: Session) -> Document:
    return {
        "id": session.label,
        "aliases": archive.listing.aliases(session),
        "vendor": session.vendor,
        "user": session.owner or None,
        "machine": session.machine,
        "verdict": session.verdict,
        "parent": archive.listing.label(session.parent) if session.parent else None,
        "root": archive.listing.label(session.root),
        "depth": session.depth,
        "provenance": session.provenance,
        "spawn_call": session.spawn_call if session.parent else None,
        "forked_from": session.forked_from,
        "agent": session.agent,
        "title": session.heading,
        "cwd": session.cwd,
        "model": session.model,
        "state": session.state if session.listed else None,
        "waiting_for": session.waiting_for if session.state == "running" else None,
        "reason": session.reason,
        "branch": session.branch,
        "failed_calls": archive.calls.failed_count(session.id) if session.listed else 0,
        "closed": bool(session.closed),
        "details": orjson.loads(session.details),
        "input_tokens": session.input_tokens,
        "output_tokens": session.output_tokens,
        "started_at": clock.rfc3339(session.started_at),
        "updated_at": clock.rfc3339(session.updated_at),
    }


def member_document(archive: Archive, session: Session) -> Document:
    """The JSON of a tree's member, which may be a session that is known only by its id."""
    return session_document(archive, session) | {"missing": not session.listed, "loop_cut": session.looped}


def message_document(stored: StoredMessage, message: Message) -> Document:
    return {
        "role": message.role,
        "kind": message.kind,
        "text": message.text,
        "at": clock.rfc3339(stored.at),
        "inherited": stored.inherited,
        "tool": message.tool,
        "call": message.call,
        "undone": stored.undone,
        **_about_tool_use(message),
    }


def _about_tool_use(message: Message) -> Document:
    if message.action:
        return {"tool_kind": message.action.kind}
    return {"failed": message.failed} if message.kind == "tool_result" else {}
