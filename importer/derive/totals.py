"""Keep sessions' token totals up to date, without adding up a long session again for each new response."""

from collections import defaultdict
from collections.abc import Iterable

from ...archive import Archive
from ...archive.database import Row
from ...discovery.lineage.tree import Lookup
from ...model.session import Session


class Totals:
    def __init__(self, archive: Archive, session: Lookup, responses: Iterable[Row]) -> None:
        """Note what these responses add to their sessions so far. Call it before they are written."""
        self.keys: defaultdict[int, set[int]] = defaultdict(set)
        """The keys of each session's responses in this batch."""
        for number, key, *_ in responses:
            self.keys[number].add(key)
        self._responses = archive.responses
        self._before = {
            number: archive.responses.tokens_in(number, keys)
            for number, keys in self.keys.items()
            if session(number).output_tokens is not None
        }

    def update(self, session: Session, *, afresh: bool) -> None:
        """Set the session's totals. With `afresh` all is added up again, as older responses may have changed owner."""
        before = self._before.get(session.id)
        if not afresh and before is not None:
            after = self._responses.tokens_in(session.id, self.keys[session.id])
            taken = _moved(session.input_tokens, [tokens[0] for tokens in before], [tokens[0] for tokens in after])
            given = _moved(session.output_tokens, [tokens[1] for tokens in before], [tokens[1] for tokens in after])
            if not any(None in tokens for tokens in before):
                session.input_tokens, session.output_tokens = taken, given
                return
        session.input_tokens, session.output_tokens = self._responses.tokens(session.id)


def _moved(total: int | None, before: list[int | None], after: list[int | None]) -> int | None:
    """The total once some of its terms have changed. None if it or a new term is unknown."""
    if total is None or None in after:
        return None
    return total + sum(filter(None, after)) - sum(filter(None, before))
