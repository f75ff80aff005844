"""The commands that a shell script runs, as far as its text tells. Nothing is executed."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_LONGEST = 256 << 10  # Characters. Linux takes no longer argument than half of this.
_MOST_NODES = 20_000  # Loops are unrolled, and may be nested.
_SHELLS = {"sh", "bash", "zsh", "dash"}
_DETACHING = {"nohup", "setsid"}
_REPEATING = {"xargs", "parallel"}
_RUNNERS = {"npx", "bunx", "npm", "pnpm", "yarn", "dlx", "uv", "uvx", "run"}
_PREFIXES = {"env", "exec", "command", "time", "timeout", "gtimeout", "nice", "stdbuf", "sudo", "caffeinate"}
_WRAPPERS = _PREFIXES | _DETACHING | _REPEATING | _RUNNERS
_OPTIONS_WITH_VALUES = {"-u", "-C", "-s", "-I", "--unset", "--signal", "--package"}
_SETTING = re.compile(r"-|\d|\w+=")
_WHOLE_ARRAY = re.compile(r'"\$\{(\w+)\[@]}"')
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

UNKNOWN = "\0"
"""Stands in a word for any part that only running the script would give."""


class Context(NamedTuple):
    stdin: str | None = None
    background: bool = False
    repeated: bool = False


class Command(NamedTuple):
    words: list[str]
    """From the program on, without wrappers such as `env` and `timeout`."""
    context: Context

    @property
    def program(self) -> str:
        """Without its folder, or the version that `npx` takes."""
        name = re.sub(r"(?<=.)@[^@/]*$", "", self.words[0])
        return name if name.startswith("@") else name.rpartition("/")[2]


def commands_in(script: str) -> list[Command]:
    walk = _Walk()
    with suppress(RecursionError):
        walk.script(script, Context())
    return walk.commands


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


class _Walk:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._variables: dict[str, str] = {}
        self._arrays: dict[str, list[str]] = {}
        self._functions: dict[str, Node | None] = {}
        self._files: dict[str, str] = {}
        self._nodes = 0

    def script(self, script: str, context: Context) -> None:
        self._nodes += len(script) // 64
        if len(script) <= _LONGEST and self._nodes <= _MOST_NODES:
            self._run(Parser(_language()).parse(script.encode()).root_node, context)

    def _run(self, node: Node, context: Context) -> str:
        """Returns what the statement prints."""
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            return UNKNOWN
        match node.type:
            case "command":
                return self._command(node, context)
            case "redirected_statement":
                return self._redirected(node, context)
            case "pipeline":
                printed = UNKNOWN
                for stage in node.named_children:
                    printed = self._run(stage, context)
                    context = context._replace(stdin=printed)
                return printed
            case "variable_assignment":
                self._assign(_text(node.children[0]), node.child_by_field_name("value"), context)
            case "function_definition":
                name = node.child_by_field_name("name") or node
                self._functions[_text(name)] = node.child_by_field_name("body")
            case "file_redirect":  # Alone, as in `$(< file)`.
                return self._fed([node], context).stdin or UNKNOWN
            case "for_statement":
                self._loop(node, context)
            case _:
                looping = node.type in ("while_statement", "c_style_for_statement")
                context = context._replace(repeated=context.repeated or looping)
                children = node.children
                for child, after in zip(children, [*children[1:], None], strict=False):
                    detached = context.background or (after is not None and after.type == "&")
                    if child.is_named:
                        self._run(child, context._replace(background=detached))
        return UNKNOWN

    def _assign(self, name: str, value: Node | None, context: Context) -> None:
        if value and value.type == "array":
            self._arrays[name] = list(self._words(value.named_children, context))
        self._variables[name] = self._word(value, context) if value else ""

    def _loop(self, node: Node, context: Context) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = list(self._words(node.children_by_field_name("value"), context)) or [UNKNOWN]
        if not (variable and body):
            return
        for value in values:
            self._variables[_text(variable)] = value
            self._run(body, context._replace(repeated=context.repeated or UNKNOWN in value or "*" in value))

    def _redirected(self, node: Node, context: Context) -> str:
        """The grammar files all that follows a here-document's start on its line under the here-document."""
        redirects = node.children_by_field_name("redirect")
        following = [part for r in redirects if r.type == "heredoc_redirect" for part in r.named_children]
        if any(part.type == "ERROR" and "&" in _text(part) for part in following):
            context = context._replace(background=True)
        body = node.child_by_field_name("body")
        if body and body.type == "list":  # The grammar gives the whole list what belongs to its last command.
            self._run(body.named_children[0], context)
            body = body.named_children[-1]
        context = self._fed([*redirects, *following], context)
        if body and body.type == "command":  # And it takes the arguments after a redirection for more destinations.
            later = [word for part in redirects for word in part.children_by_field_name("destination")[1:]]
            printed = self._command(body, context, later)
        else:
            printed = self._run(body, context) if body else context.stdin or UNKNOWN
        for part in (*redirects, *following):
            target = part.child_by_field_name("destination")
            if target and part.children[0].type == ">":
                self._files[os.path.normpath(self._word(target, context))] = printed
            elif part.type in ("pipeline", "command", "list", "redirected_statement"):
                printed = self._run(part, context._replace(stdin=printed if part.type == "pipeline" else None))
        return printed

    def _fed(self, redirects: list[Node], context: Context) -> Context:
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                parts = {part.type: part for part in redirect.named_children}
                body, literal = parts.get("heredoc_body"), re.search(r"""['"\\]""", _text(redirect.children[1]))
                stdin = "" if body is None else _text(body) if literal else self._expanded(body, context, "$`\\\n")
                context = context._replace(stdin=stdin)
            elif redirect.type == "herestring_redirect":
                context = context._replace(stdin=self._word(redirect.children[-1], context))
            elif redirect.type == "file_redirect" and redirect.children[0].type == "<":
                path = self._word(redirect.child_by_field_name("destination") or redirect, context)
                context = context._replace(stdin=self._contents(path))
        return context

    def _command(self, node: Node, context: Context, later: Sequence[Node] = ()) -> str:
        context = self._fed(node.children_by_field_name("redirect"), context)
        parts = (*node.children_by_field_name("name"), *node.children_by_field_name("argument"), *later)
        words = list(self._words(parts, context))
        function = self._functions.get(words[0]) if words else None
        if not function:
            words, context = _unwrapped(words, context)
            function = self._functions.get(words[0]) if words and context.repeated else None  # Exported to `parallel`.
        if not words:
            return UNKNOWN
        command = Command(words, context)
        self.commands.append(command)
        program, arguments = command.program, words[1:]
        if function:
            self._call(function, arguments, context)
        elif "/" in words[0] and os.path.normpath(words[0]) in self._files:
            self.script(self._contents(words[0]), context)
        elif program == "eval":
            self.script(" ".join(arguments), context)
        elif program in _SHELLS:
            given = (script for flag, script in zip(words, arguments, strict=False) if re.fullmatch(r"-\w*c", flag))
            self.script(next(given, self._contents(arguments[0]) if arguments else context.stdin or ""), context)
        elif program == "tmux":
            for script in (word for word in arguments if " " in word):
                self.script(script, Context(background=True, repeated=context.repeated))
        else:
            return self._builtin(program, arguments, context)
        return UNKNOWN

    def _call(self, function: Node, arguments: list[str], context: Context) -> None:
        outer = {place: self._variables.get(place, UNKNOWN) for place in "123456789"}
        self._variables |= dict.fromkeys(outer, "") | dict(zip(outer, arguments, strict=False))
        self._run(function, context)
        self._variables |= outer

    def _builtin(self, program: str, arguments: list[str], context: Context) -> str:
        """Those that move text about. Returns what it prints."""
        if program == "read" and arguments:
            self._variables[arguments[-1]] = (context.stdin or UNKNOWN) if "" in arguments else UNKNOWN  # `-d ''`
        elif program == "tee" and "-a" not in arguments:
            self._files |= dict.fromkeys(map(os.path.normpath, arguments), context.stdin or UNKNOWN)
            return context.stdin or UNKNOWN
        elif program == "cat":
            return "".join(map(self._contents, arguments)) if arguments else context.stdin or UNKNOWN
        elif program == "echo":
            return " ".join(word for word in arguments if word not in ("-n", "-e"))
        elif program == "printf" and arguments:
            return _unescaped(arguments[0], _ESCAPES).replace("%s", " ".join(arguments[1:]), 1)
        return UNKNOWN

    def _contents(self, path: str) -> str:
        return "" if path == "/dev/null" else self._files.get(os.path.normpath(path), UNKNOWN)

    def _words(self, nodes: Sequence[Node], context: Context) -> Iterator[str]:
        for node in nodes:
            array = _WHOLE_ARRAY.fullmatch(_text(node))
            if array and array[1] in self._arrays and self._nodes <= _MOST_NODES:
                self._nodes += sum(1 + len(word) // 256 for word in self._arrays[array[1]])
                yield from self._arrays[array[1]]
            elif node.type != "comment":
                yield self._word(node, context)

    def _word(self, node: Node, context: Context) -> str:
        value = self._value(node, context)
        self._nodes += 1 + len(value) // 256  # A variable can be doubled again and again.
        return value if self._nodes <= _MOST_NODES else UNKNOWN

    def _value(self, node: Node, context: Context) -> str:
        match node.type:
            case "word" | "number":
                return _unescaped(_text(node), {"\n": ""})
            case "raw_string":
                return _text(node)[1:-1]
            case "ansi_c_string":
                return _unescaped(_text(node)[2:-1], _ESCAPES)
            case "string":
                return self._expanded(node, context, '$`"\\\n')[1:-1]
            case "concatenation" | "command_name":
                return "".join(self._word(part, context) for part in node.children)
            case "simple_expansion" | "expansion":
                return self._variables.get(_text(node).strip().strip("${}"), UNKNOWN)
            case "process_substitution":
                return self._run(node, context._replace(stdin=None))
            case "command_substitution":
                inner = context._replace(stdin=None)
                return "".join(self._run(part, inner) for part in node.named_children).rstrip("\n")
            case _:
                return UNKNOWN

    def _expanded(self, node: Node, context: Context, escapable: str) -> str:
        """Text in which only expansions and a few escapes are special."""
        source, position, pieces = node.text or b"", 0, list[str]()
        escape = re.compile(rf"\\([{re.escape(escapable)}])")
        for part in (*(child for child in node.named_children if not child.type.endswith("_content")), None):
            # The grammar counts the space before an expansion as part of it.
            start = len(source) if part is None else part.end_byte - node.start_byte - len((part.text or b"").lstrip())
            pieces.append(escape.sub(lambda found: found[1].strip("\n"), source[position:start].decode()))
            if part:
                pieces.append(self._word(part, context))
                position = part.end_byte - node.start_byte
        return "".join(pieces)


def _unwrapped(words: list[str], context: Context) -> tuple[list[str], Context]:
    start = 0
    while start < len(words) and (wrapper := words[start].rpartition("/")[2]) in _WRAPPERS:
        context = Context(
            context.stdin, context.background or wrapper in _DETACHING, context.repeated or wrapper in _REPEATING
        )
        start += 1
        while start < len(words) and _SETTING.match(words[start]):
            start += 2 if words[start] in _OPTIONS_WITH_VALUES else 1
    return words[start:], context


def _unescaped(text: str, letters: dict[str, str]) -> str:
    return re.sub(r"\\(.)", lambda found: letters.get(found[1], found[1]), text, flags=re.DOTALL)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
