"""Recognise the XML-like tags in which programs wrap the text that they add to a conversation."""

import re

from .fields import opening

_OPENING = re.compile(r"\s*<([A-Za-z][\w:-]*)(?:\s[^<>]*)?>")
_TAG = re.compile(r"</?[A-Za-z][\w:-]*(?:\s[^<>]*)?>")
_IMAGES = re.compile(r"(?:\s*\[image])+")
_LONGEST_TITLE_SOURCE = 4096


def first_element(words: str) -> tuple[str, int] | None:
    """The name of the element that the text opens with, and the offset just past its closing tag."""
    if tag := _OPENING.match(words):
        closing = f"</{tag[1]}>"
        if (start := words.find(closing, tag.end())) >= 0:
            return tag[1], start + len(closing)
    return None


def wrapper(words: str) -> str | None:
    """The name of the tag that the text opens with, if it also ends with a closing tag and so may be all markup."""
    element, end = first_element(words), words.rstrip()
    return element[0] if element and end.endswith(">") and end[end.rfind("<") :].startswith("</") else None


def without_tags(prompt: str) -> str:
    """The start of a prompt, for a title. Tags are dropped only if it opens with one, since prose may be about them."""
    return _TAG.sub(" ", prompt[:_LONGEST_TITLE_SOURCE]) if first_element(prompt) else prompt


def title_from(prompt: str) -> str | None:
    """A request's first words, without its markup or the placeholders of its images. None if that leaves nothing."""
    images = _IMAGES.match(prompt)
    return opening(without_tags(prompt[images.end() :] if images else prompt))
