"""What the agents that are at work are doing now, for `kintail ps`, the Sessions page and MCP."""

import os
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from ..archive import Archive
from ..archive.facts.calls import Call
from ..importer.message_text import Texts
from ..model import clock
from ..model.session import Session
from .documents import Document
from .sanitizer import Sanitizer
from .text import shortened

_FEW_WORDS = 100  # Characters.
_CALLS_COMPARED = 40
_FEWEST_REPEATS = 3


class Activity(NamedTuple):
    doing: str | None
    """Its newest open call, in a few words."""
    silent_since: int | None
    pane: str | None
    repeated_failures: int
    """How often it has made the same failing call since one last succeeded. 0 unless that looks like a loop."""

    @classmethod
    def of(cls, archive: Archive, session: Session, sanitizer: Sanitizer) -> "Activity | None":
        """What the session is doing. None unless it is `running`."""
        if not (session.listed and session.state == "running"):
            return None
        calls, pane = archive.calls.underway(session.id), archive.observations.get(session.id).pane
        doing = _in_few_words(archive, calls[0], sanitizer) if calls else None
        if len(calls) > 1:
            doing = f"{doing} (and {len(calls) - 1} more)"
        return cls(doing, session.active_at, pane and sanitizer.text(pane), _repeated_failures(archive, session))

    @property
    def silent_for(self) -> int:
        now = clock.now()
        return max(now - (self.silent_since or now), 0)


def activity_document(activity: Activity | None) -> Document:
    return {
        "doing": activity and activity.doing,
        "silent_seconds": activity and activity.silent_for // clock.SECOND,
        "pane": activity and activity.pane,
        "repeated_failures": activity and activity.repeated_failures,
    }


def _in_few_words(archive: Archive, call: Call, sanitizer: Sanitizer) -> str:
    """The call's tool and what it acts on. Each text is redacted whole, before it is cut."""
    if call.command:
        detail = sanitizer.text(call.command)
    elif subject := _subject(archive, call):
        detail = sanitizer.text(subject)
    else:
        detail = ", ".join(os.path.basename(sanitizer.text(path)) for path in call.paths)
    words = ": ".join(filter(None, (sanitizer.text(call.tool or call.kind), detail[: 20 * _FEW_WORDS])))
    return shortened(" ".join(words.split()), _FEW_WORDS)


def _subject(archive: Archive, call: Call) -> str | None:
    action = Texts(archive).of(archive.messages.get(call.message)).action
    return action.subject if action else None


def _repeated_failures(archive: Archive, session: Session) -> int:
    ended = (call for call in archive.calls.latest(session.id, _CALLS_COMPARED) if call.result is not None)
    failing, texts = list(takewhile(lambda call: call.failed, ended)), Texts(archive)
    if len(failing) < _FEWEST_REPEATS:
        return 0
    made = Counter((call.tool, call.command or texts.of(archive.messages.get(call.message)).text) for call in failing)
    most = max(made.values())
    return most if most >= _FEWEST_REPEATS else 0
