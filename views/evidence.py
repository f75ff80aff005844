"""A session's way up to its root, and the evidence for each step."""

from collections.abc import Iterator

from ..archive import Archive
from ..archive.viewing.listing import is_withheld
from ..discovery.lineage.identity import Identifier
from ..importer.message_text import Texts, item_at
from ..model import clock
from ..model.facts import Message
from ..model.session import NO_SOURCE, Link, LinkKind, Session
from .documents import Document, member_document

MEANINGS: dict[LinkKind, str] = {
    "user": "the user said so, with `kintail link`",
    "spawn": "the parent recorded spawning it",
    "call": "the parent made the call it came from",
    "header": "its own header names the parent",
    "sidecar": "its sidecar names the parent",
    "family": "its records name the top-level session",
    "process": "its launch was seen in the process table",
    "registry": "its orchestrator's records name the parent",
    "inferred": "inferred",
}


def ancestry(archive: Archive, session: Session) -> list[Session]:
    """The session and its ancestors, with the root last."""
    chain = [archive.listing.get(session.id)]
    while parent := chain[-1].parent:
        chain.append(archive.listing.get(parent))
    return chain


def spawning_call(archive: Archive, session: Session) -> Message | None:
    call = archive.calls.spawning(session)
    return call and Texts(archive).of(archive.messages.get(call.message))


def task_of(call: Message) -> str:
    """What a spawning call asked for: its prompt, or else the command that started the agent."""
    return (call.action and (call.action.subject or call.action.command)) or call.text


def hop_document(archive: Archive, session: Session) -> Document:
    call = spawning_call(archive, session)
    return member_document(archive, session) | {
        "spawn_tool": call.tool if call else None,
        "spawn_prompt": task_of(call) if call else None,
        "evidence": link_documents(archive, session),
        "merges": merge_documents(archive, session),
    }


def link_documents(archive: Archive, session: Session) -> list[Document]:
    """The JSON of the session's links, without those to parents that the viewer may not see."""
    distinct: dict[tuple[object, ...], Document] = {}
    for link in Identifier(archive, archive.sessions.get).links(session):
        if is_withheld(archive.listing.get(link.parent)):
            continue
        found = _evidence(archive, session, link)
        # Each version of a sidecar or a row says the same again.
        kept = distinct.setdefault(tuple(value for key, value in found.items() if key != "first_seen"), found)
        kept["first_seen"] = min(kept["first_seen"], found["first_seen"])
    return list(distinct.values())


def merge_documents(archive: Archive, session: Session) -> list[Document]:
    return list({tuple(merge.values()): merge for merge in _merges(archive, session)}.values())


def _evidence(archive: Archive, session: Session, link: Link) -> Document:
    # Naming the top-level session is no disagreement with a parent further down.
    consistent = link.parent == session.parent or (link.kind == "family" and _is_above(archive, link.parent, session))
    if denies_parent := link.kind == "user" and link.parent == session.id:
        consistent = session.parent is None
    return {
        "parent": None if denies_parent else archive.listing.label(link.parent),
        "kind": link.kind,
        "basis": link.basis,
        **_place(archive, link.source, link.line),
        "call": link.call,
        "first_seen": clock.rfc3339(link.first_seen),
        "standing": "withdrawn" if link.withdrawn else "agrees" if consistent else "overruled",
    }


def _is_above(archive: Archive, other: int, session: Session) -> bool:
    while session.parent and session.parent != other:
        session = archive.sessions.get(session.parent)
    return session.parent == other


def _merges(archive: Archive, session: Session) -> Iterator[Document]:
    names = (session.id, *archive.sessions.merged_into(session.id))
    for record, other, kind, source, line in sorted({i for name in names for i in archive.identities.around(name)}):
        if kind == "same" and record in names and other in names:
            alias = archive.listing.label(other if record == session.id else record)
            yield {"alias": alias, **_place(archive, source, line)}


def _place(archive: Archive, source_id: int, line: int) -> Document:
    if source_id == NO_SOURCE:
        return dict.fromkeys(("file", "line", "table", "row"))
    source = archive.sources.get(source_id)
    table, row = item_at(archive, source, line) if source.itemized else (None, None)
    return {"file": source.location, "line": None if source.itemized else line + 1, "table": table, "row": row}
