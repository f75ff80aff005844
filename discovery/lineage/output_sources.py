"""Where a shell script's output comes from: agents that it may have started, or files and processes that it only reads.

An id proves a launch only in the first case. `cat` of a log prints the same words as the agent that wrote the log.
"""

import os
import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ..shell.scripts import UNKNOWN, Command, Script
from .printed_ids import ANY_VENDOR
from .programs import is_agent, may_run_an_agent, vendors_started_by

_Role = Literal["starts", "reads", "observes", "neither"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They neither start an agent nor print an id under a label.
_HARMLESS = _words(""": [ [[ basename break cd chmod command continue cp date dirname disown du echo exit export
    false find git jobs kill ln ls mkdir mktemp mv popd printf pushd pwd read realpath return rm rmdir seq set shift
    sleep stat tee test touch tr trap true type unset uuidgen wait wc which""")
_READERS_WITH_PATTERN = _words("ack ag awk egrep fgrep gawk grep jq rg sed yq zgrep")
_READERS = _READERS_WITH_PATTERN | _words("bat cat cut diff fold head less more nl sort strings tac tail uniq zcat")
_OBSERVERS = _words("""curl dd docker gh htop inotifywait journalctl kintail kubectl lsof pgrep podman printenv ps psql
    pstree screen sqlite3 ssh tmux top watch wget zstd zstdcat""")
_NEVER_STARTERS = _HARMLESS | _READERS
_LOG_SUFFIXES = (".log", ".jsonl")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|ruby|perl")
_STARTS_PROCESS = re.compile(r"subprocess|child_process|system\(|popen", re.IGNORECASE)
# A script, target or subcommand with such a name reports on agents.
_REPORTS = re.compile(
    r"(?:^|[_:-])(?:list|ls|status|show|logs?|sessions?|threads|agents|history|export|ps|tail|watch|monitor|poll|wait)"
    r"(?:$|[_:.-])"
)
# One with such a name, or given such an option, may return while its agent is still at work.
_DISPATCHES = re.compile(r"spawn|launch|start|dispatch|delegate|detach|background|async|kick|(?<![a-z])bg(?![a-z])")


class Sources(NamedTuple):
    vendors: list[str]
    """The vendors whose agents the script may start. `ANY_VENDOR` if it runs an unknown script or program."""
    is_single: bool
    """The script starts one agent at most, so any id after the first is one that this agent printed."""
    lingers: bool
    may_detach: bool
    """It lingers, or runs something whose name says that it may."""
    logs: list[str]
    """The files to which its output goes."""
    earlier_logs: list[str]
    """The logs of earlier calls that it prints."""
    prints_others: bool
    """It may also print what somebody else's agent wrote."""


def sources_of(script: Script, resolve: Callable[[str], str], earlier_logs: Collection[str]) -> Sources:
    """Where the script's output comes from.

    `resolve` makes a path absolute. `earlier_logs` hold the output of the session's earlier launches.
    """
    commands = script.commands
    roles: list[_Role] = [_role(command) for command in commands]
    starters = [command for command, role in zip(commands, roles, strict=True) if role == "starts"]
    logs = list(map(resolve, script.outputs))
    given = (resolve(os.path.join(c.folder, word)) for c in starters if is_agent(c) for word in c.words[1:])
    own, read, prints_others = {*logs, *given} if starters else set[str](), list[str](), False
    for place, (command, role) in enumerate(zip(commands, roles, strict=True)):
        if role in ("reads", "observes") and not _feeds_a_starter(commands, roles, place):
            prints_others |= role == "observes"
            for path in map(resolve, _files_read(command) if role == "reads" else ()):
                if not _matching(path, own):
                    read += (earlier := _matching(path, earlier_logs))
                    prints_others |= not earlier
    vendors = {vendor for command in starters for vendor in vendors_started_by(command) or [ANY_VENDOR]}
    lingers = any(command.context.background for command in starters)
    names = (os.path.basename(word).lower() for command in starters for word in command.words if " " not in word)
    return Sources(
        sorted(vendors),
        len(starters) == 1 and ANY_VENDOR not in vendors and not starters[0].context.repeated,
        lingers,
        lingers or any(map(_DISPATCHES.search, names)),
        [path for path in logs if UNKNOWN not in path and not path.startswith("/dev/")],
        read,
        prints_others,
    )


def starts_anything(script: Script) -> bool:
    """Whether the script may start an agent. If not, `sources_of` would give no vendor."""
    return any(_role(command) == "starts" for command in script.commands if command.program not in _NEVER_STARTERS)


def runs_unknown_program(script: Script) -> bool:
    """Whether the script may start an agent by way of something other than that agent's own program."""
    return any(_role(command) == "starts" for command in script.commands if not is_agent(command))


def _role(command: Command) -> _Role:
    program, arguments = command.program, command.words[1:]
    if command.is_followed:
        return "neither"
    if program in _READERS:
        is_filter = command.context.stdin is not None and not command.context.repeated  # Unlike under `xargs`.
        return "reads" if _files_read(command) or is_filter else "observes"
    if program in ("tee", "tr") and command.context.stdin_file:
        return "reads"
    operands = [word for word in arguments if not word.startswith("-")]
    if program in _HARMLESS or (program in ("sh", "bash", "zsh") and not operands):
        return "observes" if program == "find" and "-exec" in arguments else "neither"
    names = (os.path.basename(word) for word in (program, *operands[:2]) if " " not in word)
    if is_agent(command):
        if any(_REPORTS.fullmatch(word) for word in operands[:2]):
            return "observes"
        return "starts" if vendors_started_by(command) else "neither"
    is_given_a_log = any(word.endswith(_LOG_SUFFIXES) for word in (*operands, command.context.stdin_file or ""))
    if program in _OBSERVERS or is_given_a_log or any(map(_REPORTS.search, names)):
        return "observes"
    if _INTERPRETER.fullmatch(program) and (not operands or {"-c", "-e", "-p", "-"} & set(arguments[:2])):
        return _role_of_code(" ".join(operands) or command.context.stdin or "", command)
    return "starts"


def _role_of_code(code: str, command: Command) -> _Role:
    """The role of code that is given on the command line, as to `python -c`."""
    if _STARTS_PROCESS.search(code) and may_run_an_agent(code):
        return "starts"
    return "reads" if command.context.stdin is not None and "stdin" in code and "open(" not in code else "observes"


def _files_read(command: Command) -> list[str]:
    """The files that the command reads, relative to the folder in which the script starts."""
    operands = [word for word in command.words[1:] if not re.fullmatch(r"-.*|\+?\d+", word, re.DOTALL)]
    named = operands[command.program in _READERS_WITH_PATTERN :] if command.program in _READERS else []
    return [os.path.join(command.folder, path) for path in named or filter(None, [command.context.stdin_file])]


def _feeds_a_starter(commands: Sequence[Command], roles: Sequence[_Role], place: int) -> bool:
    """Whether the command's output goes into a prompt, and so is not printed."""
    while place + 1 < len(commands) and commands[place].context.output == "piped" and roles[place] != "starts":
        place += 1
    if roles[place] == "starts":
        return is_agent(commands[place])
    return commands[place].context.output == "captured" and "starts" in roles[place:]


def _matching(pattern: str, paths: Collection[str]) -> list[str]:
    """The paths that fit the pattern. One as wide as `*.log` fits none, since it covers other people's logs too."""
    if pattern in paths:
        return [pattern]
    is_narrow = "*" in pattern and not os.path.basename(pattern).startswith("*")
    return [path for path in paths if is_narrow and fnmatchcase(path, pattern)]
