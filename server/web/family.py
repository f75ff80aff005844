"""The Family page."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from starlette.responses import Response

from ...archive import Archive
from ...model.session import Session
from ...views.agent import Agent, anchor
from ...views.changes.files import ChangedFile, MadeCommit, changed_among
from ...views.conversation.blocks import relative
from ...views.conversation.parts import Conversation
from ...views.timeline import DEEPEST_GUIDE, Timeline
from ...views.usage import family_costs
from .visit import UNREDACTED, Visit


class Work(NamedTuple):
    """What one agent changed."""

    agent: Agent
    files: list[ChangedFile]
    commits: list[MadeCommit]
    numbers: dict[int, int]
    """The number of each of its messages, by id."""


def show(visit: Visit) -> Response:
    archive, session = visit.archive, visit.session()
    visit.watch(session.root)
    costs = family_costs(archive, visit.prices, [session.root])
    conversation = Conversation(archive, archive.listing.get(session.root), UNREDACTED, costs, tree=True)
    agents, folds = list(conversation.family()), set(visit.request.query_params.getlist("fold"))
    listed = [agent for agent in agents if agent.session.listed]
    marks = [(mark, agent) for agent in listed for mark in dict.fromkeys([agent.state, *concerns(agent.session)])]
    return visit.render(
        "family.html",
        session=session,
        conversation=conversation,
        timeline=Timeline(archive, agents, {agent.session.id for agent in agents if anchor(agent.session) in folds}),
        folds=sorted(folds),
        size=len(agents),
        root=agents[0],
        head=min(listed, key=lambda agent: agent.level),
        levels=1 + max(agent.level for agent in agents),
        tally=Counter(mark for mark, _ in marks),
        first=dict(reversed(marks)),
        work=list(_work(archive, listed)),
        relative=relative,
        concerns=concerns,
        deepest_guide=DEEPEST_GUIDE,
    )


def concerns(session: Session) -> list[str]:
    """The session's state and provenance, where they should catch the eye."""
    notable = ("waiting", "failed", "no_answer", "interrupted", "unfinished", "inferred", "unattributed")
    return [mark for mark in (session.shown_state, session.provenance) if session.listed and mark in notable]


def _work(archive: Archive, agents: list[Agent]) -> Iterator[Work]:
    changed = changed_among(archive, [agent.session for agent in agents])
    files: defaultdict[int, list[ChangedFile]] = defaultdict(list)
    commits: defaultdict[int, list[MadeCommit]] = defaultdict(list)
    for file in changed.files:
        files[file.session.id].append(file)
    for commit in changed.commits:
        commits[commit.session.id].append(commit)
    for agent in agents:
        if (session := agent.session.id) in files or session in commits:
            numbers = {message: number for number, message in enumerate(archive.messages.ids(session), 1)}
            yield Work(agent, files[session], commits[session], numbers)
