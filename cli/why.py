"""`kintail why`."""

from collections.abc import Iterator

import click

from ..archive import Archive
from ..discovery import lineage
from ..model import clock
from ..model.session import Link, LinkKind, Session
from . import arguments
from .documents import Document, member_document
from .terminal import report

_MEANINGS: dict[LinkKind, str] = {
    "spawn": "the parent recorded spawning it",
    "call": "the parent made the call it came from",
    "header": "its own header names the parent",
    "sidecar": "its sidecar names the parent",
    "family": "its records name the top-level session",
}


@click.command("why")
@click.argument("session_id", metavar="ID")
@arguments.json_option
def why_command(session_id: str, json: bool) -> None:
    """Say who spawned a session, up to the root, with the evidence."""
    archive, _ = arguments.start()
    with archive.reading():
        chain = [arguments.known(archive, session_id)]
        while parent := chain[-1].parent:
            chain.append(archive.listing.get(parent))
        hops = [_hop(archive, session) for session in chain]
    report(hops, json, *(line for hop in hops for line in _explain(hop)))


def _hop(archive: Archive, session: Session) -> Document:
    links = lineage.ranked(archive.evidence.links_of(session.id), archive.sessions.get)
    distinct: dict[tuple[object, ...], Document] = {}
    for link in links:  # Each version of a sidecar says the same again.
        found = _evidence(archive, session, link)
        kept = distinct.setdefault(tuple(value for key, value in found.items() if key != "first_seen"), found)
        kept["first_seen"] = min(kept["first_seen"], found["first_seen"])
    return member_document(archive, session) | {"evidence": list(distinct.values())}


def _evidence(archive: Archive, session: Session, link: Link) -> Document:
    # Naming the top-level session is no disagreement with a parent further down.
    consistent = link.parent == session.parent or (link.kind == "family" and link.parent == session.root)
    return {
        "parent": archive.listing.label(link.parent),
        "kind": link.kind,
        "file": archive.sources.get(link.source).location,
        "line": link.line + 1,
        "call": link.call,
        "first_seen": clock.rfc3339(link.first_seen),
        "standing": "withdrawn" if link.withdrawn else "agrees" if consistent else "overruled",
    }


def _explain(hop: Document) -> Iterator[str]:
    about = "no transcript in the archive" if hop["missing"] else ": ".join(filter(None, (hop["agent"], hop["title"])))
    yield f"{hop['id']}  {about}".rstrip()
    if hop["parent"]:
        yield f"  spawned by {hop['parent']}" + (f", in call {hop['spawn_call']}" if hop["spawn_call"] else "")
    elif hop["loop_cut"]:
        yield "  its links form a loop, which is cut here"
    elif hop["provenance"] == "top_level":
        yield "  top level" + (f", forked from {hop['forked_from']}" if hop["forked_from"] else "")
    else:
        yield "  unattributed: no record names a parent"
    for link in hop["evidence"]:
        other = "" if link["standing"] == "agrees" else f"{link['standing']}, for {link['parent']}: "
        yield f"  - {other}{_MEANINGS[link['kind']]} (first seen {link['first_seen']})"
        yield f"    {link['file']}:{link['line']}"
