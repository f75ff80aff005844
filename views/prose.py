"""Transcript text to HTML that runs nothing, fetches nothing, and needs no inline style."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import pygments
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name

from .text import inert

_LONGEST_MARKDOWN = 100_000  # Characters. Beyond these, parsing takes too long, and the text is shown as it is.
_LONGEST_HIGHLIGHTED = 20_000
_DEEPEST = 20
# Only well-worn lexers, since a transcript picks among them, and some others take minutes on odd input.
_LANGUAGES = re.compile(
    r"bash|sh|zsh|shell|console|c|cpp|c\+\+|csharp|css|diff|docker|dockerfile|go|html|ini|java|javascript|js|json|jsx"
    r"|kotlin|lua|make|php|py|python|rb|ruby|rs|rust|sql|swift|toml|ts|tsx|typescript|xml|yaml"
)
_OUTWARD = re.compile(r"https?://[^/\\]|mailto:", re.IGNORECASE)
_FORMATTER = cast("HtmlFormatter[str]", HtmlFormatter(nowrap=True))


def prose(text: str) -> Markup:
    if len(text) > _LONGEST_MARKDOWN:
        return code(text)
    parser = _parser()
    tokens = parser.parse(inert(text))
    if any(token.level >= _DEEPEST - 1 for token in tokens):  # The parser drops whatever lies deeper.
        return code(text)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def code(text: str, language: str = "") -> Markup:
    text, language = inert(text).rstrip("\n"), language.lower()
    if len(text) <= _LONGEST_HIGHLIGHTED and _LANGUAGES.fullmatch(language):
        shown = Markup(pygments.highlight(text, _lexer(language), _FORMATTER).rstrip("\n"))
    else:
        shown = escape(text)
    return Markup('<pre class="code"><code>{}</code></pre>\n').format(shown)


@cache
def _lexer(language: str) -> Lexer:
    return find_lexer_class_by_name(language)(stripnl=False)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": _DEEPEST}, renderer_cls=_Renderer)
    parser.disable("reference")  # A definition that nothing uses would vanish from the page.
    return parser


class _Renderer(RendererHTML):
    """Each method is the rule for the token of its name."""

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return str(code(tokens[idx].content, next(iter(tokens[idx].info.split()), "")))

    def code_block(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return str(code(tokens[idx].content))

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        address = str(token.attrs["src"])
        shown = " ".join(filter(None, (token.content, "" if address.startswith("data:") else address)))
        return f'<span class="image">[image: {escape(shown)}]</span>'

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A relative address would point into whatever serves the page, so only outward ones can be followed."""
        address = escape(tokens[idx].attrs["href"])
        if _OUTWARD.match(address):
            return f'<a href="{address}" title="{address}" rel="noopener noreferrer nofollow">'
        return f'<a title="{address}">'

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Not a real heading, so that no text can pass for part of the page."""
        return f'<p class="heading {tokens[idx].tag}">'

    def heading_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</p>\n"

    def td_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        side = str(token.attrs.get("style", "")).removeprefix("text-align:")
        return f'<{token.tag} class="{side}">' if side else f"<{token.tag}>"

    th_open = td_open
