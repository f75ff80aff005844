"""What a shell command changes, as far as its text and its output tell: files, and git commits."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from ...model.message import Commit, Edit
from ...vendors.patches import edits_in_patch

if TYPE_CHECKING:
    from .scripts import Command, Script

# Few commands match, and only those are parsed.
_MAY_CHANGE = re.compile(
    r"<<|(?<![\d&])>(?!&| ?/dev/)"
    r"|\b(?:tee|mv|rm|apply_patch|commit|cherry-pick|revert)\b|\bsed\s(?:[^|]{0,400}\s)?--?\w?i"
)
_EDITING = ("apply_patch", "git", "mv", "rm", "sed")
_COMMITTING = ("commit", "cherry-pick", "revert")
_GIT_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree")
_RARELY_FAILS = ("cat", "cd", "echo", "export", "mkdir", "printf", "set", "tee")
# Some vendors wrap the output in JSON, where a line ends with an escape.
_LINE_END = r"(?:\\n|\"[,}]|\s*$)"
_SUMMARY = re.compile(
    rf"\[([^\s\[\]]{{1,250}}|detached HEAD) (?:\([\w -]+\) )?([0-9a-f]{{7,64}})\] (.{{0,1000}}?){_LINE_END}",
    re.MULTILINE,
)
_HASH = r"(?:^|(?<=\\n)|(?<=[\s\"]))([0-9a-f]{7,64})"


class ShellEdit(NamedTuple):
    edit: Edit
    survives_failure: bool
    """Nothing that can fail comes before it and something does after, so it was made even if the script failed."""


class Effects(NamedTuple):
    edits: list[ShellEdit]
    commit_subject: str | None
    """The subject of the commit that it makes. None if it makes none, and empty if the message is not spelled out."""


@lru_cache(maxsize=2)  # A command is asked about for its changes, and then for its launches.
def effects_of(command: str) -> Effects:
    """The command's edits and commit. Paths are relative to the folder in which it starts.

    A redirection counts only where the command spells out the text. Any other is a log more often than a change.
    """
    if not _MAY_CHANGE.search(command):
        return Effects([], None)
    from .scripts import UNKNOWN, read_script

    script = read_script(command)
    fallible = next((index for index, step in enumerate(script.commands) if step.program not in _RARELY_FAILS), -1)
    edits = [
        ShellEdit(edit, index < fallible)
        for index, edit in sorted(_edits_in(script, UNKNOWN), key=lambda pair: pair[0])
        if not re.search(rf"[{UNKNOWN}*?]|^/dev/|^-?$", edit.path + (edit.moved_from or ""))
    ]
    subjects = (_subject(words) for step in script.commands if (words := _git_words(step)) and words[0] in _COMMITTING)
    return Effects(edits, next((subject.partition(UNKNOWN)[0] for subject in subjects), None))


def commits_in(output: str, subject: str, failed: bool) -> list[Commit]:
    """The commits in the output of a command that commits. A hash alone proves nothing, as `git log` prints any."""
    if commits := [Commit(found[2], found[1], found[3]) for found in _SUMMARY.finditer(output)]:
        return commits
    # After `git commit -q`, agents often print the log, whose line for the new commit has its subject.
    logged = re.search(rf"{_HASH} (?:\([^)\n]{{1,500}}\) )?{re.escape(subject)}{_LINE_END}", output, re.MULTILINE)
    return [Commit(logged[1], None, subject)] if subject and logged and not failed else []


def _edits_in(script: "Script", unknown: str) -> Iterator[tuple[int, Edit]]:
    """The script's edits, each after the index of the command that makes it."""
    for write in script.writes:
        if write.text.strip(f"{unknown}\n"):
            yield write.command, Edit(write.path, "" if write.appends else None, write.text.replace(unknown, "…"))
    for index, command in enumerate(script.commands):
        for edit in _edits_by(command) if command.program in _EDITING and not command.context.conditional else ():
            folder = os.path.join(command.folder, *_git_folders(command))
            moved_from = edit.moved_from and os.path.join(folder, edit.moved_from)
            yield index, edit._replace(path=os.path.join(folder, edit.path), moved_from=moved_from)


def _edits_by(command: "Command") -> list[Edit]:
    program, *arguments = _git_words(command) or [command.program, *command.words[1:]]
    options = [word for word in arguments if word.startswith("-")]
    operands = [word for word in arguments if word and not word.startswith("-")]
    if program == "apply_patch":
        return edits_in_patch(command.context.stdin or "".join(operands))
    # With `-f` the file may never have been there, and with `-r` nobody knows what was.
    if program == "rm" and set(options) <= {"-q", "-v", "--"}:
        return [Edit(path, None, None) for path in operands]
    if program == "mv" and len(operands) == 2 and set(options) <= {"-f", "-v", "--"}:
        source, target = operands
        into_folder = target.endswith(("/", "."))
        return [Edit(os.path.join(target, os.path.basename(source)) if into_folder else target, "", "", source)]
    if program == "sed" and any(re.match(r"-[A-Za-z]*i|--in-place", option) for option in options):
        scripts = {word for option, word in pairwise(arguments) if option in ("-e", "-f")} or set(operands[:1])
        return [Edit(path, "", "") for path in operands if path not in scripts]
    return []


def _git_words(command: "Command") -> list[str]:
    """A git command from its subcommand on. Empty for any other program."""
    words = command.words[1:] if command.program == "git" else []
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in _GIT_OPTIONS_WITH_VALUES else 1 :]
    return words


def _git_folders(command: "Command") -> list[str]:
    """The folders that a git command enters with `-C`."""
    options = command.words[: -len(words)] if (words := _git_words(command)) else []
    return [word for option, word in pairwise(options) if option == "-C"]


def _subject(words: list[str]) -> str:
    messages = (word for option, word in pairwise(words) if re.fullmatch(r"-[A-Za-z]*m|--message", option))
    return next(messages, "").strip().partition("\n")[0]
