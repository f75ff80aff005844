"""Tie an agent to the shell call that started it, by the program, the whole prompt and the time."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import TYPE_CHECKING

from ...model import clock
from ...model.facts import Launch
from .programs import vendors_started_by

if TYPE_CHECKING:
    from ..shell.scripts import Command, Script

_BASIS = "the parent's shell call ran its program with its prompt, and it began during that call"
_QUEUED = "the parent's shell call ran its program with its prompt after another agent, and it began in time for that"
_LINGER = 2 * clock.MINUTE  # How long after its call a command in the background may still start one. Arbitrary.
_QUEUED_LINGER = clock.HOUR  # The same for one that first waits for another agent to finish.
_FEWEST_WORDS, _FEWEST_BYTES = 3, 12  # Anyone may type "continue" or "fix it" at any time.
_LONGEST_PROMPT = 256 << 10
_MOST_LAUNCHES = 256
_EDGE_LINES = 8  # How much of a prompt is compared where piped text is added to it. Each costs two rows a session.


def launches_in(script: "Script", background: bool, call: str, at: int) -> list[tuple[Launch, bool]]:
    """The agents that a call's script starts with a known prompt, each with whether it outlives the call."""
    agents = [(tokens, command.context) for command in script.commands if (tokens := list(_tokens_of(command)))]
    found = [(token, context) for tokens, context in agents for token in tokens][:_MOST_LAUNCHES]
    awaited = next((place for place, (_, context) in enumerate(agents) if not context.background), len(agents))
    bases = {token: _QUEUED for tokens, _ in agents[awaited + 1 :] for token in tokens}
    counts = Counter(token for token, _ in found)
    repeated = {token for token, context in found if context.repeated}
    lingering = {token for token, context in found if context.background or background}
    return [
        (
            Launch(token, bases.get(token, _BASIS), call, at, max_children=None if token in repeated else count),
            token in lingering,
        )
        for token, count in counts.items()
    ]


def ended(launch: Launch, lingers: bool, at: int) -> Launch:
    return launch._replace(until=last_start(at, lingers, is_queued=launch.basis == _QUEUED))


def last_start(returned_at: int, lingers: bool, *, is_queued: bool) -> int:
    """The latest time at which a call that returned then can have started an agent."""
    if lingers:
        return returned_at + (_QUEUED_LINGER if is_queued else _LINGER)
    return clock.latest(returned_at)


def tokens_of_prompt(vendor: str, prompt: str) -> set[str]:
    """The tokens of a prompt, and of its first and last lines, since a program may add piped text at either end."""
    if len(prompt) > _LONGEST_PROMPT:
        whole, lines = set[str](), _lines(f"{prompt[:_LONGEST_PROMPT]}\n{prompt[-_LONGEST_PROMPT:]}")
    else:
        whole, lines = _token(vendor, "whole", prompt), _lines(prompt)
    return whole.union(*(_edges(vendor, lines, depth) for depth in range(1, min(len(lines), _EDGE_LINES + 1))))


def _tokens_of(command: "Command") -> Iterator[str]:
    stdin, arguments = command.context.stdin, command.words[1:]
    for vendor in vendors_started_by(command):
        texts = [re.sub(r"^--[\w-]+=", "", word) for word in arguments if not re.fullmatch(r"-[\w-]*", word)]
        # Unquoted words are joined, after a subcommand or without one.
        prompts = {*texts, " ".join(texts), " ".join(texts[1:]), stdin or "", *command.attached}
        tokens = {token for prompt in prompts for token in _token(vendor, "whole", prompt)}
        if stdin or any(text.startswith("@") for text in texts):  # A file that is named so may be pasted in.
            tokens = tokens.union(*(_edges(vendor, _lines(text), _EDGE_LINES) for text in texts))
        yield from sorted(tokens)


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _edges(vendor: str, lines: list[str], depth: int) -> set[str]:
    """The tokens of the first and the last `depth` lines. One line is too few, as prompts often open or close alike."""
    return _token(vendor, "first", " ".join(lines[:depth])) | _token(vendor, "last", " ".join(lines[-depth:]))


def _token(vendor: str, part: str, text: str) -> set[str]:
    """The text's token, ignoring the quotes that some programs add. Empty if the text is too short to be evidence."""
    words = text.replace('\\"', '"').strip().strip('"').split()
    content = " ".join(words).encode(errors="replace")
    if len(content) < _FEWEST_BYTES or b"\0" in content or (len(words) < _FEWEST_WORDS and _is_slight(content)):
        return set()
    return {f"{vendor} {part} {blake2b(content, digest_size=12).hexdigest()}"}


def _is_slight(content: bytes) -> bool:
    """Whether a word or two is too short. A long slash command is not, nor is a sentence written without spaces."""
    return len(content) < 2 * _FEWEST_BYTES
