"""What the paths under `projects/` mean."""

import re

from ..fields import UUID
from ..plugin import Claimed

_UUID = re.compile(UUID)
_AGENT = re.compile(r"agent-([^ .]+)")
_WORKFLOW = re.compile(r"/subagents/workflows/([^/]+)/")
_OVERFLOW_FILE = re.compile(r"[^/\n]+/tool-results/[^/\n]+$", re.MULTILINE)


def claim(path: str) -> Claimed | None:
    parts = path.split("/")
    name = parts[-1]
    if parts[0] != "projects" or len(parts) < 3 or ".tmp." in name or name.startswith("."):
        return None
    if len(parts) == 3:
        return Claimed("transcript", stem(path)) if name.endswith(".jsonl") else None
    within = "/".join(parts[2:])
    if parts[3] == "subagents" and agent_of(path):
        if name.endswith(".jsonl"):
            return Claimed("transcript", stem(path))
        if name.endswith(".meta.json"):
            return Claimed("sidecar", within)
    if name == "journal.jsonl" and workflow_of(path):
        return Claimed("journal", within)
    # A project's other folders, such as `memory`, belong to no session.
    return Claimed("attachment", within) if parts[3] == "tool-results" or _UUID.fullmatch(parts[2]) else None


def stem(path: str) -> str:
    """The file's name as Claude Code gave it, without the " copy" of a file manager or a sync tool."""
    name = path.rpartition("/")[2]
    original = _UUID.match(name) or _AGENT.match(name)
    return original[0] if original else name.removesuffix(".jsonl")


def agent_of(path: str) -> str | None:
    agent = _AGENT.match(path.rpartition("/")[2])
    return agent[1] if agent else None


def session_folder(path: str) -> str | None:
    parts = path.split("/")
    return parts[2] if len(parts) > 3 else None


def workflow_of(path: str) -> str | None:
    run = _WORKFLOW.search(path)
    return run[1] if run else None


def overflow_file_in(preview: str) -> str | None:
    """The name of the attachment that a `<persisted-output>` preview points to."""
    spill = _OVERFLOW_FILE.search(preview, 0, 5000) if preview.startswith("<persisted-output>") else None
    return spill[0] if spill else None


def token(top_level: str, call: str) -> str:
    """A fork repeats its origin's calls, so a call is looked for only within the child's own family."""
    return f"{top_level} {call}"
