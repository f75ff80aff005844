"""Count each failure once, although a call's output and an item may both tell of it."""

from ...model.facts import Facts
from ...model.message import Message
from ...model.session import Ref
from ..fields import remember
from ..records import Record
from ..tools import left_running
from . import calls

_RELAYING_TOOLS = (calls.CELL, "wait", "write_stdin")


class Outcomes:
    """Keeps in `memory`:

    - `relaying`: the open calls whose output passes on what other calls did
    - `slow`: the direct commands that returned while they were still running
    - `itemized`: this file gives each command an item, so an exit code that is merely passed on counts for nothing
    - `step_raised`: a step of the current cell has failed in a way that also fails the cell
    """

    def __init__(self, thread: Ref, memory: Record, facts: Facts) -> None:
        self._thread = thread
        self._memory = memory
        self._facts = facts
        self._relaying: Record = memory.setdefault("relaying", {})
        self._slow: Record = memory.setdefault("slow", {})

    def judged(self, message: Message) -> Message:
        """A response item's message, without a failure that is already counted."""
        call = message.call or ""
        if message.tool in _RELAYING_TOOLS:
            remember(self._relaying, call, True)
        elif message.kind == "tool_result" and self._relaying.pop(call, False):
            step_raised = self._memory.pop("step_raised", False)
            if step_raised if message.text.startswith(calls.SCRIPT_FAILED) else self._memory.get("itemized"):
                return message._replace(failed=False)
        elif message.kind == "tool_result" and left_running(message):
            remember(self._slow, call, True)
        return message

    def ended(self, item: Record) -> list[Message]:
        """Read the item or event that ends a call. Returns those of its messages that say something new."""
        call, failed = calls.call_id_of(item), calls.has_failed(item)
        if item.get("type") in calls.COMMAND_ENDS:
            self._memory["itemized"] = True
        if calls.is_step(call):
            if failed and (item.get("type") in calls.PATCH_ENDS or item.get("status") == "declined"):
                self._memory["step_raised"] = True
            return calls.ending_in(item)
        if call and failed:
            self._facts.failed(self._thread, call)
        return calls.ending_in(item) if self._slow.pop(call or "", False) else []
