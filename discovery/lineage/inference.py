"""Infer a parent that no record names. A wrong parent is worse than none, so any doubt withdraws the link."""

from collections import defaultdict
from collections.abc import Iterable

from ...archive import Archive
from ...archive.lineage.launches import Launched
from ...model import clock
from ...model.facts import Launch
from ...model.session import Link, Session
from .printed_ids import OF_A_FINISHED_SCRIPT, OF_A_SCRIPT, OF_ITS_PROGRAM
from .tree import Lookup, seniority

_OUTLASTED = ", but it was still at work when the script ended, which may only have printed its log"


class Inference:
    """Matches the launches in sessions' shell calls with the sessions that they started."""

    def __init__(self, archive: Archive, session: Lookup) -> None:
        self._archive = archive
        self._session = session

    def rivals(self, children: Iterable[int]) -> set[int]:
        """The sessions that compete with these for a launch."""
        launches = self._archive.launches
        contested = {fit.launch for child in children for fit in launches.fitting(child) if fit.launch.max_children}
        return {rival for launch in contested for rival in launches.started_by(launch)}

    def decide(self, child: Session) -> Launch | None:
        """Bring the child's inferred links up to date. Returns the launch that started it, if that is certain."""
        self._archive.evidence.withdraw_inferred(child.id)
        candidates = self._candidates(child)
        plausible = [fit for fit in candidates if not self._outlasted(child, fit.launch)]
        fitting = self._most_exact(plausible or candidates)
        doubt = self._doubt(fitting) if plausible or not candidates else _OUTLASTED
        sole = fitting[0].launch if len({fit.launch.call for fit in fitting}) == 1 else None
        self._archive.evidence.add_links(
            Link(
                child.id,
                parent,
                "inferred",
                source,
                line,
                launch.call if sole or doubt else None,
                launch.at,
                clock.now(),
                withdrawn=bool(doubt),
                basis=launch.basis + doubt,
            )
            for parent, source, line, launch in fitting
        )
        return None if doubt else sole

    def _candidates(self, child: Session) -> list[Launched]:
        if child.forked_from:  # Its opening is a copy.
            return []
        fitting = [
            f for f in self._archive.launches.fitting(child.id) if self._shown(f.parent) != self._shown(child.id)
        ]
        # A call is better evidence than a mere name, and a fork's copy of a call is none.
        fitting = [fit for fit in fitting if fit.launch.call] or fitting
        originals: dict[object, Launched] = {}
        for fit in sorted(fitting, key=lambda fit: (seniority(self._session(fit.parent)), fit.launch.token)):
            originals.setdefault((fit.launch[:4] if fit.launch.call else fit), fit)
        fitting = list(originals.values())
        return [fit for fit in fitting if not any(self._is_echo(fit, other) for other in fitting)]

    def _outlasted(self, child: Session, launch: Launch) -> bool:
        """Whether the child was in mid-turn when a script that would have waited for it returned."""
        if launch.basis != OF_A_FINISHED_SCRIPT or launch.until is None:
            return False
        speaker = self._archive.messages.next_speaker(child.id, launch.until)
        return speaker != "user" if speaker else child.state in ("running", "unfinished")

    def _most_exact(self, fitting: list[Launched]) -> list[Launched]:
        """The launches with the best evidence. An id beats a prompt, but one from a script only within its session."""
        by_id = [fit for fit in fitting if fit.launch.basis == OF_ITS_PROGRAM]
        if not by_id and len({self._shown(fit.parent) for fit in fitting}) == 1:
            by_id = [fit for fit in fitting if _is_by_id(fit)]
        if len({self._shown(fit.parent) for fit in by_id}) != 1:
            return by_id or fitting
        # Several logs that were printed at once do not tell which call wrote which.
        by_prompt = {fit.launch.call for fit in fitting if not _is_by_id(fit)}
        return [fit for fit in by_id if fit.launch.call in by_prompt] or by_id

    def _is_echo(self, fit: Launched, other: Launched) -> bool:
        """Whether a call may have got the id from an agent in between, which began during it and fits as well."""
        between = self._session(other.parent).began or 0
        return _is_by_id(fit) and other.parent != fit.parent and between > (fit.launch.at or 0)

    def _doubt(self, fitting: list[Launched]) -> str:
        if len({self._shown(fit.parent) for fit in fitting}) > 1:
            return ", but another session fits as well"
        by_token: defaultdict[str, dict[str | None, Launch]] = defaultdict(dict)
        for fit in fitting:
            by_token[fit.launch.token][fit.launch.call] = fit.launch
        for calls in by_token.values():
            if all(launch.max_children for launch in calls.values()):
                started = {child for launch in calls.values() for child in self._archive.launches.started_by(launch)}
                agents = {self._shown(child) for child in started if not self._session(child).forked_from}
                if len(agents) > sum(launch.max_children or 0 for launch in calls.values()):
                    return ", but more sessions fit than it started"
        return ""

    def _shown(self, session: int) -> int:
        return self._session(session).merged_into or session


def _is_by_id(fit: Launched) -> bool:
    return fit.launch.basis in (OF_ITS_PROGRAM, OF_A_SCRIPT, OF_A_FINISHED_SCRIPT)
