"""Mark what a revert took back as undone.

`/undo` names a prompt in the session's row, and `/redo` takes the name out again. The next prompt makes the revert
final: the name goes then too, but the messages are deleted.
"""

from ...model.facts import Facts
from ...model.session import Ref
from ..fields import strings
from ..records import Record
from .entries import Entry
from .messages import prompt_key

_MOST_MARKS = 512


class Reverts:
    """Keeps in `memory`:

    - `staged`: the prompt that the session's row names
    - `marks`: in order, the prompts at which a deleted or a live stretch begins
    - `deleted_until`: the time of the last deleted prompt, until a new one has come
    """

    def __init__(self, session: Ref, memory: Record, facts: Facts) -> None:
        self._session = session
        self._memory = memory
        self._facts = facts

    def stage(self, prompt: str | None) -> None:
        if prompt == (before := self._memory.get("staged")):
            return
        self._memory["staged"] = prompt
        if before:
            # That also revives what was deleted after it, so those marks are set again.
            for name, undone in ((before, False), *self._memory.get("marks", ())):
                self._undo(name, undone)
        if prompt:
            self._undo(prompt, True)

    def read_removal(self, removal: Record) -> None:
        self._memory["deleted_until"] = removal["until"]
        for prompt in strings(removal["prompts"]):
            self._mark(prompt, True)

    def read_prompt(self, entry: Entry) -> None:
        if "deleted_until" in self._memory and (entry.created or 0) > self._memory["deleted_until"]:
            del self._memory["deleted_until"]
            self._mark(entry.info["id"], False)

    def _mark(self, prompt: str, undone: bool) -> None:
        self._memory["marks"] = [*self._memory.get("marks", ()), (prompt, undone)][-_MOST_MARKS:]
        self._undo(prompt, undone)

    def _undo(self, prompt: str, undone: bool) -> None:
        self._facts.undo(self._session, prompt_key(prompt), undone=undone)
