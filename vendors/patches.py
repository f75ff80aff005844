"""Read the edits in a patch: the `*** Begin Patch` form of OpenAI's models, or the hunks of a unified diff."""

import re

from ..model.message import Edit

PATCH_START = "*** Begin Patch"

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+?)\r?$\n?(?:\*\*\* Move to: (.+?)\r?$\n?)?", re.MULTILINE)
_HUNK = re.compile(r"^@@.*\n?", re.MULTILINE)


def edits_in_patch(patch: str) -> list[Edit]:
    edits: list[Edit] = []
    files = list(_FILE.finditer(patch))
    for file, following in zip(files, [*files[1:], None], strict=False):
        verb, path, moved_to = file.groups()
        body = patch[file.end() : following.start() if following else None]
        if verb == "Delete":
            edits.append(Edit(path, None, None))
        elif verb == "Add":
            edits.append(Edit(path, None, _sides(body)[1]))
        else:
            hunks = [sides for hunk in _HUNK.split(body) if any(sides := _sides(hunk))] or [("", "")]
            edits += (Edit(moved_to or path, old, new, path if moved_to else None) for old, new in hunks)
    return edits


def edits_in_diff(path: str, diff: str) -> list[Edit]:
    """An edit for each hunk of one file's unified diff."""
    return [Edit(path, *_sides(hunk)) for hunk in _HUNK.split(diff)[1:]]


def _sides(hunk: str) -> tuple[str, str]:
    """The text before and after. Models often leave out the space that marks an empty line of context."""
    lines = hunk.removesuffix("\n").split("\n") if hunk else []
    old = [line[1:] for line in lines if not line or line[0] in "- "]
    new = [line[1:] for line in lines if not line or line[0] in "+ "]
    return "\n".join([*old, ""]), "\n".join([*new, ""])
