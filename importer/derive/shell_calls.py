"""Follow each shell call to its result, to learn which files it wrote and which commits it made."""

from ...discovery.shell.effects import commits_in, effects_of
from ...model.facts import Facts, Said
from ...model.message import Action, Message, ShellOutcome
from ...vendors.fields import remember
from ...vendors.records import Record
from ...vendors.tools import action_of, was_refused


class ShellCalls:
    """Keeps in `memory`:

    - `open`: each open call that changes something, with its `paths` and its commit's `subject`
    - `has_steps`: the source reports the commands of a program as nested calls, so the program itself is not followed
    """

    def __init__(self, memory: Record, facts: Facts) -> None:
        self._memory = memory
        self._open: dict[str, Record] = memory.setdefault("open", {})
        self._facts = facts

    def hear(self, messages: list[Said], first: int) -> None:
        """`first` is the first message's index in `facts.said`."""
        for index, (session, _, _, message, _, inherited) in enumerate(messages, first):
            if message.kind == "tool_call" and not inherited and (action := action_of(message)).command:
                traits = self._facts.traits(session)
                self._called(message.call or "", action, traits.current_folder or traits.cwd or "")
            elif message.kind == "tool_result" and (call := self._open.pop(message.call or "", None)):
                self._facts.shell_outcomes[index] = _outcome(call, message)

    def _called(self, call: str, action: Action, folder: str) -> None:
        is_program = action.kind != "run"
        if action.nested:
            self._memory["has_steps"] = True
            for program in [name for name, kept in self._open.items() if kept["is_program"]]:
                del self._open[program]
        elif is_program and self._memory.get("has_steps"):
            return
        edits, subject = effects_of(action.command or "")
        paths = {
            path: [action.resolve(path, folder), survives_failure]
            for edit, survives_failure in edits
            for path in filter(None, (edit.moved_from, edit.path))
        }
        if paths or subject is not None:
            remember(self._open, call, {"paths": paths, "subject": subject, "is_program": is_program})


def _outcome(call: Record, result: Message) -> ShellOutcome:
    paths: Record = {} if result.failed and was_refused(result) else call["paths"]
    written = {given: path for given, (path, survives) in paths.items() if survives or not result.failed}
    subject = call["subject"]
    return ShellOutcome(written, [] if subject is None else commits_in(result.text, subject, result.failed))
