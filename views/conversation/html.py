"""Conversations as HTML: the macros and the stylesheet for any page, and the page that stands alone."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from html import unescape
from pathlib import Path
from typing import Any, cast

import jinja2
from markupsafe import Markup, escape

from ...model import clock
from .. import figures
from ..agent import anchor
from ..text import abridged, inert, one_line, shortened
from .blocks import Block
from .parts import DEEPEST_NESTING, Conversation
from .prose import code, preformatted, prose

_TEMPLATES = Path(__file__).parent / "templates"
_TAG = re.compile(r"(<[^>]*>)")
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "break"}


def environment(*folders: Path) -> jinja2.Environment:
    """Templates in the folders can import the macros of `conversation.html`."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalized,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    cast(dict[str, Any], made.filters).update(
        abridged=abridged,
        anchor=anchor,
        block=_block,
        local_time=figures.local_time,
        marked=_marked,
        one_line=one_line,
        rfc3339=clock.rfc3339,
        scaled=figures.scaled,
        shortened=shortened,
    )
    cast(dict[str, Any], made.globals).update(deepest_nesting=DEEPEST_NESTING)
    return made


@cache
def stylesheet() -> str:
    return (_TEMPLATES / "kintail.css").read_text("utf-8")


def page(conversation: Conversation) -> Iterator[str]:
    digest = base64.b64encode(hashlib.sha256(stylesheet().encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    templates = environment()
    if conversation.sanitizer.redacts:
        cast(dict[str, Any], templates.filters)["block"] = partial(_block, redact=conversation.sanitizer.text)
    template = templates.get_template("export.html")
    return template.generate(conversation=conversation, policy=Markup(policy), stylesheet=Markup(stylesheet()))


@jinja2.pass_context  # Or it would run on the templates' own text too.
def _finalized(context: object, value: object) -> object:
    return inert(value) if type(value) is str else value


def _block(block: Block, wanted: re.Pattern[str] | None = None, redact: Callable[[str], str] | None = None) -> Markup:
    """A block as HTML, with the matches of `wanted` marked."""
    text = inert(block.text).rstrip("\n")
    wanted = wanted if wanted and wanted.search(text) else None
    if block.form == "diff":
        return preformatted(_diff(text, wanted), "code diff")
    if block.form == "command" and not wanted:
        return code(text, "bash")
    if block.form == "prose":
        shown = _marked_between_tags(prose(block.text, redact), wanted)
        if not wanted or "<mark>" in shown:  # Rendering can hide a match, or split it.
            return Markup('<div class="prose">{}</div>').format(shown)
    return preformatted(_marked(text, wanted), "typed" if block.form in ("typed", "prose") else "code")


def _diff(text: str, wanted: re.Pattern[str] | None) -> Markup:
    line = Markup('<span class="{}">{}\n</span>')
    return Markup().join(
        line.format(_DIFF_CLASSES.get(each[:1], "same"), _marked(each, wanted)) for each in text.split("\n")
    )


def _marked(text: str, wanted: re.Pattern[str] | None) -> Markup:
    """Plain text as HTML, with the matches of `wanted` marked."""
    text, pieces, shown = inert(text), list[Markup](), 0
    for match in wanted.finditer(text) if wanted else ():
        pieces.append(Markup("{}<mark>{}</mark>").format(text[shown : match.start()], match[0]))
        shown = match.end()
    return Markup().join([*pieces, escape(text[shown:])])


def _marked_between_tags(shown: Markup, wanted: re.Pattern[str] | None) -> Markup:
    if wanted is None:
        return shown
    pieces = _TAG.split(str(shown))
    pieces[::2] = [_marked(unescape(text), wanted) for text in pieces[::2]]
    return Markup("".join(pieces))
