"""Follow each shell call to its result, to learn which files it wrote and which commits it made."""

from ...discovery.shell_effects import commits_in, effects_of
from ...model.facts import Facts
from ...model.message import Action, Message, ShellOutcome
from ...vendors.fields import remember
from ...vendors.records import Record
from ...vendors.tools import action_of, was_refused


class ShellCalls:
    """Keeps in `memory` each open call that changes something, with its `paths` and its commit's `subject`."""

    def __init__(self, memory: Record, facts: Facts) -> None:
        self._open: dict[str, Record] = memory
        self._facts = facts

    def hear(self, first: int) -> None:
        """Look at the messages in `facts.said` from this index on."""
        for index, (session, _, _, message, _, inherited) in enumerate(self._facts.said[first:], first):
            if message.kind == "tool_call" and not inherited and (action := action_of(message)).kind == "run":
                traits = self._facts.traits(session)
                self._called(message.call or "", action, traits.current_folder or traits.cwd or "")
            elif message.kind == "tool_result" and (call := self._open.pop(message.call or "", None)):
                self._facts.shell_outcomes[index] = _outcome(call, message)

    def _called(self, call: str, action: Action, folder: str) -> None:
        edits, subject = effects_of(action.command or "")
        paths = {
            path: [action.resolve(path, folder), survives_failure]
            for edit, survives_failure in edits
            for path in filter(None, (edit.moved_from, edit.path))
        }
        if paths or subject is not None:
            remember(self._open, call, {"paths": paths, "subject": subject})


def _outcome(call: Record, result: Message) -> ShellOutcome:
    paths: Record = {} if result.failed and was_refused(result) else call["paths"]
    written = {given: path for given, (path, survives) in paths.items() if survives or not result.failed}
    subject = call["subject"]
    return ShellOutcome(written, [] if subject is None else commits_in(result.text, subject, result.failed))
