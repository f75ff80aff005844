"""The Family page."""

from collections import Counter

from starlette.responses import Response

from ...model.session import Session
from ...views.conversation.parts import Conversation
from ...views.timeline import DEEPEST_GUIDE, Timeline
from ...views.usage import family_costs
from .visit import UNREDACTED, Visit


def show(visit: Visit) -> Response:
    archive, root = visit.archive, visit.session().root
    visit.watch(root)
    costs = family_costs(archive, visit.prices, [root])
    agents = list(Conversation(archive, archive.listing.get(root), UNREDACTED, costs, tree=True).family())
    listed = [agent for agent in agents if agent.session.listed]
    marks = [(mark, agent) for agent in listed for mark in dict.fromkeys([agent.state, *concerns(agent.session)])]
    return visit.render(
        "family.html",
        timeline=Timeline(archive, agents),
        root=agents[0],
        head=min(listed, key=lambda agent: agent.level),
        levels=1 + max(agent.level for agent in agents),
        tally=Counter(mark for mark, _ in marks),
        first=dict(reversed(marks)),
        concerns=concerns,
        deepest_guide=DEEPEST_GUIDE,
    )


def concerns(session: Session) -> list[str]:
    """What should catch the eye."""
    notable = ("waiting", "failed", "no_answer", "interrupted", "unfinished", "inferred", "unattributed")
    return [mark for mark in (session.shown_state, session.provenance) if session.listed and mark in notable]
