"""Recognise the agents' own programs in shell commands."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from ...vendors import PLUGINS

if TYPE_CHECKING:
    from ..shell.scripts import Command

_NO_SESSION = ("--help", "--version")
_LOOK_BACK = 300  # Characters.
_SEPARATOR = re.compile(r"""[;&|(){}\n`"']""")
# What may stand between the start of a command and its program: a folder, perhaps after a keyword, setting or wrapper.
_BEFORE_PROGRAM = re.compile(
    r"\s*(?:(?:\w+=|!\s|(?:\S*/)?(?:do|then|else|elif|if|while|until|for|eval|env|exec|command|time|g?timeout|nice"
    r"|stdbuf|sudo|caffeinate|nohup|setsid|xargs|parallel|npx|bunx|npm|pnpm|yarn|uvx?|tmux)\s).*|\S*/)?"
)

_ONE_READER = re.compile(r"(?:cat|grep|head|ls|nl|rg|sed|tail|wc) [^\n;&|<>`(]*")


@lru_cache(maxsize=4)  # A command is asked about with its call, and again with its result.
def may_run_an_agent(command: str) -> bool:
    """Whether a program's name stands where a command can. If not, the command need not be parsed.

    Some names are common words, so a mere mention must not count.
    """
    for found in _any_name().finditer(command):
        before = command[max(found.start() - _LOOK_BACK, 0) : found.start()]
        if before[-1:].isalnum() or before.endswith(("-", "_", ".")):
            continue
        if _BEFORE_PROGRAM.fullmatch(_SEPARATOR.split(before)[-1]):
            return True
    return False


def only_reads(command: str) -> bool:
    """Whether it is plainly one command that prints files, as most are. It then starts no agent."""
    return _ONE_READER.fullmatch(command) is not None


def is_agent(command: "Command") -> bool:
    return command.program in _vendors_by_program()


def vendors_started_by(command: "Command") -> list[str]:
    """The vendors of which the command starts a new session. Two can share a program's name."""
    if not (vendors := _vendors_by_program().get(command.program)):
        return []
    options = {word.partition("=")[0] if word.startswith("--") else word for word in command.words[1:]}
    return [vendor for vendor in vendors if options.isdisjoint((*PLUGINS[vendor].no_new_session, *_NO_SESSION))]


@cache
def _vendors_by_program() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for plugin in PLUGINS.values():
        for program in plugin.programs:
            found.setdefault(program, []).append(plugin.name)
    return found


@cache
def _any_name() -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(map(re.escape, _vendors_by_program()))})(?![^\s@\\\"');`<|&])")
