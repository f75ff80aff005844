"""Follow each shell call to its result, to learn which files it wrote and which commits it made."""

from ...discovery.shell.effects import commits_in, effects_of
from ...model.facts import Facts, Said
from ...model.message import Action, Message, ShellOutcome
from ...vendors.fields import remember
from ...vendors.records import Record
from ...vendors.tools import was_refused


class ShellCalls:
    """Keeps in `memory`:

    - `open`: each open call that changes something, with its `paths` and its commit's `subject`
    - `has_steps`: the source reports the commands of a program as nested calls, so the program itself is not followed
    """

    def __init__(self, memory: Record, facts: Facts) -> None:
        self._memory = memory
        self._open: dict[str, Record] = memory.setdefault("open", {})
        self._facts = facts

    def called(self, said: Said, action: Action) -> None:
        if not action.command:
            return
        is_program = action.kind != "run"
        if action.nested:
            self._memory["has_steps"] = True
            for program in [name for name, kept in self._open.items() if kept["is_program"]]:
                del self._open[program]
        elif is_program and self._memory.get("has_steps"):
            return
        edits, subject = effects_of(action.command)
        if edits or subject is not None:
            paths = {
                path: [action.resolve(path, said.folder), survives_failure]
                for edit, survives_failure in edits
                for path in filter(None, (edit.moved_from, edit.path))
            }
            remember(
                self._open, said.message.call or "", {"paths": paths, "subject": subject, "is_program": is_program}
            )

    def returned(self, index: int, result: Message) -> None:
        """`index` is the result's place in `facts.said`."""
        if call := self._open.pop(result.call or "", None):
            self._facts.shell_outcomes[index] = _outcome(call, result)


def _outcome(call: Record, result: Message) -> ShellOutcome:
    paths: Record = {} if result.failed and was_refused(result) else call["paths"]
    written = {given: path for given, (path, survives) in paths.items() if survives or not result.failed}
    subject = call["subject"]
    return ShellOutcome(written, [] if subject is None else commits_in(result.text, subject, result.failed))
