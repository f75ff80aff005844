"""Where a new session's process came from. It is read at first sight, since it goes with the process."""

from typing import NamedTuple

from ...vendors import PLUGINS
from .holders import Holders
from .table import Process

# What these start is a person's as often as an agent's, whoever started them.
_TERMINAL_SERVERS = ("tmux", "screen", "SCREEN", "zellij", "sshd")
_TERMINAL_VARIABLES = ["TMUX", "STY", "ZELLIJ_SESSION_NAME"]


class Step(NamedTuple):
    """A process, or one of its ancestors."""

    started_at: int
    name: str
    command_line: str = ""
    """Read only below an agent, where it may quote the agent's call."""


class Agent(NamedTuple):
    """The nearest agent among a process's ancestors."""

    vendor: str
    identity: str
    sessions: list[str]
    """The names of the sessions that its pid files and lock files give."""


class Ancestry(NamedTuple):
    """Where a process came from. It stays in memory until the parent's call is captured. Only the link is stored."""

    steps: list[Step]
    """The process itself and then its ancestors, as far as the nearest agent."""
    agent: Agent | None
    variables: dict[str, str]
    """By vendor, the session id that it inherited."""
    has_own_terminal: bool
    """It has a terminal that is not its launcher's, so a person may have typed its command."""

    @property
    def started_at(self) -> int:
        return self.steps[0].started_at


def ancestry_of(process: Process, holders: Holders, *, is_certain: bool) -> Ancestry:
    """Trace the process upward. Its environment is read only if it `is_certain` to run an archived session."""
    below, agent, through_terminal = [process], None, False
    for ancestor in holders.table.ancestors(process):
        through_terminal |= ancestor.name.startswith(_TERMINAL_SERVERS)
        names = holders.names_in(ancestor)
        if len(below) == 1 and not names and ancestor.wraps(below[0]):
            below = [ancestor]
        elif not through_terminal and (names or ancestor.program):
            agent = ancestor
            break
        else:
            below.append(ancestor)
    steps = [Step(step.started_at, step.name, " ".join(step.words) if agent else "") for step in below]
    variables = _session_ids(below[0]) if is_certain else {}
    if agent is None:
        has_terminal = through_terminal or process.terminal is not None
        if variables and not has_terminal and _left_another_terminal(below[0], variables, holders):
            variables = {}
        return Ancestry(steps, None, variables, has_terminal)
    names = holders.names_in(agent)
    vendor = names[0][0] if names else agent.program.plugin.name if agent.program else ""
    nearest = Agent(vendor, agent.identity, [name for _, name in names])
    return Ancestry(steps, nearest, variables, process.terminal not in (None, agent.terminal))


def _session_ids(process: Process) -> dict[str, str]:
    vendors = {plugin.session_variable: plugin.name for plugin in PLUGINS.values() if plugin.session_variable}
    return {vendors[name]: value for name, value in process.variables(list(vendors)).items() if value.isprintable()}


def _left_another_terminal(process: Process, variables: dict[str, str], holders: Holders) -> bool:
    """Whether it detached from a tmux or the like in which no agent that its variables name is running."""
    if not (server := process.variables(_TERMINAL_VARIABLES)):
        return False
    launchers = (holders.process_named(vendor, name) for vendor, name in variables.items())
    return not any(launcher and launcher.variables(_TERMINAL_VARIABLES) == server for launcher in launchers)
