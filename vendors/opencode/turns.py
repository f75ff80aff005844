"""A session's state. Old rows are updated after newer ones, so it follows their places and not the order of lines."""

from ...model.session import State
from ..fields import milliseconds, table, text
from ..parser import reason_in
from ..records import Record
from .entries import Entry
from .messages import error_in

Standing = tuple[State, str | None]
"""A state, and the reason for it."""

_OUTCOMES: dict[str, State] = {"failed": "failed", "interrupted": "interrupted"}
# 1.x ends the turn on these. If it is set to go on, its next reply says so.
_REFUSALS = ("The user rejected permission to use this specific tool call.", "The user dismissed this question")
_ABORTED = "Tool execution aborted"
_RUNNING: Standing = "running", None


class Turns:
    """Keeps in `memory` the latest `prompt`, `reply` and `idle`, and since when the session's row says it is `busy`."""

    def __init__(self, memory: Record) -> None:
        self._memory = memory

    @property
    def standing(self) -> Standing:
        """A session's row is there before its prompt, and is then running."""
        busy, idle = self._memory.get("busy"), self._memory.get("idle")
        return _RUNNING if busy and not (idle and idle["at"] >= busy) else self._by_messages() or _RUNNING

    def read_session(self, row: Record) -> None:
        self._memory["busy"] = milliseconds(row.get("time_suspended"))

    def read_message(self, row: Record, entry: Entry, typed: bool) -> None:
        mark = {"at": entry.created or 0, "seq": row.get("seq") if type(row.get("seq")) is int else None}
        mark["id"] = entry.info["id"]
        if typed:
            self._advance("prompt", mark)
        elif entry.kind == "idle":
            self._advance("idle", mark | {"state": _OUTCOMES.get(text(table(row["data"]).get("outcome")))})
        elif entry.kind == "assistant" and (entry.info.get("summary") is not True or entry.info.get("error")):
            last = self._memory.get("reply")
            before = last["before"] if last and last["id"] == mark["id"] else self._by_messages()
            standing = (before or ("no_answer", None)) if _is_users_command(entry) else _ending(entry)
            self._advance("reply", mark | {"standing": standing, "before": before, "ended": entry.completed or 0})

    def _advance(self, slot: str, mark: Record) -> None:
        if not _precedes(mark, self._memory.get(slot)):
            self._memory[slot] = mark

    def _by_messages(self) -> Standing | None:
        prompt, reply, idle = (self._memory.get(slot) for slot in ("prompt", "reply", "idle"))
        state, reason = reply["standing"] if reply else (None, None)
        # A prompt that was queued behind a reply is dropped if that is cut short.
        dropped = prompt and reply and state in _OUTCOMES and prompt["at"] < reply["ended"]
        if prompt and not _precedes(prompt, reply) and not dropped:
            state, reason = _RUNNING
        if idle and not _precedes(idle, prompt) and not _precedes(idle, reply):
            state = idle["state"] or ("no_answer" if state == "running" else state)  # "succeeded" promises no answer.
        return (state, reason) if state else None


def _precedes(mark: Record, other: Record | None) -> bool:
    if other is None:
        return False
    if mark["seq"] is not None and other["seq"] is not None:
        return mark["seq"] < other["seq"]
    return (mark["at"], mark["id"]) < (other["at"], other["id"])


def _ending(reply: Entry) -> Standing:
    finish, error = text(reply.info.get("finish")), table(reply.info.get("error"))
    if error:  # Ctrl-C can end the process before it has noted a time of completion.
        return "interrupted" if error.get("name") == "MessageAbortedError" else "failed", reason_in(error_in(reply))
    errors = [reason for part in reply.parts if (reason := reason_in(table(part.get("state")).get("error")))]
    if _ABORTED in errors:
        return "interrupted", _ABORTED
    if not reply.completed:
        return _RUNNING
    if finish in ("tool-calls", ""):
        refusal = next((reason for reason in errors if reason.startswith(_REFUSALS)), None)
        # If the run ends here, as it does when a child is out of steps, the last error says why.
        return ("no_answer", refusal) if refusal else ("running", errors[-1] if errors else None)
    spoke = any(part.get("type") == "text" and text(part.get("text")).strip() for part in reply.parts)
    return ("completed" if spoke else "no_answer", None) if finish == "stop" else ("no_answer", finish)


def _is_users_command(reply: Entry) -> bool:
    """1.x stores a command typed after `!` as a reply that no model made."""
    is_lone_command = [part.get("tool") for part in reply.parts] == ["bash"]
    return is_lone_command and bool(reply.completed) and not (reply.info.get("finish") or reply.info.get("error"))
