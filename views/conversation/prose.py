"""Transcript text to HTML that runs nothing, fetches nothing, and needs no inline style."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, cast
from urllib.parse import unquote

import pygments
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name

from ..text import inert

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


def prose(text: str, redact: Callable[[str], str] | None = None) -> Markup:
    """Markdown as HTML.

    Rendering drops escapes and marks, which can join the pieces of a secret. If `redact` finds one in what the page
    would show, that text is shown redacted and unformatted.
    """
    if len(text) > _LONGEST_MARKDOWN:
        return code(text)
    parser = _parser()
    tokens = parser.parse(inert(text))
    if any(token.level >= _DEEPEST - 1 for token in tokens):  # The parser drops whatever lies deeper.
        return code(text)
    if redact and (shown := "".join(_shown(tokens))).strip() != text.strip() and (hidden := redact(shown)) != shown:
        return code(hidden)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def code(text: str, language: str = "") -> Markup:
    """Text as a block of code, highlighted if its language is known."""
    text, language = inert(text).rstrip("\n"), language.lower()
    if len(text) <= _LONGEST_HIGHLIGHTED and _LANGUAGES.fullmatch(language):
        return preformatted(Markup(pygments.highlight(text, _lexer(language), _FORMATTER).rstrip("\n")))
    return preformatted(escape(text))


def preformatted(shown: Markup, style: str = "code") -> Markup:
    return Markup('<pre class="{}"><code>{}</code></pre>\n').format(style, shown)


def _shown(tokens: Sequence[Token]) -> Iterator[str]:
    """The text that a reader sees of the tokens. The addresses of a block's links and images follow the block."""
    for block in tokens:
        inline = block.children or []
        yield from ("\n" if token.type.endswith("break") else token.content for token in inline)
        addresses = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
        yield from (f"\n{unquote(str(address))}" for address in addresses if address)
        if block.content:
            yield "\n\n" if inline else f"{block.content}\n"


@cache
def _lexer(language: str) -> Lexer:
    return find_lexer_class_by_name(language)(stripnl=False)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": _DEEPEST}, renderer_cls=_Renderer)
    parser.disable("reference")  # A definition that nothing uses would vanish from the page.
    return parser


class _Renderer(RendererHTML):
    """Renders tokens as HTML. Each method replaces the library's rule for the token of its name."""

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
        """A link that can be followed only if it leads outward: a relative one would point into the server."""
        address = escape(tokens[idx].attrs["href"])
        if _OUTWARD.match(address):
            return f'<a href="{address}" title="{address}" rel="noopener noreferrer nofollow">'
        return f'<a title="{address}">'

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A paragraph styled as a heading, so that no transcript text can pass for part of the page."""
        return f'<p class="heading {tokens[idx].tag}">'

    def heading_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</p>\n"

    def td_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        side = str(token.attrs.get("style", "")).removeprefix("text-align:")
        return f'<{token.tag} class="{side}">' if side else f"<{token.tag}>"

    th_open = td_open
