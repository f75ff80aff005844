"""What any renderer says of one agent."""

from hashlib import sha256
from typing import NamedTuple

from ..archive import Archive
from ..archive.viewing.listing import is_withheld
from ..model.session import Session
from . import figures
from .documents import Document
from .pricing.spend import Spend
from .sanitizer import Sanitizer
from .usage import Costs, adds_to_cost


def anchor(session: Session) -> str:
    """The id of the session's element in a page. A row's number would count other users' sessions."""
    return "s" + sha256(f"{session.owner}/{session.label}".encode()).hexdigest()[:12]


class Agent(NamedTuple):
    """A session as it may be shown. Use `about` for its words: those in `session` are not redacted."""

    session: Session
    about: Document
    level: int
    """Its depth below the session that was asked for."""
    own: Spend
    subtree: Spend
    in_same_folder: bool = False
    """Whether it works in the folder of the session that it is shown under."""

    @classmethod
    def of(cls, archive: Archive, session: Session, sanitizer: Sanitizer, costs: Costs, top: Session) -> "Agent":
        level, own, subtree = session.depth - top.depth, costs.own[session.id], costs.subtree[session.id]
        about = sanitizer.session(archive, session)
        if session.forked_from and not archive.listing.may_name(session.forked_from, session.owner):
            about["forked_from"] = None
        return cls(session, about, level, own, subtree, level > 0 and session.cwd == top.cwd)

    @property
    def withheld(self) -> bool:
        return is_withheld(self.session)

    @property
    def role(self) -> str:
        return self.about["agent"] or ("subagent" if self.session.parent else self.session.vendor)

    @property
    def title(self) -> str:
        if self.withheld:
            return self.session.label
        return self.about["title"] or ("Untitled" if self.session.listed else "No transcript")

    @property
    def state(self) -> str:
        return self.session.shown_state if self.session.listed else "private" if self.withheld else "missing"

    @property
    def reason(self) -> str | None:
        """Why it failed, was interrupted or gave no answer, if that says more than its state."""
        reason = self.about["reason"]
        return reason if reason and reason.lower() != self.state else None

    @property
    def flags(self) -> list[str]:
        session = self.session
        raised = {
            session.provenance: session.listed and session.provenance in ("inferred", "unattributed"),
            "loop cut": session.looped,
            "fork": session.forked_from is not None,
            "closed": session.closed,
        }
        return [flag for flag, up in raised.items() if up]

    @property
    def duration(self) -> str:
        start, end = self.session.started_at, self.session.updated_at
        return figures.duration(end - start) if start and end else ""

    @property
    def facts(self) -> dict[str, str]:
        own, about = self.own, self.about
        tokens = f"{figures.scaled(own.input_tokens)} in, {figures.scaled(own.output_tokens)} out"
        facts = {
            "Started": None if self.level else figures.local_time(self.session.started_at, "%Y-%m-%d %H:%M %Z"),
            "Duration": self.duration,
            "Model": about["model"],
            "Tokens": tokens if own.tokens else None,
            "Cost": own.price,
            "With subagents": self.subtree.price if adds_to_cost(own, self.subtree) else None,
            "Folder": None if self.in_same_folder else about["cwd"],
            "Branch": None if self.level else about["branch"],
            "Failed calls": f"{about['failed_calls']:,}" if about["failed_calls"] else None,
            "Id": about["id"],
            "Parent": None if self.level else about["parent"],
            "Forked from": about["forked_from"],
        }
        return {name: value for name, value in facts.items() if value}
