"""An agent that another starts from its shell. The tie is the program, the whole prompt, and the time."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from ..model import clock
from ..model.facts import Launch, Message
from ..vendors import PLUGINS, shell
from ..vendors.plugin import Plugin

if TYPE_CHECKING:
    from .scripts import Command

_BASIS = "the parent's shell call ran its program with its prompt, and it began during that call"
_LINGER = 2 * clock.MINUTE  # How long after its call a command in the background may still start one. Arbitrary.
_FEWEST_WORDS, _FEWEST_BYTES = 3, 12  # Anyone may type "continue" or "fix it" at any time.
_LONGEST_PROMPT = 256 << 10
_MOST_LAUNCHES = 256


def launches_in(caller: Plugin, call: Message, at: int) -> list[tuple[Launch, bool]]:
    """Each with whether it outlives the call."""
    from .scripts import commands_in  # Few histories need the parser.

    found = [
        (token, command.context)
        for script in caller.commands(call)
        for command in commands_in(script)
        for token in _tokens_of(command)
    ][:_MOST_LAUNCHES]
    rooms, detached = Counter(token for token, _ in found), shell.detaches(call)
    repeated = {token for token, context in found if context.repeated}
    lingering = {token for token, context in found if context.background or detached}
    return [
        (Launch(token, _BASIS, call.call, at, room=None if token in repeated else room), token in lingering)
        for token, room in rooms.items()
    ]


def ended(launch: Launch, lingers: bool, result: Message, at: int) -> Launch:
    if lingers or shell.left_running(result):
        return launch._replace(until=at + _LINGER)
    return launch._replace(until=at if at % clock.SECOND else at + clock.SECOND - 1)  # Some keep whole seconds.


def tokens_of_prompt(vendor: str, prompt: str) -> set[str]:
    """A program puts what is piped to it before or after its prompt, and may wrap that in a tag."""
    if len(prompt) > _LONGEST_PROMPT:
        return _edges(vendor, f"{prompt[:_LONGEST_PROMPT]}\n{prompt[-_LONGEST_PROMPT:]}")
    return _token(vendor, "whole", prompt) | (_edges(vendor, prompt) if "\n" in prompt.strip() else set())


def _tokens_of(command: "Command") -> Iterator[str]:
    stdin, arguments = command.context.stdin, command.words[1:]
    for plugin in PLUGINS.values():
        if command.program not in plugin.programs or set(arguments) & set(plugin.no_new_session):
            continue
        texts = [re.sub(r"^--[\w-]+=", "", word) for word in arguments if not re.fullmatch(r"-[\w-]*", word)]
        # Unquoted words are joined, after a subcommand or without one.
        prompts = {*texts, " ".join(texts), " ".join(texts[1:]), stdin or ""}
        tokens = {token for prompt in prompts for token in _token(plugin.name, "whole", prompt)}
        yield from sorted(tokens.union(*(_edges(plugin.name, text) for text in texts if stdin)))


def _edges(vendor: str, text: str) -> set[str]:
    text = text.strip()
    return _token(vendor, "first", text.partition("\n")[0]) | _token(vendor, "last", text.rpartition("\n")[2])


def _token(vendor: str, part: str, text: str) -> set[str]:
    """Empty if the text is too slight to be evidence. Some programs put quotes around a prompt."""
    words = text.replace('\\"', '"').strip().strip('"').split()
    content = " ".join(words).encode(errors="replace")
    if len(content) < _FEWEST_BYTES or b"\0" in content or (len(words) < _FEWEST_WORDS and _is_slight(content)):
        return set()
    return {f"{vendor} {part} {blake2b(content, digest_size=12).hexdigest()}"}


def _is_slight(content: bytes) -> bool:
    """For a word or two, which may be a long slash command, or a sentence in a script without spaces."""
    return len(content) < 2 * _FEWEST_BYTES


@cache
def any_program() -> re.Pattern[str]:
    """A call whose text does not match this launches nothing, and need not be parsed."""
    programs = [re.escape(program) for plugin in PLUGINS.values() for program in plugin.programs]
    return re.compile(rf"(?:{'|'.join(programs)})(?=[\s@\\\"'])")
