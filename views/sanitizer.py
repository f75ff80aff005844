"""Prepare archived text for a reader: take out terminal colours and, if it may be passed on, secrets."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import orjson

from ..archive import Archive
from ..archive.viewing.search import searchable, without_colours
from ..importer import first_prompt
from ..model.message import Action, Edit, Message
from ..model.session import Session
from .documents import Document, member_document

if TYPE_CHECKING:  # Its rules take a tenth of a second to load, which `show` has no need to spend.
    from ..redaction.redactor import Redactor

_UNSCANNED = "[left out: it could not be scanned for secrets]"

# As on the wire, ids stay whole: a pattern that matched one would leave no way to ask for the session.
_IDS = frozenset(("id", "aliases", "alias", "parent", "root", "forked_from", "spawn_call", "call"))


class Sanitizer:
    """Cleans whole texts. Shorten them afterwards, since half of a secret is no longer recognised.

    With no redactor it only takes out terminal colours.
    """

    def __init__(self, redactor: "Redactor | None") -> None:
        self._redactor = redactor

    @property
    def redacts(self) -> bool:
        return self._redactor is not None

    def text(self, text: str) -> str:
        text = without_colours(text)
        try:
            return self._redactor.text(text) if self._redactor else text
        except Exception:  # Whatever went wrong, a text that was not scanned does not leave.
            return _UNSCANNED

    def message(self, message: Message) -> Message:
        text = self._arguments(message.text) if message.kind == "tool_call" else self.text(message.text)
        action = message.action and _cleaned(message.action, self._cleaner(message.text, text))
        return message._replace(text=text, tool=message.tool and self.text(message.tool), action=action)

    def searchable(self, message: Message) -> str:
        """The text that snippets are cut from. It is redacted again, as undoing escapes can join a secret."""
        return self.text(searchable(message.kind, self.message(message).text))

    def document(self, document: Document) -> Document:
        return {key: value if key in _IDS else self._value(key, value) for key, value in document.items()}

    def session(self, archive: Archive, session: Session) -> Document:
        title = session.title or self._opening(archive, session)
        return self.document(member_document(archive, session) | {"title": title})

    def _value(self, key: str, value: Any) -> Any:
        if key == "details":  # Its keys come from the records too.
            with suppress(orjson.JSONDecodeError):
                return orjson.loads(self._arguments(orjson.dumps(value).decode()))
            return {}
        if isinstance(value, list):
            return [self._value(key, item) for item in cast(list[Any], value)]
        if isinstance(value, dict):
            return self.document(cast(Document, value))
        return self.text(value) if isinstance(value, str) else value

    def _arguments(self, text: str) -> str:
        """A call's arguments, redacted as JSON if they are JSON, so that they stay valid."""
        try:
            orjson.loads(text)
        except orjson.JSONDecodeError:
            return self.text(text)
        try:
            return self._redactor.json(text.encode()).decode() if self._redactor else text
        except Exception:
            return _UNSCANNED

    def _cleaner(self, arguments: str, cleaned: str) -> Callable[[str], str]:
        """What cleans the texts of a call's action.

        Some secrets are known only by what stands beside them in the arguments, so what those lost is hidden too.
        """
        if not self._redactor or cleaned == arguments:
            return self.text
        from ..redaction.redactor import MASK

        mask, before, after = MASK.decode(), searchable("tool_call", arguments), searchable("tool_call", cleaned)
        kept_lines = {line.lstrip("+- \t") for line in after.split("\n")}

        def is_lost(piece: str) -> bool:
            return piece.lstrip("+- \t") not in kept_lines and piece not in after and piece in before

        def clean_line(line: str) -> str:
            return mask.join(mask if is_lost(piece) else piece for piece in line.split(mask))

        return lambda text: "\n".join(map(clean_line, self.text(text).split("\n")))

    def _opening(self, archive: Archive, session: Session) -> str | None:
        if not (self._redactor and session.prompt):
            return session.prompt
        return first_prompt.remade(archive, session.id, session.prompt, self.text)


def _cleaned(action: Action, clean: Callable[[str], str]) -> Action:
    """The action with each of its texts cleaned whole, before any diff can part a secret from what gives it away."""

    def optional(text: str | None) -> str | None:
        return text and clean(text)

    return action._replace(
        paths=tuple(map(clean, action.paths)),
        command=optional(action.command),
        folder=optional(action.folder),
        subject=optional(action.subject),
        edits=tuple(Edit(clean(edit.path), *map(optional, edit[1:])) for edit in action.edits),
    )
