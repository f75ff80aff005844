"""Families whose lineage is hard to get right."""

import shutil

from transcripts import ClaudeSession, CodexThread


def codex_family(home):
    """Threads of an old release, two of which copy the root's history."""
    root = CodexThread(home, legacy=True).turn().ask()
    child = CodexThread(home, root, legacy=True, origin=root).ask()
    CodexThread(home, CodexThread(home, child, legacy=True).ask()).turn()
    CodexThread(home, CodexThread(home, legacy=True, origin=root).ask()).turn()


def claude_family(home):
    """Unmarked forks, copied children, and a child that goes on under another root."""
    root = ClaudeSession(home).ask()
    child = ClaudeSession(home, root, sidecar=("toolUseId",)).ask()
    ClaudeSession(home, child, sidecar=("toolUseId",)).turn()
    child.answer().report()
    fork = root.answer().fork(marked=False).turn()
    fork.fork(marked=False).turn()
    shutil.copytree(root.path.with_suffix(""), fork.path.with_suffix(""))
    child.root = ClaudeSession(home).turn()
    child.path = child.root.path.with_suffix("") / "subagents" / child.path.name
    ClaudeSession(home, child.ask()).turn()
