"""Recognise the XML-like tags in which programs wrap the text that they add to a conversation."""

import re

_OPENING = re.compile(r"\s*<([A-Za-z][\w:-]*)(?:\s[^<>]*)?>")
_TAG = re.compile(r"</?[A-Za-z][\w:-]*(?:\s[^<>]*)?>")
_LONGEST_TITLE_SOURCE = 4096


def first_element(words: str) -> tuple[str, int] | None:
    """The name of the element that the text opens with, and the offset just past its closing tag."""
    if opening := _OPENING.match(words):
        closing = f"</{opening[1]}>"
        if (start := words.find(closing, opening.end())) >= 0:
            return opening[1], start + len(closing)
    return None


def wrapper(words: str) -> str | None:
    """The name of the tag that the text opens with, if it also ends with a closing tag and so may be all markup."""
    element, end = first_element(words), words.rstrip()
    return element[0] if element and end.endswith(">") and end[end.rfind("<") :].startswith("</") else None


def without_tags(prompt: str) -> str:
    """The start of a prompt, for a title. Tags are dropped only if it opens with one, since prose may be about them."""
    return _TAG.sub(" ", prompt[:_LONGEST_TITLE_SOURCE]) if first_element(prompt) else prompt
