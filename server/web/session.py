"""The Session page, the way to a place in it, and the whole text of one message."""

import re
from bisect import bisect_left
from functools import partial
from typing import NamedTuple, cast, get_args

from starlette.responses import PlainTextResponse, RedirectResponse, Response

from ...archive.viewing.search import searchable
from ...importer.message_text import Texts
from ...model.query import split_words
from ...model.session import Session
from ...views import evidence, hits
from ...views.agent import Agent
from ...views.conversation.blocks import Block
from ...views.conversation.entry import Entry
from ...views.conversation.outline import Only, Outline
from ...views.conversation.parts import Conversation, Part
from ...views.documents import Document
from ...views.text import abridged, inert
from ...views.usage import Costs, family_costs
from .addresses import about, at_message
from .visit import UNREDACTED, PageError, Visit, wrong_address
from .window import Window

# Characters of one block.
_LONGEST = {"typed": 20_000, "prose": 20_000, "command": 20_000, "diff": 100_000}
_LONGEST_OTHER = 6_000
_LONGEST_FOUND = 1_000
_LONGEST_ASKED_FOR = 500_000

_MOST_HOPS = 12


class Row(NamedTuple):
    """A part, with what the page shows of it if it is an entry."""

    part: Part
    blocks: list[Block] | None = None
    abridged: frozenset[int] = frozenset()
    """The numbers of its messages that are not shown whole."""
    wanted: re.Pattern[str] | None = None
    is_target: bool = False


class Hop(NamedTuple):
    agent: Agent
    call: int | None
    """The number of the parent's message that spawned it."""
    links: list[Document]
    merges: list[Document]


def show(visit: Visit) -> Response:
    archive, session = visit.archive, visit.session()
    visit.watch(session.root)
    only, find, at = _only(visit), visit.text("find").strip(), visit.number("at")
    outline, words = Outline(archive, session.id), split_words(find)
    rows = outline.rows(only, words) if words or not find else []
    numbers = [outline.numbers[row] for row in rows]
    target = outline.numbers[outline.row_of(outline.messages[at - 1])] if at and at <= len(outline.messages) else None
    window = _window(visit, numbers, target or at, running=session.state == "running" and not (only or find))

    costs = family_costs(archive, visit.prices, [session.root])
    conversation = Conversation(archive, session, UNREDACTED, costs, tree=False)
    parts = conversation.excerpt(outline, rows[window.start : window.stop], last=window.is_last and not (only or find))
    found, hit = (hits.pattern(each) if each else None for each in (words, split_words(visit.text("q"))))
    chain = evidence.ancestry(archive, session)
    return visit.render(
        "session.html",
        conversation=conversation,
        facts=conversation.agent.facts | {"Parent": None, "User": session.owner, "Machine": session.machine},
        has_family=bool(session.parent) or conversation.has_children,
        hops=[_hop(visit, member, costs) for member in chain[:_MOST_HOPS]],
        further=max(len(chain) - _MOST_HOPS, 0),
        meanings=evidence.MEANINGS,
        rows=[_row(part, target, hit, found) for part in parts],
        window=window,
        numbers=numbers,
        total=len(outline.messages),
        sorts=get_args(Only),
        only=only,
        find=find,
        hit={"at": at, "q": visit.text("q")},
        here=partial(about, "/session", session, only=only, find=find),
    )


def jump(visit: Visit) -> Response:
    """Leads to the message with the number `at`, or to the first at or after `time`, or else to the last."""
    archive, session = visit.archive, visit.session()
    messages, number = archive.messages.ids(session.id), visit.number("at")
    if (time := visit.number("time", digits=15)) and (message := archive.messages.first_since(session.id, time)):
        number = archive.messages.index(archive.messages.get(message)) + 1
    return RedirectResponse(at_message(session, min(number or len(messages), len(messages))), 303)


def whole_message(visit: Visit) -> Response:
    archive, session, number = visit.archive, visit.session(), visit.number("at") or 1
    for stored in map(archive.messages.get, archive.messages.ids(session.id)[number - 1 : number]):
        return PlainTextResponse(inert(UNREDACTED.text(Texts(archive).of(stored).text)))
    raise PageError(404, "No such message", "The session is not that long.")


def _only(visit: Visit) -> Only | None:
    if (only := visit.text("only")) and only not in get_args(Only):
        raise wrong_address(f"Its “only” must be one of {', '.join(get_args(Only))}.")
    return cast(Only, only) or None


def _window(visit: Visit, numbers: list[int], target: int | None, *, running: bool) -> Window:
    """The rows that the address asks for. It names them by their messages' numbers, which hold as rows are added."""
    if first := visit.number("from"):
        start = bisect_left(numbers, first)
        if visit.text("live"):
            return Window.growing(start, len(numbers), follows=bool(visit.text("follow")))
        return Window.starting_at(start, len(numbers))
    if target:
        return Window.around(bisect_left(numbers, target), len(numbers))
    return Window.latest(len(numbers)) if running else Window.starting_at(0, len(numbers))


def _row(part: Part, target: int | None, hit: re.Pattern[str] | None, found: re.Pattern[str] | None) -> Row:
    if not isinstance(part, Entry):
        return Row(part)
    is_target = part.number == target
    wanted, blocks = (hit if is_target else None) or found, part.blocks
    if wanted and not any(wanted.search(block.label) or wanted.search(block.text) for block in blocks):
        # The index holds all of a call's arguments, and a diff does not show them all.
        arguments = searchable(part.message.kind, part.message.text)
        blocks = [Block("argument", arguments, "arguments"), *blocks] if wanted.search(arguments) else blocks
    longest = _LONGEST_ASKED_FOR if is_target else _LONGEST_FOUND if found else None
    shown, cut = list[Block](), set[int]()
    for block in blocks:
        text = abridged(block.text, longest or _LONGEST.get(block.form, _LONGEST_OTHER), keep=wanted)
        shown.append(block._replace(text=text))
        if text != block.text:
            cut.add((block.form == "output" and part.result_number) or part.number)
    return Row(part, shown, frozenset(cut), wanted, is_target)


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
