"""The commands that a shell script runs, as far as its text tells. Nothing is executed."""

import os
import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from tree_sitter import Node

from .syntax import Budget, OverBudgetError, statements

# Loops are unrolled and variables can be doubled, so a short script can ask for any amount of work.
_FEWEST_STEPS, _STEPS_PER_CHARACTER, _MOST_STEPS = 30_000, 2, 200_000
_CHARACTERS_PER_STEP = 64
_DEEPEST = 50  # Statements within statements. It keeps the walk well within Python's recursion limit.
_SHELLS = {"sh", "bash", "zsh", "dash", "script"}
_SOURCING = {"source", "."}
_OTHER_LANGUAGE = re.compile(r"#!(?!.*sh\b)")
_DETACHING = {"nohup", "setsid"}
_REPEATING = {"xargs", "parallel"}
_RUNNERS = {"npx", "bunx", "npm", "pnpm", "yarn", "dlx", "uv", "uvx", "run"}
_PREFIXES = {"env", "exec", "command", "time", "timeout", "gtimeout", "nice", "stdbuf", "sudo", "caffeinate"}
_WRAPPERS = _PREFIXES | _DETACHING | _REPEATING | _RUNNERS
_OPTIONS_WITH_VALUES = {"-u", "-C", "-s", "-I", "--unset", "--signal", "--package"}
_SETTING = re.compile(r"-|\d|\w+=")
_PLAIN_WORD = re.compile(rb"[\w./,:=-]{1,200}")
_WHOLE_ARRAY = re.compile(r'"\$(?:\{(\w+)\[@]}|@|\{@})"')
_QUOTING = re.compile(r"""['"\\]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

UNKNOWN = "\0"
"""Stands in a word for any part that only running the script would give."""


class Context(NamedTuple):
    """How a command runs: its input and output, and whether it is detached, repeated or conditional."""

    stdin: str | None = None
    background: bool = False
    repeated: bool = False
    conditional: bool = False
    """It may not run even though the script succeeds, as after `||` or in an `if`."""
    stdin_file: str | None = None
    output: Literal["shown", "piped", "captured"] = "shown"
    """Output is captured by a substitution, or by a redirection to a file."""


class Command(NamedTuple):
    program: str
    """The program's name, without its folder or the version that `npx` takes."""
    words: list[str]
    """From the program on, without wrappers such as `env` and `timeout`."""
    context: Context
    folder: str = ""
    """Where earlier `cd` commands have led, from the folder in which the script started."""
    is_followed: bool = False
    """It only runs a function or a known script, whose commands are listed after it."""
    attached: tuple[str, ...] = ()
    """The texts of the known files that its arguments name."""


class Write(NamedTuple):
    """Output that is sent to a file for certain."""

    path: str
    text: str
    appends: bool
    command: int
    """The place among the script's commands of the one that prints it."""


class Script(NamedTuple):
    commands: list[Command]
    writes: list[Write]
    outputs: list[str]
    """Every file to which any output or errors may be sent."""


@lru_cache(maxsize=8)  # A command is asked about for its changes and for its launches, and again with its result.
def read_script(script: str, folder: str = "", files: tuple[tuple[str, str], ...] = ()) -> Script:
    """The script's commands and writes in order, as far as its budget of work reaches.

    `folder` is where it starts, and `files` are the paths and texts of files that are known to exist by then.
    """
    walk = _Walk(Budget(min(_FEWEST_STEPS + _STEPS_PER_CHARACTER * len(script), _MOST_STEPS)), folder, dict(files))
    with suppress(OverBudgetError):
        walk.script(script, Context())
    return Script(walk.commands, walk.writes, walk.outputs)


def commands_in(script: str) -> list[Command]:
    return read_script(script).commands


class _Inner(NamedTuple):
    text: str
    arguments: list[str]


class _Walk:
    """Follows a script's syntax tree as a shell would, keeping its variables, its folder and the files it writes."""

    def __init__(self, budget: Budget, folder: str, files: dict[str, str]) -> None:
        self.commands: list[Command] = []
        self.writes: list[Write] = []
        self.outputs: list[str] = []
        self._folder = folder
        self._variables: dict[str, str] = {}
        self._arrays: dict[str, list[str]] = {}
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._source = b""
        """The bytes of the nodes in hand. A node's own `text` is far slower to get."""
        self._files = files
        self._budget = budget
        self._depth = 0

    def script(self, script: str, context: Context) -> None:
        outer = self._source
        for nodes, source in statements(script, self._budget):
            self._source = source
            self._sequence(nodes, context)
        self._source = outer

    def _call(self, function: tuple[Node, bytes], arguments: list[str], context: Context) -> None:
        outer, (body, self._source) = self._source, function
        with self._arguments(arguments):
            self._run(body, context)
        self._source = outer

    def _sequence(self, nodes: list[Node], context: Context) -> None:
        self._budget.spend(len(nodes))
        for node, after in zip_longest(nodes, nodes[1:]):
            if node.is_named:
                detached = after is not None and after.type == "&"
                self._run(node, context._replace(background=True) if detached else context)

    def _run(self, node: Node, context: Context) -> str:
        """Run a statement, and return what it prints. `a && b && c` nests to the left, and is unwound here."""
        chain, printed = [node], UNKNOWN
        while earlier := self._left_operand(chain[-1]):
            chain.append(earlier)
        for link in reversed(chain):
            printed = self._run_last(link, context)
        return printed

    def _left_operand(self, node: Node) -> Node | None:
        """What precedes the last `&&` or `||`. The grammar gives a list the pipes and redirections of its end."""
        while node.type in ("pipeline", "redirected_statement") and node.named_child_count:
            self._budget.spend(1)
            node = node.named_children[0]
        return node.named_child(0) if node.type == "list" else None

    def _run_last(self, node: Node, context: Context) -> str:
        """Run a statement without its left operand."""
        self._budget.spend(1)
        if self._depth >= _DEEPEST:
            return UNKNOWN
        self._depth += 1
        printed = self._statement(node, context)
        self._depth -= 1
        return printed

    def _statement(self, node: Node, context: Context) -> str:
        match node.type:
            case "command":
                return self._command(node, context)
            case "redirected_statement":
                return self._redirected(node, context)
            case "list":
                return self._run(node.named_children[-1], _after_operator(node, context))
            case "subshell":
                folder = self._folder
                self._sequence(node.children, context)
                self._folder = folder
            case "pipeline":
                printed = UNKNOWN
                for place, stage in enumerate(node.named_children):
                    own = context if place == node.named_child_count - 1 else context._replace(output="piped")
                    printed = self._run(stage, own) if place else self._run_last(stage, own)
                    context = context._replace(stdin=printed, stdin_file=None)
                return printed
            case "variable_assignment":
                self._assign(self._text(node.children[0]), node.child_by_field_name("value"), context)
            case "function_definition":
                if body := node.child_by_field_name("body"):
                    self._functions[self._text(node.child_by_field_name("name") or node)] = body, self._source
            case "file_redirect":  # Alone, as in `$(< file)`.
                return self._fed([node], context).stdin or UNKNOWN
            case "for_statement":
                self._loop(node, context)
            case _:
                looping = node.type in ("while_statement", "c_style_for_statement")
                conditional = context.conditional or node.type in ("if_statement", "case_statement")
                self._sequence(
                    node.children, context._replace(repeated=context.repeated or looping, conditional=conditional)
                )
        return UNKNOWN

    def _assign(self, name: str, value: Node | None, context: Context) -> None:
        if value and value.type == "array":
            self._arrays[name] = self._words(value.named_children, context)
        self._variables[name] = self._word(value, context) if value else ""

    def _loop(self, node: Node, context: Context) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        words = self._words(node.children_by_field_name("value"), context)
        values = [value for word in words for value in (*self._known_matches(word), word)] or [UNKNOWN]
        if not (variable and body):
            return
        for value in values:
            self._variables[self._text(variable)] = value
            self._run(body, context._replace(repeated=context.repeated or UNKNOWN in value or "*" in value))

    def _redirected(self, node: Node, context: Context) -> str:
        """Run a statement with redirections. The grammar puts the rest of a here-document's first line inside it."""
        redirects = node.children_by_field_name("redirect")
        following = [part for r in redirects if r.type == "heredoc_redirect" for part in r.named_children]
        self._budget.spend(len(redirects) + len(following))
        if any(part.type == "ERROR" and "&" in self._text(part) for part in following):
            context = context._replace(background=True)
        body = node.child_by_field_name("body")
        if body and body.type == "list":
            body, context = body.named_children[-1], _after_operator(body, context)
        context = outer = self._fed([*redirects, *following], context)
        if any(part.children[0].type in (">", ">>") for part in (*redirects, *following) if part.children):
            context = context._replace(output="captured")
        if body and body.type == "command":  # And it takes the arguments after a redirection for more destinations.
            later = [word for part in redirects for word in part.children_by_field_name("destination")[1:]]
            printed = self._command(body, context, later)
        else:
            printed = self._run_last(body, context) if body else context.stdin or UNKNOWN
        for part in (*redirects, *following):
            target = part.child_by_field_name("destination")
            if target and part.children[0].type in (">", ">>"):
                self._write(self._word(target, context), printed, part.children[0].type == ">>", context)
            elif target and any(mark.type in (">", ">>", "&>", "&>>") for mark in part.children):
                self.outputs.append(self._path(self._word(target, context)))
            elif part.type in ("pipeline", "command", "list", "redirected_statement"):
                printed = self._run(part, outer._replace(stdin=printed if part.type == "pipeline" else None))
        return printed

    def _write(self, path: str, text: str, appends: bool, context: Context) -> None:
        self._files[self._path(path)] = self._charge((self._contents(path) if appends else "") + text)
        self.outputs.append(self._path(path))
        if not context.conditional:
            self.writes.append(Write(os.path.join(self._folder, path), text, appends, len(self.commands) - 1))

    def _fed(self, redirects: list[Node], context: Context) -> Context:
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                parts = {part.type: part for part in redirect.named_children}
                body, literal = parts.get("heredoc_body"), _QUOTING.search(self._text(redirect.children[1]))
                stdin = "" if body is None else self._text(body) if literal else self._expanded(body, context, "$`\\\n")
                context = context._replace(stdin=stdin)
            elif redirect.type == "herestring_redirect":
                context = context._replace(stdin=self._word(redirect.children[-1], context))
            elif redirect.type == "file_redirect" and redirect.children[0].type == "<":
                path = self._word(redirect.child_by_field_name("destination") or redirect, context)
                context = context._replace(stdin=self._contents(path), stdin_file=path)
        return context

    def _command(self, node: Node, context: Context, later: Sequence[Node] = ()) -> str:
        if redirects := node.children_by_field_name("redirect"):
            context = self._fed(redirects, context)
        name = node.child_by_field_name("name")
        words = self._words([*filter(None, [name]), *node.children_by_field_name("argument"), *later], context)
        function = self._functions.get(words[0]) if words else None
        if not function:
            words, context = _unwrapped(words, context)
            function = self._functions.get(words[0]) if words and context.repeated else None  # Exported to `parallel`.
        if not words:
            return UNKNOWN
        if context.stdin:
            self._charge(context.stdin)  # Many commands can share it, and the caller reads it for each.
        attached = self._attached(words) if self._files else ()
        command = Command(_program(words[0]), words, context, self._folder, False, attached)
        inner = None if function else self._script_run_by(command)
        self.commands.append(command._replace(is_followed=True) if function or inner else command)
        if function:
            self._call(function, words[1:], context)
        elif inner is None:
            return self._builtin(command.program, words[1:], context)
        elif command.program == "tmux":
            self.script(inner.text, Context(background=True, repeated=context.repeated, output="captured"))
        elif command.program == "eval":
            self.script(inner.text, context)
        else:
            folder = self._folder
            with self._arguments(inner.arguments):
                self.script(inner.text, context)
            self._folder = self._folder if command.program in _SOURCING else folder
        return UNKNOWN

    def _attached(self, words: list[str]) -> tuple[str, ...]:
        """The texts of the known files that the arguments name."""
        named = [word.removeprefix("@").rpartition("=")[2] for word in words[1:]]
        return tuple(filter(None, map(self._known, named)))

    def _script_run_by(self, command: Command) -> _Inner | None:
        """The shell script that the command runs, if its text is known."""
        program, arguments = command.program, command.words[1:]
        if "/" in command.words[0] and (text := self._known(command.words[0])):
            return None if _OTHER_LANGUAGE.match(text) else _Inner(text, arguments)
        operands: list[str] = []
        if program == "eval":
            text = " ".join(arguments)
        elif program == "tmux":
            text = "\n".join(word for word in arguments if " " in word)
        elif program not in _SHELLS and program not in _SOURCING:
            return None
        elif flag := next((i for i, word in enumerate(command.words[:-1]) if re.fullmatch(r"-\w*c", word)), None):
            text, operands = arguments[flag], arguments[flag + 1 :]
        elif operands := [word for word in arguments if not word.startswith("-")]:
            text, operands = self._contents(operands[0]), arguments[arguments.index(operands[0]) :]
        else:
            text = command.context.stdin or ""
        return _Inner(text, operands[1:]) if text.strip(UNKNOWN) else None

    @contextmanager
    def _arguments(self, arguments: list[str]) -> Generator[None]:
        """Set `$1` and the rest, for a function or a script."""
        outer = {name: self._variables.get(name, UNKNOWN) for name in "123456789*"}
        outer_list = self._arrays.get("@", [UNKNOWN])
        self._variables |= dict.fromkeys(outer, "") | dict(zip("123456789", arguments, strict=False))
        self._variables["*"], self._arrays["@"] = self._charge(" ".join(arguments)), arguments
        yield
        self._variables |= outer
        self._arrays["@"] = outer_list

    def _builtin(self, program: str, arguments: list[str], context: Context) -> str:
        """Run a command that only moves text about, and return what it prints."""
        if program == "read" and arguments:
            self._variables[arguments[-1]] = (context.stdin or UNKNOWN) if "" in arguments else UNKNOWN  # `-d ''`
        elif program in ("cd", "pushd", "popd"):
            target = next((word for word in arguments if not word.startswith("-")), UNKNOWN)
            self._folder = self._charge(target if target.startswith("~") else os.path.join(self._folder, target))
        elif program == "tee":
            for path in (word for word in arguments if not word.startswith("-")):
                self._write(path, context.stdin or UNKNOWN, "-a" in arguments, context)
            return context.stdin or UNKNOWN
        elif program == "cat":
            return "".join(map(self._contents, arguments)) if arguments else context.stdin or UNKNOWN
        elif program == "echo":
            return " ".join(word for word in arguments if word not in ("-n", "-e"))
        elif program == "printf" and arguments:
            return _unescaped(arguments[0], _ESCAPES).replace("%s", " ".join(arguments[1:]), 1)
        return UNKNOWN

    def _contents(self, path: str) -> str:
        return "" if path == "/dev/null" else UNKNOWN if (text := self._known(path)) is None else text

    def _known(self, path: str) -> str | None:
        """A known file's text. Where only the end of the path is spelled out, one file alone must end so."""
        text = self._files.get(path := self._path(path))
        if text is None and (ending := re.split(f"[{UNKNOWN}~]", path)[-1]) != path and ending.startswith("/"):
            self._budget.spend(len(self._files))
            texts = [text for known, text in self._files.items() if known.endswith(ending)]
            text = texts[0] if len(texts) == 1 else None
        return text and self._charge(text)

    def _known_matches(self, pattern: str) -> list[str]:
        if "*" not in pattern:
            return []
        self._budget.spend(len(self._files))
        return [path for path in self._files if os.path.isabs(path) and fnmatchcase(path, self._path(pattern))]

    def _path(self, path: str) -> str:
        return os.path.normpath(self._charge(path if path.startswith("~") else os.path.join(self._folder, path)))

    def _text(self, node: Node) -> str:
        return self._bytes(node).decode(errors="replace")

    def _bytes(self, node: Node) -> bytes:
        start, end = node.byte_range
        self._budget.spend((end - start) // _CHARACTERS_PER_STEP)
        return self._source[start:end]

    def _charge(self, text: str) -> str:
        """Pay for a text before it is copied or joined, and return it."""
        self._budget.spend(1 + len(text) // _CHARACTERS_PER_STEP)
        return text

    def _words(self, nodes: Sequence[Node], context: Context) -> list[str]:
        words: list[str] = []
        for node in nodes:
            start, end = node.byte_range
            if plain := _PLAIN_WORD.fullmatch(self._source, start, end):  # As most are.
                self._budget.spend(1)
                words.append(plain[0].decode())
                continue
            array = node.type == "string" and _WHOLE_ARRAY.fullmatch(self._text(node))
            if array and (name := array[1] or "@") in self._arrays:
                words += map(self._charge, self._arrays[name])
            elif node.type != "comment":
                words.append(self._word(node, context))
        return words

    def _word(self, node: Node, context: Context) -> str:
        return self._charge(self._value(node, context))

    def _value(self, node: Node, context: Context) -> str:
        match node.type:
            case "word" | "number":
                return _unescaped(self._text(node), {"\n": ""})
            case "raw_string":
                return self._text(node)[1:-1]
            case "ansi_c_string":
                return _unescaped(self._text(node)[2:-1], _ESCAPES)
            case "string":
                return self._expanded(node, context, '$`"\\\n')[1:-1]
            case "concatenation" | "command_name":
                return "".join(self._word(part, context) for part in node.children)
            case "simple_expansion" | "expansion":
                name = re.sub(r"^(\w+):?[-?].*", r"\1", self._text(node).strip().strip("${}"))
                return self._variables.get(name, UNKNOWN) or ("" if node.named_child_count < 2 else UNKNOWN)
            case "process_substitution":
                return self._run(node, context._replace(stdin=None, stdin_file=None))
            case "command_substitution":
                inner = context._replace(stdin=None, stdin_file=None, output="captured")
                return "".join(self._charge(self._run(part, inner)) for part in node.named_children).rstrip("\n")
            case _:
                return UNKNOWN

    def _expanded(self, node: Node, context: Context, escapable: str) -> str:
        """The value of a string or here-document, in which only expansions and a few escapes are special."""
        source, position, pieces = self._bytes(node), 0, list[str]()
        escape = re.compile(rf"\\([{re.escape(escapable)}])")
        for part in (*(child for child in node.named_children if not child.type.endswith("_content")), None):
            # The grammar counts the space before an expansion as part of it.
            start = len(source) if part is None else part.end_byte - node.start_byte - len(self._bytes(part).lstrip())
            pieces.append(
                escape.sub(lambda found: found[1].strip("\n"), source[position:start].decode(errors="replace"))
            )
            if part:
                pieces.append(self._word(part, context))
                position = part.end_byte - node.start_byte
        return "".join(pieces)


def _program(word: str) -> str:
    name = re.sub(r"(?<=.)@[^@/]*$", "", word) if "@" in word else word
    return name if name.startswith("@") else name.rpartition("/")[2]


def _after_operator(chain: Node, context: Context) -> Context:
    return context._replace(conditional=True) if any(part.type == "||" for part in chain.children) else context


def _unwrapped(words: list[str], context: Context) -> tuple[list[str], Context]:
    start = 0
    while start < len(words) and (wrapper := words[start].rpartition("/")[2]) in _WRAPPERS:
        background, repeated = context.background or wrapper in _DETACHING, context.repeated or wrapper in _REPEATING
        context = context._replace(background=background, repeated=repeated)
        start += 1
        while start < len(words) and _SETTING.match(words[start]):
            start += 2 if words[start] in _OPTIONS_WITH_VALUES else 1
    return words[start:], context


def _unescaped(text: str, letters: dict[str, str]) -> str:
    if "\\" not in text:
        return text
    return re.sub(r"\\(.)", lambda found: letters.get(found[1], found[1]), text, flags=re.DOTALL)
