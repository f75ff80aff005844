"""Conversations as HTML: the macros and the stylesheet for any page, and the page that stands alone."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import jinja2
import orjson
from markupsafe import Markup

from ...model import clock
from .. import figures
from ..text import inert
from .parts import DEEPEST_NESTING, Conversation
from .prose import code, prose

_TEMPLATES = Path(__file__).parent / "templates"
_SHELL_ARGUMENTS = ("command", "cmd")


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
    filters = {"prose": prose, "code": code, "argument": _argument, "local_time": figures.local_time}
    cast(dict[str, Any], made.filters).update(filters, rfc3339=clock.rfc3339, scaled=figures.scaled)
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
        cast(dict[str, Any], templates.filters)["prose"] = partial(prose, redact=conversation.sanitizer.text)
    template = templates.get_template("export.html")
    return template.generate(conversation=conversation, policy=Markup(policy), stylesheet=Markup(stylesheet()))


@jinja2.pass_context  # Or it would run on the templates' own text too.
def _finalized(context: object, value: object) -> object:
    return inert(value) if type(value) is str else value


def _argument(value: object, name: str) -> Markup:
    if isinstance(value, str):
        return code(value, "bash" if name in _SHELL_ARGUMENTS else "")
    return code(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode(), "json")
