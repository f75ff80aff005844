"""What a user searches for. The command line, the pages and MCP all read it with `Query.parse`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

from .filter import FilterError
from .message import Kind

Speaker = Literal["user", "assistant", "system"]
HitKind = Literal[Kind, Speaker, "session"]
"""A kind of message, the text of one speaker, or a session's own title and id."""

_MOST_WORDS = 100
_QUOTES = '"“”„‟«»「」'
_WORD = re.compile(rf"(?:[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]|\S)+")


class NothingToFindError(ValueError):
    def __init__(self) -> None:
        super().__init__("only letters and digits are indexed; give a word that has some")


@dataclass(frozen=True, slots=True)
class Query:
    words: Sequence[str]
    """A hit holds them all. One with several parts is a phrase."""
    kinds: tuple[HitKind, ...] = ()
    tools: tuple[str, ...] = ()
    """Only the calls and results of the tools with these names, in any case."""
    prefix: bool = False
    """Whether each word may be just the beginning of one."""
    newest: bool = False
    """Whether the newest hits come first, and not the best."""

    @classmethod
    def parse(
        cls,
        text: str,
        *,
        kinds: Iterable[str] = (),
        tools: Iterable[str] = (),
        prefix: bool = False,
        newest: bool = False,
    ) -> Self:
        """Make a query from what was typed. Empty kinds and tools are ignored, as forms and models send them."""
        kinds = tuple(filter(None, kinds))
        if not set(kinds) <= set(get_args(HitKind)):
            raise FilterError("kind", f"choose from {', '.join(get_args(HitKind))}")
        if not (words := split_words(text)):
            raise NothingToFindError
        return cls(words, cast(tuple[HitKind, ...], kinds), tuple(filter(None, map(str.strip, tools))), prefix, newest)


def split_words(text: str) -> list[str]:
    """The text's words that have a letter or digit. What stands in double quotes, straight or curly, is one word."""
    words = (word.strip(_QUOTES) for word in _WORD.findall(text.replace("\0", " ")))
    return [word for word in words if any(map(str.isalnum, word))][:_MOST_WORDS]


def join_words(words: Iterable[str]) -> str:
    """The text that `split_words` takes apart into these words."""
    unquoted = str.maketrans(dict.fromkeys(_QUOTES, " "))
    return " ".join(f'"{word.translate(unquoted)}"' if re.search(r"\s", word) else word for word in words)
