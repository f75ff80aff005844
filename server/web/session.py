"""The Session page, and the whole text of one message."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from starlette.responses import PlainTextResponse, Response

from ...importer.message_text import Texts
from ...model.session import Session
from ...views import evidence, hits
from ...views.agent import Agent
from ...views.conversation.parts import Conversation, Edge, Entry, Part
from ...views.documents import Document
from ...views.text import inert
from ...views.usage import Costs, family_costs
from .sessions import search_words
from .visit import UNREDACTED, RefusedError, Visit

_PER_PAGE = 200
_LEAD_IN = 20  # Messages before the one that is asked for.
_LONGEST_SAID, _LONGEST_FOLDED = 20_000, 6_000  # Characters.
_MOST_HOPS = 12


class Shown(NamedTuple):
    part: Part
    number: int = 0
    """Of a message, counting from 1."""
    whole_length: int | None = None
    """Of a message that was cut."""


class Hop(NamedTuple):
    agent: Agent
    call: int | None
    """The number of the parent's message that spawned it."""
    links: list[Document]
    merges: list[Document]


def show(visit: Visit) -> Response:
    archive, session = visit.archive, visit.session()
    visit.watch(session.root)
    total, target, words = archive.messages.count(session.id), visit.number("at"), search_words(visit.text("q"))
    last_start = max(total - _PER_PAGE // 2, 0) if total > _PER_PAGE else 0
    if first := visit.number("from"):
        start = first - 1 if first <= total else last_start
    elif target:
        start = max(min(target, total) - _LEAD_IN, 0) if target > _PER_PAGE else 0
    else:
        start = last_start if session.state == "running" else 0
    stop = min(start + _PER_PAGE, total)
    costs = family_costs(archive, visit.prices, [session.root])
    conversation = Conversation(archive, session, UNREDACTED, costs, tree=False)
    messages = archive.messages.between(session.id, start, stop)
    parts = conversation.excerpt(messages, last=stop == total)
    wanted, chain = hits.pattern(words) if words else None, evidence.ancestry(archive, session)
    return visit.render(
        "session.html",
        agent=conversation.agent,
        facts=_facts(visit, conversation.agent),
        has_family=bool(session.parent) or conversation.has_children,
        hops=[_hop(visit, member, costs) for member in chain[:_MOST_HOPS]],
        further=max(len(chain) - _MOST_HOPS, 0),
        meanings=evidence.MEANINGS,
        parts=list(_numbered(parts, start, target, wanted)),
        target=target,
        target_inherited=any(stored.inherited for number, stored in enumerate(messages, start + 1) if number == target),
        wanted=wanted,
        query=visit.text("q"),
        start=start,
        stop=stop,
        total=total,
        earlier=max(start - _PER_PAGE, 0),
        latest=last_start,
    )


def whole_message(visit: Visit) -> Response:
    session, number = visit.session(), visit.number("at") or 1
    for stored in visit.archive.messages.between(session.id, number - 1, number):
        return PlainTextResponse(inert(UNREDACTED.text(Texts(visit.archive).of(stored).text)))
    raise RefusedError(404, "No such message", "The session is not that long.")


def _numbered(parts: Iterator[Part], start: int, target: int | None, wanted: re.Pattern[str] | None) -> Iterator[Shown]:
    numbers = count(start + 1)
    for part in parts:
        if isinstance(part, Edge):
            yield Shown(part)
        else:
            number = next(numbers)
            yield _cut(part, number, wanted if number == target else None)


def _cut(entry: Entry, number: int, wanted: re.Pattern[str] | None) -> Shown:
    """To its beginning, or to the piece with the hit."""
    text, longest = entry.message.text, _LONGEST_SAID if entry.message.kind == "text" else _LONGEST_FOLDED
    if len(text) <= longest:
        return Shown(entry, number)
    match = wanted.search(text) if wanted else None
    start = max(match.start() - 300, 0) if match and match.end() > longest else 0
    piece = "…" * bool(start) + text[start : start + longest] + "…" * (start + longest < len(text))
    return Shown(replace(entry, message=entry.message._replace(text=piece)), number, len(text))


def _facts(visit: Visit, agent: Agent) -> dict[str, str]:
    session = agent.session
    facts = {name: value for name, value in agent.facts.items() if name != "Parent"}
    origin = session.forked_from
    if origin and session.owner != visit.viewer and not visit.archive.listing.named(origin, session.owner):
        del facts["Forked from"]
    return facts | {name: value for name, value in (("User", session.owner), ("Machine", session.machine)) if value}


def _hop(visit: Visit, session: Session, costs: Costs) -> Hop:
    archive = visit.archive
    agent = Agent.of(archive, session, UNREDACTED, costs, session)
    if agent.withheld:
        return Hop(agent, None, [], [])
    call = archive.calls.spawning(session) if session.parent and archive.listing.get(session.parent).listed else None
    number = None
    if call and call.session == session.parent:
        number = archive.messages.index(archive.messages.get(call.message)) + 1
    links = evidence.link_documents(archive, session)
    if session.owner == visit.viewer:
        return Hop(agent, number, links, evidence.merge_documents(archive, session))
    # A path can hold the id of a private relative, and a record may be a private session's.
    return Hop(agent, number, [link | {"file": None} for link in links], [])
