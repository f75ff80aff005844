"""The capability by which a plugin says how its processes are found."""

from typing import NamedTuple

QUESTION, PERMISSION = "input needed", "permission prompt"
"""The usual values of `waiting_for`."""


class PidFile(NamedTuple):
    """A JSON file that each process keeps under the root while it lives. The fields after `path` name its keys."""

    path: str
    """A pattern with `*`. It may hold `{session}`, for a file that does not itself name its session."""
    session: str = ""
    pid: str = "pid"
    start_ticks: str = ""
    """Field 22 of Linux's `/proc/PID/stat`."""
    pid_domain: str = ""
    """`linux:<machine id>:pid:[<inode>]`. Without it, a process is known to be gone only if it was seen alive."""
    waiting_for: str = ""
    pane: str = ""
    idle: tuple[str, str] | None = None
    """A key, and the value that it has between turns."""


class Processes:
    """How a session's process is found, and how it shows that it waits. Set one of the first three, or none.

    A subagent without a sign of its own is taken to run in the process of its top-level session.
    """

    pid_file: PidFile | None = None
    lock_file: str | None = None
    """A pattern with `{session}`, for a file under the root on which the process holds an exclusive `flock`."""
    found_by_folder: bool = False
    """No file tells, but a session always runs in one of `programs`, and that works in the session's folder."""
    service_arguments: tuple[str, ...] = ()
    """Arguments with which the program runs the sessions of other processes, in any folder."""
    question_tools: tuple[str, ...] = (
        *("AskUserQuestion", "AskUser", "AskQuestion", "ask_user", "ask_user_question", "ask_question"),
        *("ask_followup_question", "request_user_input", "question", "clarify"),
    )
    """While a call of one is open, the agent waits for a person. For other signs, a parser sets `waiting_for`."""
