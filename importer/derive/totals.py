"""Keep sessions' token totals up to date, without adding up a long session again for each new response."""

from collections import defaultdict
from collections.abc import Iterable

from ...archive import Archive
from ...archive.database import Row
from ...discovery.lineage.tree import Lookup
from ...model.session import Session


class Totals:
    def __init__(self, archive: Archive, session: Lookup, responses: Iterable[Row]) -> None:
        """Make it before the responses are written."""
        self.keys: defaultdict[int, set[int]] = defaultdict(set)
        """Of each session's responses in this batch."""
        for number, key, *_ in responses:
            self.keys[number].add(key)
        self._messages = archive.messages
        self._before = {
            number: archive.messages.tokens_in(number, keys)
            for number, keys in self.keys.items()
            if session(number).output_tokens is not None
        }

    def update(self, session: Session, *, afresh: bool) -> None:
        """`afresh`: its older responses may have changed hands."""
        before, taken, given = self._before.get(session.id), session.input_tokens, session.output_tokens
        if afresh or before is None or given is None or any(figure is None for figure, _ in before):
            session.input_tokens, session.output_tokens = self._messages.tokens(session.id)
            return
        after = self._messages.tokens_in(session.id, self.keys[session.id])
        session.output_tokens = given + sum(figure for _, figure in after) - sum(figure for _, figure in before)
        known = [figure for figure, _ in after if figure is not None]
        whole = taken is not None and len(known) == len(after)
        session.input_tokens = (taken or 0) + sum(known) - sum(figure or 0 for figure, _ in before) if whole else None
