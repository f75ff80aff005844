"""Read back the edits that calls really made, and what a file held before a call wrote it whole."""

import re
from collections.abc import Iterator

import orjson

from ...archive import Archive
from ...archive.facts.calls import Call
from ...discovery.shell.effects import effects_of
from ...importer.message_text import Texts
from ...model.message import Edit, Message
from .diff import lines_of

_LINE_NUMBER = re.compile(r" *\d{1,7}(?:\t|→|\| ?|: ?|\. ?)")
_MOST_LOOKS = 20  # Of a session's earlier looks at one file.


class EditReader:
    """Reads calls' edits, and their looks at files, back from the archived messages."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._texts = Texts(archive)

    def edits(self, call: Call) -> list[Edit]:
        """The edits of a call that `Changes` gives. Their paths are absolute wherever the session's folder is known."""
        action = self._message(call.message).action
        if action is None or not (call.written or call.kind == "edit"):
            return []
        if call.written:
            paths: dict[str, str] = orjson.loads(call.written)
            edits = [made.edit for made in effects_of(action.command or "").edits]
        else:
            paths, edits = dict(zip(action.paths, call.paths, strict=False)), action.edits
        return [
            edit._replace(path=paths[edit.path], moved_from=paths.get(edit.moved_from or ""))
            for edit in edits
            if edit.path in paths
        ]

    def is_undone(self, call: Call) -> bool:
        """Whether a rewind took the call back. Records do not say whether it also restored the file."""
        return self._archive.messages.get(call.message).undone

    def seen_before(self, call: Call, path: str) -> Iterator[tuple[Call, list[str]]]:
        """The session's earlier looks at the file, newest first, each with the lines that it was shown."""
        for look in self._archive.calls.looking_at(path, call)[:_MOST_LOOKS]:
            assert look.result is not None
            lines = lines_of(self._message(look.result).text)
            numbered = [line[number.end() :] for line in lines if (number := _LINE_NUMBER.match(line))]
            is_numbered = numbered and len(numbered) * 2 >= len(lines) - 4  # Half, not counting a header or a footer.
            yield look, numbered if is_numbered else lines

    def _message(self, message: int) -> Message:
        return self._texts.of(self._archive.messages.get(message))
