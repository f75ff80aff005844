"""The prompt files and wrapper scripts that a session has written, kept for the commands that it runs later."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...model.message import Action, Edit
from .programs import may_run_an_agent

if TYPE_CHECKING:
    from ..shell.scripts import Script

_PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".task", ".in", ".tmp", ".xml")
_SUFFIXES = ("", ".sh", ".bash", ".zsh", *_PROMPT_SUFFIXES)
# The texts are stored with the parser's state at every step, so only the latest are kept.
_MOST_FILES, _MOST_CHARACTERS = 32, 64 << 10


class WrittenFiles:
    def __init__(self, texts: dict[str, str]) -> None:
        """`texts` holds each file by its absolute path, oldest first, and is changed in place."""
        self._texts = texts

    def edit(self, edits: Iterable[Edit], action: Action, folder: str) -> dict[str, str | None]:
        """Make the call's edits. Returns what `restore` needs to take them back."""
        before: dict[str, str | None] = {}
        for edit in edits:
            if os.path.splitext(edit.path)[1] in _SUFFIXES:
                path, source = (action.resolve(given, folder) for given in (edit.path, edit.moved_from or edit.path))
                before.setdefault(path, self._texts.get(path))
                self._set(path, _edited(self._texts.get(source), edit))
        return before

    def restore(self, before: dict[str, str | None]) -> None:
        for path, text in before.items():
            self._set(path, text)

    def may_launch(self, command: str) -> bool:
        """Whether the command may run an agent's program, itself or in a script that the session wrote."""
        return may_run_an_agent(command) or any(map(may_run_an_agent, self._scripts_in(command)))

    def read(self, command: str, folder: str) -> "Script":
        """The command's script. It is parsed with the files only if they can matter, so that one parse serves all."""
        from ..shell.scripts import read_script

        if self._texts and (may_run_an_agent(command) or self._scripts_in(command)) and self._is_any_named(command):
            return read_script(command, folder, tuple(self._texts.items()))
        return read_script(command)

    def _is_any_named(self, command: str) -> bool:
        return "*" in command or any(os.path.basename(path) in command for path in self._texts)

    def _scripts_in(self, command: str) -> list[str]:
        return [
            text
            for path, text in self._texts.items()
            if not path.endswith(_PROMPT_SUFFIXES) and path.rpartition("/")[2] in command
        ]

    def _set(self, path: str, text: str | None) -> None:
        texts = self._texts
        texts.pop(path, None)
        if text and len(text) <= _MOST_CHARACTERS:
            texts[path] = text
        while len(texts) > _MOST_FILES or sum(map(len, texts.values())) > _MOST_CHARACTERS:
            del texts[next(iter(texts))]


def _edited(text: str | None, edit: Edit) -> str | None:
    """The file after the edit, or None if that is not known."""
    if edit.old is None or edit.new is None:
        return edit.new
    if edit.old:
        return text.replace(edit.old, edit.new, 1) if text and edit.old in text else None
    return f"{text or ''}{edit.new}" if edit.new or edit.moved_from else None
